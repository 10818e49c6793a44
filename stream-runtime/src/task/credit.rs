//! Back-pressure: how much a task may have under way.
//!
//! The allowance starts small and follows how long one step's output takes to be handled. A slow sink thus has little
//! waiting for it, which keeps checkpoints and stops quick.

use stream_operators::operator::Requests;

use crate::environment::Limits;
use crate::layout::Layout;

/// Milliseconds in which all that is under way should be handled.
pub(super) const SLOW: i64 = 200;
/// A step takes this share of the allowance, so that the next can begin while its output is under way.
const STEPS_AHEAD: u64 = 4;
/// With more receivers, or with some in another process, a step's packets would be so small that each costs more than
/// its records do. Steps are then four times as large, and twice as much is under way.
const MANY_RECEIVERS: usize = 16;
/// Up to so many threads for each core, none waits long for its turn.
const THREADS_PER_CORE: usize = 8;

pub(super) struct Credit {
    /// For each receiver, the weight that has been sent to it and that it has handled.
    sent: Vec<u64>,
    handled: Vec<u64>,
    under_way: u64,
    requests: Requests,
    allowance: u64,
    least: u64,
    most: u64,
    steps_ahead: u64,
    /// See [`SLOW`].
    patience: i64,
    sample: Option<Sample>,
}

/// A step whose output is being timed.
struct Sample {
    began: i64,
    was_full: bool,
    sent: Vec<u64>,
    requests: u64,
}

impl Credit {
    /// `busy_with` is how many records keep the task's receivers and its own requests busy.
    pub(super) fn new(receivers: usize, busy_with: usize, layout: &Layout, limits: &Limits) -> Self {
        let width = if receivers > MANY_RECEIVERS || layout.processes > 1 { 2 } else { 1 };
        let least = (busy_with as u64).saturating_mul(2).max(1);
        Self {
            sent: vec![0; receivers],
            handled: vec![0; receivers],
            under_way: 0,
            requests: Requests::default(),
            allowance: limits.first_under_way.max(least),
            least,
            most: (limits.under_way * width).max(least),
            steps_ahead: STEPS_AHEAD / width,
            // Where threads wait for a core, any output takes long, and sending less would only make more packets.
            patience: SLOW * layout.threads.div_ceil(limits.cores).div_ceil(THREADS_PER_CORE) as i64,
            sample: None,
        }
    }

    pub(super) fn note_sent(&mut self, receiver: usize, weight: u64) {
        self.sent[receiver] += weight;
        self.under_way += weight;
    }

    pub(super) fn note_handled(&mut self, receiver: usize, weight: u64) {
        self.handled[receiver] += weight;
        self.under_way -= weight;
    }

    pub(super) fn note_requests(&mut self, requests: Requests) {
        self.requests = requests;
    }

    /// Whether the task may take more input, with so many records gathered and not yet sent.
    pub(super) fn has_room(&self, gathered: u64) -> bool {
        self.under_way + gathered + (self.requests.taken - self.requests.done) < self.allowance
    }

    pub(super) fn waits_for_receivers(&self) -> bool {
        self.under_way >= self.allowance
    }

    /// How far the task is past the point at which it must wait, although it is in the middle of a record.
    pub(super) fn overdraft(&self, gathered: u64) -> u64 {
        (self.under_way + gathered).saturating_sub(self.most.saturating_mul(2))
    }

    /// Whether such a wait is over.
    pub(super) fn has_recovered(&self) -> bool {
        self.under_way <= self.most
    }

    /// How many records a source reads in one step.
    pub(super) fn quota(&self) -> usize {
        self.allowance.div_ceil(self.steps_ahead) as usize
    }

    /// A step that `began` then has sent all its output. It `was_full` if it could have done more.
    pub(super) fn end_step(&mut self, began: i64, was_full: bool) {
        match &mut self.sample {
            Some(sample) => sample.was_full |= was_full,
            None => {
                self.sample = Some(Sample { began, was_full, sent: self.sent.clone(), requests: self.requests.taken })
            }
        }
    }

    /// Fits the allowance to the step that is being timed, if its output has been handled.
    pub(super) fn learn(&mut self, now: i64) {
        let is_handled = |sample: &mut Sample| {
            self.requests.done >= sample.requests
                && self.handled.iter().zip(&sample.sent).all(|(done, sent)| done >= sent)
        };
        let Some(sample) = self.sample.take_if(is_handled) else { return };
        let took = now - sample.began;
        let fitting = if took > self.patience {
            self.allowance.saturating_mul(self.patience as u64) / took as u64
        } else if !sample.was_full {
            self.allowance
        } else if took > self.patience / 2 {
            self.allowance + self.allowance / 16 + 1
        } else if took > self.patience / 8 || self.steps_ahead == STEPS_AHEAD {
            self.allowance.saturating_mul(2)
        } else {
            self.allowance.saturating_mul(8)
        };
        self.allowance = fitting.clamp(self.least, self.most);
    }
}
