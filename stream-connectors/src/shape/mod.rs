//! What a record's type is made of, for connectors whose other side has typed columns.

mod probe;
mod sample;
mod types;

pub use types::{Field, Shape};
