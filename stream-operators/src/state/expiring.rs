//! A value for each key, which goes once the key has not been used for its time to live.

use std::ops::{Deref, DerefMut};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::agenda::Agenda;
use super::budget::Store;
use super::tables::{Tables, tag};
use super::values::{Restored, Values};
use crate::millis::Millis;
use crate::record::{Key, Outcome};
use crate::selector::KeySelector;

/// Its methods ask for the time only if there is a time to live.
pub(crate) struct Expiring<K, V> {
    values: Values<K, V>,
    /// Apart from the values, so that those without a time to live pay nothing.
    expiry: Option<Expiry<K>>,
}

struct Expiry<K> {
    ttl: Millis,
    used: Values<K, i64>,
    /// Has each of those keys once, no later than it expires.
    agenda: Agenda<K>,
}

impl<K: Key> Expiry<K> {
    fn touch(&mut self, key: &K, now: i64) -> Outcome {
        match self.used.find(key)? {
            Some(place) => self.used.at(place).1 = now,
            None => self.begin(key, now)?,
        }
        Ok(())
    }

    fn touch_if_unknown(&mut self, key: &K, now: i64) -> Outcome {
        if self.used.find(key)?.is_none() { self.begin(key, now) } else { Ok(()) }
    }

    fn begin(&mut self, key: &K, now: i64) -> Outcome {
        self.used.insert(key.clone(), now);
        self.agenda.add(now + self.ttl, key.clone())
    }

    fn expire(&mut self, now: i64, forget: &mut dyn FnMut(&K) -> Outcome) -> Outcome {
        while let Some((_, key)) = self.agenda.pop_due(now)? {
            let Some(end) = self.used.get(&key)?.map(|used| *used + self.ttl) else { continue };
            if end > now {
                self.agenda.add(end, key)?;
            } else if let Some(place) = self.used.find(&key)? {
                self.used.remove(place)?;
                forget(&key)?;
            }
        }
        self.used.shrink();
        Ok(())
    }
}

impl<K: Key, V: Serialize + DeserializeOwned> Expiring<K, V> {
    pub(crate) fn new(store: &Store, ttl: Option<Millis>) -> Self {
        let expiry = ttl.map(|ttl| Expiry { ttl, used: Values::new(tag::USED, store), agenda: Agenda::new(store) });
        Self { values: Values::new(tag::VALUES, store), expiry }
    }

    /// Notes that the keys of these records are in use. What has expired must have gone first.
    pub(crate) fn touch<T>(&mut self, records: &[T], key: &KeySelector<K, T>, now: impl FnOnce() -> i64) -> Outcome {
        let Some(expiry) = &mut self.expiry else { return Ok(()) };
        let now = now();
        records.iter().try_for_each(|record| expiry.touch(&key.key_of(record), now))
    }

    /// Gives a key whose time to live is over a new one, as a timer may be about to give it state again.
    pub(crate) fn revive(&mut self, key: &K, now: impl FnOnce() -> i64) -> Outcome {
        self.expiry.as_mut().map_or(Ok(()), |expiry| expiry.touch_if_unknown(key, now()))
    }

    pub(crate) fn expire(&mut self, now: impl FnOnce() -> i64) -> Outcome {
        if self.expiry.is_some() { self.expire_up_to(now(), &mut |_, _| Ok(())) } else { Ok(()) }
    }

    /// `gone` hears of each value that goes.
    pub(crate) fn expire_up_to(&mut self, time: i64, gone: &mut dyn FnMut(&K, V) -> Outcome) -> Outcome {
        let Self { values, expiry: Some(expiry) } = self else { return Ok(()) };
        expiry.expire(time, &mut |key| values.find(key)?.map_or(Ok(()), |place| gone(key, values.remove(place)?)))?;
        values.shrink();
        Ok(())
    }

    pub(crate) fn next_expiry(&self) -> Option<i64> {
        self.expiry.as_ref().and_then(|expiry| expiry.agenda.next())
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>, restored: Restored<'_, K, V>) -> Outcome {
        let Self { values, expiry } = self;
        if let Some(Expiry { ttl, used, agenda }) = expiry {
            used.declare(tables, &mut |key, used| agenda.add(*used + *ttl, key.clone()))?;
            agenda.declare(tables)?;
        }
        let now = if let Tables::Restore(saved) = tables { saved.now } else { 0 };
        values.declare(tables, &mut |key, value| {
            // A key that was saved without a time to live counts as used when the job resumes.
            expiry.iter_mut().try_for_each(|expiry| expiry.touch_if_unknown(key, now))?;
            restored(key, value)
        })
    }
}

impl<K, V> Deref for Expiring<K, V> {
    type Target = Values<K, V>;

    #[inline]
    fn deref(&self) -> &Values<K, V> {
        &self.values
    }
}

impl<K, V> DerefMut for Expiring<K, V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Values<K, V> {
        &mut self.values
    }
}
