//! The type itself, and how it is read and written.

use std::fmt;
use std::str::FromStr;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stream_operators::time::EventTime;

use super::times::{read_as, read_integer, read_text};
use super::zone::utc_clock;

/// Asks the CSV reader for the text of a cell, which shows more than the number in it would.
pub(crate) const SERDE_NAME: &str = "stream_dsl::Timestamp";

/// A point in time, to the millisecond, for a field that is read from text and used in `watermarks`.
///
/// It reads RFC 3339 (`2024-03-01T12:00:00+01:00`), `2024-03-01 12:00:00`, a date alone, the times of web servers,
/// mail, `date` and Go, and milliseconds since the epoch. A time without an offset is in UTC. It is written as
/// `2024-03-01T11:00:00.000Z`, which sorts as text.
///
/// A file source refuses a number that is more likely something else, such as `20240301` or epoch seconds. Its
/// [`time_format`](crate::FileSource::time_format) reads those and any other spelling.
///
/// A length of time can be added and subtracted. An `i64` counts as an event time, such as a watermark: a time
/// can be compared with it, and the difference of two times is a [`Millis`](stream_operators::Millis). Arithmetic saturates.
///
/// Digits finer than milliseconds are dropped. Outside the years 0 to 9999 a time is written as `253402300800000ms`.
/// Both written forms read back, whatever the options of the source.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let noon: Timestamp = "01/Mar/2024:12:00:00 +0000".parse()?;
/// let later = noon + Millis::minutes(5);
/// assert_eq!(later.to_string(), "2024-03-01T12:05:00.000Z");
/// assert_eq!(later - noon, Millis::seconds(300));
/// assert!(later > noon.millis());
/// # Ok::<(), BoxError>(())
/// ```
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

    /// Reads `text` by a format in strftime's codes, as [`time_format`](crate::FileSource::time_format) does for a
    /// whole file. A time without an offset is in UTC.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let time = Timestamp::parse_as("%y%m%d %H%M%S", "081109 203615")?;
    /// assert_eq!(time.to_string(), "2008-11-09T20:36:15.000Z");
    /// assert_eq!(Timestamp::parse_as("%s", "1226262975")?, time);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn parse_as(format: &str, text: &str) -> Result<Self, InvalidTimestamp> {
        read_as(format, text).map(Self).map_err(InvalidTimestamp)
    }
}

impl EventTime for Timestamp {
    #[inline]
    fn epoch_millis(self) -> Option<i64> {
        Some(self.0)
    }
}

/// Text that does not parse as a [`Timestamp`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTimestamp(String);

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    #[inline]
    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        read_text(text).map(Self).map_err(InvalidTimestamp)
    }
}

/// RFC 3339 has no years outside 0 to 9999, so such a time is shown as its milliseconds and `ms`.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match utc_clock(self.0) {
            Some(clock) => write!(f, "{clock:.3}Z"),
            None => write!(f, "{}ms", self.0),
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
            i64::deserialize(deserializer).map(Self)
        }
    }
}

struct AnyTime;

impl<'de> Visitor<'de> for AnyTime {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time such as 2024-03-01T12:00:00Z, or milliseconds since the epoch")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Timestamp, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Timestamp, E> {
        read_integer(number).map(Timestamp).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Timestamp, E> {
        match number.try_into() {
            Ok(number) => self.visit_i64(number),
            Err(_) => self.visit_str(&number.to_string()),
        }
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Timestamp, E> {
        const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        if number.abs() < EXACT_BELOW {
            // The shortest digits give `.123` back, where arithmetic would give `.12299`.
            return self.visit_str(&format!("{number:?}"));
        }
        Err(E::invalid_value(serde::de::Unexpected::Float(number), &self))
    }
}
