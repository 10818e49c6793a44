//! Follows the quotes of a row that is too long to be kept, to tell whether its line end is the end of the row.

use serde::{Deserialize, Serialize};

use super::cells::is_padding;

pub(super) const QUOTE_IS_OPEN: &str = "a quote is still open, so the next row cannot be found (if quotes are plain \
                                        text in this file, add `.quoting(false)`)";

/// Where in a cell the text so far has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum InCell {
    Start,
    Bare,
    Quoted,
    /// The quote closes the cell, unless another follows.
    AfterQuote,
}

impl InCell {
    /// Unlike [`scan`](super::cells::scan), it takes text that is cut anywhere.
    pub fn after(self, text: &[u8], delimiters: &[u8]) -> Self {
        text.iter().fold(self, |place, &byte| match place {
            Self::Quoted if byte == b'"' => Self::AfterQuote,
            Self::Quoted => Self::Quoted,
            Self::Start | Self::AfterQuote if byte == b'"' => Self::Quoted,
            _ if delimiters.contains(&byte) => Self::Start,
            Self::Start if is_padding(byte) => Self::Start,
            _ => Self::Bare,
        })
    }
}
