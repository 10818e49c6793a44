//! What must hold of each parser for any input. The seeded tests and the fuzzers in `fuzz/` both call these checks.

mod case;
pub mod codec;
pub mod csv;
pub mod lines;
pub mod reading;

pub use case::{REPEAT, SEED_LENGTH};
