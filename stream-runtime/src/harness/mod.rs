//! Runs a piece of a job on the calling thread, with the clock in the test's hands.

mod ends;
mod piece;
mod rig;

pub use ends::{TestInput, TestOutput};
pub use rig::Harness;
