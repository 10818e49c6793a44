//! Cuts text into lines at LF or CRLF, or at CR in a text that has no others, in bounded memory.

use std::io::{self, Read};

use memchr::memchr;

use super::bytes::{Bytes, CHUNK};
use super::errors::OtherText;
use super::text_progress::{After, LineEnd, TextProgress};

pub(super) const DEFAULT_MAX_RECORD_SIZE: usize = 64 * 1024 * 1024;

/// So many CRs before an LF belong to the line end. They wait in memory to see what follows, so there is a limit.
const MOST_RETURNS: usize = 64 * 1024;

/// The text of one record: a line, or several if the format says so.
pub(super) struct Frame<'a> {
    pub bytes: &'a [u8],
    /// The same bytes, if they are already known to be UTF-8 without NUL.
    pub text: Option<&'a str>,
    /// How many lines come before it.
    pub line: u64,
    pub has_several_lines: bool,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy)]
pub(super) enum Flaw {
    /// Above the size limit. The frame holds only its start.
    TooLong,
    /// The rest of a line that has already been read as a whole one.
    Continuation,
}

pub(super) struct Lines {
    input: Bytes,
    /// Bytes that were read before a restart, in an input that cannot seek.
    to_skip: u64,
    /// The checksum of as many of the last of those as `progress` counts.
    skipped: crc32fast::Hasher,
    /// How much had become records when it was made. `None` after its first range.
    began_at: Option<u64>,
    /// Whether more is at hand, or else the last read had to wait.
    is_flowing: bool,
    input_ended: bool,
    limit: usize,
    buffer: Vec<u8>,
    /// A copy of the last read, if it is UTF-8 without NUL. Checking and copying it whole beats checking line by line.
    checked: String,
    checked_start: usize,
    // Places in `buffer`, in rising order.
    record_start: usize,
    line_start: usize,
    searched: usize,
    filled: usize,
    /// The line ends between `record_start` and `line_start`.
    inner_lines: u64,
    /// Its bytes and checksum reach up to the start of `buffer`.
    progress: TextProgress,
}

impl Lines {
    pub fn new(input: Bytes, to_skip: u64, progress: TextProgress, limit: usize) -> Self {
        Self {
            input,
            to_skip,
            skipped: crc32fast::Hasher::new(),
            began_at: Some(progress.bytes),
            is_flowing: true,
            input_ended: false,
            limit,
            buffer: Vec::new(),
            checked: String::new(),
            checked_start: 0,
            record_start: 0,
            line_start: 0,
            searched: 0,
            filled: 0,
            inner_lines: 0,
            progress,
        }
    }

    /// Goes on with a further range, in the same buffers. The input so far must have ended.
    pub fn carry_over(&mut self, input: Bytes) {
        let progress = self.progress().carried_over();
        let (mut checked, buffer) = (std::mem::take(&mut self.checked), std::mem::take(&mut self.buffer));
        checked.clear();
        *self = Self { checked, buffer, began_at: None, ..Self::new(input, 0, progress, self.limit) };
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn input_ended(&self) -> bool {
        self.input_ended
    }

    /// The next record in the buffer. `ends_record` sees each line once, and says whether the record stops there.
    #[inline]
    pub fn next(&mut self, mut ends_record: impl FnMut(&[u8]) -> bool) -> Option<Frame<'_>> {
        if self.progress.after != After::LineEnd && !self.finish_line() {
            return None;
        }
        let line_end = self.line_end()?;
        while let Some(distance) = line_end.find(&self.buffer[self.searched..self.filled]) {
            let mut end = self.searched + distance;
            let (next, after) = match self.buffer[end..self.filled] {
                [b'\r', b'\n', ..] => (end + 2, After::LineEnd),
                [b'\r'] => (end + 1, After::CarriageReturn),
                _ => (end + 1, After::LineEnd),
            };
            end -= self.returns_before(end);
            if end - self.record_start > self.limit {
                return Some(self.take_too_long(end));
            }
            // A CRLF that two reads have cut in half, inside a record.
            let split_pair =
                self.inner_lines > 0 && line_end == LineEnd::Either && self.buffer[end - 1..=end] == *b"\r\n";
            if !split_pair && ends_record(&self.buffer[self.line_start..end]) {
                return Some(self.take(end, next, after));
            }
            self.inner_lines += u64::from(!split_pair);
            (self.line_start, self.searched) = (next, next);
        }
        self.searched = self.filled;
        let length = self.filled - self.record_start;
        // These may be the start of a line end.
        let returns = self.returns_before(self.filled);
        if length - returns > self.limit {
            return Some(self.take_too_long(self.filled));
        }
        let after = if returns > 0 { After::CarriageReturn } else { After::UnendedLine };
        (self.input_ended && length > 0).then(|| self.take(self.filled - returns, self.filled, after))
    }

    /// What follows the last record, as far as it is known to be good text whose lines end so and are not too long.
    #[inline]
    pub fn plain_text(&self, line_end: LineEnd) -> Option<&str> {
        let is_between_records = self.progress.after == After::LineEnd && self.searched == self.record_start;
        let from = self.record_start.checked_sub(self.checked_start)?;
        let text =
            self.checked.get(from..).filter(|_| is_between_records && self.progress.line_end == Some(line_end))?;
        Some(&text[..text.floor_char_boundary(self.limit)])
    }

    /// So much of the [`plain_text`](Self::plain_text) has become records.
    #[inline]
    pub fn pass_over(&mut self, bytes: usize, lines: u64) {
        self.progress.lines += lines;
        self.move_to(self.record_start + bytes, After::LineEnd);
    }

    #[inline]
    fn returns_before(&self, end: usize) -> usize {
        self.buffer[self.line_start..end].iter().rev().take(MOST_RETURNS).take_while(|it| **it == b'\r').count()
    }

    /// Goes only as far as the limit, so that what follows does not depend on how much has been read.
    #[cold]
    fn take_too_long(&mut self, end: usize) -> Frame<'_> {
        let frame = self.take(end, self.record_start + self.limit, After::StartOfLongLine);
        Frame { flaw: Some(Flaw::TooLong), ..frame }
    }

    #[inline]
    pub fn is_in_long_line(&self) -> bool {
        self.progress.after == After::StartOfLongLine
    }

    /// Passes over what has been read of a line beyond the limit. Returns that, and whether the line ends there.
    pub fn more_of_long_line(&mut self) -> Option<(Frame<'_>, bool)> {
        let start = self.record_start;
        let end = self.line_end()?.find(&self.buffer[start..self.filled]).map(|distance| start + distance);
        match end {
            Some(end) => self.move_to(end + 1, After::line_end(self.buffer[end])),
            None => self.move_to(self.filled, After::StartOfLongLine),
        }
        let (bytes, line) = (&self.buffer[start..end.unwrap_or(self.filled)], self.progress.lines.saturating_sub(1));
        Some((Frame { bytes, text: None, line, has_several_lines: false, flaw: Some(Flaw::TooLong) }, end.is_some()))
    }

    #[inline]
    fn line_end(&mut self) -> Option<LineEnd> {
        self.progress.line_end.or_else(|| self.learn_line_end())
    }

    /// `None` if more should be read first. A line that ends in CR does not wait for input that may never come.
    #[cold]
    fn learn_line_end(&mut self) -> Option<LineEnd> {
        let unsearched = &self.buffer[self.searched..self.filled];
        self.progress.line_end = LineEnd::shown_by(unsearched);
        let must_go_on = self.input_ended || !self.is_flowing || memchr(b'\r', unsearched).is_none();
        self.progress.line_end.or(must_go_on.then_some(LineEnd::Either))
    }

    /// Whether a line is ready that was not when the last read had to wait.
    pub fn has_line_without_more(&self) -> bool {
        self.progress.line_end.is_none() && memchr(b'\r', &self.buffer[self.searched..self.filled]).is_some()
    }

    /// Whether closing and reopening it costs little. It must have advanced, or it could redo the same work for ever.
    pub fn is_cheap_to_reopen(&self, can_seek: bool) -> bool {
        /// So much of a compressed file may be read twice.
        const CHEAP_TO_UNPACK: u64 = 64 * 1024;
        let has_advanced = self.began_at.is_none_or(|began_at| self.bytes_taken() > began_at);
        has_advanced && (can_seek || self.bytes_taken() < CHEAP_TO_UNPACK)
    }

    pub fn is_skipping(&self) -> bool {
        self.to_skip > 0
    }

    /// Whether all that has been read has become records.
    pub fn is_drained(&self) -> bool {
        self.record_start == self.filled
    }

    /// Passes over what belongs to the last record. Returns whether a new one can start.
    fn finish_line(&mut self) -> bool {
        if self.is_in_long_line() {
            self.more_of_long_line();
        }
        while let [first, ..] = &self.buffer[self.record_start..self.filled] {
            let (length, after) = match self.progress.after {
                After::CarriageReturn => (usize::from(*first == b'\n'), After::LineEnd),
                After::UnendedLine if matches!(first, b'\n' | b'\r') => (1, After::line_end(*first)),
                After::LineEnd | After::UnendedLine => return true,
                After::StartOfLongLine => return false,
            };
            self.move_to(self.record_start + length, after);
        }
        false
    }

    #[inline]
    fn take(&mut self, end: usize, next: usize, after: After) -> Frame<'_> {
        let start = self.record_start;
        let continues = self.progress.after == After::UnendedLine;
        let flaw = continues.then_some(Flaw::Continuation);
        let line = self.progress.lines - u64::from(continues);
        let has_several_lines = self.inner_lines > 0;
        self.progress.lines = line + 1 + std::mem::take(&mut self.inner_lines);
        self.move_to(next, after);
        let text = start.checked_sub(self.checked_start).and_then(|from| self.checked.get(from..from + (end - start)));
        Frame { bytes: &self.buffer[start..end], text, line, has_several_lines, flaw }
    }

    #[inline]
    fn move_to(&mut self, start: usize, after: After) {
        (self.record_start, self.line_start, self.searched) = (start, start, start);
        self.progress.after = after;
    }

    /// Reads once from the input.
    pub fn fill(&mut self) -> io::Result<()> {
        self.progress = self.progress();
        self.checked.clear();
        let done = self.record_start;
        if done > 0 {
            self.buffer.copy_within(done..self.filled, 0);
            for place in [&mut self.record_start, &mut self.line_start, &mut self.searched, &mut self.filled] {
                *place -= done;
            }
        }
        // Small files get small buffers.
        let mut wanted = (self.buffer.len() * 2).clamp(CHUNK / 16, CHUNK);
        if self.to_skip > 0 {
            let unchecked = self.to_skip.saturating_sub(self.progress.bytes);
            wanted = (if unchecked > 0 { unchecked } else { self.to_skip }).min(wanted as u64) as usize;
        }
        if self.buffer.len() < self.filled + wanted {
            self.buffer.resize(self.filled + wanted, 0);
        }
        let read = self.input.read(&mut self.buffer[self.filled..][..wanted]);
        self.is_flowing = read.is_ok();
        match read {
            Ok(count) if self.to_skip > 0 => return self.skip(count),
            Ok(0) => self.input_ended = true,
            Ok(count) => self.take_in(count),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn skip(&mut self, count: usize) -> io::Result<()> {
        if self.to_skip <= self.progress.bytes {
            self.skipped.update(&self.buffer[self.filled..][..count]);
        }
        self.to_skip -= count as u64;
        if count == 0 || self.to_skip == 0 && self.skipped.clone().finalize() != self.progress.checksum {
            return Err(io::Error::other(OtherText));
        }
        Ok(())
    }

    fn take_in(&mut self, count: usize) {
        let read = &self.buffer[self.filled..][..count];
        // A read may start and end inside a character, but not next to an ASCII one.
        let start = read.iter().position(u8::is_ascii).unwrap_or(0);
        let end = read.iter().rposition(u8::is_ascii).unwrap_or(0);
        if memchr(0, read).is_none() {
            self.checked.push_str(simdutf8::basic::from_utf8(&read[start..end]).unwrap_or_default());
        }
        self.checked_start = self.filled + start;
        self.filled += count;
    }

    /// The same as the `bytes` of [`progress`](Self::progress), without the cost of its checksum.
    pub fn bytes_taken(&self) -> u64 {
        self.progress.bytes + self.record_start as u64
    }

    pub fn progress(&self) -> TextProgress {
        let uncounted = &self.buffer[..self.record_start];
        let mut checksum = crc32fast::Hasher::new_with_initial(self.progress.checksum);
        checksum.update(uncounted);
        TextProgress {
            bytes: self.progress.bytes + uncounted.len() as u64,
            checksum: checksum.finalize(),
            ..self.progress
        }
    }
}

/// Counts the lines of a text.
pub(super) fn count_lines(text: Bytes, line_end: Option<LineEnd>) -> io::Result<u64> {
    let mut lines = Lines::new(text, 0, TextProgress::default().ending_lines_at(line_end), CHUNK);
    while !lines.input_ended {
        lines.fill()?;
        while lines.next(|_| true).is_some() {}
    }
    Ok(lines.progress.lines)
}
