//! A point in time as a field of a record.

mod calendar;
mod parse;
mod times;
mod value;

pub(crate) use self::parse::{DateOrder, ROUNDED};
pub(crate) use self::times::Times;
pub use self::value::{InvalidTimestamp, Timestamp};
pub(crate) use self::value::{SERDE_NAME, reading_file};
