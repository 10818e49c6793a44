//! Finds what serde_json writes as `null` in a value. That is also NaN, infinity and `Some(None)`.

use serde::ser::{self, Error};
use serde::{Serialize, Serializer};

use crate::serializing::answer;

pub(super) enum Null {
    /// `None`, `()` or a unit struct.
    Nothing,
    NotFinite(f64),
    /// The `None` that came last is inside a `Some`. This adds no `null` to the text.
    InsideSome,
}

/// Why a walk stopped, and where.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct Refusal {
    /// Such as `.items[2].price`.
    pub path: String,
    pub reason: String,
}

impl Error for Refusal {
    fn custom<T: std::fmt::Display>(reason: T) -> Self {
        Self { path: String::new(), reason: reason.to_string() }
    }
}

impl Refusal {
    #[cold]
    fn under(mut self, step: std::fmt::Arguments<'_>) -> Self {
        self.path = format!("{step}{}", self.path);
        self
    }
}

/// Shows `found` each of them, in the order of the text, until it refuses one.
pub(super) fn walk_nulls<T: Serialize + ?Sized>(
    value: &T,
    mut found: impl FnMut(Null) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    value.serialize(Walk(&mut found)).map(drop)
}

type Found<'a> = &'a mut dyn FnMut(Null) -> Result<(), Refusal>;

/// Answers whether the value is `None`.
struct Walk<'a>(Found<'a>);

type Walked = Result<bool, Refusal>;

macro_rules! open_parts {
    ($($method:ident ($($argument:ty),*);)+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Parts<'a>, Refusal> {
            Ok(Parts { found: self.0, index: 0 })
        }
    )+};
}

impl<'a> Serializer for Walk<'a> {
    type Ok = bool;
    type Error = Refusal;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    answer! { Ok(false) =>
        serialize_i8(i8) -> Ok; serialize_i16(i16) -> Ok; serialize_i32(i32) -> Ok; serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok; serialize_u16(u16) -> Ok; serialize_u32(u32) -> Ok; serialize_u64(u64) -> Ok;
        serialize_i128(i128) -> Ok; serialize_u128(u128) -> Ok; serialize_bool(bool) -> Ok;
        serialize_char(char) -> Ok; serialize_str(&str) -> Ok; serialize_bytes(&[u8]) -> Ok;
        serialize_unit_variant(&'static str, u32, &'static str) -> Ok;
    }

    open_parts! {
        serialize_seq(Option<usize>);
        serialize_tuple(usize);
        serialize_tuple_struct(&'static str, usize);
        serialize_tuple_variant(&'static str, u32, &'static str, usize);
        serialize_map(Option<usize>);
        serialize_struct(&'static str, usize);
        serialize_struct_variant(&'static str, u32, &'static str, usize);
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, _: &T) -> Walked {
        Ok(false)
    }

    fn serialize_f32(self, number: f32) -> Walked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Walked {
        if !number.is_finite() {
            self.0(Null::NotFinite(number))?;
        }
        Ok(false)
    }

    fn serialize_unit(self) -> Walked {
        self.0(Null::Nothing).map(|()| false)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Walked {
        self.serialize_unit()
    }

    fn serialize_none(self) -> Walked {
        self.0(Null::Nothing).map(|()| true)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        if value.serialize(Walk(self.0))? {
            self.0(Null::InsideSome)?;
        }
        Ok(false)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Walked {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, value: &T) -> Walked {
        value.serialize(self).map(|_| false)
    }
}

struct Parts<'a> {
    found: Found<'a>,
    index: usize,
}

impl Parts<'_> {
    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Refusal> {
        item.serialize(Walk(self.found)).map_err(|refusal| refusal.under(format_args!("[{}]", self.index)))?;
        self.index += 1;
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, field: &T) -> Result<(), Refusal> {
        field.serialize(Walk(self.found)).map(drop).map_err(|refusal| refusal.under(format_args!(".{name}")))
    }
}

macro_rules! walk_parts {
    ($($compound:ident $method:ident $walk:ident ($($name:ident)?);)+) => {$(
        impl ser::$compound for Parts<'_> {
            type Ok = bool;
            type Error = Refusal;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? part: &T) -> Result<(), Refusal> {
                self.$walk($($name,)? part)
            }

            fn end(self) -> Walked {
                Ok(false)
            }
        }
    )+};
}

walk_parts! {
    SerializeSeq serialize_element item();
    SerializeTuple serialize_element item();
    SerializeTupleStruct serialize_field item();
    SerializeTupleVariant serialize_field item();
    SerializeStruct serialize_field field(name);
    SerializeStructVariant serialize_field field(name);
}

/// serde_json refuses a key that would be `null`, so keys are not walked.
impl ser::SerializeMap for Parts<'_> {
    type Ok = bool;
    type Error = Refusal;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, _: &T) -> Result<(), Refusal> {
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Refusal> {
        self.item(value)
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<(), Refusal> {
        value.serialize(Walk(self.found)).map(drop).map_err(|refusal| {
            refusal.under(format_args!(".{}", serde_json::to_string(key).unwrap_or_default().trim_matches('"')))
        })
    }

    fn end(self) -> Walked {
        Ok(false)
    }
}
