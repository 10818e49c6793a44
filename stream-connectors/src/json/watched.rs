//! Stands between a deserializer and the type that is read, at every level, and shows a [`Watch`] what passes.
//!
//! It parses nothing. Where the watch has no objection, it inlines away.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::keys::SeenKeys;

/// What is told of the values that pass, and may refuse them.
pub(super) trait Watch<'de>: Copy {
    /// Runs `read` one level deeper.
    fn nested<R, E: Error>(self, read: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        read()
    }

    /// The integer that a float in an integer's place stands for.
    fn as_integer<E: Error>(self, _float: f64) -> Result<Option<i64>, E> {
        Ok(None)
    }

    /// A float comes where any type would do.
    fn untyped_float<E: Error>(self, _float: f64) -> Result<(), E> {
        Ok(())
    }

    /// A string, an integer or a `bool` passes.
    fn plain(self, _text: impl FnOnce() -> Cow<'de, str>) {}
}

/// A deserializer, a seed or an access, with its watch.
pub(super) struct Watched<T, W>(pub T, pub W);

/// What the type asked for.
type Wanted = u8;
const ANYTHING: Wanted = 0;
const INTEGER: Wanted = 1;
const STRUCT: Wanted = 2;
const OTHER: Wanted = 3;

struct Visit<V, W, const WANTED: Wanted>(V, W);

macro_rules! ask {
    ($($wanted:ident: $($method:ident ($($name:ident: $type:ty),*))+;)+) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($name,)* Visit::<V, W, $wanted>(visitor, self.1))
        }
    )+)+};
}

impl<'de, D: Deserializer<'de>, W: Watch<'de>> Deserializer<'de> for Watched<D, W> {
    type Error = D::Error;

    ask! {
        ANYTHING: deserialize_any();
        INTEGER:
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128();
        STRUCT: deserialize_struct(name: &'static str, fields: &'static [&'static str]);
        OTHER:
            deserialize_bool() deserialize_f32() deserialize_f64() deserialize_char() deserialize_str()
            deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
            deserialize_seq() deserialize_map() deserialize_identifier() deserialize_ignored_any()
            deserialize_unit_struct(name: &'static str)
            deserialize_newtype_struct(name: &'static str)
            deserialize_tuple(length: usize)
            deserialize_tuple_struct(name: &'static str, length: usize)
            deserialize_enum(name: &'static str, variants: &'static [&'static str]);
    }
}

macro_rules! visit_plain {
    ($($method:ident $type:ty),+) => {$(
        #[inline]
        fn $method<E: Error>(self, value: $type) -> Result<V::Value, E> {
            self.1.plain(|| value.to_string().into());
            self.0.$method(value)
        }
    )+};
}

/// It has the methods that serde_json calls.
impl<'de, V: Visitor<'de>, W: Watch<'de>, const WANTED: Wanted> Visitor<'de> for Visit<V, W, WANTED> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    visit_plain!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128, visit_str &str);

    #[inline]
    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.1.plain(|| text.into());
        self.0.visit_borrowed_str(text)
    }

    #[inline]
    fn visit_f64<E: Error>(self, float: f64) -> Result<V::Value, E> {
        if WANTED == ANYTHING {
            self.1.untyped_float(float)?;
        }
        if WANTED == INTEGER
            && let Some(integer) = self.1.as_integer(float)?
        {
            return if integer < 0 { self.0.visit_i64(integer) } else { self.0.visit_u64(integer.unsigned_abs()) };
        }
        self.1.plain(|| float.to_string().into());
        self.0.visit_f64(float)
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<V::Value, E> {
        self.1.plain(|| bytes.escape_ascii().to_string().into());
        self.0.visit_bytes(bytes)
    }

    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<V::Value, E> {
        self.1.plain(|| bytes.escape_ascii().to_string().into());
        self.0.visit_borrowed_bytes(bytes)
    }

    #[inline]
    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_unit()
    }

    #[inline]
    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_none()
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Watched(inner, self.1))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(Watched(inner, self.1))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.1.nested(|| self.0.visit_seq(Watched(items, self.1)))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let entries = Watched(entries, self.1);
        // A struct refuses a repeated field by itself.
        if WANTED == STRUCT {
            return self.1.nested(|| self.0.visit_map(entries));
        }
        self.1.nested(|| self.0.visit_map(EachKeyOnce { entries, seen: SeenKeys::default() }))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(Watched(variant, self.1))
    }
}

impl<'de, S: DeserializeSeed<'de>, W: Watch<'de>> DeserializeSeed<'de> for Watched<S, W> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Watched(inner, self.1))
    }
}

impl<'de, A: SeqAccess<'de>, W: Watch<'de>> SeqAccess<'de> for Watched<A, W> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(Watched(seed, self.1))
    }
}

impl<'de, A: MapAccess<'de>, W: Watch<'de>> MapAccess<'de> for Watched<A, W> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(Watched(seed, self.1))
    }
}

/// The entries of a map, which by itself would keep the last value of a key.
struct EachKeyOnce<'de, A> {
    entries: A,
    seen: SeenKeys<'de>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for EachKeyOnce<'de, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let text = Cell::new(None);
        let key = self.entries.next_key_seed(Watched(seed, Key(&text)))?;
        text.take().map_or(Ok(()), |text| self.seen.add(text))?;
        Ok(key)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.entries.next_value_seed(seed)
    }
}

impl<'de, A: EnumAccess<'de>, W: Watch<'de>> EnumAccess<'de> for Watched<A, W> {
    type Error = A::Error;
    type Variant = Watched<A::Variant, W>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, data) = self.0.variant_seed(Watched(seed, self.1))?;
        Ok((name, Watched(data, self.1)))
    }
}

/// A variant with data is an object around that data, and so a level.
impl<'de, A: VariantAccess<'de>, W: Watch<'de>> VariantAccess<'de> for Watched<A, W> {
    type Error = A::Error;

    #[inline]
    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.1.nested(|| self.0.newtype_variant_seed(Watched(seed, self.1)))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.1.nested(|| self.0.tuple_variant(length, Visit::<V, W, OTHER>(visitor, self.1)))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.1.nested(|| self.0.struct_variant(fields, Visit::<V, W, STRUCT>(visitor, self.1)))
    }
}

/// Watches a key, to learn its text whatever type it is read as.
#[derive(Clone, Copy)]
struct Key<'a, 'de>(&'a Cell<Option<Cow<'de, str>>>);

impl<'de> Watch<'de> for Key<'_, 'de> {
    #[inline]
    fn plain(self, text: impl FnOnce() -> Cow<'de, str>) {
        self.0.set(Some(text()));
    }
}
