//! The operators of one task, as the task drives them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use stream_graph_core::NodeId;
use stream_operators::batch::AnyBatch;
use stream_operators::operator::{CheckpointNeed, Operator, Outcome, Output, Requests, Signal};
use stream_operators::state::{Saving, Tables};

use super::build::Built;
use super::cursor::{Host, Step, Target, call, give_records, give_signal};
use super::outbox::Outbox;
use super::shared::Shared;
use crate::checkpoint::Part;
use crate::metrics::Gauge;

pub(super) struct Chain {
    steps: Vec<Step>,
    /// The steps that work in the background.
    asking: Vec<usize>,
    /// The steps that may ask for a checkpoint.
    sinks: Vec<usize>,
    /// A full sink must still take what is under way, or the checkpoint that it waits for could not be taken.
    pub(super) is_nearing_boundary: bool,
    pub(super) host: Host,
}

impl Chain {
    pub(super) fn new(shared: &Arc<Shared>, Built { steps, stages, senders }: Built, outbox: Outbox) -> Self {
        let is_asking = |step: &&Step| shared.layout.graph[step.place.node].work().timing.in_flight > 0;
        let host = Host {
            shared: shared.clone(),
            outbox,
            stages,
            running: Target::Step(0),
            marker: shared.gauges.marker_of(&steps[0].place.gauge),
            senders,
            failure: None,
            loop_has_drained: false,
        };
        let asking = steps.iter().filter(is_asking).map(|step| step.place.index).collect();
        let sinks = (0..steps.len()).filter(|&step| steps[step].is_sink && shared.has_checkpoints()).collect();
        Self { steps, asking, sinks, is_nearing_boundary: false, host }
    }

    /// Has each origin say what split its records count as.
    pub(super) fn open(&mut self) {
        for index in 0..self.steps.len() {
            if let Some(note) = self.steps[index].place.own_split {
                self.with_output_of(index, |out| out.signal(Signal::Note(note)));
            }
        }
    }

    fn with_output_of(&mut self, step: usize, work: impl FnOnce(&mut dyn Output)) {
        call(&mut self.steps[step..], &mut self.host, |_, out| {
            work(out);
            Ok(())
        });
    }

    /// For a head that emits or warns in the name of the first step.
    pub(super) fn with_head_output(&mut self, work: impl FnOnce(&mut dyn Output)) {
        self.with_output_of(0, work);
    }

    pub(super) fn records(&mut self, input: usize, batch: AnyBatch) {
        give_records(&mut self.steps, &mut self.host, input, batch);
        self.count_requests();
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        give_signal(&mut self.steps, &mut self.host, signal);
    }

    pub(super) fn head_gauge(&self) -> &Gauge {
        &self.steps[0].place.gauge
    }

    /// Whether it may take more input.
    pub(super) fn has_room(&self) -> bool {
        let waits_for_checkpoint = !self.is_nearing_boundary && self.checkpoint_need() == CheckpointNeed::Now;
        self.host.outbox.has_room() && !self.host.halted() && !waits_for_checkpoint
    }

    pub(super) fn checkpoint_need(&self) -> CheckpointNeed {
        self.sinks.iter().map(|&step| self.steps[step].operator.checkpoint_need()).max().unwrap_or_default()
    }

    pub(super) fn unsettled_sinks(&self) -> Vec<NodeId> {
        self.steps.iter().filter(|step| step.operator.is_unsettled()).map(|step| step.place.node).collect()
    }

    fn requests(&self) -> Requests {
        let all = self.asking.iter().map(|&step| self.steps[step].operator.requests());
        all.fold(Requests::default(), |sum, it| Requests { taken: sum.taken + it.taken, done: sum.done + it.done })
    }

    fn count_requests(&mut self) {
        let requests = self.requests();
        self.host.outbox.credit.note_requests(requests);
    }

    pub(super) fn has_requests(&self) -> bool {
        let requests = self.requests();
        requests.done < requests.taken
    }

    /// Passes on the numbers that are not kept up batch by batch.
    pub(super) fn update_gauges(&mut self) {
        for Step { operator, place, .. } in self.steps.iter_mut().filter(|step| !step.is_combiner) {
            if let Some(keys) = operator.keys() {
                place.gauge.set_keys(keys);
            }
            if let Some(timers) = operator.timers() {
                place.gauge.set_timers(timers);
            }
            place.counters.drain(|name, amount| place.gauge.count(name, amount));
        }
        for Step { operator, place, .. } in self.asking.iter().map(|&step| &self.steps[step]) {
            let requests = operator.requests();
            place.gauge.works_in_background.store(requests.done < requests.taken, Relaxed);
        }
    }

    fn call_each(&mut self, mut work: impl FnMut(&mut dyn Operator, &mut dyn Output) -> Outcome) {
        for index in 0..self.steps.len() {
            call(&mut self.steps[index..], &mut self.host, &mut work);
        }
    }

    /// Runs the timers that are due, and takes in what has been done in the background. Returns whether there was any.
    pub(super) fn wake(&mut self) -> bool {
        let now = self.host.shared.now();
        let (is_due, done) = (self.next_wake().is_some_and(|due| due <= now), self.requests().done);
        if is_due || self.has_requests() {
            self.call_each(|operator, out| {
                let Requests { taken, done } = operator.requests();
                if done < taken || operator.next_wake().is_some_and(|due| due <= now) {
                    operator.wake(out)
                } else {
                    Ok(())
                }
            });
            self.count_requests();
        }
        is_due || self.requests().done > done
    }

    pub(super) fn next_wake(&self) -> Option<i64> {
        self.steps.iter().filter_map(|step| step.operator.next_wake()).min()
    }

    /// Has combiners pass on what they hold.
    pub(super) fn end_step(&mut self) {
        for index in 0..self.steps.len() {
            if self.steps[index].is_combiner {
                call(&mut self.steps[index..], &mut self.host, |operator, out| operator.end_step(out));
            }
        }
    }

    /// Has operators pass on what they would rather not save, and sinks what they reject as they prepare.
    pub(super) fn before_snapshot(&mut self, saves_state: bool) {
        self.call_each(|operator, out| {
            if saves_state {
                operator.before_snapshot(out)?;
            }
            operator.prepare_early(out)
        });
        self.end_step();
    }

    /// Has sinks prepare their output, and takes what the tables have for a checkpoint if there is one.
    pub(super) fn snapshot(&mut self, saving: Option<Saving>, subtask: usize) -> Vec<Part> {
        self.call_each(|operator, _| operator.prepare());
        let mut parts = Vec::new();
        for index in 0..self.steps.len() {
            let Some((saving, kind)) = saving.zip(self.steps[index].state_kind.clone()) else { continue };
            let (node, mut tables) = (self.steps[index].place.node, Vec::new());
            call(&mut self.steps[index..], &mut self.host, |it, _| it.tables(&mut Tables::Save(saving, &mut tables)));
            parts.push(Part { node, kind, subtask, tables });
        }
        parts
    }

    /// A table that is in use spills by itself. This reaches those that are not.
    pub(super) fn relieve(&mut self) {
        if self.host.shared.store.is_overdrawn() {
            self.call_each(|operator, _| operator.tables(&mut Tables::Relieve));
        }
    }

    pub(super) fn loop_has_drained(&mut self) {
        self.host.loop_has_drained = true;
        self.signal(Signal::End);
    }

    pub(super) fn commit(&mut self, is_last: bool) {
        self.call_each(|operator, out| operator.commit(is_last, out));
    }
}
