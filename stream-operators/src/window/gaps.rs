//! `.fill_gaps`: rows for the empty windows of a key. It stands around a window operator of any kind.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bounds::{Firing, MAX_LENGTH, Window};
use super::functions::{Emission, Fired, Shelving, WindowFunction};
use super::grid::Grid;
use super::spec::Shape;
use super::timeline::Timeline;
use super::windowing::Windowing;
use crate::batch::AnyBatch;
use crate::counters::Counters;
use crate::late::LateRecords;
use crate::millis::Millis;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::selector::KeySelector;
use crate::state::{Agenda, Alarm, Store, Tables, Values, tag};

/// The operator, or why these windows have no gaps to fill.
pub(super) fn filling<K: Key, T: Record, F: WindowFunction<K, T>>(
    windows: OperatorFactory,
    key: KeySelector<K, T>,
    windowing: &Windowing<T>,
    limit: Millis,
    function: Arc<F>,
) -> Result<OperatorFactory, &'static str> {
    let (Shape::Grid(grid), false) = (windowing.layout.shape.clone(), windowing.layout.by_clock) else {
        return Err("`.fill_gaps` is for tumbling and sliding windows in event time; remove it");
    };
    if !(1..=MAX_LENGTH).contains(&limit.get()) {
        return Err("give `.fill_gaps` how long a key may be silent before it is forgotten, such as `1h`");
    }
    if function.empty().is_none() {
        return Err(
            "this stage gives a record, and an empty window has none; with `.fill_gaps`, write `summarize(..)`",
        );
    }
    let windowing = windowing.clone();
    Ok(OperatorFactory::new(move |setup| {
        Ok(Box::new(Filling {
            windows: windows.make(setup)?,
            key: key.clone(),
            function: function.clone(),
            grid: grid.clone(),
            limit: limit.get(),
            timeline: Timeline::new(&windowing, setup),
            state: Values::new(tag::GAPS, &setup.store),
            agenda: Agenda::new(&setup.store),
        }))
    }))
}

/// When a key had records.
#[derive(Default, Serialize, Deserialize)]
struct Activity {
    /// For each run of slices that all have records, its start and its latest time.
    runs: BTreeMap<i64, i64>,
    /// The windows that end up to here have been seen to.
    done: Option<i64>,
    alarm: Alarm,
}

impl Activity {
    fn next_window(&self, grid: &Grid) -> Option<Window> {
        let from = self.done.map_or(i64::MIN, |done| done.saturating_add(1)).max(*self.runs.first_key_value()?.0);
        grid.covers(from).then(|| grid.first_unended(from))
    }

    /// Returns whether the record's slice had none before.
    fn add(&mut self, time: i64, grid: &Grid) -> bool {
        let slice = slice_or_gap(grid, time);
        let before = self.runs.range_mut(..=slice.start).next_back();
        let start = match before {
            Some((_, latest)) if *latest >= slice.start => {
                *latest = time.max(*latest);
                return false;
            }
            Some((start, latest)) if slice_or_gap(grid, *latest).end == slice.start => *start,
            _ => slice.start,
        };
        let latest = self.runs.remove(&slice.end).unwrap_or(time);
        self.runs.insert(start, latest);
        true
    }

    /// Forgets the records that neither `window` nor a later one depends on.
    fn forget_before(&mut self, window: Window, limit: i64) {
        while let Some(first) = self.runs.values().next().filter(|first| **first < window.start) {
            let has_successor = self.runs.values().nth(1).is_some_and(|second| *second < window.start);
            if !has_successor && window.start < first + limit {
                return;
            }
            self.runs.pop_first();
        }
    }

    /// Sees to the next window, and returns it if it is empty.
    fn step(&mut self, grid: &Grid, limit: i64) -> Option<Window> {
        let window = self.next_window(grid)?;
        self.forget_before(window, limit);
        let is_after_record = self.runs.values().next().is_some_and(|first| *first < window.start);
        let is_empty = self.runs.range(..window.end).next_back().is_none_or(|(_, latest)| *latest < window.start);
        self.done = Some(window.last());
        if let Some(next) = self.next_window(grid) {
            self.forget_before(next, limit);
        }
        (is_after_record && is_empty).then_some(window)
    }

    fn schedule<K: Key>(&mut self, key: &K, grid: &Grid, agenda: &mut Agenda<K>) -> Outcome {
        let due = self.next_window(grid).map(Window::last);
        agenda.set(&mut self.alarm, due, || key.clone())
    }
}

fn slice_or_gap(grid: &Grid, time: i64) -> Window {
    grid.slice_at(time)
        .unwrap_or_else(|| Window { start: grid.last_started(time).end, end: grid.first_unended(time).start })
}

struct Filling<K: Key, T, F> {
    windows: Box<dyn Operator>,
    key: KeySelector<K, T>,
    function: Arc<F>,
    grid: Grid,
    limit: i64,
    timeline: Timeline,
    state: Values<K, Activity>,
    agenda: Agenda<K>,
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Filling<K, T, F> {
    /// Gives the rows of the empty windows that have ended, each in its place among the others.
    fn fill(&mut self, out: &mut dyn Output) -> Outcome {
        while let Some(time) = self.agenda.next().filter(|time| *time <= self.timeline.reached && !out.halted()) {
            self.windows.signal(Signal::Watermark(time), &mut WithoutSignals(out))?;
            let mut emission = Emission::new(out, self.timeline.watermark);
            // Nothing of an empty window is on a shelf.
            let mut no_shelf = F::Shelf::new(&Store::default());
            while let Some((rung, key)) = self.agenda.pop_due(time)? {
                let Some(place) = self.state.find(&key)? else { continue };
                let (key, activity) = self.state.at(place);
                if !activity.alarm.rings_at(rung) {
                    continue;
                }
                if activity.next_window(&self.grid).is_some_and(|next| next.last() <= time)
                    && let Some(window) = activity.step(&self.grid, self.limit)
                    && let Some(nothing) = self.function.empty()
                {
                    let function = (&*self.function, &mut no_shelf);
                    emission.fire(function, key, (window, Firing::OnTime), Fired::Taken(nothing))?;
                }
                activity.schedule(key, &self.grid, &mut self.agenda)?;
                if activity.alarm.is_unset() {
                    self.state.remove(place)?;
                }
            }
            emission.finish()?;
        }
        self.state.shrink();
        Ok(())
    }

    fn note(&mut self, records: &[T], times: &[i64]) -> Outcome {
        let mut lookups = self.state.look_ahead(records, &self.key)?;
        for (record, &time) in records.iter().zip(times) {
            let lookup = lookups.next(record);
            self.timeline.check(time)?;
            if self.timeline.is_overdue(time) && self.timeline.has_expired(self.grid.last_started(time)) {
                continue;
            }
            let place = self.state.open_at(lookup)?;
            let (key, activity) = self.state.at(place);
            if activity.add(time, &self.grid) {
                activity.done = activity.done.max(Some(self.timeline.reached));
                activity.schedule(key, &self.grid, &mut self.agenda)?;
            }
        }
        Ok(())
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Filling<K, T, F> {
    fn records(&mut self, input: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        // After a restore, a key may be behind.
        self.fill(out)?;
        self.note(batch.records().unwrap_or_default(), batch.times())?;
        self.windows.records(input, batch, out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if self.timeline.follow(&signal).is_some() {
            self.fill(out)?;
        }
        self.windows.signal(signal, out)
    }

    fn next_wake(&self) -> Option<i64> {
        self.windows.next_wake()
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        self.windows.wake(out)
    }

    fn keys(&self) -> Option<usize> {
        self.windows.keys().max(Some(self.state.len()))
    }

    fn timers(&self) -> Option<usize> {
        Some(self.windows.timers().unwrap_or(0) + self.agenda.len())
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        self.windows.before_snapshot(out)
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        // The windows save the time.
        if let Tables::Restore(_) = tables
            && let Some(furthest) = tables.value(tag::WATERMARK, &0)?.into_iter().max()
        {
            self.timeline.resume(furthest);
        }
        self.windows.tables(tables)?;
        self.state.declare(tables, &mut |key, activity| {
            activity.alarm = Alarm::default();
            activity.schedule(key, &self.grid, &mut self.agenda)
        })?;
        self.agenda.declare(tables)
    }
}

/// Keeps a watermark that only the windows should see from going further.
struct WithoutSignals<'a>(&'a mut dyn Output);

impl Output for WithoutSignals<'_> {
    fn signal(&mut self, _: Signal) {}

    fn records(&mut self, batch: AnyBatch) {
        self.0.records(batch);
    }

    fn side_records(&mut self, tag: &'static str, batch: AnyBatch) {
        self.0.side_records(tag, batch);
    }

    fn now(&self) -> i64 {
        self.0.now()
    }

    fn halted(&self) -> bool {
        self.0.halted()
    }

    fn late(&mut self, late: LateRecords) -> Outcome {
        self.0.late(late)
    }

    fn count_combined(&mut self, records: u64) {
        self.0.count_combined(records);
    }

    fn counters(&self) -> &Counters {
        self.0.counters()
    }

    fn warn(&mut self, topic: &str, text: String) {
        self.0.warn(topic, text);
    }
}
