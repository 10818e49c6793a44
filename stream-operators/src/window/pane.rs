//! One window of one key, and all that acts on it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::functions::{Fired, Firing, Shelving, WindowFunction};
use super::spec::Shape;
use super::timeline::Timeline;
use super::trigger::{AnyTrigger, Occasion, TimerSet, TriggerAction, TriggerContext, TriggerState};
use super::triggers::{Usual, unfired_records};
use super::{Window, Windowing};
use crate::counters::Counters;
use crate::operator::{Outcome, Setup};
use crate::record::{BoxError, Key, Record};
use crate::state::{Agenda, Alarm};

/// The counter of records that a window held for a count which was never reached.
pub const LEFTOVER_RECORDS: &str = "records left over in windows";

#[derive(Serialize, Deserialize)]
pub(super) struct Pane<C> {
    pub(super) window: Window,
    pub(super) contents: Option<C>,
    /// Whether the trigger has had its turn at the window's end, or the pane was made after that.
    ended: bool,
    #[serde(default, skip_serializing_if = "TimerSet::is_empty")]
    timers: TimerSet,
    #[serde(default, skip_serializing_if = "TimerSet::is_empty")]
    clock_timers: TimerSet,
    #[serde(rename = "saved_trigger")]
    trigger: TriggerState,
    /// For its timers, its end and its expiry.
    #[serde(default, skip_serializing_if = "Alarm::is_unset")]
    pub(super) alarm: Alarm,
    #[serde(default, skip_serializing_if = "Alarm::is_unset")]
    pub(super) clock_alarm: Alarm,
    /// The timestamp under which it is counted among the unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unfinished: Option<i64>,
}

/// An agenda names a pane by its key and start.
pub(super) struct Rules<K, T, F: WindowFunction<K, T>> {
    function: Arc<F>,
    pub(super) shelf: F::Shelf,
    trigger: Arc<dyn AnyTrigger<T>>,
    pub(super) has_own_trigger: bool,
    pub(super) timeline: Timeline,
    pub(super) agenda: Agenda<(K, i64)>,
    pub(super) clock_agenda: Agenda<(K, i64)>,
    /// By their timestamp, how many panes have ended that a timer of their trigger may still fire.
    unfinished: BTreeMap<i64, usize>,
    pub(super) clock: i64,
    counters: Rc<Counters>,
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Rules<K, T, F> {
    pub(super) fn new(function: Arc<F>, windowing: &Windowing<T>, setup: &Setup) -> Self {
        Self {
            function,
            shelf: F::Shelf::new(&setup.store),
            trigger: windowing.trigger.clone().unwrap_or_else(|| Arc::new(Usual)),
            has_own_trigger: windowing.trigger.is_some(),
            timeline: Timeline::new(windowing),
            agenda: Agenda::new(&setup.store),
            clock_agenda: Agenda::new(&setup.store),
            unfinished: BTreeMap::new(),
            clock: 0,
            counters: setup.counters.clone(),
        }
    }

    /// Takes up a pane from a checkpoint, which has no agendas.
    pub(super) fn resume(&mut self, key: &K, pane: &mut Pane<F::Contents>) -> Outcome {
        self.trigger.decode(&mut pane.trigger)?;
        self.timeline.note_arrival(pane.contents.as_ref().map_or(0, F::arrival_number));
        (pane.alarm, pane.clock_alarm, pane.unfinished) = Default::default();
        self.schedule(key, pane)
    }

    /// The index of the pane for `window`, made if need be.
    pub(super) fn open(&self, panes: &mut VecDeque<Pane<F::Contents>>, window: Window) -> usize {
        panes.binary_search_by_key(&window.start, |pane| pane.window.start).unwrap_or_else(|index| {
            let pane = Pane {
                window,
                contents: None,
                ended: self.timeline.completion(window) <= self.timeline.reached,
                timers: TimerSet::default(),
                clock_timers: TimerSet::default(),
                trigger: self.trigger.start(),
                alarm: Alarm::default(),
                clock_alarm: Alarm::default(),
                unfinished: None,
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
    pub(super) fn prolong<'p>(
        &self,
        panes: &'p mut VecDeque<Pane<F::Contents>>,
        time: i64,
    ) -> Option<&'p mut Pane<F::Contents>> {
        let (Shape::Session { gap }, false) = (&self.timeline.layout.shape, self.has_own_trigger) else { return None };
        let pane =
            panes.back_mut().filter(|pane| !pane.ended && (pane.window.start..=pane.window.end).contains(&time))?;
        pane.window.end = pane.window.end.max(time + gap);
        Some(pane)
    }

    /// The index of the session that `window` is part of once all that it touches are merged, unless it is late.
    pub(super) fn open_session(
        &mut self,
        key: &K,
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
                (Some(mut earlier), Some(later)) => {
                    self.shelf.prepare_to_merge(key, &mut earlier, &later)?;
                    Some(self.function.merge(earlier, later)?)
                }
                (earlier, later) => earlier.or(later),
            };
            pane.timers.absorb(later.timers);
            pane.clock_timers.absorb(later.clock_timers);
            self.trigger.merge(&mut pane.trigger, &mut later.trigger)?;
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
        self.agenda.cancel(&mut pane.alarm);
        self.clock_agenda.cancel(&mut pane.clock_alarm);
        self.set_unfinished(pane, None);
    }

    /// Frees all that a pane has.
    pub(super) fn discard(&mut self, key: &K, mut pane: Pane<F::Contents>) -> Outcome {
        self.cancel(&mut pane);
        pane.contents.map_or(Ok(()), |contents| self.shelf.discard(key, contents))
    }

    pub(super) fn schedule(&mut self, key: &K, pane: &mut Pane<F::Contents>) -> Outcome {
        let window = pane.window;
        let end = if pane.ended { self.timeline.expiry(window) } else { self.timeline.completion(window) };
        let due = pane.timers.first().into_iter().chain((window != Window::GLOBAL).then_some(end)).min();
        self.agenda.set(&mut pane.alarm, due, || (key.clone(), window.start))?;
        let due = pane.clock_timers.first();
        self.clock_agenda.set(&mut pane.clock_alarm, due, || (key.clone(), window.start))?;
        let may_fire_again = pane.ended && (due.is_some() || !pane.timers.is_empty());
        self.set_unfinished(pane, may_fire_again.then(|| window.last()));
        Ok(())
    }

    #[inline]
    fn set_unfinished(&mut self, pane: &mut Pane<F::Contents>, timestamp: Option<i64>) {
        if pane.unfinished != timestamp {
            recount(&mut self.unfinished, std::mem::replace(&mut pane.unfinished, timestamp), timestamp);
        }
    }

    /// The least timestamp, up to the watermark, of a result that may yet come of records that were on time.
    pub(super) fn owed(&self) -> Option<i64> {
        let session = self.timeline.awaits_touching_record(self.agenda.next()).then_some(self.timeline.reached);
        session.into_iter().chain(self.unfinished.keys().next().copied()).min()
    }

    pub(super) fn count_leftovers(&self, records: u64) {
        if records > 0 {
            self.counters.add(LEFTOVER_RECORDS, records);
        }
    }

    /// How many records wait in a pane for a count.
    pub(super) fn unfired(&self, pane: &mut Pane<F::Contents>) -> Result<u64, BoxError> {
        Ok(unfired_records(self.trigger.decode(&mut pane.trigger)?))
    }

    /// Asks the trigger about something that happens at `time`, when windows have ended up to `reached`.
    fn ask(
        &self,
        pane: &mut Pane<F::Contents>,
        occasion: Occasion<'_, T>,
        time: i64,
        reached: i64,
    ) -> Result<TriggerAction, BoxError> {
        let Pane { window, timers, clock_timers, trigger, .. } = pane;
        let (window, clock, counters) = (*window, self.clock, &*self.counters);
        let has_ended = self.timeline.completion(window) <= reached;
        let mut context = TriggerContext { window, time, has_ended, clock, timers, clock_timers, counters };
        Ok(self.trigger.ask(occasion, trigger, &mut context)?)
    }

    fn act(
        &mut self,
        action: TriggerAction,
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Outcome {
        let (Pane { window, contents, .. }, Self { function, shelf, .. }) = (pane, self);
        if matches!(action, TriggerAction::Fire | TriggerAction::FireAndPurge) {
            contents.iter_mut().try_for_each(|contents| function.evict(key, contents, shelf, *window))?;
        }
        let fired = match action {
            TriggerAction::Continue => None,
            TriggerAction::Fire => contents.clone().map(Fired::Copy),
            TriggerAction::FireAndPurge => contents.take().map(Fired::Taken),
            TriggerAction::Purge => return contents.take().map_or(Ok(()), |contents| shelf.discard(key, contents)),
        };
        fired.map_or(Ok(()), |fired| firing.fire((&**function, shelf), key, *window, fired))
    }

    /// Takes in a record without asking the trigger.
    #[inline]
    pub(super) fn fill(&mut self, (record, time): (T, i64), key: &K, pane: &mut Pane<F::Contents>) -> Outcome {
        self.function.add(&mut pane.contents, record, self.timeline.arrival(time))?;
        pane.contents.as_mut().map_or(Ok(()), |contents| self.shelf.tidy(key, contents))
    }

    pub(super) fn add(
        &mut self,
        (record, time): (T, i64),
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Outcome {
        let action = self.ask(pane, Occasion::Record(&record), time, self.timeline.reached)?;
        self.fill((record, time), key, pane)?;
        self.act(action, key, pane, firing)?;
        self.schedule(key, pane)
    }

    /// Does what is due for a pane at `time`. Returns whether the pane has expired.
    pub(super) fn ring(
        &mut self,
        time: i64,
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Result<bool, BoxError> {
        let completion = self.timeline.completion(pane.window);
        if pane.timers.remove(time) {
            let reached = if pane.ended { time.max(completion) } else { time };
            let action = self.ask(pane, Occasion::Timer(time), time, reached)?;
            self.act(action, key, pane, firing)?;
        }
        let expired = self.timeline.expiry(pane.window) <= time;
        if !pane.ended && completion <= time {
            pane.ended = true;
            // A last firing may take the contents, which saves a clone.
            let action = match self.ask(pane, Occasion::End, pane.window.last(), time)? {
                TriggerAction::Fire if expired => TriggerAction::FireAndPurge,
                action => action,
            };
            self.act(action, key, pane, firing)?;
        }
        Ok(expired)
    }

    /// Does what is due for a pane at `time` by the clock.
    pub(super) fn ring_by_clock(
        &mut self,
        time: i64,
        key: &K,
        pane: &mut Pane<F::Contents>,
        firing: &mut Firing<'_, F::Output>,
    ) -> Outcome {
        if pane.clock_timers.remove(time) {
            let action = self.ask(pane, Occasion::Timer(time), time, self.timeline.reached)?;
            self.act(action, key, pane, firing)?;
        }
        self.schedule(key, pane)
    }
}

fn recount(counts: &mut BTreeMap<i64, usize>, before: Option<i64>, now: Option<i64>) {
    if let Some(Entry::Occupied(mut count)) = before.map(|time| counts.entry(time)) {
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
        }
    }
    now.into_iter().for_each(|time| *counts.entry(time).or_default() += 1);
}
