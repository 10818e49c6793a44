//! What a checkpoint keeps of a text: how far it has been read, and how its lines end.

use memchr::{memchr, memchr2};
use serde::{Deserialize, Serialize};

/// How much of a text has been turned into records.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct TextProgress {
    pub bytes: u64,
    pub lines: u64,
    /// The CRC-32 of those bytes.
    pub checksum: u32,
    pub after: After,
    /// `None` until the text has shown it.
    #[serde(default)]
    pub line_end: Option<LineEnd>,
}

/// What ends the lines of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum LineEnd {
    /// LF, with any CR before it. A CR elsewhere is text, as in the output of a progress bar.
    Feed,
    /// Also a CR alone.
    #[default]
    Either,
}

impl LineEnd {
    /// CR ends the lines of a text that has no LF within so many bytes of its first CR.
    pub const SHOWN_WITHIN: usize = 64 * 1024;

    /// What the start of a text shows, if it is long enough for that.
    pub fn shown_by(start: &[u8]) -> Option<Self> {
        let first_return = memchr(b'\r', start).unwrap_or(start.len());
        let telling = &start[..start.len().min(first_return + Self::SHOWN_WITHIN)];
        match memchr(b'\n', telling) {
            Some(_) => Some(Self::Feed),
            None => (telling.len() == first_return + Self::SHOWN_WITHIN).then_some(Self::Either),
        }
    }

    #[inline]
    pub fn find(self, text: &[u8]) -> Option<usize> {
        if self == Self::Feed { memchr(b'\n', text) } else { memchr2(b'\n', b'\r', text) }
    }
}

impl TextProgress {
    /// The start of a further range, whose checksum goes on from this one's.
    pub fn carried_over(self) -> Self {
        Self { checksum: self.checksum, line_end: self.line_end, ..Self::default() }
    }

    /// The same, for a text whose line end is known beforehand.
    pub fn ending_lines_at(self, line_end: Option<LineEnd>) -> Self {
        Self { line_end: line_end.or(self.line_end), ..self }
    }
}

/// What came last, which decides what the next bytes mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum After {
    #[default]
    LineEnd,
    /// The line went out without waiting to see whether LF follows.
    CarriageReturn,
    /// The text ended there, but a file can grow before a job resumes.
    UnendedLine,
    /// The rest of the line is to be dropped.
    StartOfLongLine,
}

impl After {
    pub fn line_end(byte: u8) -> Self {
        if byte == b'\r' { Self::CarriageReturn } else { Self::LineEnd }
    }
}
