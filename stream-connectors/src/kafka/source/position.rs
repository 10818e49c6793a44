//! What a checkpoint keeps of a partition.

use serde::{Deserialize, Serialize};
use stream_operators::Split;

use super::witness::Witness;
use crate::kafka::lookup::Partition;

/// How far a partition has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KafkaPosition {
    pub(super) partition: Partition,
    /// The offset to read next. Older checkpoints have `None` for the earliest, which a restore settles.
    pub(super) next: Option<i64>,
    /// The first offset that a bounded source leaves unread.
    pub(super) end: Option<i64>,
    /// The last message before `next`, or one shortly before it.
    #[serde(default)]
    pub(super) witness: Option<Witness>,
}

impl KafkaPosition {
    pub(super) fn into_split(self) -> Split<Self> {
        Split::new(self.partition.to_string(), self)
    }

    pub(super) fn offset(&self) -> i64 {
        self.next.unwrap_or(0)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.offset() >= end)
    }

    pub(super) fn distance_to(&self, offset: i64) -> u64 {
        offset.saturating_sub(self.offset()).try_into().unwrap_or(0)
    }

    /// Moves on over offsets that hold no message, and never back or past the end.
    pub(super) fn pass_to(&mut self, offset: i64) {
        self.next = Some(self.offset().max(offset.min(self.end.unwrap_or(i64::MAX))));
    }
}
