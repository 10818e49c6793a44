//! Lengths of time.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A signed length of time in milliseconds. In the macro, write `500ms`, `10s`, `5min`, `2h`, `1d` or `-5s`.
///
/// A [`Duration`] converts to it, and it can be multiplied, or added to a timestamp. Arithmetic saturates. In a
/// record it is a number of milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Millis(i64);

impl Millis {
    /// So many milliseconds.
    pub const fn new(milliseconds: i64) -> Self {
        Self(milliseconds)
    }

    /// So many seconds.
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// So many minutes.
    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes.saturating_mul(60))
    }

    /// So many hours.
    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours.saturating_mul(60))
    }

    /// So many days of 24 hours.
    pub const fn days(days: i64) -> Self {
        Self::hours(days.saturating_mul(24))
    }

    /// The number of milliseconds.
    pub const fn get(self) -> i64 {
        self.0
    }
}

const UNITS: [(&str, Millis); 5] = [
    ("d", Millis::days(1)),
    ("h", Millis::hours(1)),
    ("min", Millis::minutes(1)),
    ("s", Millis::seconds(1)),
    ("ms", Millis::new(1)),
];

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, unit) = UNITS.into_iter().find(|(_, unit)| self.0 != 0 && self.0 % unit.0 == 0).unwrap_or(UNITS[4]);
        write!(f, "{}{name}", self.0 / unit.0)
    }
}

/// Text that does not parse as [`Millis`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no duration; write a whole number and ms, s, min, h or d, as in `10s`")]
pub struct InvalidDuration(String);

impl std::str::FromStr for Millis {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = UNITS.into_iter().find(|(name, _)| *name == &text[number.len()..]);
        unit.and_then(|(_, unit)| number.trim().parse::<i64>().ok()?.checked_mul(unit.0))
            .map(Self)
            .ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

impl From<Duration> for Millis {
    fn from(duration: Duration) -> Self {
        Self(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX))
    }
}

/// A negative length becomes zero.
impl From<Millis> for Duration {
    fn from(millis: Millis) -> Self {
        Self::from_millis(u64::try_from(millis.0).unwrap_or(0))
    }
}

impl Neg for Millis {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Add for Millis {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other)
    }
}

impl Sub for Millis {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other)
    }
}

impl Mul<i64> for Millis {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl Mul<Millis> for i64 {
    type Output = Millis;

    fn mul(self, length: Millis) -> Millis {
        length * self
    }
}

impl Add<Millis> for i64 {
    type Output = Self;

    fn add(self, length: Millis) -> Self {
        self.saturating_add(length.0)
    }
}

impl Sub<Millis> for i64 {
    type Output = Self;

    fn sub(self, length: Millis) -> Self {
        self.saturating_sub(length.0)
    }
}
