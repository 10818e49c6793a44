//! The rows for which a later entry has been seen.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;
use stream_operators::state::Entry;

/// About what one row costs besides its key.
pub(super) const BYTES_PER_ROW: u64 = 24;

#[derive(Default)]
pub(super) struct Seen {
    /// Each row's time and key, as an entry.
    rows: Vec<u8>,
    starts: HashTable<usize>,
    hasher: RandomState,
}

fn row_at(rows: &[u8], start: usize) -> Option<(i64, &[u8])> {
    Entry::read(&mut &rows[start..]).ok().map(|entry| (entry.time, entry.key))
}

impl Seen {
    /// Empties it, and makes room for so many rows.
    pub(super) fn reset(&mut self, rows: usize) {
        self.rows.clear();
        if self.starts.capacity() < rows {
            // Not both tables at once.
            self.starts = HashTable::new();
            self.starts = HashTable::with_capacity(rows);
        }
        self.starts.clear();
    }

    /// Returns whether the row is new.
    #[inline]
    pub(super) fn insert(&mut self, entry: &Entry<'_>) -> bool {
        let (Self { rows, starts, hasher }, row) = (self, Some((entry.time, entry.key)));
        let rehash = |start: &usize| hasher.hash_one(row_at(rows, *start));
        let Slot::Vacant(slot) = starts.entry(hasher.hash_one(row), |start| row_at(rows, *start) == row, rehash) else {
            return false;
        };
        slot.insert(rows.len());
        Entry { value: None, ..*entry }.write(rows);
        true
    }

    #[inline]
    pub(super) fn contains(&self, entry: &Entry<'_>) -> bool {
        let row = Some((entry.time, entry.key));
        !self.starts.is_empty()
            && self.starts.find(self.hasher.hash_one(row), |start| row_at(&self.rows, *start) == row).is_some()
    }
}
