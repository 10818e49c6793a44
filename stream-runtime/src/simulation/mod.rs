//! Runs control and tasks on one thread, in an order and with faults that a seed decides.
//!
//! `tests/simulation` makes the jobs, and compares their results with a plain model's.

mod disk;
mod run;
mod storage;

pub use run::{Ending, Fault, Simulation};
