//! A value with more to it than a user's type holds.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The name by which the encoder and the decoder know an [`Annotated`]. No Rust type can have it.
pub(super) const ANNOTATED: &str = "stream-dsl annotated";

/// A value and an annotation. With the default annotation it is saved as the bare value, and so any bare value loads.
#[derive(Clone)]
pub struct Annotated<T, A> {
    pub(crate) value: T,
    pub(crate) annotation: A,
}

impl<T, A: Default> Annotated<T, A> {
    pub(crate) fn bare(value: T) -> Self {
        Self { value, annotation: A::default() }
    }
}

impl<T: Serialize, A: Serialize + Default + PartialEq> Serialize for Annotated<T, A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.annotation == A::default() {
            return self.value.serialize(serializer);
        }
        serializer.serialize_newtype_struct(ANNOTATED, &(&self.value, &self.annotation))
    }
}

impl<'de, T: Deserialize<'de>, A: Deserialize<'de> + Default> Deserialize<'de> for Annotated<T, A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(ANNOTATED, BareOrPair(PhantomData))
    }
}

struct BareOrPair<T, A>(PhantomData<(T, A)>);

impl<'de, T: Deserialize<'de>, A: Deserialize<'de> + Default> Visitor<'de> for BareOrPair<T, A> {
    type Value = Annotated<T, A>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value and its annotation")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, bare: D) -> Result<Self::Value, D::Error> {
        T::deserialize(bare).map(Annotated::bare)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut pair: S) -> Result<Self::Value, S::Error> {
        let value = pair.next_element()?.ok_or_else(|| Error::invalid_length(0, &self))?;
        let annotation = pair.next_element()?.ok_or_else(|| Error::invalid_length(1, &self))?;
        Ok(Annotated { value, annotation })
    }
}
