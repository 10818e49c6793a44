use std::borrow::{Borrow, Cow};
use std::hash::BuildHasher;
use std::mem::needs_drop;
use std::vec::IntoIter;

use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable, OccupiedEntry};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::expiry::Expiry;
use super::{BatchKeys, KeySelector};
use crate::codec::{CodecError, Decoder, Encoder};
use crate::millis::Millis;
use crate::operator::Output;
use crate::record::Key;
use crate::saved::{Saved, Share, keys_collide};

/// A smaller table mostly stays in a core's own cache.
const CACHED_BYTES: usize = 1 << 20;
const NOWHERE: usize = usize::MAX;

/// What [`KeyedState::look_ahead`] has found out about the records of a batch, in their order.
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

/// A value for each key, which expires if there is a time to live.
pub(crate) struct KeyedState<K, S> {
    table: HashTable<(K, S)>,
    hasher: RandomState,
    expiry: Option<Expiry<K>>,
}

impl<K: Key, S> KeyedState<K, S> {
    pub(crate) fn new(ttl: Option<Millis>) -> Self {
        Self { table: HashTable::new(), hasher: RandomState::default(), expiry: ttl.map(Expiry::new) }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut S> {
        self.table.find_mut(self.hasher.hash_one(key), |entry| entry.0 == *key).map(|entry| &mut entry.1)
    }

    #[inline]
    pub(crate) fn find(&mut self, key: &K) -> Option<OccupiedEntry<'_, (K, S)>> {
        self.table.find_entry(self.hasher.hash_one(key), |entry| entry.0 == *key).ok()
    }

    /// Brings the records' entries into the cache, if the table is too large to be there already.
    pub(crate) fn look_ahead<'s, T>(&self, records: &[T], selector: &'s KeySelector<K, T>) -> Lookups<'s, K, T> {
        let keys = BatchKeys::of(records, selector);
        let is_large = self.table.len() * size_of::<(K, S)>() > CACHED_BYTES;
        let places = if is_large { self.places(records, &keys) } else { Vec::new() };
        Lookups { places: places.into_iter(), keys }
    }

    /// Where each record's key is, if anywhere. That holds until a key goes, or more come than there are records.
    pub(super) fn locate<T>(&mut self, records: &[T], selector: &KeySelector<K, T>) -> Vec<usize> {
        self.table.reserve(records.len(), |entry| self.hasher.hash_one(&entry.0));
        self.places(records, &BatchKeys::of(records, selector))
    }

    fn places<T>(&self, records: &[T], keys: &BatchKeys<'_, K, T>) -> Vec<usize> {
        if const { needs_drop::<K>() } {
            self.places_of(&Vec::from_iter(records.iter().map(|record| keys.of_one(record))))
        } else {
            self.places_of(keys.plain())
        }
    }

    /// It goes in passes. In a short loop the processor waits for many cache misses at once, which it cannot while it
    /// runs an operator record by record.
    fn places_of(&self, keys: &[impl Borrow<K>]) -> Vec<usize> {
        // The first place with a like hash, which is nearly always right and is found without reading an entry.
        let guess = |key: &K| self.table.find_bucket_index(self.hasher.hash_one(key), |_| true).unwrap_or(NOWHERE);
        let mut places: Vec<_> = keys.iter().map(|key| guess(key.borrow())).collect();
        for (place, key) in places.iter_mut().zip(keys) {
            if self.table.get_bucket(*place).is_some_and(|entry| entry.0 != *key.borrow()) {
                *place = self.search_again(key.borrow());
            }
        }
        places
    }

    #[cold]
    fn search_again(&self, key: &K) -> usize {
        self.search(key)
    }

    #[inline]
    fn search(&self, key: &K) -> usize {
        self.table.find_bucket_index(self.hasher.hash_one(key), |entry| entry.0 == *key).unwrap_or(NOWHERE)
    }

    /// The entry at a place that [`locate`](Self::locate) gave.
    #[inline]
    pub(super) fn at(&mut self, place: usize) -> Option<&mut (K, S)> {
        self.table.get_bucket_mut(place)
    }

    /// Like [`entry`](Self::entry), with a guess from [`Lookups`].
    #[inline(always)]
    pub(crate) fn entry_at(&mut self, (key, mut place): (Cow<'_, K>, usize)) -> OccupiedEntry<'_, (K, S)>
    where
        S: Default,
    {
        if self.table.get_bucket(place).is_none_or(|entry| entry.0 != *key) {
            place = self.search(&key);
        }
        if place == NOWHERE {
            return self.entry(key);
        }
        self.table.get_bucket_entry(place).unwrap_or_else(|_| unreachable!("the key has just been seen there"))
    }

    /// Adds a key that is not there.
    pub(crate) fn insert(&mut self, key: K, value: S) {
        self.table.insert_unique(self.hasher.hash_one(&key), (key, value), |entry| self.hasher.hash_one(&entry.0));
    }

    /// The key's entry, made with the default value if there is none.
    #[inline(never)]
    pub(crate) fn entry(&mut self, key: Cow<'_, K>) -> OccupiedEntry<'_, (K, S)>
    where
        S: Default,
    {
        let hash = self.hasher.hash_one(&*key);
        match self.table.entry(hash, |entry| entry.0 == *key, |entry| self.hasher.hash_one(&entry.0)) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert((key.into_owned(), S::default())),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut (K, S)> {
        self.table.iter_mut()
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (K, S)> {
        self.table.drain()
    }

    /// Gives memory back once most keys have gone.
    pub(crate) fn shrink(&mut self) {
        if self.table.capacity() > 4096 && self.table.len() < self.table.capacity() / 8 {
            self.table.shrink_to(2 * self.table.len(), |entry| self.hasher.hash_one(&entry.0));
        }
    }

    /// Drops what has expired, and notes that the keys of these records are in use.
    pub(crate) fn touch<T>(&mut self, records: &[T], key: &KeySelector<K, T>, out: &dyn Output) {
        self.expire(out);
        if let Some(expiry) = &mut self.expiry {
            let now = out.now();
            records.iter().for_each(|record| expiry.touch(key.key_of(record), now));
        }
    }

    /// Gives a key whose time to live is over a new one, as a timer may be about to give it state again.
    pub(crate) fn revive(&mut self, key: &K, out: &dyn Output) {
        if let Some(expiry) = self.expiry.as_mut().filter(|expiry| !expiry.knows(key)) {
            expiry.touch(Cow::Borrowed(key), out.now());
        }
    }

    pub(crate) fn expire(&mut self, out: &dyn Output) {
        if self.expiry.is_some() {
            self.expire_up_to(out.now());
        }
    }

    pub(crate) fn expire_up_to(&mut self, time: i64) {
        let Some(mut expiry) = self.expiry.take() else { return };
        expiry.expire(time, |key| drop(self.find(key).map(OccupiedEntry::remove)));
        self.expiry = Some(expiry);
        self.shrink();
    }

    pub(crate) fn next_expiry(&self) -> Option<i64> {
        self.expiry.as_ref().and_then(Expiry::next)
    }

    pub(crate) fn save(&mut self, state: &mut Encoder) -> Result<(), CodecError>
    where
        S: Serialize + DeserializeOwned,
    {
        state.write_table(self.table.iter().map(|(key, value)| (key, value)))?;
        match &mut self.expiry {
            Some(expiry) => expiry.save(state),
            None => state.write(&0),
        }
    }

    /// Restores an operator that saves its watermark and then this state.
    pub(crate) fn restore_with_watermark(
        &mut self,
        saved: &mut Saved<'_>,
        watermark: &mut i64,
    ) -> Result<(), CodecError>
    where
        S: DeserializeOwned,
    {
        saved.each_part(|part, share| {
            share.read_watermark(part, watermark)?;
            self.load(part, share)
        })
    }

    pub(crate) fn load(&mut self, part: &mut Decoder<'_>, share: Share) -> Result<(), CodecError>
    where
        S: DeserializeOwned,
    {
        self.table.reserve(share.of(part.peek()?), |entry| self.hasher.hash_one(&entry.0));
        let (mut expiry, mut collided) = (self.expiry.take(), false);
        share.read_keyed(part, |key: K, value| {
            // A key that was saved without a time to live counts as used when the job resumes.
            expiry.iter_mut().for_each(|expiry| expiry.touch(Cow::Borrowed(&key), share.now()));
            collided |= self.get_mut(&key).is_some();
            self.insert(key, value);
        })?;
        if collided {
            return Err(keys_collide());
        }
        share.read_keyed(part, |key, used| {
            if let Some(expiry) = &mut expiry {
                expiry.touch(Cow::Owned(key), used);
            }
        })?;
        self.expiry = expiry;
        Ok(())
    }
}
