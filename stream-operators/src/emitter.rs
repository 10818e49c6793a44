//! Gathers what a closure emits into batches.

use std::cell::Cell;
use std::fmt;
use std::mem::{replace, take};

use crate::batch::{AnyBatch, BATCH_SIZE, Batch};
use crate::operator::{Outcome, Output};
use crate::record::{BoxError, Record};

/// The batches that an operator is filling during one call.
pub(crate) struct Buffers<U> {
    main: Batch<U>,
    side: Vec<(&'static str, AnyBatch)>,
    pub(crate) failure: Option<BoxError>,
    pub(crate) missed_timestamp: Cell<bool>,
}

impl<U: Record> Buffers<U> {
    pub(crate) fn new(capacity: usize) -> Self {
        let main = Batch::for_about(capacity.min(BATCH_SIZE));
        Self { main, side: Vec::new(), failure: None, missed_timestamp: false.into() }
    }

    /// An emitter whose records carry `time`.
    #[inline]
    pub(crate) fn at<'a>(&'a mut self, time: i64, out: &'a mut dyn Output) -> Emitter<'a, U> {
        Emitter { buffers: self, out, time }
    }

    /// Fails if the closure has asked for that.
    #[inline]
    pub(crate) fn check(&mut self) -> Outcome {
        if self.missed_timestamp.get() {
            return Err(missing_timestamp());
        }
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub(crate) fn finish(mut self, out: &mut dyn Output) -> Outcome {
        self.check()?;
        out.records(take(&mut self.main).erase());
        for (tag, batch) in self.side {
            out.side_records(tag, batch);
        }
        Ok(())
    }
}

#[cold]
pub(crate) fn missing_timestamp() -> BoxError {
    "a record has no timestamp; put a `watermarks` stage on every input above this stage".into()
}

#[cold]
pub(crate) fn end_of_time() -> BoxError {
    "a timestamp is the end of time, which is too far from 1970 for a window or any stage that waits for it; the results \
     of a count window or `global()` have no time, so add a `watermarks` stage after one"
        .into()
}

/// Takes the records that a `flat_map_into` closure makes.
pub struct Emitter<'a, U> {
    pub(crate) buffers: &'a mut Buffers<U>,
    pub(crate) out: &'a mut dyn Output,
    pub(crate) time: i64,
}

impl<U> fmt::Debug for Emitter<'_, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").finish_non_exhaustive()
    }
}

impl<U: Record> Emitter<'_, U> {
    /// Sends a record on.
    #[inline]
    pub fn emit(&mut self, record: U) {
        self.push(record);
    }

    /// Sends every record of an iterator on.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = U>) {
        // The iterator may be endless, so stop when the job has.
        records.into_iter().all(|record| self.push(record));
    }

    /// Returns whether the job still wants records.
    #[inline]
    fn push(&mut self, record: U) -> bool {
        self.buffers.main.push(record, self.time);
        self.buffers.main.records.len() < BATCH_SIZE || self.send_full()
    }

    #[inline(never)]
    fn send_full(&mut self) -> bool {
        self.out.records(replace(&mut self.buffers.main, Batch::with_capacity(BATCH_SIZE)).erase());
        !self.out.halted()
    }

    pub(crate) fn emit_to<S: Record>(&mut self, tag: &'static str, record: S) {
        let side = &mut self.buffers.side;
        let index = side.iter().position(|(name, _)| *name == tag).unwrap_or_else(|| {
            side.push((tag, Batch::<S>::default().erase()));
            side.len() - 1
        });
        match side[index].1.typed_mut() {
            Ok(batch) => batch.push(record, self.time),
            Err(error) => self.buffers.failure = Some(format!("the side output {tag:?} has two types: {error}").into()),
        }
        if side[index].1.len() >= BATCH_SIZE {
            self.out.side_records(tag, side.swap_remove(index).1);
        }
    }
}
