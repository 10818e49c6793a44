//! All edges out of a task, and the credit that they share.

use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use stream_graph_core::Stage;
use stream_operators::batch::AnyBatch;
use stream_operators::operator::{Outcome, Signal};

use super::credit::Credit;
use super::exchange::{Ends, Exchange};
use super::mail::{Contents, Mail, Mailbox, Post, Receipt};
use super::shared::Shared;
use crate::layout::{JobEdge, TaskId};

pub(super) struct Outbox {
    shared: Arc<Shared>,
    id: TaskId,
    post: Weak<dyn Post>,
    mailbox: Rc<Mailbox>,
    /// One for each port, in the order of the chain's outputs.
    exchanges: Vec<Exchange>,
    /// For each port, the number by which the credit knows its first target.
    first_receivers: Vec<usize>,
    /// Records in the exchanges.
    gathered: u64,
    /// Whether the last wait for receivers ended before they had caught up.
    gave_up_waiting: bool,
    /// Even those with no record weigh 1, and they are sent without waiting.
    packets_since_records: u64,
    pub(super) credit: Credit,
}

impl Outbox {
    pub(super) fn new(shared: &Arc<Shared>, id: TaskId, post: Weak<dyn Post>, mailbox: Rc<Mailbox>) -> Self {
        let (layout, plan) = (&shared.layout, &shared.layout.chains[id.chain]);
        let place = (id.chain as u64) << 32 | id.subtask as u64;
        let mut random = fastrand::Rng::with_seed(shared.environment.seed ^ place);
        let edges = plan.outputs.iter().map(|&edge| &layout.edges[edge]);
        let exchanges: Vec<_> =
            edges.map(|edge| Exchange::new(layout, edge, layout.targets(edge, id.subtask), random.fork())).collect();
        let (mut first_receivers, mut receivers) = (Vec::new(), 0);
        for exchange in &exchanges {
            first_receivers.push(receivers);
            receivers += exchange.targets.len();
        }
        let requests = plan.nodes.iter().map(|&node| layout.graph[node].work().timing.in_flight);
        // What enters a loop waits there until the loop has room, which is long.
        let enters_loop = |edge: &JobEdge| {
            layout.cycle_of(edge.plan.source()).is_none() && layout.cycle_of(edge.plan.target()).is_some()
        };
        let mut limits = shared.environment.limits;
        if plan.outputs.iter().any(|&edge| enters_loop(&layout.edges[edge])) {
            limits.under_way = limits.under_way.div_ceil(16);
        }
        let credit = Credit::new(receivers, requests.fold(receivers, usize::saturating_add), layout, &limits);
        Self {
            shared: shared.clone(),
            id,
            post,
            mailbox,
            exchanges,
            first_receivers,
            gathered: 0,
            gave_up_waiting: false,
            packets_since_records: 0,
            credit,
        }
    }

    /// The stage whose code picks the targets of this port.
    pub(super) fn router(&self, port: usize) -> Option<&Stage> {
        self.exchanges[port].stage()
    }

    pub(super) fn ports(&self) -> usize {
        self.exchanges.len()
    }

    pub(super) fn records(&mut self, port: usize, batch: AnyBatch) -> Outcome {
        let packets = std::mem::take(&mut self.packets_since_records);
        let is_within_credit = self.credit.overdraft(self.gathered) <= packets;
        debug_assert!(
            is_within_credit || self.gave_up_waiting || self.feeds_back(port),
            "a burst waits for its receivers"
        );
        self.gathered += self.exchanges[port].weight_of(&batch);
        self.exchanges[port].records(batch)
    }

    pub(super) fn signal(&mut self, port: usize, signal: Signal) {
        self.exchanges[port].signal(signal);
    }

    pub(super) fn has_room(&self) -> bool {
        self.credit.has_room(self.gathered)
    }

    /// Whether it must send and wait before it takes another batch. A loop's tail sends only where it has room.
    pub(super) fn is_overdrawn(&self, port: usize) -> bool {
        self.credit.overdraft(self.gathered) > 0 && !self.feeds_back(port)
    }

    fn feeds_back(&self, port: usize) -> bool {
        let layout = &self.shared.layout;
        layout.edges[layout.chains[self.id.chain].outputs[port]].is_feedback
    }

    /// Sends what one port has gathered. Call it for all ports in a row.
    pub(super) fn send(&mut self, port: usize, ends: Ends) -> Outcome {
        let (layout, exchange) = (&self.shared.layout, &mut self.exchanges[port]);
        let (edge, first_target) = (layout.chains[self.id.chain].outputs[port], exchange.targets.start);
        let Some(post) = self.post.upgrade() else { return Ok(()) };
        self.gathered = 0;
        exchange.seal(ends);
        for (target, mut packet) in exchange.take_sealed() {
            let to = TaskId { chain: layout.edges[edge].to, subtask: first_target + target };
            (packet.edge, packet.sender) = (edge, self.id.subtask);
            if layout.process_of(to.subtask) != layout.process_of(self.id.subtask) {
                packet
                    .encode(layout.edges[edge].plan.record_type())
                    .map_err(|error| format!("cannot encode its output: {error}"))?;
            }
            self.credit.note_sent(self.first_receivers[port] + target, packet.weight);
            self.packets_since_records += 1;
            post.send(to, Mail(Contents::Packet(packet)));
        }
        Ok(())
    }

    /// Tells a sender on one of the task's input edges that some of its packets have been handled.
    pub(super) fn send_receipt(&self, (edge, sender): (usize, usize), weight: u64, spent: Vec<AnyBatch>) {
        let to = TaskId { chain: self.shared.layout.edges[edge].from, subtask: sender };
        if let Some(post) = self.post.upgrade() {
            post.send(to, Mail(Contents::Receipt(Receipt { edge, receiver: self.id.subtask, weight, spent })));
        }
    }

    pub(super) fn take_receipts(&mut self) {
        let outputs = &self.shared.layout.chains[self.id.chain].outputs;
        for Receipt { edge, receiver, weight, spent } in self.mailbox.receipts.borrow_mut().drain(..) {
            drop(spent);
            let port = outputs.partition_point(|&other| other < edge);
            self.credit
                .note_handled(self.first_receivers[port] + receiver - self.exchanges[port].targets.start, weight);
        }
    }

    /// Lets the receivers catch up, in the middle of a burst.
    pub(super) fn wait_for_receivers(&mut self) {
        let Some(post) = self.post.upgrade() else { return };
        loop {
            self.take_receipts();
            self.gave_up_waiting = !self.credit.has_recovered();
            if !self.gave_up_waiting || self.shared.halted.load(Relaxed) || !post.wait(self.id.chain) {
                return;
            }
        }
    }
}
