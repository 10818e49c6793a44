//! The packets that have reached a task: which it takes next, and the receipts that it owes for them.

use std::collections::{BTreeMap, VecDeque};

use stream_operators::batch::{AnyBatch, BATCH_SIZE};

use super::mail::{Mailbox, Packet};
use super::outbox::Outbox;
use crate::layout::{Layout, is_feedback};

/// New records enter a loop only in a step in which fewer than this came round, so that it does not fill up.
const BUSY_LOOP: u64 = 4 * BATCH_SIZE as u64;
/// Or else once in so many steps, since some loops never empty.
const STEPS_TO_STARVE: u32 = 256;

/// An edge, and a sender on it.
type Sender = (usize, usize);

#[derive(Default)]
pub(super) struct Inbox {
    arrived: VecDeque<Packet>,
    came_round: VecDeque<Packet>,
    /// A packet whose block is not the next, and all that its sender has sent since.
    early: BTreeMap<Sender, VecDeque<Packet>>,
    /// The weight of early packets that already have their receipt, by sender and in all.
    prepaid: BTreeMap<Sender, u64>,
    all_prepaid: u64,
    /// For each edge, the block that is next.
    next_blocks: BTreeMap<usize, u64>,
    owed: BTreeMap<Sender, u64>,
    spent: BTreeMap<Sender, Vec<AnyBatch>>,
    /// The weight that has come round a loop in this step, and the steps in a row in which that was too much.
    looped: u64,
    starved: u32,
}

impl Inbox {
    pub(super) fn begin_step(&mut self, mailbox: &Mailbox, layout: &Layout) {
        self.starved = if self.looped >= BUSY_LOOP { self.starved + 1 } else { 0 };
        self.looped = 0;
        for packet in mailbox.packets.borrow_mut().drain(..) {
            let is_feedback = is_feedback(&layout.graph, &layout.edges[packet.edge].plan);
            if is_feedback { &mut self.came_round } else { &mut self.arrived }.push_back(packet);
        }
    }

    /// The next packet to handle. Its receipt is owed from now on.
    pub(super) fn next(&mut self) -> Option<Packet> {
        let packet = if self.starved >= STEPS_TO_STARVE {
            self.starved = 0;
            self.next_from_outside().or_else(|| self.came_round.pop_front())?
        } else if let Some(packet) = self.came_round.pop_front() {
            self.looped += packet.weight;
            packet
        } else if self.looped < BUSY_LOOP {
            self.next_from_outside()?
        } else {
            return None;
        };
        if packet.ends_block {
            *self.next_blocks.entry(packet.edge).or_default() += 1;
        }
        let sender = (packet.edge, packet.sender);
        let prepaid = self.prepaid.get_mut(&sender).map_or(0, |prepaid| {
            let used = packet.weight.min(*prepaid);
            *prepaid -= used;
            used
        });
        self.all_prepaid -= prepaid;
        *self.owed.entry(sender).or_default() += packet.weight - prepaid;
        Some(packet)
    }

    fn next_from_outside(&mut self) -> Option<Packet> {
        let is_next = |packet: &Packet| {
            packet.block.is_none_or(|block| block == self.next_blocks.get(&packet.edge).copied().unwrap_or(0))
        };
        if let Some((&sender, packets)) =
            self.early.iter_mut().find(|(_, packets)| packets.front().is_some_and(is_next))
        {
            let packet = packets.pop_front();
            if packets.is_empty() {
                self.early.remove(&sender);
            }
            return packet;
        }
        while let Some(packet) = self.arrived.pop_front() {
            let sender = (packet.edge, packet.sender);
            if is_next(&packet) && !self.early.contains_key(&sender) {
                return Some(packet);
            }
            self.early.entry(sender).or_default().push_back(packet);
        }
        None
    }

    /// The task has nothing that it may take. Senders that are only early are not held up for that, up to a limit: they
    /// would take it for a slow receiver, and work that is done ahead is what makes the stripes worth having.
    pub(super) fn prepay(&mut self, limit: u64) {
        for (&sender, packets) in &self.early {
            let prepaid = self.prepaid.entry(sender).or_default();
            let unpaid = packets.iter().map(|packet| packet.weight).sum::<u64>() - *prepaid;
            let amount = unpaid.min(limit.saturating_sub(self.all_prepaid));
            *prepaid += amount;
            self.all_prepaid += amount;
            *self.owed.entry(sender).or_default() += amount;
        }
    }

    /// These go back with the sender's next receipt.
    pub(super) fn give_back(&mut self, sender: Sender, spent: Vec<AnyBatch>) {
        if !spent.is_empty() {
            self.spent.entry(sender).or_default().extend(spent);
        }
    }

    /// Returns whether there were any.
    pub(super) fn send_receipts(&mut self, outbox: &Outbox) -> bool {
        let mut has_any = false;
        for (sender, weight) in std::mem::take(&mut self.owed) {
            let spent = self.spent.remove(&sender).unwrap_or_default();
            if weight > 0 || !spent.is_empty() {
                outbox.send_receipt(sender, weight, spent);
                has_any = true;
            }
        }
        has_any
    }
}
