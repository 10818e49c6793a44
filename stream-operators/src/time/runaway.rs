//! Tells a series of timers that never ends from one that is merely long.

use crate::operator::Outcome;

/// So many timers may fire in a row without coming nearer to an end, and some more for each that was waiting.
const FIRINGS: u64 = 10_000_000;
const FIRINGS_PER_TIMER: u64 = 100;
/// So many may wait at once after the end of the input, and some more for each that was waiting then.
const WAITING: usize = 1_000_000;
const WAITING_PER_TIMER: usize = 10;

/// Watches the timers that fire in one call of an operator.
pub(crate) struct RunawayGuard {
    horizon: i64,
    waiting_at_first: usize,
    furthest: i64,
    without_progress: u64,
}

impl RunawayGuard {
    /// Timers that move towards `horizon` must come to an end, so there may be any number of them.
    pub(crate) fn new(horizon: i64, waiting: usize) -> Self {
        Self { horizon, waiting_at_first: waiting, furthest: i64::MIN, without_progress: 0 }
    }

    /// Fails once too many timers have stood still or gone on beyond the horizon.
    #[inline]
    pub(crate) fn note_firing(&mut self, time: i64) -> Outcome {
        if self.furthest < time && time <= self.horizon {
            (self.furthest, self.without_progress) = (time, 0);
        }
        self.without_progress += 1;
        if self.without_progress <= FIRINGS + FIRINGS_PER_TIMER * self.waiting_at_first as u64 {
            return Ok(());
        }
        if time > self.horizon {
            return endless(time, format!("{} have fired", self.without_progress - 1));
        }
        Err(format!("its timer for {time} keeps setting one that is already due; set each for a later time").into())
    }

    /// Fails if, after the end of the input, timers have multiplied to fill the memory.
    pub(crate) fn note_waiting(&self, time: i64, waiting: usize) -> Outcome {
        if waiting <= WAITING + WAITING_PER_TIMER * self.waiting_at_first {
            return Ok(());
        }
        endless(time, format!("{waiting} are waiting"))
    }
}

#[cold]
fn endless(time: i64, count: String) -> Outcome {
    Err(format!(
        "its input has ended and its timers keep setting new ones, so the job would never end: {count}, and the timer \
         for {time} is the latest to fire; set none once `ctx.watermark() == i64::MAX`, or past a time of your choice"
    )
    .into())
}
