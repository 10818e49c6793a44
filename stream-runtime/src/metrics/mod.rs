//! The numbers of each stage. Workers write them to `gauges` once per batch, and a `sampler` adds the times. Processes
//! send each other their `share`, and an `overview` puts those together.

mod gauges;
mod overview;
mod readings;
mod sampler;
mod share;
mod warnings;

pub(crate) use gauges::{Gauge, Gauges, Marker};
pub(crate) use overview::SLOW_CHECKPOINT;
pub use overview::{Condition, Overview};
pub use readings::{CheckpointReport, Metrics, Readings, StageMetrics};
pub(crate) use sampler::Sampler;
pub use share::{Checkpoints, Share, SharedCheckpoint, StateSize};
pub use warnings::Warning;
pub(crate) use warnings::{Cause, Warnings};
