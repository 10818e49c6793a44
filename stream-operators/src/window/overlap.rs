//! Puts sliding windows together from their slices, at a cost that does not depend on how many a window has.
//!
//! A window is a front and a back. Each entry of a front slice knows its key's later front slices merged, so a slice
//! leaves with one step for each of its keys. New slices are merged onto the back. Once the front is used up, the whole
//! window becomes the new front.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::Window;
use crate::operator::Outcome;
use crate::record::{BoxError, Key, Record};
use crate::state::Slices;

pub(super) trait Merge<C>: Fn(C, C) -> Result<C, BoxError> {}

impl<C, F: Fn(C, C) -> Result<C, BoxError>> Merge<C> for F {}

#[inline]
pub(super) fn merged<C>(earlier: Option<C>, later: Option<C>, merge: &impl Merge<C>) -> Result<Option<C>, BoxError> {
    match (earlier, later) {
        (Some(earlier), Some(later)) => merge(earlier, later).map(Some),
        (earlier, later) => Ok(earlier.or(later)),
    }
}

/// One key's slices in a stretch of time, merged.
pub(super) fn contents_of<K: Key, C: Record>(
    key: &K,
    slices: &mut Slices<K, C>,
    times: Range<i64>,
    merge: &impl Merge<C>,
) -> Result<Option<C>, BoxError> {
    let mut so_far = None;
    for start in Vec::from_iter(slices.starts(times)) {
        so_far = merged(so_far, slices.get(start, key)?.cloned(), merge)?;
    }
    Ok(so_far)
}

/// The value for a key, which is cloned only if it is new.
#[inline]
fn entry<'m, K: Key, V: Default>(map: &'m mut IndexMap<K, V, RandomState>, key: &K) -> &'m mut V {
    let index = map.get_index_of(key).unwrap_or_else(|| map.insert_full(key.clone(), V::default()).0);
    &mut map[index]
}

/// What the next window shares with the one before.
pub(super) struct Overlap<K, C> {
    /// Each key's front and back.
    keys: IndexMap<K, (Option<C>, Option<C>), RandomState>,
    /// For each entry of each front slice, its key's later front slices merged.
    later: BTreeMap<i64, Vec<Option<C>>>,
    /// The [arrangement](Slices::arrangement) that all this is for.
    arrangement: Option<u64>,
    /// From the end of the front to the end of the back.
    back: Range<i64>,
    /// Keys that have had a record in the front or the back since it was merged.
    stale: IndexSet<K, RandomState>,
}

impl<K: Key, C: Record> Overlap<K, C> {
    pub(super) fn new() -> Self {
        let (keys, later, stale) = Default::default();
        Self { keys, later, arrangement: None, back: i64::MIN..i64::MIN, stale }
    }

    /// Starts afresh if the slices have spilled. Returns whether all are in memory, without which it is of no use.
    pub(super) fn follow(&mut self, slices: &Slices<K, C>) -> bool {
        let arrangement = slices.arrangement();
        if self.arrangement != arrangement {
            *self = Self { arrangement, ..Self::new() };
        }
        arrangement.is_some()
    }

    /// The key has got a record in the slice that starts at `start`.
    pub(super) fn note_record(&mut self, key: &K, start: i64) {
        if start < self.back.end && !self.stale.contains(key) {
            self.stale.insert(key.clone());
        }
    }

    /// Gives `fire` each key's contents in `window`, which is later than all before. The next starts at `next_start`.
    pub(super) fn fire(
        &mut self,
        (window, next_start): (Window, i64),
        slices: &mut Slices<K, C>,
        merge: &impl Merge<C>,
        mut fire: impl FnMut(&K, C) -> Outcome,
    ) -> Outcome {
        if !self.follow(slices) {
            return slices.for_each_merged(window.start..window.end, merge, &mut fire);
        }
        if window.start >= self.back.start {
            self.make_front(window, slices, merge)?;
        } else {
            std::mem::take(&mut self.stale).iter().try_for_each(|key| self.renew(key, window, slices, merge))?;
            self.extend_back(window.end, slices, merge)?;
        }
        if next_start >= self.back.start {
            self.back = i64::MIN..i64::MIN;
            return self.keys.drain(..).try_for_each(|(key, (front, back))| {
                merged(front, back, merge)?.map_or(Ok(()), |contents| fire(&key, contents))
            });
        }
        let mut gone = 0;
        for (key, (front, back)) in &self.keys {
            match merged(front.clone(), back.clone(), merge)? {
                Some(contents) => fire(key, contents)?,
                None => gone += 1,
            }
        }
        // Dropping keys rebuilds the table, so they wait until that is worth it.
        if gone > self.keys.len() / 2 {
            self.keys.retain(|_, (front, back)| front.is_some() || back.is_some());
        }
        for (start, keys) in slices.in_memory(window.start..next_start) {
            for (key, later) in keys.keys().zip(self.later.remove(&start).unwrap_or_default()) {
                entry(&mut self.keys, key).0 = later;
            }
        }
        Ok(())
    }

    fn make_front(&mut self, window: Window, slices: &Slices<K, C>, merge: &impl Merge<C>) -> Outcome {
        self.stale.clear();
        self.later.clear();
        self.keys.clear();
        self.keys.shrink_to(4 * slices.in_memory(window.start..window.end).map(|(_, keys)| keys.len()).sum::<usize>());
        self.back = window.end..window.end;
        for (start, keys) in slices.in_memory(window.start..window.end).rev() {
            let later = self.later.entry(start).or_insert(Vec::with_capacity(keys.len()));
            for (key, contents) in keys.iter() {
                let (front, _) = entry(&mut self.keys, key);
                later.push(front.clone());
                *front = merged(contents.clone(), front.take(), merge)?;
            }
        }
        Ok(())
    }

    fn extend_back(&mut self, end: i64, slices: &Slices<K, C>, merge: &impl Merge<C>) -> Outcome {
        let start = std::mem::replace(&mut self.back.end, end);
        for (key, contents) in slices.in_memory(start..end).flat_map(|(_, keys)| keys) {
            let (_, back) = entry(&mut self.keys, key);
            *back = merged(back.take(), contents.clone(), merge)?;
        }
        Ok(())
    }

    /// Merges one key's front and back afresh.
    fn renew(&mut self, key: &K, window: Window, slices: &mut Slices<K, C>, merge: &impl Merge<C>) -> Outcome {
        let mut front = None;
        for (start, keys) in slices.in_memory(window.start..self.back.start).rev() {
            let Some((index, _, contents)) = keys.get_full(key) else { continue };
            let later = self.later.entry(start).or_default();
            later.resize(keys.len(), None);
            later[index].clone_from(&front);
            front = merged(contents.clone(), front, merge)?;
        }
        *entry(&mut self.keys, key) = (front, contents_of(key, slices, self.back.clone(), merge)?);
        Ok(())
    }
}
