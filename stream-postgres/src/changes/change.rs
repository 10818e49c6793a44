//! The record that the source gives.

use serde::{Deserialize, Serialize};
use stream_connectors::Timestamp;

/// What has happened to one row of a table, from [`postgres_changes`](crate::postgres_changes).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change<T> {
    /// The row as it was, for an update or a delete.
    pub before: Option<T>,
    /// The row as it is now, unless it is gone.
    pub after: Option<T>,
    /// What has happened.
    pub kind: ChangeKind,
    /// When its transaction committed. For a row that already existed, when the job began to read the table.
    pub time: Timestamp,
}

/// What a [`Change`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The row was already there. It has only `after`.
    Existing,
    /// It has only `after`.
    Insert,
    /// It has `before` and `after`.
    Update,
    /// It has only `before`.
    Delete,
    /// All rows are gone. It has neither.
    Truncate,
}
