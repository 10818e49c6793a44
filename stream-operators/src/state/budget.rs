//! The memory that all tables of a process share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::disk::Disk;

/// How many bytes the tables of one process may hold in memory, and where the rest goes.
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    pub(super) disk: Box<dyn Disk>,
}

impl Budget {
    /// A budget of `limit` bytes.
    pub fn new(limit: usize, disk: Box<dyn Disk>) -> Self {
        Self { limit, used: AtomicUsize::new(0), disk }
    }

    /// How many bytes are left.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Relaxed))
    }
}
