//! What the typed API builds: a tree of transformations, which points from the sinks to the sources.

use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use stream_operators::batch::RecordType;
use stream_operators::keyed::{Combiner, Router};
use stream_operators::operator::OperatorFactory;

use crate::options::Options;
use crate::problem::Require;
use crate::work::Work;
use crate::{GraphError, GraphErrorKind, Partitioning, Stage};

/// A transformation, and the sinks that come with it because they stood in the same `stream!`.
#[derive(Clone)]
pub struct Handle {
    pub(crate) transformation: Arc<Transformation>,
    pub(crate) attached: Vec<Handle>,
}

pub(crate) struct Transformation {
    /// Orders all transformations of the process. A job numbers its own by this.
    pub(crate) made: u64,
    /// How the user spelt the stage.
    pub(crate) spelling: &'static str,
    pub(crate) location: &'static Location<'static>,
    pub(crate) inputs: Vec<Handle>,
    pub(crate) output_type: Option<RecordType>,
    pub(crate) kind: TransformationKind,
    options: Mutex<Options>,
}

pub(crate) enum TransformationKind {
    Physical(Physical, Box<Logic>),
    Union,
    Partition(Partitioner),
    SideOutput(&'static str),
    Feedback,
    /// Its input only gives it a parallelism.
    CoFeedback {
        follows_iterate: bool,
    },
    /// Its inputs are the feedback and the loop's head.
    CloseLoop,
}

/// The kinds that make a node of their own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Physical {
    Source,
    Sink,
    OneInput,
    TwoInputs,
    MultipleInputs,
    Watermarks,
    BroadcastState,
}

#[derive(Clone)]
pub(crate) struct Partitioner {
    pub(crate) partitioning: Partitioning,
    pub(crate) router: Option<Router>,
    pub(crate) key_type: Option<&'static str>,
}

/// What a stage that makes a node does.
#[derive(Default)]
pub(crate) struct Logic {
    /// Its name unless the user gives one.
    pub(crate) name: String,
    /// As it runs in streaming mode.
    pub(crate) work: Work,
    /// The steps in batch mode, if they differ.
    pub(crate) batch_steps: Option<Vec<OperatorFactory>>,
    /// The combiner that goes with those steps.
    pub(crate) batch_combiner: Option<Combiner>,
    /// Whether the user's closure can emit to any side output.
    pub(crate) emits_any_tag: bool,
    /// The side output for rejects or time-outs, which must be read.
    pub(crate) own_tag: Option<(&'static str, RecordType)>,
    /// The type of its late records, if it takes `.late_to`.
    pub(crate) late_type: Option<RecordType>,
    pub(crate) non_parallel: bool,
    pub(crate) needs_event_time: bool,
    /// See [`Require`].
    pub(crate) problem: Option<String>,
}

impl Logic {
    /// See [`Timing::waits_for_time`](crate::work::Timing::waits_for_time).
    pub(crate) fn waiting_for_time(mut self, waits: bool) -> Self {
        self.work.timing.waits_for_time = waits;
        self
    }

    pub(crate) fn new(name: impl Into<String>, steps: Vec<OperatorFactory>) -> Self {
        Self { name: name.into(), work: Work { steps, ..Work::default() }, ..Self::default() }
    }
}

impl Require for Logic {
    fn problem(&mut self) -> &mut Option<String> {
        &mut self.problem
    }
}

impl Handle {
    #[track_caller]
    pub(crate) fn new(
        spelling: &'static str,
        inputs: Vec<Self>,
        output_type: Option<RecordType>,
        kind: TransformationKind,
    ) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (made, location, options) = (MADE.fetch_add(1, Relaxed), Location::caller(), Mutex::default());
        let transformation = Arc::new(Transformation { made, spelling, location, inputs, output_type, kind, options });
        Self { transformation, attached: Vec::new() }
    }

    pub(crate) fn set_option(&self, option: &'static str, set: impl FnOnce(&mut Options)) {
        let mut options = self.transformation.options();
        options.given.push(option);
        set(&mut options);
    }
}

impl Transformation {
    pub(crate) fn options(&self) -> MutexGuard<'_, Options> {
        stream_operators::lock(&self.options)
    }

    pub(crate) fn input(&self, index: usize) -> &Self {
        &self.inputs[index].transformation
    }

    pub(crate) fn logic(&self) -> Option<&Logic> {
        if let TransformationKind::Physical(_, logic) = &self.kind { Some(logic) } else { None }
    }

    /// The side outputs that its own settings name. Each must be read.
    pub(crate) fn own_tags(&self) -> impl Iterator<Item = (&'static str, RecordType)> + use<> {
        self.logic().and_then(|logic| logic.own_tag).into_iter().chain(self.options().late_to)
    }

    pub(crate) fn stage(&self) -> Stage {
        let name = match &self.kind {
            TransformationKind::Physical(kind, logic) => {
                let name = self.options().name.clone().unwrap_or_else(|| logic.name.clone());
                match kind {
                    Physical::Source => format!("Source: {name}"),
                    Physical::Sink => format!("Sink: {name}"),
                    _ => name,
                }
            }
            _ => self.spelling.to_owned(),
        };
        Stage { name, location: self.location }
    }

    pub(crate) fn refuse<T>(&self, kind: GraphErrorKind) -> Result<T, GraphError> {
        Err(GraphError::at(self.stage(), kind))
    }
}

/// Dropping by recursion would overflow the stack on a long job.
impl Drop for Transformation {
    fn drop(&mut self) {
        let mut handles = std::mem::take(&mut self.inputs);
        while let Some(Handle { transformation, mut attached }) = handles.pop() {
            handles.append(&mut attached);
            if let Some(mut last_use) = Arc::into_inner(transformation) {
                handles.append(&mut last_use.inputs);
            }
        }
    }
}
