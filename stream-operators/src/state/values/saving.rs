//! How values go into a checkpoint and come back.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{CACHED_BYTES, Restored, Values};
use crate::codec::from_bytes;
use crate::record::{BoxError, Key, Outcome};
use crate::state::changes::Changes;
use crate::state::restore::{Saved, keys_collide};
use crate::state::tables::Saving;

/// In a short loop over so many entries, the processor waits for many cache misses at once.
const PASS: usize = 256;

impl<K: Key, V: Serialize + DeserializeOwned> Values<K, V> {
    pub(super) fn save(&mut self, saving: Saving) -> Result<Changes, BoxError> {
        self.give_up_marks_if_many();
        if self.log.begin_checkpoint(saving, false) {
            self.cold.copy_to(&mut self.log)?;
            for (key, value) in &self.hot {
                self.log.add(|pen| pen.keyed((self.route)(key), 0, key, value))?;
            }
        } else {
            for places in self.changed.places().chunks(PASS) {
                let entries = places.iter().filter_map(|place| self.hot.get_bucket(*place));
                for ((key, value), route) in Vec::from_iter(entries.map(|entry| (entry, (self.route)(&entry.0)))) {
                    self.log.add(|pen| pen.keyed(route, 0, key, value))?;
                }
            }
        }
        let places = if saving.has_sequel { self.hot.num_buckets() } else { 0 };
        self.changed.reset(places);
        self.fresh.reset(places);
        Ok(self.log.end_checkpoint(saving, i64::MIN))
    }

    pub(super) fn restore(&mut self, saved: &mut Saved<'_>, restored: Restored<'_, K, V>) -> Outcome {
        let (tag, route, mut pass) = (self.log.tag(), self.route, Vec::new());
        let (entries, bytes) = saved.share_of(tag);
        if self.account.affords(2 * entries * size_of::<(K, V)>() + bytes) {
            self.resize(entries.max(self.hot.len()));
        }
        // Large values are not held back.
        let pass_length = PASS.min(CACHED_BYTES * entries / bytes.max(1));
        saved.keyed(tag, &|_| true, &|entry| Ok(route(&from_bytes(entry.key)?)), &mut |entry, reader| {
            let (key, mut value) = (reader.decode(entry.key)?, reader.value(entry)?);
            if reader.keeps(entry, route(&key))? {
                restored(&key, &mut value)?;
                pass.push((key, value));
            }
            if pass.len() >= pass_length { self.add_new(&mut pass) } else { Ok(()) }
        })?;
        self.add_new(&mut pass)
    }

    fn add_new(&mut self, entries: &mut Vec<(K, V)>) -> Outcome {
        std::hint::black_box(entries.iter().fold(0, |all, (key, _)| all ^ self.guess(key)));
        for (key, value) in entries.drain(..) {
            if self.find(&key)?.is_some() {
                return Err(keys_collide());
            }
            self.put(key, value);
        }
        Ok(())
    }
}
