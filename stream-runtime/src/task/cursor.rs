//! How the operators of a chain hand batches down to each other, by plain calls.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use stream_graph_core::{GraphErrorKind, NodeId, Stage};
use stream_operators::BoxError;
use stream_operators::batch::{AnyBatch, RecordType};
use stream_operators::counters::Counters;
use stream_operators::note::{Note, Topic};
use stream_operators::operator::{Operator, Outcome, Output, Signal};
use stream_operators::window::LateRecords;

use super::exchange::Ends;
use super::outbox::Outbox;
use super::shared::Shared;
use crate::JobError;
use crate::late::judge;
use crate::metrics::{Gauge, Marker};

/// One operator of a chain. Each comes before those that it feeds, so it and all after it can be borrowed at once.
pub(super) struct Step {
    pub(super) operator: Box<dyn Operator>,
    pub(super) place: Place,
    pub(super) state_kind: Option<String>,
    pub(super) is_sink: bool,
    pub(super) is_combiner: bool,
}

/// Where a step stands in its chain.
pub(super) struct Place {
    pub(super) index: usize,
    pub(super) node: NodeId,
    pub(super) outlets: Vec<Outlet>,
    pub(super) rejects: Option<&'static str>,
    pub(super) counters: Rc<Counters>,
    /// That of its stage, or of the stage that a combiner follows.
    pub(super) gauge: Arc<Gauge>,
    /// The position of the stage whose code it runs.
    pub(super) busy_as: usize,
    /// Whether records come into its stage here, and whether they leave it.
    pub(super) is_entry: bool,
    pub(super) is_exit: bool,
    /// The split that its output counts as, if it is an origin.
    pub(super) own_split: Option<Note>,
}

/// One reader of a step.
pub(super) struct Outlet {
    /// The side output that it reads, with the type that it expects.
    pub(super) tag: Option<(&'static str, RecordType)>,
    pub(super) to: Target,
    pub(super) leaves_loop: bool,
    /// `None` if it takes all notes.
    pub(super) notes: Option<Notes>,
}

/// The notes that something down an edge wants.
pub(super) struct Notes {
    pub(super) topics: Vec<Topic>,
    pub(super) splits: bool,
    pub(super) blocks: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Step(usize),
    Port(usize),
}

/// All of a chain but its steps.
pub(super) struct Host {
    pub(super) shared: Arc<Shared>,
    pub(super) outbox: Outbox,
    /// The stage of each step.
    pub(super) stages: Vec<Stage>,
    /// Whose code is running. A panic leaves it pointing at the culprit.
    pub(super) running: Target,
    pub(super) marker: Arc<Marker>,
    /// For each port, the step that sends on it and the position of that step's stage.
    pub(super) senders: Vec<(usize, usize)>,
    pub(super) failure: Option<JobError>,
    /// Until it has, the end of the input stays inside the chain's loop.
    pub(super) loop_has_drained: bool,
}

/// Runs `work` on the first of `steps`, whose output may call the others.
pub(super) fn call(
    steps: &mut [Step],
    host: &mut Host,
    work: impl FnOnce(&mut dyn Operator, &mut dyn Output) -> Outcome,
) {
    let Some((Step { operator, place, .. }, rest)) = steps.split_first_mut() else { return };
    let caller = host.marker.replace(place.busy_as);
    host.as_part_of(Target::Step(place.index), |host| work(&mut **operator, &mut Cursor { place, rest, host }));
    host.marker.replace(caller);
}

pub(super) fn give_records(steps: &mut [Step], host: &mut Host, input: usize, batch: AnyBatch) {
    if steps[0].place.is_entry {
        steps[0].place.gauge.records_in.add(batch.len() as u64);
    }
    call(steps, host, |operator, out| operator.records(input, batch, out));
}

pub(super) fn give_signal(steps: &mut [Step], host: &mut Host, signal: Signal) {
    if steps[0].is_sink {
        steps[0].place.gauge.note(signal);
    }
    call(steps, host, |operator, out| operator.signal(signal, out));
}

impl Host {
    fn as_part_of(&mut self, target: Target, work: impl FnOnce(&mut Self) -> Outcome) {
        if self.halted() {
            return;
        }
        let caller = std::mem::replace(&mut self.running, target);
        if let Err(error) = work(self) {
            self.fail(error);
        }
        self.running = caller;
    }

    pub(super) fn halted(&self) -> bool {
        self.failure.is_some() || self.shared.halted.load(Relaxed)
    }

    pub(super) fn culprit(&self) -> Stage {
        match self.running {
            Target::Step(step) => &self.stages[step],
            Target::Port(port) => self.outbox.router(port).unwrap_or(&self.stages[0]),
        }
        .clone()
    }

    pub(super) fn fail(&mut self, error: BoxError) {
        if self.failure.is_none() {
            self.failure = Some(JobError::Stage { stage: self.culprit(), error });
        }
    }

    /// Sends all that has been gathered. Encoding it is the work, and may be the fault, of the stage that made it.
    pub(super) fn send(&mut self, ends: Ends) {
        for port in 0..self.outbox.ports() {
            let (step, position) = self.senders[port];
            let caller = self.marker.replace(position);
            self.as_part_of(Target::Step(step), |host| host.outbox.send(port, ends));
            self.marker.replace(caller);
        }
    }

    #[cold]
    fn send_and_wait(&mut self) {
        self.send(Ends::Nothing);
        if !self.halted() {
            let caller = self.marker.replace(Marker::NO_STAGE);
            self.outbox.wait_for_receivers();
            self.marker.replace(caller);
        }
    }
}

impl Notes {
    fn has(&self, note: Note) -> bool {
        match note {
            Note::Split { .. } => self.splits,
            Note::Relay(topic, _) => self.topics.contains(&topic),
            Note::BlockBegins(_) | Note::BlockEnds => self.blocks,
        }
    }
}

/// The output of one step.
struct Cursor<'a> {
    place: &'a Place,
    /// The steps after it.
    rest: &'a mut [Step],
    host: &'a mut Host,
}

impl Cursor<'_> {
    fn send(&mut self, tag: Option<&str>, batch: AnyBatch) {
        if batch.is_empty() {
            return;
        }
        if self.place.is_exit || tag.is_some() {
            self.place.gauge.records_out.add(batch.len() as u64);
        }
        let mut readers = self.place.outlets.iter().filter(|it| it.tag.map(|(name, _)| name) == tag).peekable();
        while let Some(outlet) = readers.next() {
            if readers.peek().is_none() {
                return self.deliver(outlet, batch);
            }
            self.deliver(outlet, batch.clone());
        }
    }

    fn deliver(&mut self, outlet: &Outlet, batch: AnyBatch) {
        if let Some((tag, expected)) = outlet.tag.filter(|(_, expected)| expected.id != batch.record_type().id) {
            let (first, second) = (expected.name, batch.record_type().name);
            return self.host.fail(GraphErrorKind::side_output_types(tag, first, second).into());
        }
        match outlet.to {
            Target::Step(step) => give_records(&mut self.rest[step - self.place.index - 1..], self.host, 0, batch),
            Target::Port(port) => {
                self.host.as_part_of(outlet.to, |host| host.outbox.records(port, batch));
                if self.host.outbox.is_overdrawn(port) {
                    self.host.send_and_wait();
                }
            }
        }
    }
}

impl Output for Cursor<'_> {
    fn records(&mut self, batch: AnyBatch) {
        self.send(None, batch);
    }

    fn side_records(&mut self, tag: &'static str, batch: AnyBatch) {
        if !self.place.outlets.iter().any(|outlet| outlet.tag.is_some_and(|(name, _)| name == tag)) {
            return self.host.fail(GraphErrorKind::emitted_to_unread(tag).into());
        }
        if self.place.rejects == Some(tag) {
            self.place.gauge.rejected_records.add(batch.len() as u64);
        }
        self.send(Some(tag), batch);
    }

    fn signal(&mut self, mut signal: Signal) {
        if self.place.is_exit {
            self.place.gauge.note(signal);
        }
        if let (Signal::Note(Note::Split { .. }), Some(own)) = (signal, self.place.own_split) {
            signal = Signal::Note(own);
        }
        for outlet in &self.place.outlets {
            let passes = match signal {
                Signal::End => !outlet.leaves_loop || self.host.loop_has_drained,
                Signal::Note(note) => outlet.notes.as_ref().is_none_or(|notes| notes.has(note)),
                Signal::Watermark(_) | Signal::RulesAreIn => true,
            };
            match outlet.to {
                _ if !passes => {}
                Target::Step(step) => give_signal(&mut self.rest[step - self.place.index - 1..], self.host, signal),
                Target::Port(port) => self.host.outbox.signal(port, signal),
            }
        }
    }

    fn now(&self) -> i64 {
        self.host.shared.now()
    }

    fn halted(&self) -> bool {
        self.host.halted()
    }

    fn late(&mut self, late: LateRecords) -> Outcome {
        self.place.gauge.late_records.add(late.unused);
        let shared = &self.host.shared;
        if let Some(text) = judge(&shared.layout.graph, self.place.node, late, &|stamper| shared.disorder_at(stamper))?
        {
            self.warn("late", text);
        }
        Ok(())
    }

    fn count_combined(&mut self, records: u64) {
        self.place.gauge.records_in.add(records);
    }

    fn counters(&self) -> &Counters {
        &self.place.counters
    }

    fn warn(&mut self, topic: &str, text: String) {
        let stage = &self.host.stages[self.place.index];
        self.host.shared.reporter.warn_once(format!("{stage} {topic}"), || format!("{stage}: {text}"));
    }
}
