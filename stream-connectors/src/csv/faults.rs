//! Says what is wrong with a row, and the likely cause.

use super::attempts::Failure;
use super::cells::{Cell, IF_QUOTES_ARE_TEXT};
use super::read_cell::Misfit;
use super::row_shape::RowShape;
use super::table::TableReader;
use crate::input::{Fault, excerpt};

impl TableReader {
    /// Empty cells may follow the last column if the header or the first row has them too, and any that `.columns`
    /// leaves out.
    pub(super) fn check_spare_cells(&self, text: &str, width: usize) -> Result<(), Fault> {
        let count = self.cells.len();
        let is_usual = count <= self.names().len() || self.layout.first_width.is_none_or(|first| first == count);
        let is_left_out = self.layout.header.as_ref().is_some_and(|it| it.row.is_empty() && count <= it.names.len());
        let delimiter = self.delimiter_without_quotes();
        let holds_delimiter = |cell: &Cell| delimiter.is_some_and(|it| text[cell.range()].contains(it));
        let (at, hint) = match self.cells.get(width..) {
            None if self.cells.iter().any(holds_delimiter) => (text.len(), format!("; {IF_QUOTES_ARE_TEXT}")),
            None => (text.len(), String::new()),
            Some(_) if is_left_out => return Ok(()),
            Some(spare) if is_usual && spare.iter().all(|cell| cell.trimmed(text).is_empty()) => return Ok(()),
            Some(_) if self.layout.first_width.is_none() && matches!(self.shape, RowShape::AnyNames) => {
                (0, "; if a title stands above the header, add `.skip_lines(count)`".to_owned())
            }
            Some(spare) if self.quoting == Some(false) => {
                (spare[0].start, "; with `.quoting(false)` no cell can hold the delimiter".to_owned())
            }
            Some(spare) => (spare[0].start, "; a cell that holds the delimiter needs quotes".to_owned()),
        };
        let cells = if width == 1 { "cell" } else { "cells" };
        Err(Fault::Record { at, reason: format!("expected {width} {cells}, and the row has {count}{hint}") })
    }

    /// The delimiter, if files that have it are often written without quoting and no option has settled that.
    fn delimiter_without_quotes(&self) -> Option<char> {
        self.layout.delimiter.map(char::from).filter(|it| matches!(it, '\t' | '|') && self.quoting.is_none())
    }

    /// Refuses a row of several lines if its first and last are whole rows too, whose quotes may be inches or speech.
    #[cold]
    pub(super) fn check_joined_lines(&self, text: &str, width: Option<usize>) -> Result<(), Fault> {
        let Some(delimiter) = self.delimiter_without_quotes() else { return Ok(()) };
        let width = width.unwrap_or(self.layout.first_width.unwrap_or(self.cells.len())).max(2);
        let is_row = |line: &str| line.split(delimiter).count() >= width;
        let mut lines = text.split(['\n', '\r']);
        if lines.next().is_some_and(is_row) && lines.next_back().is_some_and(is_row) {
            return Err(Fault::File(format!(
                "a quote in this row takes in the lines below it, which look like rows of their own; \
                 {IF_QUOTES_ARE_TEXT}, and if the cell does hold several lines, `.quoting(true)`"
            )));
        }
        Ok(())
    }

    /// `None` when the fault may lie with what was taken for the header.
    #[cold]
    pub(super) fn describe(&mut self, failure: Failure, text: &str) -> Option<Fault> {
        let Failure { misfit, cell: failed } = failure;
        let is_first_row = self.layout.first_width.is_none();
        if let Misfit::MissingColumn(_) = misfit {
            let complaint = format!(
                "{misfit}; its columns are {:?}; if the file has no header, add `.columns([..])`",
                self.names()
            );
            if is_first_row && matches!(self.shape, RowShape::Fields(_)) {
                self.layout.complaint = Some(complaint);
                return None;
            }
            return Some(Fault::File(complaint));
        }
        let Some(index) = failed else {
            let mut reason = misfit.to_string();
            if matches!(self.shape, RowShape::AnyNames) && reason.ends_with("expected a string") {
                reason +=
                    "; under `flatten` a cell is read as it looks, so quote it or move its field to the outer struct";
            }
            return Some(Fault::Record { at: 0, reason });
        };
        let is_total =
            self.cells.iter().map(|cell| cell.trimmed(text)).find(|cell| !cell.is_empty()).is_some_and(names_total);
        let column = self.names().get(index).map_or((index + 1).to_string(), |name| format!("`{name}`"));
        let cell = &self.cells[index];
        let mut reason = match cell.trimmed(text) {
            "" if is_total => format!("column {column} is empty"),
            "" => format!("column {column} is empty; make its field an `Option` to allow that"),
            value => format!("column {column} holds {:?}: {misfit}", excerpt(value.as_bytes(), 0)),
        };
        if is_total {
            reason += "; if this is a row of totals, remove it or set it aside with `.rejects_to(..)`";
        } else if self.layout.rows_seen == 1 && matches!(self.shape, RowShape::Cells(_)) {
            reason += "; if this line is a header, add `.skip_lines(1)` or read the rows into a struct";
        } else if !cell.trimmed(text).is_empty() && !cell.trimmed(text).contains(|it: char| it.is_ascii_digit()) {
            reason += "; if it means no value, add `.null_words([..])` and give the field an `Option`";
        }
        Some(Fault::Record { at: cell.start - usize::from(cell.quoted), reason })
    }
}

fn names_total(cell: &str) -> bool {
    let is_total =
        |word: &str| ["total", "totals", "subtotal", "sum"].iter().any(|total| word.eq_ignore_ascii_case(total));
    cell.split([' ', ':']).any(is_total)
}

/// As one reject, the lines after a stray quote would take good rows with them.
#[cold]
pub(super) fn fatal_if_several_lines(fault: Fault, text: &str) -> Fault {
    match fault {
        Fault::Record { reason, .. } if text.trim_ascii_end().contains(['\n', '\r']) => Fault::File(format!(
            "a quote in this row takes in the lines below it, so their rows cannot be found: {reason}"
        )),
        fault => fault,
    }
}
