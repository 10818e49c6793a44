//! A record as a row of binary COPY.

use serde::ser::{Error, Impossible, SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};
use stream_connectors::shape::Field;

use super::cell::{Cell, NULL};
use super::serializing::{Unfit, unfit, wrappers_and_variants};
use crate::table::Kind;

/// A field and the column that it goes to.
pub(super) struct Mapping {
    pub field: Field,
    pub kind: Kind,
    pub type_name: String,
    /// Whether rows are upserted by it. NULL equals nothing, so such a row would be added again and again.
    pub is_key: bool,
}

/// Adds the whole row, or nothing.
#[inline]
pub(super) fn write<T: Serialize>(record: &T, mappings: &[Mapping], out: &mut Vec<u8>) -> Result<(), Unfit> {
    let start = out.len();
    out.extend_from_slice(&(mappings.len() as u16).to_be_bytes());
    let written = record.serialize(Row { mappings, out, next: 0, early: Vec::new(), key: String::new() });
    written.inspect_err(|_| out.truncate(start))
}

struct Row<'a> {
    mappings: &'a [Mapping],
    out: &'a mut Vec<u8>,
    next: usize,
    /// The cells that came before their turn, as those of a map do.
    early: Vec<(usize, Vec<u8>)>,
    key: String,
}

impl Mapping {
    #[inline]
    fn write<T: Serialize + ?Sized>(&self, value: &T, out: &mut Vec<u8>) -> Result<(), Unfit> {
        let start = out.len();
        match (Cell { kind: &self.kind, shape: &self.field.shape, out }).write(value) {
            Ok(()) if self.is_key && out[start..] == NULL => Err(self.blame("a key of `upsert_on` is missing")),
            Ok(()) => Ok(()),
            Err(Unfit(reason)) => Err(self.blame(&reason)),
        }
    }

    #[cold]
    fn blame(&self, reason: &str) -> Unfit {
        Unfit::custom(format_args!("in the column `{}` of type {}, {reason}", self.field.names[0], self.type_name))
    }
}

impl Row<'_> {
    fn unfit(&self, what: &str) -> Unfit {
        Unfit::custom(format_args!("a row needs named fields, and the record is {what}"))
    }

    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<(), Unfit> {
        if let Some(mapping) = self.mappings.get(self.next).filter(|mapping| mapping.field.is_called(name)) {
            self.next += 1;
            return mapping.write(value, self.out);
        }
        let later = (self.next..self.mappings.len()).find(|&index| self.mappings[index].field.is_called(name));
        let index = later.ok_or_else(|| {
            Unfit::custom(format_args!(
                "the field `{name}` comes twice, or is not among those that the sink began with"
            ))
        })?;
        let mut cell = Vec::new();
        self.mappings[index].write(value, &mut cell)?;
        self.early.push((index, cell));
        Ok(())
    }

    #[inline]
    fn finish(self) -> Result<(), Unfit> {
        for (index, mapping) in self.mappings.iter().enumerate().skip(self.next) {
            match self.early.iter().find(|(early, _)| *early == index) {
                Some((_, cell)) => self.out.extend_from_slice(cell),
                None if mapping.is_key => return Err(mapping.blame("a key of `upsert_on` is missing")),
                None => self.out.extend_from_slice(&NULL),
            }
        }
        Ok(())
    }
}

impl Serializer for Row<'_> {
    type Ok = ();
    type Error = Unfit;
    type SerializeSeq = Impossible<(), Unfit>;
    type SerializeTuple = Impossible<(), Unfit>;
    type SerializeMap = Self;
    type SerializeStruct = Self;

    wrappers_and_variants!();
    unfit!("a list": serialize_seq(Option<usize>) -> SerializeSeq, serialize_tuple(usize) -> SerializeTuple);
    unfit!("a single value":
        serialize_bool(bool) -> Ok, serialize_char(char) -> Ok, serialize_str(&str) -> Ok, serialize_bytes(&[u8]) -> Ok,
        serialize_i8(i8) -> Ok, serialize_i16(i16) -> Ok, serialize_i32(i32) -> Ok, serialize_i64(i64) -> Ok,
        serialize_u8(u8) -> Ok, serialize_u16(u16) -> Ok, serialize_u32(u32) -> Ok, serialize_u64(u64) -> Ok,
        serialize_f32(f32) -> Ok, serialize_f64(f64) -> Ok, serialize_none() -> Ok, serialize_unit() -> Ok,
        serialize_unit_variant(&'static str, u32, &'static str) -> Ok);

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Unfit> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Unfit> {
        Ok(self)
    }
}

impl SerializeStruct for Row<'_> {
    type Ok = ();
    type Error = Unfit;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Unfit> {
        self.add(name, value)
    }

    #[inline]
    fn end(self) -> Result<(), Unfit> {
        self.finish()
    }
}

impl SerializeMap for Row<'_> {
    type Ok = ();
    type Error = Unfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Unfit> {
        let Ok(serde_json::Value::String(name)) = serde_json::to_value(key) else {
            return Err(self.unfit("a map whose keys are not text"));
        };
        self.key = name;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Unfit> {
        let name = std::mem::take(&mut self.key);
        self.add(&name, value)
    }

    fn end(self) -> Result<(), Unfit> {
        self.finish()
    }
}
