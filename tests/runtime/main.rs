//! Jobs on the real runtime, within this process.

mod aggregations;
mod back_pressure;
mod changed_jobs;
mod checkpoints;
mod cluster;
mod failures;
mod loops;
mod many_keys;
mod partitioning;
mod records;
#[cfg(unix)]
mod stored_files;
mod stored_formats;
mod support;
mod unrestorable;

#[path = "../processes/ports.rs"]
mod ports;
