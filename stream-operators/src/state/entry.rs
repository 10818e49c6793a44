//! The one layout of saved state. Checkpoints hold it, so it never changes.

use serde::de::{DeserializeOwned, Error};

use crate::codec::{CodecError, from_bytes};
use crate::subtask::Route;

/// How many key groups there are. Each is a range of the hash that routes keys.
pub const GROUPS: u8 = 128;

impl Route {
    #[inline]
    pub(super) fn group(self) -> u8 {
        self.among(GROUPS.into()) as u8
    }
}

/// One row of a table. A later entry with the same `time` and `key` replaces it, unless the key is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The key's group, or 0 in a table that has no keys.
    pub group: u8,
    /// The start of a slice, the time of a timer or a record, or 0.
    pub time: i64,
    /// The encoded key.
    pub key: &'a [u8],
    /// The encoded value, or `None` to say that the row has been removed.
    pub value: Option<&'a [u8]>,
}

impl<'a> Entry<'a> {
    /// Appends the group, the time, and the key and the value, each after its length.
    pub fn write(&self, to: &mut Vec<u8>) {
        write_head(self.group, self.time, to);
        write_number(self.key.len() as u64, to);
        to.extend_from_slice(self.key);
        write_number(self.value.map_or(0, |value| value.len() as u64 + 1), to);
        to.extend_from_slice(self.value.unwrap_or_default());
    }

    /// Takes the first entry off `bytes`.
    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self, CodecError> {
        Self::try_read(bytes).ok_or_else(|| CodecError::custom("an entry is cut short"))
    }

    /// Like [`read`](Self::read), and also gives the bytes that it took.
    #[inline]
    pub fn read_with_bytes(bytes: &mut &'a [u8]) -> Result<(Self, &'a [u8]), CodecError> {
        let before = *bytes;
        let entry = Self::read(bytes)?;
        Ok((entry, &before[..before.len() - bytes.len()]))
    }

    #[inline]
    fn try_read(bytes: &mut &'a [u8]) -> Option<Self> {
        let (group, zigzag) = (*bytes.split_off_first()?, read_number(bytes)?);
        let length = usize::try_from(read_number(bytes)?).ok()?;
        let key = bytes.split_off(..length)?;
        let value = match usize::try_from(read_number(bytes)?).ok()?.checked_sub(1) {
            Some(length) => Some(bytes.split_off(..length)?),
            None => None,
        };
        Some(Self { group, time: (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64), key, value })
    }

    pub(super) fn decode<K: DeserializeOwned, V: DeserializeOwned>(self) -> Result<(K, V), CodecError> {
        Ok((from_bytes(self.key)?, self.decode_value()?))
    }

    pub(super) fn decode_value<V: DeserializeOwned>(self) -> Result<V, CodecError> {
        from_bytes(self.value.unwrap_or_default())
    }

    /// All the entries that stand one after another in `bytes`, up to the first that is damaged.
    pub fn read_all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, CodecError>> {
        std::iter::from_fn(move || (!bytes.is_empty()).then(|| Self::read(&mut bytes).inspect_err(|_| bytes = &[])))
    }
}

#[inline]
pub(super) fn write_head(group: u8, time: i64, to: &mut Vec<u8>) {
    to.push(group);
    write_number(((time << 1) ^ (time >> 63)) as u64, to);
}

/// Seven bits to a byte, lowest first. The top bit says that more follow.
#[inline]
pub(super) fn write_number(mut number: u64, to: &mut Vec<u8>) {
    while number >= 0x80 {
        to.push(number as u8 | 0x80);
        number >>= 7;
    }
    to.push(number as u8);
}

#[inline]
fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
