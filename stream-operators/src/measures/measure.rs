//! What a measure is, and how measures are put together.

use crate::record::{BoxError, Record};

/// One of the [`Measures`](super::Measures). Only this library implements it; your own is an `Aggregate`.
pub trait Measure<T>: Send + Sync + 'static {
    #[doc(hidden)]
    type State: Record + Default;
    /// What it gives.
    type Value;
    /// What it gives where there may be no record, as under `.only` and `.fill_gaps`.
    type OrEmpty;
    /// Whether the groups in which records are added up can show, as in the last digits of a float.
    #[doc(hidden)]
    const MINDS_GROUPS: bool = false;

    #[doc(hidden)]
    fn add(&self, state: &mut Self::State, record: &T, time: i64);
    #[doc(hidden)]
    fn merge(&self, earlier: &mut Self::State, later: Self::State) -> Result<(), BoxError>;
    #[doc(hidden)]
    fn result(&self, state: &Self::State) -> Result<Self::OrEmpty, BoxError>;
    #[doc(hidden)]
    fn present(result: Self::OrEmpty) -> Option<Self::Value>;
}

/// The start of a list of measures.
impl<T> Measure<T> for () {
    type State = ();
    type Value = ();
    type OrEmpty = ();

    #[inline]
    fn add(&self, (): &mut (), _: &T, _: i64) {}

    fn merge(&self, (): &mut (), (): ()) -> Result<(), BoxError> {
        Ok(())
    }

    fn result(&self, (): &()) -> Result<(), BoxError> {
        Ok(())
    }

    fn present((): ()) -> Option<()> {
        Some(())
    }
}

/// A list of measures, and one more.
impl<T, A: Measure<T>, B: Measure<T>> Measure<T> for (A, B) {
    type State = (A::State, B::State);
    type Value = (A::Value, B::Value);
    type OrEmpty = (A::OrEmpty, B::OrEmpty);
    const MINDS_GROUPS: bool = A::MINDS_GROUPS || B::MINDS_GROUPS;

    #[inline]
    fn add(&self, (a, b): &mut Self::State, record: &T, time: i64) {
        self.0.add(a, record, time);
        self.1.add(b, record, time);
    }

    #[inline]
    fn merge(&self, (a, b): &mut Self::State, later: Self::State) -> Result<(), BoxError> {
        self.0.merge(a, later.0).and_then(|()| self.1.merge(b, later.1))
    }

    #[inline]
    fn result(&self, (a, b): &Self::State) -> Result<Self::OrEmpty, BoxError> {
        Ok((self.0.result(a)?, self.1.result(b)?))
    }

    fn present((a, b): Self::OrEmpty) -> Option<Self::Value> {
        A::present(a).zip(B::present(b))
    }
}

/// A measure of only the records that a condition keeps.
pub(super) struct Only<M, F>(pub(super) M, pub(super) F);

impl<T, M: Measure<T>, F: Fn(&T) -> bool + Send + Sync + 'static> Measure<T> for Only<M, F> {
    type State = M::State;
    type Value = M::OrEmpty;
    type OrEmpty = M::OrEmpty;
    const MINDS_GROUPS: bool = M::MINDS_GROUPS;

    #[inline]
    fn add(&self, state: &mut M::State, record: &T, time: i64) {
        if self.1(record) {
            self.0.add(state, record, time);
        }
    }

    fn merge(&self, earlier: &mut M::State, later: M::State) -> Result<(), BoxError> {
        self.0.merge(earlier, later)
    }

    #[inline]
    fn result(&self, state: &M::State) -> Result<M::OrEmpty, BoxError> {
        self.0.result(state)
    }

    fn present(result: M::OrEmpty) -> Option<M::OrEmpty> {
        Some(result)
    }
}

/// The items of a measure that has a value of this type even with no record.
macro_rules! always {
    ($value:ty) => {
        type Value = $value;
        type OrEmpty = $value;

        fn present(result: $value) -> Option<$value> {
            Some(result)
        }
    };
}

pub(super) use always;
