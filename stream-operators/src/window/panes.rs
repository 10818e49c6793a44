//! Windows of any shape with any trigger. Each window of each key is a pane with contents of its own.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::functions::{Firing, WindowFunction};
use super::spec::Shape;
use super::timeline::Timeline;
use super::trigger::{AnyTrigger, Occasion, TriggerAction, TriggerContext};
use super::triggers::{Usual, unfired_records};
use super::{Window, Windowing};
use crate::batch::AnyBatch;
use crate::codec::{Bytes, Encoder};
use crate::counters::Counters;
use crate::keyed::state::KeyedState;
use crate::keyed::{KeySelector, Keying};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Key, Record};
use crate::saved::Saved;
use crate::time::agenda::{Agenda, Alarm, TimerSet};
use crate::time::runaway::RunawayGuard;

/// The counter of records that a window held for a count which was never reached.
pub const LEFTOVER_RECORDS: &str = "records left over in windows";

pub(super) fn panes<K: Key, T: Record, F: WindowFunction<K, T>>(
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    function: F,
) -> OperatorFactory {
    let function = Arc::new(function);
    OperatorFactory::new(move |setup| {
        let rules = Rules {
            counters: setup.counters.clone(),
            function: function.clone(),
            trigger: windowing.trigger.clone().unwrap_or_else(|| Arc::new(Usual)),
            has_own_trigger: windowing.trigger.is_some(),
            timeline: Timeline::new(&windowing),
            agenda: Agenda::default(),
            clock_agenda: Agenda::default(),
            unfinished: Agenda::default(),
            clock: 0,
        };
        Ok(Box::new(Panes { key: keying.selector.clone(), state: KeyedState::new(keying.ttl), rules, leftovers: 0 }))
    })
}

struct Panes<K: Key, T, F: WindowFunction<K, T>> {
    key: KeySelector<K, T>,
    /// Each key's panes, by their start.
    state: KeyedState<K, VecDeque<Pane<F::Contents>>>,
    rules: Rules<K, T, F>,
    /// The records in count windows that have been counted as left over.
    leftovers: u64,
}

#[derive(Serialize, Deserialize)]
struct Pane<C> {
    window: Window,
    contents: Option<C>,
    /// Whether the trigger has had its turn at the window's end, or the pane was made after that.
    ended: bool,
    /// Its alarm also stands for the window's end and expiry.
    timers: TimerSet,
    clock_timers: TimerSet,
    /// Its entry among the unfinished.
    #[serde(skip)]
    unfinished: Alarm,
    /// Filled only on the way into and out of a checkpoint.
    saved_trigger: Bytes,
    #[serde(skip, default = "no_state")]
    trigger: Box<dyn Any>,
}

fn no_state() -> Box<dyn Any> {
    Box::new(())
}

/// All that acts on a pane. An agenda names a pane by its key and start.
struct Rules<K, T, F> {
    function: Arc<F>,
    trigger: Arc<dyn AnyTrigger<T>>,
    has_own_trigger: bool,
    timeline: Timeline,
    agenda: Agenda<(K, i64)>,
    clock_agenda: Agenda<(K, i64)>,
    /// The timestamps of panes that have ended, and that a timer of their trigger may still fire.
    unfinished: Agenda<()>,
    clock: i64,
    counters: Rc<Counters>,
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Rules<K, T, F> {
    /// The index of the pane for `window`, made if need be.
    fn open(&self, panes: &mut VecDeque<Pane<F::Contents>>, window: Window) -> usize {
        panes.binary_search_by_key(&window.start, |pane| pane.window.start).unwrap_or_else(|index| {
            let pane = Pane {
                window,
                contents: None,
                ended: self.timeline.completion(window) <= self.timeline.reached,
                timers: TimerSet::default(),
                clock_timers: TimerSet::default(),
                unfinished: Alarm::default(),
                saved_trigger: Bytes::default(),
                trigger: self.trigger.start(),
            };
            // Most keys have one pane at a time, and the usual first growth is to four.
            panes.reserve_exact(usize::from(panes.is_empty()));
            panes.insert(index, pane);
            index
        })
    }

    /// The usual case of [`open_session`](Self::open_session): `time` falls into the key's latest session, which has
    /// not ended. Nothing fires, and the alarm that is set comes early enough.
    #[inline]
    fn prolong<'p>(&self, panes: &'p mut VecDeque<Pane<F::Contents>>, time: i64) -> Option<&'p mut Pane<F::Contents>> {
        let (Shape::Session { gap }, false) = (&self.timeline.layout.shape, self.has_own_trigger) else { return None };
        let pane =
            panes.back_mut().filter(|pane| !pane.ended && (pane.window.start..=pane.window.end).contains(&time))?;
        pane.window.end = pane.window.end.max(time + gap);
        Some(pane)
    }

    /// The index of the session that `window` is part of once all that it touches are merged, unless it is late.
    fn open_session(
        &mut self,
        panes: &mut VecDeque<Pane<F::Contents>>,
        window: Window,
    ) -> Result<Option<usize>, BoxError> {
        let first = panes.partition_point(|pane| pane.window.end < window.start);
        let touched = panes.get(first).map(|pane| pane.window).filter(|session| session.start <= window.end);
        if touched.is_none() && self.timeline.has_expired(window) {
            return Ok(None);
        }
        // Nothing is left of a session that has been dropped, so there is no telling whether this record touches one.
        if self.timeline.is_overdue(window.start) && touched.is_none_or(|session| window.start < session.start) {
            self.timeline.note_partly_late(window.start);
        }
        if touched.is_none() {
            return Ok(Some(self.open(panes, window)));
        }
        while panes.get(first + 1).is_some_and(|next| next.window.start <= window.end)
            && let Some(mut later) = panes.remove(first + 1)
        {
            self.cancel(&mut later);
            let pane = &mut panes[first];
            pane.window.end = later.window.end;
            pane.contents = match (pane.contents.take(), later.contents) {
                (Some(earlier), Some(later)) => Some(self.function.merge(earlier, later)?),
                (earlier, later) => earlier.or(later),
            };
            pane.timers.absorb(later.timers);
            pane.clock_timers.absorb(later.clock_timers);
            self.trigger.merge(&mut *pane.trigger, later.trigger);
        }
        let pane = &mut panes[first];
        if window.start < pane.window.start {
            self.cancel(pane);
        }
        pane.window = Window { start: pane.window.start.min(window.start), end: pane.window.end.max(window.end) };
        pane.ended = self.timeline.completion(pane.window) <= self.timeline.reached;
        Ok(Some(first))
    }

    fn cancel(&mut self, pane: &mut Pane<F::Contents>) {
        self.agenda.cancel(&mut pane.timers.alarm);
        self.clock_agenda.cancel(&mut pane.clock_timers.alarm);
        self.unfinished.cancel(&mut pane.unfinished);
    }

    fn schedule(&mut self, key: &K, pane: &mut Pane<F::Contents>) {
        let window = pane.window;
        let end = if pane.ended { self.timeline.expiry(window) } else { self.timeline.completion(window) };
        let due = pane.timers.first().into_iter().chain((window != Window::GLOBAL).then_some(end)).min();
        self.agenda.set(&mut pane.timers.alarm, due, || (key.clone(), window.start));
        let due = pane.clock_timers.first();
        self.clock_agenda.set(&mut pane.clock_timers.alarm, due, || (key.clone(), window.start));
        let may_fire_again = pane.ended && (due.is_some() || pane.timers.first().is_some());
        self.unfinished.set(&mut pane.unfinished, may_fire_again.then(|| window.last()), || ());
    }

    /// The least timestamp, up to the watermark, of a result that may yet come of records that were on time.
    fn owed(&self) -> Option<i64> {
        let session = self.timeline.awaits_touching_record(self.agenda.next()).then_some(self.timeline.reached);
        session.into_iter().chain(self.unfinished.next()).min()
    }

    fn count_leftovers(&self, records: u64) {
        if records > 0 {
            self.counters.add(LEFTOVER_RECORDS, records);
        }
    }

    /// Asks the trigger about something that happens at `time`, when windows have ended up to `reached`.
    fn ask(&self, pane: &mut Pane<F::Contents>, occasion: Occasion<'_, T>, time: i64, reached: i64) -> TriggerAction {
        let Pane { window, timers, clock_timers, trigger, .. } = pane;
        let (window, clock, counters) = (*window, self.clock, &*self.counters);
        let has_ended = self.timeline.completion(window) <= reached;
        let mut context = TriggerContext { window, time, has_ended, clock, timers, clock_timers, counters };
        self.trigger.ask(occasion, &mut **trigger, &mut context)
    }

    fn act(
        &self,
        action: TriggerAction,
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Outcome {
        if matches!(action, TriggerAction::Fire | TriggerAction::FireAndPurge) {
            pane.contents.iter_mut().for_each(|contents| self.function.evict(contents, pane.window));
            let contents = if action == TriggerAction::Fire { pane.contents.clone() } else { pane.contents.take() };
            contents.map_or(Ok(()), |contents| firing.fire(&*self.function, key, pane.window, contents))?;
        } else if action == TriggerAction::Purge {
            pane.contents = None;
        }
        Ok(())
    }

    fn add(
        &mut self,
        (record, time): (T, i64),
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Outcome {
        let action = self.ask(pane, Occasion::Record(&record), time, self.timeline.reached);
        self.function.add(&mut pane.contents, record, self.timeline.arrival(time))?;
        self.act(action, key, pane, firing)?;
        self.schedule(key, pane);
        Ok(())
    }

    /// Does what is due for a pane at `time`. Returns whether the pane has expired.
    fn ring(
        &self,
        time: i64,
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Result<bool, BoxError> {
        pane.timers.alarm = Alarm::default();
        let completion = self.timeline.completion(pane.window);
        if pane.timers.remove(time) {
            let reached = if pane.ended { time.max(completion) } else { time };
            let action = self.ask(pane, Occasion::Timer(time), time, reached);
            self.act(action, key, pane, firing)?;
        }
        let expired = self.timeline.expiry(pane.window) <= time;
        if !pane.ended && completion <= time {
            pane.ended = true;
            // A last firing may take the contents, which saves a clone.
            let action = match self.ask(pane, Occasion::End, pane.window.last(), time) {
                TriggerAction::Fire if expired => TriggerAction::FireAndPurge,
                action => action,
            };
            self.act(action, key, pane, firing)?;
        }
        Ok(expired)
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Panes<K, T, F> {
    fn fire_up_to(&mut self, limit: Option<i64>, out: &mut dyn Output) -> Outcome {
        let Some(limit) = limit else { return Ok(()) };
        let rules = &mut self.rules;
        rules.clock = out.now();
        let mut firing = Firing::new(out, rules.timeline.watermark);
        let mut guard = RunawayGuard::new(limit, rules.agenda.capacity());
        while let Some((time, (key, start))) = rules.agenda.pop_due(limit) {
            guard.note_firing(time)?;
            let Some(mut entry) = self.state.find(&key) else { continue };
            let (_, panes) = entry.get_mut();
            let Ok(index) = panes.binary_search_by_key(&start, |pane| pane.window.start) else { continue };
            if !rules.ring(time, &key, &mut panes[index], &mut firing)? {
                rules.schedule(&key, &mut panes[index]);
            } else if let Some(mut pane) = panes.remove(index) {
                rules.cancel(&mut pane);
                rules.count_leftovers(unfired_records(&*pane.trigger));
            }
            if panes.is_empty() {
                entry.remove();
            }
        }
        self.state.shrink();
        firing.finish()
    }

    fn fire_clock_timers(&mut self, out: &mut dyn Output) -> Outcome {
        let rules = &mut self.rules;
        rules.clock = out.now();
        let mut firing = Firing::new(out, rules.timeline.watermark);
        let mut guard = RunawayGuard::new(rules.clock, rules.clock_agenda.capacity());
        while let Some((time, (key, start))) = rules.clock_agenda.pop_due(rules.clock) {
            guard.note_firing(time)?;
            let Some(panes) = self.state.get_mut(&key) else { continue };
            let Ok(index) = panes.binary_search_by_key(&start, |pane| pane.window.start) else { continue };
            let pane = &mut panes[index];
            pane.clock_timers.alarm = Alarm::default();
            if pane.clock_timers.remove(time) {
                let action = rules.ask(pane, Occasion::Timer(time), time, rules.timeline.reached);
                rules.act(action, &key, pane, &mut firing)?;
            }
            rules.schedule(&key, pane);
        }
        firing.finish()
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Panes<K, T, F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.wake(out)?;
        let batch = batch.typed::<T>()?;
        self.state.touch(&batch.records, &self.key, out);
        let (rules, mut indices) = (&mut self.rules, Vec::new());
        let mut firing = Firing::new(out, rules.timeline.watermark);
        let mut lookups = self.state.look_ahead(&batch.records, &self.key);
        for (record, timestamp) in batch.into_timed() {
            let time = rules.timeline.time_of(timestamp);
            rules.timeline.check(time)?;
            let mut entry = self.state.entry_at(lookups.next(&record));
            let (key, panes) = entry.get_mut();
            if let Some(session) = rules.prolong(panes, time) {
                rules.function.add(&mut session.contents, record, rules.timeline.arrival(time))?;
                continue;
            }
            match rules.timeline.layout.shape {
                Shape::Global => indices.push(rules.open(panes, Window::GLOBAL)),
                Shape::Session { gap } => {
                    indices.extend(rules.open_session(panes, Window { start: time, end: time + gap })?);
                }
                // Windows come earliest first, so opening one moves none of the others.
                Shape::Grid(ref grid) => {
                    let open = grid.windows_at(time).filter(|window| !rules.timeline.has_expired(*window));
                    indices.extend(open.map(|window| rules.open(panes, window)));
                    let has_missed_one = || rules.timeline.has_expired(grid.first_unended(time));
                    if rules.timeline.is_overdue(time) && !indices.is_empty() && has_missed_one() {
                        rules.timeline.note_partly_late(time);
                    }
                }
            }
            if let Some(last) = indices.pop() {
                for index in indices.drain(..) {
                    rules.add((record.clone(), time), key, &mut panes[index], &mut firing)?;
                }
                rules.add((record, time), key, &mut panes[last], &mut firing)?;
                // Nothing else would ever free a count window.
                panes.pop_front_if(|pane| pane.window == Window::GLOBAL && pane.contents.is_none());
            } else {
                rules.timeline.skip(record, time, &mut firing.buffers, firing.out);
            }
            if panes.is_empty() {
                entry.remove();
            }
        }
        rules.timeline.report_late(firing.out)?;
        firing.finish()
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        let by_clock = self.rules.timeline.follow_clock(out);
        self.fire_up_to(by_clock, out)?;
        let limit = self.rules.timeline.follow(&signal);
        self.fire_up_to(limit, out)?;
        if signal == Signal::End {
            // Count windows stay, as a loop may yet fill them. The end then comes again.
            let left = self.state.iter_mut().flat_map(|(_, panes)| panes).map(|pane| unfired_records(&*pane.trigger));
            let uncounted = left.sum::<u64>().saturating_sub(self.leftovers);
            self.leftovers += uncounted;
            self.rules.count_leftovers(uncounted);
        }
        self.rules.timeline.pass_on(signal, self.rules.owed(), out);
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        let Rules { timeline, agenda, clock_agenda, .. } = &self.rules;
        [timeline.wake_for(agenda.next()), clock_agenda.next(), self.state.next_expiry()].into_iter().flatten().min()
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        let limit = self.rules.timeline.follow_clock(out);
        self.fire_up_to(limit, out)?;
        self.state.expire(out);
        self.fire_clock_timers(out)?;
        self.rules.timeline.release_watermark(self.rules.owed(), out);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        for pane in self.state.iter_mut().flat_map(|(_, panes)| panes) {
            pane.saved_trigger = self.rules.trigger.save(&*pane.trigger)?;
        }
        state.write(&self.rules.timeline.reached)?;
        self.state.save(state)?;
        self.state.iter_mut().flat_map(|(_, panes)| panes).for_each(|pane| pane.saved_trigger = Bytes::default());
        Ok(())
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        self.state.restore_with_watermark(saved, &mut self.rules.timeline.reached)?;
        let contents = self.state.iter_mut().flat_map(|(_, panes)| panes).filter_map(|pane| pane.contents.as_ref());
        self.rules.timeline.resume(contents.map(F::arrival_number));
        for (key, panes) in self.state.iter_mut() {
            for pane in panes {
                pane.trigger = self.rules.trigger.load(&std::mem::take(&mut pane.saved_trigger))?;
                self.rules.schedule(key, pane);
            }
        }
        Ok(())
    }
}
