//! What a table hands to a checkpoint, and how it gets its entries back.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use super::disk::Stashed;
use super::entry::Entry;
use crate::record::Outcome;

/// What has become of one table of one subtask since its last checkpoint.
pub struct Changes {
    /// The table's tag, which is one of a kind in its operator.
    pub table: String,
    /// Whether these are all its entries, so that earlier checkpoints do not count. No two then have the same time and
    /// key, unless that is empty, and none says that a row has been removed.
    pub is_whole: bool,
    /// Entries with a time below this are gone, both here and in earlier checkpoints. It only falls with `is_whole`.
    pub floor: i64,
    /// The entries, oldest first.
    pub pieces: Vec<Piece>,
}

impl Changes {
    /// A table that is one encoded value.
    pub fn single(table: &str, value: &[u8]) -> Self {
        let mut bytes = Vec::new();
        Entry { group: 0, time: 0, key: &[], value: Some(value) }.write(&mut bytes);
        Self { table: table.to_owned(), is_whole: true, floor: i64::MIN, pieces: vec![Piece::InMemory(bytes)] }
    }
}

/// Whole entries, one after another: a few megabytes of them, unless one is larger.
pub enum Piece {
    /// At hand.
    InMemory(Vec<u8>),
    /// Put aside, since memory is short.
    OnDisk(Box<dyn Stashed>),
}

impl Piece {
    /// The entries.
    pub fn read(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::InMemory(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::OnDisk(stashed) => stashed.read().map(Cow::Owned),
        }
    }
}

/// Takes one entry.
pub type Visit<'v> = &'v mut dyn FnMut(Entry<'_>) -> Outcome;

/// The tables that all subtasks of one operator have in a checkpoint. A table that is not there is empty.
pub trait SavedTables {
    /// How many subtasks saved. What one saved is a *part*.
    fn parts(&self) -> usize;

    /// Whether the entries' groups can be trusted. Those of an earlier format are all 0.
    fn has_groups(&self) -> bool;

    /// About how many bytes and entries one table has in all parts, without reading it.
    fn size(&self, table: &str) -> (u64, u64);

    /// Visits the rows of these groups that one part's table has: each once, and none that was replaced or removed.
    /// A small table that was saved whole keeps its order. The visitor's error comes back as it is.
    fn read(&self, part: usize, table: &str, groups: Range<u8>, visit: Visit<'_>) -> Outcome;

    /// Visits up to a thousand entries or so, the same for every caller. They may have been replaced since.
    fn sample(&self, table: &str, visit: Visit<'_>) -> Outcome;
}
