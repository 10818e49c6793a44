//! Makes up a small value of any type, so that a probe can get past it.

use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

/// Types that check their text take one of these: numbers, addresses, UUIDs, dates, times and URLs.
pub(super) const TEXTS: [&str; 7] = [
    "1",
    "127.0.0.1",
    "127.0.0.1:1",
    "00000000-0000-0000-0000-000000000000",
    "2000-01-01",
    "2000-01-01T00:00:00Z",
    "a:a",
];

#[derive(Clone, Copy)]
pub(super) struct Sample {
    text: &'static str,
    /// An enum's first variant may hold the enum.
    enums_left: u8,
}

impl Sample {
    pub(super) fn new(text: &'static str) -> Self {
        Self { text, enums_left: 8 }
    }
}

impl IntoDeserializer<'_, Error> for Sample {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! values {
    ($visit:ident $arguments:tt for $($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit $arguments
        }
    )+};
}

impl<'de> Deserializer<'de> for Sample {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text)
    }

    forward_to_deserialize_any! { str string identifier ignored_any bytes byte_buf }

    values!(visit_u8(1) for deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    values!(visit_i8(1) for deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    values!(visit_f32(1.0) for deserialize_f32 deserialize_f64);
    values!(visit_bool(true) for deserialize_bool);
    values!(visit_char('a') for deserialize_char);
    values!(visit_none() for deserialize_option);
    values!(visit_unit() for deserialize_unit);

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        if name == crate::timestamp::SERDE_NAME { visitor.visit_str("0ms") } else { visitor.visit_newtype_struct(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self, length)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(std::iter::empty::<(Self, Self)>()))
    }

    /// As a sequence, which needs no telling of names from aliases.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(names.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let inner =
            Self { enums_left: self.enums_left.checked_sub(1).ok_or_else(|| Error::custom("it has no end"))?, ..self };
        let first = variants.iter().take(1).map(|&variant| (variant, inner));
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(first)))
    }
}
