//! The first rows of an operator's tables, which show at little cost whether its state still parses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use stream_operators::operator::Outcome;
use stream_operators::state::{SavedTables, Visit};

use super::contents::Table;
use super::resolve::resolve;
use super::tables::StoredTables;

/// Of each table, in all parts together.
const ROWS: u64 = 1024;

pub(crate) struct Sample<'a> {
    tables: StoredTables<'a>,
    rows_left: RefCell<HashMap<String, u64>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the sample is complete")]
struct Enough;

impl<'a> Sample<'a> {
    pub(crate) fn of(tables: StoredTables<'a>) -> Self {
        Self { tables, rows_left: RefCell::default() }
    }
}

/// The newest extents, which have about so many rows. Nothing that is left out replaces a row of theirs.
fn newest(table: &Table, rows: u64) -> Table {
    let (mut base, mut changes, mut found) = (Vec::new(), Vec::new(), 0);
    for (from, to) in [(&table.changes, &mut changes), (&table.base, &mut base)] {
        for extent in from.iter().rev() {
            if found >= rows {
                break;
            }
            found += extent.entries.saturating_sub(extent.removals);
            to.push(extent.clone());
        }
        to.reverse();
    }
    Table { name: table.name.clone(), floor: table.floor, base, changes }
}

impl SavedTables for Sample<'_> {
    fn parts(&self) -> usize {
        self.tables.parts()
    }

    fn has_groups(&self) -> bool {
        self.tables.has_groups()
    }

    fn size(&self, table: &str) -> (u64, u64) {
        self.tables.size(table)
    }

    fn read(&self, part: usize, table: &str, groups: Range<u8>, visit: Visit<'_>) -> Outcome {
        let Some(table) = self.tables.in_part(part, table) else { return Ok(()) };
        let mut left = self.rows_left.borrow().get(&table.name).copied().unwrap_or(ROWS);
        let outcome = resolve(self.tables.segments, &newest(table, left), groups, &mut |entry| {
            if entry.value.is_none() {
                return Ok(());
            }
            left = left.checked_sub(1).ok_or(Enough)?;
            visit(entry)
        });
        self.rows_left.borrow_mut().insert(table.name.clone(), left);
        outcome.or_else(|error| if error.is::<Enough>() { Ok(()) } else { Err(error) })
    }

    fn sample(&self, table: &str, visit: Visit<'_>) -> Outcome {
        self.tables.sample(table, visit)
    }
}
