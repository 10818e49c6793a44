//! State on its way out of a checkpoint.

use std::collections::BTreeSet;
use std::hash::Hash;

use serde::de::DeserializeOwned;

use crate::codec::{Bytes, CodecError, Decoder};
use crate::subtask::{Subtask, partition_of};

/// What every subtask of a stage wrote, offered to one subtask of the same stage at today's parallelism.
pub struct Saved<'a> {
    parts: Vec<Decoder<'a>>,
    subtask: Subtask,
    now: i64,
}

impl<'a> Saved<'a> {
    /// Offers `parts`, one for each subtask that wrote, to `subtask`, at the time `now` by the clock.
    pub fn new(parts: &'a [Bytes], subtask: Subtask, now: i64) -> Self {
        Self { parts: parts.iter().map(|part| Decoder::new(&part.0)).collect(), subtask, now }
    }

    /// Reads from every part, going on where the last call stopped.
    pub fn each_part(
        &mut self,
        mut read: impl FnMut(&mut Decoder<'_>, Share) -> Result<(), CodecError>,
    ) -> Result<(), CodecError> {
        for (part, decoder) in self.parts.iter_mut().enumerate() {
            read(decoder, Share { part, subtask: self.subtask, now: self.now })?;
        }
        Ok(())
    }

    /// Fields that were saved and that today's types did not read.
    pub fn into_ignored_fields(self) -> BTreeSet<String> {
        self.parts.into_iter().flat_map(Decoder::into_ignored_fields).collect()
    }
}

/// Says what, of one part, belongs to the subtask that is being restored.
#[derive(Clone, Copy)]
pub struct Share {
    part: usize,
    subtask: Subtask,
    now: i64,
}

impl Share {
    /// The time of the restore, by the clock.
    pub fn now(self) -> i64 {
        self.now
    }

    /// Whether this subtask takes the part, when any one subtask may.
    pub fn takes_part(self) -> bool {
        self.part % self.subtask.count() == self.subtask.index()
    }

    /// About how many of a part's `keys` come to this subtask, taken over all parts.
    pub fn of(self, keys: usize) -> usize {
        keys / self.subtask.count()
    }

    /// Whether this is the first part.
    pub fn is_first(self) -> bool {
        self.part == 0
    }

    /// Whether records of this key come to this subtask. It goes by today's hash, as `Hash` may have changed.
    pub fn owns<K: Hash>(self, key: &K) -> bool {
        partition_of(key, self.subtask.count()) as usize == self.subtask.index()
    }

    /// Reads a part's watermark and keeps the least of all parts, which makes no record late that was not.
    pub fn read_watermark(self, decoder: &mut Decoder<'_>, watermark: &mut i64) -> Result<(), CodecError> {
        let saved: i64 = decoder.read()?;
        *watermark = if self.is_first() { saved } else { saved.min(*watermark) };
        Ok(())
    }

    /// Reads a count and as many `(key, value)` entries, and hands on those of this subtask.
    pub fn read_keyed<K: Hash + DeserializeOwned, V: DeserializeOwned>(
        self,
        decoder: &mut Decoder<'_>,
        mut take: impl FnMut(K, V),
    ) -> Result<(), CodecError> {
        for _ in 0..decoder.read::<u64>()? {
            let (key, value) = decoder.read()?;
            if self.owns(&key) {
                take(key, value);
            }
        }
        Ok(())
    }
}

pub(crate) fn keys_collide() -> CodecError {
    serde::de::Error::custom("two saved keys are now equal, so one's state would be lost")
}
