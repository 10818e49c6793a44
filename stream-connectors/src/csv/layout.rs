//! What is known of the table in a CSV file, such as its delimiter and its header.

use serde::{Deserialize, Serialize};

use super::header::Header;
use crate::input::InCell;

/// How far down a file its header may stand.
pub(super) const MOST_LINES_ABOVE: usize = 100;

/// What the start of a file has shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableLayout {
    pub(super) lines_to_skip: usize,
    /// Counts up to `MOST_LINES_ABOVE`.
    pub(super) rows_seen: usize,
    pub(super) delimiter: Option<u8>,
    /// Whether an option or a `sep=` line gave the delimiter.
    pub(super) delimiter_is_stated: bool,
    pub(super) header: Option<Header>,
    /// The number of cells in the first good row.
    pub(super) first_width: Option<usize>,
    /// What to report if no better header turns up.
    pub(super) complaint: Option<String>,
    /// The rows that have been passed over, for as long as a header may still turn up below them.
    #[serde(default)]
    pub(super) rows_above: Vec<String>,
    /// How far the last row that could not be read has got, if its quotes count.
    #[serde(default)]
    pub(super) unreadable_row: Option<InCell>,
}

impl TableLayout {
    /// Whether no later row can be the header.
    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        self.rows_seen == MOST_LINES_ABOVE && self.first_width.is_some()
    }
}
