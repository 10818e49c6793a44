//! Says what is wrong with a row, and the likely cause.

use super::read_cell::Misfit;
use super::shape::Shape;
use super::table::TableReader;
use crate::input::{Fault, excerpt};

impl TableReader {
    /// Empty cells may follow the last column if the header or the first row has them too.
    pub(super) fn check_spare_cells(&self, text: &str, width: usize) -> Result<(), Fault> {
        let count = self.cells.len();
        let is_usual = count <= self.names().len() || self.layout.first_width.is_none_or(|first| first == count);
        let (at, hint) = match self.cells.get(width..) {
            None => (text.len(), ""),
            Some(spare) if is_usual && spare.iter().all(|cell| cell.trimmed(text).is_empty()) => return Ok(()),
            Some(_) if self.layout.first_width.is_none() && matches!(self.shape, Shape::AnyNames) => {
                (0, "; if a title stands above the header, add `.skip_lines(count)`")
            }
            Some(spare) => (spare[0].range.start, "; a cell that holds the delimiter needs quotes"),
        };
        let cells = if width == 1 { "cell" } else { "cells" };
        Err(Fault::Record { at, reason: format!("expected {width} {cells}, and the row has {count}{hint}") })
    }

    /// `None` when the fault may lie with what was taken for the header.
    #[cold]
    pub(super) fn describe(&mut self, misfit: Misfit, failed: Option<usize>, text: &str) -> Option<Fault> {
        let is_first_row = self.layout.first_width.is_none();
        if let Misfit::MissingColumn(_) = misfit {
            let complaint = format!("{misfit}; its columns are {:?}", self.names());
            if is_first_row && matches!(self.shape, Shape::Fields(_)) {
                self.layout.complaint = Some(complaint);
                return None;
            }
            return Some(Fault::File(complaint));
        }
        let Some(index) = failed else {
            let mut reason = misfit.to_string();
            if matches!(self.shape, Shape::AnyNames) && reason.ends_with("expected a string") {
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
        } else if self.layout.rows_seen == 1 && matches!(self.shape, Shape::Cells(_)) {
            reason += "; if this line is a header, add `.skip_lines(1)` or read the rows into a struct";
        }
        Some(Fault::Record { at: cell.range.start - usize::from(cell.quoted), reason })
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
