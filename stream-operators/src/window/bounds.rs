//! Where a window starts and ends, alone and with its result.

use serde::{Deserialize, Serialize};

/// Lengths stay below this, and timestamps below four times this, so that window arithmetic cannot overflow.
pub(super) const MAX_LENGTH: i64 = 1 << 59;

/// A stretch of time, from `start` up to but without `end`, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first millisecond.
    pub start: i64,
    /// The first millisecond after it.
    pub end: i64,
}

impl Window {
    /// The one window of a key that `global()` and count windows use.
    pub(crate) const GLOBAL: Self = Self { start: i64::MIN, end: i64::MAX };

    /// The timestamp of the window's results.
    pub(crate) fn last(self) -> i64 {
        if self == Self::GLOBAL { i64::MAX } else { self.end - 1 }
    }
}

/// When a window gave a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Firing {
    /// Before its end, as a trigger asked. More records may follow.
    Early,
    /// At its end.
    OnTime,
    /// After its end, for a record within `allowed_lateness`.
    Corrected,
}

/// The result of one window of one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Windowed<K, V> {
    /// The key; `()` after `window_all`.
    pub key: K,
    /// The window's first millisecond.
    pub start: i64,
    /// The first millisecond after the window.
    pub end: i64,
    /// The count, fold or aggregate.
    pub value: V,
}
