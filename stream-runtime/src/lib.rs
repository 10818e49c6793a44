//! Runs a stream-dsl job: exchange, back-pressure, checkpoints and the cluster, on timely dataflow.
//!
//! Only `worker` and `cluster` name timely; `task` runs without threads, which is how the test harness drives it. This
//! crate is a part of `stream-dsl`, which re-exports what users need; the rest may change in any release.

mod checkpoint;
mod closed_output;
mod cluster;
mod error;
mod handle;
mod harness;
mod late;
mod layout;
mod metrics;
mod report;
mod start;
mod supervisor;
mod task;
mod worker;

pub use cluster::Cluster;
pub use error::JobError;
pub use handle::{JobHandle, Launch, Monitor};
pub use harness::{Harness, TestInput, TestOutput};
pub use metrics::{Metrics, Readings, StageMetrics};
pub use report::{CheckpointReport, JobOutcome, JobReport, Phase};

/// Locks a mutex whose value is sound even if another thread panicked while it held it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
