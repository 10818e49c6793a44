//! Writes state, and makes sure that it can be read again. serde does not promise that, and at a restore it is too late.
//!
//! Reading every entry back would cost more than writing it. What breaks is a type's fields and variants and seldom one
//! value, so a key or value is read back if it has a shape that is new, and otherwise only now and then.

use std::any::type_name;

use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

use super::encode::{MOST_LEVELS, SPREAD};
use super::{CodecError, Encoder, from_bytes};
use crate::record::Key;

/// So many at the start are read back, and then one in as many.
const SAMPLE: usize = 128;

/// Chooses the keys or values of one table that are read back.
struct Chooser {
    count: usize,
    /// A shape that loses its place here is only read back once more.
    shapes: [u64; 64],
}

impl Default for Chooser {
    fn default() -> Self {
        Self { count: 0, shapes: [0; 64] }
    }
}

impl Chooser {
    /// Writes a value, and returns its bytes if they are to be read back.
    #[inline]
    fn write<'e>(&mut self, to: &'e mut Encoder, value: &impl Serialize) -> Result<Option<&'e [u8]>, CodecError> {
        let start = to.bytes.len();
        (to.shape, to.wide_places, to.levels_left) = (0, 0, MOST_LEVELS);
        to.write(value)?;
        let shape = to.shape ^ to.wide_places;
        let place = &mut self.shapes[(shape.wrapping_mul(SPREAD) >> 58) as usize];
        let is_new = std::mem::replace(place, shape) != shape;
        self.count += 1;
        let is_chosen = is_new || self.count < SAMPLE || self.count.is_multiple_of(SAMPLE);
        Ok(is_chosen.then(|| &to.bytes[start..]))
    }
}

/// Encodes the keys and values of one table.
#[derive(Default)]
pub(crate) struct StateWriter {
    encoder: Encoder,
    keys: Chooser,
    values: Chooser,
}

impl StateWriter {
    #[inline]
    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.encoder.bytes
    }

    #[inline]
    pub(crate) fn write_key<K: Key>(&mut self, key: &K) -> Result<(), CodecError> {
        match self.keys.write(&mut self.encoder, key)? {
            Some(bytes) if read_back::<K>(bytes)? != *key => Err(another_key(type_name::<K>())),
            _ => Ok(()),
        }
    }

    /// Appends a value that a restore reads as an `R`.
    #[inline]
    pub(crate) fn write_value<R: DeserializeOwned>(&mut self, value: &impl Serialize) -> Result<(), CodecError> {
        self.values.write(&mut self.encoder, value)?.map(read_back::<R>).transpose().map(drop)
    }
}

/// Encodes one value of state, and reads it back.
pub(crate) fn state_to_bytes<T: Serialize + DeserializeOwned>(state: &T) -> Result<Vec<u8>, CodecError> {
    let mut encoder = Encoder { levels_left: MOST_LEVELS, ..Encoder::default() };
    encoder.write(state)?;
    read_back::<T>(&encoder.bytes)?;
    Ok(encoder.bytes)
}

#[inline(never)]
fn read_back<R: DeserializeOwned>(bytes: &[u8]) -> Result<R, CodecError> {
    from_bytes(bytes).map_err(|error| unreadable(type_name::<R>(), &error))
}

#[cold]
fn another_key(type_name: &str) -> CodecError {
    CodecError::custom(format_args!(
        "its state could not be restored, since a key of type `{type_name}` reads back as another key; have serde save \
         all that tells keys apart"
    ))
}

#[cold]
fn unreadable(type_name: &str, error: &CodecError) -> CodecError {
    CodecError::custom(format_args!(
        "its state could not be restored, since a `{type_name}` that was saved does not read back: {error}; serde cannot \
         read a 128-bit integer inside `tag`, `untagged` or `flatten`, so keep it outside or as text, and a field that \
         is skipped when it is written needs `#[serde(default)]`"
    ))
}
