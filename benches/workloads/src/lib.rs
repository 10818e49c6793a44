//! What the benchmark asks of a contestant, what it gets back, and the user's code that all contestants share.

mod compete;
pub mod footprint;
pub mod growth;
pub mod latency;
pub mod nexmark;
pub mod sales;
pub mod spill;
pub mod stages;
mod tally;
mod words;

use std::path::PathBuf;
use std::time::Duration;

pub use compete::{compete, peak_bytes_of};
use serde::{Deserialize, Serialize};
pub use tally::{Counter, Tally};
pub use words::{Word, each_word, words};

/// One run, which a contestant gets as JSON in its last argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub work: Work,
    /// Over all processes.
    pub workers: usize,
    pub checkpoints: Option<Checkpoints>,
    /// The addresses of all processes, and which one this is.
    pub cluster: Option<(Vec<String>, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// A rolling count of each word in a file.
    Words(PathBuf),
    /// A rolling sum by key over so many numbers.
    Numbers(u64),
    /// The same with no filter, and with a chosen number of keys.
    Keys {
        records: u64,
        keys: u64,
    },
    Nexmark(nexmark::Nexmark),
    /// So many [`latency::probes`] through a rolling sum.
    Latency(u64),
    /// Prints the sum of one record.
    FirstResult,
    /// Reading [`Order`]s.
    Csv(PathBuf),
    JsonLines(PathBuf),
    /// Reads the files in a folder until so many lines have arrived.
    Folder {
        path: PathBuf,
        lines: u64,
        is_watched: bool,
    },
    /// Follows the files at a path and prints their lines, unbuffered, until standard input ends.
    Follow(PathBuf),
    SlidingSum(Sliding),
    SlidingCount(Sliding),
    /// Fills the state with so many keys, and stops with a checkpoint.
    Save(u64),
    /// Resumes from what `Save` left.
    Restore(u64),
    /// Fills the state with so many keys, and changes one in a hundred between two checkpoints.
    Change(u64),
    Footprint(footprint::Footprint),
    Spill(spill::Spill),
    Sales(sales::Sales),
    /// Prepares an input. DuckDB turns sales in CSV into Parquet, and `tutorial` copies a text.
    Convert {
        from: PathBuf,
        to: PathBuf,
    },
    Growth(growth::Growth),
    Stages(stages::Stages),
}

impl Work {
    /// The file or folder that it writes its results to, if it does not count them.
    pub fn output(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Sales(sales::Sales { output, .. }) | Self::Growth(growth::Growth::WideRows { output, .. }) => {
                Some(output)
            }
            Self::Nexmark(nexmark) => nexmark.output.as_mut(),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sliding {
    pub records: u64,
    /// How many windows each record is in.
    pub overlap: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoints {
    pub folder: PathBuf,
    pub interval: Duration,
}

/// What a contestant prints, as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(default)]
    pub tally: Tally,
    pub elapsed: Duration,
    /// Resident memory at its highest, less what held events take; known on Linux only.
    pub peak_bytes: Option<u64>,
    pub latency: Option<latency::Latency>,
    #[serde(default)]
    pub recovery: Recovery,
}

/// Figures from a `JobReport`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Recovery {
    pub checkpoints: u64,
    pub last_bytes: u64,
    pub last_pause: Duration,
    pub last_duration: Duration,
    pub startup: Duration,
}

/// The numbers job's `map`.
#[inline]
pub fn with_key(number: u64) -> (u64, u64) {
    with_key_below(100_000, number)
}

/// The factor is a prime, so that numbers in a row visit every key.
#[inline]
pub fn with_key_below(keys: u64, number: u64) -> (u64, u64) {
    (number * 2_654_435_761 % keys, number)
}

/// The numbers job's `filter`.
#[inline]
pub fn is_kept(&(_, number): &(u64, u64)) -> bool {
    !number.is_multiple_of(4)
}

/// A row of the files that the readers are timed on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: u64,
    pub time: i64,
    pub customer: String,
    pub item: String,
    pub quantity: u32,
    pub price: f64,
    pub paid: bool,
}
