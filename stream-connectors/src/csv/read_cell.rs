//! Gives one cell to the type of a field.

use std::borrow::Cow;

use serde::Deserializer;
use serde::de::{Error, Expected, IgnoredAny, IntoDeserializer, Unexpected, Visitor};

use super::cells::Cell;
use super::no_value::{NullWords, Unreadable};
use super::numbers::{self, DecimalMark};
use super::untyped::{Exact, boolean, starts_as_number};
use crate::json::reason_of;
use crate::timestamp;

/// How cells are written in a file.
#[derive(Clone, Debug, Default)]
pub(super) struct Style {
    pub decimal_mark: Option<DecimalMark>,
    pub raw_text: bool,
    /// See [`Header::all_quoted`](super::header::Header::all_quoted).
    pub all_quoted: bool,
    /// Such files tend to come from places where a point marks thousands.
    pub has_semicolons: bool,
    pub null_words: NullWords,
    /// Whether each column's field, though of no fixed type, has refused a cell such as `1.10` or `NA` as text.
    pub columns_without_text: Vec<bool>,
}

/// Why a row is not a record.
#[derive(Debug, thiserror::Error)]
pub(super) enum Misfit {
    #[error("the header has no column `{0}`")]
    MissingColumn(&'static str),
    #[error("{0}")]
    Other(Box<str>),
    #[error("it stands for no value")]
    NullWord(Box<Unreadable>),
    #[error("{}", .0.message)]
    Text(Box<RefusedText>),
}

/// Text that a type did not want.
#[derive(Debug)]
pub(super) struct RefusedText {
    pub address: usize,
    message: String,
}

impl Misfit {
    #[cold]
    fn unexpected(found: Unexpected<'_>, message: String) -> Self {
        match found {
            Unexpected::Str(text) => Self::Text(Box::new(RefusedText { address: text.as_ptr().addr(), message })),
            _ => Self::Other(message.into()),
        }
    }
}

impl Error for Misfit {
    #[cold]
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::Other(message.to_string().into())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = if found == Unexpected::Unit { Unexpected::Other("a cell with no value") } else { found };
        Self::unexpected(found, format!("invalid type: {found}, expected {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::unexpected(found, format!("invalid value: {found}, expected {expected}"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        let message = serde::de::value::Error::unknown_variant(variant, expected).to_string();
        Self::unexpected(Unexpected::Str(variant), message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingColumn(field)
    }
}

#[derive(Clone, Copy)]
pub(super) struct CellValue<'a> {
    pub row: &'a str,
    pub cell: Cell,
    pub column: usize,
    pub style: &'a Style,
}

impl<'a> CellValue<'a> {
    #[inline]
    fn is_marked_as_text(self) -> bool {
        self.cell.quoted && !self.style.all_quoted
    }

    #[inline]
    pub fn is_blank(self) -> bool {
        !self.is_marked_as_text() && self.trimmed().is_empty()
    }

    #[inline]
    pub fn trimmed(self) -> &'a str {
        self.cell.trimmed(self.row)
    }

    #[inline]
    fn check_point(self) -> Result<(), Misfit> {
        let is_in_doubt = self.style.has_semicolons && self.style.decimal_mark.is_none();
        if is_in_doubt { numbers::check_point(self.trimmed()).map_err(Misfit::custom) } else { Ok(()) }
    }

    /// Lists and nested structs stand in a cell as JSON.
    fn json<T>(
        self,
        if_blank: &str,
        read: impl FnOnce(&mut serde_json::Deserializer<serde_json::de::IoRead<&[u8]>>) -> serde_json::Result<T>,
    ) -> Result<T, Misfit> {
        let text = if self.is_blank() { if_blank.into() } else { self.cell.text(self.row, true) };
        let mut parser = serde_json::Deserializer::from_reader(text.as_bytes());
        let value = read(&mut parser).and_then(|value| parser.end().map(|()| value));
        value.map_err(|error| Misfit::custom(format!("this field is read as JSON: {}", reason_of(&error))))
    }

    #[inline(never)]
    fn option_or_null_word<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let (words, text) = (&self.style.null_words, self.trimmed());
        if words.is_none_for::<V>(text) {
            return visitor.visit_none();
        }
        let explain = |misfit| words.unreadable::<V>(text).map_or(misfit, |it| Misfit::NullWord(Box::new(it)));
        visitor.visit_some(self).map_err(explain)
    }

    fn holds_json(self) -> bool {
        self.trimmed().starts_with(['[', '{']) && self.json("", |json| json.deserialize_any(IgnoredAny)).is_ok()
    }
}

macro_rules! read_numbers {
    ($parse:ident: $($method:ident $visit:ident),+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            self.check_point()?;
            visitor.$visit(numbers::$parse(self.trimmed(), self.style.decimal_mark).map_err(Misfit::custom)?)
        }
    )+};
}

macro_rules! read_json {
    ($($method:ident ($($argument:ident: $type:ty),*) or $if_blank:literal;)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Misfit> {
            self.json($if_blank, |json| json.$method($($argument,)* visitor))
        }
    )+};
}

/// Writes `Deserializer` methods that drop their names and lengths, and do what `$to` does.
macro_rules! read_as {
    ($to:ident: $($method:ident ($($type:ty),*))+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value, Misfit> {
            self.$to(visitor)
        }
    )+};
}

pub(super) use read_as;

impl<'de> Deserializer<'de> for CellValue<'de> {
    type Error = Misfit;

    read_numbers! { integer:
        deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32, deserialize_i64 visit_i64,
        deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_i128 visit_i128, deserialize_u128 visit_u128
    }

    read_numbers! { float: deserialize_f32 visit_f32, deserialize_f64 visit_f64 }

    read_json! {
        deserialize_seq() or "[]";
        deserialize_bytes() or "[]";
        deserialize_byte_buf() or "[]";
        deserialize_map() or "{}";
        deserialize_tuple(length: usize) or "";
        deserialize_tuple_struct(name: &'static str, length: usize) or "";
        deserialize_struct(name: &'static str, fields: &'static [&'static str]) or "";
    }

    read_as! { deserialize_str: deserialize_string() deserialize_char() deserialize_identifier() }
    read_as! { deserialize_unit: deserialize_unit_struct(&'static str) deserialize_ignored_any() }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let text = self.trimmed();
        if self.holds_json() {
            return self.json("", |json| json.deserialize_any(visitor));
        }
        if self.is_marked_as_text() {
            return self.deserialize_str(visitor);
        }
        let Style { decimal_mark, null_words, columns_without_text, .. } = self.style;
        let refuses_text = columns_without_text.get(self.column) == Some(&true);
        if text.is_empty() || null_words.is_stated(text) || refuses_text && null_words.usual(text).is_some() {
            return visitor.visit_unit();
        }
        let may_be_float = match Exact::of(text) {
            Some(Exact::Bool(value)) => return visitor.visit_bool(value),
            Some(Exact::Unsigned(number)) => return visitor.visit_u64(number),
            Some(Exact::Negative(number)) => return visitor.visit_i64(number),
            Some(Exact::Float(number)) if decimal_mark.is_none() => {
                return self.check_point().and_then(|()| visitor.visit_f64(number));
            }
            Some(Exact::Float(_)) => true,
            None if refuses_text && text == "-0" => return visitor.visit_i64(0),
            None => starts_as_number(text) && (refuses_text || decimal_mark.is_some() && text.contains(['.', ','])),
        };
        if may_be_float && let Ok(number) = numbers::float(text, *decimal_mark) {
            return self.check_point().and_then(|()| visitor.visit_f64(number));
        }
        match boolean(text) {
            Some(value) if refuses_text => visitor.visit_bool(value),
            _ => self.deserialize_str(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.cell.text(self.row, self.style.raw_text) {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_bool(match self.trimmed() {
            "true" | "1" => true,
            "false" | "0" => false,
            other => boolean(other).ok_or_else(|| Misfit::custom("it is not true, false, 1 or 0"))?,
        })
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if !self.is_marked_as_text() {
            let text = self.trimmed();
            if text.is_empty() {
                return visitor.visit_none();
            }
            if self.style.null_words.may_include(text) {
                return self.option_or_null_word(visitor);
            }
        }
        visitor.visit_some(self)
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        if name == timestamp::SERDE_NAME { self.deserialize_str(visitor) } else { visitor.visit_newtype_struct(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        if self.trimmed().starts_with('{') {
            return self.json("", |json| json.deserialize_enum(name, variants, visitor));
        }
        visitor.visit_enum(self.cell.text(self.row, false).into_deserializer())
    }
}
