//! Computes part of a window ahead of the exchange, so that fewer records cross it.
//!
//! - Only records that are ahead of the sender's watermark are combined. They reach the window before a watermark that
//!   could end it, so all late records reach it as they are.
//! - A key's partial results stand for runs of its records and keep their order, so the window can tell which was first.
//! - Nothing is held beyond a step of the task, and so nothing is saved.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::functions::{Arrival, WindowFunction};
use super::spec::Shape;
use super::timeline::Timeline;
use super::{Window, Windowing};
use crate::batch::{AnyBatch, BATCH_SIZE, Batch, RecordType, room_for};
use crate::keyed::{Combiner, Partials};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Key, Record};
use crate::selector::{BatchKeys, KeySelector};
use crate::state::{Tables, tag};
use crate::subtask::Route;

/// One record can become any number in one step.
const MOST_RECORDS: usize = 16 * BATCH_SIZE;
/// After so many records it looks at whether combining has paid.
const TRIAL: usize = 8 * BATCH_SIZE;
/// If not, the next records pass as they are: more of them each time, up to this.
const LONGEST_REST: usize = 128 * TRIAL;

/// Stands for some records of one key that are all in one slice or one session.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Partial<K, C> {
    pub(super) key: K,
    start: i64,
    end: i64,
    records: u64,
    /// Missing only while a record is being added.
    pub(super) contents: Option<C>,
}

impl<K, C> Partial<K, C> {
    pub(super) fn span(&self) -> Window {
        Window { start: self.start, end: self.end }
    }
}

/// The partial results in a batch. The window's stage is credited with all the records that they stand for.
pub(super) fn partials_in<K: Key, C: Record>(
    batch: AnyBatch,
    out: &mut dyn Output,
) -> Result<Vec<Partial<K, C>>, BoxError> {
    out.count_combined(records_behind::<K, C>(&batch) - batch.len() as u64);
    Ok(batch.typed()?.records)
}

fn records_behind<K: Key, C: Record>(batch: &AnyBatch) -> u64 {
    batch.records::<Partial<K, C>>().into_iter().flatten().map(|partial| partial.records).sum()
}

/// `state_kind` is that of the window, whose saved time says which records are late after a restore.
pub(super) fn combiner<K: Key, T: Record, F: WindowFunction<K, T>>(
    key: KeySelector<K, T>,
    windowing: Windowing<T>,
    function: Arc<F>,
    state_kind: &str,
) -> Combiner {
    let factory = OperatorFactory::new(move |setup| {
        Ok(Box::new(Combining {
            key: key.clone(),
            function: function.clone(),
            timeline: Timeline::new(&windowing, setup),
            held: Vec::new(),
            records_held: 0,
            latest: HashTable::new(),
            hasher: RandomState::default(),
            due: i64::MAX,
            trial: Trial::default(),
        }))
    });
    let router = Arc::new(|batch: &mut AnyBatch, subtasks, targets: &mut Vec<u32>| {
        let partials = &batch.typed_mut::<Partial<K, F::Contents>>()?.records;
        targets.extend(partials.iter().map(|partial| Route::of(&partial.key).among(subtasks)));
        Ok(())
    });
    let record_type = RecordType::of::<Partial<K, F::Contents>>();
    let partials = Partials { record_type, router, records: records_behind::<K, F::Contents> };
    Combiner { factory: factory.with_state(state_kind), partials: Some(partials) }
}

struct Combining<K: Key, T, F: WindowFunction<K, T>> {
    key: KeySelector<K, T>,
    function: Arc<F>,
    timeline: Timeline,
    held: Vec<Partial<K, F::Contents>>,
    records_held: usize,
    /// Where each key's latest is among those.
    latest: HashTable<u32>,
    hasher: RandomState,
    /// The least watermark that must not overtake them.
    due: i64,
    trial: Trial,
}

/// Where few records share a key, combining is work for nothing.
#[derive(Default)]
struct Trial {
    records: usize,
    partials: usize,
    rest_left: usize,
    last_rest: usize,
}

impl Trial {
    fn is_resting(&mut self, records: usize) -> bool {
        let is_resting = self.rest_left > 0;
        self.rest_left = self.rest_left.saturating_sub(records);
        is_resting
    }

    fn note(&mut self, records: usize, partials: usize) {
        (self.records, self.partials) = (self.records + records, self.partials + partials);
        if self.records >= TRIAL {
            let has_paid = self.partials <= self.records / 3;
            let rest = if has_paid { 0 } else { (4 * self.last_rest).clamp(TRIAL, LONGEST_REST) };
            *self = Self { records: 0, partials: 0, rest_left: rest, last_rest: rest };
        }
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Combining<K, T, F> {
    /// The least and the greatest of these times, unless a record with one could be late, or be refused by the window.
    fn span_if_on_time(&self, times: &[i64]) -> Option<RangeInclusive<i64>> {
        let widen = |(least, most): (i64, i64), &time: &i64| (least.min(time), most.max(time));
        let (least, most) = times.iter().fold((*times.first()?, i64::MIN), widen);
        let has_windows = |time| self.timeline.check(time).is_ok();
        (least > self.timeline.reached && has_windows(least) && has_windows(most)).then_some(least..=most)
    }

    /// The slice of a batch that has one key, as after `window_all`, and lies within one slice.
    fn only_slice(&self, times: &RangeInclusive<i64>) -> Option<Window> {
        let (Shape::Grid(grid), 0) = (&self.timeline.layout.shape, size_of::<K>()) else { return None };
        grid.slice_at(*times.start()).filter(|slice| *times.end() < slice.end)
    }

    /// Needs to look nothing up.
    fn combine_all(&mut self, Batch { records, times }: Batch<T>, slice: Window) -> Outcome {
        let (selector, Some(first)) = (self.key.clone(), records.first()) else { return Ok(()) };
        if self.held.last().is_none_or(|partial| partial.span() != slice) {
            self.begin(selector.key_of(first), slice.start);
        }
        let Some(partial) = self.held.last_mut() else { return Ok(()) };
        let mut contents = partial.contents.take();
        partial.records += records.len() as u64;
        let add = |(record, time)| self.function.add(&mut contents, record, Arrival { time, number: 0 });
        records.into_iter().zip(times).try_for_each(add)?;
        partial.contents = contents;
        Ok(())
    }

    fn combine(&mut self, Batch { records, times }: Batch<T>) -> Outcome {
        let (selector, function) = (self.key.clone(), self.function.clone());
        let keys = BatchKeys::of(&records, &selector);
        let mut places = Vec::new();
        if !self.held.is_empty() {
            places = keys.look_up(&records, |key| self.latest_of(key).map_or(u32::MAX, |place| place as u32));
        }
        let gap = if let Shape::Session { gap } = self.timeline.layout.shape { gap } else { 0 };
        // A record at a session's very end still joins it.
        let takes =
            |partial: &&mut Partial<_, _>, time| partial.start <= time && time < partial.end + i64::from(gap > 0);
        for (index, (record, &time)) in records.into_iter().zip(&times).enumerate() {
            let place = places.get(index).map_or(usize::MAX, |&place| place as usize);
            let partial = match self.held.get_mut(place).filter(|partial| takes(partial, time)) {
                Some(partial) => partial,
                None => {
                    let key = keys.at(index, &record);
                    let latest = self.latest_of(&key);
                    let place = latest.filter(|&place| takes(&&mut self.held[place], time)).unwrap_or_else(|| {
                        // What was found ahead is no longer this key's latest.
                        if latest.is_some() {
                            places.clear();
                        }
                        self.begin(key, time)
                    });
                    &mut self.held[place]
                }
            };
            partial.records += 1;
            if gap > 0 {
                partial.end = partial.end.max(time + gap);
            }
            function.add(&mut partial.contents, record, Arrival { time, number: 0 })?;
        }
        Ok(())
    }

    #[inline]
    fn latest_of(&self, key: &K) -> Option<usize> {
        let has_key = |&index: &u32| self.held[index as usize].key == *key;
        self.latest.find(self.hasher.hash_one(key), has_key).map(|&index| index as usize)
    }

    #[inline(never)]
    fn begin(&mut self, key: Cow<'_, K>, time: i64) -> usize {
        let Self { held, latest, hasher, timeline, .. } = self;
        let (span, due) = match (&timeline.layout.shape, held.last().map(Partial::span)) {
            (Shape::Session { gap }, _) => (Window { start: time, end: time + gap }, time),
            (_, Some(span)) if (span.start..span.end).contains(&time) => (span, span.last()),
            (Shape::Grid(grid), _) if let Some(span) = grid.slice_at(time) => (span, span.last()),
            _ => unreachable!("only sessions and windows without gaps are combined"),
        };
        let (index, key_at) = (held.len(), |index: &u32| &held[*index as usize].key);
        let entry = latest.entry(hasher.hash_one(&*key), |it| *key_at(it) == *key, |it| hasher.hash_one(key_at(it)));
        entry.insert(index as u32);
        held.push(Partial { key: key.into_owned(), start: span.start, end: span.end, records: 0, contents: None });
        self.due = self.due.min(due);
        index
    }
}

impl<K: Key, T: Record, F: WindowFunction<K, T>> Operator for Combining<K, T, F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let (records, before) = (batch.len(), self.held.len());
        let times = if self.trial.is_resting(records) { None } else { self.span_if_on_time(batch.times()) };
        let Some(times) = times else {
            self.end_step(out)?;
            out.records(batch);
            return Ok(());
        };
        match self.only_slice(&times) {
            Some(slice) => self.combine_all(batch.typed()?, slice)?,
            None => self.combine(batch.typed()?)?,
        }
        self.trial.note(records, self.held.len() - before);
        self.records_held += records;
        if self.records_held >= MOST_RECORDS { self.end_step(out) } else { Ok(()) }
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        self.timeline.follow(&signal);
        if !matches!(signal, Signal::Watermark(time) if time < self.due) {
            self.end_step(out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn end_step(&mut self, out: &mut dyn Output) -> Outcome {
        if !self.held.is_empty() {
            self.latest.clear();
            (self.due, self.records_held) = (i64::MAX, 0);
            let next = Vec::with_capacity(room_for(self.held.len()));
            out.records(Batch { records: std::mem::replace(&mut self.held, next), times: Vec::new() }.erase());
        }
        Ok(())
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        self.end_step(out)
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        let reached = tables.value(tag::WATERMARK, &self.timeline.reached)?;
        reached.into_iter().max().into_iter().for_each(|furthest| self.timeline.resume(furthest));
        Ok(())
    }
}
