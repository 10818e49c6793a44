//! How the threads of a connection reach their attempt.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);

/// Hears a message from a process, or why its connection has broken. Any thread may call it.
pub(crate) type Listener = Arc<dyn Fn(usize, Result<Vec<u8>, String>) + Send + Sync>;

pub(super) struct Watch {
    pub(super) hear: Listener,
    is_over: Mutex<bool>,
    ended: Condvar,
}

impl Watch {
    pub(super) fn new(hear: Listener) -> Self {
        Self { hear, is_over: Mutex::new(false), ended: Condvar::new() }
    }

    pub(super) fn end(&self) {
        *lock(&self.is_over) = true;
        self.ended.notify_all();
    }

    /// Returns whether the attempt is over.
    pub(super) fn wait(&self, timeout: Duration) -> bool {
        let waited = self.ended.wait_timeout_while(lock(&self.is_over), timeout, |is_over| !*is_over);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Reports a loss until the attempt is over, as control passes over one that comes before the start.
    pub(super) fn report_loss(&self, process: usize, reason: &str) {
        loop {
            (self.hear)(process, Err(reason.to_owned()));
            if self.wait(HEARTBEAT) {
                return;
            }
        }
    }
}
