//! All that acts on a pane: records, its trigger and its timers.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use super::functions::{Emission, Fired, Shelving, WindowFunction};
use super::pane::Pane;
use super::pane_set::PaneSet;
use super::timeline::Timeline;
use super::trigger::{AnyTrigger, Occasion, TimerSet, TriggerAction, TriggerContext};
use super::triggers::{Usual, unfired_records};
use super::{Firing, Window, Windowing};
use crate::batch::NO_TIME;
use crate::counters::Counters;
use crate::emitter::missing_timestamp;
use crate::operator::{Outcome, Setup};
use crate::record::{BoxError, Key, Record};
use crate::state::{Agenda, Alarm};

/// The counter of records that a window held for a count which was never reached.
pub const LEFTOVER_RECORDS: &str = "records left over in windows";

/// An agenda names a pane by its key and start.
pub(super) struct Rules<K, T, F: WindowFunction<K, T>> {
    function: Arc<F>,
    pub(super) shelf: F::Shelf,
    trigger: Arc<dyn AnyTrigger<T>>,
    pub(super) has_own_trigger: bool,
    ends_with_input: bool,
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
            ends_with_input: windowing.ends_with_input,
            timeline: Timeline::new(windowing, setup),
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

    /// Makes the pane for `window` if need be, and gives its start.
    pub(super) fn open(&self, panes: &mut PaneSet<F::Contents>, window: Window) -> i64 {
        if panes.get(window.start).is_none() {
            panes.insert(Pane {
                window,
                contents: None,
                ended: self.timeline.completion(window) <= self.timeline.reached,
                timers: TimerSet::default(),
                clock_timers: TimerSet::default(),
                trigger: self.trigger.start(),
                alarm: Alarm::default(),
                clock_alarm: Alarm::default(),
                unfinished: None,
            });
        }
        window.start
    }

    /// The usual case of [`open_session`](Self::open_session): `window` starts in the key's latest session, which has
    /// not ended. Nothing fires, and the alarm that is set comes early enough.
    #[inline]
    pub(super) fn prolong<'p>(
        &self,
        panes: &'p mut PaneSet<F::Contents>,
        window: Window,
    ) -> Option<&'p mut Pane<F::Contents>> {
        let has_start = |pane: &&mut Pane<_>| (pane.window.start..=pane.window.end).contains(&window.start);
        let pane = panes.last().filter(|pane| !self.has_own_trigger && !pane.ended).filter(has_start)?;
        pane.window.end = pane.window.end.max(window.end);
        Some(pane)
    }

    /// The start of the session that `window` is part of once all that it touches are merged, unless it is late.
    pub(super) fn open_session(
        &mut self,
        key: &K,
        panes: &mut PaneSet<F::Contents>,
        window: Window,
    ) -> Result<Option<i64>, BoxError> {
        let first_touched = |panes: &PaneSet<_>| {
            panes.first_reaching(window.start).map(|pane| pane.window.start).filter(|start| *start <= window.end)
        };
        let touched = first_touched(panes);
        if touched.is_none() && self.timeline.has_expired(window) {
            return Ok(None);
        }
        // Nothing is left of a session that has been dropped, so there is no telling whether this record touches one.
        if self.timeline.is_overdue(window.start) && touched.is_none_or(|start| window.start < start) {
            self.timeline.note_partly_late(window.start);
        }
        let Some(mut pane) = touched.and_then(|start| panes.remove(start)) else {
            return Ok(Some(self.open(panes, window)));
        };
        while let Some(mut later) = first_touched(panes).and_then(|start| panes.remove(start)) {
            self.cancel(&mut later);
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
        if window.start < pane.window.start {
            self.cancel(&mut pane);
        }
        let start = pane.window.start.min(window.start);
        pane.window = Window { start, end: pane.window.end.max(window.end) };
        pane.ended = self.timeline.completion(pane.window) <= self.timeline.reached;
        panes.insert(pane);
        Ok(Some(start))
    }

    /// Takes in what a combiner has made of records that are on time.
    pub(super) fn absorb_session(
        &mut self,
        key: &K,
        panes: &mut PaneSet<F::Contents>,
        (window, contents): (Window, F::Contents),
    ) -> Outcome {
        let arrival = self.timeline.arrival(window.start);
        if let Some(session) = self.prolong(panes, window) {
            return self.function.absorb(&mut session.contents, contents, arrival);
        }
        let session = self.open_session(key, panes, window)?.ok_or("a combiner has taken a late record")?;
        let session = panes.opened(session);
        self.function.absorb(&mut session.contents, contents, arrival)?;
        self.schedule(key, session)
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
        let due = pane
            .timers
            .first()
            .into_iter()
            .chain((window != Window::GLOBAL || self.ends_with_input).then_some(end))
            .min();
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

    /// Whether a global window has nothing that a new one would not. No time would ever free it.
    pub(super) fn is_spent(&self, pane: &Pane<F::Contents>) -> Result<bool, BoxError> {
        let is_empty = pane.window == Window::GLOBAL && pane.contents.is_none();
        Ok(is_empty
            && pane.timers.is_empty()
            && pane.clock_timers.is_empty()
            && self.trigger.is_at_start(&pane.trigger)?)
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
        (action, when): (TriggerAction, Firing),
        key: &K,
        pane: &mut Pane<F::Contents>,
        emission: &mut Emission<'_, F::Output>,
    ) -> Outcome {
        let (Pane { window, contents, .. }, Self { function, shelf, .. }) = (pane, self);
        if matches!(action, TriggerAction::Fire | TriggerAction::FireAndPurge) {
            contents.iter_mut().try_for_each(|contents| function.evict(key, contents, shelf, *window))?;
        }
        let fired = match action {
            TriggerAction::Continue => None,
            TriggerAction::Fire => contents.as_ref().map(|it| function.copy(it)).transpose()?.map(Fired::Copy),
            TriggerAction::FireAndPurge => contents.take().map(Fired::Taken),
            TriggerAction::Purge => return contents.take().map_or(Ok(()), |contents| shelf.discard(key, contents)),
        };
        fired.map_or(Ok(()), |fired| emission.fire((&**function, shelf), key, (*window, when), fired))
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
        emission: &mut Emission<'_, F::Output>,
    ) -> Outcome {
        let action = self.ask(pane, Occasion::Record(&record), time, self.timeline.reached)?;
        if time == NO_TIME && !pane.timers.is_empty() {
            return Err(missing_timestamp());
        }
        self.fill((record, time), key, pane)?;
        self.act((action, pane.firing()), key, pane, emission)?;
        self.schedule(key, pane)
    }

    /// Does what is due for a pane at `time`. Returns whether the pane has expired.
    pub(super) fn ring(
        &mut self,
        time: i64,
        key: &K,
        pane: &mut Pane<F::Contents>,
        emission: &mut Emission<'_, F::Output>,
    ) -> Result<bool, BoxError> {
        let completion = self.timeline.completion(pane.window);
        if pane.timers.remove(time) {
            let reached = if pane.ended { time.max(completion) } else { time };
            let action = self.ask(pane, Occasion::Timer(time), time, reached)?;
            self.act((action, pane.firing()), key, pane, emission)?;
        }
        let expired = self.timeline.expiry(pane.window) <= time;
        if !pane.ended && completion <= time {
            pane.ended = true;
            // A last firing may take the contents, which saves a clone.
            let action = match self.ask(pane, Occasion::End, pane.window.last(), time)? {
                TriggerAction::Fire if expired => TriggerAction::FireAndPurge,
                action => action,
            };
            self.act((action, Firing::OnTime), key, pane, emission)?;
        }
        Ok(expired)
    }

    /// Does what is due for a pane at `time` by the clock.
    pub(super) fn ring_by_clock(
        &mut self,
        time: i64,
        key: &K,
        pane: &mut Pane<F::Contents>,
        emission: &mut Emission<'_, F::Output>,
    ) -> Outcome {
        if pane.clock_timers.remove(time) {
            let action = self.ask(pane, Occasion::Timer(time), time, self.timeline.reached)?;
            self.act((action, pane.firing()), key, pane, emission)?;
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
