//! The text of a record: plain values bare, tuples as `(to,1)`, and all else as JSON.

use serde::ser::{Error, Impossible, SerializeTuple, SerializeTupleStruct};
use serde::{Serialize, Serializer};

use crate::json_text::write_readably;
use crate::serializing::{Stopped, answer, integers_as_digits};

/// The format of [`text_files`](crate::text_files) and [`write_text`](crate::write_text).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Text;

#[inline]
pub(crate) fn render<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Stopped> {
    match value.serialize(Plain(out)) {
        Err(Stopped::OtherKind) => write_readably(value, out),
        done => done,
    }
}

fn json<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Stopped> {
    serde_json::to_writer(out, value).map_err(Stopped::custom)
}

struct Plain<'a>(&'a mut Vec<u8>);

impl Plain<'_> {
    #[inline]
    fn digits(self, digits: &str) -> Result<(), Stopped> {
        self.serialize_str(digits)
    }
}

impl<'a> Serializer for Plain<'a> {
    type Ok = ();
    type Error = Stopped;
    type SerializeTuple = Tuple<'a>;
    type SerializeTupleStruct = Tuple<'a>;
    type SerializeSeq = Impossible<(), Stopped>;
    type SerializeTupleVariant = Impossible<(), Stopped>;
    type SerializeMap = Impossible<(), Stopped>;
    type SerializeStruct = Impossible<(), Stopped>;
    type SerializeStructVariant = Impossible<(), Stopped>;

    integers_as_digits!();

    answer! { Err(Stopped::OtherKind) =>
        serialize_bool(bool) -> Ok;
        serialize_none() -> Ok;
        serialize_bytes(&[u8]) -> Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct(&'static str, usize) -> SerializeStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Stopped> {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn serialize_char(self, character: char) -> Result<(), Stopped> {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_f32(self, number: f32) -> Result<(), Stopped> {
        if number.is_finite() { json(&number, self.0) } else { self.serialize_f64(number.into()) }
    }

    fn serialize_f64(self, number: f64) -> Result<(), Stopped> {
        if number.is_finite() { json(&number, self.0) } else { self.collect_str(&number) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Stopped> {
        render(value, self.0)
    }

    fn serialize_unit(self) -> Result<(), Stopped> {
        self.serialize_str("()")
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<(), Stopped> {
        self.serialize_str(name)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<(), Stopped> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Stopped> {
        render(value, self.0)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Tuple<'a>, Stopped> {
        self.0.push(b'(');
        Ok(Tuple { out: self.0, empty: true })
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Tuple<'a>, Stopped> {
        self.serialize_tuple(length)
    }
}

struct Tuple<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

impl SerializeTuple for Tuple<'_> {
    type Ok = ();
    type Error = Stopped;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        render(value, self.out)
    }

    #[inline]
    fn end(self) -> Result<(), Stopped> {
        self.out.push(b')');
        Ok(())
    }
}

impl SerializeTupleStruct for Tuple<'_> {
    type Ok = ();
    type Error = Stopped;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        self.serialize_element(value)
    }

    fn end(self) -> Result<(), Stopped> {
        SerializeTuple::end(self)
    }
}
