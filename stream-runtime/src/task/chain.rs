//! The operators of a chain, which hand batches down to each other by plain calls.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use stream_graph_core::{NodeId, NodeKind, Stage, StreamEdge, StreamNode};
use stream_operators::batch::{AnyBatch, RecordType};
use stream_operators::codec::{Bytes, Encoder};
use stream_operators::counters::Counters;
use stream_operators::operator::{Operator, OperatorFactory, Outcome, Output, Setup, Signal};
use stream_operators::sink::SINK_STATE;
use stream_operators::window::LateRecords;
use stream_operators::{BoxError, Subtask};

use super::Shared;
use super::exchange::{Exchange, Outgoing};
use crate::JobError;
use crate::checkpoint::Part;
use crate::error::in_stage;
use crate::metrics::{Gauge, Marker};
use crate::start::Start;

/// Each step comes before those that it feeds, so a step and all after it can be borrowed at once.
pub(super) struct Chain {
    steps: Vec<Step>,
    host: Host,
}

struct Step {
    operator: Box<dyn Operator>,
    wiring: Wiring,
    node: NodeId,
    state_kind: Option<String>,
    is_sink: bool,
    is_combiner: bool,
    /// Whether it has ever named a lane that it waits for.
    has_lanes: bool,
}

struct Wiring {
    index: usize,
    node: NodeId,
    links: Vec<Link>,
    rejects: Option<&'static str>,
    counters: Rc<Counters>,
    /// That of its stage. A combiner's work counts towards the stage that it follows.
    gauge: Arc<Gauge>,
    /// Whether records come into its stage here, and whether they leave it.
    is_entry: bool,
    is_exit: bool,
}

struct Link {
    /// The side output that it reads, with the type that it expects.
    tag: Option<(&'static str, RecordType)>,
    to: Target,
    leaves_loop: bool,
}

#[derive(Clone, Copy)]
enum Target {
    Step(usize),
    Wire(usize),
}

/// All of a chain but its steps.
struct Host {
    shared: Arc<Shared>,
    exchanges: Vec<Exchange>,
    outgoing: Vec<Outgoing>,
    tick: u64,
    /// The stage of each step.
    stages: Vec<Stage>,
    /// Whose code is running. A panic leaves it pointing at the culprit.
    running: Target,
    marker: Arc<Marker>,
    /// For each port, the position of the stage that sends on it.
    senders: Vec<usize>,
    failure: Option<JobError>,
    /// Until it has, the end of the input stays inside the chain's loop.
    loop_has_drained: bool,
}

/// The step of a node that has none of its own, such as a source, so that its links have somewhere to start.
struct PassOn;

impl Operator for PassOn {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        out.records(batch);
        Ok(())
    }
}

struct Builder<'a> {
    shared: &'a Arc<Shared>,
    start: &'a Start,
    subtask: Subtask,
    waker: &'a Waker,
    steps: Vec<Step>,
    stages: Vec<Stage>,
}

impl Builder<'_> {
    /// Adds a step for `node` and returns its index.
    fn add(
        &mut self,
        node: &StreamNode,
        factory: Option<&OperatorFactory>,
        gauge: &Arc<Gauge>,
    ) -> Result<usize, JobError> {
        let setup = Setup {
            subtask: self.subtask,
            buffer_timeout: node.buffer_timeout(),
            waker: self.waker.clone(),
            stall_warning: self.shared.layout.graph.settings().stall_warning,
            shares_progress: self.shared.flows[&node.id()].shares_one_split,
            furthest_watermark: self.shared.furthest_watermark.clone(),
            counters: Default::default(),
        };
        let mut operator = in_stage(node.stage(), || factory.map_or(Ok(Box::new(PassOn) as _), |it| it.make(&setup)))?;
        let state_kind = factory.and_then(OperatorFactory::state_kind);
        if let Some(kind) = state_kind.filter(|kind| *kind != SINK_STATE) {
            self.start.restore(node, kind, &mut *operator, self.subtask, self.shared)?;
        }
        let index = self.steps.len();
        self.steps.push(Step {
            operator,
            wiring: Wiring {
                index,
                node: node.id(),
                links: Vec::new(),
                rejects: node.work().rejects,
                counters: setup.counters,
                gauge: gauge.clone(),
                is_entry: false,
                is_exit: false,
            },
            node: node.id(),
            state_kind: state_kind.map(str::to_owned),
            is_sink: node.kind() == NodeKind::Sink,
            is_combiner: false,
            has_lanes: false,
        });
        self.stages.push(node.stage().clone());
        Ok(index)
    }

    fn link(&mut self, from: usize, edge: Option<&StreamEdge>, to: Target) {
        let tag = edge.and_then(|edge| Some((edge.output_tag()?, edge.record_type())));
        let cycle_of = |node| self.shared.layout.cycle_of(node);
        let leaves_loop =
            edge.is_some_and(|it| cycle_of(it.source()).is_some_and(|own| cycle_of(it.target()) != Some(own)));
        self.steps[from].wiring.links.push(Link { tag, to, leaves_loop });
    }
}

impl Chain {
    pub(super) fn new(
        shared: &Arc<Shared>,
        start: &Start,
        chain: usize,
        subtask: Subtask,
        waker: &Waker,
    ) -> Result<Self, JobError> {
        let (layout, plan) = (&shared.layout, &shared.layout.chains[chain]);
        let mut builder = Builder { shared, start, subtask, waker, steps: Vec::new(), stages: Vec::new() };
        let mut last_step = HashMap::new();
        for &id in &plan.nodes {
            let (node, first) = (&layout.graph[id], builder.steps.len());
            let gauge = shared.gauges.of(id, subtask.index());
            gauge.begin_attempt(shared.flows[&id].shares_one_split);
            let mut last = builder.add(node, node.work().steps.first(), gauge)?;
            for factory in node.work().steps.iter().skip(1) {
                builder.link(last, None, Target::Step(last + 1));
                last = builder.add(node, Some(factory), gauge)?;
            }
            builder.steps[first].wiring.is_entry = true;
            builder.steps[last].wiring.is_exit = true;
            if let Some(edge) = layout.graph.in_edges(id).next().filter(|_| first > 0) {
                builder.link(last_step[&edge.source()], Some(edge), Target::Step(first));
            }
            last_step.insert(id, last);
        }
        let (mut exchanges, mut senders) = (Vec::new(), Vec::new());
        for (port, wire) in plan.outputs.iter().map(|&wire| &layout.wires[wire]).enumerate() {
            let (from, edge) =
                if wire.is_feedback { (0, None) } else { (last_step[&wire.edge.source()], Some(&wire.edge)) };
            let (mut to, gauge) = (Target::Wire(port), builder.steps[from].wiring.gauge.clone());
            senders.push(gauge.position);
            if let Some(combiner) = &layout.head(wire.to).work().combiner {
                let step = builder.add(layout.head(wire.to), Some(combiner), &gauge)?;
                builder.steps[step].is_combiner = true;
                builder.link(step, None, std::mem::replace(&mut to, Target::Step(step)));
            }
            builder.link(from, edge, to);
            exchanges.push(Exchange::new(port, wire, layout.targets(wire, subtask.index())));
        }
        let Builder { steps, stages, .. } = builder;
        let marker = shared.gauges.marker_of(&steps[0].wiring.gauge);
        let (shared, running) = (shared.clone(), Target::Step(0));
        Ok(Self {
            steps,
            host: Host {
                shared,
                exchanges,
                outgoing: Vec::new(),
                tick: 0,
                stages,
                running,
                marker,
                senders,
                failure: None,
                loop_has_drained: false,
            },
        })
    }

    /// The output of the chain's first step, for a head that does that step's work.
    pub(super) fn head_output(&mut self) -> impl Output {
        let (head, rest) = self.steps.split_at_mut(1);
        Cursor { wiring: &head[0].wiring, rest, host: &mut self.host }
    }

    pub(super) fn records(&mut self, input: usize, batch: AnyBatch) {
        give_records(&mut self.steps, &mut self.host, input, batch);
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        give_signal(&mut self.steps, &mut self.host, signal);
    }

    pub(super) fn head_gauge(&self) -> &Gauge {
        &self.steps[0].wiring.gauge
    }

    /// Tells the sampler that the thread works for the stage that sends on this port, or with none for the head.
    /// Returns what to give to [`unmark`](Self::unmark).
    pub(super) fn mark(&self, port: Option<usize>) -> usize {
        self.host.marker.replace(port.map_or(self.head_gauge().position, |port| self.host.senders[port]))
    }

    pub(super) fn unmark(&self, caller: usize) {
        self.host.marker.replace(caller);
    }

    /// Passes on the numbers that are not kept up batch by batch.
    pub(super) fn update_gauges(&mut self) {
        for Step { operator, wiring, has_lanes, .. } in self.steps.iter_mut().filter(|step| !step.is_combiner) {
            let (gauge, lane) = (&wiring.gauge, operator.slowest_lane());
            operator.keys().into_iter().for_each(|keys| gauge.set_keys(keys));
            wiring.counters.drain(|name, amount| gauge.count(name, amount));
            *has_lanes |= lane.is_some();
            if *has_lanes {
                gauge.set_slowest_input(lane);
            }
            if wiring.is_exit {
                gauge.works_in_background.store(operator.held_tick().is_some(), Relaxed);
            }
        }
    }

    fn call_each(&mut self, mut work: impl FnMut(&mut dyn Operator, &mut dyn Output) -> Outcome) {
        for index in 0..self.steps.len() {
            call(&mut self.steps[index..], &mut self.host, &mut work);
        }
    }

    pub(super) fn wake(&mut self) {
        let now = self.host.shared.now();
        self.call_each(|operator, out| {
            let is_due = operator.held_tick().is_some() || operator.next_wake().is_some_and(|due| due <= now);
            if is_due { operator.wake(out) } else { Ok(()) }
        });
    }

    pub(super) fn next_wake(&self) -> Option<i64> {
        self.steps.iter().filter_map(|step| step.operator.next_wake()).min()
    }

    pub(super) fn held_tick(&self) -> Option<u64> {
        self.steps.iter().filter_map(|step| step.operator.held_tick()).min()
    }

    pub(super) fn snapshot(&mut self, with_state: bool) -> Vec<Part> {
        if with_state {
            self.call_each(|operator, out| operator.before_snapshot(out));
        }
        let mut parts = Vec::new();
        for index in 0..self.steps.len() {
            let Step { node, is_sink, .. } = self.steps[index];
            let (kind, mut state) = (self.steps[index].state_kind.clone().filter(|_| with_state), Encoder::default());
            if is_sink || kind.is_some() {
                call(&mut self.steps[index..], &mut self.host, |operator, _| operator.snapshot(&mut state));
            }
            parts.extend(kind.map(|kind| Part { node, kind, bytes: Bytes(state.into_bytes()) }));
        }
        parts
    }

    pub(super) fn loop_has_drained(&mut self) {
        self.host.loop_has_drained = true;
        self.signal(Signal::End);
    }

    pub(super) fn commit(&mut self) {
        self.call_each(|operator, _| operator.commit());
    }

    pub(super) fn take_outgoing(&mut self) -> Vec<Outgoing> {
        self.host.seal();
        std::mem::take(&mut self.host.outgoing)
    }

    pub(super) fn fail(&mut self, error: BoxError) {
        self.host.fail(error);
    }

    pub(super) fn take_failure(&mut self) -> Option<JobError> {
        self.host.failure.take()
    }

    pub(super) fn blame_for_panic(&self, message: String) -> JobError {
        JobError::Panic { stage: self.host.culprit(), message }
    }
}

/// Runs `work` on the first of `steps`, whose output may call the others.
fn call(steps: &mut [Step], host: &mut Host, work: impl FnOnce(&mut dyn Operator, &mut dyn Output) -> Outcome) {
    let Some((Step { operator, wiring, .. }, rest)) = steps.split_first_mut() else { return };
    let caller = host.marker.replace(wiring.gauge.position);
    host.as_part_of(Target::Step(wiring.index), |host| work(&mut **operator, &mut Cursor { wiring, rest, host }));
    host.marker.replace(caller);
}

fn give_records(steps: &mut [Step], host: &mut Host, input: usize, batch: AnyBatch) {
    if steps[0].wiring.is_entry {
        steps[0].wiring.gauge.records_in.add(batch.len() as u64);
    }
    call(steps, host, |operator, out| operator.records(input, batch, out));
}

fn give_signal(steps: &mut [Step], host: &mut Host, signal: Signal) {
    if steps[0].is_sink {
        steps[0].wiring.gauge.note(&signal);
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

    fn halted(&self) -> bool {
        self.failure.is_some() || self.shared.halted.load(Relaxed)
    }

    fn culprit(&self) -> Stage {
        match self.running {
            Target::Step(step) => &self.stages[step],
            Target::Wire(port) => self.exchanges[port].stage().unwrap_or(&self.stages[0]),
        }
        .clone()
    }

    fn fail(&mut self, error: BoxError) {
        if self.failure.is_none() {
            self.failure = Some(JobError::Stage { stage: self.culprit(), error });
        }
    }

    fn seal(&mut self) {
        self.exchanges.iter_mut().for_each(|exchange| exchange.seal(self.tick, &mut self.outgoing));
    }
}

/// The output of one step.
struct Cursor<'a> {
    wiring: &'a Wiring,
    /// The steps after it.
    rest: &'a mut [Step],
    host: &'a mut Host,
}

impl Cursor<'_> {
    fn send(&mut self, tag: Option<&str>, batch: AnyBatch) {
        if batch.is_empty() {
            return;
        }
        if self.wiring.is_exit || tag.is_some() {
            self.wiring.gauge.records_out.add(batch.len() as u64);
        }
        let mut readers = self.wiring.links.iter().filter(|link| link.tag.map(|(name, _)| name) == tag).peekable();
        while let Some(link) = readers.next() {
            if readers.peek().is_none() {
                return self.deliver(link, batch);
            }
            self.deliver(link, batch.clone());
        }
    }

    fn deliver(&mut self, link: &Link, batch: AnyBatch) {
        if let Some((tag, expected)) = link.tag.filter(|(_, expected)| expected.id != batch.record_type().id) {
            let (first, second) = (expected.name, batch.record_type().name);
            return self.host.fail(stream_graph_core::GraphErrorKind::side_output_types(tag, first, second).into());
        }
        match link.to {
            Target::Step(step) => give_records(&mut self.rest[step - self.wiring.index - 1..], self.host, 0, batch),
            Target::Wire(port) => self.host.as_part_of(link.to, |host| {
                host.shared.sent.fetch_add(batch.len() as u64, Relaxed);
                host.exchanges[port].records(batch)
            }),
        }
    }
}

impl Output for Cursor<'_> {
    fn records(&mut self, batch: AnyBatch) {
        self.send(None, batch);
    }

    fn side_records(&mut self, tag: &'static str, batch: AnyBatch) {
        if !self.wiring.links.iter().any(|link| link.tag.is_some_and(|(name, _)| name == tag)) {
            return self.host.fail(stream_graph_core::GraphErrorKind::emitted_to_unread(tag).into());
        }
        if self.wiring.rejects == Some(tag) {
            self.wiring.gauge.rejected_records.add(batch.len() as u64);
        }
        self.send(Some(tag), batch);
    }

    fn signal(&mut self, signal: Signal) {
        if self.wiring.is_exit {
            self.wiring.gauge.note(&signal);
        }
        let stays_inside = signal == Signal::End && !self.host.loop_has_drained;
        for link in self.wiring.links.iter().filter(|link| !(link.leaves_loop && stays_inside)) {
            match link.to {
                Target::Step(step) => {
                    give_signal(&mut self.rest[step - self.wiring.index - 1..], self.host, signal.clone())
                }
                Target::Wire(port) => self.host.exchanges[port].signal(&signal),
            }
        }
    }

    fn now(&self) -> i64 {
        self.host.shared.now()
    }

    fn halted(&self) -> bool {
        self.host.halted()
    }

    fn tick(&self) -> u64 {
        self.host.tick
    }

    fn set_tick(&mut self, tick: u64) {
        if tick != self.host.tick {
            self.host.seal();
            self.host.tick = tick;
        }
    }

    fn late(&mut self, late: LateRecords) -> Outcome {
        self.wiring.gauge.late_records.add(late.unused);
        if let Some(text) = crate::late::judge(&self.host.shared.layout.graph, self.wiring.node, late, None)? {
            self.warn("late", text);
        }
        Ok(())
    }

    fn counters(&self) -> &Counters {
        &self.wiring.counters
    }

    fn warn(&mut self, topic: &'static str, text: String) {
        let stage = &self.host.stages[self.wiring.index];
        self.host.shared.reporter.warn_once(format!("{stage} {topic}"), || format!("{stage}: {text}"));
    }
}
