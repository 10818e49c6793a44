//! Runs a piece of a job on the calling thread, with the clock in the test's hands.

mod input;
mod output;
mod piece;
mod rig;

pub use input::TestInput;
pub use output::TestOutput;
pub use rig::Harness;
