//! What a writer can see of the job that runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Lets a writer that waits for its output find out when to give up. A clone sees the same attempt.
#[derive(Clone, Debug, Default)]
pub struct JobView {
    has_checkpoints: bool,
    is_stopping: Arc<AtomicBool>,
    is_over: Arc<AtomicBool>,
}

impl JobView {
    /// Whether the job has a checkpoint folder.
    pub fn has_checkpoints(&self) -> bool {
        self.has_checkpoints
    }

    /// Whether the job has been told to stop, and waits for its sinks.
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Whether the attempt has ended or failed, so that nothing a writer does still counts.
    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// For the runtime: sets [`has_checkpoints`](Self::has_checkpoints).
    #[must_use]
    pub fn with_checkpoints(self, has_checkpoints: bool) -> Self {
        Self { has_checkpoints, ..self }
    }

    /// For the runtime: sets [`is_stopping`](Self::is_stopping).
    pub fn note_stopping(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    /// For the runtime: sets [`is_over`](Self::is_over).
    pub fn note_over(&self) {
        self.is_over.store(true, Relaxed);
    }
}
