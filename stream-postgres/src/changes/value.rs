//! Reads a field from the text that the server gives for a value.

use std::borrow::Cow;

use serde::de::value::{Error, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use stream_connectors::Timestamp;

use crate::table::Kind;

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub kind: &'a Kind,
    pub text: Option<&'a str>,
}

impl<'a> Value<'a> {
    fn present(self) -> Result<&'a str, Error> {
        self.text.ok_or_else(|| Error::custom("it is NULL, and the field is not an `Option`"))
    }

    /// Times are spelled as in RFC 3339, which other crates read too. The session's zone is UTC.
    fn spelled(self) -> Result<Cow<'a, str>, Error> {
        let text = self.present()?;
        Ok(match text.split_once(' ').filter(|_| matches!(self.kind, Kind::Timestamp | Kind::TimestampTz)) {
            Some((date, time)) => format!("{date}T{}", time.replace("+00", "Z")).into(),
            None => text.into(),
        })
    }

    fn time(self) -> Result<Timestamp, Error> {
        match self.present()? {
            "infinity" => Ok(Timestamp::from_millis(i64::MAX)),
            "-infinity" => Ok(Timestamp::from_millis(i64::MIN)),
            _ => self.spelled()?.parse().map_err(Error::custom),
        }
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.kind.is_time() {
            return visitor.visit_i64(self.time()?.millis());
        }
        let text = self.present()?;
        let whole = text.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
        let whole = whole.map_or(text, |(whole, _)| whole);
        if let Ok(number) = whole.parse() {
            visitor.visit_i64(number)
        } else if let Ok(number) = whole.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = whole.parse() {
            visitor.visit_i128(number)
        } else {
            visitor.visit_u128(whole.parse().map_err(|_| Error::custom(format_args!("{text} is not an integer")))?)
        }
    }

    fn bytes(self) -> Result<Vec<u8>, Error> {
        let (pairs, _) = self.present()?.trim_start_matches("\\x").as_bytes().as_chunks::<2>();
        let byte = |pair: &[u8; 2]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        pairs.iter().map(byte).collect::<Option<_>>().ok_or_else(|| Error::custom("it is not a string of bytes"))
    }

    /// As from a reader, since a record borrows nothing.
    fn json(self) -> Result<serde_json::Deserializer<serde_json::de::IoRead<&'a [u8]>>, Error> {
        self.present().map(|text| serde_json::Deserializer::from_reader(text.as_bytes()))
    }
}

/// The items of `{1,"a b",NULL}`, which may follow its bounds.
fn items(array: &str) -> Result<Vec<Option<String>>, Error> {
    let inside = array.split_once('{').and_then(|(_, rest)| rest.strip_suffix('}')).unwrap_or_default();
    if inside.starts_with('{') {
        return Err(Error::custom("the array has several dimensions; read it as a `String`"));
    }
    let (mut characters, mut items) = (inside.chars(), Vec::new());
    while !characters.as_str().is_empty() {
        let (has_quotes, mut is_quoted, mut item) = (characters.as_str().starts_with('"'), false, String::new());
        while let Some(character) = characters.next().filter(|&character| is_quoted || character != ',') {
            match character {
                '"' => is_quoted = !is_quoted,
                '\\' => item.extend(characters.next()),
                _ => item.push(character),
            }
        }
        items.push(Some(item).filter(|item| has_quotes || item != "NULL"));
    }
    Ok(items)
}

impl IntoDeserializer<'_> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.integer(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Error;

    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward_to_deserialize_any! { bool f32 f64 char unit unit_struct identifier seq tuple tuple_struct map struct ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(text) = self.text else { return visitor.visit_unit() };
        match self.kind {
            Kind::Bool => visitor.visit_bool(text == "t"),
            Kind::Int2 | Kind::Int4 | Kind::Int8 => self.integer(visitor),
            Kind::Numeric if text.parse::<i64>().is_ok() => self.integer(visitor),
            Kind::Float4 | Kind::Float8 | Kind::Numeric => visitor.visit_f64(text.parse().map_err(Error::custom)?),
            Kind::Json | Kind::Jsonb => self.json()?.deserialize_any(visitor).map_err(Error::custom),
            Kind::Bytea => SeqDeserializer::new(self.bytes()?.into_iter()).deserialize_any(visitor),
            Kind::Array(_, kind) => {
                let items = items(text)?;
                SeqDeserializer::new(items.iter().map(|item| Value { kind, text: item.as_deref() }))
                    .deserialize_any(visitor)
            }
            kind if kind.is_time() && text.ends_with("infinity") => visitor.visit_string(self.time()?.to_string()),
            _ => visitor.visit_str(&self.spelled()?),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_missing = self.text.is_none_or(|text| self.kind.is_json() && text == "null");
        if is_missing { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(&self.spelled()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if *self.kind == Kind::Bytea { visitor.visit_byte_buf(self.bytes()?) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        self.present()?;
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.kind.is_json() {
            return self.json()?.deserialize_enum(name, variants, visitor).map_err(Error::custom);
        }
        visitor.visit_enum(self.present()?.into_deserializer())
    }
}
