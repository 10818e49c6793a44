//! Windows of any shape with any trigger. Each window of each key is a pane with contents of its own.

use std::borrow::Cow;
use std::sync::Arc;

use super::combiner::{Partial, partials_in};
use super::functions::{Emission, Shelving, WindowFunction};
use super::pane_set::PaneSet;
use super::rules::Rules;
use super::spec::Shape;
use super::{Window, Windowing};
use crate::batch::AnyBatch;
use crate::keyed::{KeySelector, Keying};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::state::{Expiring, Tables, tag};
use crate::time::runaway::RunawayGuard;

pub(super) fn panes<K: Key, T: Record, F: WindowFunction<K, T>>(
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    function: Arc<F>,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| {
        let (state, rules) = (Expiring::new(&setup.store, keying.ttl), Rules::new(function.clone(), &windowing, setup));
        Ok(Box::new(Panes { key: keying.selector.clone(), state, rules, leftovers: 0 }))
    })
}

struct Panes<K: Key, T, F: WindowFunction<K, T>> {
    key: KeySelector<K, T>,
    state: Expiring<K, PaneSet<F::Contents>>,
    rules: Rules<K, T, F>,
    /// The records in count windows that have been counted as left over.
    leftovers: u64,
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Panes<K, T, F> {
    fn fire_up_to(&mut self, limit: Option<i64>, out: &mut dyn Output) -> Outcome {
        let Some(limit) = limit else { return Ok(()) };
        let rules = &mut self.rules;
        rules.clock = out.now();
        let mut emission = Emission::new(out, rules.timeline.watermark);
        let mut guard = RunawayGuard::new(limit, rules.agenda.len());
        while let Some((time, (key, start))) = rules.agenda.pop_due(limit)? {
            guard.note_firing(time)?;
            let Some(place) = self.state.find(&key)? else { continue };
            let (key, panes) = self.state.at(place);
            let Some(pane) = panes.get(start) else { continue };
            if !pane.alarm.rings_at(time) {
                continue;
            }
            if !rules.ring(time, key, pane, &mut emission)? && !rules.is_spent(pane)? {
                rules.schedule(key, pane)?;
            } else if let Some(mut pane) = panes.remove(start) {
                rules.count_leftovers(rules.unfired(&mut pane)?);
                rules.discard(key, pane)?;
            }
            if panes.is_empty() {
                self.state.remove(place)?;
            }
        }
        self.state.shrink();
        emission.finish()
    }

    fn fire_clock_timers(&mut self, out: &mut dyn Output) -> Outcome {
        let rules = &mut self.rules;
        rules.clock = out.now();
        let mut emission = Emission::new(out, rules.timeline.watermark);
        let mut guard = RunawayGuard::new(rules.clock, rules.clock_agenda.len());
        while let Some((time, (own_key, start))) = rules.clock_agenda.pop_due(rules.clock)? {
            guard.note_firing(time)?;
            let Some(place) = self.state.find(&own_key)? else { continue };
            let (key, panes) = self.state.at(place);
            let Some(pane) = panes.get(start) else { continue };
            if pane.clock_alarm.rings_at(time) {
                rules.ring_by_clock(time, key, pane, &mut emission)?;
            }
            if rules.is_spent(pane)? {
                self.state.remove(place)?.into_panes().try_for_each(|pane| rules.discard(&own_key, pane))?;
            }
        }
        emission.finish()
    }

    /// Only sessions are both panes and combined.
    fn absorb(&mut self, partials: Vec<Partial<K, F::Contents>>) -> Outcome {
        self.state.note_uses(partials.len())?;
        for partial in partials {
            let (window, Partial { key, contents, .. }) = (partial.span(), partial);
            let Some(contents) = contents else { continue };
            let place = self.state.open(Cow::Owned(key))?;
            let (key, panes) = self.state.at(place);
            self.rules.absorb_session(key, panes, (window, contents))?;
        }
        Ok(())
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Panes<K, T, F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.wake(out)?;
        if const { F::COMBINES } && batch.records::<T>().is_none() {
            return self.absorb(partials_in(batch, out)?);
        }
        let batch = batch.typed::<T>()?;
        self.state.touch(&batch.records, &self.key, || out.now())?;
        let (rules, mut starts) = (&mut self.rules, Vec::new());
        let mut emission = Emission::new(out, rules.timeline.watermark);
        let mut lookups = self.state.look_ahead(&batch.records, &self.key)?;
        for (record, timestamp) in batch.into_timed() {
            let time = rules.timeline.time_of(timestamp);
            rules.timeline.check(time)?;
            let place = self.state.open_at(lookups.next(&record))?;
            let (key, panes) = self.state.at(place);
            match rules.timeline.layout.shape {
                Shape::Global => starts.push(rules.open(panes, Window::GLOBAL)),
                Shape::Session { gap } => {
                    let window = Window { start: time, end: time + gap };
                    if let Some(session) = rules.prolong(panes, window) {
                        rules.fill((record, time), key, session)?;
                        continue;
                    }
                    starts.extend(rules.open_session(key, panes, window)?);
                }
                Shape::Grid(ref grid) => {
                    let open = grid.windows_at(time).filter(|window| !rules.timeline.has_expired(*window));
                    starts.extend(open.map(|window| rules.open(panes, window)));
                    let has_missed_one = || rules.timeline.has_expired(grid.first_unended(time));
                    if rules.timeline.is_overdue(time) && !starts.is_empty() && has_missed_one() {
                        rules.timeline.note_partly_late(time);
                    }
                }
            }
            if let Some(last) = starts.pop() {
                for start in starts.drain(..) {
                    rules.add((record.clone(), time), key, panes.opened(start), &mut emission)?;
                }
                let pane = panes.opened(last);
                rules.add((record, time), key, pane, &mut emission)?;
                if rules.is_spent(pane)? {
                    panes.remove(last).map_or(Ok(()), |pane| rules.discard(key, pane))?;
                }
            } else {
                rules.timeline.skip(record, time, &mut emission.buffers, emission.out);
            }
            if panes.is_empty() {
                self.state.remove(place)?;
            }
        }
        rules.timeline.report_late(emission.out)?;
        emission.finish()
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        let by_clock = self.rules.timeline.follow_clock(out);
        self.fire_up_to(by_clock, out)?;
        let limit = self.rules.timeline.follow(&signal);
        self.fire_up_to(limit, out)?;
        if signal == Signal::End && self.rules.has_own_trigger {
            // Count windows stay, as a loop may yet fill them. The end then comes again.
            let mut left = 0u64;
            self.state.for_each(&mut |_, panes| {
                panes.iter_mut().try_for_each(|pane| self.rules.unfired(pane).map(|records| left += records))
            })?;
            let uncounted = left.saturating_sub(self.leftovers);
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
        let mut discard =
            |key: &K, panes: PaneSet<_>| panes.into_panes().try_for_each(|it| self.rules.discard(key, it));
        self.state.expire_up_to(out.now(), &mut discard)?;
        self.fire_clock_timers(out)?;
        self.rules.timeline.release_watermark(self.rules.owed(), out);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn timers(&self) -> Option<usize> {
        Some(self.rules.agenda.len() + self.rules.clock_agenda.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        let rules = &mut self.rules;
        if let Some(least) = tables.value(tag::WATERMARK, &rules.timeline.reached)?.into_iter().min() {
            rules.timeline.resume(least);
        }
        self.state.declare(tables, &mut |key, panes| panes.iter_mut().try_for_each(|pane| rules.resume(key, pane)))?;
        rules.shelf.declare(tables)?;
        rules.agenda.declare(tables)?;
        rules.clock_agenda.declare(tables)
    }
}
