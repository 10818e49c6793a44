//! Why a job is refused before it runs.

use std::fmt;
use std::panic::Location;

/// A stage as messages name it: by its name and its place in the user's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub(crate) name: String,
    pub(crate) location: &'static Location<'static>,
}

impl Stage {
    /// Its name in the plan. A stage that makes no node goes by its spelling, such as `rebalance`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is written.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({}:{})", self.name, self.location.file(), self.location.line())
    }
}

/// A job that cannot be turned into a graph.
#[derive(Clone, Debug)]
pub struct GraphError(Box<(Option<Stage>, GraphErrorKind)>);

impl GraphError {
    pub(crate) fn at(stage: Stage, kind: GraphErrorKind) -> Self {
        Self(Box::new((Some(stage), kind)))
    }

    pub(crate) fn of_job(kind: GraphErrorKind) -> Self {
        Self(Box::new((None, kind)))
    }

    /// The stage at fault, unless it is the job as a whole.
    pub fn stage(&self) -> Option<&Stage> {
        self.0.0.as_ref()
    }

    /// What is wrong.
    pub fn kind(&self) -> &GraphErrorKind {
        &self.0.1
    }
}

impl fmt::Display for GraphError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage() {
            Some(stage) => write!(f, "{stage}: {}", self.kind()),
            None => self.kind().fmt(f),
        }
    }
}

impl std::error::Error for GraphError {}

/// What is wrong with a job. Each message ends with the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum GraphErrorKind {
    #[error("the job has no sink, so it would do nothing; end a pipeline with one, such as `|> print()`")]
    NoSink,
    #[error("`.{option}` has nothing to apply to, as `{stage}` makes no node; move it to the stage before or after")]
    #[non_exhaustive]
    OptionWithoutNode { option: &'static str, stage: &'static str },
    #[error("`.{option}` is given twice; keep one")]
    #[non_exhaustive]
    OptionTwice { option: &'static str },
    #[error("a parallelism of 0 would run nothing; give 1 or more")]
    ZeroParallelism,
    #[error("the parallelism {parallelism} is above the maximum of {maximum}; lower it, or raise `max_parallelism`")]
    #[non_exhaustive]
    ParallelismAboveMaximum { parallelism: usize, maximum: usize },
    #[error("the maximum parallelism cannot be {maximum}; give one from 1 to 32768")]
    #[non_exhaustive]
    InvalidMaxParallelism { maximum: usize },
    #[error("this stage is not parallel, so its parallelism cannot be {parallelism}; set it on the next stage")]
    #[non_exhaustive]
    NotParallel { parallelism: usize },
    #[error(
        "`forward()` cannot go from parallelism {from} to {to}; make the two equal, or use `rebalance()` or `rescale()`"
    )]
    #[non_exhaustive]
    ForwardChangesParallelism { from: usize, to: usize },
    #[error("the uid {uid:?} is already that of {first}; give each stage its own")]
    #[non_exhaustive]
    DuplicateUid { uid: String, first: Stage },
    #[error("the job requires uids and this stage has none; add `.uid(\"..\")`")]
    MissingUid,
    #[error("{hash:?} is no node hash; give 32 hexadecimal digits")]
    #[non_exhaustive]
    InvalidUidHash { hash: String },
    #[error("this source has no end, which batch mode needs; use streaming or automatic mode")]
    UnboundedInBatch,
    #[error("the slot sharing group {group:?} has other resources at {first}; declare them once")]
    #[non_exhaustive]
    ConflictingGroupResources { group: String, first: Stage },
    #[error("the co-location group {group:?} is in another slot sharing group at {first}; put its stages in one")]
    #[non_exhaustive]
    CoLocationAcrossGroups { group: String, first: Stage },
    #[error("the minimum resources are above the preferred ones, or cores are negative; lower the minimum")]
    InvalidResources,
    #[error("in batch mode a keyed stage already has a managed-memory weight for sorting; remove `.managed_memory`")]
    ManagedMemoryConflict,
    #[error(
        "this loop is never closed; end the pipeline that feeds it with `close_with(head)`, and add that to the job"
    )]
    LoopNotClosed,
    #[error("`{stage}` needs the head of a loop; give it the stream that `iterate()` returns")]
    #[non_exhaustive]
    NotALoop { stage: &'static str },
    #[error("this stream does not come from the loop that it closes; start its pipeline at that loop's head")]
    FeedbackFromElsewhere,
    #[error(
        "the feedback has parallelism {feedback} and the loop's input has {head}; \
         give the stages before `iterate()` and `close_with` the same `.parallelism`"
    )]
    #[non_exhaustive]
    FeedbackParallelism { head: usize, feedback: usize },
    #[error("a loop cannot run in batch mode; use streaming mode")]
    LoopInBatch,
    #[error(
        "the stage before it cannot emit to the side output {tag:?}; \
         read it straight from the `process`, `try_map_to`, window, join, pattern, source or sink that does"
    )]
    #[non_exhaustive]
    NoSuchSideOutput { tag: &'static str },
    #[error("the side output {tag:?} holds `{first}` and also `{second}`; give each type a tag with a name of its own")]
    #[non_exhaustive]
    SideOutputTypes { tag: &'static str, first: &'static str, second: &'static str },
    #[error("nobody reads its side output {tag:?}, so those records would be lost; read them with `side_output`")]
    #[non_exhaustive]
    UnreadSideOutput { tag: &'static str },
    #[error(
        "this stage goes by event time and no record above it has any; add `watermarks(.time, bounded(..))` before it"
    )]
    NoEventTime,
    #[error("{problem}")]
    #[non_exhaustive]
    InvalidArgument { problem: String },
}

impl GraphErrorKind {
    /// For the runtime, which alone sees what a closure emits.
    #[doc(hidden)]
    pub fn side_output_types(tag: &'static str, first: &'static str, second: &'static str) -> Self {
        Self::SideOutputTypes { tag, first, second }
    }

    /// For the runtime, which alone sees where a closure emits to.
    #[doc(hidden)]
    pub fn emitted_to_unread(tag: &'static str) -> Self {
        Self::UnreadSideOutput { tag }
    }
}
