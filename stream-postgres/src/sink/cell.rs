//! A value in the binary form of its column's type, after its length.

use std::fmt::Display;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::ser::{Error, Impossible, SerializeSeq, SerializeTuple};
use serde::{Serialize, Serializer};
use stream_connectors::shape::Shape;

use super::numeric;
use super::serializing::{Unfit, unfit, wrappers_and_variants};
use crate::client::EPOCH_MICROS;
use crate::table::Kind;

pub(super) const NULL: [u8; 4] = [0xff; 4];
pub(super) const DAY_MICROS: i64 = 86_400_000_000;

pub(super) struct Cell<'a> {
    pub kind: &'a Kind,
    pub shape: &'a Shape,
    pub out: &'a mut Vec<u8>,
}

impl Cell<'_> {
    #[inline]
    pub fn write<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Unfit> {
        // A `String` is taken to be JSON already, as the source gives it.
        if self.kind.is_json() && *self.shape.present() != Shape::Text {
            self.json(value)
        } else {
            value.serialize(self)
        }
    }

    fn json<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Unfit> {
        let mut text = Vec::new();
        stream_connectors::write_exact_json(value, &mut text).map_err(Unfit::custom)?;
        if text == b"null" && matches!(self.shape, Shape::Optional(_)) {
            return self.serialize_none();
        }
        self.serialize_str(str::from_utf8(&text).map_err(Unfit::custom)?)
    }

    #[cold]
    fn unfit(&self, what: impl Display) -> Unfit {
        Unfit::custom(format_args!("{what} does not fit"))
    }

    #[inline]
    fn fixed<const N: usize>(self, bytes: [u8; N]) -> Result<(), Unfit> {
        self.out.extend_from_slice(&(N as u32).to_be_bytes());
        self.out.extend_from_slice(&bytes);
        Ok(())
    }

    #[inline]
    fn sized(self, version: &[u8], bytes: &[u8]) -> Result<(), Unfit> {
        self.out.extend_from_slice(&length(version.len() + bytes.len())?);
        self.out.extend_from_slice(version);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn integer(self, number: i128) -> Result<(), Unfit> {
        let written = match self.kind {
            Kind::Int8 => i64::try_from(number).ok().map(|it| self.fixed(it.to_be_bytes())),
            Kind::Int4 => i32::try_from(number).ok().map(|it| self.fixed(it.to_be_bytes())),
            Kind::Int2 => i16::try_from(number).ok().map(|it| self.fixed(it.to_be_bytes())),
            _ => return self.integer_as_other(number),
        };
        written.unwrap_or_else(|| Err(Unfit::custom(format_args!("{number} is out of range"))))
    }

    fn integer_as_other(self, number: i128) -> Result<(), Unfit> {
        match self.kind {
            Kind::Numeric => self.serialize_str(&number.to_string()),
            Kind::Float4 if number as f32 as i128 == number => self.serialize_f32(number as f32),
            Kind::Float8 if number as f64 as i128 == number => self.serialize_f64(number as f64),
            kind if kind.is_time() && number == i64::MAX.into() => self.endless_time(true),
            kind if kind.is_time() && number == i64::MIN.into() => self.endless_time(false),
            kind if kind.is_time() => self.time(number.saturating_mul(1000)),
            _ => Err(self.unfit(format_args!("the number {number}"))),
        }
    }

    fn time(self, micros_since_1970: i128) -> Result<(), Unfit> {
        let micros = i64::try_from(micros_since_1970.saturating_sub(EPOCH_MICROS.into()));
        let micros = micros.map_err(|_| self.unfit("a time so far away"))?;
        match self.kind {
            Kind::Date => self.fixed((micros.div_euclid(DAY_MICROS) as i32).to_be_bytes()),
            _ => self.fixed(micros.to_be_bytes()),
        }
    }

    fn endless_time(self, is_future: bool) -> Result<(), Unfit> {
        match self.kind {
            Kind::Date => self.fixed(if is_future { i32::MAX } else { i32::MIN }.to_be_bytes()),
            _ => self.fixed(if is_future { i64::MAX } else { i64::MIN }.to_be_bytes()),
        }
    }

    fn text_as_other(self, text: &str) -> Result<(), Unfit> {
        let unfit = || Unfit::custom(format_args!("the text {text:?} does not fit"));
        match self.kind {
            Kind::Jsonb => self.sized(&[1], text.as_bytes()),
            Kind::Uuid => self.fixed(uuid(text).ok_or_else(unfit)?.to_be_bytes()),
            Kind::Numeric => {
                let mut bytes = Vec::new();
                numeric::write(text, &mut bytes).ok_or_else(unfit)?;
                self.sized(&[], &bytes)
            }
            kind if kind.is_time() && matches!(text, "infinity" | "-infinity") => self.endless_time(text == "infinity"),
            kind if kind.is_time() => self.time(micros(text).ok_or_else(unfit)?.into()),
            kind if *kind == Kind::Json || !kind.is_binary() => self.sized(&[], text.as_bytes()),
            _ => Err(unfit()),
        }
    }
}

#[inline]
fn length(bytes: usize) -> Result<[u8; 4], Unfit> {
    if bytes < 1 << 30 { Ok((bytes as u32).to_be_bytes()) } else { Err(Unfit::custom("a value has over 1 GB")) }
}

fn uuid(text: &str) -> Option<u128> {
    let digits = text.chars().filter(|&character| character != '-');
    let is_whole = digits.clone().count() == 32;
    is_whole.then_some(digits)?.try_fold(0, |all, digit| Some(all << 4 | u128::from(digit.to_digit(16)?)))
}

/// A time without an offset is in UTC.
fn micros(text: &str) -> Option<i64> {
    let time = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
    time.ok().map(jiff::Timestamp::as_microsecond)
}

macro_rules! integers {
    ($($method:ident $integer:ty),+) => {$(
        #[inline]
        fn $method(self, number: $integer) -> Result<(), Unfit> {
            self.integer(number.into())
        }
    )+};
}

impl<'a> Serializer for Cell<'a> {
    type Ok = ();
    type Error = Unfit;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeMap = Impossible<(), Unfit>;
    type SerializeStruct = Impossible<(), Unfit>;

    wrappers_and_variants!();
    unfit!("a struct or map": serialize_map(Option<usize>) -> SerializeMap, serialize_struct(&'static str, usize) -> SerializeStruct);
    integers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128);
    integers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);

    /// A `Timestamp` then gives its milliseconds, and need not be printed and parsed.
    #[inline]
    fn is_human_readable(&self) -> bool {
        !self.kind.is_time() || *self.shape.present() == Shape::Text
    }

    fn serialize_u128(self, number: u128) -> Result<(), Unfit> {
        match number.try_into() {
            Ok(number) => self.integer(number),
            Err(_) => self.serialize_str(&number.to_string()),
        }
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Unfit> {
        if matches!(self.kind, Kind::Bool) { self.fixed([value.into()]) } else { Err(self.unfit(value)) }
    }

    fn serialize_f32(self, number: f32) -> Result<(), Unfit> {
        // By its own shortest digits, or 0.1 would become 0.10000000149.
        if *self.kind == Kind::Numeric {
            self.serialize_str(&number.to_string())
        } else {
            self.serialize_f64(number.into())
        }
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Result<(), Unfit> {
        match self.kind {
            Kind::Float8 => self.fixed(number.to_be_bytes()),
            Kind::Float4 if (number as f32).is_finite() == number.is_finite() => {
                self.fixed((number as f32).to_be_bytes())
            }
            Kind::Numeric => self.serialize_str(&number.to_string()),
            _ => Err(self.unfit(format_args!("the number {number:?}"))),
        }
    }

    fn serialize_char(self, character: char) -> Result<(), Unfit> {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<(), Unfit> {
        if text.as_bytes().contains(&0) {
            return Err(self.unfit("a text with a zero byte"));
        }
        if matches!(self.kind, Kind::Text) { self.sized(&[], text.as_bytes()) } else { self.text_as_other(text) }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Unfit> {
        if *self.kind == Kind::Bytea { self.sized(&[], bytes) } else { Err(self.unfit("a string of bytes")) }
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Unfit> {
        self.out.extend_from_slice(&NULL);
        Ok(())
    }

    fn serialize_unit(self) -> Result<(), Unfit> {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<(), Unfit> {
        self.serialize_str(variant)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a>, Unfit> {
        let start = self.out.len();
        match self.kind {
            Kind::Bytea => self.out.extend_from_slice(&[0; 4]),
            // Its size, one dimension, a flag that the server ignores, the items' type, their count and the first index.
            Kind::Array(oid, _) if self.kind.is_binary() => {
                self.out.extend([0, 1, 0, *oid, 0, 1].into_iter().flat_map(u32::to_be_bytes));
            }
            _ => return Err(self.unfit("a list")),
        }
        Ok(Items { list: self, start, count: 0 })
    }

    fn serialize_tuple(self, _: usize) -> Result<Items<'a>, Unfit> {
        self.serialize_seq(None)
    }
}

/// The items of an array, or the bytes of a `Vec<u8>`.
pub(super) struct Items<'a> {
    list: Cell<'a>,
    start: usize,
    count: u32,
}

impl SerializeSeq for Items<'_> {
    type Ok = ();
    type Error = Unfit;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Unfit> {
        self.count += 1;
        let Cell { kind, shape, out } = &mut self.list;
        let shape = if let Shape::List(item) = shape.present() { item } else { &Shape::Any };
        if let Kind::Array(_, kind) = kind {
            return Cell { kind, shape, out }.write(item);
        }
        let end = out.len();
        item.serialize(Cell { kind: &Kind::Int2, shape, out })?;
        let [0, 0, 0, 2, 0, byte] = out[end..] else { return Err(Unfit::custom("an item is not a byte")) };
        out.truncate(end);
        out.push(byte);
        Ok(())
    }

    fn end(self) -> Result<(), Unfit> {
        let written = &mut self.list.out[self.start..];
        let size = length(written.len() - 4)?;
        written[..4].copy_from_slice(&size);
        if *self.list.kind != Kind::Bytea {
            written[16..20].copy_from_slice(&self.count.to_be_bytes());
        }
        Ok(())
    }
}

impl SerializeTuple for Items<'_> {
    type Ok = ();
    type Error = Unfit;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Unfit> {
        SerializeSeq::serialize_element(self, item)
    }

    fn end(self) -> Result<(), Unfit> {
        SerializeSeq::end(self)
    }
}
