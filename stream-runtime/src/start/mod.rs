//! What an attempt starts from.

mod ends;
mod prepare;
mod resume;
mod state;

pub(crate) use prepare::{from_parts, prepare, release_outputs};
pub(crate) use state::{SourceState, Start};
