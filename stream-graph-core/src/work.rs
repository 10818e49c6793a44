//! What the runtime needs of a node beyond what a plan shows.

use std::sync::Arc;

use stream_operators::keyed::{Combiner, Router};
use stream_operators::operator::{OperatorFactory, StageOptions};
use stream_operators::sink::AnySink;
use stream_operators::source::AnySource;
use stream_operators::time::WatermarkStrategy;

use crate::{NodeId, Stage};

/// What a node does.
#[derive(Clone, Default)]
pub struct Work {
    /// Its part in the job.
    pub role: Role,
    /// The operators that a record passes, in order. The first is told which input the record came from.
    pub steps: Vec<OperatorFactory>,
    /// Runs at the sending end of each incoming edge.
    pub combiner: Option<Combiner>,
    /// The side output whose records count as rejected.
    pub rejects: Option<&'static str>,
    /// The table of a `lookup`, which its operator reads.
    pub table: Option<Arc<dyn AnySource>>,
    /// What its operators are told.
    pub options: StageOptions,
    /// How it treats time.
    pub timing: Timing,
}

/// See [`Work::role`].
#[derive(Clone, Default)]
pub enum Role {
    /// It reads a source.
    Source(Arc<dyn AnySource>),
    /// It has inputs and outputs.
    #[default]
    Operator,
    /// It writes to a sink.
    Sink(Arc<dyn AnySink>),
    /// It gives what its loop's tail receives.
    LoopHead,
    /// It hands its input to this loop head.
    LoopTail(NodeId),
}

/// See [`Work::timing`].
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// It makes watermarks.
    pub makes_watermarks: bool,
    /// How it makes them, if it is a `watermarks` stage in streaming mode.
    pub strategy: Option<WatermarkStrategy>,
    /// Whether a record can be late for it.
    pub lateness: Lateness,
    /// It keeps state for each key.
    pub is_keyed: bool,
    /// It keeps records until their time has come, so what it emits is not in the order of any split.
    pub waits_for_time: bool,
    /// It is a window with no trigger of its own.
    pub fires_only_at_end: bool,
    /// Its second input has rules, which give no records.
    pub has_rules: bool,
    /// How many records each subtask needs at once to be busy.
    pub in_flight: usize,
}

/// See [`Timing::lateness`].
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lateness {
    /// It takes records of any time.
    #[default]
    Impossible,
    /// It has no `allowed_lateness`, as a join or a pattern.
    Strict,
    /// It is a window.
    Window,
    /// It is either, with `late_to`.
    SetAside,
}

/// The user's code that picks a subtask for each record of an edge.
#[derive(Clone)]
pub struct Routing {
    /// The code.
    pub router: Router,
    /// Who is to blame if it fails.
    pub stage: Stage,
}
