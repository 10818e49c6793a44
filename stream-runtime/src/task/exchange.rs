//! The sending end of an edge: splits batches by the subtask that they are for.

use std::ops::Range;

use stream_graph_core::work::Routing;
use stream_graph_core::{Partitioning, Stage};
use stream_operators::batch::{AnyBatch, BATCH_SIZE};
use stream_operators::keyed::Partials;
use stream_operators::note::Note;
use stream_operators::operator::{Outcome, Signal};

use super::mail::{Element, Packet};
use crate::layout::{JobEdge, Layout};

pub(super) struct Exchange {
    partitioning: Partitioning,
    routing: Option<Routing>,
    partials: Option<Partials>,
    /// Whether the batches that are being filled hold those.
    is_filling_partials: bool,
    /// Whether the receiver cannot tell if records that are on time overtake a watermark.
    holds_watermarks: bool,
    /// One that waits so as not to cut batches short. No record that it would make late has overtaken it.
    watermark: Option<i64>,
    /// A loop's batches shrink with every round, so its feedback gathers them into full ones.
    gathers: bool,
    pub(super) targets: Range<usize>,
    /// For each target, what is ready to go, and the batch that is being filled.
    queues: Vec<Vec<Element>>,
    filling: Vec<Option<AnyBatch>>,
    /// The block that records are of, if the receivers put blocks in order.
    block: Option<u64>,
    /// Each with the index of its target.
    sealed: Vec<(usize, Packet)>,
    /// The target of each record of the batch in hand.
    choices: Vec<u32>,
    turn: u32,
    random: fastrand::Rng,
}

/// What a packet ends, if anything. Every target must hear of that, even with no record.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ends {
    Nothing,
    Block,
    Epoch,
}

impl Exchange {
    pub(super) fn new(layout: &Layout, edge: &JobEdge, targets: Range<usize>, mut random: fastrand::Rng) -> Self {
        let partitioning = edge.partitioning();
        Self {
            partitioning,
            routing: edge.plan.routing().filter(|_| !edge.is_feedback).cloned(),
            partials: layout.partials_on(edge).cloned(),
            holds_watermarks: !edge.is_feedback && layout.head(edge.to).work().timing.fires_only_at_end,
            is_filling_partials: false,
            watermark: None,
            gathers: edge.is_feedback,
            queues: vec![Vec::new(); targets.len()],
            filling: vec![None; targets.len()],
            block: None,
            sealed: Vec::new(),
            choices: Vec::new(),
            // As in Flink, so that many senders with one record each do not all pick the same target.
            turn: if partitioning == Partitioning::Rebalance { random.u32(..targets.len() as u32) } else { 0 },
            targets,
            random,
        }
    }

    /// The stage whose code picks targets.
    pub(super) fn stage(&self) -> Option<&Stage> {
        self.routing.as_ref().map(|routing| &routing.stage)
    }

    /// What a batch counts for while it is under way, with all its copies.
    pub(super) fn weight_of(&self, batch: &AnyBatch) -> u64 {
        let copies = if self.partitioning == Partitioning::Broadcast { self.targets.len() as u64 } else { 1 };
        copies * records_in(batch, self.partials.as_ref())
    }

    pub(super) fn records(&mut self, mut batch: AnyBatch) -> Outcome {
        let (count, length) = (self.queues.len(), batch.len());
        let is_partials = self.partials.as_ref().is_some_and(|partials| partials.are_in(&batch));
        if std::mem::replace(&mut self.is_filling_partials, is_partials) != is_partials {
            self.close_parts(1);
            // An empty part has its type too.
            self.filling.fill_with(|| None);
        }
        if self.watermark.is_some_and(|watermark| !is_partials && !is_ahead(&batch, watermark)) {
            self.queue_watermark();
        }
        self.choices.clear();
        match (self.partitioning, &self.routing) {
            _ if self.gathers => self.choices.resize(length, 0),
            (Partitioning::Custom, Some(routing)) => (routing.router)(&mut batch, count, &mut self.choices)?,
            (Partitioning::Broadcast, _) => {
                self.queues[1..].iter_mut().for_each(|queue| queue.push(Element::Records(batch.clone())));
            }
            (Partitioning::Global, _) => {}
            _ if count == 1 => {}
            _ if is_partials && let Some(partials) = &self.partials => {
                (partials.router)(&mut batch, count, &mut self.choices)?;
            }
            (_, Some(routing)) => (routing.router)(&mut batch, count, &mut self.choices)?,
            (Partitioning::Shuffle, _) => self.choices.resize_with(length, || self.random.u32(..count as u32)),
            _ => self.choices.resize_with(length, || {
                let target = self.turn;
                self.turn = if target + 1 == count as u32 { 0 } else { target + 1 };
                target
            }),
        }
        if self.choices.is_empty() {
            self.queues[0].push(Element::Records(batch));
            return Ok(());
        }
        // Room for a part to fill up without growing, unless batches are so small that it never will.
        // It comes in few sizes, as an allocator sets pages aside for each.
        let full = BATCH_SIZE + BATCH_SIZE.div_ceil(count) * 5 / 4;
        batch.scatter(&self.choices, &mut self.filling, full.min(8 * length.div_ceil(count).next_power_of_two()))?;
        self.close_parts(BATCH_SIZE);
        Ok(())
    }

    fn close_parts(&mut self, least: usize) {
        for (queue, part) in self.queues.iter_mut().zip(&mut self.filling) {
            queue.extend(part.take_if(|part| part.len() >= least).map(Element::Records));
        }
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        match signal {
            Signal::Note(Note::BlockBegins(block)) if self.partitioning != Partitioning::Forward => {
                self.seal(Ends::Nothing);
                self.block = Some(block);
            }
            Signal::Note(Note::BlockEnds) if self.partitioning != Partitioning::Forward => {
                self.seal(Ends::Block);
                self.block = None;
            }
            Signal::Watermark(time) if self.holds_watermarks => self.watermark = Some(time),
            _ => {
                self.queue_watermark();
                self.queue(signal);
            }
        }
    }

    fn queue_watermark(&mut self) {
        if let Some(time) = self.watermark.take() {
            self.queue(Signal::Watermark(time));
        }
    }

    fn queue(&mut self, signal: Signal) {
        // A watermark that overtook these records would make them late.
        self.close_parts(1);
        for queue in &mut self.queues {
            if matches!((signal, queue.last()), (Signal::Watermark(_), Some(Element::Signal(Signal::Watermark(_))))) {
                queue.pop();
            }
            queue.push(Element::Signal(signal));
        }
    }

    /// Makes packets of all that has been gathered.
    pub(super) fn seal(&mut self, ends: Ends) {
        self.queue_watermark();
        self.close_parts(1);
        for (target, queue) in self.queues.iter_mut().enumerate() {
            if queue.is_empty() && ends == Ends::Nothing {
                continue;
            }
            let batches = queue.iter().filter_map(Element::records);
            let packet = Packet {
                weight: batches.map(|batch| records_in(batch, self.partials.as_ref())).sum::<u64>().max(1),
                block: self.block.filter(|_| !queue.is_empty() || ends == Ends::Block),
                ends_block: ends == Ends::Block,
                ends_epoch: ends == Ends::Epoch,
                elements: std::mem::take(queue),
                ..Packet::default()
            };
            self.sealed.push((target, packet));
        }
    }

    pub(super) fn take_sealed(&mut self) -> impl Iterator<Item = (usize, Packet)> {
        self.sealed.drain(..)
    }
}

/// Whether all records have a timestamp after `watermark`.
fn is_ahead(batch: &AnyBatch, watermark: i64) -> bool {
    batch.times().iter().min().is_some_and(|earliest| *earliest > watermark)
}

/// A partial result counts as all its records, since it may be as large.
fn records_in(batch: &AnyBatch, partials: Option<&Partials>) -> u64 {
    partials.filter(|partials| partials.are_in(batch)).map_or(batch.len() as u64, |partials| (partials.records)(batch))
}
