//! Each source's splits and each stage's state, as tasks and control take them up.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_graph_core::{NodeId, StreamNode};
use stream_operators::Subtask;
use stream_operators::batch::AnyBatch;
use stream_operators::codec::{Bytes, CodecError};
use stream_operators::operator::Operator;
use stream_operators::saved::Saved;
use stream_operators::source::StoredSplit;

use crate::JobError;
use crate::checkpoint::LOOP_STATE;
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
    /// The parts of all subtasks, by node and kind.
    pub(super) states: HashMap<(NodeId, String), Vec<Bytes>>,
    pub(crate) resumed_from: Option<PathBuf>,
}

impl Start {
    pub(crate) fn parts(&self, node: &StreamNode, kind: &str) -> Option<&[Bytes]> {
        self.states.get(&(node.id(), kind.to_owned())).map(Vec::as_slice)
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
        let Some(parts) = self.parts(node, kind) else { return Ok(()) };
        let mut saved = Saved::new(parts, subtask, now);
        in_stage(node.stage(), || operator.restore(&mut saved)).map_err(|error| self.unreadable(node, error))?;
        for field in saved.into_ignored_fields() {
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
            Saved::new(parts, subtask, 0).each_part(|part, share| {
                while share.takes_part() && !part.is_empty() {
                    batches.push((edge.record_type().decode)(part)?);
                }
                Ok(())
            })
        };
        in_stage(tail.stage(), || Ok(read_all()?)).map_err(|error| self.unreadable(tail, error))?;
        Ok(batches)
    }

    pub(super) fn unreadable(&self, node: &StreamNode, error: JobError) -> JobError {
        let JobError::Stage { stage, error } = error else { return error };
        let problem = format!(
            "the state of {stage} no longer parses: {error}; mark a new field `#[serde(default)]`, go back to the old \
             type, or start the stage empty with `--drop-state {:?}`",
            node.uid().unwrap_or(node.name())
        );
        JobError::Restore { path: self.resumed_from.clone().unwrap_or_default(), problem }
    }
}
