//! Which of a checkpoint's entries one subtask reads, and which it keeps.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::de::{DeserializeOwned, Error};

use super::changes::SavedTables;
use super::entry::{Entry, GROUPS};
use crate::codec::{CodecError, Decoder};
use crate::record::{BoxError, Outcome};
use crate::subtask::{Route, Subtask};

/// Every subtask reads all of a table of up to so many bytes.
const SMALL: u64 = 64 << 10;

/// What all subtasks of an operator saved, offered to one subtask at today's parallelism.
///
/// A subtask past the last owns no key, so it parses everything and keeps nothing.
pub struct Saved<'a> {
    tables: &'a dyn SavedTables,
    /// The time of the restore, by the clock.
    pub(super) now: i64,
    reader: Reader<'a>,
}

/// Decodes entries, and says whose they are.
pub(super) struct Reader<'a> {
    subtask: Subtask,
    /// Whether the other subtasks read only their own groups of this table.
    goes_by_groups: bool,
    ignored_fields: &'a mut BTreeSet<String>,
}

pub(super) type Take<'t> = &'t mut dyn FnMut(Entry<'_>, &mut Reader<'_>) -> Outcome;

impl<'a> Saved<'a> {
    /// Fields that were saved and that today's types do not read go into `ignored_fields`.
    pub fn new(tables: &'a dyn SavedTables, subtask: Subtask, now: i64, ignored: &'a mut BTreeSet<String>) -> Self {
        Self { tables, now, reader: Reader { subtask, goes_by_groups: false, ignored_fields: ignored } }
    }

    /// About how many entries of a table come to this subtask, and how many bytes they have.
    pub(super) fn share_of(&self, table: &str) -> (usize, usize) {
        let ((bytes, entries), subtask) = (self.tables.size(table), self.reader.subtask);
        let share = |all: u64| if subtask.index() < subtask.count() { all as usize / subtask.count() } else { 0 };
        (share(entries), share(bytes))
    }

    /// The first values of a table without keys.
    pub(super) fn values<T: DeserializeOwned>(&mut self, table: &str, most: usize) -> Result<Vec<T>, BoxError> {
        let mut values = Vec::new();
        self.read(table, 0..GROUPS, &|_| true, &mut |entry, reader| {
            if values.len() < most {
                values.push(reader.value(entry)?);
            }
            Ok(())
        })?;
        Ok(values)
    }

    /// Offers the entries of some `parts` that may be of this subtask's keys. `route` finds an entry's route today.
    pub(super) fn keyed(
        &mut self,
        table: &str,
        parts: &dyn Fn(usize) -> bool,
        route: &dyn Fn(Entry<'_>) -> Result<Route, CodecError>,
        take: Take<'_>,
    ) -> Outcome {
        let subtask = self.reader.subtask;
        let mut groups_hold = subtask.count() > 1 && self.tables.has_groups() && self.tables.size(table).0 > SMALL;
        if groups_hold {
            // `Hash` may have changed. All subtasks see the same sample, so they decide alike.
            self.tables.sample(table, &mut |entry| {
                groups_hold &= route(entry).is_ok_and(|route| route.group() == entry.group);
                Ok(())
            })?;
        }
        self.reader.goes_by_groups = groups_hold;
        self.read(table, if groups_hold { groups_of(subtask) } else { 0..GROUPS }, parts, take)
    }

    /// Offers the entries of the parts that fall to this subtask, where any one subtask may have them.
    pub(super) fn unkeyed(&mut self, table: &str, take: Take<'_>) -> Outcome {
        let subtask = self.reader.subtask;
        let is_own = |part| subtask.count() == 1 || part % subtask.count() == subtask.index();
        self.read(table, 0..GROUPS, &is_own, take)
    }

    fn read(&mut self, table: &str, groups: Range<u8>, parts: &dyn Fn(usize) -> bool, take: Take<'_>) -> Outcome {
        for part in (0..self.tables.parts()).filter(|part| parts(*part)) {
            self.tables.read(part, table, groups.clone(), &mut |entry| take(entry, &mut self.reader))?;
        }
        Ok(())
    }
}

/// The groups that hold any of a subtask's keys. It may share the first and the last with its neighbours.
fn groups_of(subtask: Subtask) -> Range<u8> {
    let scaled = |index: usize| index * usize::from(GROUPS);
    let (first, end) =
        (scaled(subtask.index()) / subtask.count(), scaled(subtask.index() + 1).div_ceil(subtask.count()));
    first as u8..end as u8
}

impl Reader<'_> {
    #[inline]
    pub(super) fn decode<T: DeserializeOwned>(&mut self, bytes: &[u8]) -> Result<T, CodecError> {
        let mut decoder = Decoder::new(bytes);
        let value = decoder.read()?;
        let mut ignored = decoder.into_ignored_fields();
        if !ignored.is_empty() {
            self.ignored_fields.append(&mut ignored);
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn value<T: DeserializeOwned>(&mut self, entry: Entry<'_>) -> Result<T, CodecError> {
        self.decode(entry.value.unwrap_or_default())
    }

    pub(super) fn keeps_any(&self) -> bool {
        self.subtask.index() < self.subtask.count()
    }

    /// Whether this subtask keeps an entry, whose key has this route today.
    #[inline]
    pub(super) fn keeps(&self, entry: Entry<'_>, route: Route) -> Result<bool, CodecError> {
        if self.goes_by_groups && route.group() != entry.group {
            return Err(CodecError::custom(
                "the `Hash` of a few of its keys has changed, so their subtasks would not find them; run the job once \
                 with `--parallelism 1`, which reads all",
            ));
        }
        Ok(route.among(self.subtask.count()) as usize == self.subtask.index())
    }
}

pub(super) fn keys_collide() -> BoxError {
    CodecError::custom("two saved keys are now equal, so one's state would be lost").into()
}
