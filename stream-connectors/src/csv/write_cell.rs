//! Writes one value as a cell.

use serde::ser::{Error, Impossible};
use serde::{Serialize, Serializer};

use super::cells::DELIMITERS;
use super::formula::guard;
use super::untyped::Exact;
use crate::json_text::write_exactly;
use crate::serializing::{Stopped, answer, integers_as_digits};
use crate::text::render;

pub(super) struct CellWriter<'a> {
    pub out: &'a mut Vec<u8>,
    pub raw_text: bool,
}

impl CellWriter<'_> {
    /// A list or a struct becomes JSON.
    #[inline]
    pub fn write<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        match value.serialize(&mut *self) {
            Err(Stopped::OtherKind) => {
                let mut json = Vec::new();
                write_exactly(value, &mut json)?;
                self.quoted(b"", &json);
                Ok(())
            }
            done => done,
        }
    }

    /// A name is always text, and needless quotes could make a reader take the file for one that quotes every cell.
    pub fn write_name(&mut self, name: &str) {
        self.text(name, needs_quotes(name));
    }

    #[inline]
    fn text(&mut self, text: &str, in_quotes: bool) {
        let guard = if self.raw_text { b"" } else { guard(text).as_bytes() };
        if in_quotes {
            self.quoted(guard, text.as_bytes());
        } else {
            self.out.extend_from_slice(guard);
            self.out.extend_from_slice(text.as_bytes());
        }
    }

    fn quoted(&mut self, guard: &[u8], text: &[u8]) {
        self.out.push(b'"');
        self.out.extend_from_slice(guard);
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            self.out.extend_from_slice(piece);
            self.out.extend(piece.last().filter(|&&last| last == b'"'));
        }
        self.out.push(b'"');
    }

    #[inline]
    fn digits(&mut self, digits: &str) -> Result<(), Stopped> {
        self.out.extend_from_slice(digits.as_bytes());
        Ok(())
    }
}

/// Whether a reader would cut or trim the bare text.
fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.bytes().any(|byte| byte < b' ' || byte == b'"' || DELIMITERS.contains(&byte))
        || text.starts_with([' ', '\u{feff}'])
        || text.ends_with(' ')
        || text.starts_with("sep=")
}

impl Serializer for &mut CellWriter<'_> {
    type Ok = ();
    type Error = Stopped;
    type SerializeSeq = Impossible<(), Stopped>;
    type SerializeTuple = Impossible<(), Stopped>;
    type SerializeTupleStruct = Impossible<(), Stopped>;
    type SerializeTupleVariant = Impossible<(), Stopped>;
    type SerializeMap = Impossible<(), Stopped>;
    type SerializeStruct = Impossible<(), Stopped>;
    type SerializeStructVariant = Impossible<(), Stopped>;

    integers_as_digits!();

    answer! { Ok(()) => serialize_none() -> Ok; serialize_unit() -> Ok; serialize_unit_struct(&'static str) -> Ok; }

    answer! { Err(Stopped::OtherKind) =>
        serialize_bytes(&[u8]) -> Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct(&'static str, usize) -> SerializeStruct;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    fn serialize_str(self, text: &str) -> Result<(), Stopped> {
        // Quotes also keep text from being read as a value of another type.
        self.text(text, needs_quotes(text) || Exact::of(text).is_some());
        Ok(())
    }

    fn serialize_char(self, character: char) -> Result<(), Stopped> {
        self.collect_str(&character)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<(), Stopped> {
        self.serialize_str(variant)
    }

    fn serialize_bool(self, value: bool) -> Result<(), Stopped> {
        render(&value, self.out)
    }

    fn serialize_f32(self, number: f32) -> Result<(), Stopped> {
        render(&number, self.out)
    }

    fn serialize_f64(self, number: f64) -> Result<(), Stopped> {
        render(&number, self.out)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Stopped> {
        let start = self.out.len();
        self.write(value)?;
        if self.out.len() == start {
            Err(Stopped::custom("CSV cannot tell `Some` of nothing from `None`"))
        } else {
            Ok(())
        }
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Stopped> {
        self.write(value)
    }
}
