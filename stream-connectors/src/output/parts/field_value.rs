//! Finds one field of a record by its name.

use serde::ser::{Error, Impossible, SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::serializing::{Stopped, answer};

pub(super) fn field_of<T: Serialize>(record: &T, name: &str) -> Result<Value, String> {
    match record.serialize(Search { name, is_next: false, found: None }) {
        Ok(Some(value)) => Ok(value),
        Ok(None) | Err(Stopped::OtherKind) => {
            Err(format!("`partition_by` names the field {name:?}, which a record lacks"))
        }
        Err(error) => Err(format!("cannot name a folder after the field `{name}`: {error}")),
    }
}

struct Search<'a> {
    name: &'a str,
    /// Whether the last key of a map was the name.
    is_next: bool,
    found: Option<Value>,
}

impl Serializer for Search<'_> {
    type Ok = Option<Value>;
    type Error = Stopped;
    type SerializeStruct = Self;
    type SerializeMap = Self;
    type SerializeSeq = Impossible<Self::Ok, Stopped>;
    type SerializeTuple = Impossible<Self::Ok, Stopped>;
    type SerializeTupleStruct = Impossible<Self::Ok, Stopped>;
    type SerializeTupleVariant = Impossible<Self::Ok, Stopped>;
    type SerializeStructVariant = Impossible<Self::Ok, Stopped>;

    answer! { Err(Stopped::OtherKind) =>
        serialize_bool(bool) -> Ok; serialize_char(char) -> Ok; serialize_str(&str) -> Ok; serialize_bytes(&[u8]) -> Ok;
        serialize_i8(i8) -> Ok; serialize_i16(i16) -> Ok; serialize_i32(i32) -> Ok; serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok; serialize_u16(u16) -> Ok; serialize_u32(u32) -> Ok; serialize_u64(u64) -> Ok;
        serialize_f32(f32) -> Ok; serialize_f64(f64) -> Ok; serialize_none() -> Ok; serialize_some<T>(&T) -> Ok;
        serialize_unit() -> Ok; serialize_unit_struct(&'static str) -> Ok;
        serialize_unit_variant(&'static str, u32, &'static str) -> Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq; serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Self::Ok, Stopped> {
        value.serialize(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Stopped> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Stopped> {
        Ok(self)
    }
}

impl SerializeStruct for Search<'_> {
    type Ok = Option<Value>;
    type Error = Stopped;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Stopped> {
        self.is_next = name == self.name;
        self.serialize_value(value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Stopped> {
        self.serialize_field(name, &None::<()>)
    }

    fn end(self) -> Result<Self::Ok, Stopped> {
        Ok(self.found)
    }
}

impl SerializeMap for Search<'_> {
    type Ok = Option<Value>;
    type Error = Stopped;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Stopped> {
        self.is_next = self.found.is_none() && serde_json::to_value(key).is_ok_and(|key| key == self.name);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        if self.is_next {
            self.found = Some(serde_json::to_value(value).map_err(Stopped::custom)?);
        }
        Ok(())
    }

    fn end(self) -> Result<Self::Ok, Stopped> {
        Ok(self.found)
    }
}
