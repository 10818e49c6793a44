//! Matches the names in a header to the fields of a struct.

use serde::{Deserialize, Serialize};

use super::cells::Cell;
use crate::column_names::essence;
use crate::input::Fault;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// A column that matches a field has that field's name. One without a name is not read.
    pub names: Vec<String>,
    /// How many fields have a column.
    pub matched: usize,
    /// The file quotes every cell, so its quotes do not mark a cell as text.
    pub all_quoted: bool,
    /// The row as the file has it. Empty if an option named the columns.
    #[serde(default)]
    pub row: String,
}

impl Header {
    pub fn new(mut names: Vec<String>, fields: &[&str]) -> Self {
        // An exact match wins, so that `id` and `ID` can be two columns.
        let (exact, open): (Vec<&str>, Vec<&str>) = fields.iter().partition(|&field| names.iter().any(|n| n == field));
        let open: Vec<_> = open.into_iter().map(|field| (essence(field), field)).collect();
        for name in names.iter_mut().filter(|name| !exact.contains(&name.as_str())) {
            let wanted = essence(name);
            if let Some((_, field)) = open.iter().find(|(essence, _)| !wanted.is_empty() && *essence == wanted) {
                *name = (*field).to_owned();
            }
        }
        let matched = fields.iter().filter(|&field| names.iter().any(|name| name == field)).count();
        Self { names, matched, all_quoted: false, row: String::new() }
    }

    pub fn from_row(row: &str, cells: &[Cell], fields: &[&str]) -> Self {
        let names = cells.iter().map(|cell| cell.text(row, false).trim().to_owned()).collect();
        let all_quoted = cells.iter().all(|cell| cell.quoted || cell.trimmed(row).is_empty());
        Self { all_quoted, row: row.to_owned(), ..Self::new(names, fields) }
    }

    /// Whether it may be a record with one value that is a field's name by chance: it has a decimal, a date or a time.
    pub fn looks_like_record(&self) -> bool {
        let is_value = |name: &String| {
            let is_mark = |byte| b".,:/-".contains(&byte);
            name.ends_with(|last: char| last.is_ascii_digit())
                && name.bytes().any(is_mark)
                && name.bytes().all(|byte| byte.is_ascii_digit() || is_mark(byte))
        };
        self.matched == 1 && self.names.iter().any(is_value)
    }

    /// Whether this is the header again, as in files that were joined. With one column it may well be a value.
    #[inline]
    pub fn is_repeated_by(&self, row: &str) -> bool {
        row.strip_prefix('\u{feff}').unwrap_or(row) == self.row && self.names.len() > 1
    }

    /// Refuses a value that a map would lose, because the file gives its column no name.
    pub fn check_unnamed(&self, row: &str, cells: &[Cell]) -> Result<(), Fault> {
        let is_lost = |(name, cell): (&String, &Cell)| name.is_empty() && !cell.trimmed(row).is_empty();
        let Some(index) = self.names.iter().zip(cells).position(is_lost).filter(|_| !self.row.is_empty()) else {
            return Ok(());
        };
        let reason = format!(
            "column {} has a value and no name; name it in the header, or add `.skip_lines(1).columns([..])`, \
             where \"\" leaves a column out",
            index + 1
        );
        Err(Fault::Record { at: cells[index].start, reason })
    }

    /// A name that two columns have, among those that are `wanted`.
    pub fn repeated(&self, wanted: impl Fn(&str) -> bool) -> Option<&str> {
        let mut seen = std::collections::HashSet::new();
        self.names.iter().map(String::as_str).find(|name| !name.is_empty() && wanted(name) && !seen.insert(*name))
    }

    /// The columns up to the last that has a name.
    #[inline]
    pub fn width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }
}
