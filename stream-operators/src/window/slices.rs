//! Tumbling and sliding windows that fire at their end.
//!
//! A record goes into one slice of time, however many windows it is in. Each slice has a table of its own keys, so a key
//! needs no timer, and a window fires by walking tables from start to end.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;
use std::sync::Arc;

use super::combiner::{Partial, partials_in};
use super::functions::{Emission, Fired, Shelving, WindowFunction};
use super::grid::Grid;
use super::overlap::{Overlap, contents_of};
use super::timeline::Timeline;
use super::{Firing, Window, Windowing};
use crate::batch::{AnyBatch, Batch, NO_TIME};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::selector::{BatchKeys, KeySelector};
use crate::state::{OpenSlice, Slices, Tables, tag};

const NOWHERE: u32 = u32::MAX;

pub(super) fn slices<K: Key, T: Record, F: WindowFunction<K, T>>(
    key: KeySelector<K, T>,
    windowing: Windowing<T>,
    grid: Grid,
    function: Arc<F>,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| {
        Ok(Box::new(Sliced {
            key: key.clone(),
            function: function.clone(),
            grid: grid.clone(),
            timeline: Timeline::new(&windowing, setup),
            // The overlap holds each key's contents up to twice more.
            slices: Slices::new(&setup.store, if grid.overlaps() { 3 } else { 1 }),
            shelf: F::Shelf::new(&setup.store),
            overlap: Overlap::new(),
            behind: BTreeMap::new(),
        }))
    })
}

struct Sliced<K: Key, T, F: WindowFunction<K, T>> {
    key: KeySelector<K, T>,
    function: Arc<F>,
    grid: Grid,
    timeline: Timeline,
    slices: Slices<K, F::Contents>,
    shelf: F::Shelf,
    overlap: Overlap<K, F::Contents>,
    /// Restored slices whose subtask had not reached the time that another had, by the time that it had. Only that time
    /// says which of their windows have fired.
    behind: BTreeMap<i64, Slices<K, F::Contents>>,
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Sliced<K, T, F> {
    /// The first window that has records and ends after `done`.
    fn next_window(&self, done: i64) -> Option<Window> {
        let (first, last) = (self.slices.first()?, self.slices.last()?);
        if done >= self.grid.last_started(last).last() {
            return None;
        }
        let next = self.grid.first_unended((done + 1).max(first));
        let start = self.slices.starts(next.start..i64::MAX).next()?;
        Some(if start < next.end { next } else { self.grid.first_unended(start) })
    }

    fn first_expiry(&self) -> Option<i64> {
        self.slices.first().map(|start| self.timeline.expiry(self.grid.last_started(start)))
    }

    fn drop_expired(&mut self, time: i64) -> Outcome {
        while self.first_expiry().is_some_and(|expiry| expiry <= time) {
            self.slices.pop_first(F::Shelf::HOLDS_ANY, |key, contents| self.shelf.discard(&key, contents))?;
        }
        if self.slices.first().is_none() {
            self.overlap = Overlap::new();
        }
        Ok(())
    }

    /// Fires the windows that end after `done` and by `limit`.
    fn fire_between(&mut self, mut done: i64, limit: Option<i64>, out: &mut dyn Output) -> Outcome {
        let Some(limit) = limit else { return Ok(()) };
        let mut emission = Emission::new(out, self.timeline.watermark);
        while let Some(window) = self.next_window(done).filter(|window| window.last() <= limit) {
            let expiry = self.timeline.expiry(window);
            let takes_slice = !self.grid.overlaps() && expiry <= limit;
            if takes_slice {
                // Earlier slices have fired and expire earlier, so this one is then the first.
                self.drop_expired(expiry - 1)?;
            }
            let function = &*self.function;
            let mut fire =
                |key: &K, contents| emission.fire((function, &mut self.shelf), key, (window, Firing::OnTime), contents);
            if takes_slice {
                debug_assert_eq!(self.slices.first(), Some(window.start));
                self.slices.pop_first(true, |key, contents| fire(&key, Fired::Taken(contents)))?;
            } else if self.grid.overlaps() {
                let (next, merge) = (self.grid.first_unended(window.end), |a, b| function.merge(a, b));
                let fire = |key: &K, contents| fire(key, Fired::Copy(contents));
                self.overlap.fire((window, next.start), &mut self.slices, &merge, fire)?;
            } else {
                self.slices.for_each(window.start, |key, contents| fire(key, Fired::Copy(contents)))?;
            }
            done = window.last();
            self.drop_expired(done)?;
        }
        self.drop_expired(limit)?;
        emission.finish()
    }

    fn fire_by_clock(&mut self, out: &mut dyn Output) -> Outcome {
        self.catch_up(out)?;
        let (done, limit) = (self.timeline.reached, self.timeline.follow_clock(out));
        self.fire_between(done, limit, out)
    }

    /// Fires what restored slices still owe, and makes them one with the others.
    fn catch_up(&mut self, out: &mut dyn Output) -> Outcome {
        while let Some((done, slices)) = self.behind.pop_first() {
            let others = replace(&mut self.slices, slices);
            self.fire_between(done, Some(self.timeline.reached), out)?;
            self.overlap = Overlap::new();
            let mut rest = replace(&mut self.slices, others);
            while let Some(start) = rest.first() {
                rest.pop_first(true, |key, contents| self.slices.add_restored(start, key, contents))?;
            }
        }
        Ok(())
    }

    /// The start of the slice in the middle of a batch, and where in that slice the keys of the records are.
    fn look_ahead(&self, batch: &Batch<T>, keys: &BatchKeys<'_, K, T>) -> (i64, Vec<u32>) {
        let time = self.timeline.time_of(batch.times.get(batch.times.len() / 2).copied().unwrap_or(NO_TIME));
        let start = self.timeline.check(time).ok().and_then(|()| self.grid.slice_at(time)).map(|span| span.start);
        let Some((start, known)) = start.and_then(|start| Some((start, self.slices.keys_of(start)?))) else {
            return (0, Vec::new());
        };
        let place_of = |key: &K| known.get_index_of(key).and_then(|index| u32::try_from(index).ok()).unwrap_or(NOWHERE);
        (start, if known.len() > 1 { keys.look_up(&batch.records, place_of) } else { Vec::new() })
    }

    /// Takes in what combiners have made of records that are on time.
    fn absorb(&mut self, partials: Vec<Partial<K, F::Contents>>) -> Outcome {
        let mut partials = partials.into_iter().peekable();
        while let Some(span) = partials.peek().map(Partial::span) {
            debug_assert!(self.grid.first_unended(span.start).last() > self.timeline.reached, "it is on time");
            let mut slice = self.slices.open(span.start);
            while let Some(Partial { key, contents, .. }) = partials.next_if(|partial| partial.span() == span) {
                let (so_far, arrival) = (slice.entry(Cow::Owned(key))?.1, self.timeline.arrival(span.start));
                contents.map_or(Ok(()), |contents| self.function.absorb(so_far, contents, arrival))?;
            }
        }
        Ok(())
    }

    /// Takes in a record, one of whose windows has ended, and fires those that are still kept once more.
    #[cold]
    fn add_after_end(
        &mut self,
        (record, time): (T, i64),
        start: i64,
        emission: &mut Emission<'_, F::Output>,
    ) -> Outcome {
        if self.timeline.has_expired(self.grid.first_unended(time)) {
            self.timeline.note_partly_late(time);
        }
        let arrival = self.timeline.arrival(time);
        let (function, timeline, key) = (&*self.function, &self.timeline, self.key.key_of(&record).into_owned());
        let mut slice = self.slices.open(start);
        let (own_key, contents) = slice.entry(Cow::Borrowed(&key))?;
        function.add(contents, record, arrival)?;
        contents.as_mut().map_or(Ok(()), |contents| self.shelf.tidy(own_key, contents))?;
        self.overlap.note_record(&key, start);
        let ended = self.grid.windows_at(time).take_while(|window| window.last() <= timeline.reached);
        for window in ended.filter(|window| !timeline.has_expired(*window)) {
            let contents = contents_of(&key, &mut self.slices, window.start..window.end, &|a, b| function.merge(a, b))?;
            contents.map_or(Ok(()), |contents| {
                emission.fire((function, &mut self.shelf), &key, (window, Firing::Corrected), Fired::Copy(contents))
            })?;
        }
        Ok(())
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Sliced<K, T, F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.wake(out)?;
        self.slices.note_uses(batch.len())?;
        self.overlap.follow(&self.slices);
        if const { F::COMBINES } && batch.records::<T>().is_none() {
            return self.absorb(partials_in(batch, out)?);
        }
        let (batch, selector, function) = (batch.typed::<T>()?, self.key.clone(), self.function.clone());
        let (keys, mut emission) =
            (BatchKeys::of(&batch.records, &selector), Emission::new(out, self.timeline.watermark));
        let (usual_slice, places) = self.look_ahead(&batch, &keys);
        // Neighbours mostly share a slice, which saves finding it.
        let mut current: Option<(Window, OpenSlice<'_, K, F::Contents>)> = None;
        for (index, (record, timestamp)) in batch.into_timed().enumerate() {
            let time = self.timeline.time_of(timestamp);
            let (span, mut slice) = match current.take().filter(|(span, _)| (span.start..span.end).contains(&time)) {
                Some(current) => current,
                None => {
                    current = None;
                    self.timeline.check(time)?;
                    let is_kept = |_: &Window| !self.timeline.has_expired(self.grid.last_started(time));
                    match self.grid.slice_at(time).filter(is_kept) {
                        Some(span) if self.grid.first_unended(time).last() > self.timeline.reached => {
                            (span, self.slices.open(span.start))
                        }
                        Some(span) => {
                            self.add_after_end((record, time), span.start, &mut emission)?;
                            continue;
                        }
                        None => {
                            self.timeline.skip(record, time, &mut emission.buffers, emission.out);
                            continue;
                        }
                    }
                }
            };
            let (key, contents) = match places.get(index) {
                Some(&place) if place != NOWHERE && span.start == usual_slice => slice.entry_at(place as usize),
                _ => slice.entry(keys.at(index, &record))?,
            };
            function.add(contents, record, self.timeline.arrival(time))?;
            contents.as_mut().map_or(Ok(()), |contents| self.shelf.tidy(key, contents))?;
            current = Some((span, slice));
        }
        self.timeline.report_late(emission.out)?;
        emission.finish()
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        self.fire_by_clock(out)?;
        let (done, limit) = (self.timeline.reached, self.timeline.follow(&signal));
        self.fire_between(done, limit, out)?;
        self.timeline.pass_on(signal, None, out);
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        if !self.behind.is_empty() {
            return Some(0);
        }
        if !self.timeline.layout.by_clock {
            return None;
        }
        let end = self.next_window(self.timeline.reached).map(Window::last);
        self.timeline.wake_for(end.into_iter().chain(self.first_expiry()).min())
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        self.fire_by_clock(out)?;
        self.timeline.release_watermark(None, out);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.slices.len() + self.behind.values().map(Slices::len).sum::<usize>())
    }

    /// It needs none. Whether a window has this reading should not depend on how it is computed.
    fn timers(&self) -> Option<usize> {
        Some(0)
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        self.catch_up(out)
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        let reached = tables.value(tag::WATERMARK, &self.timeline.reached)?;
        let mut times = BTreeSet::from_iter(reached.iter().copied());
        let furthest = times.pop_last();
        furthest.into_iter().for_each(|furthest| self.timeline.resume(furthest));
        let mut restored = |contents: &F::Contents| self.timeline.note_arrival(F::arrival_number(contents));
        self.slices.declare(tables, &|part| reached.get(part) == furthest.as_ref(), &mut restored)?;
        for done in times {
            let slices = self.behind.entry(done).or_insert(self.slices.another());
            slices.declare(tables, &|part| reached.get(part) == Some(&done), &mut restored)?;
        }
        self.overlap.follow(&self.slices);
        self.shelf.declare(tables)
    }
}
