//! The timers of all keys in one kind of time. A key has at most one for each time.

use std::hash::BuildHasher;

use foldhash::fast::SeedableRandomState;
use hashbrown::HashTable;

use super::bits::Bits;
use super::budget::{Account, SPILLS, Store};
use super::changes::Changes;
use super::cold::{Cold, Leaving, row_of, time_of};
use super::entry::Entry;
use super::log::{Log, Pen, Written};
use super::restore::Saved;
use super::schedule::Schedule;
use super::tables::{Saving, Tables};
use crate::codec::from_bytes;
use crate::record::{BoxError, Key, Outcome};
use crate::subtask::Route;

pub(crate) struct Timers<K> {
    hot: Schedule<K>,
    /// Finds a timer's slot by its key and time. It keeps their hash, so that growing need not read the schedule.
    slots: HashTable<(u64, usize)>,
    hasher: SeedableRandomState,
    /// The slots of timers that the last checkpoint does not have.
    fresh: Bits,
    log: Log,
    cold: Cold,
    /// No timer on disk is before this row, or after that time.
    first_cold: u128,
    last_cold: i64,
    account: Account,
    /// A closure that sets a timer has no use for an error, so it waits here for the next call that can return it.
    failure: Option<BoxError>,
}

fn write<K: Key>(key: &K, time: i64, pen: &mut Pen) -> Written {
    pen.keyed(Route::of(key), time, key, &())
}

impl<K: Key> Timers<K> {
    pub(crate) fn new(tag: &'static str, store: &Store) -> Self {
        let ((hot, slots, fresh), hasher) = (Default::default(), store.hasher());
        let (log, cold, account) = (Log::new(tag, store), Cold::new(store), Account::new(store));
        Self {
            hot,
            slots,
            hasher,
            fresh,
            log,
            cold,
            first_cold: u128::MAX,
            last_cold: i64::MIN,
            account,
            failure: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.hot.len() + self.cold.len()
    }

    /// No timer is due before this.
    pub(crate) fn next(&self) -> Option<i64> {
        self.hot.next().into_iter().chain(self.next_cold()).min()
    }

    #[inline]
    fn next_cold(&self) -> Option<i64> {
        (self.cold.len() > 0).then(|| time_of(self.first_cold))
    }

    /// Fails if an earlier call has.
    #[inline]
    pub(crate) fn check(&mut self) -> Outcome {
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub(crate) fn set(&mut self, key: &K, time: i64) {
        let hash = self.hasher.hash_one((key, time));
        if self.find(key, time, hash).is_none() {
            let slot = self.add(key.clone(), time, hash);
            if self.log.is_kept {
                self.fresh.grow_and_set(slot);
            }
        }
    }

    pub(crate) fn cancel(&mut self, key: &K, time: i64) {
        let hash = self.hasher.hash_one((key, time));
        if let Some(slot) = self.find(key, time, hash)
            && let Some(key) = self.hot.remove(slot)
            && let Err(error) = self.forget(&key, time, (hash, slot))
        {
            self.failure.get_or_insert(error);
        }
    }

    /// Takes out the earliest timer that is due.
    pub(crate) fn pop_due(&mut self, now: i64) -> Result<Option<(i64, K)>, BoxError> {
        self.check()?;
        while SPILLS && self.next_cold().is_some_and(|cold| cold <= now && self.hot.next().is_none_or(|hot| cold < hot))
        {
            self.relieve()?;
            let (entries, next) = self.cold.take_from(self.first_cold)?;
            self.first_cold = next.unwrap_or(u128::MAX);
            self.add_encoded(&entries)?;
        }
        let Some((time, slot, key)) = self.hot.pop_due(now) else {
            if self.slots.capacity() > 4096 && self.slots.len() < self.slots.capacity() / 8 {
                self.slots.shrink_to(2 * self.slots.len(), |(hash, _)| *hash);
            }
            return Ok(None);
        };
        self.forget(&key, time, (self.hasher.hash_one((&key, time)), slot))?;
        Ok(Some((time, key)))
    }

    #[inline]
    fn find(&mut self, key: &K, time: i64, hash: u64) -> Option<usize> {
        if SPILLS
            && self.account.store.budget.is_some()
            && let Err(error) = self.bring_to_memory(row_of(time, hash))
        {
            self.failure.get_or_insert(error);
        }
        self.slots.find(hash, |(_, slot)| self.hot.entry(*slot) == Some((time, key))).map(|(_, slot)| *slot)
    }

    fn bring_to_memory(&mut self, row: u128) -> Outcome {
        if self.account.is_due(1) {
            self.relieve()?;
        }
        if self.cold.len() == 0 || row < self.first_cold || time_of(row) > self.last_cold {
            return Ok(());
        }
        let entries = self.cold.take(row)?;
        self.add_encoded(&entries)
    }

    fn add_encoded(&mut self, entries: &[u8]) -> Outcome {
        for entry in Entry::read_all(entries) {
            let Entry { time, key, .. } = entry?;
            let key: K = self.log.returning_key(key)?;
            let hash = self.hasher.hash_one((&key, time));
            self.add(key, time, hash);
        }
        Ok(())
    }

    fn add(&mut self, key: K, time: i64, hash: u64) -> usize {
        let slot = self.hot.append(time, key);
        self.slots.insert_unique(hash, (hash, slot), |(hash, _)| *hash);
        slot
    }

    /// For a timer that has been taken out of the schedule.
    fn forget(&mut self, key: &K, time: i64, (hash, slot): (u64, usize)) -> Outcome {
        if let Ok(found) = self.slots.find_entry(hash, |(_, other)| *other == slot) {
            found.remove();
        }
        if self.fresh.take(slot) || !self.log.is_kept {
            return Ok(());
        }
        self.log.add(|pen| pen.removal(Route::of(key), time, key))
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.check()?;
        match tables {
            Tables::Save(saving, all) => all.push(self.save(*saving)?),
            Tables::Restore(saved) => self.restore(saved)?,
            Tables::Relieve if SPILLS => self.relieve()?,
            Tables::Relieve => {}
        }
        Ok(())
    }

    fn relieve(&mut self) -> Outcome {
        let fixed = self.hot.bytes() + self.slots.allocation_size() + self.cold.bytes();
        if !self.account.must_spill(fixed, self.hot.len(), &|start, most| self.hot.weigh(start, most)) {
            return Ok(());
        }
        let leaving = |(hash, place)| Some(Leaving { time: self.hot.entry(place)?.0, hash, place });
        let leaving: Vec<_> = std::mem::take(&mut self.slots).into_iter().filter_map(leaving).collect();
        for timer in &leaving {
            self.first_cold = self.first_cold.min(row_of(timer.time, timer.hash));
            self.last_cold = self.last_cold.max(timer.time);
        }
        let (hot, fresh) = (std::mem::take(&mut self.hot), std::mem::take(&mut self.fresh));
        self.account.charge(0);
        self.cold.spill(leaving, &mut self.log, &|Leaving { place, .. }, pen| {
            hot.entry(place).map_or(Ok(()), |(time, key)| write(key, time, pen)).map(|()| fresh.has(place))
        })
    }

    fn save(&mut self, saving: Saving) -> Result<Changes, BoxError> {
        let fresh = std::mem::take(&mut self.fresh);
        let prefers_whole = self.cold.len() == 0 && self.log.outweighs(fresh.count(), self.hot.len());
        if self.log.begin_checkpoint(saving, prefers_whole) {
            self.cold.copy_to(&mut self.log)?;
            for (time, key) in self.hot.entries() {
                self.log.add(|pen| write(key, time, pen))?;
            }
        } else {
            for (time, key) in fresh.places().into_iter().filter_map(|slot| self.hot.entry(slot)) {
                self.log.add(|pen| write(key, time, pen))?;
            }
        }
        Ok(self.log.end_checkpoint(saving, i64::MIN))
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        let route = |entry: Entry<'_>| Ok(Route::of(&from_bytes::<K>(entry.key)?));
        saved.keyed(self.log.tag(), &|_| true, &route, &mut |entry, reader| {
            let key: K = reader.decode(entry.key)?;
            if reader.keeps(entry, Route::of(&key))? {
                self.set(&key, entry.time);
            }
            self.check()
        })
    }
}
