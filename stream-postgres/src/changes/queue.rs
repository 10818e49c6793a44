//! Hands changes from the thread that fetches them to the job.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::Waker;
use std::time::Duration;

use stream_operators::{BoxError, Rejected, lock};

use super::change::Change;
use super::position::Position;

const MOST_BATCHES: usize = 8;
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Batch<T> {
    pub changes: Vec<Change<T>>,
    pub rejects: Vec<Rejected>,
    /// Of the rows as the server sent them.
    pub bytes: usize,
    /// Just after it.
    pub position: Position,
}

pub(super) struct Queue<T> {
    batches: Mutex<VecDeque<Result<Batch<T>, BoxError>>>,
    has_room: Condvar,
    pub waker: Waker,
    is_caught_up: AtomicBool,
    /// The place in the log that the latest complete checkpoint has.
    pub committed: AtomicU64,
}

impl<T> Queue<T> {
    pub fn new(waker: Waker) -> Self {
        let (batches, has_room, is_caught_up, committed) = Default::default();
        Self { batches, has_room, waker, is_caught_up, committed }
    }

    /// Waits for a moment at most.
    pub fn has_room(&self) -> bool {
        let waited = self.has_room.wait_timeout_while(lock(&self.batches), PAUSE, |all| all.len() >= MOST_BATCHES);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    pub fn push(&self, batch: Result<Batch<T>, BoxError>) {
        lock(&self.batches).push_back(batch);
        self.waker.wake_by_ref();
    }

    pub fn pop(&self) -> Option<Result<Batch<T>, BoxError>> {
        lock(&self.batches).pop_front().inspect(|_| self.has_room.notify_one())
    }

    /// Gives what it was before.
    pub fn set_caught_up(&self, is_caught_up: bool) -> bool {
        let before = self.is_caught_up.swap(is_caught_up, Relaxed);
        if before != is_caught_up {
            self.waker.wake_by_ref();
        }
        before
    }

    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up.load(Relaxed) && lock(&self.batches).is_empty()
    }
}
