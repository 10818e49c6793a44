//! What happens to records in a stream-dsl job: batches, operators, the state store and windows.
//!
//! This crate knows no graphs, workers or I/O. It is a part of `stream-dsl`, which re-exports what users need;
//! the rest may change in any release.

#[cfg(feature = "async")]
pub mod async_map;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod batch;
pub mod broadcast;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod codec;
pub mod context;
pub mod counters;
pub mod emitter;
mod job_view;
pub mod keyed;
mod late;
mod lock;
pub mod log;
pub mod lookup;
pub mod measures;
mod millis;
mod mismatch;
pub mod note;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod operator;
pub mod pattern;
pub mod record;
pub mod reducers;
mod selector;
pub mod sink;
pub mod source;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod state;
pub mod stateless;
mod subtask;
pub mod time;
mod url;
mod weight;
pub mod window;

pub use context::OutputTag;
pub use lock::lock;
pub use millis::Millis;
pub use mismatch::StateMismatch;
pub use record::{BoxError, Key, Record};
pub use sink::{OutputClosed, Promise, ResumedFrom, Sink, SinkWriter};
pub use source::{ReadStatus, Rejected, Source, SourceExt, SourceOutput, Split, SplitReader};
pub use subtask::Subtask;
pub use url::is_url;
