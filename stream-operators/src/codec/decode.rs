use std::collections::BTreeSet;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Error, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::annotated::ANNOTATED;
use super::encode::MOST_LEVELS;
use super::{CodecError, tag};

type Read<T> = Result<T, CodecError>;

/// Each level of saved state may have become optional since, and the engine puts a few of its own around it.
const MOST_LEVELS_READ: usize = 2 * MOST_LEVELS + 32;

/// Decodes one value.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    Decoder::new(bytes).read()
}

/// Reads the values that an [`Encoder`](super::Encoder) wrote.
pub struct Decoder<'de> {
    bytes: &'de [u8],
    last_name: &'de str,
    /// Those that have a number.
    names: Vec<&'de str>,
    ignored_fields: BTreeSet<String>,
    /// How many more levels may be opened. Each takes stack.
    levels_left: usize,
}

impl<'de> Decoder<'de> {
    /// Starts at the first value.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { bytes, last_name: "", names: Vec::new(), ignored_fields: BTreeSet::new(), levels_left: MOST_LEVELS_READ }
    }

    /// Reads the next value.
    #[inline]
    pub fn read<T: DeserializeOwned>(&mut self) -> Read<T> {
        T::deserialize(self)
    }

    /// Reads records, which are written at any depth.
    pub(crate) fn read_at_any_depth<T: DeserializeOwned>(&mut self) -> Read<T> {
        let levels_left = std::mem::replace(&mut self.levels_left, usize::MAX);
        let value = self.read();
        self.levels_left = levels_left;
        value
    }

    /// Takes so many bytes as they are.
    #[inline]
    pub fn read_raw(&mut self, length: usize) -> Read<&'de [u8]> {
        let (payload, rest) = self.bytes.split_at_checked(length).ok_or_else(cut_short)?;
        self.bytes = rest;
        Ok(payload)
    }

    /// The bytes that have not been read.
    pub fn rest(&self) -> &'de [u8] {
        self.bytes
    }

    /// Whether every value has been read.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The names of fields that were written and that no type asked for.
    pub fn into_ignored_fields(self) -> BTreeSet<String> {
        self.ignored_fields
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (first, rest) = self.bytes.split_first_chunk().ok_or_else(cut_short)?;
        self.bytes = rest;
        Ok(*first)
    }

    #[inline]
    fn skip(&mut self, tag: u8) -> bool {
        let found = self.bytes.first() == Some(&tag);
        if found {
            self.bytes = &self.bytes[1..];
        }
        found
    }

    /// Reads an unsigned number of up to 64 bits, if that is what comes next.
    #[inline]
    fn unsigned(&mut self) -> Option<u64> {
        let (value, rest) = match *self.bytes {
            [small @ ..tag::U32, ref rest @ ..] => (small.into(), rest),
            [tag::U32, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]).into(), rest),
            [tag::U64, a, b, c, d, e, f, g, h, ref rest @ ..] => (u64::from_le_bytes([a, b, c, d, e, f, g, h]), rest),
            _ => return None,
        };
        self.bytes = rest;
        Some(value)
    }

    #[inline]
    fn sized(&mut self) -> Read<&'de [u8]> {
        let length = self.unsigned().and_then(|length| usize::try_from(length).ok());
        self.read_raw(length.ok_or_else(cut_short)?)
    }

    #[inline]
    fn string(&mut self) -> Read<&'de str> {
        std::str::from_utf8(self.sized()?).map_err(CodecError::custom)
    }

    /// Reads a string or a name, if that is what comes next.
    #[inline]
    fn name(&mut self) -> Read<Option<&'de str>> {
        if self.skip(tag::KNOWN_NAME) {
            self.known_name().map(Some)
        } else if self.skip(tag::STRING) {
            self.string().map(Some)
        } else if self.skip(tag::NEW_NAME) {
            self.new_name().map(Some)
        } else {
            Ok(None)
        }
    }

    #[inline]
    fn known_name(&mut self) -> Read<&'de str> {
        let [number] = self.take()?;
        self.names.get(usize::from(number)).copied().ok_or_else(cut_short)
    }

    #[cold]
    fn new_name(&mut self) -> Read<&'de str> {
        self.string().inspect(|name| self.names.push(name))
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or_else(too_deep)?;
        let value = read(self);
        self.levels_left += 1;
        value
    }

    /// Reads the inside of a list or a map, and its end.
    #[inline]
    fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        match self.nested(read) {
            Ok(_) if !self.skip(tag::END) => Err(CodecError::custom("there are more elements than the type holds")),
            value => value,
        }
    }

    /// Reads any value but an unsigned number.
    #[inline(never)]
    fn other<V: Visitor<'de>>(&mut self, visitor: V) -> Read<V::Value> {
        match self.take::<1>()?[0] {
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.take()?)),
            tag::I64 => visitor.visit_i64(i64::from_le_bytes(self.take()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.take()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.take()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.take()?)),
            tag::FALSE => visitor.visit_bool(false),
            tag::TRUE => visitor.visit_bool(true),
            tag::UNIT => visitor.visit_unit(),
            tag::NONE => visitor.visit_none(),
            tag::SOME => self.nested(|inside| visitor.visit_some(inside)),
            tag::STRING => visitor.visit_borrowed_str(self.string()?),
            tag::NEW_NAME => visitor.visit_borrowed_str(self.new_name()?),
            tag::KNOWN_NAME => visitor.visit_borrowed_str(self.known_name()?),
            tag::BYTES => visitor.visit_borrowed_bytes(self.sized()?),
            tag::LIST => self.enclosed(|inside| visitor.visit_seq(inside)),
            tag::MAP => self.enclosed(|inside| visitor.visit_map(inside)),
            tag::U32 | tag::U64 => Err(cut_short()),
            unknown => Err(CodecError::custom(format_args!("no value starts with the byte {unknown:#04x}"))),
        }
    }

    #[inline]
    fn next_before_end<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if self.bytes.first() == Some(&tag::END) { Ok(None) } else { seed.deserialize(self).map(Some) }
    }
}

#[cold]
fn too_deep() -> CodecError {
    CodecError::custom("the data is nested deeper than any that is saved, so it is damaged or of another type")
}

#[cold]
fn cut_short() -> CodecError {
    CodecError::custom("the data is cut short")
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = CodecError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.unsigned() {
            Some(number) => visitor.visit_u64(number),
            None => self.other(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple_struct map struct
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        if !self.skip(tag::LIST) {
            return self.deserialize_any(visitor);
        }
        self.enclosed(|inside| visitor.visit_seq(inside))
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.skip(tag::NONE) {
            return visitor.visit_none();
        }
        // Without the tag, this is a field that has become optional since it was saved.
        self.skip(tag::SOME);
        self.nested(|inside| visitor.visit_some(inside))
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Read<V::Value> {
        if name == ANNOTATED && self.skip(tag::ANNOTATED) {
            return self.deserialize_any(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &'static [&'static str], visitor: V) -> Read<V::Value> {
        if let Some(name) = self.name()? {
            visitor.visit_enum(name.into_deserializer())
        } else if self.skip(tag::MAP) {
            self.enclosed(|inside| visitor.visit_enum(inside))
        } else {
            self.deserialize_any(visitor)
        }
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let Some(name) = self.name()? else { return self.deserialize_any(visitor) };
        self.last_name = name;
        visitor.visit_borrowed_str(name)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if !self.ignored_fields.contains(self.last_name) {
            self.ignored_fields.insert(self.last_name.to_owned());
        }
        self.deserialize_any(visitor)
    }
}

impl<'de> de::SeqAccess<'de> for Decoder<'de> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.next_before_end(seed)
    }
}

impl<'de> de::MapAccess<'de> for Decoder<'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.next_before_end(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'de> {
    type Error = CodecError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((seed.deserialize(&mut *self)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'de> {
    type Error = CodecError;

    fn unit_variant(self) -> Read<()> {
        self.read()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Read<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Read<V::Value> {
        de::Deserializer::deserialize_any(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Read<V::Value> {
        de::Deserializer::deserialize_any(self, visitor)
    }
}
