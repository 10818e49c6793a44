//! What an attempt starts from.

mod ends;
mod outputs;
mod prepare;
mod resume;
mod state;

pub(crate) use prepare::{Preparation, from_parts, release_outputs};
pub(crate) use state::{SourceState, Start};
