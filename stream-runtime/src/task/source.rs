//! One subtask of a source: reads the turns that control gives it, and relays what control tells it to, in order.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use stream_operators::BoxError;
use stream_operators::batch::BATCH_SIZE;
use stream_operators::note::{Note, SplitId, Topic};
use stream_operators::operator::{Outcome, Signal};
use stream_operators::source::Polled;
use stream_operators::time::warn_if_seconds;

use super::chain::Chain;
use super::credit::SLOW;
use super::protocol::{News, Pause, SplitState, Turn, TurnResult};
use super::readers::Readers;
use super::stamper::Newsletter;

/// Milliseconds between two measurements of progress.
const PROGRESS_PERIOD: i64 = 100;
/// And between two looks at the lag of all splits.
const LAG_PERIOD: i64 = 1000;

pub(super) enum Order {
    Read(Turn),
    Relay(Topic, i64),
    End,
}

pub(super) struct SourceHead {
    pub(super) readers: Readers,
    orders: VecDeque<Order>,
    /// Of the first order, if that is a turn that has been begun.
    begun: Option<Begun>,
    /// The split that the chain was last told of.
    split: Option<SplitId>,
    gives_watermarks: bool,
    next_measurement: i64,
    next_lag_refresh: i64,
    /// Since when it has waited for its receivers.
    held_up_since: Option<i64>,
    news: Newsletter,
}

struct Begun {
    at: i64,
    held_up_for: i64,
    records: usize,
}

/// How a step went.
#[derive(Default)]
pub(super) struct Effort {
    pub(super) did_work: bool,
    /// Whether it stopped with more to do.
    pub(super) was_full: bool,
}

impl SourceHead {
    pub(super) fn new(readers: Readers, gives_watermarks: bool, news: Newsletter) -> Self {
        let orders = VecDeque::new();
        Self {
            readers,
            orders,
            begun: None,
            split: None,
            gives_watermarks,
            next_measurement: 0,
            next_lag_refresh: 0,
            held_up_since: None,
            news,
        }
    }

    pub(super) fn order(&mut self, order: Order) {
        // A later value says all that an earlier one did.
        if let Order::Relay(topic, _) = order {
            let relays = self.orders.iter().rev().take_while(|it| matches!(it, Order::Relay(..))).count();
            let is_same = |order: &Order| matches!(order, Order::Relay(other, _) if *other == topic);
            if let Some(back) = self.orders.iter().rev().take(relays).position(is_same) {
                self.orders.remove(self.orders.len() - 1 - back);
            }
        }
        self.orders.push_back(order);
    }

    /// Whether it has done all that it must before a boundary.
    pub(super) fn may_cross(&self, pause: &Pause) -> bool {
        let is_due = |order: &Order| matches!(order, Order::Read(turn) if turn.block.is_some_and(|block| block.in_order < pause.last_block));
        let can_wait = |order: &Order| matches!(order, Order::Read(turn) if self.readers.has(turn.split));
        self.orders.front().is_none_or(can_wait) && !self.orders.iter().any(is_due)
    }

    pub(super) fn step(&mut self, chain: &mut Chain, pause: Option<&Pause>, began: i64) -> Result<Effort, BoxError> {
        let (mut quota, mut effort) = (chain.host.outbox.credit.quota(), Effort::default());
        if began >= self.next_lag_refresh {
            self.next_lag_refresh = began + LAG_PERIOD;
            self.readers.refresh_lags();
            chain.head_gauge().set_lag_records(self.readers.lag());
        }
        if let (Some(since), Some(begun)) = (self.held_up_since.take_if(|_| chain.has_room()), &mut self.begun) {
            begun.held_up_for += began - since;
        }
        while !self.orders.is_empty() && pause.is_none_or(|pause| !self.may_cross(pause)) {
            effort.was_full = quota == 0 || !chain.has_room() || chain.host.shared.ticks() - began > SLOW;
            if effort.was_full {
                break;
            }
            effort.did_work = true;
            match self.orders[0] {
                Order::Read(turn) => {
                    self.note_backlog(chain);
                    self.read(turn, &mut quota, chain)?;
                    continue;
                }
                Order::Relay(topic, value) => chain.signal(Signal::Note(Note::Relay(topic, value))),
                Order::End => chain.signal(Signal::End),
            }
            self.orders.pop_front();
        }
        // The quota may have run out with the turn.
        effort.was_full |= quota == 0;
        Ok(effort)
    }

    /// Polls once for the first order.
    fn read(&mut self, turn: Turn, quota: &mut usize, chain: &mut Chain) -> Outcome {
        let at = chain.host.shared.ticks();
        let mut begun = self.begun.take().unwrap_or_else(|| {
            if let Some(block) = turn.block {
                chain.signal(Signal::Note(Note::BlockBegins(block.in_order)));
            }
            Begun { at, held_up_for: 0, records: 0 }
        });
        let (room, mut polled) = ((turn.most_records - begun.records).min(*quota).min(BATCH_SIZE), Vec::new());
        let state = self.readers.poll(&turn, room, &mut polled)?;
        let records: usize = polled.into_iter().map(|item| self.emit(&turn, item, chain)).sum();
        // A poll that gives nothing counts too, or a reader that never does could keep the thread.
        let spent = records.max(usize::from(state.is_none()));
        (*quota, begun.records) = (quota.saturating_sub(spent), begun.records + spent);
        // Relays and other splits wait for the turn, so a slow one ends early if it can.
        let was_slow = chain.host.shared.ticks() - begun.at > SLOW;
        if state.is_none() && begun.records < turn.most_records && (turn.block.is_some() || !was_slow) {
            self.begun = Some(begun);
            return Ok(());
        }
        if turn.block.is_some() {
            chain.signal(Signal::Note(Note::BlockEnds));
        }
        self.orders.pop_front();
        let is_pinned = self.readers.rest(turn.split)?;
        let (state, was_held_up) = (state.unwrap_or(SplitState::HasMore), begun.held_up_for > SLOW);
        let result = TurnResult { records: begun.records, state, is_pinned, was_slow, was_held_up };
        self.news.borrow_mut().push(News::TurnDone(turn, result));
        Ok(())
    }

    /// Returns how many records that was.
    fn emit(&mut self, turn: &Turn, item: Polled, chain: &mut Chain) -> usize {
        if self.split.replace(turn.counts_as) != Some(turn.counts_as) {
            chain.signal(Signal::Note(Note::Split { id: turn.counts_as, is_alone: turn.is_alone }));
        }
        match item {
            Polled::Records(batch) => {
                let count = batch.len();
                if let Some(&time) = batch.times().first() {
                    chain.with_head_output(|out| warn_if_seconds(time, out));
                }
                chain.records(0, batch);
                count
            }
            Polled::Rejects(tag, batch) => {
                let count = batch.len();
                chain.with_head_output(|out| out.side_records(tag, batch));
                count
            }
            Polled::Watermark(time) => {
                if self.gives_watermarks {
                    chain.signal(Signal::Watermark(time));
                }
                0
            }
        }
    }

    fn note_backlog(&self, chain: &Chain) {
        chain.head_gauge().has_backlog.store(self.orders.iter().any(|it| matches!(it, Order::Read(_))), Relaxed);
    }

    /// All output of the step has been sent.
    pub(super) fn end_step(&mut self, chain: &Chain, now: i64) {
        self.held_up_since = chain.host.outbox.credit.waits_for_receivers().then_some(now);
        self.note_backlog(chain);
        if now >= self.next_measurement || self.orders.is_empty() {
            self.next_measurement = now + PROGRESS_PERIOD;
            chain.head_gauge().set_progress(self.readers.measure());
            chain.head_gauge().set_lag_records(self.readers.lag());
        }
    }
}
