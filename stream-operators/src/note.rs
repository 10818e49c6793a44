//! What the runtime tells itself in line with the records. Operators pass notes on, in order, and read none.

use serde::{Deserialize, Serialize};

/// See [the module](self).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// The records that follow are of this split.
    Split {
        /// The split.
        id: SplitId,
        /// Whether its source has no other and will find none.
        is_alone: bool,
    },
    /// A value on its way from the sources to one stage. It arrives after all that they had read when they sent it.
    Relay(Topic, i64),
    /// The records that follow are of the block with this number, in the order of all blocks of their source.
    BlockBegins(u64),
    /// That block has no more.
    BlockEnds,
}

/// What a relayed value means, and the node that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    /// The watermark that the node is to pass on.
    Watermark(i32),
    /// A time by the clock, which the node reports back. That shows that nothing read before then is still on its way.
    Echo(i32),
    /// All rules from bounded sources have been read.
    Rules(i32),
}

/// Names a split for one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SplitId {
    /// The node that its records come from.
    pub origin: i32,
    /// From 1, in the order in which splits were found.
    pub number: u32,
}

impl SplitId {
    /// Stands for what comes from a node and is of no split yet: a window's results, or a file that has not appeared.
    pub const fn whole(origin: i32) -> Self {
        Self { origin, number: 0 }
    }
}
