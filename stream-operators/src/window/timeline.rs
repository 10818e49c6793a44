use super::bounds::{MAX_LENGTH, Window};
use super::functions::Arrival;
use super::spec::{Shape, WindowLayout};
use crate::batch::NO_TIME;
use crate::emitter::{Buffers, end_of_time, missing_timestamp};
use crate::late::LateRecords;
use crate::millis::Millis;
use crate::operator::{Outcome, Output, Setup, Signal};
use crate::record::{BoxError, Record};
use crate::time::advance;

/// The time that a window operator goes by, event time or the clock, and what is late in it.
pub(super) struct Timeline {
    pub(super) layout: WindowLayout,
    lateness: Millis,
    late_to: Option<&'static str>,
    /// How long after its last millisecond a window can still get a record.
    reach: i64,
    /// Windows whose [`completion`](Self::completion) is this or earlier have ended.
    pub(super) reached: i64,
    /// Event time, which differs from `reached` for windows by the clock.
    pub(super) watermark: i64,
    /// The greatest watermark that has been passed on.
    passed_on: i64,
    late: Option<LateRecords>,
    /// The number of the latest arrival, and by how much it grows.
    arrivals: u64,
    arrival_step: u64,
}

impl Timeline {
    pub(super) fn new<T>(windowing: &super::Windowing<T>, setup: &Setup) -> Self {
        Self {
            layout: windowing.layout.clone(),
            lateness: windowing.lateness,
            late_to: setup.options.late_to,
            // A record at a session's very end still joins it.
            reach: i64::from(windowing.layout.shape.is_session() && !windowing.layout.by_clock),
            reached: i64::MIN,
            watermark: i64::MIN,
            passed_on: i64::MIN,
            late: None,
            arrivals: 0,
            arrival_step: u64::from(windowing.layout.shape.merges()),
        }
    }

    /// Follows a signal. Returns the time up to which windows are now due, if the signal says.
    pub(super) fn follow(&mut self, signal: &Signal) -> Option<i64> {
        if !advance(&mut self.watermark, signal) {
            return None;
        }
        if self.layout.by_clock {
            return (*signal == Signal::End).then_some(i64::MAX);
        }
        self.reached = self.watermark;
        Some(self.reached)
    }

    /// Follows the clock. Returns the time up to which windows are now due, if they go by the clock.
    pub(super) fn follow_clock(&mut self, out: &dyn Output) -> Option<i64> {
        self.layout.by_clock.then(|| {
            self.reached = self.reached.max(out.now() - 1);
            self.reached
        })
    }

    /// When to wake by the clock, given the next time at which a window is due.
    pub(super) fn wake_for(&self, due: Option<i64>) -> Option<i64> {
        if !self.layout.by_clock {
            return None;
        }
        let held_watermark = Some(self.watermark).filter(|&held| self.reached < held && held < i64::MAX);
        due.into_iter().chain(held_watermark).min().map(|due| due.saturating_add(1))
    }

    /// Passes a signal on. A watermark stays behind `owed`, the least timestamp of a result that has yet to go out.
    pub(super) fn pass_on(&mut self, signal: Signal, owed: Option<i64>, out: &mut dyn Output) {
        match signal {
            Signal::Watermark(_) => self.passed_on = self.passed_on.max(self.safe_watermark(owed)),
            Signal::End => self.passed_on = i64::MAX,
            _ => self.release_watermark(owed, out),
        }
        out.signal(if let Signal::Watermark(_) = signal { Signal::Watermark(self.passed_on) } else { signal });
    }

    /// Passes on as much of the watermark as no longer has to be held back, now that the clock has moved.
    pub(super) fn release_watermark(&mut self, owed: Option<i64>, out: &mut dyn Output) {
        // Before the first watermark of this run, a restored one is not this stage's to announce.
        if self.passed_on > i64::MIN && self.safe_watermark(owed) > self.passed_on {
            self.pass_on(Signal::Watermark(self.watermark), owed, out);
        }
    }

    /// The results of windows by the clock have the clock's times, which event time may be ahead of.
    fn safe_watermark(&self, owed: Option<i64>) -> i64 {
        self.watermark.min(self.reached).min(owed.map_or(i64::MAX, |owed| owed.saturating_sub(1)))
    }

    /// Takes up `reached` from a checkpoint.
    pub(super) fn resume(&mut self, reached: i64) {
        self.reached = reached;
        if !self.layout.by_clock {
            self.watermark = reached;
        }
    }

    /// Later records must count as later than one that restored contents remember.
    pub(super) fn note_arrival(&mut self, number: u64) {
        self.arrivals = self.arrivals.max(number);
    }

    /// The time that places a record with this timestamp in its windows.
    #[inline]
    pub(super) fn time_of(&self, timestamp: i64) -> i64 {
        if self.layout.by_clock { self.reached + 1 } else { timestamp }
    }

    #[inline]
    pub(super) fn arrival(&mut self, time: i64) -> Arrival {
        self.arrivals += self.arrival_step;
        Arrival { time, number: self.arrivals }
    }

    /// Refuses a time that has no windows.
    #[inline]
    pub(super) fn check(&self, time: i64) -> Result<(), BoxError> {
        let fits = match &self.layout.shape {
            Shape::Global => return Ok(()),
            _ if time == NO_TIME => return Err(missing_timestamp()),
            _ if time == Window::GLOBAL.last() => return Err(end_of_time()),
            Shape::Grid(grid) => grid.covers(time),
            Shape::Session { .. } => time.abs() < 4 * MAX_LENGTH,
        };
        if fits {
            return Ok(());
        }
        Err(format!("the timestamp {time} is too far from 1970 for a window; event time is in milliseconds").into())
    }

    /// The last time at which a record can be part of a window.
    #[inline]
    pub(super) fn completion(&self, window: Window) -> i64 {
        window.last() + self.reach
    }

    /// Whether a session can be waiting for a record at its end, though the watermark has reached its last millisecond.
    pub(super) fn awaits_touching_record(&self, next_due: Option<i64>) -> bool {
        self.reach > 0 && next_due.is_some_and(|due| due <= self.reached.saturating_add(self.reach))
    }

    /// When a window is dropped.
    #[inline]
    pub(super) fn expiry(&self, window: Window) -> i64 {
        self.completion(window) + self.lateness
    }

    #[inline]
    pub(super) fn has_expired(&self, window: Window) -> bool {
        window != Window::GLOBAL && self.expiry(window) <= self.reached
    }

    /// Whether a window that a record of this time belongs in may have been dropped.
    #[inline]
    pub(super) fn is_overdue(&self, time: i64) -> bool {
        time + self.lateness <= self.reached
    }

    /// Notes a record that some windows took, though it came too late for another.
    pub(super) fn note_partly_late(&mut self, time: i64) {
        LateRecords::note(&mut self.late, time, self.reached, false);
    }

    /// Deals with a record that no window took. It is late, unless it merely fell between two windows.
    pub(super) fn skip<T: Record, U: Record>(
        &mut self,
        record: T,
        time: i64,
        to: &mut Buffers<U>,
        out: &mut dyn Output,
    ) {
        if self.is_overdue(time) {
            LateRecords::note(&mut self.late, time, self.reached, true);
            if let Some(tag) = self.late_to {
                to.at(time, out).emit_to(tag, record);
            }
        }
    }

    pub(super) fn report_late(&mut self, out: &mut dyn Output) -> Outcome {
        self.late.take().map_or(Ok(()), |late| out.late(late))
    }
}
