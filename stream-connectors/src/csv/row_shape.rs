//! Asks a record's type what kind of row it expects.

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the shape of a row")]
pub(super) enum RowShape {
    /// A struct, with the names and aliases of its fields.
    Fields(&'static [&'static str]),
    /// A map, or a struct with `flatten`, which does not say what names it wants.
    AnyNames,
    /// Cells without names, and how many if that is fixed.
    Cells(Option<usize>),
}

impl RowShape {
    pub fn of<T: DeserializeOwned>() -> Self {
        T::deserialize(Probe).err().unwrap_or(Self::ONE_CELL)
    }

    const ONE_CELL: Self = Self::Cells(Some(1));
}

impl serde::de::Error for RowShape {
    fn custom<T>(_: T) -> Self {
        Self::ONE_CELL
    }
}

/// Fails at the first request, with the shape that was asked for.
struct Probe;

macro_rules! shapes {
    ($($method:ident ($($argument:tt: $type:ty),*) => $shape:expr;)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* _: V) -> Result<V::Value, RowShape> {
            Err($shape)
        }
    )+};
    ($shape:expr => $($method:ident)+) => {
        shapes! { $($method() => $shape;)+ }
    };
}

impl<'de> Deserializer<'de> for Probe {
    type Error = RowShape;

    shapes! {
        deserialize_struct (_: &'static str, fields: &'static [&'static str]) => RowShape::Fields(fields);
        deserialize_any () => RowShape::AnyNames;
        deserialize_seq () => RowShape::Cells(None);
        deserialize_tuple (length: usize) => RowShape::Cells(Some(length));
        deserialize_tuple_struct (_: &'static str, length: usize) => RowShape::Cells(Some(length));
        deserialize_enum (_: &'static str, _: &'static [&'static str]) => RowShape::ONE_CELL;
    }

    shapes! { RowShape::ONE_CELL =>
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_option deserialize_i8
        deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64 deserialize_bytes
        deserialize_byte_buf
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, RowShape> {
        if name == crate::timestamp::SERDE_NAME { Err(RowShape::ONE_CELL) } else { visitor.visit_newtype_struct(self) }
    }

    forward_to_deserialize_any! { map unit unit_struct identifier ignored_any }
}
