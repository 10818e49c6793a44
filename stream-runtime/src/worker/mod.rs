//! Runs tasks on threads, and carries their mail over timely. It knows no record type.

mod dataflow;
mod envelope;
mod thread;

pub(crate) use thread::{Assignment, run};
