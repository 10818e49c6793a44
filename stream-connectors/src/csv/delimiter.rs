//! Tells a file's delimiter from a row that is not a struct's header.

use super::cells::{DELIMITERS, scan};
use crate::input::Fault;

/// A usual delimiter that stands outside quotes in a row.
struct Candidate {
    delimiter: u8,
    cells: usize,
    /// It is a comma, and stands only between digits, as in `-12,50`.
    may_be_in_numbers: bool,
}

fn candidates(row: &str, quoting: bool) -> Vec<Candidate> {
    let candidate = |&delimiter| Candidate { delimiter, cells: 1, may_be_in_numbers: delimiter == b',' };
    let mut found: Vec<_> = DELIMITERS.iter().map(candidate).collect();
    let mut count = |text: &[u8]| {
        let is_digit = |at| text.get(at).is_some_and(u8::is_ascii_digit);
        for candidate in &mut found {
            for at in memchr::memchr_iter(candidate.delimiter, text) {
                candidate.cells += 1;
                candidate.may_be_in_numbers &= is_digit(at.wrapping_sub(1)) && is_digit(at + 1);
            }
        }
    };
    if quoting {
        scan(row.as_bytes(), false, DELIMITERS, count);
    } else {
        count(row.as_bytes());
    }
    found.retain(|candidate| candidate.cells > 1);
    found
}

/// `None` if the row has no delimiter. One that has several is refused, unless just one gives it one of `widths`.
pub(super) fn only_delimiter(row: &str, quoting: bool, widths: &[usize]) -> Result<Option<u8>, Fault> {
    let found = candidates(row, quoting);
    let fits = |candidate: &Candidate| widths.contains(&candidate.cells);
    let Some(best) = found.iter().rev().max_by_key(|it| (!it.may_be_in_numbers, fits(it), it.cells)) else {
        return Ok(None);
    };
    if found.len() == 1 || fits(best) && found.iter().filter(|it| fits(it)).count() == 1 {
        return Ok(Some(best.delimiter));
    }
    let (best, found) = (char::from(best.delimiter), Vec::from_iter(found.iter().map(|it| char::from(it.delimiter))));
    Err(Fault::File(format!("any of {found:?} could separate the cells; add `.delimiter({best:?})`")))
}
