//! The entries of one table that are on disk and are found by their key.
//!
//! Equal keys may differ in their bytes, and different keys may have one hash. So a row holds all entries of one time
//! and hash, and they are either all on disk or all in memory, where `Eq` tells them apart.

use std::ops::{ControlFlow, RangeInclusive};

use foldhash::HashSet;

use super::budget::Store;
use super::disk::DiskTable;
use super::entry::Entry;
use super::log::{Log, Pen};
use crate::codec::CodecError;
use crate::record::{BoxError, Outcome};

const PAGE_BYTES: usize = 256 << 10;
pub(super) const ALL_ROWS: RangeInclusive<u128> = 0..=u128::MAX;

/// Rows sort as their times do.
#[inline]
pub(super) fn row_of(time: i64, hash: u64) -> u128 {
    u128::from(time as u64 ^ (1 << 63)) << 64 | u128::from(hash)
}

pub(super) fn time_of(row: u128) -> i64 {
    ((row >> 64) as u64 ^ (1 << 63)) as i64
}

/// An entry that is about to spill, and its place in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Leaving {
    pub(super) time: i64,
    pub(super) hash: u64,
    pub(super) place: usize,
}

/// Writes an entry, and returns whether it has changed since the last checkpoint.
pub(super) type Encode<'e> = &'e dyn Fn(Leaving, &mut Pen) -> Result<bool, CodecError>;

pub(super) struct Cold {
    store: Store,
    disk: Option<Box<dyn DiskTable>>,
    /// Rows that are still on disk, though their entries have gone to memory.
    taken: HashSet<u128>,
    /// How many entries the other rows have.
    len: usize,
    /// Rows below this are gone.
    floor: u128,
}

/// Some rows in order.
#[derive(Default)]
struct Page {
    rows: Vec<u128>,
    entries: Vec<u8>,
    /// The first row after them.
    next: Option<u128>,
}

impl Cold {
    pub(super) fn new(store: &Store) -> Self {
        Self { store: store.clone(), disk: None, taken: HashSet::default(), len: 0, floor: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// What it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        self.taken.capacity() * 2 * size_of::<u128>()
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(&self.store);
    }

    /// The entries of a row, which the caller must keep in memory from now on.
    pub(super) fn take(&mut self, row: u128) -> Result<Vec<u8>, BoxError> {
        let mut entries = Vec::new();
        if let Some(disk) = self.disk.as_mut().filter(|_| !self.taken.contains(&row)) {
            disk.get(row, &mut entries)?;
        }
        if !entries.is_empty() {
            self.taken.insert(row);
            self.len -= Entry::read_all(&entries).count();
        }
        Ok(entries)
    }

    /// Like [`take`](Self::take), for some rows from this one on. It also returns the first row after them.
    pub(super) fn take_from(&mut self, row: u128) -> Result<(Vec<u8>, Option<u128>), BoxError> {
        let Page { rows, entries, next } = self.page(row..=u128::MAX)?;
        self.taken.extend(rows);
        self.len -= Entry::read_all(&entries).count();
        Ok((entries, next))
    }

    fn page(&mut self, rows: RangeInclusive<u128>) -> Result<Page, BoxError> {
        let (mut page, most) = (Page::default(), self.store.at_most(PAGE_BYTES, 64));
        let Some(disk) = self.disk.as_mut().filter(|_| self.len > 0) else { return Ok(page) };
        disk.scan(self.floor.max(*rows.start())..=*rows.end(), &mut |row, entries| {
            if self.taken.contains(&row) {
                return ControlFlow::Continue(());
            }
            if page.entries.len() >= most {
                page.next = Some(row);
                return ControlFlow::Break(());
            }
            page.rows.push(row);
            page.entries.extend_from_slice(entries);
            ControlFlow::Continue(())
        })?;
        Ok(page)
    }

    /// Visits the entries of some rows, each with its bytes, and leaves them on disk.
    pub(super) fn visit(
        &mut self,
        rows: RangeInclusive<u128>,
        visit: &mut dyn FnMut(Entry<'_>, &[u8]) -> Outcome,
    ) -> Outcome {
        let mut from = Some(*rows.start());
        while let Some(row) = from {
            let page = self.page(row..=*rows.end())?;
            let mut rest = &page.entries[..];
            while !rest.is_empty() {
                let (entry, bytes) = Entry::read_with_bytes(&mut rest)?;
                visit(entry, bytes)?;
            }
            from = page.next;
        }
        Ok(())
    }

    /// For a checkpoint that holds the whole table.
    pub(super) fn copy_to(&mut self, log: &mut Log) -> Outcome {
        self.visit(ALL_ROWS, &mut |_, bytes| log.add_encoded(bytes))
    }

    /// Takes over all the entries that the table has in memory.
    pub(super) fn spill(&mut self, mut leaving: Vec<Leaving>, log: &mut Log, encode: Encode<'_>) -> Outcome {
        leaving.sort_unstable();
        let mut stale: Vec<_> = std::mem::take(&mut self.taken).into_iter().filter(|row| *row >= self.floor).collect();
        stale.sort_unstable();
        self.len += leaving.len();
        let (mut leaving, mut stale) = (leaving.into_iter().peekable(), stale.into_iter().peekable());
        let (row_of, mut outcome) = (|entry: &Leaving| row_of(entry.time, entry.hash), Ok(()));
        self.store.disk_table(&mut self.disk)?.write(&mut |bytes| {
            let row = leaving.peek().map(row_of).into_iter().chain(stale.peek().copied()).min()?;
            stale.next_if_eq(&row);
            while let Some(entry) = leaving.next_if(|entry| row_of(entry) == row) {
                outcome = log.spill(bytes, |pen| encode(entry, pen));
                outcome.as_ref().ok()?;
            }
            Some(row)
        })?;
        log.limit_to(self.len);
        outcome
    }

    /// Drops the rows before this time, which have so many entries that were not taken.
    pub(super) fn discard_before(&mut self, time: i64, entries: usize) -> Outcome {
        (self.floor, self.len) = (row_of(time, 0), self.len - entries);
        Ok(self.disk.as_mut().map_or(Ok(()), |disk| disk.discard_below(self.floor))?)
    }
}
