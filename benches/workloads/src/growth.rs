//! Jobs whose cost could grow faster than their work.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Growth {
    /// So many records of one key, shuffled, each a session of its own.
    ShuffledSessions(u64),
    /// The sum of each key's last `count` records, after every record.
    SlidingCount { records: u64, count: usize },
    /// Maps with so many keys, written as CSV.
    WideRows { rows: u64, columns: u64, output: PathBuf },
    /// A tumbling window's sum. With `is_skewed`, one key has half of the records.
    WindowSum { records: u64, keys: u64, is_skewed: bool },
}

/// Another number for each, with no order or pattern.
#[inline]
pub fn scrambled(number: u64) -> u64 {
    let mixed = (number ^ number >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}
