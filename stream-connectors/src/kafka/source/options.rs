//! What a user has chosen for a source.

use std::time::Duration;

use stream_operators::{OutputTag, Rejected};

use crate::kafka::KafkaCluster;

/// A place in each partition, settled when the job first starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KafkaOffset {
    /// Before the oldest message that the partition still has.
    Earliest,
    /// After the newest message, or before a transaction that is still open.
    Latest,
    /// At the offset of the source's [`group`](crate::KafkaSource::group); `Earliest` where it has none.
    Committed,
    /// Before the first message with this timestamp (milliseconds since the epoch) or a later one; else `Latest`.
    Time(i64),
}

pub(super) struct Options {
    pub cluster: KafkaCluster,
    pub topics: Vec<String>,
    pub start: KafkaOffset,
    pub end: Option<KafkaOffset>,
    pub discovery_period: Duration,
    pub rejects: Option<OutputTag<Rejected>>,
}

impl Options {
    pub fn group(&self) -> Option<&str> {
        self.cluster.property("group.id")
    }
}
