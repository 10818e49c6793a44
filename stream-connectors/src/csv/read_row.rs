//! Gives a row's cells to the type of a record.

use serde::Deserializer;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

use super::cells::Cell;
use super::read_cell::{CellValue, Misfit, Style, read_as};
use crate::timestamp;

/// The cells of a row.
pub(super) trait Cells {
    fn at(&self, column: usize) -> Option<Cell>;
}

impl Cells for &[Cell] {
    #[inline]
    fn at(&self, column: usize) -> Option<Cell> {
        self.get(column).copied()
    }
}

pub(super) struct Row<'a, C> {
    text: &'a str,
    cells: C,
    names: &'a [String],
    style: &'a Style,
    next: usize,
    /// The cell that was being read when an error came.
    pub failed: Option<usize>,
}

impl<'a, C: Cells> Row<'a, C> {
    #[inline]
    pub fn new(text: &'a str, cells: C, names: &'a [String], style: &'a Style) -> Self {
        Self { text, cells, names, style, next: 0, failed: None }
    }

    #[inline]
    fn read_cell<T>(&mut self, read: impl FnOnce(CellValue<'a>) -> Result<T, Misfit>) -> Result<T, Misfit> {
        let index = self.next;
        let cell = self.cells.at(index).ok_or_else(|| Misfit::custom("the row has too few cells"))?;
        self.next += 1;
        read(CellValue { row: self.text, cell, column: index, style: self.style })
            .inspect_err(|_| self.failed = Some(index))
    }
}

impl<'de, C: Cells> MapAccess<'de> for Row<'de, C> {
    type Error = Misfit;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Misfit> {
        while let Some(name) = self.names.get(self.next) {
            if !name.is_empty() {
                return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
            }
            self.next += 1;
        }
        Ok(None)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Misfit> {
        self.read_cell(|cell| seed.deserialize(cell))
    }
}

impl<'de, C: Cells> SeqAccess<'de> for Row<'de, C> {
    type Error = Misfit;

    #[inline]
    fn next_element_seed<E: DeserializeSeed<'de>>(&mut self, seed: E) -> Result<Option<E::Value>, Misfit> {
        if self.cells.at(self.next).is_none() { Ok(None) } else { self.next_value_seed(seed).map(Some) }
    }
}

macro_rules! read_one_cell {
    ($($method:ident ($($argument:ident: $type:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Misfit> {
            self.read_cell(|cell| cell.$method($($argument,)* visitor))
        }
    )+};
}

impl<'de, C: Cells> Deserializer<'de> for &mut Row<'de, C> {
    type Error = Misfit;

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_map(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        if name == timestamp::SERDE_NAME { self.deserialize_str(visitor) } else { visitor.visit_newtype_struct(self) }
    }

    read_as! { deserialize_map:
        deserialize_any() deserialize_struct(&'static str, &'static [&'static str]) deserialize_identifier()
        deserialize_unit() deserialize_unit_struct(&'static str) deserialize_ignored_any()
    }

    read_as! { deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize) }

    read_one_cell! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128() deserialize_f32()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128() deserialize_f64()
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string() deserialize_option()
        deserialize_bytes() deserialize_byte_buf()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}
