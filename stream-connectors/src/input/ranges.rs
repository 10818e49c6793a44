//! Deals one file out to several readers, each of which takes every nth block of it.
//!
//! They move through the file side by side. With one half each, the first half of a file in time order would hold back
//! every window of the second, and state would grow with the file.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use memchr::memchr_iter;
use serde::{Deserialize, Serialize};
use stream_operators::source::StripeFacts;

use super::quotes::{InCell, Marks, QuotedRows};
use super::text_progress::LineEnd;
use crate::storage::Stored;

/// A shorter block would not repay a reader of its own.
const SHORTEST_BLOCK: u64 = 64 * 1024;
const LONGEST_BLOCK: u64 = 1024 * 1024;
/// Blocks wait in memory to be put back in order, and a checkpoint waits for those that have been begun.
const LINES_IN_BLOCK: u64 = 2048;

/// Whole lines of a file. Offsets count decoded bytes after any byte order mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Range {
    pub start: u64,
    /// `None` for the last range, which takes in whatever the file has grown by.
    pub end: Option<u64>,
}

impl Range {
    pub const WHOLE: Self = Self { start: 0, end: None };
}

/// One reader's blocks of a file of plain UTF-8. A line belongs to the block that has the line end before it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stripe {
    /// Where the text starts in the file.
    text_start: u64,
    /// The text's length when it was dealt out. Nothing beyond that moves a cut.
    length: u64,
    pub block_length: u64,
    pub index: u64,
    pub count: u64,
    #[serde(default)]
    pub line_end: LineEnd,
    /// For CSV, where a line end inside quotes does not end a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<QuotedRows>,
}

impl Stripe {
    /// At most `readers` stripes, or none if the text is not worth cutting.
    pub fn deal(file: &mut Stored, text_start: u64, length: u64, readers: usize) -> io::Result<Vec<Self>> {
        let count = (length / SHORTEST_BLOCK).min(readers as u64);
        if count < 2 {
            return Ok(Vec::new());
        }
        let mut sample = Vec::new();
        file.take(2 * SHORTEST_BLOCK).read_to_end(&mut sample)?;
        let Some(line_end) = LineEnd::shown_by(&sample) else { return Ok(Vec::new()) };
        let lines = memchr_iter(b'\n', &sample).count().max(memchr_iter(b'\r', &sample).count()) as u64;
        let fitting = (sample.len() as u64 * LINES_IN_BLOCK / lines.max(1)).clamp(SHORTEST_BLOCK, LONGEST_BLOCK);
        let block_length = length.div_ceil(count).min(fitting);
        Ok((0..count)
            .map(|index| Self { text_start, length, block_length, index, count, line_end, rows: None })
            .collect())
    }

    /// The block of the range that starts here.
    pub fn block_at(&self, start: u64) -> u64 {
        start.saturating_sub(1) / self.block_length
    }

    pub fn facts(&self, file: String, start: u64) -> StripeFacts {
        StripeFacts { file, index: self.index as usize, count: self.count as usize, block: self.block_at(start) }
    }

    /// The stripe's first range, or the one that follows `previous`.
    pub fn range_after(&self, previous: Option<Range>, file: &mut Stored, marks: &Marks) -> io::Result<Option<Range>> {
        if let Some(Range { end: Some(end), .. }) = previous.filter(|_| self.rows.is_some()) {
            marks.add(end, InCell::Start);
        }
        let first = previous.map_or(self.index, |range| self.block_at(range.start) + self.count);
        for block in (first..self.length.div_ceil(self.block_length)).step_by(self.count as usize) {
            let (from, to) = (block * self.block_length, (block + 1) * self.block_length);
            let start = if block == 0 { Some(0) } else { self.line_start(file, from, to, marks)? };
            if let Some(start) = start {
                return Ok(Some(Range { start, end: self.line_start(file, to, self.length, marks)? }));
            }
        }
        Ok(None)
    }

    /// The start of the last range that any stripe has, or the end of the head if there is only one.
    pub fn last_cut(&self, file: &mut Stored, marks: &Marks) -> io::Result<u64> {
        for block in (1..self.length.div_ceil(self.block_length)).rev() {
            let from = block * self.block_length;
            if let Some(start) = self.line_start(file, from, from + self.block_length, marks)? {
                return Ok(start);
            }
        }
        Ok(self.rows.map_or(0, |rows| rows.from))
    }

    pub fn seek(&self, file: &mut Stored, offset: u64) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.text_start + offset)).map(drop)
    }

    /// The start of the first line whose predecessor's last byte is in `from..to`.
    fn line_start(&self, file: &mut Stored, from: u64, to: u64, marks: &Marks) -> io::Result<Option<u64>> {
        if from >= self.length {
            return Ok(None);
        }
        let read = |offset, text: &mut [u8]| self.seek(file, offset).and_then(|()| file.read_exact(text));
        let mut in_cell = self.rows.map(|rows| marks.place_at(from, rows, self.block_length, read)).transpose()?;
        self.seek(file, from)?;
        let (mut text, mut place) = (BufReader::new(file.take(self.length.saturating_sub(from))), from);
        while place < to {
            let bytes = text.fill_buf()?;
            if bytes.is_empty() {
                break;
            }
            let (passed, end) = self.line_end.find(bytes).map_or((bytes.len(), 0), |at| (at + 1, bytes[at]));
            in_cell = in_cell.zip(self.rows).map(|(in_cell, rows)| in_cell.after(&bytes[..passed], &[rows.delimiter]));
            text.consume(passed);
            place += passed as u64;
            if in_cell == Some(InCell::Quoted) {
                continue;
            }
            if end == b'\n' || end == b'\r' && text.fill_buf()?.first() != Some(&b'\n') {
                return Ok(Some(place).filter(|place| *place <= to && *place < self.length));
            }
        }
        Ok(None)
    }
}
