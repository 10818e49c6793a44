//! A table in its worker's store.
//!
//! The caller's closures never run while the store is locked, as they may use another table of the same worker. So
//! rows pass through a buffer, a chunk at a time.

use std::io;
use std::ops::{Bound, Range, RangeInclusive};
use std::sync::{Arc, Mutex};

use redb::{ReadableTable, ReadableTableMetadata};
use stream_operators::state::{DiskTable, Scan};

use super::filter::Filter;
use super::store::{SpillStore, Tree};
use crate::lock;

/// Many scans stop after a few rows, so their chunks start small.
const FIRST_CHUNK: usize = 2 << 10;
const LARGEST_CHUNK: usize = 128 << 10;

#[derive(Default)]
struct Chunk {
    rows: Vec<(u128, Range<usize>)>,
    bytes: Vec<u8>,
}

impl Chunk {
    fn push(&mut self, key: u128, row: &[u8]) {
        self.rows.push((key, self.bytes.len()..self.bytes.len() + row.len()));
        self.bytes.extend_from_slice(row);
    }

    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.rows)
    }

    fn rows(&self) -> impl Iterator<Item = (u128, &[u8])> {
        self.rows.iter().map(|(key, range)| (*key, &self.bytes[range.clone()]))
    }

    fn clear(&mut self) {
        self.rows.clear();
        self.bytes.clear();
    }
}

/// What is known of a table's keys without reading it.
#[derive(Default)]
struct Keys {
    /// No row is below this.
    lowest: u128,
    /// No row is above this.
    highest: Option<u128>,
    filter: Filter,
    /// Since the filter was made: how many rows came or went, and how many reads found nothing.
    changes: u64,
    futile_reads: u64,
}

impl Keys {
    fn may_have(&self, key: u128) -> bool {
        Some(key) <= self.highest && self.filter.may_have(key)
    }

    fn add(&mut self, key: u128) {
        self.highest = self.highest.max(Some(key));
        self.filter.add(key);
        self.changes += 1;
    }

    fn write(&mut self, tree: &mut Tree<'_>, chunk: &Chunk) -> Result<(), redb::Error> {
        let (mut rows, highest) = (chunk.rows().peekable(), self.highest);
        while let Some((key, row)) = rows.next_if(|(key, _)| Some(*key) <= highest) {
            if !row.is_empty() {
                if tree.insert(key, row)?.is_none() {
                    self.add(key);
                }
            } else if self.may_have(key) && tree.remove(key)?.is_some() {
                self.changes += 1;
            }
        }
        // The rest go after the last row, where a cursor fills whole pages at once.
        let mut rows = rows.filter(|(_, row)| !row.is_empty()).peekable();
        if rows.peek().is_some() {
            let mut end = tree.upper_bound_mut(Bound::<u128>::Unbounded)?;
            for (key, row) in rows {
                end.insert_before(key, row)?;
                self.add(key);
            }
            end.close()?;
        }
        Ok(())
    }

    /// Making a filter reads the whole table. That waits until futile reads have cost more than it will, and until
    /// enough has changed for a new filter to be better.
    fn wants_new_filter(&self, rows: u64) -> bool {
        self.futile_reads > 64 + rows / 16 && self.changes > rows / 4
    }
}

pub(super) struct Table {
    store: Arc<Mutex<SpillStore>>,
    tree: u64,
    keys: Keys,
}

impl Table {
    pub(super) fn new(store: Arc<Mutex<SpillStore>>) -> Self {
        let tree = lock(&store).new_tree();
        Self { store, tree, keys: Keys::default() }
    }

    fn write_chunk(&mut self, chunk: &Chunk) -> io::Result<()> {
        let mut store = lock(&self.store);
        store.tidy()?;
        store.with_tree(self.tree, |tree| self.keys.write(tree, chunk))
    }

    fn renew_filter(&mut self, rows: u64) -> io::Result<()> {
        let mut store = lock(&self.store);
        store.filter_room += std::mem::take(&mut self.keys.filter).bytes();
        (self.keys.changes, self.keys.futile_reads) = (0, 0);
        let Some(mut filter) = Filter::for_keys(rows, store.filter_room) else { return Ok(()) };
        store.with_tree(self.tree, |tree| {
            for row in tree.iter()? {
                filter.add(row?.0.value());
            }
            Ok(())
        })?;
        store.filter_room -= filter.bytes();
        self.keys.filter = filter;
        Ok(())
    }
}

impl DiskTable for Table {
    fn write(&mut self, next: &mut dyn FnMut(&mut Vec<u8>) -> Option<u128>) -> io::Result<()> {
        let (mut chunk, mut row) = (Chunk::default(), Vec::new());
        while let Some(key) = next(&mut row) {
            chunk.push(key, &row);
            row.clear();
            if chunk.size() >= LARGEST_CHUNK {
                self.write_chunk(&chunk)?;
                chunk.clear();
            }
        }
        self.write_chunk(&chunk)
    }

    fn get(&mut self, key: u128, to: &mut Vec<u8>) -> io::Result<()> {
        if !self.keys.may_have(key) {
            return Ok(());
        }
        let rows_if_missing = lock(&self.store).with_tree(self.tree, |tree| {
            let Some(row) = tree.get(key)? else { return Ok(Some(tree.len()?)) };
            to.extend_from_slice(row.value());
            Ok(None)
        })?;
        let Some(rows) = rows_if_missing else { return Ok(()) };
        self.keys.futile_reads += 1;
        if self.keys.wants_new_filter(rows) {
            self.renew_filter(rows)?;
        }
        Ok(())
    }

    fn scan(&mut self, keys: RangeInclusive<u128>, visit: Scan<'_>) -> io::Result<()> {
        let (mut chunk, mut size) = (Chunk::default(), FIRST_CHUNK);
        let mut resume = Some(*keys.start());
        while let Some(from) = resume.filter(|from| from <= keys.end() && Some(*from) <= self.keys.highest) {
            resume = lock(&self.store).with_tree(self.tree, |tree| {
                for row in tree.range(from..=*keys.end())? {
                    let (key, row) = row?;
                    chunk.push(key.value(), row.value());
                    if chunk.size() >= size {
                        return Ok(key.value().checked_add(1));
                    }
                }
                Ok(None)
            })?;
            if chunk.rows().any(|(key, row)| visit(key, row).is_break()) {
                break;
            }
            chunk.clear();
            size = LARGEST_CHUNK.min(size * 2);
        }
        Ok(())
    }

    fn discard_below(&mut self, key: u128) -> io::Result<()> {
        if key <= self.keys.lowest {
            return Ok(());
        }
        self.keys.lowest = key;
        lock(&self.store).with_tree(self.tree, |tree| {
            let before = tree.len()?;
            tree.retain_in(..key, |_, _| false)?;
            self.keys.changes += before - tree.len()?;
            Ok(())
        })
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let mut store = lock(&self.store);
        store.filter_room += self.keys.filter.bytes();
        store.drop_tree(self.tree);
    }
}
