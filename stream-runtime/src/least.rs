//! The one way in which several watermarks become one: the least of those that are waited for.

use std::collections::{BTreeMap, BTreeSet};

/// A time for each of some keys, of which the least is known at once.
pub(crate) struct Least<K> {
    times: BTreeMap<K, i64>,
    order: BTreeSet<(i64, K)>,
}

impl<K> Default for Least<K> {
    fn default() -> Self {
        Self { times: BTreeMap::new(), order: BTreeSet::new() }
    }
}

impl<K: Ord + Copy> Least<K> {
    /// Waits for each of these, from the start of time.
    pub(crate) fn of(keys: impl IntoIterator<Item = K>) -> Self {
        let mut least = Self::default();
        keys.into_iter().for_each(|key| least.set(key, i64::MIN));
        least
    }

    pub(crate) fn set(&mut self, key: K, time: i64) {
        if let Some(before) = self.times.insert(key, time) {
            self.order.remove(&(before, key));
        }
        self.order.insert((time, key));
    }

    /// Moves a key on, if it is waited for and behind.
    pub(crate) fn raise(&mut self, key: K, time: i64) {
        if self.get(key).is_some_and(|before| before < time) {
            self.set(key, time);
        }
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<i64> {
        self.times.remove(&key).inspect(|&time| _ = self.order.remove(&(time, key)))
    }

    pub(crate) fn get(&self, key: K) -> Option<i64> {
        self.times.get(&key).copied()
    }

    pub(crate) fn first(&self) -> Option<(i64, K)> {
        self.order.first().copied()
    }

    pub(crate) fn time(&self) -> Option<i64> {
        self.first().map(|(time, _)| time)
    }

    /// From the least on.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (i64, K)> {
        self.order.iter().copied()
    }
}
