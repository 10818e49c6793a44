//! A value for each key.

mod saving;
mod spilling;

use std::borrow::{Borrow, Cow};
use std::hash::BuildHasher;
use std::mem::{needs_drop, replace, take};
use std::vec::IntoIter;

use foldhash::fast::SeedableRandomState;
use hashbrown::HashTable;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bits::Bits;
use super::budget::{Account, SPILLS, Store};
use super::cold::Cold;
use super::log::Log;
use super::tables::Tables;
use crate::record::{BoxError, Key, Outcome};
use crate::selector::{BatchKeys, KeySelector};
use crate::subtask::Route;

/// A smaller table mostly stays in a core's own cache.
const CACHED_BYTES: usize = 1 << 20;
const NOWHERE: usize = usize::MAX;

/// What [`Values::look_ahead`] has found out about the records of a batch, in their order.
pub(crate) struct Lookups<'s, K: Clone, T> {
    keys: BatchKeys<'s, K, T>,
    /// Only guesses: the table may even have changed since.
    places: IntoIter<usize>,
}

impl<K: Key, T> Lookups<'_, K, T> {
    /// The key of the next record, and where it probably is. Every record of the batch must be asked for.
    #[inline]
    pub(crate) fn next<'r>(&mut self, record: &'r T) -> (Cow<'r, K>, usize) {
        (self.keys.next(record), self.places.next().unwrap_or(NOWHERE))
    }
}

/// Hears of each entry that a restore brings, before it goes into the table.
pub(crate) type Restored<'r, K, V> = &'r mut dyn FnMut(&K, &mut V) -> Outcome;

/// A key's *place* holds until another key is looked for.
pub(crate) struct Values<K, V> {
    hot: HashTable<(K, V)>,
    hasher: SeedableRandomState,
    route: fn(&K) -> Route,
    /// Whether entries have changed places since the last [`locate`](Self::locate).
    have_moved: bool,
    /// The places that may have changed since the last checkpoint, and those of them that it does not have at all.
    changed: Bits,
    fresh: Bits,
    /// Since the marks were last counted.
    uses: usize,
    log: Log,
    cold: Cold,
    account: Account,
}

impl<K: Key, V: Serialize + DeserializeOwned> Values<K, V> {
    pub(crate) fn new(tag: &'static str, store: &Store) -> Self {
        Self::routed_by(tag, store, Route::of)
    }

    /// For keys that belong with only a part of themselves.
    pub(super) fn routed_by(tag: &'static str, store: &Store, route: fn(&K) -> Route) -> Self {
        let ((hot, changed, fresh), hasher) = (Default::default(), store.hasher());
        let (log, cold, account) = (Log::new(tag, store), Cold::new(store), Account::new(store));
        Self { hot, hasher, route, have_moved: false, changed, fresh, uses: 0, log, cold, account }
    }

    pub(crate) fn len(&self) -> usize {
        self.hot.len() + self.cold.len()
    }

    /// Whether an entry costs time by its size, in checkpoints or on its way to disk.
    #[inline]
    pub(super) fn is_encoded(&self) -> bool {
        self.log.is_kept || self.store().budget.is_some()
    }

    #[inline]
    pub(crate) fn store(&self) -> &Store {
        &self.account.store
    }

    /// Brings the records' entries into the cache, if the table is too large to be there already.
    pub(crate) fn look_ahead<'s, T>(
        &mut self,
        records: &[T],
        selector: &'s KeySelector<K, T>,
    ) -> Result<Lookups<'s, K, T>, BoxError> {
        self.note_uses(records.len())?;
        let keys = BatchKeys::of(records, selector);
        let is_large = self.hot.len() * size_of::<(K, V)>() > CACHED_BYTES;
        let places = if is_large { self.places(records, &keys) } else { Vec::new() };
        Ok(Lookups { places: places.into_iter(), keys })
    }

    /// Where each record's key is in memory, for [`located`](Self::located). No key may be removed meanwhile.
    pub(crate) fn locate<T>(&mut self, records: &[T], selector: &KeySelector<K, T>) -> Result<Vec<usize>, BoxError> {
        self.note_uses(records.len())?;
        self.have_moved = false;
        Ok(self.places(records, &BatchKeys::of(records, selector)))
    }

    fn places<T>(&self, records: &[T], keys: &BatchKeys<'_, K, T>) -> Vec<usize> {
        if const { needs_drop::<K>() } {
            match keys.lent(records) {
                lent if !lent.is_empty() => self.places_of(&lent),
                _ => self.places_of(&Vec::from_iter(records.iter().map(|record| keys.of_one(record)))),
            }
        } else {
            self.places_of(keys.plain())
        }
    }

    /// It goes in passes, since cache misses do not overlap while an operator runs record by record.
    fn places_of(&self, keys: &[impl Borrow<K>]) -> Vec<usize> {
        let mut places: Vec<_> = keys.iter().map(|key| self.guess(key.borrow())).collect();
        for (place, key) in places.iter_mut().zip(keys) {
            if self.hot.get_bucket(*place).is_some_and(|entry| entry.0 != *key.borrow()) {
                *place = self.search_again(key.borrow());
            }
        }
        places
    }

    /// The first place with a like hash, which is nearly always right and is found without reading an entry.
    #[inline]
    fn guess(&self, key: &K) -> usize {
        self.hot.find_bucket_index(self.hasher.hash_one(key), |_| true).unwrap_or(NOWHERE)
    }

    #[cold]
    fn search_again(&self, key: &K) -> usize {
        self.search(key).unwrap_or(NOWHERE)
    }

    #[inline]
    fn search(&self, key: &K) -> Option<usize> {
        self.hot.find_bucket_index(self.hasher.hash_one(key), |entry| entry.0 == *key)
    }

    /// The entry at a place that [`locate`](Self::locate) gave, if that still holds.
    #[inline]
    pub(crate) fn located(&mut self, place: usize) -> Option<&mut (K, V)> {
        let entry = self.hot.get_bucket_mut(place).filter(|_| !self.have_moved)?;
        self.changed.set(place);
        Some(entry)
    }

    /// The entry at a place, to be changed.
    #[inline]
    pub(crate) fn at(&mut self, place: usize) -> &mut (K, V) {
        self.changed.set(place);
        self.hot.get_bucket_mut(place).unwrap_or_else(|| unreachable!("a key has just been found there"))
    }

    pub(super) fn get(&mut self, key: &K) -> Result<Option<&V>, BoxError> {
        Ok(self.find(key)?.and_then(|place| self.hot.get_bucket(place)).map(|entry| &entry.1))
    }

    /// The place of a key, if it has a value.
    #[inline]
    pub(crate) fn find(&mut self, key: &K) -> Result<Option<usize>, BoxError> {
        match self.search(key) {
            None if SPILLS && self.store().budget.is_some() => self.find_on_disk(key),
            place => Ok(place),
        }
    }

    /// The place of a key, which gets the default value if it has none. The guess is from [`Lookups`].
    #[inline(always)]
    pub(crate) fn open_at(&mut self, (key, guess): (Cow<'_, K>, usize)) -> Result<usize, BoxError>
    where
        V: Default,
    {
        if self.hot.get_bucket(guess).is_some_and(|entry| entry.0 == *key) {
            return Ok(guess);
        }
        self.search(&key).map_or_else(|| self.open(key), Ok)
    }

    #[inline(never)]
    pub(crate) fn open(&mut self, key: Cow<'_, K>) -> Result<usize, BoxError>
    where
        V: Default,
    {
        Ok(self.find(&key)?.unwrap_or_else(|| self.insert(key.into_owned(), V::default())))
    }

    /// Adds a key that [`find`](Self::find) has just missed.
    #[inline]
    pub(crate) fn insert(&mut self, key: K, value: V) -> usize {
        let place = self.put(key, value);
        self.changed.set(place);
        self.fresh.set(place);
        place
    }

    #[inline]
    fn put(&mut self, key: K, value: V) -> usize {
        if self.hot.len() == self.hot.capacity() {
            self.resize((2 * self.hot.len()).max(3));
        }
        let hash = self.hasher.hash_one(&key);
        self.hot.insert_unique(hash, (key, value), |entry| self.hasher.hash_one(&entry.0)).bucket_index()
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: usize) -> Result<V, BoxError> {
        let Ok(entry) = self.hot.get_bucket_entry(place) else { unreachable!("a key has just been found there") };
        let ((key, value), _) = entry.remove();
        self.changed.take(place);
        if !self.fresh.take(place) && self.log.is_kept {
            self.log_removal(&key)?;
        }
        Ok(value)
    }

    #[inline(never)]
    fn log_removal(&mut self, key: &K) -> Outcome {
        self.log.add(|pen| pen.removal((self.route)(key), 0, key))
    }

    /// Gives memory back once most keys have gone.
    pub(crate) fn shrink(&mut self) {
        if self.hot.num_buckets() > 4096 && self.hot.len() < self.hot.num_buckets() / 8 {
            self.resize(2 * self.hot.len());
            self.account.is_due(u32::MAX as usize);
        }
    }

    /// The only way in which entries change places, so that their marks can follow.
    #[cold]
    fn resize(&mut self, capacity: usize) {
        self.have_moved = true;
        self.give_up_marks_if_many();
        let hash = |entry: &(K, V)| self.hasher.hash_one(&entry.0);
        let (changed, fresh) = (take(&mut self.changed), take(&mut self.fresh));
        if !self.log.is_kept {
            self.hot.reserve(capacity - self.hot.len(), hash);
            return self.hot.shrink_to(capacity, hash);
        }
        let mut old = replace(&mut self.hot, HashTable::with_capacity(capacity));
        (self.changed, self.fresh) = (Bits::with_room(self.hot.num_buckets()), Bits::with_room(self.hot.num_buckets()));
        for from in 0..old.num_buckets() {
            let Ok((entry, _)) = old.get_bucket_entry(from).map(|entry| entry.remove()) else { continue };
            let to = self.hot.insert_unique(hash(&entry), entry, hash).bucket_index();
            for (before, now) in [(&changed, &mut self.changed), (&fresh, &mut self.fresh)] {
                if before.has(from) {
                    now.set(to);
                }
            }
        }
    }

    /// Visits every entry. Changes to them may be lost.
    pub(crate) fn for_each(&mut self, visit: Restored<'_, K, V>) -> Outcome {
        self.hot.iter_mut().try_for_each(|(key, value)| visit(key, value))?;
        self.each_on_disk(&mut |key, mut value| visit(&key, &mut value))
    }

    /// Hands every entry over, and is then empty.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(K, V) -> Outcome) -> Outcome {
        self.log.abandon();
        self.hot.drain().try_for_each(|(key, value)| take(key, value))?;
        if self.store().budget.is_some() {
            self.let_go();
        }
        self.each_on_disk(&mut take)?;
        self.cold.clear();
        Ok(())
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>, restored: Restored<'_, K, V>) -> Outcome {
        match tables {
            Tables::Save(saving, all) => all.push(self.save(*saving)?),
            Tables::Restore(saved) => self.restore(saved, restored)?,
            Tables::Relieve if SPILLS => self.relieve()?,
            Tables::Relieve => {}
        }
        Ok(())
    }

    /// To be called ahead of so many uses that do not [`look_ahead`](Self::look_ahead).
    #[inline]
    pub(crate) fn note_uses(&mut self, uses: usize) -> Outcome {
        self.uses += uses;
        if self.uses > self.hot.len() {
            self.uses = 0;
            self.give_up_marks_if_many();
        }
        if SPILLS && self.account.is_due(uses) { self.relieve() } else { Ok(()) }
    }

    /// Once it is no dearer to save the whole table, more marks would only cost time.
    fn give_up_marks_if_many(&mut self) {
        if self.log.is_kept && self.cold.len() == 0 && self.log.outweighs(self.changed.count(), self.hot.len()) {
            self.log.abandon();
            (self.changed, self.fresh) = Default::default();
        }
    }
}
