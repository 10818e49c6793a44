//! The numbers of each stage. Workers write them to `gauges` once per batch, and a `sampler` adds the times.

mod gauges;
mod readings;
mod sampler;

pub(crate) use gauges::{Gauge, Gauges, Marker};
pub use readings::{CheckpointReport, Metrics, Readings, StageMetrics};
pub(crate) use sampler::Sampler;
