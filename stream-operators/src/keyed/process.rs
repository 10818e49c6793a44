//! Keyed `process`: the user's own state and timers.

use std::borrow::Cow;
use std::fmt;

use super::{KeySelector, Keying};
use crate::batch::{AnyBatch, NO_TIME};
use crate::context::{ProcessContext, forward_process_context};
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::state::{Expiring, Store, Tables, Timers, tag};
use crate::time::advance;
use crate::time::runaway::RunawayGuard;

/// The logic of a keyed `process_with` stage, for when closures are not enough. Each subtask has its own value.
///
/// Only [`State`](Self::State) is kept in checkpoints; the fields of the value itself are not.
pub trait KeyedProcess<K, T>: 'static {
    /// What is kept for each key.
    type State: Record;
    /// What it emits.
    type Output: Record;

    /// Handles a record. Leaving `state` as `None` frees the key.
    fn on_record(&mut self, record: T, state: &mut Option<Self::State>, ctx: &mut KeyedContext<'_, K, Self::Output>);

    /// Handles a timer that was set for `time`.
    fn on_timer(&mut self, time: i64, state: &mut Option<Self::State>, ctx: &mut KeyedContext<'_, K, Self::Output>) {
        let _ = (time, state);
        ctx.fail("a timer fired with nothing to handle it; implement `on_timer`, and set none after `with_broadcast`");
    }
}

/// A [`ProcessContext`] that also has the key and its timers.
pub struct KeyedContext<'a, K, U> {
    context: ProcessContext<'a, U>,
    key: &'a K,
    timers: &'a mut BothTimers<K>,
    cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Record,
    EventTimer,
    ClockTimer,
}

struct BothTimers<K> {
    event: Timers<K>,
    clock: Timers<K>,
    /// While the last clock timers fire, no more are set.
    clock_has_stopped: bool,
}

impl<K, U> fmt::Debug for KeyedContext<'_, K, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedContext").field("watermark", &self.context.watermark).finish_non_exhaustive()
    }
}

impl<'a, K: Key, U> KeyedContext<'a, K, U> {
    /// The key of the record or timer in hand.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// Sets a timer that fires once the watermark has reached `time`. Setting the same time twice sets one timer.
    pub fn set_timer(&mut self, time: i64) {
        self.timers.event.set(self.key, time);
    }

    /// Cancels this key's timer for `time`, if it has one.
    pub fn cancel_timer(&mut self, time: i64) {
        self.timers.event.cancel(self.key, time);
    }

    /// Sets a timer that fires once the [`clock`](ProcessContext::clock) has reached `time`.
    pub fn set_clock_timer(&mut self, time: i64) {
        if !self.timers.clock_has_stopped {
            self.timers.clock.set(self.key, time);
        }
    }

    /// Cancels this key's clock timer for `time`, if it has one.
    pub fn cancel_clock_timer(&mut self, time: i64) {
        self.timers.clock.cancel(self.key, time);
    }

    /// Whether the timer in hand was set with [`set_clock_timer`](Self::set_clock_timer).
    pub fn is_clock_timer(&self) -> bool {
        self.cause == Cause::ClockTimer
    }
}

forward_process_context!(KeyedContext);

/// Runs the logic that `make` gives each subtask.
pub fn keyed_process<K: Key, T: Record, P: KeyedProcess<K, T>>(
    keying: Keying<K, T>,
    make: impl Fn() -> P + Send + Sync + 'static,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| Ok(Box::new(Processing::new(&keying, &setup.store, make()))))
        .with_state("process")
}

pub(crate) struct Processing<K: Key, T, P: KeyedProcess<K, T>> {
    logic: P,
    key: KeySelector<K, T>,
    state: Expiring<K, Option<P::State>>,
    timers: BothTimers<K>,
    watermark: i64,
    /// The latest timestamp of a record in this run.
    latest_time: i64,
}

impl<K: Key, T: Record, P: KeyedProcess<K, T>> Processing<K, T, P> {
    pub(crate) fn new(keying: &Keying<K, T>, store: &Store, logic: P) -> Self {
        let (event, clock) = (Timers::new(tag::TIMERS, store), Timers::new(tag::CLOCK_TIMERS, store));
        Self {
            logic,
            key: keying.selector.clone(),
            state: Expiring::new(store, keying.ttl),
            timers: BothTimers { event, clock, clock_has_stopped: false },
            watermark: i64::MIN,
            latest_time: i64::MIN,
        }
    }

    fn fire(
        &mut self,
        time: i64,
        key: K,
        cause: Cause,
        buffers: &mut Buffers<P::Output>,
        out: &mut dyn Output,
    ) -> Outcome {
        self.state.revive(&key, || out.now())?;
        let place = self.state.open(Cow::Owned(key))?;
        let (key, state) = self.state.at(place);
        let timestamp = if cause == Cause::EventTimer { time } else { NO_TIME };
        let context = ProcessContext { emitter: buffers.at(timestamp, out), watermark: self.watermark };
        self.logic.on_timer(time, state, &mut KeyedContext { context, key, timers: &mut self.timers, cause });
        if state.is_none() {
            self.state.remove(place)?;
        }
        buffers.check()
    }

    fn fire_event_timers(&mut self, out: &mut dyn Output) -> Outcome {
        let mut buffers = Buffers::new(0);
        let has_ended = self.watermark == i64::MAX;
        let horizon = if has_ended { self.latest_time } else { self.watermark };
        let mut guard = RunawayGuard::new(horizon, self.timers.event.len());
        while !out.halted()
            && let Some((time, key)) = self.timers.event.pop_due(self.watermark)?
        {
            guard.note_firing(time)?;
            self.fire(time, key, Cause::EventTimer, &mut buffers, out)?;
            if has_ended {
                guard.note_waiting(time, self.timers.event.len())?;
            }
        }
        self.state.shrink();
        buffers.finish(out)
    }

    /// Fires each waiting clock timer early. Those that they set are left out, or a periodic one would never end.
    fn fire_last_clock_timers(&mut self, out: &mut dyn Output) -> Outcome {
        let mut buffers = Buffers::new(0);
        self.timers.clock_has_stopped = true;
        while let Some((time, key)) = self.timers.clock.pop_due(i64::MAX)? {
            self.fire(time, key, Cause::ClockTimer, &mut buffers, out)?;
        }
        self.timers.clock_has_stopped = false;
        buffers.finish(out)
    }
}

impl<K: Key, T: Record, P: KeyedProcess<K, T>> Operator for Processing<K, T, P> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let batch = batch.typed::<T>()?;
        let times = batch.times.iter().copied().filter(|time| *time < i64::MAX);
        self.latest_time = times.fold(self.latest_time, i64::max);
        self.state.expire(|| out.now())?;
        self.state.touch(&batch.records, &self.key, || out.now())?;
        let mut buffers = Buffers::new(0);
        let mut lookups = self.state.look_ahead(&batch.records, &self.key)?;
        for (record, time) in batch.into_timed() {
            let place = self.state.open_at(lookups.next(&record))?;
            let (key, state) = self.state.at(place);
            let context = ProcessContext { emitter: buffers.at(time, out), watermark: self.watermark };
            let mut context = KeyedContext { context, key, timers: &mut self.timers, cause: Cause::Record };
            self.logic.on_record(record, state, &mut context);
            if state.is_none() {
                self.state.remove(place)?;
            }
            buffers.check()?;
        }
        self.timers.event.check().and_then(|()| self.timers.clock.check())?;
        buffers.finish(out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        let before = self.watermark;
        // A timer that was set behind the watermark waits until it moves again, as in Flink.
        if advance(&mut self.watermark, &signal) && (self.watermark > before || signal == Signal::End) {
            self.fire_event_timers(out)?;
        }
        if signal == Signal::End {
            self.fire_last_clock_timers(out)?;
            self.fire_event_timers(out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        self.timers.clock.next().into_iter().chain(self.state.next_expiry()).min()
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        let (mut buffers, now) = (Buffers::new(0), out.now());
        let mut guard = RunawayGuard::new(now, self.timers.clock.len());
        while !out.halted()
            && let Some((time, key)) = self.timers.clock.pop_due(now)?
        {
            guard.note_firing(time)?;
            // What a timer sees must not depend on how promptly it is fired.
            self.state.expire_up_to(time, &mut |_, _| Ok(()))?;
            self.fire(time, key, Cause::ClockTimer, &mut buffers, out)?;
        }
        self.state.expire(|| out.now())?;
        buffers.finish(out)
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn timers(&self) -> Option<usize> {
        Some(self.timers.event.len() + self.timers.clock.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        tables.watermark(&mut self.watermark)?;
        self.state.declare(tables, &mut |_, _| Ok(()))?;
        self.timers.event.declare(tables)?;
        self.timers.clock.declare(tables)
    }
}
