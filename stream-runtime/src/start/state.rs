//! Each source's splits and each stage's state, as tasks and control take them up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_graph_core::{NodeId, StreamNode};
use stream_operators::Subtask;
use stream_operators::batch::AnyBatch;
use stream_operators::codec::{Bytes, CodecError, Decoder};
use stream_operators::operator::Operator;
use stream_operators::sink::{JobView, SINK_STATE};
use stream_operators::source::StoredSplit;
use stream_operators::state::{self, Saved, SavedTables};

use crate::JobError;
use crate::checkpoint::{LOOP_STATE, SOURCE_STATE, Segments, State, StoredTables, WATERMARKS_STATE};
use crate::environment::Environment;
use crate::error::in_stage;
use crate::layout::Layout;
use crate::report::Reporter;

/// A source's splits, as a checkpoint keeps them.
#[derive(Serialize, Deserialize)]
pub(crate) struct SourceState<S = StoredSplit> {
    /// The parallelism with which the splits were first listed.
    pub(crate) listed_for: usize,
    pub(crate) splits: Vec<S>,
}

/// The first process works this out and sends it to the others.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Start {
    /// Only the first process needs these.
    #[serde(skip)]
    pub(crate) sources: HashMap<NodeId, SourceState>,
    /// By node and kind.
    pub(super) states: BTreeMap<(NodeId, String), State>,
    pub(super) segments: Segments,
    /// The parts of those states that are one value each, which the first process has read.
    pub(super) values: HashMap<(NodeId, String), Vec<Bytes>>,
    pub(crate) resumed_from: Option<PathBuf>,
    /// By which control reaches writers that are too busy for commands.
    #[serde(skip)]
    pub(crate) job: JobView,
}

impl Start {
    /// Lets this process read the tables.
    pub(crate) fn attach(&self, environment: &Environment) {
        self.segments.attach(environment);
    }

    /// What each subtask of a source, a sink, a loop or a `watermarks` stage saved.
    pub(crate) fn parts(&self, node: &StreamNode, kind: &str) -> Option<&[Bytes]> {
        self.values.get(&(node.id(), kind.to_owned())).map(Vec::as_slice)
    }

    /// What an operator saved. An error from reading it must go through [`unreadable`](Self::unreadable).
    pub(crate) fn tables(&self, node: &StreamNode, kind: &str) -> Option<StoredTables<'_>> {
        self.states.get(&(node.id(), kind.to_owned())).map(|state| StoredTables { segments: &self.segments, state })
    }

    /// The value of each part, for the kinds whose parts are one.
    pub(super) fn read_values(&self, kind: &str, state: &State) -> Result<Option<Vec<Bytes>>, JobError> {
        if ![SOURCE_STATE, SINK_STATE, LOOP_STATE, WATERMARKS_STATE].contains(&kind) {
            return Ok(None);
        }
        let values = StoredTables { segments: &self.segments, state }.values();
        values.map(Some).map_err(|error| self.segments.failure().unwrap_or(JobError::checkpoint(error.to_string())))
    }

    /// Returns whether the stage had no state of this kind yet.
    pub(super) fn add(&mut self, node: NodeId, kind: String, state: State, values: Option<Vec<Bytes>>) -> bool {
        self.values.extend(values.map(|values| ((node, kind.clone()), values)));
        self.states.insert((node, kind), state).is_none()
    }

    pub(super) fn remove(&mut self, node: NodeId) {
        self.states.retain(|(id, _), _| *id != node);
        self.values.retain(|(id, _), _| *id != node);
    }

    /// Gives an operator its share of the saved state, if there is any.
    pub(crate) fn restore(
        &self,
        node: &StreamNode,
        kind: &str,
        operator: &mut dyn Operator,
        subtask: Subtask,
        now: i64,
        reporter: &Reporter,
    ) -> Result<(), JobError> {
        let Some(tables) = self.tables(node, kind) else { return Ok(()) };
        self.restore_from(&tables, node, operator, subtask, now, reporter)
    }

    pub(super) fn restore_from(
        &self,
        tables: &dyn SavedTables,
        node: &StreamNode,
        operator: &mut dyn Operator,
        subtask: Subtask,
        now: i64,
        reporter: &Reporter,
    ) -> Result<(), JobError> {
        let mut ignored_fields = BTreeSet::new();
        let mut saved = state::Tables::Restore(Saved::new(tables, subtask, now, &mut ignored_fields));
        in_stage(node.stage(), || operator.tables(&mut saved)).map_err(|error| self.unreadable(node, error))?;
        for field in ignored_fields {
            let text = format!("{}: its saved state has a field `{field}` that is no longer read", node.stage());
            reporter.warn_once(text.clone(), || text);
        }
        Ok(())
    }

    /// The records that were on their way round a loop, for one subtask of its tail.
    pub(crate) fn loop_records(
        &self,
        tail: &StreamNode,
        layout: &Layout,
        subtask: Subtask,
    ) -> Result<Vec<AnyBatch>, JobError> {
        let (Some(parts), Some(edge)) = (self.parts(tail, LOOP_STATE), layout.graph.in_edges(tail.id()).next()) else {
            return Ok(Vec::new());
        };
        let mut batches = Vec::new();
        let mut read_all = || -> Result<(), CodecError> {
            for part in parts.iter().skip(subtask.index()).step_by(subtask.count()) {
                let mut part = Decoder::new(&part.0);
                while !part.is_empty() {
                    batches.push((edge.record_type().decode)(&mut part)?);
                }
            }
            Ok(())
        };
        in_stage(tail.stage(), || Ok(read_all()?)).map_err(|error| self.unreadable(tail, error))?;
        Ok(batches)
    }

    /// Says whose fault it is that the state of `node` could not be restored: the checkpoint's, or the stage's.
    pub(super) fn unreadable(&self, node: &StreamNode, error: JobError) -> JobError {
        if let Some(failure) = self.segments.failure() {
            return failure;
        }
        let JobError::Stage { stage, error } = error else { return error };
        // Such as a full disk, which is no reason to drop the state.
        if error.is::<std::io::Error>() {
            return JobError::Stage { stage, error };
        }
        let problem = format!(
            "the state of {stage} no longer parses: {error}; mark a new field `#[serde(default)]`, go back to the old \
             type, or start the stage empty with `--drop-state {:?}`",
            node.uid().unwrap_or(node.name())
        );
        JobError::Restore { path: self.resumed_from.clone().unwrap_or_default(), problem }
    }
}
