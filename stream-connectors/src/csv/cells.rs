//! Cuts a row into cells.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

use super::formula::without_guard;
use crate::input::{Fault, is_padding};

/// The delimiters that need no option.
pub(super) const DELIMITERS: &[u8] = b",;\t|";

/// An empty cell takes one byte in a file and many in memory.
const MOST_CELLS: usize = 100_000;
pub(super) const TOO_MANY_CELLS: &str = "the row has more than 100,000 cells, which is the limit";

/// The way out of every error about quotes.
pub(super) const IF_QUOTES_ARE_TEXT: &str = "if quotes are plain text in this file, add `.quoting(false)`";

/// Where a cell stands in its row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// Both are inside any quotes.
    pub start: usize,
    pub end: usize,
    pub quoted: bool,
    has_doubled_quotes: bool,
}

impl Cell {
    #[inline]
    pub fn bare(Range { start, end }: Range<usize>) -> Self {
        Self { start, end, quoted: false, has_doubled_quotes: false }
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Without the spaces around it, and with quotes still doubled.
    #[inline]
    pub fn trimmed<'a>(&self, row: &'a str) -> &'a str {
        let text = &row[self.range()];
        match text.as_bytes() {
            [first, .., last] | [first @ last] if *first > b' ' && *last > b' ' => text,
            _ => text.trim_ascii(),
        }
    }

    #[inline(always)]
    pub fn text<'a>(&self, row: &'a str, raw: bool) -> Cow<'a, str> {
        let mut text = if self.quoted || raw { &row[self.range()] } else { self.trimmed(row) };
        if !raw && text.as_bytes().first() == Some(&b'\'') {
            text = without_guard(text);
        }
        if self.has_doubled_quotes { undouble_quotes(text).into() } else { text.into() }
    }
}

#[inline(never)]
fn undouble_quotes(text: &str) -> String {
    text.replace("\"\"", "\"")
}

/// The place of the next `wanted` byte, or the length. A cell is too short to repay a call of `memchr`.
#[inline(always)]
fn find(row: &[u8], mut from: usize, wanted: u8) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(word) = row[from..].first_chunk() {
        // The lowest high bit that is set marks the first byte that became zero.
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return from + zeros.trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    from + row[from..].iter().take_while(|&&byte| byte != wanted).count()
}

/// With `quoting`, a quote opens a cell at its start, after any spaces. Elsewhere it is text, as in `5" disk`.
pub(super) fn split(row: &str, delimiter: u8, quoting: bool, cells: &mut Vec<Cell>) -> Result<(), Fault> {
    let row = row.as_bytes();
    let past_padding =
        |from: usize| from + row[from..].iter().take_while(|&&byte| is_padding(byte) && byte != delimiter).count();
    cells.clear();
    let mut start = 0;
    loop {
        let may_be_quoted = row.get(start).is_some_and(|&first| first <= b'"');
        let opening =
            may_be_quoted.then(|| past_padding(start)).filter(|&first| row.get(first) == Some(&b'"') && quoting);
        let end;
        if let Some(opening) = opening {
            let Some((close, has_doubled_quotes)) = closing_quote(row, opening + 1) else {
                return Err(broken_quote(opening, "the quote that opens this cell is never closed"));
            };
            cells.push(Cell { start: opening + 1, end: close, quoted: true, has_doubled_quotes });
            end = past_padding(close + 1);
            if row.get(end).is_some_and(|&next| next != delimiter) {
                return Err(broken_quote(end, "text follows a closing quote; a quote inside a cell is written twice"));
            }
        } else {
            end = find(row, start, delimiter);
            cells.push(Cell::bare(start..end));
        }
        if end == row.len() {
            return Ok(());
        }
        if cells.len() == MOST_CELLS {
            return Err(Fault::Record { at: end, reason: TOO_MANY_CELLS.to_owned() });
        }
        start = end + 1;
    }
}

#[cold]
fn broken_quote(at: usize, reason: &str) -> Fault {
    Fault::Record { at, reason: format!("{reason}; {IF_QUOTES_ARE_TEXT}") }
}

/// Also says whether doubled quotes came before it.
#[inline]
fn closing_quote(row: &[u8], inside: usize) -> Option<(usize, bool)> {
    let mut from = inside;
    loop {
        let quote = find(row, from, b'"');
        if row.get(quote + 1) != Some(&b'"') {
            return (quote < row.len()).then_some((quote, from > inside));
        }
        from = quote + 2;
    }
}

/// Finds the quoted cells of a line as [`split`] does, and reports the text between them.
/// Returns whether the line ends inside quotes.
#[inline]
pub(super) fn scan(line: &[u8], mut in_quotes: bool, delimiters: &[u8], mut outside: impl FnMut(&[u8])) -> bool {
    let mut from = 0;
    loop {
        if in_quotes {
            let Some((close, _)) = closing_quote(line, from) else { return true };
            from = close + 1;
        }
        let Some(quote) = memchr(b'"', &line[from..]).map(|distance| from + distance) else {
            outside(&line[from..]);
            return false;
        };
        outside(&line[from..quote]);
        let before = line[..quote].iter().rfind(|byte| delimiters.contains(byte) || !is_padding(**byte));
        in_quotes = before.is_none_or(|byte| delimiters.contains(byte));
        from = quote + 1;
    }
}
