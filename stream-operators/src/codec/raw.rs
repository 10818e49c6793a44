//! Takes encoded values apart and puts them together without knowing their types.

use serde::de::Error;

use super::{CodecError, Decoder, tag};

impl<'de> Decoder<'de> {
    /// The bytes of the next value.
    pub fn read_encoded(&mut self) -> Result<&'de [u8], CodecError> {
        let (before, mut open) = (self.rest(), 0usize);
        loop {
            let payload = match self.read_raw(1)?[0] {
                tag::SOME | tag::ANNOTATED => continue,
                tag::LIST | tag::MAP => {
                    open += 1;
                    continue;
                }
                tag::END => {
                    open = open.checked_sub(1).ok_or_else(|| CodecError::custom("a list ends where none has begun"))?;
                    0
                }
                tag::U32 | tag::F32 => 4,
                tag::U64 | tag::I64 | tag::F64 => 8,
                tag::U128 | tag::I128 => 16,
                tag::STRING | tag::BYTES => self.read()?,
                _ => 0,
            };
            self.read_raw(payload)?;
            if open == 0 {
                return Ok(&before[..before.len() - self.rest().len()]);
            }
        }
    }
}

/// The values in an encoded list.
pub fn elements(list: &[u8]) -> Result<Vec<&[u8]>, CodecError> {
    let [tag::LIST, inside @ .., tag::END] = list else { return Err(CodecError::custom("a list is expected")) };
    let (mut inside, mut elements) = (Decoder::new(inside), Vec::new());
    while !inside.is_empty() {
        elements.push(inside.read_encoded()?);
    }
    Ok(elements)
}

/// The encoded list of two encoded values.
pub fn pair(first: &[u8], second: &[u8]) -> Vec<u8> {
    [&[tag::LIST], first, second, &[tag::END]].concat()
}
