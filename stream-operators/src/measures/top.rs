//! The records with the greatest values.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::measure::{Measure, always};
use super::summary::Summarizer;
use crate::codec::to_bytes;
use crate::record::{BoxError, Outcome, Record};
use crate::reducers::NoneTest;

/// Gives the `count` records with the greatest `value`, greatest first.
pub fn top<T: Record, V: Record + PartialOrd>(
    count: usize,
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> Summarizer<T, impl Measure<T>, Vec<T>> {
    summarizer(count, Top { count, value, none: NoneTest::of::<V>() })
}

/// The same, for a stage that asks for the result after each record.
pub fn rolling_top<T: Record, V: Record + PartialOrd>(
    count: usize,
    value: impl Fn(&T) -> V + Send + Sync + 'static,
) -> Summarizer<T, impl Measure<T>, Vec<T>> {
    summarizer(count, Sorted(Top { count, value, none: NoneTest::of::<V>() }))
}

fn summarizer<T: 'static, M: Measure<T, OrEmpty = Vec<T>>>(count: usize, measure: M) -> Summarizer<T, M, Vec<T>> {
    let problem = (count == 0).then(|| "`top(0, ..)` would give nothing; give 1 or more".to_owned());
    Summarizer { measure, finish: Box::new(Some), name: format!("top({count})"), problem }
}

struct Top<F> {
    count: usize,
    value: F,
    none: NoneTest,
}

/// Up to twice as many records as are wanted, so that a record costs no more than its share of a sort.
#[derive(Clone, Serialize, Deserialize)]
struct Candidates<T> {
    records: Vec<(i64, T)>,
    /// Whether it starts with as many as are wanted, in order.
    is_full: bool,
}

impl<T> Default for Candidates<T> {
    fn default() -> Self {
        Self { records: Vec::new(), is_full: false }
    }
}

impl<F> Top<F> {
    /// Ties go by time and then by the records' encoding, so that the order of arrival decides nothing.
    #[inline]
    fn order<T: Record, V: PartialOrd>(&self, (time, a): (i64, &T), (other_time, b): (i64, &T)) -> Ordering
    where
        F: Fn(&T) -> V,
    {
        let by_value = (self.value)(b).partial_cmp(&(self.value)(a)).unwrap_or(Ordering::Equal);
        by_value.then(time.cmp(&other_time)).then_with(|| to_bytes(a).ok().cmp(&to_bytes(b).ok()))
    }

    /// Whether a record has a value, and comes before the least of those that are wanted.
    #[inline]
    fn admits<T: Record, V: Record + PartialOrd>(&self, record: (i64, &T), least: Option<&(i64, T)>) -> bool
    where
        F: Fn(&T) -> V,
    {
        let value = (self.value)(record.1);
        let is_missing = value.partial_cmp(&value).is_none() || self.none.is_none(&value);
        !is_missing && least.is_none_or(|least| self.order(record, (least.0, &least.1)).is_lt())
    }

    fn trim<T: Record, V: PartialOrd>(&self, Candidates { records, is_full }: &mut Candidates<T>)
    where
        F: Fn(&T) -> V,
    {
        records.sort_by(|a, b| self.order((a.0, &a.1), (b.0, &b.1)));
        records.truncate(self.count);
        *is_full = records.len() == self.count;
    }
}

impl<T: Record, V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static> Measure<T> for Top<F> {
    type State = Candidates<T>;
    always!(Vec<T>);

    #[inline]
    fn add(&self, candidates: &mut Candidates<T>, record: &T, time: i64) {
        let least = candidates.records.get(self.count - 1).filter(|_| candidates.is_full);
        if !self.admits((time, record), least) {
            return;
        }
        candidates.records.push((time, record.clone()));
        if candidates.records.len() / 2 >= self.count {
            self.trim(candidates);
        }
    }

    fn merge(&self, candidates: &mut Candidates<T>, later: Candidates<T>) -> Outcome {
        candidates.records.extend(later.records);
        if candidates.records.len() / 2 >= self.count {
            self.trim(candidates);
        }
        Ok(())
    }

    fn result(&self, candidates: &Candidates<T>) -> Result<Vec<T>, BoxError> {
        let mut best = candidates.clone();
        self.trim(&mut best);
        Ok(best.records.into_iter().map(|(_, record)| record).collect())
    }
}

/// Keeps only the records that are wanted, always in order.
struct Sorted<F>(Top<F>);

impl<T: Record, V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static> Measure<T> for Sorted<F> {
    type State = Vec<(i64, T)>;
    always!(Vec<T>);

    #[inline]
    fn add(&self, best: &mut Self::State, record: &T, time: i64) {
        let Self(top) = self;
        if top.admits((time, record), best.get(top.count - 1)) {
            best.truncate(top.count - 1);
            if best.len() == best.capacity() {
                // It doubles as usual, but never past what is wanted.
                best.reserve_exact(best.len().max(4).min(top.count - best.len()));
            }
            let place = best.partition_point(|kept| top.order((kept.0, &kept.1), (time, record)).is_le());
            best.insert(place, (time, record.clone()));
        }
    }

    fn merge(&self, best: &mut Self::State, later: Self::State) -> Outcome {
        later.iter().for_each(|(time, record)| self.add(best, record, *time));
        Ok(())
    }

    #[inline]
    fn result(&self, best: &Self::State) -> Result<Vec<T>, BoxError> {
        Ok(best.iter().map(|(_, record)| record.clone()).collect())
    }
}
