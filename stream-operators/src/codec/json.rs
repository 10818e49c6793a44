//! Shows an encoded value as JSON, without knowing its type.

use std::fmt::{Debug, Write};

use serde::de::Error;

use super::{Bytes, CodecError, Decoder, tag};

/// A line of JSON that is being written.
#[derive(Default)]
pub struct JsonText {
    /// What has been written.
    pub text: String,
    /// The annotations that were met, as JSON. Kept apart, they leave each value in the shape of its type.
    pub annotations: Vec<String>,
    /// Whether to show what looks like serde's form of an `OsString` as a string.
    pub has_paths: bool,
}

/// A list or a map whose end is yet to come. These are on a stack of their own, as records may be nested at any depth.
struct Open {
    tag: u8,
    /// How many values it has had, keys included.
    count: usize,
    /// Where in the text the last of those starts.
    last_start: usize,
}

impl JsonText {
    /// Appends a string. No control character is left in it to drive a terminal.
    pub fn push_string(&mut self, string: &str) {
        self.text.push('"');
        for letter in string.chars() {
            match letter {
                '"' | '\\' => self.text.extend(['\\', letter]),
                '\n' => self.text.push_str("\\n"),
                '\t' => self.text.push_str("\\t"),
                _ if letter.is_control() => drop(write!(self.text, "\\u{:04x}", u32::from(letter))),
                _ => self.text.push(letter),
            }
        }
        self.text.push('"');
    }

    /// Appends the one value that `bytes` hold.
    pub fn push_value(&mut self, bytes: &[u8]) -> Result<(), CodecError> {
        let (mut decoder, mut stack) = (Decoder::new(bytes), Vec::<Open>::new());
        loop {
            if let Some(open) = stack.last_mut().filter(|_| decoder.rest().first() != Some(&tag::END)) {
                self.begin_element(open);
                if let Some(open) = self.push_start(&mut decoder)? {
                    stack.push(open);
                }
            } else if let Some(open) = stack.pop() {
                decoder.read_raw(1)?;
                self.close(&open)?;
            } else {
                stack.extend(self.push_start(&mut decoder)?);
            }
            if stack.is_empty() {
                return if decoder.is_empty() { Ok(()) } else { Err(CodecError::custom("bytes follow the value")) };
            }
        }
    }

    fn begin_element(&mut self, open: &mut Open) {
        if open.tag == tag::MAP && open.count % 2 == 1 {
            // JSON has only strings for keys.
            if !self.text[open.last_start..].starts_with('"') {
                let key = self.text.split_off(open.last_start);
                self.push_string(&key);
            }
            self.text.push(':');
        } else if open.tag != tag::ANNOTATED && open.count > 0 {
            self.text.push(',');
        }
        (open.count, open.last_start) = (open.count + 1, self.text.len());
    }

    fn close(&mut self, open: &Open) -> Result<(), CodecError> {
        match open.tag {
            tag::LIST => self.text.push(']'),
            tag::MAP if open.count.is_multiple_of(2) => self.text.push('}'),
            tag::ANNOTATED if open.count == 2 => self.annotations.push(self.text.split_off(open.last_start)),
            _ => return Err(CodecError::custom("a pair lacks its second half")),
        }
        Ok(())
    }

    /// Appends a whole value, or opens one that has others inside.
    fn push_start(&mut self, decoder: &mut Decoder<'_>) -> Result<Option<Open>, CodecError> {
        while decoder.rest().first() == Some(&tag::SOME) {
            decoder.read_raw(1)?;
        }
        if self.has_paths
            && let Some((path, rest)) = path_in(decoder.rest())
        {
            self.push_string(&path);
            decoder.read_raw(decoder.rest().len() - rest.len())?;
            return Ok(None);
        }
        match *decoder.rest() {
            [tag @ (tag::LIST | tag::MAP), ..] | [tag @ tag::ANNOTATED, tag::LIST, ..] => {
                decoder.read_raw(if tag == tag::ANNOTATED { 2 } else { 1 })?;
                self.text.push_str(match tag {
                    tag::LIST => "[",
                    tag::MAP => "{",
                    _ => "",
                });
                return Ok(Some(Open { tag, count: 0, last_start: 0 }));
            }
            [tag::UNIT | tag::NONE, ..] => {
                decoder.read_raw(1)?;
                self.text.push_str("null");
            }
            [tag::FALSE | tag::TRUE, ..] => self.push_plain(decoder.read::<bool>()?),
            [tag::I64 | tag::I128, ..] => self.push_plain(decoder.read::<i128>()?),
            [tag::F32, ..] => decoder.read::<f32>().map(|number| self.push_float(number, number.is_finite()))?,
            [tag::F64, ..] => decoder.read::<f64>().map(|number| self.push_float(number, number.is_finite()))?,
            [tag::STRING, ..] => self.push_string(&decoder.read::<String>()?),
            [tag::BYTES, ..] => {
                let list = format!("{:?}", decoder.read::<Bytes>()?.0);
                self.text.extend(list.split(' '));
            }
            _ => self.push_plain(decoder.read::<u128>()?),
        }
        Ok(None)
    }

    fn push_plain(&mut self, value: impl Debug) {
        let _ = write!(self.text, "{value:?}");
    }

    /// JSON has no number for NaN or infinity.
    fn push_float(&mut self, number: impl Debug, is_finite: bool) {
        if is_finite { self.push_plain(number) } else { self.push_string(&format!("{number:?}")) }
    }
}

/// The `OsString` that `bytes` start with, if it is valid text, and what follows it.
fn path_in(bytes: &[u8]) -> Option<(String, &[u8])> {
    #[derive(serde::Deserialize)]
    enum Native {
        Unix(Vec<u8>),
        Windows(Vec<u16>),
    }

    let mut decoder = Decoder::new(bytes);
    let path = match decoder.read().ok()? {
        Native::Unix(bytes) => String::from_utf8(bytes).ok()?,
        Native::Windows(units) => String::from_utf16(&units).ok()?,
    };
    Some((path, decoder.rest()))
}
