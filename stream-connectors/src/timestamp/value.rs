//! The type itself, and how it is read and written.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stream_operators::time::EventTime;

use super::calendar;
use super::parse::{self, DateOrder};
use super::times::Times;

/// Asks the CSV reader for the text of a cell, which shows more than the number in it would.
pub(crate) const SERDE_NAME: &str = "stream_dsl::Timestamp";

/// A point in time, to the millisecond, for a field that is read from text and used in `watermarks`.
///
/// It reads RFC 3339 (`2024-03-01T12:00:00+01:00`), `2024-03-01 12:00:00`, a date alone, and milliseconds since the
/// epoch. A time without an offset is in UTC. It is written as RFC 3339 in UTC.
///
/// A file source refuses a number that is more likely something else, such as `20240301` or epoch seconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// So many milliseconds after 1970-01-01T00:00:00Z.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// The milliseconds since 1970-01-01T00:00:00Z.
    pub const fn millis(self) -> i64 {
        self.0
    }

    fn from_number(number: i64) -> Result<Self, String> {
        match parse::other_meaning(number).filter(|_| READING.get().is_some()) {
            None => Ok(Self(number)),
            Some(meaning) => Err(format!(
                "{number} looks like {meaning}, not epoch milliseconds; read it into an `i64` field, \
                 and convert that for `Timestamp::from_millis`"
            )),
        }
    }
}

impl EventTime for Timestamp {
    #[inline]
    fn epoch_millis(self) -> Option<i64> {
        Some(self.0)
    }
}

/// The options of the file source that is reading.
#[derive(Clone, Copy)]
struct Reading {
    order: Option<DateOrder>,
}

thread_local! {
    /// serde has no way to hand an option of the source to the type of a field.
    static READING: Cell<Option<Reading>> = const { Cell::new(None) };
}

/// While `read` runs, timestamps come from a file: dates are in this order, and doubtful numbers are refused.
pub(crate) fn reading_file<R>(times: &Times, read: impl FnOnce() -> R) -> R {
    struct Reset(Option<Reading>);

    impl Drop for Reset {
        fn drop(&mut self) {
            READING.set(self.0);
        }
    }

    let _reset = Reset(READING.replace(Some(Reading { order: times.order })));
    read()
}

/// Text that does not parse as a [`Timestamp`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTimestamp(String);

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        let text = text.trim();
        let parsed = match parse::whole_number(text) {
            Some(number) => Self::from_number(number),
            None => parse::parse(text, READING.get().and_then(|file| file.order)).map(Self).map_err(str::to_owned),
        };
        parsed.map_err(InvalidTimestamp)
    }
}

/// RFC 3339 has no years outside 0 to 9999, so such a time is shown as its milliseconds.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = calendar::date_of(self.0.div_euclid(calendar::DAY));
        if !(0..=9999).contains(&year) {
            return write!(f, "{}", self.0);
        }
        let time = self.0.rem_euclid(calendar::DAY);
        let (hour, minute, second) = (time / 3_600_000, time / 60_000 % 60, time / 1000 % 60);
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")?;
        match time % 1000 {
            0 => f.write_str("Z"),
            millis => write!(f, ".{millis:03}Z"),
        }
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_newtype_struct(SERDE_NAME, AnyTime)
        } else {
            deserializer.deserialize_i64(AnyTime)
        }
    }
}

struct AnyTime;

impl<'de> Visitor<'de> for AnyTime {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time such as 2024-03-01T12:00:00Z, or whole milliseconds since the epoch")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Timestamp, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, millis: i64) -> Result<Timestamp, E> {
        Timestamp::from_number(millis).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, millis: u64) -> Result<Timestamp, E> {
        self.visit_i64(millis.try_into().map_err(|_| E::custom("the time is too far in the future"))?)
    }

    fn visit_f64<E: Error>(self, millis: f64) -> Result<Timestamp, E> {
        const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        if millis.fract() == 0.0 && millis.abs() < EXACT_BELOW {
            return self.visit_i64(millis as i64);
        }
        Err(E::invalid_value(serde::de::Unexpected::Float(millis), &self))
    }
}
