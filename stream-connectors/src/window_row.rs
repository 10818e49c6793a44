//! A window's result as a flat row of a file.

use std::collections::HashSet;

use serde::ser::{self, Error, Impossible, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use stream_operators::codec::TwoForms;
use stream_operators::window::Firing;

use crate::serializing::{Stopped, answer};
use crate::timestamp::Timestamp;

/// What serde calls a [`WindowRow`].
pub(crate) const SERDE_NAME: &str = "stream_dsl::WindowRow";

/// The result of one window for one key, as `.flat_rows()` gives it.
///
/// It is written with one column for each field of the key, then `start`, `end` and `firing`, and then one for each
/// field of the value. The members of a tuple are called `key_0` or `value_0` and so on, and anything else `key` or
/// `value`. NaN is written as a missing value. To read such a file, declare a struct with those fields.
///
/// Do not `#[serde(flatten)]` it into a record that is kept in state or sent to another process: that could not be read back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename = "stream_dsl::WindowRow")]
pub struct WindowRow<K, V> {
    /// The key; `()` after `window_all`, which has no column.
    pub key: K,
    /// The window's first millisecond.
    pub start: Timestamp,
    /// The first millisecond after the window.
    pub end: Timestamp,
    /// Whether the row is early, on time or corrected.
    pub firing: Firing,
    /// The count, measures, fold or aggregate.
    pub value: V,
}

impl<K: Serialize, V: Serialize> Serialize for WindowRow<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Exact<'a, K, V> {
            key: &'a K,
            start: Timestamp,
            end: Timestamp,
            firing: Firing,
            value: &'a V,
        }

        let Self { key, start, end, firing, value } = self;
        let exact = Exact { key, start: *start, end: *end, firing: *firing, value };
        TwoForms { exact, shown: Flat(self) }.serialize(serializer)
    }
}

struct Flat<'a, K, V>(&'a WindowRow<K, V>);

impl<K: Serialize, V: Serialize> Serialize for Flat<'_, K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let WindowRow { key, start, end, firing, value } = self.0;
        let mut row = Row { map: serializer.serialize_map(None)?, names: HashSet::new() };
        (row.add("key", key, true))
            .and_then(|()| row.add("start", start, false))
            .and_then(|()| row.add("end", end, false))
            .and_then(|()| row.add("firing", firing, false))
            .and_then(|()| row.add("value", value, true))
            .map_err(S::Error::custom)?;
        row.map.end()
    }
}

struct Row<M> {
    map: M,
    names: HashSet<String>,
}

impl<M: SerializeMap> Row<M> {
    /// Adds a value as one column or, if it `spreads`, its parts as a column each.
    fn add<T: Serialize + ?Sized>(&mut self, name: &str, value: &T, spreads: bool) -> Result<(), Stopped> {
        match value.serialize(Columns { row: self, name, spreads, position: 0 }) {
            Err(Stopped::OtherKind) => self.column(name, value),
            done => done,
        }
    }

    fn column<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<(), Stopped> {
        if !self.names.insert(name.to_owned()) {
            let problem = format!("a window's row would have two columns called {name:?}");
            return Err(Stopped::custom(format!("{problem}; rename that field of the key or the value")));
        }
        self.map.serialize_entry(name, value).map_err(Stopped::custom)
    }
}

/// Spreads a tuple or a struct over several columns. It stops at any other value, which then is one column.
struct Columns<'a, M> {
    row: &'a mut Row<M>,
    name: &'a str,
    spreads: bool,
    position: usize,
}

impl<M> Columns<'_, M> {
    fn spread(self) -> Result<Self, Stopped> {
        if self.spreads { Ok(self) } else { Err(Stopped::OtherKind) }
    }
}

impl<M: SerializeMap> Serializer for Columns<'_, M> {
    type Ok = ();
    type Error = Stopped;
    type SerializeSeq = Impossible<(), Stopped>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Impossible<(), Stopped>;
    type SerializeTupleVariant = Impossible<(), Stopped>;
    type SerializeMap = Impossible<(), Stopped>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Impossible<(), Stopped>;

    answer! { Err(Stopped::OtherKind) =>
        serialize_bool(bool) -> Ok; serialize_char(char) -> Ok; serialize_str(&str) -> Ok; serialize_bytes(&[u8]) -> Ok;
        serialize_i8(i8) -> Ok; serialize_i16(i16) -> Ok; serialize_i32(i32) -> Ok; serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok; serialize_u16(u16) -> Ok; serialize_u32(u32) -> Ok; serialize_u64(u64) -> Ok;
        serialize_i128(i128) -> Ok; serialize_u128(u128) -> Ok;
        serialize_none() -> Ok; serialize_unit_struct(&'static str) -> Ok;
        serialize_unit_variant(&'static str, u32, &'static str) -> Ok;
        serialize_newtype_struct<T>(&'static str, &T) -> Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }

    fn serialize_f32(self, number: f32) -> Result<(), Stopped> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), Stopped> {
        if number.is_nan() { self.row.column(self.name, &None::<()>) } else { Err(Stopped::OtherKind) }
    }

    /// It stays one column, as `None` is. That also makes `Some(None)`, the `min` of only `None`s, a missing value.
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Stopped> {
        self.row.add(self.name, value, false)
    }

    fn serialize_unit(self) -> Result<(), Stopped> {
        self.spread().map(drop)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Stopped> {
        self.spread()
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Stopped> {
        self.spread()
    }
}

impl<M: SerializeMap> ser::SerializeTuple for Columns<'_, M> {
    type Ok = ();
    type Error = Stopped;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Stopped> {
        self.position += 1;
        self.row.add(&format!("{}_{}", self.name, self.position - 1), value, false)
    }

    fn end(self) -> Result<(), Stopped> {
        Ok(())
    }
}

impl<M: SerializeMap> ser::SerializeStruct for Columns<'_, M> {
    type Ok = ();
    type Error = Stopped;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Stopped> {
        self.row.add(name, value, false)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Stopped> {
        self.row.column(name, &None::<()>)
    }

    fn end(self) -> Result<(), Stopped> {
        Ok(())
    }
}
