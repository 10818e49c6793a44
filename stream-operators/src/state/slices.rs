//! A value for each key in each slice of time. Slices go whole, and the earliest first.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};

use foldhash::fast::{RandomState, SeedableRandomState};
use indexmap::IndexMap;

use super::bits::Bits;
use super::budget::{Account, SPILLS, Store};
use super::changes::Changes;
use super::cold::{Cold, Leaving, row_of};
use super::entry::Entry;
use super::log::Log;
use super::restore::{Saved, keys_collide};
use super::tables::{Saving, Tables, tag};
use crate::codec::from_bytes;
use crate::record::{BoxError, Key, Outcome, Record};
use crate::subtask::Route;
use crate::weight::{heap_of, total};

/// A sample of values starts in one of the latest slices.
const SAMPLED_SLICES: usize = 256;
const ALL_HASHES: RangeInclusive<u64> = 0..=u64::MAX;

/// In the order in which the keys came. A value is missing only while its operator has it.
pub(crate) type Keys<K, V> = IndexMap<K, Option<V>, RandomState>;

pub(crate) struct Slices<K, V> {
    /// Those that have entries, by their start.
    slices: BTreeMap<i64, Slice<K, V>>,
    all: AllSlices,
    /// Earlier slices have gone.
    floor: i64,
    /// How many times over the operator keeps each value that is in memory.
    copies: usize,
}

struct AllSlices {
    hasher: SeedableRandomState,
    /// How many entries are in memory.
    hot: usize,
    spills: u64,
    log: Log,
    cold: Cold,
    account: Account,
}

struct Slice<K, V> {
    keys: Keys<K, V>,
    changed: Bits,
    /// How many more entries it has on disk.
    cold: usize,
}

/// One slice, ready for records.
pub(crate) struct OpenSlice<'s, K, V> {
    start: i64,
    slice: &'s mut Slice<K, V>,
    all: &'s mut AllSlices,
}

impl<K: Key, V: Record> OpenSlice<'_, K, V> {
    /// A key and its value, to be changed. The value is missing if the key is new.
    #[inline]
    pub(crate) fn entry(&mut self, key: Cow<'_, K>) -> Result<(&K, &mut Option<V>), BoxError> {
        let keys = &self.slice.keys;
        // Saves hashing where a slice has one key, as after `window_all`.
        let is_only = keys.len() == 1 && keys.first().is_some_and(|(only, _)| *only == *key);
        let index = match if is_only { Some(0) } else { keys.get_index_of(&*key) } {
            Some(index) => index,
            None => self.add(key)?,
        };
        Ok(self.entry_at(index))
    }

    /// The entry at an index in the slice's [keys](Slices::keys_of), which holds until they spill.
    #[inline]
    pub(crate) fn entry_at(&mut self, index: usize) -> (&K, &mut Option<V>) {
        if self.all.log.is_kept {
            self.slice.changed.grow_and_set(index);
        }
        self.slice.keys.get_index_mut(index).unwrap_or_else(|| unreachable!("the key has just been found there"))
    }

    fn add(&mut self, key: Cow<'_, K>) -> Result<usize, BoxError> {
        if SPILLS && let Some(index) = self.find_on_disk(&key)? {
            return Ok(index);
        }
        self.all.hot += 1;
        Ok(self.slice.keys.insert_full(key.into_owned(), None).0)
    }

    fn find_on_disk(&mut self, key: &K) -> Result<Option<usize>, BoxError> {
        if self.slice.cold == 0 {
            return Ok(None);
        }
        for entry in Entry::read_all(&self.all.cold.take(row_of(self.start, self.all.hasher.hash_one(key)))?) {
            let entry = entry?;
            let (key, value) = (self.all.log.returning_key(entry.key)?, entry.decode_value()?);
            self.all.account.note_return(&value, entry.value.map_or(0, <[u8]>::len));
            self.slice.keys.insert(key, value);
            (self.slice.cold, self.all.hot) = (self.slice.cold - 1, self.all.hot + 1);
        }
        Ok(self.slice.keys.get_index_of(key))
    }
}

impl AllSlices {
    /// Visits those of a slice's entries on disk whose keys have these hashes.
    fn each_on_disk<K: Key, V: Record>(
        &mut self,
        start: i64,
        hashes: &RangeInclusive<u64>,
        visit: &mut dyn FnMut(K, V) -> Outcome,
    ) -> Outcome {
        self.cold.visit(row_of(start, *hashes.start())..=row_of(start, *hashes.end()), &mut |entry, _| {
            let (key, value): (K, Option<V>) = entry.decode()?;
            value.map_or(Ok(()), |value| visit(key, value))
        })
    }
}

impl<K: Key, V: Record> Slices<K, V> {
    pub(crate) fn new(store: &Store, copies: usize) -> Self {
        let (log, cold) = (Log::new(tag::SLICES, store), Cold::new(store));
        let all = AllSlices { hasher: store.hasher(), hot: 0, spills: 0, log, cold, account: Account::new(store) };
        Self { slices: BTreeMap::new(), all, floor: i64::MIN, copies }
    }

    /// A table like this one, with no entries.
    pub(crate) fn another(&self) -> Self {
        Self::new(&self.all.account.store, self.copies)
    }

    /// The keys of all slices, added up.
    pub(crate) fn len(&self) -> usize {
        self.all.hot + self.all.cold.len()
    }

    /// The starts of the slices that have entries, within some times.
    pub(crate) fn starts(&self, times: Range<i64>) -> impl DoubleEndedIterator<Item = i64> {
        self.slices.range(times).map(|(start, _)| *start)
    }

    pub(crate) fn first(&self) -> Option<i64> {
        self.slices.first_key_value().map(|(start, _)| *start)
    }

    pub(crate) fn last(&self) -> Option<i64> {
        self.slices.last_key_value().map(|(start, _)| *start)
    }

    /// If all entries are in memory, a number that stays the same for as long as they keep their indices.
    pub(crate) fn arrangement(&self) -> Option<u64> {
        (self.all.cold.len() == 0).then_some(self.all.spills)
    }

    /// The entries in memory of the slices within some times.
    pub(crate) fn in_memory(&self, times: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &Keys<K, V>)> {
        self.slices.range(times).map(|(start, slice)| (*start, &slice.keys))
    }

    /// The entries in memory of one slice.
    pub(crate) fn keys_of(&self, start: i64) -> Option<&Keys<K, V>> {
        self.slices.get(&start).map(|slice| &slice.keys)
    }

    /// To be called ahead of so many records.
    #[inline]
    pub(crate) fn note_uses(&mut self, uses: usize) -> Outcome {
        if SPILLS && self.all.account.is_due(uses) { self.relieve() } else { Ok(()) }
    }

    /// The slice that starts at `start`, which must then get an entry. A new last one has room for half as many keys
    /// as the one before, which saves most of its growing.
    pub(crate) fn open(&mut self, start: i64) -> OpenSlice<'_, K, V> {
        // The end of the input drops all windows by the clock, and a loop may bring records after that.
        if start < self.floor {
            debug_assert!(self.slices.is_empty(), "a slice comes back only after all have gone");
            self.floor = i64::MIN;
            self.all.log.abandon();
            self.all.cold.clear();
        }
        let before = self.slices.last_key_value().filter(|(last, _)| **last < start).map_or(0, |(_, it)| it.keys.len());
        let slice = self.slices.entry(start).or_insert_with(|| Slice {
            keys: Keys::with_capacity_and_hasher(before / 2, RandomState::default()),
            changed: Bits::default(),
            cold: 0,
        });
        OpenSlice { start, slice, all: &mut self.all }
    }

    /// Adds an entry that a checkpoint had.
    pub(crate) fn add_restored(&mut self, start: i64, key: K, value: V) -> Outcome {
        self.note_uses(1)?;
        let was_there = self.open(start).entry(Cow::Owned(key))?.1.replace(value).is_some();
        if was_there { Err(keys_collide()) } else { Ok(()) }
    }

    /// One key's value in one slice.
    pub(crate) fn get(&mut self, start: i64, key: &K) -> Result<Option<&V>, BoxError> {
        let Some(slice) = self.slices.get_mut(&start) else { return Ok(None) };
        if SPILLS && !slice.keys.contains_key(key) {
            OpenSlice { start, slice, all: &mut self.all }.find_on_disk(key)?;
        }
        Ok(slice.keys.get(key).and_then(Option::as_ref))
    }

    /// Gives a copy of each entry of one slice.
    pub(crate) fn for_each(&mut self, start: i64, mut give: impl FnMut(&K, V) -> Outcome) -> Outcome {
        let Some(slice) = self.slices.get(&start) else { return Ok(()) };
        for (key, value) in &slice.keys {
            value.clone().map_or(Ok(()), |value| give(key, value))?;
        }
        if SPILLS && slice.cold > 0 {
            self.all.each_on_disk(start, &ALL_HASHES, &mut |key, value| give(&key, value))?;
        }
        Ok(())
    }

    /// Drops the first slice, and hands its entries to `give` if they `are_wanted`.
    pub(crate) fn pop_first(&mut self, are_wanted: bool, mut give: impl FnMut(K, V) -> Outcome) -> Outcome {
        let Some((start, Slice { keys, cold, .. })) = self.slices.pop_first() else { return Ok(()) };
        (self.floor, self.all.hot) = (start + 1, self.all.hot - keys.len());
        let dropped = keys.len() + cold;
        if are_wanted {
            for (key, value) in keys {
                value.map_or(Ok(()), |value| give(key, value))?;
            }
            if SPILLS && cold > 0 {
                self.all.each_on_disk(start, &ALL_HASHES, &mut give)?;
            }
        }
        self.all.cold.discard_before(self.floor, cold)?;
        self.note_uses(dropped)
    }

    /// Gives each key of the slices within some times, with its values merged. It goes by ranges of the keys' hashes,
    /// each small enough for memory.
    pub(crate) fn for_each_merged(
        &mut self,
        times: Range<i64>,
        merge: &dyn Fn(V, V) -> Result<V, BoxError>,
        give: &mut dyn FnMut(&K, V) -> Outcome,
    ) -> Outcome {
        if !SPILLS {
            unreachable!("only slices that have spilled are merged this way");
        }
        let entries: usize = self.slices.range(times.clone()).map(|(_, slice)| slice.keys.len() + slice.cold).sum();
        let at_once =
            self.all.account.store.at_most(usize::MAX, 8) / (self.all.account.heap_each + 2 * size_of::<(K, V, u64)>());
        let passes = entries.div_ceil(at_once.max(4)) as u128;
        for pass in 0..passes {
            let hashes = ((pass << 64) / passes) as u64..=(((pass + 1) << 64) / passes - 1) as u64;
            let mut merged = Keys::<K, V>::default();
            let mut add = |key: K, later: V| -> Outcome {
                let value = merged.entry(key).or_default();
                *value = Some(if let Some(earlier) = value.take() { merge(earlier, later)? } else { later });
                Ok(())
            };
            for (start, slice) in self.slices.range(times.clone()) {
                for (key, value) in slice.keys.iter().filter(|(key, _)| hashes.contains(&self.all.hasher.hash_one(key)))
                {
                    value.clone().map_or(Ok(()), |value| add(key.clone(), value))?;
                }
                self.all.each_on_disk(*start, &hashes, &mut add)?;
            }
            for (key, value) in merged {
                value.map_or(Ok(()), |value| give(&key, value))?;
            }
        }
        Ok(())
    }

    /// A restore takes only some `parts`, and tells `restored` of each value.
    pub(crate) fn declare(
        &mut self,
        tables: &mut Tables<'_>,
        parts: &dyn Fn(usize) -> bool,
        restored: &mut dyn FnMut(&V),
    ) -> Outcome {
        match tables {
            Tables::Save(saving, all) => all.push(self.save(*saving)?),
            Tables::Restore(saved) => self.restore(saved, parts, restored)?,
            Tables::Relieve if SPILLS => self.relieve()?,
            Tables::Relieve => {}
        }
        Ok(())
    }

    fn relieve(&mut self) -> Outcome {
        let (slices, all) = (&self.slices, &mut self.all);
        let weigh = |start: usize, most| {
            let mut skipped =
                start % slices.values().rev().take(SAMPLED_SLICES).map(|it| it.keys.len()).sum::<usize>().max(1);
            let entries = slices.values().rev().flat_map(|slice| {
                let first = skipped.min(slice.keys.len());
                skipped -= first;
                &slice.keys[first..]
            });
            total(entries.take(most).map(|(key, value)| self.copies * (heap_of(key) + heap_of(value))))
        };
        // Tables are about two thirds full, and each has an index too.
        let fixed = self.copies * all.hot * (size_of::<(K, Option<V>, u64)>() + 9) * 3 / 2 + all.cold.bytes();
        if !all.account.must_spill(fixed, all.hot, &weigh) {
            return Ok(());
        }
        let mut leaving = Vec::with_capacity(all.hot);
        for (&time, slice) in slices {
            let hashes = slice.keys.keys().map(|key| all.hasher.hash_one(key));
            leaving.extend(hashes.zip(0..).map(|(hash, place)| Leaving { time, hash, place }));
        }
        all.cold.spill(leaving, &mut all.log, &|Leaving { time, place, .. }, pen| {
            let slice = &slices[&time];
            let Some((key, value)) = slice.keys.get_index(place) else { unreachable!("the slice gave this index") };
            pen.keyed(Route::of(key), time, key, value).map(|()| slice.changed.has(place))
        })?;
        for slice in self.slices.values_mut() {
            *slice = Slice { keys: Keys::default(), changed: Bits::default(), cold: slice.cold + slice.keys.len() };
        }
        (all.hot, all.spills) = (0, all.spills + 1);
        all.account.charge(0);
        Ok(())
    }

    fn save(&mut self, saving: Saving) -> Result<Changes, BoxError> {
        let AllSlices { hot, log, cold, .. } = &mut self.all;
        let changed = self.slices.values().map(|slice| slice.changed.count()).sum();
        let is_whole = log.begin_checkpoint(saving, cold.len() == 0 && log.outweighs(changed, *hot));
        if is_whole {
            cold.copy_to(log)?;
        }
        for (start, Slice { keys, changed, .. }) in &mut self.slices {
            let (mut all, mut some) = (0..keys.len(), std::mem::take(changed).places().into_iter());
            let indices: &mut dyn Iterator<Item = usize> = if is_whole { &mut all } else { &mut some };
            for (key, value) in indices.filter_map(|index| keys.get_index(index)) {
                log.add(|pen| pen.keyed(Route::of(key), *start, key, value))?;
            }
        }
        Ok(log.end_checkpoint(saving, self.floor))
    }

    fn restore(
        &mut self,
        saved: &mut Saved<'_>,
        parts: &dyn Fn(usize) -> bool,
        restored: &mut dyn FnMut(&V),
    ) -> Outcome {
        saved.keyed(tag::SLICES, parts, &|entry| Ok(Route::of(&from_bytes::<K>(entry.key)?)), &mut |entry, reader| {
            let (key, value): (K, Option<V>) = (reader.decode(entry.key)?, reader.value(entry)?);
            let (Some(value), true) = (value, reader.keeps(entry, Route::of(&key))?) else { return Ok(()) };
            restored(&value);
            self.add_restored(entry.time, key, value)
        })
    }
}
