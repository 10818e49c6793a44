//! The entries that one table has for the next checkpoint.

use std::mem::take;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::budget::Store;
use super::changes::{Changes, Piece};
use super::entry::{write_head, write_number};
use super::tables::Saving;
use crate::codec::{CodecError, StateWriter, from_bytes, to_bytes};
use crate::record::{Key, Outcome};
use crate::subtask::Route;

const PIECE_BYTES: usize = 4 << 20;

/// Writes an [`Entry`](super::Entry) from typed values.
#[derive(Default)]
pub(super) struct Pen(StateWriter);

pub(super) type Written = Result<(), CodecError>;

impl Pen {
    #[inline]
    pub(super) fn keyed<K: Key, V>(&mut self, route: Route, time: i64, key: &K, value: &V) -> Written
    where
        V: Serialize + DeserializeOwned,
    {
        write_head(route.group(), time, self.0.bytes());
        self.sized(0, |writer| writer.write_key(key))?;
        self.sized(1, |writer| writer.write_value::<V>(value))
    }

    pub(super) fn removal<K: Key>(&mut self, route: Route, time: i64, key: &K) -> Written {
        write_head(route.group(), time, self.0.bytes());
        self.sized(0, |writer| writer.write_key(key))?;
        self.0.bytes().push(0);
        Ok(())
    }

    /// An entry without a key, whose value is read as an `R`.
    #[inline]
    pub(super) fn unkeyed<R: DeserializeOwned>(&mut self, route: Route, time: i64, value: &impl Serialize) -> Written {
        write_head(route.group(), time, self.0.bytes());
        self.0.bytes().push(0);
        self.sized(1, |writer| writer.write_value::<R>(value))
    }

    /// Puts the length of what is written, plus `extra`, before it. One byte is mostly enough.
    #[inline]
    fn sized(&mut self, extra: usize, write: impl FnOnce(&mut StateWriter) -> Written) -> Written {
        let start = self.0.bytes().len();
        self.0.bytes().push(0);
        write(&mut self.0)?;
        let bytes = self.0.bytes();
        match bytes.len() - start - 1 + extra {
            short @ ..0x80 => bytes[start] = short as u8,
            long => insert_length(long, start, bytes),
        }
        Ok(())
    }
}

fn insert_length(length: usize, at: usize, bytes: &mut Vec<u8>) {
    let end = bytes.len();
    write_number(length as u64, bytes);
    let (mut number, size) = ([0; 10], bytes.len() - end);
    number[..size].copy_from_slice(&bytes[end..]);
    bytes.truncate(end + size - 1);
    bytes.copy_within(at + 1..end, at + size);
    bytes[at..at + size].copy_from_slice(&number[..size]);
}

pub(super) struct Log {
    tag: &'static str,
    store: Store,
    /// Holds the entries after the last piece.
    pen: Box<Pen>,
    pieces: Vec<Piece>,
    piece_bytes: usize,
    entries: usize,
    /// What its pieces in memory have taken from the budget. They are gone by the next checkpoint.
    held: usize,
    /// Whether there is a checkpoint that these entries build on. Without one, the table notes no changes.
    pub(super) is_kept: bool,
}

impl Log {
    pub(super) fn new(tag: &'static str, store: &Store) -> Self {
        let (pen, piece_bytes) = (Box::default(), store.at_most(PIECE_BYTES, 32));
        Self { tag, store: store.clone(), pen, pieces: Vec::new(), piece_bytes, entries: 0, held: 0, is_kept: false }
    }

    pub(super) fn tag(&self) -> &'static str {
        self.tag
    }

    #[inline]
    pub(super) fn add(&mut self, write: impl FnOnce(&mut Pen) -> Written) -> Outcome {
        write(&mut self.pen)?;
        self.count_entry()
    }

    pub(super) fn add_encoded(&mut self, entry: &[u8]) -> Outcome {
        self.pen.0.bytes().extend_from_slice(entry);
        self.count_entry()
    }

    /// Appends an entry to bytes for the disk. The log keeps it too if `write` says that it has changed.
    pub(super) fn spill(
        &mut self,
        to: &mut Vec<u8>,
        write: impl FnOnce(&mut Pen) -> Result<bool, CodecError>,
    ) -> Outcome {
        let start = self.pen.0.bytes().len();
        let has_changed = write(&mut self.pen)?;
        to.extend_from_slice(&self.pen.0.bytes()[start..]);
        if has_changed && self.is_kept {
            return self.count_entry();
        }
        self.pen.0.bytes().truncate(start);
        Ok(())
    }

    #[inline]
    fn count_entry(&mut self) -> Outcome {
        self.entries += 1;
        if self.pen.0.bytes().len() < self.piece_bytes { Ok(()) } else { self.cut_piece() }
    }

    fn cut_piece(&mut self) -> Outcome {
        let bytes = self.pen.0.bytes();
        match &self.store.budget {
            Some(budget) if !budget.hold_piece(bytes.len()) => {
                self.pieces.push(Piece::OnDisk(budget.disk.stash(bytes)?));
                bytes.clear();
            }
            _ => {
                self.held += bytes.len();
                let next = Vec::with_capacity(self.piece_bytes + self.piece_bytes / 16);
                self.pieces.push(Piece::InMemory(std::mem::replace(bytes, next)));
            }
        }
        Ok(())
    }

    /// The next checkpoint will hold the whole table.
    pub(super) fn abandon(&mut self) {
        (self.is_kept, self.entries, *self.pen.0.bytes()) = (false, 0, Vec::new());
        self.pieces.clear();
    }

    /// Decodes a key that comes back from disk. Checkpoints tell rows apart by the bytes of their keys, so if it would
    /// now be written differently, as a `HashSet` is, the last one cannot be built on.
    pub(super) fn returning_key<K: Key>(&mut self, bytes: &[u8]) -> Result<K, CodecError> {
        let key = from_bytes(bytes)?;
        if self.is_kept && to_bytes(&key)? != bytes {
            self.abandon();
        }
        Ok(key)
    }

    /// Keys that spill again and again must not fill the disk between two checkpoints.
    pub(super) fn limit_to(&mut self, live_entries: usize) {
        if self.entries > 2 * live_entries {
            self.abandon();
        }
    }

    /// Whether it would be no dearer to save all of a table that is in memory than its changes.
    pub(super) fn outweighs(&self, changed: usize, live_entries: usize) -> bool {
        2 * (self.entries + changed) >= live_entries
    }

    /// Returns whether the table must now add all its entries, and not only those that have changed.
    pub(super) fn begin_checkpoint(&mut self, saving: Saving, prefers_whole: bool) -> bool {
        self.release();
        if saving.is_whole || prefers_whole || !self.is_kept {
            self.abandon();
        }
        !self.is_kept
    }

    pub(super) fn end_checkpoint(&mut self, saving: Saving, floor: i64) -> Changes {
        let (mut pieces, rest) = (take(&mut self.pieces), take(self.pen.0.bytes()));
        if !rest.is_empty() {
            pieces.push(Piece::InMemory(rest));
        }
        let is_whole = !self.is_kept;
        (self.is_kept, self.entries, *self.pen) = (saving.has_sequel, 0, Pen::default());
        Changes { table: self.tag.to_owned(), is_whole, floor, pieces }
    }

    fn release(&mut self) {
        let held = take(&mut self.held);
        self.store.budget.iter().for_each(|budget| budget.release_pieces(held));
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.release();
    }
}
