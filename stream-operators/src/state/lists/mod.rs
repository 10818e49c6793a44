//! Lists of records within a key's value. The earlier records of a long one go to a table of chunks, so that adding a
//! record neither saves the whole list again nor needs it in memory.

mod by_time;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budget::{SPILLS, Store};
use super::tables::Tables;
use super::values::Values;
use crate::codec::Annotated;
use crate::record::{BoxError, Key, Outcome, Record};
use crate::subtask::Route;
use crate::weight::heap_of;

const CHUNK_RECORDS: usize = 512;
/// Where memory is short, a chunk of large records has fewer.
const CHUNK_BYTES: usize = 256 << 10;

/// The latest records, and where the earlier ones are. A copy shares its chunks with the original.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct List<T>(Annotated<VecDeque<T>, Option<Box<Chunks>>>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Chunks(VecDeque<Chunk>);

/// A chunk's number. In a list that is in time order, also its first and its last time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Chunk(u64, i64, i64);

impl<T> Default for List<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(records: Vec<T>) -> Self {
        Self(Annotated::bare(records.into()))
    }
}

impl<T> List<T> {
    #[inline]
    pub(crate) fn push(&mut self, record: T) {
        self.0.value.push_back(record);
    }

    #[inline]
    pub(crate) fn has_chunks(&self) -> bool {
        self.0.annotation.is_some()
    }

    /// Adds a later list. If that has chunks, [`Shelf::prepare_to_append`] must come first.
    pub(crate) fn append(&mut self, Self(mut later): Self) {
        if let Some(chunks) = later.annotation {
            debug_assert!(self.0.value.is_empty(), "records would change their order");
            self.0.annotation.get_or_insert_default().0.extend(chunks.0);
        }
        self.0.value.append(&mut later.value);
    }

    fn chunks(&self) -> impl ExactSizeIterator<Item = &Chunk> {
        self.0.annotation.as_ref().map(|chunks| chunks.0.iter()).unwrap_or_default()
    }
}

/// The chunks of the lists of all keys.
pub struct Shelf<K, T> {
    chunks: Values<(K, u64), VecDeque<T>>,
    next_number: u64,
    chunk_records: usize,
}

#[cold]
fn missing_chunk() -> BoxError {
    "a part of its state is missing: a list names a chunk that is not there".into()
}

impl<K: Key, T: Record> Shelf<K, T> {
    pub(crate) fn new(tag: &'static str, store: &Store) -> Self {
        let chunks = Values::routed_by(tag, store, |(key, _): &(K, u64)| Route::of(key));
        Self { chunks, next_number: 0, chunk_records: store.at_most(CHUNK_RECORDS, 1024).max(2) }
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.chunks.declare(tables, &mut |(_, number), _| {
            self.next_number = self.next_number.max(number.saturating_add(1));
            Ok(())
        })
    }

    /// See [`Store::is_short`].
    pub(crate) fn is_short(&self) -> bool {
        self.chunks.store().is_short()
    }

    /// To be called once a list has grown.
    #[inline]
    pub(crate) fn tidy(&mut self, key: &K, list: &mut List<T>) -> Outcome {
        if self.is_full(list) { self.shelve(key, list, |_| 0) } else { Ok(()) }
    }

    #[inline]
    fn is_full(&self, list: &List<T>) -> bool {
        let latest = &list.0.value;
        if !(SPILLS && self.chunks.store().is_short()) {
            return latest.len() >= self.chunk_records && self.chunks.is_encoded();
        }
        // The latest records go to disk and back with their key, so they are few. So are the chunks, which grow.
        latest.len() >= self.chunk_records.min(8 + 8 * list.chunks().len())
            || (latest.len().is_power_of_two() && latest.len() * latest.back().map_or(0, heap_of) >= CHUNK_BYTES)
    }

    /// Moves all the latest records to chunks.
    #[inline(never)]
    fn shelve(&mut self, key: &K, List(list): &mut List<T>, time_of: fn(&T) -> i64) -> Outcome {
        let mut latest = std::mem::take(&mut list.value);
        while !latest.is_empty() {
            let records = latest.drain(..self.chunk_records.min(latest.len())).collect();
            list.annotation.get_or_insert_default().0.push_back(self.add_chunk(key, records, time_of)?);
        }
        Ok(())
    }

    fn add_chunk(&mut self, key: &K, records: VecDeque<T>, time_of: fn(&T) -> i64) -> Result<Chunk, BoxError> {
        let chunk = Chunk(self.next_number, records.front().map_or(0, time_of), records.back().map_or(0, time_of));
        self.next_number += 1;
        let place = self.chunks.open(std::borrow::Cow::Owned((key.clone(), chunk.0)))?;
        self.chunks.at(place).1 = records;
        Ok(chunk)
    }

    fn place_of(&mut self, key: &K, Chunk(number, ..): Chunk) -> Result<usize, BoxError> {
        self.chunks.find(&(key.clone(), number))?.ok_or_else(missing_chunk)
    }

    fn read(&mut self, key: &K, Chunk(number, ..): Chunk) -> Result<&VecDeque<T>, BoxError> {
        self.chunks.get(&(key.clone(), number))?.ok_or_else(missing_chunk)
    }

    fn remove(&mut self, key: &K, chunk: Chunk) -> Result<VecDeque<T>, BoxError> {
        let place = self.place_of(key, chunk)?;
        let records = self.chunks.remove(place)?;
        self.chunks.shrink();
        Ok(records)
    }

    pub(crate) fn prepare_to_append(&mut self, key: &K, earlier: &mut List<T>, later: &List<T>) -> Outcome {
        if later.has_chunks() { self.shelve(key, earlier, |_| 0) } else { Ok(()) }
    }

    pub(crate) fn discard(&mut self, key: &K, list: List<T>) -> Outcome {
        list.chunks().try_for_each(|chunk| self.remove(key, *chunk).map(drop))
    }

    pub(crate) fn for_each(&mut self, key: &K, list: &List<T>, mut visit: impl FnMut(&T)) -> Outcome {
        for chunk in list.chunks() {
            self.read(key, *chunk)?.iter().for_each(&mut visit);
        }
        list.0.value.iter().for_each(visit);
        Ok(())
    }

    /// Hands over the records, some at a time. Its chunks go, unless the list is a copy.
    pub(crate) fn unpack(
        &mut self,
        key: &K,
        list: List<T>,
        is_copy: bool,
        give: &mut dyn FnMut(VecDeque<T>) -> Outcome,
    ) -> Outcome {
        for chunk in list.chunks() {
            give(if is_copy { self.read(key, *chunk)?.clone() } else { self.remove(key, *chunk)? })?;
        }
        give(list.0.value)
    }

    /// Like [`unpack`](Self::unpack), with all records at once.
    #[inline]
    pub(crate) fn gather(&mut self, key: &K, list: List<T>, is_copy: bool) -> Result<Vec<T>, BoxError> {
        if !list.has_chunks() {
            return Ok(list.0.value.into());
        }
        let mut all = Vec::new();
        self.unpack(key, list, is_copy, &mut |records| {
            all.extend(records);
            Ok(())
        })?;
        Ok(all)
    }

    /// Moves all of a list's records back into it, and lends them.
    #[inline]
    pub(crate) fn take_back<'l>(&mut self, key: &K, list: &'l mut List<T>) -> Result<&'l mut VecDeque<T>, BoxError> {
        if list.has_chunks() {
            *list = self.gather(key, std::mem::take(list), false)?.into();
        }
        Ok(&mut list.0.value)
    }
}
