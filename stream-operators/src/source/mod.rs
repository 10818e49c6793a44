//! How records come into a job.

mod contract;
mod erased;
mod then;
mod tracker;

pub use contract::{Polled, ReadStatus, Rejected, Source, SourceOutput, Split, SplitFacts, SplitReader, StripeFacts};
pub use erased::{AnyReader, AnySource, StoredSplit};
pub use then::{SourceExt, Then};
pub use tracker::{Changes, Tracker};
