use std::borrow::Cow;

use foldhash::HashMap;

use crate::codec::{CodecError, Encoder};
use crate::millis::Millis;
use crate::record::Key;
use crate::time::agenda::{Agenda, Alarm};

/// Knows when each key was last used. It is apart from the state, so that state without a time to live pays nothing.
pub(super) struct Expiry<K> {
    ttl: Millis,
    last_used: HashMap<K, (i64, Alarm)>,
    agenda: Agenda<K>,
}

impl<K: Key> Expiry<K> {
    pub(super) fn new(ttl: Millis) -> Self {
        Self { ttl, last_used: HashMap::default(), agenda: Agenda::default() }
    }

    pub(super) fn touch(&mut self, key: Cow<'_, K>, now: i64) {
        let entry = match self.last_used.get_mut(&*key) {
            Some(entry) => entry,
            None => self.last_used.entry(K::clone(&key)).or_default(),
        };
        entry.0 = now;
        self.agenda.set(&mut entry.1, Some(now + self.ttl), || key.into_owned());
    }

    pub(super) fn knows(&self, key: &K) -> bool {
        self.last_used.contains_key(key)
    }

    pub(super) fn expire(&mut self, now: i64, mut forget: impl FnMut(&K)) {
        while let Some((_, key)) = self.agenda.pop_due(now) {
            let Some((used, alarm)) = self.last_used.get_mut(&key) else { continue };
            if *used + self.ttl > now {
                *alarm = Alarm::default();
                self.agenda.set(alarm, Some(*used + self.ttl), || key);
            } else {
                self.last_used.remove(&key);
                forget(&key);
            }
        }
        if self.last_used.len() < self.last_used.capacity() / 8 {
            self.last_used.shrink_to(2 * self.last_used.len());
        }
    }

    pub(super) fn next(&self) -> Option<i64> {
        self.agenda.next()
    }

    pub(super) fn save(&self, state: &mut Encoder) -> Result<(), CodecError> {
        state.write_all(self.last_used.iter().map(|(key, (used, _))| (key, used)))
    }
}
