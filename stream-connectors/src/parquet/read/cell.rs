//! Gives one row of a column to serde.

use std::ops::Range;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::column::{Column, Data, Meaning, items_of, millis_of};
use crate::json::reason_of;
use crate::parquet::Misfit;

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub column: &'a Column,
    pub row: usize,
}

/// Has serde_json read a text, by one of its methods.
macro_rules! from_json {
    ($text:expr, $method:ident($($argument:expr),*)) => {
        (&mut serde_json::Deserializer::from_str($text)).$method($($argument),*).map_err(|error| Misfit::new(reason_of(&error)))
    };
}

fn parsed<T: FromStr>(text: &str, wanted: &str) -> Result<T, Misfit> {
    text.parse().map_err(|_| Misfit::new(format!("{text:?} is not {wanted}")))
}

/// With all the digits that the file has.
#[cold]
fn time_as_text(ticks: i64, nanos_in_tick: i64, meaning: Meaning) -> Result<String, Misfit> {
    let out_of_range = || Misfit::new("the time is in no year from -9999 to 9999");
    let since =
        SignedDuration::try_from_nanos_i128(i128::from(ticks) * i128::from(nanos_in_tick)).ok_or_else(out_of_range)?;
    let clock = || DateTime::from(date(1970, 1, 1)).checked_add(since).map_err(|_| out_of_range());
    Ok(match meaning {
        Meaning::Instant => format!("{}Z", clock()?),
        Meaning::Date => clock()?.date().to_string(),
        Meaning::TimeOfDay => clock()?.time().to_string(),
        Meaning::Length => since.to_string(),
    })
}

fn uuid_as_text(bytes: &[u8]) -> String {
    let digits = |(at, byte)| format!("{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}

impl<'a> Cell<'a> {
    /// `None` if the value is missing.
    #[inline]
    fn data(self) -> Option<&'a Data> {
        let is_null = self.column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(self.row));
        Some(&self.column.data).filter(|data| !is_null && !matches!(data, Data::Null))
    }

    #[inline]
    fn present(self) -> Result<&'a Data, Misfit> {
        self.data().ok_or_else(|| Misfit::new("it has no value; make the field an `Option`"))
    }

    /// For what no method takes in a way of its own.
    #[inline(never)]
    fn required<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.present().and_then(|_| self.deserialize_any(visitor))
    }

    #[inline]
    fn integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let text = match self.present()? {
            Data::Signed(numbers) => return visitor.visit_i64(numbers[self.row]),
            Data::Unsigned(numbers) => return visitor.visit_u64(numbers[self.row]),
            Data::Time { ticks, nanos_in_tick, .. } => {
                return visitor.visit_i64(millis_of(ticks[self.row], *nanos_in_tick));
            }
            Data::Decimal(texts) => &texts[self.row],
            Data::InPath(text) => text,
            _ => return self.required(visitor),
        };
        let number: i128 = parsed(text, "a whole number")?;
        match (u64::try_from(number), i64::try_from(number)) {
            (Ok(number), _) => visitor.visit_u64(number),
            (_, Ok(number)) => visitor.visit_i64(number),
            _ => visitor.visit_i128(number),
        }
    }

    /// A fraction may be rounded. A whole number may not, as it may be an id.
    #[inline]
    fn float<V: Visitor<'a>>(self, visitor: V, name: &str, round: impl Fn(f64) -> f64) -> Result<V::Value, Misfit> {
        let exactly = |whole: i128| match round(whole as f64) {
            number if number as i128 == whole => Ok(number),
            _ => Err(Misfit::new(format!("an {name} cannot hold {whole} exactly; make the field an integer"))),
        };
        let number = match self.present()? {
            Data::Float(numbers) => numbers[self.row],
            Data::Signed(numbers) => exactly(numbers[self.row].into())?,
            Data::Unsigned(numbers) => exactly(numbers[self.row].into())?,
            Data::Decimal(texts) => parsed(&texts[self.row], "a number")?,
            Data::InPath(text) => parsed(text, "a number")?,
            _ => return self.required(visitor),
        };
        if round(number).is_infinite() && number.is_finite() {
            return Err(Misfit::new(format!("{number:e} is too large for an {name}")));
        }
        visitor.visit_f64(number)
    }

    /// Doubtful numbers are refused as in other files, whose options for them a Parquet source does not have.
    fn time_in_text<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        crate::timestamp::reading_file(&Default::default(), || self.required(visitor)).map_err(|misfit| {
            let problem = misfit.0.reason.split(';').next().unwrap_or_default();
            Misfit::new(format!("{problem}; make the field a `String`, and read that with `Timestamp::parse_as`"))
        })
    }

    fn bytes(self) -> Option<&'a [u8]> {
        match self.data()? {
            Data::Bytes(bytes) => Some(bytes.value(self.row)),
            Data::FixedBytes { bytes, .. } => Some(bytes.value(self.row)),
            _ => None,
        }
    }
}

macro_rules! forward {
    ($target:ident for $($method:ident)+) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
            self.$target(visitor)
        }
    )+};
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let row = self.row;
        match self.data() {
            None | Some(Data::Null) => visitor.visit_unit(),
            Some(Data::Bool(flags)) => visitor.visit_bool(flags.value(row)),
            Some(Data::Signed(numbers)) => visitor.visit_i64(numbers[row]),
            Some(Data::Unsigned(numbers)) => visitor.visit_u64(numbers[row]),
            Some(Data::Float(numbers)) => visitor.visit_f64(numbers[row]),
            Some(Data::Decimal(texts)) => visitor.visit_str(&texts[row]),
            Some(Data::Text(texts)) => visitor.visit_str(texts.value(row)),
            Some(Data::InPath(text)) => visitor.visit_str(text),
            Some(Data::Json(texts)) => from_json!(texts.value(row), deserialize_any(visitor)),
            Some(Data::Bytes(bytes)) => visitor.visit_bytes(bytes.value(row)),
            Some(Data::FixedBytes { bytes, is_uuid: true }) => visitor.visit_str(&uuid_as_text(bytes.value(row))),
            Some(Data::FixedBytes { bytes, .. }) => visitor.visit_bytes(bytes.value(row)),
            Some(Data::Time { ticks, nanos_in_tick, meaning }) => {
                visitor.visit_str(&time_as_text(ticks[row], *nanos_in_tick, *meaning)?)
            }
            Some(Data::List(offsets, column)) => visitor.visit_seq(Items { column, rows: items_of(offsets, row) }),
            Some(Data::Map(offsets, column)) => visitor.visit_map(Items { column, rows: items_of(offsets, row) }),
            Some(Data::Struct(fields)) => visitor.visit_map(Fields { fields, row }),
        }
    }

    forward_to_deserialize_any! { <V: Visitor<'a>> unit unit_struct identifier }
    forward!(integer for deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward!(integer for deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward!(required for deserialize_char deserialize_bytes deserialize_byte_buf deserialize_map);
    forward!(deserialize_str for deserialize_string);

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.present()? {
            Data::InPath(text) => visitor.visit_bool(parsed(&text.to_lowercase(), "true or false")?),
            _ => self.required(visitor),
        }
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.float(visitor, "f32", |number| f64::from(number as f32))
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.float(visitor, "f64", |number| number)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.present()? {
            Data::Text(texts) | Data::Json(texts) => visitor.visit_str(texts.value(self.row)),
            _ => self.required(visitor),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.data().is_some() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        if name != crate::timestamp::SERDE_NAME {
            return visitor.visit_newtype_struct(self);
        }
        match self.present()? {
            Data::Time { ticks, nanos_in_tick, .. } => visitor.visit_i64(millis_of(ticks[self.row], *nanos_in_tick)),
            _ => self.time_in_text(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match (self.present()?, self.bytes()) {
            (_, Some(bytes)) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            (Data::Struct(fields), _) => visitor.visit_seq(Fields { fields, row: self.row }),
            (Data::List(offsets, column) | Data::Map(offsets, column), _) => {
                // It fails if a tuple leaves items over.
                SeqDeserializer::new(items_of(offsets, self.row).map(|row| Cell { column, row }))
                    .deserialize_any(visitor)
            }
            _ => self.required(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.present()? {
            Data::Struct(fields) => visitor.visit_map(Fields { fields, row: self.row }),
            _ => self.required(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        let text = match (self.present()?, self.bytes()) {
            (Data::Json(texts), _) => {
                return from_json!(texts.value(self.row), deserialize_enum(name, variants, visitor));
            }
            (Data::Text(texts), _) => texts.value(self.row),
            (Data::InPath(text), _) => text,
            (_, Some(bytes)) => std::str::from_utf8(bytes).map_err(Misfit::new)?,
            _ => return self.required(visitor),
        };
        if text.starts_with('{') && !variants.contains(&text) {
            return from_json!(text, deserialize_enum(name, variants, visitor));
        }
        visitor.visit_enum(StrDeserializer::new(text))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }
}

impl<'a> IntoDeserializer<'a, Misfit> for Cell<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// What is left of a struct.
struct Fields<'a> {
    fields: &'a [(String, Column)],
    row: usize,
}

impl<'a> MapAccess<'a> for Fields<'a> {
    type Error = Misfit;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.fields.first().map(|(name, _)| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        let (name, column) = self.fields.split_off_first().ok_or_else(|| Misfit::new("it has no more columns"))?;
        seed.deserialize(Cell { column, row: self.row }).map_err(|misfit| misfit.within(name))
    }
}

impl<'a> SeqAccess<'a> for Fields<'a> {
    type Error = Misfit;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        if self.fields.is_empty() { Ok(None) } else { self.next_value_seed(seed).map(Some) }
    }
}

/// What is left of a list or a map.
struct Items<'a> {
    column: &'a Column,
    rows: Range<usize>,
}

impl<'a> Items<'a> {
    /// A pair's key (0) or value (1).
    fn half(&self, index: usize, row: Option<usize>) -> Option<Cell<'a>> {
        let Data::Struct(pair) = &self.column.data else { return None };
        Some(Cell { column: &pair.get(index)?.1, row: row? })
    }
}

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.rows.next().map(|row| seed.deserialize(Cell { column: self.column, row })).transpose()
    }
}

impl<'a> MapAccess<'a> for Items<'a> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.half(0, self.rows.clone().next()).map(|key| seed.deserialize(key)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        let row = self.rows.next();
        seed.deserialize(self.half(1, row).ok_or_else(|| Misfit::new("its map has no values"))?)
    }
}
