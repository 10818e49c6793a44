//! Tumbling and sliding windows that fire at their end.
//!
//! A record goes into one slice of time, however many windows it is in. Each slice has a table of its own keys, so a key
//! needs no timer, and a window fires by walking tables from start to end.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem::replace;
use std::sync::Arc;

use super::functions::{Firing, WindowFunction};
use super::grid::Grid;
use super::overlap::{Overlap, Slice, Slices, contents_of};
use super::timeline::Timeline;
use super::{Window, Windowing};
use crate::batch::AnyBatch;
use crate::codec::Encoder;
use crate::keyed::{BatchKeys, KeySelector};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::saved::{Saved, keys_collide};

pub(super) fn slices<K: Key, T: Record, F: WindowFunction<K, T>>(
    key: KeySelector<K, T>,
    windowing: Windowing<T>,
    grid: Grid,
    function: F,
) -> OperatorFactory {
    let function = Arc::new(function);
    OperatorFactory::new(move |_| {
        Ok(Box::new(Sliced {
            key: key.clone(),
            function: function.clone(),
            grid: grid.clone(),
            timeline: Timeline::new(&windowing),
            slices: Slices::new(),
            overlap: Overlap::new(),
            behind: BTreeMap::new(),
            entries: 0,
        }))
    })
}

struct Sliced<K: Key, T, F: WindowFunction<K, T>> {
    key: KeySelector<K, T>,
    function: Arc<F>,
    grid: Grid,
    timeline: Timeline,
    slices: Slices<K, F::Contents>,
    overlap: Overlap<K, F::Contents>,
    /// Restored slices whose subtask had not reached the time that another had, by the time that it had. Only that time
    /// says which of their windows have fired.
    behind: BTreeMap<i64, Slices<K, F::Contents>>,
    /// The keys of all slices, added up.
    entries: usize,
}

/// The slice that starts at `start`. A new last one has room for half as many keys as the one before, which saves most
/// of its growing.
fn open<K, C>(slices: &mut Slices<K, C>, start: i64) -> &mut Slice<K, C> {
    let before = slices.last_key_value().filter(|(last, _)| **last < start).map_or(0, |(_, slice)| slice.keys.len());
    slices.entry(start).or_insert_with(|| Slice::with_capacity(before / 2))
}

/// The index of the key in the slice, where it is added if need be.
#[inline]
fn place_of<K: Key, C>(key: Cow<'_, K>, slice: &mut Slice<K, C>, entries: &mut usize) -> usize {
    // Saves hashing where a slice has one key, as after `window_all`.
    if slice.keys.len() == 1 && slice.keys.first().is_some_and(|(only, _)| *only == *key) {
        return 0;
    }
    slice.keys.get_index_of(&*key).unwrap_or_else(|| {
        *entries += 1;
        slice.keys.insert_full(key.into_owned(), None).0
    })
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Sliced<K, T, F> {
    /// The first window that has records and ends after `done`.
    fn next_window(&self, done: i64) -> Option<Window> {
        let (first, last) = (self.slices.first_key_value()?.0, self.slices.last_key_value()?.0);
        if done >= self.grid.last_started(*last).last() {
            return None;
        }
        let next = self.grid.first_unended((done + 1).max(*first));
        let (&start, _) = self.slices.range(next.start..).next()?;
        Some(if start < next.end { next } else { self.grid.first_unended(start) })
    }

    fn first_expiry(&self) -> Option<i64> {
        self.slices.first_key_value().map(|(start, _)| self.timeline.expiry(self.grid.last_started(*start)))
    }

    fn drop_expired(&mut self, time: i64) {
        while self.first_expiry().is_some_and(|expiry| expiry <= time) {
            self.entries -= self.slices.pop_first().map_or(0, |(_, slice)| slice.keys.len());
        }
        if self.slices.is_empty() {
            self.overlap = Overlap::new();
        }
    }

    /// Fires the windows that end after `done` and by `limit`.
    fn fire_between(&mut self, mut done: i64, limit: Option<i64>, out: &mut dyn Output) -> Outcome {
        let Some(limit) = limit else { return Ok(()) };
        let mut firing = Firing::new(out, self.timeline.watermark);
        while let Some(window) = self.next_window(done).filter(|window| window.last() <= limit) {
            let function = &*self.function;
            let mut fire = |key: &K, contents| firing.fire(function, key, window, contents);
            if self.grid.overlaps() {
                let (next, merge) = (self.grid.first_unended(window.end), |a, b| function.merge(a, b));
                self.overlap.fire((window, next.start), &mut self.slices, &merge, fire)?;
            } else {
                let expires = self.timeline.expiry(window) <= limit;
                for (key, contents) in self.slices.get_mut(&window.start).into_iter().flat_map(|it| &mut it.keys) {
                    let contents = if expires { contents.take() } else { contents.clone() };
                    contents.map_or(Ok(()), |contents| fire(key, contents))?;
                }
            }
            done = window.last();
            self.drop_expired(done);
        }
        self.drop_expired(limit);
        firing.finish()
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
            for (start, slice) in replace(&mut self.slices, others) {
                let keys = &mut open(&mut self.slices, start).keys;
                if slice.keys.into_iter().any(|(key, contents)| keys.insert(key, contents).is_some()) {
                    return Err(keys_collide().into());
                }
            }
        }
        Ok(())
    }

    /// Takes in a record, one of whose windows has ended, and fires those that are still kept once more.
    #[cold]
    fn add_after_end(&mut self, (record, time): (T, i64), start: i64, firing: &mut Firing<'_, F::Output>) -> Outcome {
        if self.timeline.has_expired(self.grid.first_unended(time)) {
            self.timeline.note_partly_late(time);
        }
        let arrival = self.timeline.arrival(time);
        let (function, timeline, key) = (&*self.function, &self.timeline, self.key.key_of(&record).into_owned());
        let slice = open(&mut self.slices, start);
        let place = place_of(Cow::Borrowed(&key), slice, &mut self.entries);
        function.add(&mut slice.keys[place], record, arrival)?;
        self.overlap.note_record(&key, start);
        let ended = self.grid.windows_at(time).take_while(|window| window.last() <= timeline.reached);
        for window in ended.filter(|window| !timeline.has_expired(*window)) {
            let contents = contents_of(&key, &self.slices, window.start..window.end, &|a, b| function.merge(a, b))?;
            contents.map_or(Ok(()), |contents| firing.fire(function, &key, window, contents))?;
        }
        Ok(())
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Sliced<K, T, F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.wake(out)?;
        let (batch, selector, function) = (batch.typed::<T>()?, self.key.clone(), self.function.clone());
        let (mut keys, mut firing) =
            (BatchKeys::of(&batch.records, &selector), Firing::new(out, self.timeline.watermark));
        // Neighbours mostly share a slice, which saves finding it.
        let mut current: Option<(Window, &mut Slice<K, F::Contents>)> = None;
        for (record, timestamp) in batch.into_timed() {
            let (key, time) = (keys.next(&record), self.timeline.time_of(timestamp));
            let (span, slice) = match current.take().filter(|(span, _)| (span.start..span.end).contains(&time)) {
                Some(current) => current,
                None => {
                    current = None;
                    self.timeline.check(time)?;
                    let is_kept = |_: &Window| !self.timeline.has_expired(self.grid.last_started(time));
                    match self.grid.slice_at(time).filter(is_kept) {
                        Some(span) if self.grid.first_unended(time).last() > self.timeline.reached => {
                            (span, open(&mut self.slices, span.start))
                        }
                        Some(span) => {
                            drop(key);
                            self.add_after_end((record, time), span.start, &mut firing)?;
                            continue;
                        }
                        None => {
                            drop(key);
                            self.timeline.skip(record, time, &mut firing.buffers, firing.out);
                            continue;
                        }
                    }
                }
            };
            let place = place_of(key, slice, &mut self.entries);
            function.add(&mut slice.keys[place], record, self.timeline.arrival(time))?;
            current = Some((span, slice));
        }
        self.timeline.report_late(firing.out)?;
        firing.finish()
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
        Some(self.entries)
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        self.catch_up(out)
    }

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        state.write(&self.timeline.reached)?;
        state.write(&self.slices.len())?;
        for (start, slice) in &self.slices {
            state.write(start)?;
            state.write_table(slice.keys.iter())?;
        }
        Ok(())
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        saved.each_part(|part, share| {
            let slices = self.behind.entry(part.read()?).or_default();
            for _ in 0..part.read::<u64>()? {
                let (start, mut collided) = (part.read()?, false);
                share.read_keyed(part, |key, contents| {
                    collided |= open(slices, start).keys.insert(key, contents).is_some();
                    self.entries += 1;
                })?;
                if collided {
                    return Err(keys_collide());
                }
            }
            Ok(())
        })?;
        if let Some(furthest) = self.behind.pop_last() {
            (self.timeline.reached, self.slices) = furthest;
        }
        self.behind.retain(|_, slices| !slices.is_empty());
        let slices = self.behind.values().chain([&self.slices]).flat_map(Slices::values);
        self.timeline.resume(slices.flat_map(|slice| slice.keys.values().flatten()).map(F::arrival_number));
        Ok(())
    }
}
