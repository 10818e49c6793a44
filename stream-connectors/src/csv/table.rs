//! The state of a CSV file that is being read.

use super::cells::{Cell, DELIMITERS, scan, split};
use super::delimiter::only_delimiter;
use super::layout::TableLayout;
use super::row_shape::RowShape;
use crate::input::Fault;

/// The part of the work that is the same for every type of record.
#[derive(Clone, Debug)]
pub(super) struct TableReader {
    pub shape: RowShape,
    pub layout: TableLayout,
    pub cells: Vec<Cell>,
    /// What `.quoting(..)` says.
    pub quoting: Option<bool>,
    pub in_quotes: bool,
    /// Whether a line has ended inside quotes since the last row was cut.
    pub spans_lines: bool,
}

impl TableReader {
    pub fn fields(&self) -> &'static [&'static str] {
        if let RowShape::Fields(fields) = self.shape { fields } else { &[] }
    }

    #[inline]
    pub fn names(&self) -> &[String] {
        self.layout.header.as_ref().map_or(&[], |header| &header.names)
    }

    /// What may separate the cells of the next row.
    #[inline]
    pub fn delimiters(&self) -> &[u8] {
        match (&self.layout.delimiter, self.shape) {
            (Some(delimiter), _) => std::slice::from_ref(delimiter),
            (None, RowShape::Cells(Some(1))) => b",",
            (None, _) => DELIMITERS,
        }
    }

    #[inline]
    pub fn has_quoting(&self) -> bool {
        self.quoting != Some(false)
    }

    #[inline]
    pub fn ends_in_quotes(&self, line: &[u8], starts_in_quotes: bool) -> bool {
        self.has_quoting() && scan(line, starts_in_quotes, self.delimiters(), |_| {})
    }

    /// Fills `cells`. The first row that has a delimiter shows which one the file uses.
    #[inline(always)]
    pub fn split(&mut self, text: &str, width: Option<usize>) -> Result<(), Fault> {
        if self.layout.delimiter.is_none() && !matches!(self.shape, RowShape::Cells(Some(1))) {
            // The last columns may have no names.
            let widths = [width.unwrap_or(0), self.names().len()];
            self.layout.delimiter = only_delimiter(text, self.has_quoting(), &widths)?;
        }
        split(text, self.layout.delimiter.unwrap_or(b','), self.has_quoting(), &mut self.cells)
    }
}
