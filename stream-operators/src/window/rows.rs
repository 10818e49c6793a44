//! The window functions that give one row with a key, a window and a value.

use super::bounds::{Firing, Window};
use super::functions::{Arrival, Merging, WindowContext, WindowFunction};
use crate::measures::{Measure, Summarizer};
use crate::operator::Outcome;
use crate::record::{BoxError, Record};

/// An incremental aggregation with a type of its own for the work in progress, such as a sum and a count for a mean.
///
/// The result must not depend on the order of the records. Windows of every kind merge accumulators: each core adds up
/// the records that it has read, and windows that overlap share their parts.
pub trait Aggregate<T>: Send + Sync + 'static {
    /// The work in progress. It starts as its default value.
    type Accumulator: Record + Default;
    /// The result.
    type Output: Record;

    /// Takes in a record.
    fn add(&self, accumulator: &mut Self::Accumulator, record: T);
    /// Takes in the records of another accumulator.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator);
    /// Gives the result.
    fn result(&self, accumulator: Self::Accumulator) -> Self::Output;
}

/// Makes a row of a key, its window and their value.
pub type Row<K, V, U> = fn(K, Window, Firing, V) -> U;

impl<K: Clone, U: Record> WindowContext<'_, K, U> {
    fn emit_row<V>(&mut self, row: Row<K, V, U>, value: V) {
        self.emit(row(self.key().clone(), self.window(), self.firing(), value));
    }
}

/// Gives a row with the result of an [`Aggregate`].
pub struct Aggregating<K, A, V, U>(pub A, pub Row<K, V, U>);

impl<K: Record, T, A: Aggregate<T>, U: Record> WindowFunction<K, T> for Aggregating<K, A, A::Output, U> {
    type Contents = A::Accumulator;
    type Shelf = ();
    type Output = U;
    const MERGING: Merging = Merging::Freely;
    const COMBINES: bool = true;
    const STAYS_SMALL: bool = !std::mem::needs_drop::<A::Accumulator>();

    #[inline]
    fn add(&self, contents: &mut Option<A::Accumulator>, record: T, _: Arrival) -> Outcome {
        self.0.add(contents.get_or_insert_default(), record);
        Ok(())
    }

    fn merge(&self, mut earlier: A::Accumulator, later: A::Accumulator) -> Result<A::Accumulator, BoxError> {
        self.0.merge(&mut earlier, later);
        Ok(earlier)
    }

    fn empty(&self) -> Option<A::Accumulator> {
        Some(Default::default())
    }

    fn emit(&self, contents: A::Accumulator, (): &mut (), ctx: &mut WindowContext<'_, K, U>) -> Outcome {
        ctx.emit_row(self.1, self.0.result(contents));
        Ok(())
    }
}

/// Gives a row with the results of measures.
pub struct Summarizing<K, T, M: Measure<T>, V, U>(pub Summarizer<T, M, V>, pub Row<K, V, U>);

impl<K: Record, T: Record, M: Measure<T>, V: Record, U: Record> WindowFunction<K, T> for Summarizing<K, T, M, V, U> {
    type Contents = M::State;
    type Shelf = ();
    type Output = U;
    const MERGING: Merging = Merging::Freely;
    const COMBINES: bool = !M::MINDS_GROUPS;
    const STAYS_SMALL: bool = !std::mem::needs_drop::<M::State>();

    #[inline]
    fn add(&self, contents: &mut Option<M::State>, record: T, arrival: Arrival) -> Outcome {
        self.0.measure.add(contents.get_or_insert_default(), &record, arrival.time);
        Ok(())
    }

    #[inline]
    fn merge(&self, mut earlier: M::State, later: M::State) -> Result<M::State, BoxError> {
        self.0.measure.merge(&mut earlier, later).map(|()| earlier)
    }

    fn empty(&self) -> Option<M::State> {
        Some(Default::default())
    }

    fn emit(&self, contents: M::State, (): &mut (), ctx: &mut WindowContext<'_, K, U>) -> Outcome {
        self.0.result(&contents).map(|value| ctx.emit_row(self.1, value))
    }
}

/// Counts records.
#[doc(hidden)]
pub struct Count;

impl<T> Aggregate<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    #[inline]
    fn add(&self, count: &mut u64, _: T) {
        *count += 1;
    }

    fn merge(&self, count: &mut u64, other: u64) {
        *count += other;
    }

    fn result(&self, count: u64) -> u64 {
        count
    }
}

/// Gives a row with a window's records folded into a clone of the first value.
pub struct Folding<K, F, A, U>(pub A, pub F, pub Row<K, A, U>);

impl<K: Record, T, A: Record + Sync, U: Record, F> WindowFunction<K, T> for Folding<K, F, A, U>
where
    F: Fn(A, T) -> A + Send + Sync + 'static,
{
    type Contents = A;
    type Shelf = ();
    type Output = U;
    const MERGING: Merging = Merging::Never;

    #[inline]
    fn add(&self, contents: &mut Option<A>, record: T, _: Arrival) -> Outcome {
        *contents = Some(self.1(contents.take().unwrap_or_else(|| self.0.clone()), record));
        Ok(())
    }

    fn merge(&self, _: A, _: A) -> Result<A, BoxError> {
        Err("two folds cannot be merged".into())
    }

    fn empty(&self) -> Option<A> {
        Some(self.0.clone())
    }

    fn emit(&self, contents: A, (): &mut (), ctx: &mut WindowContext<'_, K, U>) -> Outcome {
        ctx.emit_row(self.2, contents);
        Ok(())
    }
}
