//! How values go to disk and come back.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Values;
use crate::record::{BoxError, Key, Outcome};
use crate::state::bits::Bits;
use crate::state::budget::SPILLS;
use crate::state::cold::{ALL_ROWS, Leaving, row_of};
use crate::state::entry::Entry;
use crate::weight::{heap_of, total};

impl<K: Key, V: Serialize + DeserializeOwned> Values<K, V> {
    #[inline(never)]
    pub(super) fn find_on_disk(&mut self, key: &K) -> Result<Option<usize>, BoxError> {
        // Before the row is taken, so that a key which is not found can be added without spilling in between.
        if self.account.is_due(1) || self.hot.len() == self.hot.capacity() {
            self.relieve()?;
        }
        if self.cold.len() == 0 {
            return Ok(None);
        }
        for entry in Entry::read_all(&self.cold.take(row_of(0, self.hasher.hash_one(key)))?) {
            let entry = entry?;
            let (key, value) = (self.log.returning_key(entry.key)?, entry.decode_value()?);
            self.account.note_return(&value, entry.value.map_or(0, <[u8]>::len));
            self.put(key, value);
        }
        Ok(self.search(key))
    }

    pub(super) fn each_on_disk(&mut self, take: &mut dyn FnMut(K, V) -> Outcome) -> Outcome {
        if SPILLS && self.cold.len() > 0 {
            self.cold.visit(ALL_ROWS, &mut |entry, _| entry.decode().map(|(key, value)| take(key, value))?)?;
        }
        Ok(())
    }

    pub(super) fn relieve(&mut self) -> Outcome {
        let (hot, buckets) = (&self.hot, self.hot.num_buckets());
        // A table that is about to grow has both sizes for a moment.
        let copies = if hot.len() == hot.capacity() { 3 } else { 1 };
        let weigh =
            |start, most| total((start % buckets..buckets).filter_map(|at| hot.get_bucket(at)).take(most).map(heap_of));
        if !self.account.must_spill(copies * hot.allocation_size() + self.cold.bytes(), hot.len(), &weigh) {
            return Ok(());
        }
        let entry = |place| hot.get_bucket(place).unwrap_or_else(|| unreachable!("the table gave this place"));
        let leaving = |place| Leaving { time: 0, hash: self.hasher.hash_one(&entry(place).0), place };
        self.cold.spill(hot.iter_buckets().map(leaving).collect(), &mut self.log, &|Leaving { place, .. }, pen| {
            let (key, value) = entry(place);
            pen.keyed((self.route)(key), 0, key, value).map(|()| self.changed.has(place))
        })?;
        self.let_go();
        Ok(())
    }

    pub(super) fn let_go(&mut self) {
        (self.hot, self.changed, self.fresh, self.have_moved) =
            (HashTable::new(), Bits::default(), Bits::default(), true);
        self.account.charge(0);
    }
}
