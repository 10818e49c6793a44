//! The measures that estimate, in bounded memory. Neither estimate depends on the order or the groups of the records.

use datasketches::ddsketch::{DdSketch, DdSketchBuilder, StoreKind};
use datasketches::hll::{HllSketch, HllType, HllUnion};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::measure::{Measure, always};
use super::numbers::{Measurable, Total};
use crate::codec::Bytes;
use crate::record::{BoxError, Key, Outcome};
use crate::reducers::NoneTest;

/// 4,096 registers of a byte, for a standard error of 1.6%.
const HLL_BITS: u8 = 12;
const QUANTILE_ERROR: f64 = 0.01;

/// Saved in the format of Apache DataSketches.
#[derive(Clone)]
#[allow(missing_debug_implementations, reason = "users never hold one")]
pub struct Distinct(HllUnion);

impl Default for Distinct {
    fn default() -> Self {
        Self(HllUnion::new(HLL_BITS).expect("the size is a valid constant"))
    }
}

impl Serialize for Distinct {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Bytes(self.0.serialize(HllType::Hll8)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut distinct = Self::default();
        distinct.0.update(&HllSketch::deserialize(&Bytes::deserialize(deserializer)?.0).map_err(de::Error::custom)?);
        Ok(distinct)
    }
}

/// See [`Measures::approx_distinct`](super::Measures::approx_distinct).
pub struct ApproxDistinct<F>(pub(super) F, pub(super) NoneTest);

impl<T, V: Key, F: Fn(&T) -> V + Send + Sync + 'static> Measure<T> for ApproxDistinct<F> {
    type State = Distinct;
    always!(u64);

    #[inline]
    fn add(&self, Distinct(sketch): &mut Distinct, record: &T, _: i64) {
        let value = self.0(record);
        if !self.1.is_none(&value) {
            sketch.update_value(value);
        }
    }

    fn merge(&self, Distinct(sketch): &mut Distinct, Distinct(later): Distinct) -> Outcome {
        sketch.update(&later.to_sketch(HllType::Hll8));
        Ok(())
    }

    fn result(&self, Distinct(sketch): &Distinct) -> Result<u64, BoxError> {
        // The plain `estimate` depends on the order of the values.
        Ok(sketch.composite_estimate().round() as u64)
    }
}

/// Saved in the format of DDSketch's reference libraries, as the crate's own may change.
#[derive(Clone)]
#[allow(missing_debug_implementations, reason = "users never hold one")]
pub struct Distribution(DdSketch);

impl Default for Distribution {
    fn default() -> Self {
        let builder = DdSketchBuilder::new(QUANTILE_ERROR).store(StoreKind::Sparse);
        Self(builder.build().expect("the error is a valid constant"))
    }
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Bytes(self.0.serialize_compat().map_err(ser::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Bytes(bytes) = Bytes::deserialize(deserializer)?;
        DdSketch::deserialize_compat(&bytes, StoreKind::Sparse).map(Self).map_err(de::Error::custom)
    }
}

/// See [`Measures::quantile`](super::Measures::quantile).
pub struct Quantile<F>(pub(super) F, pub(super) f64);

impl<T, N: Measurable, F: Fn(&T) -> N + Send + Sync + 'static> Measure<T> for Quantile<F> {
    type State = Distribution;
    always!(f64);

    #[inline]
    fn add(&self, Distribution(sketch): &mut Distribution, record: &T, _: i64) {
        if let Some(value) = self.0(record).total() {
            sketch.update(value.as_float());
        }
    }

    fn merge(&self, Distribution(sketch): &mut Distribution, Distribution(later): Distribution) -> Outcome {
        Ok(sketch.merge(&later)?)
    }

    fn result(&self, Distribution(sketch): &Distribution) -> Result<f64, BoxError> {
        // The sketch rounds ranks down, which makes the least of two values their 0.99 quantile. SQL rounds up.
        let count = sketch.total_weight() as f64;
        let index = count - (count - self.1 * count).floor() - 1.0;
        let rank = if index < 1.0 { 0.0 } else { ((index + 0.5) / (count - 1.0)).min(1.0) };
        Ok(sketch.quantile(rank)?.unwrap_or(f64::NAN))
    }
}
