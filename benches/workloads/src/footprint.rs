//! Jobs whose input is in time order, so that their memory need not grow with it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const SECOND: i64 = 1000;
pub const SESSION_GAP: i64 = SECOND;
/// How much later than the left reading the right one may be.
pub const JOIN_DISTANCE: i64 = SECOND;
pub const FAN_OUT_KEYS: u64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Footprint {
    /// Counts each key's [`Reading`]s by the second, from a folder of JSON Lines files.
    CountBySecond(PathBuf),
    /// Counts the readings in each session, from one JSON Lines file.
    SessionsOfFile(PathBuf),
    /// The same over a `sequence` of so many [`Reading::of_new_key`].
    SessionsOfSequence(u64),
    /// Pairs the readings of two JSON Lines files within [`JOIN_DISTANCE`].
    IntervalJoin(PathBuf, PathBuf),
    /// Turns one record into so many, and keeps a rolling count for each of [`FAN_OUT_KEYS`].
    FanOut(u64),
    /// Joins so many [`Reading::of_one_window`] on the left with so many on the right.
    WindowJoin(u64, u64),
    /// Over so many readings from [`Reading::of_short_burst`].
    Stage(Stage, u64),
}

/// Each gives a key, a time and a number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Stage {
    Lookup,
    Summarize,
    Top,
    FillGaps,
    LeftJoin,
    OuterJoin,
    AsOfJoin,
    Distinct,
    Sort,
    Global,
    Pattern,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub struct Reading {
    pub key: u64,
    pub time: i64,
}

impl Reading {
    /// One each millisecond. A key has four in a row and never comes again.
    pub fn of_short_burst(number: u64) -> Self {
        Self { key: number / 4, time: number as i64 }
    }

    pub fn of_new_key(number: u64) -> Self {
        Self { key: number, time: number as i64 }
    }

    /// All have one key, and the first 86 million lie in one day.
    pub fn of_one_window(number: u64) -> Self {
        Self { key: 0, time: number as i64 }
    }
}

/// What a result adds to the checksum.
pub fn digest(result: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    result.hash(&mut hasher);
    hasher.finish()
}
