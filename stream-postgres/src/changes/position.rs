//! How far a table has been read.
//!
//! A snapshot does not outlive its connection. So the first rows are read in the order of a key, and a run that goes on
//! in the middle takes the rest from a new snapshot. Each range of keys then has its own place in the log, and a change
//! to one of its rows counts only from there on: the snapshot already shows the earlier ones.

use serde::{Deserialize, Serialize};
use stream_connectors::Timestamp;
use stream_operators::BoxError;

/// A place in the server's log.
pub(super) type Lsn = u64;

/// The position of one of the two splits of [`PostgresChanges`](crate::PostgresChanges). The second has none: it only
/// holds event time back during the first rows, which come in no order of time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostgresPosition(pub(super) Option<Position>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub table_oid: u32,
    pub slot: String,
    /// Whether the slot ends with its connection.
    pub is_temporary: bool,
    /// Without checkpoints nothing will be read again.
    pub acknowledges_at_once: bool,
    /// All transactions that committed before it have been read. It is 0 until the slot exists.
    pub lsn: Lsn,
    /// The commit of a transaction that has been read in part, and how many of its changes.
    pub partial: Option<(Lsn, u64)>,
    /// Until the log has been read as far as their last snapshot.
    pub first_rows: Option<FirstRows>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FirstRows {
    pub key: Vec<KeyColumn>,
    pub time: Timestamp,
    /// In the order of their keys, and so of their snapshots.
    pub ranges: Vec<KeyRange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyRange {
    pub snapshot: Lsn,
    /// Its greatest key, unless it goes to the end of the table.
    pub last: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyColumn {
    pub name: String,
    pub order: Order,
}

/// An order that both we and the server can work out, which a collation's is not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Order {
    Integer,
    Uuid,
    /// By the bytes of the value's text. NULL counts as empty.
    Text,
}

pub(super) type Key = Vec<KeyPart>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum KeyPart {
    Integer(i64),
    Text(String),
}

impl Position {
    pub fn is_fresh(&self) -> bool {
        self.lsn == 0
    }

    pub fn holds_time(&self) -> bool {
        self.is_fresh() || self.first_rows.is_some()
    }

    pub fn has_all_first_rows(&self) -> bool {
        let is_whole = |rows: &FirstRows| rows.ranges.last().is_some_and(|range| range.last.is_none());
        !self.is_fresh() && self.first_rows.as_ref().is_none_or(is_whole)
    }

    /// All first rows have been read, and the log up to here.
    pub fn advance(&mut self, lsn: Lsn) {
        self.lsn = self.lsn.max(lsn);
        self.first_rows.take_if(|rows| rows.ranges.iter().all(|range| range.snapshot <= self.lsn));
    }
}

impl FirstRows {
    /// Whether the snapshot that had this key was taken after the commit.
    pub fn already_show(&self, key: &Key, commit: Lsn) -> bool {
        let range = self.ranges.iter().find(|range| range.last.as_ref().is_none_or(|last| key <= last));
        range.is_some_and(|range| commit < range.snapshot)
    }
}

pub(super) fn parse_lsn(text: &str) -> Result<Lsn, BoxError> {
    let (high, low) = text.split_once('/').ok_or_else(|| format!("{text:?} is no place in PostgreSQL's log"))?;
    Ok(Lsn::from_str_radix(high, 16)? << 32 | Lsn::from_str_radix(low, 16)?)
}

pub(super) fn show_lsn(lsn: Lsn) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
