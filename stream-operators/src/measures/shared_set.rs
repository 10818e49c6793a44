//! Several `count_distinct` of one field, which keep each value once, with a bit for each measure that has counted it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use super::measure::Measure;
use crate::record::{BoxError, Key, Outcome};
use crate::reducers::NoneTest;

type Marks = u8;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "V: Key")]
pub struct Seen<V> {
    marks: HashMap<V, Marks, RandomState>,
    counts: [u64; Marks::BITS as usize],
}

impl<V> Default for Seen<V> {
    fn default() -> Self {
        Self { marks: HashMap::default(), counts: Default::default() }
    }
}

impl<V: Key> Seen<V> {
    #[inline]
    fn mark(&mut self, value: V, marks: Marks, none: &NoneTest) {
        let known = match self.marks.entry(value) {
            Entry::Occupied(known) if marks & !known.get() == 0 => return,
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if none.is_none(new.key()) => return,
            Entry::Vacant(new) => new.insert(0),
        };
        for (bit, count) in self.counts.iter_mut().enumerate() {
            *count += u64::from((marks & !*known) >> bit & 1);
        }
        *known |= marks;
    }
}

/// A list of measures that ends in a shared set and those that count in it.
pub trait SharesSet<T>: Measure<T> {
    /// How many bits are taken.
    const COUNTERS: usize;

    /// `marks` has the bits of the later counters that take this record.
    fn add_marked(&self, state: &mut Self::State, record: &T, time: i64, marks: Marks);
    fn counts(state: &Self::State) -> &[u64];
}

/// A list of measures, and a set that gives no result of its own.
pub struct SharedSet<L, F>(pub(super) L, pub(super) F, pub(super) NoneTest);

impl<T, L: Measure<T>, V: Key, F: Fn(&T) -> V + Send + Sync + 'static> SharesSet<T> for SharedSet<L, F> {
    const COUNTERS: usize = 0;

    #[inline]
    fn add_marked(&self, (earlier, seen): &mut Self::State, record: &T, time: i64, marks: Marks) {
        self.0.add(earlier, record, time);
        if marks != 0 {
            seen.mark(self.1(record), marks, &self.2);
        }
    }

    fn counts((_, seen): &Self::State) -> &[u64] {
        &seen.counts
    }
}

impl<T, L: Measure<T>, V: Key, F: Fn(&T) -> V + Send + Sync + 'static> Measure<T> for SharedSet<L, F> {
    type State = (L::State, Seen<V>);
    type Value = L::Value;
    type OrEmpty = L::OrEmpty;
    const MINDS_GROUPS: bool = L::MINDS_GROUPS;

    fn add(&self, state: &mut Self::State, record: &T, time: i64) {
        self.add_marked(state, record, time, 0);
    }

    fn merge(&self, (earlier, seen): &mut Self::State, (later, mut more): Self::State) -> Outcome {
        if more.marks.len() > seen.marks.len() {
            std::mem::swap(seen, &mut more);
        }
        more.marks.into_iter().for_each(|(value, marks)| seen.mark(value, marks, &self.2));
        self.0.merge(earlier, later)
    }

    #[inline]
    fn result(&self, (earlier, _): &Self::State) -> Result<L::OrEmpty, BoxError> {
        self.0.result(earlier)
    }

    fn present(result: L::OrEmpty) -> Option<L::Value> {
        L::present(result)
    }
}

/// A list that ends in a shared set, and one more count of the values of the records that a condition keeps.
pub struct Counter<S, F>(pub(super) S, pub(super) F);

impl<T, S: SharesSet<T>, F: Fn(&T) -> bool + Send + Sync + 'static> SharesSet<T> for Counter<S, F> {
    const COUNTERS: usize = S::COUNTERS + 1;

    #[inline]
    fn add_marked(&self, state: &mut S::State, record: &T, time: i64, marks: Marks) {
        const { assert!(S::COUNTERS < Marks::BITS as usize) };
        self.0.add_marked(state, record, time, marks | Marks::from(self.1(record)) << S::COUNTERS);
    }

    fn counts(state: &S::State) -> &[u64] {
        S::counts(state)
    }
}

impl<T, S: SharesSet<T>, F: Fn(&T) -> bool + Send + Sync + 'static> Measure<T> for Counter<S, F> {
    type State = S::State;
    type Value = (S::Value, u64);
    type OrEmpty = (S::OrEmpty, u64);
    const MINDS_GROUPS: bool = S::MINDS_GROUPS;

    #[inline]
    fn add(&self, state: &mut S::State, record: &T, time: i64) {
        self.add_marked(state, record, time, 0);
    }

    fn merge(&self, earlier: &mut S::State, later: S::State) -> Outcome {
        self.0.merge(earlier, later)
    }

    #[inline]
    fn result(&self, state: &S::State) -> Result<Self::OrEmpty, BoxError> {
        Ok((self.0.result(state)?, S::counts(state)[S::COUNTERS]))
    }

    fn present((earlier, count): Self::OrEmpty) -> Option<Self::Value> {
        Some((S::present(earlier)?, count))
    }
}
