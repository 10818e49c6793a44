//! Records in bulk: typed inside an operator, behind a trait object between operators.

use std::any::{Any, TypeId, type_name};
use std::mem::needs_drop;

use crate::codec::{CodecError, Decoder, Encoder};
use crate::record::{BoxError, Record};
use crate::weight::has_small_blocks;

/// How many records make a full batch.
pub const BATCH_SIZE: usize = 1024;
/// The timestamp of a record that has none.
pub const NO_TIME: i64 = i64::MIN;

/// A capacity for so many records. It comes in few sizes, as an allocator sets pages aside for each.
#[inline]
pub(crate) fn room_for(records: usize) -> usize {
    if records == 0 { 0 } else { records.next_power_of_two() }
}

/// Records with their timestamps beside them.
#[derive(Clone)]
pub struct Batch<T> {
    /// The records, in order.
    pub records: Vec<T>,
    /// One timestamp per record, or empty when no record has one.
    pub times: Vec<i64>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { records: Vec::new(), times: Vec::new() }
    }
}

impl<T: Record> Batch<T> {
    /// An empty batch with room for `capacity` records.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { records: Vec::with_capacity(capacity), times: Vec::new() }
    }

    /// The same with some more room.
    pub(crate) fn for_about(records: usize) -> Self {
        Self::with_capacity(room_for(records))
    }

    /// Adds a record.
    #[inline(always)]
    pub fn push(&mut self, record: T, time: i64) {
        if time != NO_TIME || !self.times.is_empty() {
            if self.times.is_empty() {
                // A `Vec` of records with no size, such as `()`, claims room for `usize::MAX`.
                let capacity = if size_of::<T>() == 0 { 0 } else { self.records.capacity() };
                self.times = untimed_so_far(self.records.len(), capacity);
            }
            self.times.push(time);
        }
        self.records.push(record);
    }

    /// Each record with its timestamp.
    #[inline]
    pub fn into_timed(self) -> impl Iterator<Item = (T, i64)> {
        let mut times = self.times.into_iter();
        self.records.into_iter().map(move |record| (record, times.next().unwrap_or(NO_TIME)))
    }

    /// Hides the record type.
    pub fn erase(self) -> AnyBatch {
        AnyBatch(Box::new(self))
    }
}

#[cold]
fn untimed_so_far(records: usize, capacity: usize) -> Vec<i64> {
    let mut times = Vec::with_capacity(capacity);
    times.resize(records, NO_TIME);
    times
}

/// Up to so many parts, a pass for each that copies plain data beats one pass that pushes here and there.
const FEW_PARTS: usize = 4;

/// Where `target` stands in `targets`, found without a branch. `room` is as long as they are.
fn indices_of<'a>(target: u32, targets: &[u32], room: &'a mut [u32]) -> &'a [u32] {
    let mut found = 0;
    for (index, other) in (0..).zip(targets) {
        room[found] = index;
        found += usize::from(*other == target);
    }
    &room[..found]
}

/// A [`Batch`] of some record type.
pub struct AnyBatch(Box<dyn Erased>);

impl AnyBatch {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One timestamp for each record, or none if no record has one.
    pub fn times(&self) -> &[i64] {
        self.0.times()
    }

    /// Takes away the records from `index` on.
    #[must_use]
    pub fn split_off(&mut self, index: usize) -> Self {
        self.0.split_off(index)
    }

    /// The type of the records.
    pub fn record_type(&self) -> RecordType {
        self.0.record_type()
    }

    /// The records, if they are of type `T`.
    pub fn records<T: Record>(&self) -> Option<&[T]> {
        (&*self.0 as &dyn Any).downcast_ref::<Batch<T>>().map(|batch| &*batch.records)
    }

    /// Whether the records seem to own small blocks of memory, which are slow to free on another thread.
    pub fn has_small_blocks(&self) -> bool {
        self.0.has_small_blocks()
    }

    /// The batch with its type.
    pub fn typed<T: Record>(self) -> Result<Batch<T>, BoxError> {
        let found = self.record_type();
        (self.0 as Box<dyn Any>).downcast().map(|batch| *batch).map_err(|_| wrong_type(found.name, type_name::<T>()))
    }

    /// The batch with its type, borrowed.
    pub fn typed_mut<T: Record>(&mut self) -> Result<&mut Batch<T>, BoxError> {
        let found = self.record_type();
        (&mut *self.0 as &mut dyn Any).downcast_mut().ok_or_else(|| wrong_type(found.name, type_name::<T>()))
    }

    /// Appends record `i` to `parts[targets[i]]`, creating missing parts with room for `capacity` records.
    pub fn scatter(self, targets: &[u32], parts: &mut [Option<AnyBatch>], capacity: usize) -> Result<(), BoxError> {
        self.0.scatter(targets, parts, capacity)
    }

    /// Writes the batch so that [`RecordType::decode`] reads it back.
    pub fn encode(&self, encoder: &mut Encoder) -> Result<(), CodecError> {
        self.0.encode(encoder)
    }
}

impl Clone for AnyBatch {
    fn clone(&self) -> Self {
        self.0.duplicate()
    }
}

#[cold]
fn wrong_type(found: &str, expected: &str) -> BoxError {
    format!("got records of type `{found}` where `{expected}` is expected").into()
}

trait Erased: Any + Send {
    fn len(&self) -> usize;
    fn times(&self) -> &[i64];
    fn split_off(&mut self, index: usize) -> AnyBatch;
    fn record_type(&self) -> RecordType;
    fn duplicate(&self) -> AnyBatch;
    fn has_small_blocks(&self) -> bool;
    fn scatter(
        self: Box<Self>,
        targets: &[u32],
        parts: &mut [Option<AnyBatch>],
        capacity: usize,
    ) -> Result<(), BoxError>;
    fn encode(&self, encoder: &mut Encoder) -> Result<(), CodecError>;
}

impl<T: Record> Erased for Batch<T> {
    fn len(&self) -> usize {
        self.records.len()
    }

    fn times(&self) -> &[i64] {
        &self.times
    }

    fn split_off(&mut self, index: usize) -> AnyBatch {
        let times = self.times.split_off(index.min(self.times.len()));
        Self { records: self.records.split_off(index), times }.erase()
    }

    fn record_type(&self) -> RecordType {
        RecordType::of::<T>()
    }

    fn duplicate(&self) -> AnyBatch {
        self.clone().erase()
    }

    fn has_small_blocks(&self) -> bool {
        if const { needs_drop::<T>() } { has_small_blocks(&self.records) } else { false }
    }

    fn scatter(
        self: Box<Self>,
        targets: &[u32],
        parts: &mut [Option<AnyBatch>],
        capacity: usize,
    ) -> Result<(), BoxError> {
        let mut typed = Vec::with_capacity(parts.len());
        for part in parts {
            typed.push(part.get_or_insert_with(|| Self::with_capacity(capacity).erase()).typed_mut::<T>()?);
        }
        let is_timed = !self.times.is_empty();
        let are_alike = typed.iter().all(|part| part.times.len() == if is_timed { part.records.len() } else { 0 });
        if is_timed {
            typed.iter_mut().for_each(|part| part.times.reserve(capacity.saturating_sub(part.times.len())));
        }
        if are_alike && const { !needs_drop::<T>() } && typed.len() <= FEW_PARTS {
            let mut indices = vec![0; targets.len()];
            for (part, target) in typed.into_iter().zip(0..) {
                let indices = indices_of(target, targets, &mut indices);
                part.records.extend(indices.iter().map(|&index| self.records[index as usize].clone()));
                if is_timed {
                    part.times.extend(indices.iter().map(|&index| self.times[index as usize]));
                }
            }
        } else if are_alike && !is_timed {
            for (record, &target) in self.records.into_iter().zip(targets) {
                typed[target as usize].records.push(record);
            }
        } else if are_alike {
            for ((record, time), &target) in self.records.into_iter().zip(self.times).zip(targets) {
                let part = &mut *typed[target as usize];
                part.records.push(record);
                part.times.push(time);
            }
        } else {
            for ((record, time), &target) in self.into_timed().zip(targets) {
                typed[target as usize].push(record, time);
            }
        }
        Ok(())
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<(), CodecError> {
        encoder.write(&self.records)?;
        encoder.write(&self.times)
    }
}

/// A record type as a value.
#[derive(Clone, Copy, Debug)]
pub struct RecordType {
    /// The name as Rust prints it.
    pub name: &'static str,
    /// Tells two types apart.
    pub id: TypeId,
    /// Reads what [`AnyBatch::encode`] wrote.
    pub decode: fn(&mut Decoder<'_>) -> Result<AnyBatch, CodecError>,
}

impl RecordType {
    /// Describes `T`.
    pub fn of<T: Record>() -> Self {
        Self {
            name: type_name::<T>(),
            id: TypeId::of::<T>(),
            decode: |decoder| Ok(Batch::<T> { records: decoder.read_at_any_depth()?, times: decoder.read()? }.erase()),
        }
    }
}
