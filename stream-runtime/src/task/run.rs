//! A task's step: commands, then input, then timers, then the boundary if it is due.
//!
//! At a boundary, sources stop reading and loops stop feeding back. Every other task crosses once all its senders have,
//! and no task does anything more until all have crossed. So nothing is under way when state is saved.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Waker;

use stream_graph_core::NodeId;
use stream_graph_core::work::Role;
use stream_operators::batch::{AnyBatch, NO_TIME};
use stream_operators::codec::Encoder;
use stream_operators::operator::{CheckpointNeed, Outcome, Signal};
use stream_operators::state::Saving;
use stream_operators::{BoxError, Subtask};

use super::build::build;
use super::chain::Chain;
use super::credit::SLOW;
use super::exchange::Ends;
use super::inbox::Inbox;
use super::inputs::Inputs;
use super::mail::{Element, Mailbox, Post};
use super::outbox::Outbox;
use super::protocol::{Command, Crossing, LoopStep, LoopView, Pause, Report};
use super::readers::Readers;
use super::shared::Shared;
use super::source::{Effort, Order, SourceHead};
use super::stamper::Newsletter;
use crate::JobError;
use crate::checkpoint::{LOOP_STATE, Part};
use crate::error::panic_message;
use crate::layout::TaskId;
use crate::metrics::Marker;
use crate::start::Start;

pub(crate) struct Task {
    shared: Arc<Shared>,
    id: TaskId,
    node: NodeId,
    mailbox: Rc<Mailbox>,
    inbox: Inbox,
    head: Head,
    chain: Chain,
    news: Newsletter,
    epoch: Epoch,
    /// What control has heard of its sinks' need since they last prepared.
    reported_need: CheckpointNeed,
    /// How many senders it has, and how many of them have crossed the boundary.
    senders: usize,
    senders_crossed: usize,
}

enum Head {
    Source(Box<SourceHead>),
    Inputs(Box<Inputs>),
    /// The tail of a loop, with the records that are yet to go round again.
    LoopTail(VecDeque<AnyBatch>),
}

#[derive(Clone, Copy)]
enum Epoch {
    Running,
    Ending(Pause),
    Crossed,
}

impl Task {
    /// Opens the subtask's operators and gives them their state. `waker` asks for a [`step`](Self::step).
    pub(crate) fn new(
        shared: &Arc<Shared>,
        start: &Start,
        id: TaskId,
        (post, mailbox): (Weak<dyn Post>, Rc<Mailbox>),
        waker: &Waker,
    ) -> Result<Self, JobError> {
        let (node, news) = (shared.layout.head(id.chain), Newsletter::default());
        let inputs = Inputs::new(shared, id, news.clone());
        let senders = inputs.sender_count();
        let head = match &node.work().role {
            Role::Source(source) => {
                let (readers, is_stamper) =
                    (Readers::new(source.clone(), shared, id), shared.layout.flows[node.id()].is_stamper);
                Head::Source(Box::new(SourceHead::new(readers, is_stamper, news.clone())))
            }
            Role::LoopTail(_) => {
                let subtask = Subtask::new(id.subtask, node.parallelism());
                Head::LoopTail(start.loop_records(node, &shared.layout, subtask)?.into())
            }
            _ => Head::Inputs(Box::new(inputs)),
        };
        let outbox = Outbox::new(shared, id, post, mailbox.clone());
        let chain = Chain::new(shared, build(shared, start, id, waker, &news)?, outbox);
        let (shared, node, inbox, epoch) = (shared.clone(), node.id(), Inbox::default(), Epoch::Running);
        let mut task = Self {
            shared,
            id,
            node,
            mailbox,
            inbox,
            head,
            chain,
            news,
            epoch,
            reported_need: CheckpointNeed::None,
            senders,
            senders_crossed: 0,
        };
        task.guarded(|task| {
            task.chain.open();
            if let Head::Inputs(inputs) = &task.head {
                inputs.open(&mut task.chain);
            }
            Ok(true)
        })?;
        task.report(Report::Opened);
        Ok(task)
    }

    /// Does a bounded amount of what can be done. Returns whether there was anything.
    pub(crate) fn step(&mut self) -> Result<bool, JobError> {
        self.guarded(Self::work)
    }

    /// When, by the clock, it wants a step although it has had no mail.
    pub(crate) fn next_wake(&self) -> Option<i64> {
        let warning = if let Head::Inputs(inputs) = &self.head { inputs.next_warning() } else { None };
        self.chain.next_wake().into_iter().chain(warning).min().filter(|_| !matches!(self.epoch, Epoch::Crossed))
    }

    /// Whether it waits for work in the background, which will wake it.
    pub(crate) fn has_requests(&self) -> bool {
        self.chain.has_requests()
    }

    /// Every call into the user's code goes through here, so that a failure has a stage to blame.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<bool, BoxError>) -> Result<bool, JobError> {
        let caller = self.chain.host.marker.replace(self.chain.head_gauge().position);
        let result = catch_unwind(AssertUnwindSafe(|| work(self)));
        let host = &mut self.chain.host;
        host.marker.replace(caller);
        let result =
            result.map_err(|panic| JobError::Panic { stage: host.culprit(), message: panic_message(&*panic) })?;
        let did_work = result.unwrap_or_else(|error| {
            host.fail(error);
            false
        });
        host.failure.take().map_or(Ok(did_work), Err)
    }

    /// Nothing is reported once a stage has failed, since its last calls were never made.
    fn report(&self, report: Report) {
        if !self.chain.host.halted() {
            // Waiting for control is no stage's work. With many threads, it would make a chain's first stage seem slow.
            let stage = self.chain.host.marker.replace(Marker::NO_STAGE);
            (self.shared.uplink)(self.id, report);
            self.chain.host.marker.replace(stage);
        }
    }

    fn work(&mut self) -> Result<bool, BoxError> {
        let began = self.shared.ticks();
        self.chain.host.outbox.take_receipts();
        self.chain.host.outbox.credit.learn(began);
        let obeyed = self.obey()?;
        if matches!(self.epoch, Epoch::Crossed) {
            return Ok(obeyed);
        }
        self.chain.relieve();
        let effort = self.take_input(began)?;
        let did_work = self.chain.wake() | effort.did_work | obeyed;
        if let Head::Inputs(inputs) = &mut self.head {
            inputs.warn_if_due(&mut self.chain);
        }
        let did_work = self.inbox.send_receipts(&self.chain.host.outbox) || did_work;
        if did_work {
            self.end_step(began, &effort);
        }
        let need = self.chain.checkpoint_need();
        if need > self.reported_need {
            self.reported_need = need;
            self.report(Report::WantsCheckpoint(need));
        }
        Ok(self.cross_if_due()? || did_work)
    }

    /// Returns whether there was any command.
    fn obey(&mut self) -> Result<bool, BoxError> {
        let commands = self.mailbox.commands.take();
        let has_any = !commands.is_empty();
        for command in commands {
            match (command, &mut self.head) {
                (Command::Assign(splits), Head::Source(source)) => {
                    splits.into_iter().for_each(|(id, split)| source.readers.assign(id, split));
                }
                (Command::Amend(id, news), Head::Source(source)) => source.readers.amend(id, &news)?,
                (Command::Read(turn), Head::Source(source)) => source.order(Order::Read(turn)),
                (Command::Relay(topic, value), Head::Source(source)) => source.order(Order::Relay(topic, value)),
                (Command::EndInput, Head::Source(source)) => source.order(Order::End),
                (
                    Command::Assign(_) | Command::Amend(..) | Command::Read(_) | Command::Relay(..) | Command::EndInput,
                    _,
                ) => {
                    return Err("it was told to read, and is no source".into());
                }
                (Command::Pause(pause), head) => {
                    (self.epoch, self.chain.is_nearing_boundary) = (Epoch::Ending(pause), true);
                    // The loop's head waits for this, and its tail for the rest of the loop.
                    if matches!(head, Head::LoopTail(_)) {
                        self.chain.host.send(Ends::Epoch);
                    }
                }
                (Command::Resume(step), _) => self.resume(step),
                (Command::LoopWatermark(time), _) => self.chain.signal(Signal::Watermark(time)),
                (Command::CommitSinks { is_last }, _) => {
                    self.chain.commit(is_last);
                    self.report(Report::SinksCommitted);
                }
                (Command::CommitSources, head) => {
                    if let Head::Source(source) = head {
                        source.readers.commit()?;
                    }
                    self.report(Report::SourcesCommitted);
                }
            }
        }
        Ok(has_any)
    }

    fn resume(&mut self, step: Option<LoopStep>) {
        (self.epoch, self.chain.is_nearing_boundary) = (Epoch::Running, false);
        let cycle = self.shared.layout.cycle_of(self.node);
        let is_loop_head = matches!(self.shared.layout.graph[self.node].work().role, Role::LoopHead);
        match step {
            Some(LoopStep::End(own)) if cycle == Some(own) && is_loop_head => self.chain.signal(Signal::End),
            Some(LoopStep::Release(own)) if cycle == Some(own) => self.chain.loop_has_drained(),
            _ => {}
        }
        // Now, since the next boundary may be due already.
        self.feed_back();
    }

    fn take_input(&mut self, began: i64) -> Result<Effort, BoxError> {
        let pause = if let Epoch::Ending(pause) = self.epoch { Some(pause) } else { None };
        if let Head::Source(source) = &mut self.head {
            return source.step(&mut self.chain, pause.as_ref(), began);
        }
        let (layout, limits) = (&self.shared.layout, &self.shared.environment.limits);
        let (mut effort, mut taken) = (Effort::default(), 0);
        self.inbox.begin_step(&self.mailbox, layout);
        // What is due by the clock goes out ahead of any watermark that another subtask's results have brought about.
        effort.did_work = self.chain.wake();
        loop {
            // A loop's tail always has room, or the loop could end up waiting for itself.
            let has_room = matches!(self.head, Head::LoopTail(_)) || self.chain.has_room();
            effort.was_full =
                !has_room || taken >= limits.under_way / 2 || (taken > 0 && self.shared.ticks() - began > SLOW / 4);
            if effort.was_full {
                break;
            }
            let Some(mut packet) = self.inbox.next() else {
                self.inbox.prepay(2 * limits.under_way);
                break;
            };
            (effort.did_work, taken) = (true, taken + packet.weight);
            self.senders_crossed += usize::from(packet.ends_epoch);
            let (edge, sender) = (packet.edge, packet.sender);
            if layout.worker_of(TaskId { chain: layout.edges[edge].from, subtask: sender }) != layout.worker_of(self.id)
            {
                self.inbox.give_back((edge, sender), packet.replace_with_copies());
            }
            let partials = layout.partials_on(&layout.edges[edge]).map(|partials| partials.record_type);
            let elements = packet.into_elements(layout.edges[edge].plan.record_type(), partials);
            let elements = elements.map_err(|error| format!("cannot decode its input: {error}"))?;
            match &mut self.head {
                Head::Inputs(inputs) => inputs.receive(edge, sender, elements, &mut self.chain),
                Head::LoopTail(waiting) => waiting.extend(elements.into_iter().filter_map(Element::into_records)),
                Head::Source(_) => {}
            }
        }
        if pause.is_none() && self.feed_back() {
            effort = Effort { did_work: true, was_full: !self.chain.has_room() };
        }
        Ok(effort)
    }

    /// Sends a loop's records round again, if this is its tail. Returns whether it sent any.
    fn feed_back(&mut self) -> bool {
        let Head::LoopTail(waiting) = &mut self.head else { return false };
        let before = waiting.len();
        while let Some(batch) = waiting.pop_front_if(|_| self.chain.has_room()) {
            self.chain.records(0, batch);
        }
        waiting.len() < before
    }

    fn end_step(&mut self, began: i64, effort: &Effort) {
        self.chain.end_step();
        self.chain.host.send(Ends::Nothing);
        let now = self.shared.ticks();
        if effort.did_work {
            self.chain.host.outbox.credit.end_step(began, effort.was_full);
            self.chain.host.outbox.credit.learn(now);
        }
        self.chain.update_gauges();
        match &mut self.head {
            Head::Source(source) => source.end_step(&self.chain, now),
            Head::Inputs(inputs) => inputs.update_gauge(&self.chain),
            Head::LoopTail(_) => {}
        }
        let news = self.news.take();
        if !news.is_empty() {
            self.report(Report::News(news));
        }
    }

    fn cross_if_due(&mut self) -> Result<bool, BoxError> {
        let Epoch::Ending(pause) = self.epoch else { return Ok(false) };
        let has_read_enough = if let Head::Source(source) = &self.head { source.may_cross(&pause) } else { true };
        if !has_read_enough || self.senders_crossed < self.senders || self.chain.has_requests() {
            return Ok(false);
        }
        let (began, mut crossing, mut parts) =
            (self.shared.environment.clock.uptime(), Crossing::default(), Vec::new());
        if pause.prepares_sinks {
            self.chain.before_snapshot(pause.saves_state);
            // That may have set off requests, which the checkpoint must wait for too.
            if self.chain.has_requests() {
                return Ok(true);
            }
        }
        // Before the snapshot, so that the receivers can take theirs meanwhile.
        if !matches!(self.head, Head::LoopTail(_)) {
            self.chain.host.send(Ends::Epoch);
        }
        if pause.prepares_sinks {
            let saving = Saving { is_whole: pause.is_whole, has_sequel: pause.has_sequel };
            parts = self.chain.snapshot(pause.saves_state.then_some(saving), self.id.subtask);
            self.snapshot_head(pause, &mut crossing, &mut parts)?;
            (crossing.unsettled, self.reported_need) = (self.chain.unsettled_sinks(), CheckpointNeed::None);
        }
        crossing.in_loop = self.loop_view();
        crossing.pause = self.shared.environment.clock.uptime() - began;
        (self.epoch, self.senders_crossed) = (Epoch::Crossed, 0);
        self.report(Report::Crossed(crossing, parts));
        Ok(true)
    }

    fn snapshot_head(&mut self, pause: Pause, crossing: &mut Crossing, parts: &mut Vec<Part>) -> Outcome {
        match &mut self.head {
            Head::Source(source) => crossing.positions = source.readers.snapshot()?,
            Head::LoopTail(waiting) if pause.saves_state => {
                let mut state = Encoder::default();
                waiting.iter().try_for_each(|batch| batch.encode(&mut state))?;
                parts.push(Part::single(self.node, LOOP_STATE, self.id.subtask, &state.into_bytes()));
            }
            _ => {}
        }
        Ok(())
    }

    fn loop_view(&self) -> Option<LoopView> {
        let cycle = self.shared.layout.cycle_of(self.node)?;
        match &self.head {
            Head::LoopTail(waiting) => {
                let times = waiting.iter().flat_map(AnyBatch::times).filter(|&&time| time != NO_TIME);
                let watermark = times.min().map_or(i64::MAX, |time| time - 1);
                Some(LoopView { cycle, has_records: !waiting.is_empty(), watermark })
            }
            Head::Inputs(inputs) => {
                Some(LoopView { cycle, has_records: false, watermark: inputs.watermark_from_outside() })
            }
            Head::Source(_) => None,
        }
    }
}
