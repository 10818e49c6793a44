//! Writes state, and makes sure that it can be read again. serde does not promise that, and at a restore it is too late.
//!
//! Reading every entry back would cost more than writing it. What breaks is a type's fields and variants and seldom one
//! value, so an entry is read back if it has a shape that is new, and otherwise only now and then.

use std::any::type_name;

use serde::Serialize;
use serde::de::{DeserializeOwned, Error};

use super::encode::{MOST_LEVELS, SPREAD};
use super::{CodecError, Encoder, from_bytes, tag};
use crate::record::Key;

/// So many entries at the start are read back, and then one in as many.
const SAMPLE: usize = 128;

/// Chooses the entries of one table or list that are read back.
struct Chooser {
    count: usize,
    /// A shape that loses its place here is only read back once more.
    shapes: [u64; 64],
}

impl Chooser {
    fn new() -> Self {
        Self { count: 0, shapes: [0; 64] }
    }

    /// Writes an entry, and returns its bytes if they are to be read back.
    #[inline]
    fn write<'e>(&mut self, to: &'e mut Encoder, entry: &impl Serialize) -> Result<Option<&'e [u8]>, CodecError> {
        let start = to.write_limited(entry)?;
        let shape = to.shape ^ to.wide_places;
        let place = &mut self.shapes[(shape.wrapping_mul(SPREAD) >> 58) as usize];
        let is_new = std::mem::replace(place, shape) != shape;
        self.count += 1;
        let is_chosen = is_new || self.count < SAMPLE || self.count.is_multiple_of(SAMPLE);
        Ok(is_chosen.then(|| &to.bytes[start..]))
    }
}

impl Encoder {
    /// Appends state that a restore reads as an `R`.
    pub fn write_state<R: DeserializeOwned>(&mut self, state: &impl Serialize) -> Result<(), CodecError> {
        let start = self.write_limited(state)?;
        read_back::<R>(&self.bytes[start..]).map(drop)
    }

    /// Appends state that a restore reads as a `Vec<T>`.
    pub fn write_list<T: Serialize + DeserializeOwned>(&mut self, list: &[T]) -> Result<(), CodecError> {
        let mut chooser = Chooser::new();
        self.bytes.push(tag::LIST);
        for entry in list {
            chooser.write(self, entry)?.map(read_back::<T>).transpose()?;
        }
        self.bytes.push(tag::END);
        Ok(())
    }

    /// Appends state as a count and as many `[key, value]`.
    pub fn write_table<'t, K: Key, V: Serialize + DeserializeOwned + 't>(
        &mut self,
        entries: impl ExactSizeIterator<Item = (&'t K, &'t V)>,
    ) -> Result<(), CodecError> {
        let mut chooser = Chooser::new();
        self.write(&entries.len())?;
        for entry in entries {
            if let Some(bytes) = chooser.write(self, &entry)?
                && read_back::<(K, V)>(bytes)?.0 != *entry.0
            {
                return Err(CodecError::custom(format_args!(
                    "its state could not be restored, since a key of type `{}` reads back as another key; have serde \
                     save all that tells keys apart",
                    type_name::<K>()
                )));
            }
        }
        Ok(())
    }

    /// Returns where the value starts.
    #[inline]
    fn write_limited(&mut self, value: &impl Serialize) -> Result<usize, CodecError> {
        let start = self.bytes.len();
        (self.shape, self.wide_places, self.levels_left) = (0, 0, MOST_LEVELS);
        let written = self.write(value);
        self.levels_left = usize::MAX;
        written.map(|()| start)
    }
}

fn read_back<R: DeserializeOwned>(bytes: &[u8]) -> Result<R, CodecError> {
    from_bytes(bytes).map_err(|error| unreadable(type_name::<R>(), &error))
}

#[cold]
fn unreadable(type_name: &str, error: &CodecError) -> CodecError {
    CodecError::custom(format_args!(
        "its state could not be restored, since a `{type_name}` that was saved does not read back: {error}; serde cannot \
         read a 128-bit integer inside `tag`, `untagged` or `flatten`, so keep it outside or as text, and a field that \
         is skipped when it is written needs `#[serde(default)]`"
    ))
}
