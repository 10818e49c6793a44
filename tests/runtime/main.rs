//! Jobs on the real runtime, within this process.

mod aggregations;
mod back_pressure;
mod changed_jobs;
mod checkpoints;
mod cluster;
mod debug;
mod draining;
mod failures;
mod fencing;
mod loops;
mod many_keys;
mod partitioning;
mod records;
mod samples;
mod segments;
mod sink_hooks;
mod spilling;
mod state_settings;
#[cfg(unix)]
mod stored_files;
mod stored_folders;
mod stored_formats;
#[cfg(unix)]
mod stored_promises;
mod stored_stages;
mod support;
mod unrestorable;

#[path = "../processes/ports.rs"]
mod ports;
