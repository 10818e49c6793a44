//! The entries of one table that are on disk and come back in order. Each spill is a sorted run of large rows, and
//! memory holds one row of each run.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem::take;
use std::ops::Range;

use super::budget::Store;
use super::disk::DiskTable;
use super::entry::Entry;
use super::log::Log;
use crate::record::{BoxError, Outcome};

/// A row ends a little after this. Pages on disk come in powers of two, so one just over 32 KB would take 64.
const ROW_BYTES: usize = 30 << 10;
/// So many rows are written or removed at once.
const ROWS_AT_ONCE: usize = 128;
/// With more runs than this, the shorter half become one.
const MOST_RUNS: usize = 64;

/// A time, and a number for entries of one time. It stands before each entry.
pub(super) type Position = (i64, u64);

pub(super) struct Runs {
    runs: BinaryHeap<Run>,
    rows: Rows,
    len: usize,
}

struct Rows {
    store: Store,
    disk: Option<Box<dyn DiskTable>>,
    next: u128,
    /// Those that have been read, and are yet to be removed.
    spent: Vec<u128>,
}

struct Run {
    /// That of its first entry, which starts at `offset` in `row`.
    first: Position,
    row: Vec<u8>,
    offset: usize,
    later_rows: Range<u128>,
}

/// Reversed, so that the heap has the earliest on top.
impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        other.first.cmp(&self.first)
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.first == other.first
    }
}

impl Eq for Run {}

fn read_position(bytes: &mut &[u8]) -> Result<Position, BoxError> {
    let (position, rest) = bytes.split_first_chunk().ok_or("a row of state on disk is cut short")?;
    *bytes = rest;
    let position = u128::from_le_bytes(*position);
    Ok(((position >> 64) as i64, position as u64))
}

/// Takes a position and its entry off `bytes`, and gives the entry with its bytes.
fn read_entry<'b>(bytes: &mut &'b [u8]) -> Result<(Entry<'b>, &'b [u8]), BoxError> {
    read_position(bytes)?;
    Ok(Entry::read_with_bytes(bytes)?)
}

impl Rows {
    fn read(&mut self, row: u128, to: &mut Vec<u8>) -> Outcome {
        to.clear();
        Ok(self.store.disk_table(&mut self.disk)?.get(row, to)?)
    }

    /// Removes the rows that are spent, and adds these.
    fn write(&mut self, rows: Vec<Vec<u8>>) -> Outcome {
        self.spent.sort_unstable();
        let spent = self.spent.drain(..).map(|row| (row, Vec::new()));
        let (first, count) = (self.next, rows.len() as u128);
        let mut all = spent.chain((first..).zip(rows));
        self.next += count;
        Ok(self.store.disk_table(&mut self.disk)?.write(&mut |to| {
            let (row, bytes) = all.next()?;
            *to = bytes;
            Some(row)
        })?)
    }

    /// Takes the earliest entry out of some runs.
    fn pop<T>(
        &mut self,
        runs: &mut BinaryHeap<Run>,
        read: impl FnOnce(Position, Entry<'_>, &[u8]) -> Result<T, BoxError>,
    ) -> Result<Option<T>, BoxError> {
        let Some(mut top) = runs.peek_mut() else { return Ok(None) };
        let run = &mut *top;
        let mut rest = &run.row[run.offset..];
        let (entry, bytes) = read_entry(&mut rest)?;
        let value = read(run.first, entry, bytes)?;
        run.offset = run.row.len() - rest.len();
        if !self.advance(run)? {
            PeekMut::pop(top);
        }
        Ok(Some(value))
    }

    /// Finds a run's next entry, and returns whether it has one.
    fn advance(&mut self, run: &mut Run) -> Result<bool, BoxError> {
        if run.offset == run.row.len() {
            let Some(row) = run.later_rows.next() else { return Ok(false) };
            self.read(row, &mut run.row)?;
            run.offset = 0;
            self.spent.push(row);
            if self.spent.len() >= ROWS_AT_ONCE {
                self.write(Vec::new())?;
            }
        }
        run.first = read_position(&mut &run.row[run.offset..])?;
        Ok(true)
    }
}

impl Runs {
    pub(super) fn new(store: &Store) -> Self {
        let rows = Rows { store: store.clone(), disk: None, next: 0, spent: Vec::new() };
        Self { runs: BinaryHeap::new(), rows, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The earliest time.
    #[inline]
    pub(super) fn next(&self) -> Option<i64> {
        self.runs.peek().map(|run| run.first.0)
    }

    /// Takes out the earliest entry.
    pub(super) fn pop<T>(
        &mut self,
        read: impl FnOnce(Entry<'_>) -> Result<T, BoxError>,
    ) -> Result<Option<T>, BoxError> {
        self.len = self.len.saturating_sub(1);
        self.rows.pop(&mut self.runs, |_, entry, _| read(entry))
    }

    pub(super) fn begin(&mut self) -> NewRun<'_> {
        let (first_row, row_bytes) = (self.rows.next, self.rows.store.at_most(ROW_BYTES, 1024));
        NewRun { runs: self, first_row, row_bytes, unwritten: Vec::new() }
    }

    /// For a checkpoint that holds the whole table.
    pub(super) fn copy_to(&mut self, log: &mut Log) -> Outcome {
        let mut copy = |mut bytes: &[u8]| -> Outcome {
            while !bytes.is_empty() {
                log.add_encoded(read_entry(&mut bytes)?.1)?;
            }
            Ok(())
        };
        let mut bytes = Vec::new();
        for run in &self.runs {
            copy(&run.row[run.offset..])?;
            for row in run.later_rows.clone() {
                self.rows.read(row, &mut bytes)?;
                copy(&bytes)?;
            }
        }
        Ok(())
    }

    fn join_shorter_half(&mut self) -> Outcome {
        let mut shorter = take(&mut self.runs).into_vec();
        shorter.sort_unstable_by_key(|run| run.later_rows.end - run.later_rows.start);
        self.runs = shorter.split_off(MOST_RUNS / 2).into();
        let (mut shorter, mut run) = (BinaryHeap::from(shorter), self.begin());
        while let Some((position, entry)) = run.runs.rows.pop(&mut shorter, |at, _, bytes| Ok((at, bytes.to_vec())))? {
            run.runs.len -= 1;
            run.add(position, |to| {
                to.extend_from_slice(&entry);
                Ok(())
            })?;
        }
        run.finish()
    }
}

/// A run that is being written, in order.
pub(super) struct NewRun<'r> {
    runs: &'r mut Runs,
    first_row: u128,
    row_bytes: usize,
    unwritten: Vec<Vec<u8>>,
}

impl NewRun<'_> {
    /// `write` appends one entry.
    pub(super) fn add(&mut self, (time, order): Position, write: impl FnOnce(&mut Vec<u8>) -> Outcome) -> Outcome {
        let row = self.row()?;
        row.extend_from_slice(&(u128::from(time as u64) << 64 | u128::from(order)).to_le_bytes());
        write(row)
    }

    fn row(&mut self) -> Result<&mut Vec<u8>, BoxError> {
        self.runs.len += 1;
        if self.unwritten.last().is_none_or(|row| row.len() >= self.row_bytes) {
            // Rows of large entries are written sooner.
            if self.unwritten.iter().map(Vec::len).sum::<usize>() >= ROWS_AT_ONCE * self.row_bytes {
                self.runs.rows.write(take(&mut self.unwritten))?;
            }
            self.unwritten.push(Vec::with_capacity(self.row_bytes + self.row_bytes / 16));
        }
        let last = self.unwritten.len() - 1;
        Ok(&mut self.unwritten[last])
    }

    pub(super) fn finish(self) -> Outcome {
        let Self { runs, first_row, unwritten, .. } = self;
        runs.rows.write(unwritten)?;
        let mut run = Run { first: (0, 0), row: Vec::new(), offset: 0, later_rows: first_row..runs.rows.next };
        if runs.rows.advance(&mut run)? {
            runs.runs.push(run);
        }
        if runs.runs.len() > MOST_RUNS { runs.join_shorter_half() } else { Ok(()) }
    }
}
