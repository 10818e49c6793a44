//! What a cell is when no type says so.

use crate::text::render;

pub(super) fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].into_iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|pair| pair.1)
}

/// With a zero or a plus in front, text is a code or a phone number.
pub(super) fn starts_as_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    matches!(digits, [b'0'..=b'9', ..]) && !matches!(digits, [b'0', b'0'..=b'9', ..])
}

/// A value that is written as the very text from which it was read. `1.10`, `4521e03` and `TRUE` are none.
pub(super) enum Exact {
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
}

impl Exact {
    #[inline]
    pub fn of(text: &str) -> Option<Self> {
        if !starts_as_number(text) {
            return text.parse().ok().map(Self::Bool);
        }
        if let Ok(number) = text.parse() {
            return Some(Self::Unsigned(number));
        }
        if let Ok(number) = text.parse() {
            return (number < 0).then_some(Self::Negative(number));
        }
        let number: f64 = text.parse().ok()?;
        (is_short_decimal(text) || is_written_as(number, text)).then_some(Self::Float(number))
    }
}

/// Saves writing most numbers out: an `f64` keeps any 15 digits, and only a tiny one of those gets an exponent.
fn is_short_decimal(number: &str) -> bool {
    let digits = number.strip_prefix('-').unwrap_or(number);
    digits.len() <= 16
        && digits.bytes().filter(|byte| !byte.is_ascii_digit()).eq([b'.'])
        && !digits.ends_with(['0', '.'])
        && !digits.starts_with("0.0000")
}

fn is_written_as(number: f64, text: &str) -> bool {
    let mut written = Vec::new();
    render(&number, &mut written).is_ok() && written == text.as_bytes()
}
