//! A value as JSON text, for every format that holds some.
//!
//! serde_json writes NaN, infinity and `Some(None)` as `null`, which reads back as another value. Output for programs
//! refuses them, and output for people shows the numbers.

mod nulls;

use std::io;

use serde::Serialize;
use serde::ser::Error;
use serde_json::ser::Formatter;

use self::nulls::{Null, Refusal, walk_nulls};
use crate::serializing::Stopped;

/// Writes JSON that reads back as the same value, or fails.
pub(crate) fn write_exactly<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Stopped> {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).map_err(Stopped::custom)?;
    if !has_null(&out[start..]) {
        return Ok(());
    }
    let refuse = |null| match null {
        Null::Nothing => Ok(()),
        Null::NotFinite(number) => {
            Err(Refusal::custom(format_args!("JSON has no {number}; filter such records out, or map it to `None`")))
        }
        Null::InsideSome => Err(Refusal::custom("JSON cannot tell `Some(None)` from `None`")),
    };
    walk_nulls(value, refuse).map_err(|Refusal { path, reason }| match path.strip_prefix('.').unwrap_or(&path) {
        "" => Stopped::custom(reason),
        path => Stopped::custom(format_args!("in the field `{path}`: {reason}")),
    })
}

/// Writes JSON, but with `NaN`, `inf` and `-inf` for those numbers.
pub(crate) fn write_readably<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Stopped> {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).map_err(Stopped::custom)?;
    if !has_null(&out[start..]) {
        return Ok(());
    }
    let (mut numbers, mut nulls) = (Vec::new(), 0);
    let note = |null| {
        if let Null::NotFinite(number) = null {
            numbers.push((nulls, number));
        }
        nulls += usize::from(!matches!(null, Null::InsideSome));
        Ok(())
    };
    walk_nulls(value, note).map_err(Stopped::custom)?;
    if numbers.is_empty() {
        return Ok(());
    }
    out.truncate(start);
    let formatter = NumbersForNulls { numbers: &numbers, nulls: 0 };
    value.serialize(&mut serde_json::Serializer::with_formatter(out, formatter)).map_err(Stopped::custom)
}

fn has_null(json: &[u8]) -> bool {
    json.windows(4).any(|word| word == b"null")
}

struct NumbersForNulls<'a> {
    /// Each number that is still to come, with the count of the nulls before it.
    numbers: &'a [(usize, f64)],
    nulls: usize,
}

impl Formatter for NumbersForNulls<'_> {
    fn write_null<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        let this = self.nulls;
        self.nulls += 1;
        match self.numbers {
            [(place, number), rest @ ..] if *place == this => {
                self.numbers = rest;
                write!(out, "{number}")
            }
            _ => out.write_all(b"null"),
        }
    }
}
