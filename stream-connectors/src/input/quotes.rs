//! Follows the quotes of CSV without cutting cells, to tell whether a line end is the end of a row.
//!
//! A reader that starts in the middle of a file cannot guess that, since it could not take its records back. The text
//! just before it usually settles the matter. If not, it follows the quotes from the nearest place that is known.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use memchr::memchr;
use serde::{Deserialize, Serialize};

use crate::lock;

/// So much text before a place may show whether it is inside quotes.
const TELLING_BYTES: u64 = 2048;
const READ_BYTES: u64 = 64 * 1024;
/// Readers of one file stay close together, and one that falls behind still knows its own place.
const MOST_MARKS: usize = 4096;

/// Where in a cell the text so far has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum InCell {
    Start,
    Bare,
    Quoted,
    /// The quote closes the cell, unless another follows.
    AfterQuote,
}

pub(crate) fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

impl InCell {
    /// It takes text that is cut anywhere.
    pub fn after(mut self, mut text: &[u8], delimiters: &[u8]) -> Self {
        while let Some(quote) = memchr(b'"', text) {
            self = match self.after_plain(&text[..quote], delimiters) {
                Self::Quoted => Self::AfterQuote,
                Self::Start | Self::AfterQuote => Self::Quoted,
                Self::Bare => Self::Bare,
            };
            text = &text[quote + 1..];
        }
        self.after_plain(text, delimiters)
    }

    fn after_plain(self, text: &[u8], delimiters: &[u8]) -> Self {
        if self == Self::Quoted || text.is_empty() {
            return self;
        }
        let ends_cell = |byte: u8| delimiters.contains(&byte) || matches!(byte, b'\n' | b'\r');
        let last = text.iter().rfind(|byte| ends_cell(**byte) || !is_padding(**byte));
        if last.map_or(self == Self::Start, |last| ends_cell(*last)) { Self::Start } else { Self::Bare }
    }

    /// Where this text ends, if that is the same wherever it starts.
    fn shown_by(text: &[u8], delimiter: u8) -> Option<Self> {
        let end = Self::Quoted.after(text, &[delimiter]);
        let agrees = |start: Self| start.after(text, &[delimiter]) == end;
        [Self::Start, Self::Bare, Self::AfterQuote].into_iter().all(agrees).then_some(end)
    }
}

/// How the rows of a file run on below its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct QuotedRows {
    /// The start of a row. Titles above it may have stray quotes.
    pub from: u64,
    pub delimiter: u8,
}

/// Places in one file, with where in a cell they are. Its readers share them, so each byte is followed once.
#[derive(Debug, Default)]
pub(super) struct Marks {
    places: Mutex<BTreeMap<u64, InCell>>,
    /// For stripes that go through the file one after another.
    keeps_all: bool,
}

impl Marks {
    pub fn keeping_all() -> Self {
        Self { keeps_all: true, ..Self::default() }
    }

    pub fn add(&self, offset: u64, place: InCell) {
        let mut marks = lock(&self.places);
        if marks.len() == MOST_MARKS && !self.keeps_all {
            marks.pop_first();
        }
        marks.insert(offset, place);
    }

    /// Where in a cell the text is at `offset`. `read` fills a buffer from an offset. Marks are left `every` so often.
    pub fn place_at(
        &self,
        offset: u64,
        rows: QuotedRows,
        every: u64,
        mut read: impl FnMut(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<InCell> {
        let nearest = lock(&self.places).range(..=offset).next_back().map(|(at, place)| (*at, *place));
        let (mut at, mut place) = nearest.unwrap_or((rows.from, InCell::Start));
        if offset > at + TELLING_BYTES {
            let mut before = [0; TELLING_BYTES as usize];
            read(offset - TELLING_BYTES, &mut before)?;
            if let Some(place) = InCell::shown_by(&before, rows.delimiter) {
                self.add(offset, place);
                return Ok(place);
            }
        }
        let mut buffer = vec![0; offset.saturating_sub(at).min(READ_BYTES) as usize];
        while at < offset {
            let end = (at + 1).next_multiple_of(every).min(offset).min(at + READ_BYTES);
            let text = &mut buffer[..(end - at) as usize];
            read(at, text)?;
            (at, place) = (end, place.after(text, &[rows.delimiter]));
            if at.is_multiple_of(every) {
                self.add(at, place);
            }
        }
        Ok(place)
    }
}

/// The marks of the files that a source has open.
#[derive(Clone, Debug, Default)]
pub(super) struct AllMarks(Arc<Mutex<HashMap<FileKey, Weak<Marks>>>>);

/// A path, a checksum of the file, and how it is read.
type FileKey = (PathBuf, u32, QuotedRows);

impl AllMarks {
    pub fn of(&self, path: &Path, checksum: u32, rows: QuotedRows) -> Arc<Marks> {
        let mut all = lock(&self.0);
        all.retain(|_, marks| marks.strong_count() > 0);
        let known = all.entry((path.to_owned(), checksum, rows)).or_default();
        known.upgrade().unwrap_or_else(|| {
            let marks = Arc::default();
            *known = Arc::downgrade(&marks);
            marks
        })
    }
}
