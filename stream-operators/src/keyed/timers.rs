use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};

use crate::codec::{CodecError, Decoder, Encoder};
use crate::record::Key;
use crate::saved::Share;
use crate::time::agenda::{Agenda, Alarm};

/// The timers of all keys in one kind of time. A key has at most one for each time.
pub(super) struct Timers<K> {
    /// Has an entry for each timer.
    agenda: Agenda<K>,
    /// Finds a timer by its key and time, and keeps their hash so that growing need not read the agenda.
    alarms: HashTable<(u64, Alarm)>,
    hasher: RandomState,
}

impl<K: Key> Timers<K> {
    pub(super) fn new() -> Self {
        Self { agenda: Agenda::default(), alarms: HashTable::new(), hasher: RandomState::default() }
    }

    pub(super) fn set(&mut self, key: &K, time: i64) {
        let hash = self.hasher.hash_one((key, time));
        let is_it = |(_, alarm): &(u64, Alarm)| self.agenda.entry_of(alarm) == Some((time, key));
        if let Entry::Vacant(vacant) = self.alarms.entry(hash, is_it, |entry| entry.0) {
            let mut alarm = Alarm::default();
            self.agenda.set(&mut alarm, Some(time), || key.clone());
            vacant.insert((hash, alarm));
        }
    }

    pub(super) fn cancel(&mut self, key: &K, time: i64) {
        let is_it = |(_, alarm): &(u64, Alarm)| self.agenda.entry_of(alarm) == Some((time, key));
        if let Ok(found) = self.alarms.find_entry(self.hasher.hash_one((key, time)), is_it) {
            self.agenda.cancel(&mut found.remove().0.1);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.alarms.len()
    }

    /// When the earliest timer is due.
    pub(super) fn next(&self) -> Option<i64> {
        self.agenda.next()
    }

    /// Takes out the earliest timer that is due.
    pub(super) fn pop_due(&mut self, now: i64) -> Option<(i64, K)> {
        let Some((time, key, rung)) = self.agenda.pop_due_with_alarm(now) else {
            if self.alarms.capacity() > 4096 && self.alarms.len() < self.alarms.capacity() / 8 {
                self.alarms.shrink_to(2 * self.alarms.len(), |entry| entry.0);
            }
            return None;
        };
        if let Ok(found) = self.alarms.find_entry(self.hasher.hash_one((&key, time)), |entry| entry.1 == rung) {
            found.remove();
        }
        Some((time, key))
    }

    pub(super) fn save(&self, state: &mut Encoder) -> Result<(), CodecError> {
        let timers: Vec<_> = self.agenda.entries().map(|(time, key)| (key, time)).collect();
        state.write_table(timers.iter().map(|(key, time)| (*key, time)))
    }

    pub(super) fn load(&mut self, part: &mut Decoder<'_>, share: Share) -> Result<(), CodecError> {
        share.read_keyed(part, |key, time| self.set(&key, time))
    }
}
