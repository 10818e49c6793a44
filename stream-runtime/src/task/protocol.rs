//! What control tells a task, and what a task reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;
use stream_operators::codec::Bytes;
use stream_operators::note::{SplitId, Topic};
use stream_operators::operator::CheckpointNeed;
use stream_operators::source::StoredSplit;

use crate::checkpoint::Part;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    /// These splits are now this source subtask's.
    Assign(Vec<(SplitId, StoredSplit)>),
    /// News for one of them, which has no turn.
    Amend(SplitId, Bytes),
    // A source subtask carries out these three in order.
    Read(Turn),
    Relay(Topic, i64),
    EndInput,
    /// An epoch ends: cross its boundary, and then do nothing until `Resume` or the next `Pause`.
    Pause(Pause),
    Resume(Option<LoopStep>),
    /// For a loop's head: no record that is yet to come round has this timestamp or less.
    LoopWatermark(i64),
    /// The last snapshot is part of a complete checkpoint.
    CommitSinks {
        is_last: bool,
    },
    CommitSources,
}

/// Leave to read some of one split.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub(crate) split: SplitId,
    /// The split whose time its records count towards. All stripes of a file that is read in order share one.
    pub(crate) counts_as: SplitId,
    pub(crate) is_alone: bool,
    pub(crate) most_records: usize,
    pub(crate) block: Option<Block>,
    /// Whether it is only to show where the split stands in event time.
    pub(crate) is_peek: bool,
}

/// A turn of a stripe goes no further than the end of one block.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(crate) in_file: u64,
    /// Its place among all such turns of its source.
    pub(crate) in_order: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub(crate) prepares_sinks: bool,
    pub(crate) saves_state: bool,
    /// Every table must be saved whole.
    pub(crate) is_whole: bool,
    /// Later checkpoints will build on this one.
    pub(crate) has_sequel: bool,
    /// A source first finishes the blocks before this one, so that what has been read of a file is its beginning.
    pub(crate) last_block: u64,
}

/// How the cycle with this index ends. Each step waits until the cycle is empty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum LoopStep {
    /// Its own stages hear that the input has ended, which may fire timers and windows that send records round again.
    End(usize),
    /// The stages after it hear so too.
    Release(usize),
}

pub(crate) enum Report {
    Opened,
    News(Vec<News>),
    WantsCheckpoint(CheckpointNeed),
    /// With the state that it has saved.
    Crossed(Crossing, Vec<Part>),
    SinksCommitted,
    SourcesCommitted,
}

/// What decides who reads what next, and how far event time has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum News {
    /// A split's reader may have more. This comes from whichever thread woke it.
    Woken(SplitId),
    TurnDone(Turn, TurnResult),
    Stamped {
        stamper: NodeId,
        split: SplitId,
        watermark: i64,
    },
    Echo {
        stamper: NodeId,
        time: i64,
    },
    /// One subtask of this broadcast table has its rules.
    RulesAreIn(NodeId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TurnResult {
    pub(crate) records: usize,
    pub(crate) state: SplitState,
    /// Whether its reader is open and cannot be opened again.
    pub(crate) is_pinned: bool,
    pub(crate) was_slow: bool,
    /// Whether it waited long for its receivers.
    pub(crate) was_held_up: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SplitState {
    HasMore,
    /// Its records are on their way.
    Fetching,
    Dry,
    Ended(Bytes),
    /// It had ended before this turn.
    Gone,
}

/// What one task brings from a boundary, besides its state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Crossing {
    /// Of the splits that it has read since it last saved.
    pub(crate) positions: Vec<(SplitId, Bytes)>,
    pub(crate) in_loop: Option<LoopView>,
    /// Its sinks that have yet to settle.
    pub(crate) unsettled: Vec<NodeId>,
    pub(crate) pause: Duration,
}

/// What a task in a cycle knows of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LoopView {
    pub(crate) cycle: usize,
    pub(crate) has_records: bool,
    /// No record that it holds or may yet get from outside has this timestamp or less.
    pub(crate) watermark: i64,
}
