//! Jobs whose state is far larger than their budget. `flink/Spill.java` has the same input and arithmetic.
//!
//! Each job holds [`Input::texts`] texts at once: no window, timer or join lets go of one before the last has come.
//! The input is the numbers up to [`Input::records`], read in two halves. Each half has half of the keys, and passes
//! over them several times, in another order each time. A number's place in its half is its time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const TEXT_BYTES: u64 = 200;
/// In milliseconds, longer than any input.
pub const DAY: i64 = 24 * 3600 * 1000;
const SORTED_KEYS: u64 = 100;
const PRIME: u64 = 2_654_435_761;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Kind {
    /// A rolling `reduce` that keeps the greater of a key's two texts
    Aggregation,
    /// A `process` that gives a key's first text when its second comes
    Process,
    /// A text and a timer for each key, which its second record replaces
    Timers,
    /// The same `reduce` in a tumbling window
    Tumbling,
    /// The same `reduce` in sliding windows that overlap twice, with four texts for each key
    Sliding,
    /// The same `reduce` in a session
    Session,
    /// A window with `process`, which keeps four records for each key
    Records,
    /// An interval join with two records a side for each key
    IntervalJoin,
    /// A `process` in batch mode, whose input has to be sorted by time
    Sort,
    /// A window join of one key, with all but two records on the left
    HotWindowJoin,
    /// An interval join of the same
    HotIntervalJoin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spill {
    pub input: Input,
    /// In bytes. Flink always has 64 MB.
    pub budget: usize,
    /// Where state goes beyond that.
    pub folder: PathBuf,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Input {
    pub kind: Kind,
    /// How many texts the job holds at once; a multiple of 200.
    pub texts: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub key: u64,
    pub text: String,
}

impl Input {
    pub fn keys(self) -> u64 {
        match self.kind {
            Kind::Aggregation | Kind::Process | Kind::Timers | Kind::Tumbling | Kind::Session => self.texts,
            Kind::Sliding => self.texts / 2,
            Kind::Records | Kind::IntervalJoin => self.texts / 4,
            Kind::Sort => SORTED_KEYS,
            // One for each half, though their items all get the same.
            Kind::HotWindowJoin | Kind::HotIntervalJoin => 2,
        }
    }

    pub fn passes(self) -> u64 {
        match self.kind {
            Kind::Aggregation | Kind::Process | Kind::Timers | Kind::Tumbling | Kind::Session => 2,
            Kind::Sliding => 4,
            _ => self.texts / self.keys(),
        }
    }

    pub fn records(self) -> u64 {
        self.keys() * self.passes()
    }

    /// The time of two passes.
    pub fn slide(self) -> i64 {
        self.keys() as i64
    }

    fn is_hot(self) -> bool {
        matches!(self.kind, Kind::HotWindowJoin | Kind::HotIntervalJoin)
    }

    fn step(self, number: u64) -> u64 {
        number % (self.records() / 2)
    }

    pub fn pass(self, number: u64) -> u64 {
        self.step(number) / (self.keys() / 2)
    }

    pub fn time(self, number: u64) -> i64 {
        if self.kind == Kind::Sort { self.shuffled_time(self.pass(number)) } else { self.step(number) as i64 }
    }

    pub fn shuffled_time(self, pass: u64) -> i64 {
        (pass * PRIME % self.passes()) as i64
    }

    /// Whether it goes to the right side of a join.
    pub fn is_right(self, number: u64) -> bool {
        if self.is_hot() { self.pass(number) == self.passes() - 1 } else { self.pass(number) % 2 == 1 }
    }

    pub fn item(self, number: u64) -> Item {
        let (own_keys, half, pass) = (self.keys() / 2, number / (self.records() / 2), self.pass(number));
        // A factor that shares no divisor with the number of keys visits them all.
        let factor = (0..pass % 4).fold(1, |factor, _| factor * PRIME % own_keys);
        self.item_of(half * own_keys + self.step(number) * factor % own_keys, pass)
    }

    /// The item that the key at `index` has in a pass. Its text has six random bits in each byte.
    pub fn item_of(self, index: u64, pass: u64) -> Item {
        let seed = scatter(index << 32 | pass);
        let mut text = vec![0; TEXT_BYTES as usize];
        for (place, word) in (0..).zip(text.as_chunks_mut().0) {
            *word = ((scatter(seed.wrapping_add(place)) & 0x3F3F_3F3F_3F3F_3F3F) + 0x3030_3030_3030_3030).to_le_bytes();
        }
        Item {
            key: if self.is_hot() { 0 } else { scatter(index) },
            text: String::from_utf8(text).expect("it is ASCII"),
        }
    }
}

impl Item {
    pub fn greater(self, other: Self) -> Self {
        if other.text > self.text { other } else { self }
    }

    /// What it adds to the checksum.
    pub fn digest(&self) -> u64 {
        let words = self.text.as_bytes().as_chunks().0.iter();
        combine(self.key, words.fold(0, |hash: u64, word| hash.rotate_left(7) ^ u64::from_le_bytes(*word)))
    }
}

/// Below 2^63, as Java compares with a sign.
pub fn combine(first: u64, second: u64) -> u64 {
    scatter(scatter(first) ^ second) >> 1
}

/// Gives no two numbers the same result.
fn scatter(number: u64) -> u64 {
    let product = (number ^ number >> 32).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ product >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32)
}
