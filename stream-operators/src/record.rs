//! What may travel through a job.

use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Any error. `?` converts to it, and so does `"text".into()`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call that fails the job when it fails.
pub type Outcome = Result<(), BoxError>;

/// A value that can travel between stages and be kept in state.
///
/// Every type that is `Clone + Send + Serialize + DeserializeOwned + 'static` is a record, so every job that compiles
/// can be checkpointed and spread over a cluster.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a record",
    label = "a record is `Clone + Send + Serialize + DeserializeOwned + 'static`",
    note = "for a type of your own, add `#[derive(Clone, serde::Serialize, serde::Deserialize)]`"
)]
pub trait Record: Clone + Send + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Serialize + DeserializeOwned + 'static> Record for T {}

/// A [`Record`] that is also `Hash + Eq`, so that records can be grouped by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "a key is a record that is also `Hash + Eq`",
    note = "for a type of your own, add `#[derive(Hash, PartialEq, Eq)]`; round a float to an integer"
)]
pub trait Key: Record + Hash + Eq {}

#[diagnostic::do_not_recommend]
impl<K: Record + Hash + Eq> Key for K {}

/// A record of one of two connected streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the stream that `connect` was called on.
    Left(L),
    /// From the stream that was passed to `connect`, or from a loop's feedback.
    Right(R),
}
