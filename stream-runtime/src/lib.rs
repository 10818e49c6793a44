//! Runs a stream-dsl job: exchange, back-pressure, checkpoints and the cluster, on timely dataflow.
//!
//! `docs/architecture.md` has its layers and its words. This crate is a part of `stream-dsl`, which re-exports what
//! users need; the rest may change in any release.

mod checkpoint;
mod closed_output;
mod cluster;
mod control;
mod environment;
mod error;
mod handle;
mod harness;
mod late;
mod layout;
mod least;
mod metrics;
mod report;
#[cfg(feature = "simulation")]
pub mod simulation;
mod start;
mod stepper;
mod supervisor;
mod task;
mod threads;
mod worker;

pub use checkpoint::inspect_checkpoint;
pub use checkpoint::savepoint::save_latest_checkpoint;
pub use cluster::Cluster;
pub use error::JobError;
pub use handle::{JobHandle, Launch, Monitor};
pub use harness::{Harness, TestInput, TestOutput};
pub use metrics::{
    CheckpointReport, Checkpoints, Condition, Metrics, Overview, Readings, Share, SharedCheckpoint, StageMetrics,
    StateSize, Warning,
};
pub use report::{JobOutcome, JobReport, Phase};
use stream_operators::lock;
