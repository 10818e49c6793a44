use std::fmt;

use stream_operators::batch::RecordType;

use crate::NodeId;
use crate::work::Routing;

/// Which subtask of an edge's target gets a record. It prints as Flink's name, such as `HASH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Partitioning {
    /// The one with the sender's index.
    Forward,
    /// The one that has the record's key.
    Hash,
    /// Each in turn.
    Rebalance,
    /// Each of the sender's own share in turn.
    Rescale,
    /// One at random.
    Shuffle,
    /// All.
    Broadcast,
    /// The first.
    Global,
    /// The one that the user's function picks.
    Custom,
}

impl fmt::Display for Partitioning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// A way that records take from one node to another.
#[derive(Clone)]
pub struct StreamEdge {
    pub(crate) id: String,
    pub(crate) source: NodeId,
    pub(crate) target: NodeId,
    pub(crate) type_number: usize,
    pub(crate) partitioning: Partitioning,
    pub(crate) output_tag: Option<&'static str>,
    pub(crate) unaligned_checkpoints: bool,
    pub(crate) record_type: RecordType,
    pub(crate) routing: Option<Routing>,
}

impl fmt::Debug for StreamEdge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamEdge").field("id", &self.id).finish_non_exhaustive()
    }
}

impl StreamEdge {
    /// Flink's id for it, such as `Flat Map-2_Keyed Aggregation-4_0_HASH_0`.
    ///
    /// It is the sender, the receiver, the receiver's input number, the partitioning, and a count that tells edges
    /// between the same two nodes apart.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The node that sends.
    pub fn source(&self) -> NodeId {
        self.source
    }

    /// The node that receives.
    pub fn target(&self) -> NodeId {
        self.target
    }

    /// Which input of the target it feeds: 0 if that has one input, else from 1.
    pub fn type_number(&self) -> usize {
        self.type_number
    }

    /// Which subtask gets a record.
    pub fn partitioning(&self) -> Partitioning {
        self.partitioning
    }

    /// The side output that it reads, if not the main output.
    pub fn output_tag(&self) -> Option<&'static str> {
        self.output_tag
    }

    /// Whether Flink could take unaligned checkpoints on it. Checkpoints here are always aligned.
    pub fn supports_unaligned_checkpoints(&self) -> bool {
        self.unaligned_checkpoints
    }

    #[doc(hidden)]
    pub fn record_type(&self) -> RecordType {
        self.record_type
    }

    #[doc(hidden)]
    pub fn routing(&self) -> Option<&Routing> {
        self.routing.as_ref()
    }
}
