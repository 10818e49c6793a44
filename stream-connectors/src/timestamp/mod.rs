//! A point in time as a field of a record.
//!
//! `times` gives a text to `numbers`, to the user's `format`s or to our `spellings`. The last two find what a clock
//! showed, which `zone` turns into a point in time. The calendar and the reading of each part are jiff's.

mod arithmetic;
mod format;
mod numbers;
mod spellings;
mod times;
mod usual;
mod value;
mod zone;

pub(crate) use self::numbers::ROUNDED;
pub(crate) use self::spellings::DateOrder;
pub(crate) use self::times::{Times, reading_file};
pub(crate) use self::value::SERDE_NAME;
pub use self::value::{InvalidTimestamp, Timestamp};
pub(crate) use self::zone::utc_clock;
