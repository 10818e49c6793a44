//! The source by which a test feeds the piece that it tests.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use stream_operators::{BoxError, ReadStatus, Record, Source, SourceOutput, Split, SplitReader};

use crate::lock;

/// An input of a [`Harness`](super::Harness), to pass to `send` and the other methods that feed it.
pub struct TestInput<T>(pub(super) Arc<Mutex<Queue<T>>>);

pub(super) struct Queue<T> {
    fed: VecDeque<Fed<T>>,
    pub(super) has_ended: bool,
    waker: Option<Waker>,
}

pub(super) enum Fed<T> {
    Record(T, Option<i64>),
    Watermark(i64),
    End,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { fed: VecDeque::new(), has_ended: false, waker: None }
    }
}

impl<T> Clone for TestInput<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for TestInput<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestInput").field("has_ended", &lock(&self.0).has_ended).finish_non_exhaustive()
    }
}

impl<T> TestInput<T> {
    pub(super) fn push(&self, fed: Fed<T>) {
        let mut queue = lock(&self.0);
        queue.has_ended |= matches!(fed, Fed::End);
        queue.fed.push_back(fed);
        queue.waker.iter().for_each(Waker::wake_by_ref);
    }
}

/// An input as a source, and whether that is bounded.
pub(super) struct Feed<T>(pub(super) TestInput<T>, pub(super) Arc<AtomicBool>);

impl<T: Record> Source for Feed<T> {
    type Record = T;
    type Position = ();
    type Reader = Self;

    fn is_bounded(&self) -> bool {
        self.1.load(Relaxed)
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn has_event_time(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<()>>, BoxError> {
        Ok(vec![Split::new("input", ())])
    }

    fn open(&self, _: Split<()>, waker: Waker) -> Result<Self, BoxError> {
        lock(&self.0.0).waker = Some(waker);
        Ok(Self(self.0.clone(), self.1.clone()))
    }
}

impl<T: Record> SplitReader for Feed<T> {
    type Record = T;
    type Position = ();

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        for fed in lock(&self.0.0).fed.drain(..) {
            match fed {
                Fed::Record(record, Some(time)) => out.emit_at(record, time),
                Fed::Record(record, None) => out.emit(record),
                Fed::Watermark(time) => out.watermark(time),
                Fed::End => return Ok(ReadStatus::Ended),
            }
        }
        Ok(ReadStatus::Pending)
    }

    fn position(&self) {}
}
