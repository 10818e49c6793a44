//! Reads a row again, when its type has shown that it wants a cell in another way.
//!
//! A type reads a cell only once, and under `flatten` it does not say beforehand what it wants. So `NA` and `1.10` are
//! first offered as text. What is learnt from a refusal is kept, so that later rows need one attempt.

use std::mem::take;

use serde::de::DeserializeOwned;

use super::cells::Cell;
use super::read_cell::{Misfit, Style};
use super::read_row::Row;
use super::untyped::{boolean, starts_as_number};

/// When one row has refused text in this many columns, the rest are taken to be alike. That keeps its time linear.
const MOST_NEW_COLUMNS: usize = 64;

pub(super) struct Failure {
    pub misfit: Misfit,
    /// The cell that was being read.
    pub cell: Option<usize>,
}

/// A row that has been cut into cells.
#[derive(Clone, Copy)]
pub(super) struct CutRow<'a> {
    pub text: &'a str,
    pub cells: &'a [Cell],
    pub names: &'a [String],
}

impl CutRow<'_> {
    #[inline(always)]
    pub fn read<T: DeserializeOwned>(self, style: &mut Style) -> Result<T, Failure> {
        match self.attempt(style) {
            Err(failure) => self.read_again(style, failure),
            record => record,
        }
    }

    #[inline(always)]
    fn attempt<T: DeserializeOwned>(self, style: &Style) -> Result<T, Failure> {
        let mut row = Row::new(self.text, self.cells, self.names, style);
        T::deserialize(&mut row).map_err(|misfit| Failure { misfit, cell: row.failed })
    }

    #[cold]
    #[inline(never)]
    fn read_again<T: DeserializeOwned>(self, style: &mut Style, failure: Failure) -> Result<T, Failure> {
        let has_earlier_lessons = style.columns_without_text.contains(&true);
        let mut result = self.learn_from(style, failure);
        // The variants of an enum may want one column in different ways.
        if result.is_err() && has_earlier_lessons {
            style.columns_without_text.clear();
            result = self.attempt(style).or_else(|failure| self.learn_from(style, failure));
        }
        // An untagged enum does not say which cell it refuses.
        result.or_else(|failure| {
            let learnt = take(&mut style.columns_without_text);
            let is_learnt = |index| learnt.get(index) == Some(&true);
            let cells = self.cells.iter().enumerate();
            style.columns_without_text =
                cells.map(|(index, cell)| is_learnt(index) || self.looks_typed(cell)).collect();
            let result = self.attempt(style).or_else(|failure| self.learn_from(style, failure));
            style.columns_without_text = learnt;
            result.map_err(|_| failure)
        })
    }

    /// Tries again for as long as each failure teaches something.
    fn learn_from<T: DeserializeOwned>(self, style: &mut Style, mut failure: Failure) -> Result<T, Failure> {
        let mut new_columns = 0;
        loop {
            let has_learnt = match &failure.misfit {
                Misfit::NullWord(unreadable) => style.null_words.learn(**unreadable),
                Misfit::Text(refused) => {
                    new_columns += 1;
                    // Text is lent from the row, so its address tells its cell.
                    let at = refused.address.wrapping_sub(self.text.as_ptr().addr());
                    self.learn_columns(style, |cell| cell.range().contains(&at) || new_columns == MOST_NEW_COLUMNS)
                }
                _ => false,
            };
            if !has_learnt {
                return Err(failure);
            }
            match self.attempt(style) {
                Err(next) => failure = next,
                record => return record,
            }
        }
    }

    /// Returns whether any of the `refused` cells can now be offered in a new way.
    fn learn_columns(self, style: &mut Style, refused: impl Fn(&Cell) -> bool) -> bool {
        let Style { columns_without_text: columns, null_words, .. } = style;
        columns.resize(columns.len().max(self.cells.len()), false);
        let mut has_learnt = false;
        for (cell, is_known) in self.cells.iter().zip(columns).filter(|(cell, _)| refused(cell)) {
            if self.looks_typed(cell) || null_words.usual(cell.trimmed(self.text)).is_some() {
                has_learnt |= !std::mem::replace(is_known, true);
            }
        }
        has_learnt
    }

    fn looks_typed(self, cell: &Cell) -> bool {
        let text = cell.trimmed(self.text);
        starts_as_number(text) || boolean(text).is_some()
    }
}
