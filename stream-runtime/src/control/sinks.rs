//! The checkpoints that are taken for the sake of sinks: because one asks, or so that one can settle.
//!
//! A sink *settles* if its commits give the job more to do, as by rejecting records. It keeps the end of its input to
//! itself until it has committed its last records, and the job does not finish before that.

use std::collections::BTreeSet;
use std::time::Duration;

use stream_graph_core::NodeId;
use stream_operators::Millis;
use stream_operators::operator::CheckpointNeed;

use crate::layout::Layout;

/// Milliseconds from one checkpoint to the next that a sink asks for, unless that sink is full.
const LEAST_REST: i64 = 100;
/// The rest is also so many times as long as the last checkpoint kept the tasks from their records.
const REST_PER_PAUSE: i64 = 4;
const REST_AFTER_FAILURE: i64 = 1_000;

pub(super) struct Sinks {
    need: CheckpointNeed,
    /// What the checkpoint under way will meet, if it succeeds.
    need_in_hand: CheckpointNeed,
    earliest_if_soon: i64,
    earliest_if_now: i64,
    unsettled: BTreeSet<NodeId>,
    /// Those that the boundary under way has shown to be so.
    still_unsettled: BTreeSet<NodeId>,
    settlings_for_stop: usize,
}

impl Sinks {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            need: CheckpointNeed::None,
            need_in_hand: CheckpointNeed::None,
            earliest_if_soon: i64::MIN,
            earliest_if_now: i64::MIN,
            unsettled: layout.settling_sinks.clone(),
            still_unsettled: BTreeSet::new(),
            settlings_for_stop: 0,
        }
    }

    pub(super) fn note_need(&mut self, need: CheckpointNeed) {
        self.need = self.need.max(need);
    }

    pub(super) fn next_checkpoint(&self) -> Option<i64> {
        match self.need {
            CheckpointNeed::None => None,
            CheckpointNeed::Soon => Some(self.earliest_if_soon),
            CheckpointNeed::Now => Some(self.earliest_if_now),
        }
    }

    pub(super) fn observe(&mut self, unsettled: Vec<NodeId>) {
        self.still_unsettled.extend(unsettled);
    }

    /// All have prepared. A task asks before it crosses, so every wish that has been heard is met.
    pub(super) fn note_prepared(&mut self) {
        self.need_in_hand = std::mem::take(&mut self.need);
        self.unsettled = std::mem::take(&mut self.still_unsettled);
    }

    pub(super) fn note_commit(&mut self, pause: Duration, now: i64) {
        self.need_in_hand = CheckpointNeed::None;
        self.earliest_if_soon = now + LEAST_REST.max(Millis::from(pause).get().saturating_mul(REST_PER_PAUSE));
    }

    pub(super) fn note_failure(&mut self, now: i64) {
        self.need = self.need.max(std::mem::take(&mut self.need_in_hand));
        (self.earliest_if_soon, self.earliest_if_now) = (now + REST_AFTER_FAILURE, now + REST_AFTER_FAILURE);
    }

    pub(super) fn has_settled(&self, sink: NodeId) -> bool {
        !self.unsettled.contains(&sink)
    }

    pub(super) fn all_have_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    /// Whether a stop has begun, so that the tasks are not running.
    pub(super) fn are_settling_for_stop(&self) -> bool {
        self.settlings_for_stop > 0
    }

    /// Whether another commit comes before that of the stop. There is one for each sink, as one may feed the next.
    pub(super) fn settle_for_stop(&mut self) -> bool {
        self.settlings_for_stop += 1;
        self.settlings_for_stop <= self.unsettled.len()
    }
}
