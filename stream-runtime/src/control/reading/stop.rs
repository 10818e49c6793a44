//! How reading ends when the job is asked to stop.
//!
//! Each source is first *sealed*, so that it accepts no more records. Those that hold records which they could not give
//! again are then read until they are empty. After that the job stops, or drains by ending its input where it stands.

use std::sync::Arc;

use stream_graph_core::NodeId;
use stream_operators::source::AnySource;

use super::{Reading, Source, Stop};
use crate::control::protocol::{Done, Event, Out};
use crate::error::in_stage;

impl Reading {
    pub(in crate::control) fn stop(&mut self, out: &mut Out<'_>) {
        if !matches!(self.stop, Stop::NotAsked) {
            return;
        }
        self.stop = Stop::Sealing;
        let layout = self.plan.layout.clone();
        let sources: Vec<_> = self.sources.iter().map(|(id, it)| (*id, it.source.clone())).collect();
        let seal = move |(id, source): (NodeId, Arc<dyn AnySource>)| {
            in_stage(layout.graph[id].stage(), || Ok(source.seal().then_some(id))).transpose()
        };
        out.chore(false, move || Event::Done(Done::Sealed(sources.into_iter().filter_map(seal).collect())));
    }

    pub(in crate::control) fn empty(&mut self, sources: Vec<NodeId>) {
        self.stop = Stop::Emptying(sources);
    }

    /// Whether a stop has to wait for a source that cannot be read yet. Until it can, the others go on.
    fn stop_is_held_up(&self) -> bool {
        let must_wait = |source: &Source| source.is_held || !source.enumerator.is_in_last_phase();
        matches!(&self.stop, Stop::Emptying(sources) if sources.iter().any(|it| must_wait(&self.sources[it])))
    }

    pub(in crate::control) fn may_stop(&self) -> bool {
        let is_empty = |source: &NodeId| self.sources[source].turns.has_nothing_to_read();
        !self.stop_is_held_up() && matches!(&self.stop, Stop::Emptying(sources) if sources.iter().all(is_empty))
    }

    /// Whether every turn that was granted has been read.
    pub(in crate::control) fn is_at_rest(&self) -> bool {
        self.sources.values().all(|source| (0..source.relays.len()).all(|subtask| !source.turns.is_reading(subtask)))
    }

    pub(in crate::control) fn drain(&mut self) {
        self.stop = Stop::Draining;
    }

    pub(in crate::control) fn is_draining(&self) -> bool {
        matches!(self.stop, Stop::Draining)
    }

    pub(super) fn is_stopping(&self) -> bool {
        !matches!(self.stop, Stop::NotAsked) && !self.stop_is_held_up()
    }

    /// When the next of a source's splits is to count as ended.
    ///
    /// A stop closes channels, and Ctrl-C also kills the program that feeds a pipe. That is not the end of the input,
    /// and must fire no window. Only a stop that waits for history or rules lets those end.
    pub(super) fn next_end(&self, source: &Source) -> Option<i64> {
        let ending = source.ending.front()?;
        let is_awaited = self.stop_is_held_up() && source.turns.is_sure_to_end(ending.counts_as);
        (matches!(self.stop, Stop::NotAsked) || is_awaited).then_some(ending.due)
    }
}
