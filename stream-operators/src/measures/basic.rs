//! The measures that are exact.

use std::any::type_name;
use std::collections::HashSet;

use foldhash::fast::RandomState;

use super::measure::{Measure, always};
use super::numbers::{Measurable, Total};
use crate::record::{BoxError, Key, Outcome, Record};
use crate::reducers::{NoneTest, is_greater};

pub(super) struct Count;

impl<T> Measure<T> for Count {
    type State = u64;
    always!(u64);

    #[inline]
    fn add(&self, count: &mut u64, _: &T, _: i64) {
        *count += 1;
    }

    #[inline]
    fn merge(&self, count: &mut u64, later: u64) -> Outcome {
        *count += later;
        Ok(())
    }

    fn result(&self, count: &u64) -> Result<u64, BoxError> {
        Ok(*count)
    }
}

/// See [`Measures::sum`](super::Measures::sum).
pub struct Sum<F>(pub(super) F);

impl<T, N: Measurable, F: Fn(&T) -> N + Send + Sync + 'static> Measure<T> for Sum<F> {
    type State = N::Total;
    always!(N::Sum);
    const MINDS_GROUPS: bool = N::Total::IS_ROUNDED;

    #[inline]
    fn add(&self, total: &mut N::Total, record: &T, _: i64) {
        if let Some(value) = self.0(record).total() {
            total.add(value);
        }
    }

    #[inline]
    fn merge(&self, total: &mut N::Total, later: N::Total) -> Outcome {
        total.add(later);
        Ok(())
    }

    #[inline]
    fn result(&self, total: &N::Total) -> Result<N::Sum, BoxError> {
        N::sum(*total).ok_or_else(|| overflow(total.as_float(), type_name::<N::Sum>()))
    }
}

#[cold]
fn overflow(total: f64, sum: &str) -> BoxError {
    format!("the sum {total} overflows `{sum}`; give `sum` a wider type, as in `sum(|record| record.n as i64)`").into()
}

/// See [`Measures::mean`](super::Measures::mean).
pub struct Mean<F>(pub(super) F);

impl<T, N: Measurable, F: Fn(&T) -> N + Send + Sync + 'static> Measure<T> for Mean<F> {
    /// The total and the count.
    type State = (N::Total, u64);
    always!(f64);
    const MINDS_GROUPS: bool = N::Total::IS_ROUNDED;

    #[inline]
    fn add(&self, (total, count): &mut Self::State, record: &T, _: i64) {
        if let Some(value) = self.0(record).total() {
            total.add(value);
            *count += 1;
        }
    }

    #[inline]
    fn merge(&self, (total, count): &mut Self::State, later: Self::State) -> Outcome {
        total.add(later.0);
        *count += later.1;
        Ok(())
    }

    fn result(&self, (total, count): &Self::State) -> Result<f64, BoxError> {
        Ok(total.as_float() / *count as f64)
    }
}

/// Which of two values, each with its time, a [`Pick`] keeps.
pub trait Preference<V>: Send + Sync + 'static {
    /// `next` has arrived later.
    fn replaces(&self, next: &(i64, V), kept: &(i64, V)) -> bool;
}

/// See [`Measures::min`](super::Measures::min).
#[derive(Debug)]
pub struct Least(pub(super) NoneTest);
/// See [`Measures::max`](super::Measures::max).
#[derive(Debug)]
pub struct Greatest;
/// See [`Measures::first`](super::Measures::first).
#[derive(Debug)]
pub struct Earliest;
/// See [`Measures::last`](super::Measures::last).
#[derive(Debug)]
pub struct Latest;

#[doc(hidden)]
impl<V: Record + PartialOrd> Preference<V> for Least {
    fn replaces(&self, (_, next): &(i64, V), (_, kept): &(i64, V)) -> bool {
        self.0.is_less(next, kept)
    }
}

#[doc(hidden)]
impl<V: PartialOrd> Preference<V> for Greatest {
    fn replaces(&self, (_, next): &(i64, V), (_, kept): &(i64, V)) -> bool {
        is_greater(next, kept)
    }
}

#[doc(hidden)]
impl<V> Preference<V> for Earliest {
    fn replaces(&self, (next, _): &(i64, V), (kept, _): &(i64, V)) -> bool {
        next < kept
    }
}

#[doc(hidden)]
impl<V> Preference<V> for Latest {
    fn replaces(&self, (next, _): &(i64, V), (kept, _): &(i64, V)) -> bool {
        next >= kept
    }
}

/// Keeps the one value that `P` prefers.
pub struct Pick<F, P>(pub(super) F, pub(super) P);

#[doc(hidden)]
impl<T, V: Record, F: Fn(&T) -> V + Send + Sync + 'static, P: Preference<V>> Measure<T> for Pick<F, P> {
    type State = Option<(i64, V)>;
    type Value = V;
    type OrEmpty = Option<V>;

    #[inline]
    fn add(&self, kept: &mut Self::State, record: &T, time: i64) {
        let next = (time, self.0(record));
        if kept.as_ref().is_none_or(|kept| self.1.replaces(&next, kept)) {
            *kept = Some(next);
        }
    }

    fn merge(&self, kept: &mut Self::State, later: Self::State) -> Outcome {
        if later.as_ref().is_some_and(|later| kept.as_ref().is_none_or(|kept| self.1.replaces(later, kept))) {
            *kept = later;
        }
        Ok(())
    }

    fn result(&self, kept: &Self::State) -> Result<Option<V>, BoxError> {
        Ok(kept.as_ref().map(|(_, value)| value.clone()))
    }

    fn present(result: Option<V>) -> Option<V> {
        result
    }
}

/// See [`Measures::count_distinct`](super::Measures::count_distinct).
pub struct CountDistinct<F>(pub(super) F, pub(super) NoneTest);

impl<T, V: Key, F: Fn(&T) -> V + Send + Sync + 'static> Measure<T> for CountDistinct<F> {
    type State = HashSet<V, RandomState>;
    always!(u64);

    #[inline]
    fn add(&self, seen: &mut Self::State, record: &T, _: i64) {
        let value = self.0(record);
        // Most values are known, and looking is cheaper than inserting.
        if !seen.contains(&value) && !self.1.is_none(&value) {
            seen.insert(value);
        }
    }

    fn merge(&self, seen: &mut Self::State, mut later: Self::State) -> Outcome {
        if later.len() > seen.len() {
            std::mem::swap(seen, &mut later);
        }
        seen.extend(later);
        Ok(())
    }

    fn result(&self, seen: &Self::State) -> Result<u64, BoxError> {
        Ok(seen.len() as u64)
    }
}
