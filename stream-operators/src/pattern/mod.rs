//! Finds sequences among each key's records.
//!
//! Each record that fits the first step starts an *attempt*. An attempt has a *link* for each partial match: a record
//! and the link before it. So partial matches share their beginnings, and all attempts share one copy of each record.

mod attempt;
mod matcher;
mod members;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod steps;

pub use matcher::{MOST_STEPS, matches};
pub use members::{MOST_MEMBERS, Many, Maybe, Member, Members, Nothing, One, StepKind, Taken};
pub use steps::{Contiguity, Pattern, Skip, Step};
