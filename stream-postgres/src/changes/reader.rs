//! The readers of the source's two splits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use stream_operators::{BoxError, ReadStatus, Record, SourceOutput, SplitReader, lock, log};

use super::change::Change;
use super::fetcher::fetch;
use super::origin::Origin;
use super::outlet::Outlet;
use super::position::{Position, PostgresPosition};
use super::queue::Queue;

/// How long the end of a job waits for the server to be told of the last checkpoint.
const FAREWELL: Duration = Duration::from_secs(1);
/// The job measures a turn in records, which for wide rows would be much memory downstream.
const TURN_BYTES: usize = 2 << 20;

/// Lets the reader of the table end the other split, which holds event time back.
#[derive(Default)]
pub(super) struct Hold {
    is_released: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

/// A reader of [`PostgresChanges`](crate::PostgresChanges).
pub struct PostgresReader<T> {
    hold: Arc<Hold>,
    /// `None` for the split that holds time back.
    reading: Option<Reading<T>>,
}

impl<T> std::fmt::Debug for PostgresReader<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PostgresReader").finish_non_exhaustive()
    }
}

struct Reading<T> {
    queue: Arc<Queue<T>>,
    position: Position,
    bytes_in_turn: usize,
    is_dropped: Arc<AtomicBool>,
    /// It is disconnected once the thread has ended.
    thread: Receiver<()>,
}

impl<T: Record> PostgresReader<T> {
    pub(super) fn holding(hold: Arc<Hold>, waker: Waker) -> Self {
        *lock(&hold.waker) = Some(waker);
        Self { hold, reading: None }
    }

    pub(super) fn reading(
        hold: Arc<Hold>,
        waker: Waker,
        mut origin: Origin,
        position: Position,
        keeps_rejects: bool,
    ) -> Result<Self, BoxError> {
        let (queue, is_dropped) = (Arc::new(Queue::new(waker)), Arc::new(AtomicBool::new(false)));
        let flag = is_dropped.clone();
        origin.server.patience.has_run_out = Arc::new(move |_| flag.load(Relaxed));
        let (outlet, own_queue) = (Outlet::new(origin, queue.clone(), position.clone(), keeps_rejects), queue.clone());
        let (is_running, thread) = channel();
        std::thread::Builder::new().name("postgres changes".to_owned()).spawn(log::with_own_subscriber(move || {
            if catch_unwind(AssertUnwindSafe(|| fetch(outlet))).is_err() {
                own_queue.push(Err("reading a row has panicked".into()));
            }
            drop(is_running);
        }))?;
        Ok(Self { hold, reading: Some(Reading { queue, position, bytes_in_turn: 0, is_dropped, thread }) })
    }
}

impl<T: Record> SplitReader for PostgresReader<T> {
    type Record = Change<T>;
    type Position = PostgresPosition;

    fn poll(&mut self, out: &mut SourceOutput<Change<T>>) -> Result<ReadStatus, BoxError> {
        let Some(reading) = &mut self.reading else {
            return Ok(if self.hold.is_released.load(Relaxed) { ReadStatus::Ended } else { ReadStatus::Pending });
        };
        let mut status = ReadStatus::Pending;
        if let Some(batch) = reading.queue.pop().transpose()? {
            out.extend(batch.changes);
            batch.rejects.into_iter().try_for_each(|rejected| out.reject(rejected))?;
            (reading.position, status) = (batch.position, ReadStatus::More);
            reading.bytes_in_turn += batch.bytes;
            if reading.bytes_in_turn >= TURN_BYTES {
                (reading.bytes_in_turn, status) = (0, ReadStatus::Pending);
                reading.queue.waker.wake_by_ref();
            }
        }
        if !reading.position.holds_time() && !self.hold.is_released.swap(true, Relaxed) {
            lock(&self.hold.waker).take().into_iter().for_each(Waker::wake);
        }
        Ok(status)
    }

    fn position(&self) -> PostgresPosition {
        PostgresPosition(self.reading.as_ref().map(|reading| reading.position.clone()))
    }

    fn is_caught_up(&self) -> bool {
        self.reading.as_ref().is_none_or(|reading| reading.queue.is_caught_up())
    }

    fn committed(&mut self, PostgresPosition(position): PostgresPosition) -> Result<(), BoxError> {
        if let Some((reading, position)) = self.reading.as_ref().zip(position) {
            reading.queue.committed.fetch_max(position.lsn, Relaxed);
        }
        Ok(())
    }
}

impl<T> Drop for PostgresReader<T> {
    fn drop(&mut self) {
        let Some(reading) = &self.reading else { return };
        // The next attempt may go on from among the first rows.
        self.hold.is_released.store(false, Relaxed);
        reading.is_dropped.store(true, Relaxed);
        let _ = reading.thread.recv_timeout(FAREWELL);
    }
}
