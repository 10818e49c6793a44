//! Writes a record as a row, and learns the header from the first one.

use std::collections::HashMap;
use std::ops::Range;

use serde::ser::{self, Error, Impossible};
use serde::{Serialize, Serializer};
use stream_operators::BoxError;

use super::cells::split;
use super::write_cell::CellWriter;
use crate::output::{Format, Render};
use crate::serializing::{Stopped, answer};
use crate::text::render;

/// The format of [`write_csv`](crate::write_csv).
#[derive(Clone, Debug)]
pub struct CsvOutput {
    pub(super) raw_text: bool,
    /// `None` before the first record, and empty for records whose cells have no names.
    names: Option<Vec<String>>,
    header: Vec<u8>,
}

impl CsvOutput {
    pub(super) fn new() -> Self {
        Self { raw_text: false, names: None, header: Vec::new() }
    }

    fn write_row<T: Serialize>(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), Stopped> {
        let start = out.len();
        let mut row = RowWriter::new(out, self.raw_text, self.names.as_deref());
        match record.serialize(&mut row) {
            Err(Stopped::OtherKind) => row.cell(record)?,
            done => done?,
        }
        if let Some(names) = self.names.as_ref().filter(|names| !names.is_empty() && names.len() != row.count) {
            return Err(other_columns(names, &format!("only {} of them", row.count)));
        }
        if self.names.is_none() {
            let names = row.new_names;
            for (count, name) in (1..).zip(&names) {
                CellWriter { out: &mut self.header, raw_text: self.raw_text }.write_name(name);
                self.header.push(if count == names.len() { b'\n' } else { b',' });
            }
            self.names = Some(names);
        }
        if self.header.strip_suffix(b"\n") == Some(&out[start..]) {
            quote_one_cell(out, start);
        }
        Ok(())
    }
}

/// Sets a record that spells out the header apart from a repeated header, which a reader passes over.
#[cold]
fn quote_one_cell(out: &mut Vec<u8>, start: usize) {
    let mut cells = Vec::new();
    if split(&String::from_utf8_lossy(&out[start..]), b',', true, &mut cells).is_ok()
        && let Some(bare) = cells.iter().find(|cell| !cell.quoted)
    {
        out.insert(start + bare.end, b'"');
        out.insert(start + bare.start, b'"');
    }
}

impl Format for CsvOutput {
    const NAME: &str = "CSV";
    const EXTENSION: &str = "csv";

    fn header(&self) -> &[u8] {
        &self.header
    }
}

impl<T: Serialize> Render<T> for CsvOutput {
    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.write_row(record, out).map_err(|error| format!("cannot write a record as CSV: {error}").into())
    }
}

fn other_columns(names: &[String], found: &str) -> Stopped {
    let advice = "give all records the same fields, or use `write_json_lines`";
    Stopped::custom(format!("the first record had the columns {names:?}, and this one has {found}; {advice}"))
}

/// Takes a record apart. It stops at one that has no parts, which is then written as one cell.
struct RowWriter<'a> {
    cells: CellWriter<'a>,
    count: usize,
    names: Option<&'a [String]>,
    new_names: Vec<String>,
}

impl<'a> RowWriter<'a> {
    fn new(out: &'a mut Vec<u8>, raw_text: bool, names: Option<&'a [String]>) -> Self {
        Self { cells: CellWriter { out, raw_text }, count: 0, names, new_names: Vec::new() }
    }

    #[inline]
    fn cell<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        if self.count > 0 {
            self.cells.out.push(b',');
        }
        self.count += 1;
        self.cells.write(value)
    }

    #[inline]
    fn named_cell<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<(), Stopped> {
        match self.names {
            None => self.new_names.push(name.to_owned()),
            Some(names) if names.get(self.count).is_some_and(|expected| expected == name) => {}
            Some(names) => return Err(other_columns(names, &format!("{name:?} as column {}", self.count + 1))),
        }
        self.cell(value)
    }
}

impl<'r, 'a> Serializer for &'r mut RowWriter<'a> {
    type Ok = ();
    type Error = Stopped;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeStruct = Self;
    type SerializeMap = Entries<'r, 'a>;
    type SerializeTupleVariant = Impossible<(), Stopped>;
    type SerializeStructVariant = Impossible<(), Stopped>;

    answer! { Err(Stopped::OtherKind) =>
        serialize_bool(bool) -> Ok; serialize_char(char) -> Ok; serialize_str(&str) -> Ok; serialize_bytes(&[u8]) -> Ok;
        serialize_i8(i8) -> Ok; serialize_i16(i16) -> Ok; serialize_i32(i32) -> Ok; serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok; serialize_u16(u16) -> Ok; serialize_u32(u32) -> Ok; serialize_u64(u64) -> Ok;
        serialize_i128(i128) -> Ok; serialize_u128(u128) -> Ok; serialize_f32(f32) -> Ok; serialize_f64(f64) -> Ok;
        serialize_none() -> Ok; serialize_some<T>(&T) -> Ok; serialize_unit() -> Ok;
        serialize_unit_struct(&'static str) -> Ok;
        serialize_unit_variant(&'static str, u32, &'static str) -> Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Stopped> {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Stopped> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Stopped> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Stopped> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Stopped> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Entries<'r, 'a>, Stopped> {
        Ok(Entries { row: self, text: Vec::new(), entries: Vec::new() })
    }
}

macro_rules! unnamed_cells {
    ($($compound:ident $method:ident),+) => {$(
        impl ser::$compound for &mut RowWriter<'_> {
            type Ok = ();
            type Error = Stopped;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
                self.cell(value)
            }

            fn end(self) -> Result<(), Stopped> {
                Ok(())
            }
        }
    )+};
}

unnamed_cells!(SerializeSeq serialize_element, SerializeTuple serialize_element, SerializeTupleStruct serialize_field);

impl ser::SerializeStruct for &mut RowWriter<'_> {
    type Ok = ();
    type Error = Stopped;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Stopped> {
        self.named_cell(name, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Stopped> {
        self.named_cell(name, &())
    }

    fn end(self) -> Result<(), Stopped> {
        Ok(())
    }
}

/// A map's entries come in any order, and some may be left out, so they are put in the header's order at the end.
struct Entries<'r, 'a> {
    row: &'r mut RowWriter<'a>,
    text: Vec<u8>,
    entries: Vec<(String, Range<usize>)>,
}

impl ser::SerializeMap for Entries<'_, '_> {
    type Ok = ();
    type Error = Stopped;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Stopped> {
        let mut name = Vec::new();
        render(key, &mut name)?;
        self.entries.push((String::from_utf8(name).map_err(Stopped::custom)?, 0..0));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        let start = self.text.len();
        CellWriter { out: &mut self.text, raw_text: self.row.cells.raw_text }.write(value)?;
        if let Some((_, cell)) = self.entries.last_mut() {
            *cell = start..self.text.len();
        }
        Ok(())
    }

    fn end(self) -> Result<(), Stopped> {
        let Self { row, text, entries } = self;
        let other_order = row.names.filter(|names| !names.iter().eq(entries.iter().map(|(name, _)| name)));
        let mut write = |name: &str, cell: Range<usize>| {
            row.named_cell(name, &()).map(|()| row.cells.out.extend_from_slice(&text[cell]))
        };
        let Some(names) = other_order else {
            return entries.into_iter().try_for_each(|(name, cell)| write(&name, cell));
        };
        let mut unwritten: HashMap<_, _> = entries.iter().map(|(name, cell)| (name, cell.clone())).collect();
        names.iter().try_for_each(|name| write(name, unwritten.remove(name).unwrap_or_default()))?;
        match entries.iter().find(|(name, _)| unwritten.contains_key(name)) {
            Some((unknown, _)) => Err(other_columns(names, &format!("{unknown:?}"))),
            None => Ok(()),
        }
    }
}
