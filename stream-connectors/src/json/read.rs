//! Reads one value with serde_json, and holds it to our rules for depth, numbers and repeated keys.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use serde::de::{DeserializeOwned, Error};

use super::watched::{Watch, Watched};

pub(crate) const DEFAULT_MAX_DEPTH: usize = 128;

/// How the message about a record that is too deep starts.
pub(super) const TOO_DEEP: &str = "the record nests deeper than";

/// From here on, a float stands for more than one integer.
const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[inline]
pub(crate) fn read_value<T: DeserializeOwned>(json: &str, max_depth: usize) -> serde_json::Result<T> {
    let rules = Rules { json, max_depth, depth: Cell::new(0), rounded: OnceCell::new() };
    let mut parser = serde_json::Deserializer::from_str(json);
    // Its own limit cannot be set.
    parser.disable_recursion_limit();
    let value = T::deserialize(Watched(&mut parser, &rules))?;
    parser.end().map(|()| value)
}

struct Rules<'de> {
    json: &'de str,
    max_depth: usize,
    depth: Cell<usize>,
    /// The numbers in the text that become a whole float which is not what they say, by the bits of that float.
    rounded: OnceCell<HashMap<u64, &'de str>>,
}

impl<'de> Rules<'de> {
    /// serde_json hands over a float and not its digits, so they are looked up in the text.
    fn rounded_to(&self, float: f64) -> Option<&'de str> {
        let find = || {
            let rounded = numbers(self.json).filter(|number| is_rounded(number));
            rounded.filter_map(|number| Some((number.parse::<f64>().ok()?.to_bits(), number))).collect()
        };
        self.rounded.get_or_init(find).get(&float.to_bits()).copied()
    }
}

impl<'de> Watch<'de> for &Rules<'de> {
    #[inline]
    fn nested<R, E: Error>(self, read: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        let depth = self.depth.get();
        if depth == self.max_depth {
            return Err(E::custom(format_args!("{TOO_DEEP} {depth} levels")));
        }
        self.depth.set(depth + 1);
        let value = read();
        self.depth.set(depth);
        value
    }

    fn as_integer<E: Error>(self, float: f64) -> Result<Option<i64>, E> {
        if float.fract() != 0.0 {
            return Ok(None);
        }
        match self.rounded_to(float) {
            Some(number) => Err(E::custom(format_args!("the field's integer type cannot hold {number}"))),
            None if float.abs() < EXACT_BELOW => Ok(Some(float as i64)),
            None => Err(E::custom(format_args!(
                "{float:?} is written as a float, and one so large may have lost digits; write it as an integer"
            ))),
        }
    }

    #[inline]
    fn untyped_float<E: Error>(self, float: f64) -> Result<(), E> {
        if float.abs() >= i64::MAX as f64
            && let Some(number) = self.rounded_to(float)
        {
            return Err(E::custom(format_args!(
                "the integer {number} needs more than 64 bits, and would be rounded; \
                 read it into a field of type `i128`, `u128` or `f64`"
            )));
        }
        Ok(())
    }
}

/// Whether it is an integer beyond 64 bits, or has a fraction that is too small for a float to keep.
fn is_rounded(number: &str) -> bool {
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, ""));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() == number.len() {
        return number.parse::<i64>().is_err() && number.parse::<u64>().is_err();
    }
    let mut from_last = fraction.bytes().rev().chain(whole.bytes().rev());
    let Some(zeros) = from_last.position(|digit| matches!(digit, b'1'..=b'9')) else { return false };
    let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i32::MIN } else { 0 });
    let has_fraction = fraction.len() as i64 - zeros as i64 > i64::from(exponent);
    has_fraction && number.parse().is_ok_and(|float: f64| float.fract() == 0.0 && float.abs() < EXACT_BELOW)
}

/// The numbers that are long enough to be rounded, or have an exponent.
fn numbers(json: &str) -> impl Iterator<Item = &str> {
    let mut bytes = outside_strings(json);
    std::iter::from_fn(move || {
        let (start, _) = bytes.find(|(_, byte)| matches!(byte, b'-' | b'0'..=b'9'))?;
        let end = bytes.find(|(_, byte)| !matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
        json.get(start..end.map_or(json.len(), |(end, _)| end))
    })
    .filter(|number| number.len() > f64::DIGITS as usize || number.bytes().any(|byte| matches!(byte, b'e' | b'E')))
}

/// The first bracket that opens a level too many.
pub(super) fn too_deep_at(json: &str, max_depth: usize) -> Option<usize> {
    let mut depth = 0usize;
    outside_strings(json).find_map(|(at, byte)| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth > max_depth).then_some(at)
    })
}

/// The bytes with their places. Of a string, only the closing quote is among them.
fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().enumerate().filter(move |(_, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ => {}
        }
        !in_string
    })
}
