//! The rows of one checkpoint, and how a refused one is shown.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stream_connectors::Timestamp;
use stream_operators::codec::Bytes;
use stream_operators::{BoxError, Rejected};

use super::cell::DAY_MICROS;
use super::numeric;
use crate::client::{EPOCH_MICROS, Fields};
use crate::table::Kind;

/// Where rows go. Each parcel has it, so that a job whose record has changed still recovers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Target {
    pub table: String,
    pub columns: Vec<(String, Kind)>,
    /// With none, rows are appended.
    pub keys: Vec<String>,
}

/// What the sink promises.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    /// Tells this sink of this job from all others, in all its runs.
    pub job: i64,
    /// Parcels with rows count from 1. An empty one repeats the last number.
    pub number: i64,
    /// The number of the first parcel with rows in the same checkpoint.
    pub first_in_checkpoint: i64,
    pub target: Target,
    /// As binary COPY has them.
    pub rows: Bytes,
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        self.rows.0.is_empty()
    }

    pub fn rows(&self) -> Result<Vec<&[u8]>, BoxError> {
        let (mut rest, mut rows) = (Fields(&self.rows.0), Vec::new());
        while !rest.0.is_empty() {
            let start = rest.0;
            (0..rest.u16()?).try_for_each(|_| rest.cell().map(drop))?;
            rows.push(&start[..start.len() - rest.0.len()]);
        }
        Ok(rows)
    }

    /// With the row as JSON.
    pub fn rejected(&self, row: &[u8], reason: &str) -> Result<Rejected, BoxError> {
        let mut object = serde_json::Map::new();
        for ((name, kind), cell) in self.target.columns.iter().zip(Fields(row).cells()?) {
            object.insert(name.clone(), show(kind, cell)?);
        }
        Ok(Rejected::new(format!("the table {}", self.target.table), Value::Object(object).to_string(), reason))
    }
}

fn show(kind: &Kind, cell: Option<&[u8]>) -> Result<Value, BoxError> {
    let Some(bytes) = cell else { return Ok(Value::Null) };
    let mut fields = Fields(bytes);
    let time = |micros: i64| Timestamp::from_millis(micros.saturating_add(EPOCH_MICROS).div_euclid(1000)).to_string();
    let float = |number: f64| if number.is_finite() { Value::from(number) } else { number.to_string().into() };
    Ok(match kind {
        Kind::Bool => (fields.u8()? != 0).into(),
        Kind::Int2 => fields.u16()?.cast_signed().into(),
        Kind::Int4 => fields.u32()?.cast_signed().into(),
        Kind::Int8 => fields.u64()?.cast_signed().into(),
        Kind::Float4 => float(f32::from_bits(fields.u32()?).into()),
        Kind::Float8 => float(f64::from_bits(fields.u64()?)),
        Kind::Numeric => numeric::read(fields)?.into(),
        Kind::Uuid => {
            let hex = format!("{:032x}", u128::from_be_bytes(fields.array()?));
            [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
        }
        Kind::Timestamp | Kind::TimestampTz => time(fields.u64()?.cast_signed()).into(),
        Kind::Date => time(i64::from(fields.u32()?.cast_signed()).saturating_mul(DAY_MICROS)).into(),
        Kind::Bytea => bytes.into(),
        Kind::Array(_, item) if item.is_binary() => {
            fields.bytes(20)?;
            let items = std::iter::from_fn(|| (!fields.0.is_empty()).then(|| show(item, fields.cell()?)));
            items.collect::<Result<_, _>>()?
        }
        Kind::Json | Kind::Jsonb => {
            let text = bytes.strip_prefix(&[1]).unwrap_or(bytes);
            serde_json::from_slice(text).unwrap_or_else(|_| String::from_utf8_lossy(text).into())
        }
        Kind::Text | Kind::Array(..) | Kind::Other => String::from_utf8_lossy(bytes).into(),
    })
}
