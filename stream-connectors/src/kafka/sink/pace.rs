//! Keeps no more on its way to the brokers than they have taken in the last second or so.
//!
//! A broker that throttles the job would take minutes for a full queue. Checkpoints and stops would wait for that, and
//! transactions would expire. A fast broker doubles the allowance with each round trip.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const LEAST_ALLOWANCE: u64 = 256 << 10;
/// The producer takes stock after so many bytes.
const STEP: u64 = 32 << 10;
const MEMORY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
struct Amount {
    messages: u64,
    bytes: u64,
}

pub(super) struct Pace {
    sent: Amount,
    /// librdkafka counts only messages, so the bytes are those of the last step that is through.
    delivered: Amount,
    /// What had been sent at each step that is not through yet.
    steps: VecDeque<Amount>,
    /// The bytes that had been delivered at recent times.
    history: VecDeque<(Instant, u64)>,
    last_progress: Instant,
}

impl Pace {
    pub fn new() -> Self {
        let (nothing, last_progress) = (Amount::default(), Instant::now());
        Self { sent: nothing, delivered: nothing, steps: VecDeque::new(), history: VecDeque::new(), last_progress }
    }

    /// Returns whether it is time to take stock.
    pub fn note_sent(&mut self, bytes: usize) -> bool {
        if self.is_idle() {
            self.last_progress = Instant::now();
        }
        self.sent = Amount { messages: self.sent.messages + 1, bytes: self.sent.bytes + bytes as u64 };
        let is_step = self.sent.bytes - self.steps.back().unwrap_or(&self.delivered).bytes >= STEP;
        self.steps.extend(is_step.then_some(self.sent));
        is_step
    }

    pub fn take_stock(&mut self, undelivered: u64) {
        let (now, messages) = (Instant::now(), self.sent.messages.saturating_sub(undelivered));
        if messages > self.delivered.messages {
            self.history.push_back((now, self.delivered.bytes));
            (self.delivered.messages, self.last_progress) = (messages, now);
            while let Some(step) = self.steps.pop_front_if(|step| step.messages <= messages) {
                self.delivered.bytes = step.bytes;
            }
        }
        while self.history.pop_front_if(|(time, _)| now - *time > MEMORY).is_some() {}
    }

    pub fn is_idle(&self) -> bool {
        self.delivered.messages == self.sent.messages
    }

    pub fn is_too_far_ahead(&self) -> bool {
        let lately = self.history.front().map_or(0, |(_, before)| self.delivered.bytes - before);
        self.sent.bytes - self.delivered.bytes > LEAST_ALLOWANCE + lately
    }

    /// Whether messages have waited so long with none of them delivered.
    pub fn has_stalled_for(&self, limit: Duration) -> bool {
        !self.is_idle() && self.last_progress.elapsed() > limit
    }
}
