//! The parallel instances of a stage, and which of them has a key.

use std::hash::{BuildHasher, Hash};

/// One of the parallel instances of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtask {
    index: usize,
    count: usize,
}

impl Subtask {
    /// Subtask `index` of `count`.
    pub const fn new(index: usize, count: usize) -> Self {
        Self { index, count }
    }

    /// Its number, from 0.
    pub const fn index(self) -> usize {
        self.index
    }

    /// The stage's parallelism.
    pub const fn count(self) -> usize {
        self.count
    }
}

/// Which of `partitions` subtasks has this key. Every process of one binary gives the same answer.
#[inline]
pub(crate) fn partition_of<K: Hash + ?Sized>(key: &K, partitions: usize) -> u32 {
    let hash = foldhash::quality::FixedState::default().hash_one(key);
    (((hash >> 32) * partitions as u64) >> 32) as u32
}
