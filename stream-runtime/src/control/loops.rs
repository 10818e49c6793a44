//! What only a boundary can show of a loop: that it is empty, and how far event time has come inside it.
//!
//! Loops end by such probes and not through timely, so a loop can be checkpointed and stopped after its input has
//! ended, and a bounded branch does not wait for an endless one.

use std::collections::VecDeque;
use std::sync::Arc;

use stream_graph_core::{NodeId, NodeKind};

use super::protocol::{Out, Plan};
use crate::layout::Layout;
use crate::task::{Command, LoopStep, LoopView};

pub(super) struct Loops {
    layout: Arc<Layout>,
    /// One for each cycle of the layout.
    loops: Vec<Loop>,
    period: i64,
    earliest_probe: i64,
    /// Whether event time may have moved since the last boundary began.
    has_news: bool,
}

struct Loop {
    /// The steps towards its end that it has yet to take.
    steps: VecDeque<LoopStep>,
    /// The sources above it that have not ended, and the sinks that have not settled.
    sources: Vec<NodeId>,
    is_timed: bool,
    watermark: i64,
    /// Whether nothing could feed it any more when the last boundary began.
    was_unfed: bool,
    seen: LoopView,
}

impl Loops {
    pub(super) fn new(plan: &Plan) -> Self {
        let layout = &plan.layout;
        let feeds_by_itself =
            |node: &NodeId| layout.graph[*node].kind() == NodeKind::Source || layout.settling_sinks.contains(node);
        let loops = layout.cycles.iter().enumerate().map(|(cycle, nodes)| Loop {
            steps: [LoopStep::End(cycle), LoopStep::Release(cycle)].into(),
            sources: nodes.upstream.iter().copied().filter(feeds_by_itself).collect(),
            is_timed: nodes.members.iter().any(|&member| layout.flows[member].is_in_timed_loop),
            watermark: i64::MIN,
            was_unfed: false,
            seen: LoopView { cycle, has_records: false, watermark: i64::MAX },
        });
        let period = plan.environment.limits.probe_period;
        Self { layout: layout.clone(), loops: loops.collect(), period, earliest_probe: 0, has_news: false }
    }

    pub(super) fn note_news(&mut self) {
        self.has_news = true;
    }

    pub(super) fn note_ended(&mut self, has_ended: impl Fn(NodeId) -> bool) {
        self.loops.iter_mut().for_each(|it| it.sources.retain(|&source| !has_ended(source)));
    }

    /// Whether each has ended, or waits for a source or a sink to.
    pub(super) fn are_at_rest(&self) -> bool {
        !(0..self.loops.len()).any(|cycle| self.is_unfed(cycle))
    }

    /// Whether a cycle has not ended although all that feeds it has.
    fn is_unfed(&self, cycle: usize) -> bool {
        let (cycles, own) = (&self.layout.cycles, &self.loops[cycle]);
        let feeds_it = |other: usize| {
            other != cycle
                && !self.loops[other].steps.is_empty()
                && cycles[other].members.is_subset(&cycles[cycle].upstream)
        };
        !own.steps.is_empty() && own.sources.is_empty() && !(0..cycles.len()).any(feeds_it)
    }

    /// When a boundary could show something new.
    pub(super) fn next_probe(&self) -> Option<i64> {
        let is_of_interest = |cycle: usize| (self.has_news && self.loops[cycle].is_timed) || self.is_unfed(cycle);
        (0..self.loops.len()).any(is_of_interest).then_some(self.earliest_probe)
    }

    pub(super) fn begin_boundary(&mut self) {
        self.has_news = false;
        for cycle in 0..self.loops.len() {
            self.loops[cycle].was_unfed = self.is_unfed(cycle);
            self.loops[cycle].seen = LoopView { cycle, has_records: false, watermark: i64::MAX };
        }
    }

    pub(super) fn observe(&mut self, view: Option<LoopView>) {
        if let Some(view) = view {
            let seen = &mut self.loops[view.cycle].seen;
            seen.has_records |= view.has_records;
            seen.watermark = seen.watermark.min(view.watermark);
        }
    }

    /// All have crossed. Returns the step that a loop is to take towards its end.
    pub(super) fn end_boundary(&mut self, now: i64) -> Option<LoopStep> {
        self.has_news |= self.loops.iter().any(|it| it.seen.has_records);
        let step =
            self.loops.iter_mut().find(|it| it.was_unfed && !it.seen.has_records).and_then(|it| it.steps.pop_front());
        self.has_news |= step.is_some();
        self.earliest_probe = if step.is_some() { now } else { now + self.period };
        step
    }

    /// Lets event time inside each loop move up to the oldest record that is still going round.
    pub(super) fn send_watermarks(&mut self, out: &mut Out<'_>) {
        for (own, cycle) in self.loops.iter_mut().zip(&self.layout.cycles).filter(|(it, _)| it.is_timed) {
            // The end of time is left to the steps, since what it fires may go round again.
            if own.seen.watermark <= own.watermark || own.seen.watermark == i64::MAX {
                continue;
            }
            (own.watermark, self.has_news) = (own.seen.watermark, true);
            let heads =
                cycle.members.iter().filter(|&&node| self.layout.graph[node].kind() == NodeKind::IterationSource);
            for task in heads.flat_map(|&head| self.layout.tasks_of(self.layout.chain_of(head))) {
                out.command(task, Command::LoopWatermark(own.watermark));
            }
        }
    }
}
