//! From the cells of a row to a record, and to its key.

use serde::de::value::Error;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use stream_connectors::shape::Shape;
use stream_operators::BoxError;

use super::position::{Key, KeyColumn, KeyPart, Order};
use super::value::Value;
use crate::table::Kind;

pub(super) type Cells<'a> = [Option<&'a str>];

/// The columns of the rows that the server sends, in their order.
#[derive(Default)]
pub(super) struct Columns(Vec<Column>);

struct Column {
    name: String,
    kind: Kind,
    has_field: bool,
}

/// Whether a record of this shape reads the column.
pub(super) fn has_field(shape: &Shape, column: &str) -> bool {
    match shape {
        Shape::Struct(fields) => fields.iter().any(|field| field.is_called(column)),
        _ => true,
    }
}

impl Columns {
    pub fn new(columns: impl IntoIterator<Item = (String, Kind)>, shape: &Shape) -> Self {
        Self(
            columns.into_iter().map(|(name, kind)| Column { has_field: has_field(shape, &name), name, kind }).collect(),
        )
    }

    pub fn record<T: DeserializeOwned>(&self, cells: &Cells<'_>) -> Result<T, Error> {
        T::deserialize(Row { columns: &self.0, cells, next: 0 })
    }

    pub fn key(&self, key: &[KeyColumn], cells: &Cells<'_>) -> Result<Key, BoxError> {
        let part = |KeyColumn { name, order }: &KeyColumn| {
            let cell = self.0.iter().zip(cells).find(|(column, _)| column.name == *name);
            let text = cell.ok_or_else(|| format!("the column `{name}` was dropped while the first rows were read"))?.1;
            Ok(match order {
                Order::Integer => KeyPart::Integer(text.unwrap_or_default().parse()?),
                Order::Uuid | Order::Text => KeyPart::Text(text.unwrap_or_default().to_owned()),
            })
        };
        key.iter().map(part).collect()
    }

    /// The record's part of the row, as JSON.
    pub fn show(&self, cells: &Cells<'_>) -> serde_json::Value {
        let shown = self.0.iter().zip(cells).filter(|(column, _)| column.has_field);
        shown.map(|(column, cell)| (&*column.name, *cell)).collect()
    }
}

struct Row<'a> {
    columns: &'a [Column],
    cells: &'a Cells<'a>,
    next: usize,
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple
        tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Row<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        while self.columns.get(self.next).is_some_and(|column| !column.has_field) {
            self.next += 1;
        }
        self.columns.get(self.next).map(|column| seed.deserialize(column.name.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (Some(Column { name, kind, .. }), Some(&text)) = (self.columns.get(self.next), self.cells.get(self.next))
        else {
            return Err(Error::custom("the row is shorter than its table"));
        };
        self.next += 1;
        seed.deserialize(Value { kind, text }).map_err(|error| match text {
            None => Error::custom(format_args!("the column `{name}` is NULL, and its field is not an `Option`")),
            Some(_) => Error::custom(format_args!("in the column `{name}`: {error}")),
        })
    }
}
