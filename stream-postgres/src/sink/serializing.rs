//! What the serializers of rows and cells share.

/// Why a record cannot become a row.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unfit(pub Box<str>);

impl serde::ser::Error for Unfit {
    #[cold]
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

/// Writes `Serializer` methods that fail with `self.unfit(..)`.
macro_rules! unfit {
    ($what:literal: $($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $output:ident),+) => {$(
        fn $method $(<$value: serde::Serialize + ?Sized>)? (self, $(_: $argument),*) -> Result<Self::$output, Unfit> {
            Err(self.unfit($what))
        }
    )+};
}

/// Writes the `Serializer` methods for what only wraps a value, and for what is neither a row nor a cell.
macro_rules! wrappers_and_variants {
    () => {
        type SerializeTupleStruct = serde::ser::Impossible<(), Unfit>;
        type SerializeTupleVariant = serde::ser::Impossible<(), Unfit>;
        type SerializeStructVariant = serde::ser::Impossible<(), Unfit>;

        #[inline]
        fn serialize_some<T: serde::Serialize + ?Sized>(self, value: &T) -> Result<(), Unfit> {
            value.serialize(self)
        }

        #[inline]
        fn serialize_newtype_struct<T: serde::Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Unfit> {
            value.serialize(self)
        }

        unfit!("a struct without named fields":
            serialize_unit_struct(&'static str) -> Ok,
            serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct);
        unfit!("a variant with data":
            serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> Ok,
            serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant,
            serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant);
    };
}

pub(super) use {unfit, wrappers_and_variants};
