//! The stages that reduce or fold each key's records.

use std::sync::Arc;

use stream_operators::reducers::{self, Carry, Reducer, Summable, Which, is_greater, is_less};
use stream_operators::{Key, Record, keyed};

use super::keyed::stateful;
use super::{DataStream, KeyedStream};
use crate::transformation::{Logic, Physical};

impl<K: Key, T: Record> KeyedStream<K, T> {
    #[track_caller]
    fn rolling<R: Reducer<T>>(self, spelling: &'static str, name: &str, reducer: R) -> DataStream<T> {
        let (reducer, key) = (Arc::new(reducer), self.keying.selector.clone());
        let last = keyed::final_reduce(key.clone(), reducer.clone()).with_state(format!("batch {spelling}"));
        // A combiner hands on plain records, which have no room for a carry.
        let combiner = (R::REGROUPS && !R::Carry::IS_NEEDED).then(|| keyed::combiner(key, reducer.clone()));
        let mut logic =
            stateful(name, self.keying.ttl, vec![keyed::rolling_reduce(self.keying, reducer).with_state(spelling)]);
        (logic.batch_steps, logic.batch_combiner) = (Some(vec![last]), combiner);
        DataStream::physical(spelling, Physical::OneInput, vec![self.stream.handle], logic)
    }

    /// Gives, for each record, that record with the field summed over its key so far. In batch mode only each key's
    /// last result comes. An integer that overflows fails the job. In the macro, write `sum(1)` or `sum(.price)`.
    ///
    /// A sum of `f32` is added up with the precision of an `f64`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)])) |> key_by(0) |> sum(1) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1), ('b', 5), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sum<N: Summable>(self, field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static) -> DataStream<T> {
        self.rolling("sum", "Keyed Aggregation", reducers::sum(Which::Later, field))
    }

    /// Like [`sum`](Self::sum), with the field's least value so far. `None` and NaN are passed over.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2), ('a', 1), ('a', 3)])) |> key_by(0) |> min(1) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2), ('a', 1), ('a', 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn min<N: Record + PartialOrd>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataStream<T> {
        self.rolling("min", "Keyed Aggregation", reducers::extreme(Which::Later, is_less(), field))
    }

    /// Like [`sum`](Self::sum), with the field's greatest value so far.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2), ('a', 1), ('a', 3)])) |> key_by(0) |> max(1) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2), ('a', 2), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn max<N: Record + PartialOrd>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataStream<T> {
        self.rolling("max", "Keyed Aggregation", reducers::extreme(Which::Later, is_greater, field))
    }

    /// Gives, for each record, the first of its key so far that has the least value in the field.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1, 'x'), ('a', 2, 'y')])) |> key_by(0) |> min_by(1) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1, 'x'), ('a', 1, 'x')]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn min_by<N: Record + PartialOrd>(self, field: impl Fn(&T) -> &N + Send + Sync + 'static) -> DataStream<T> {
        self.rolling("min_by", "Keyed Aggregation", reducers::extreme_by(is_less(), field))
    }

    /// Gives, for each record, the first of its key so far that has the greatest value in the field.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2, 'x'), ('a', 1, 'y')])) |> key_by(0) |> max_by(1) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2, 'x'), ('a', 2, 'x')]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn max_by<N: PartialOrd>(self, field: impl Fn(&T) -> &N + Send + Sync + 'static) -> DataStream<T> {
        self.rolling("max_by", "Keyed Aggregation", reducers::extreme_by(|next, best| is_greater(next, best), field))
    }

    /// Gives, for each record, its key's records so far reduced by `f`, which gets the result so far and the record.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2), ('a', 1), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> reduce(|a, b| (a.0, a.1 * b.1))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2), ('a', 2), ('a', 6)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce(self, f: impl Fn(T, T) -> T + Send + Sync + 'static) -> DataStream<T> {
        self.rolling("reduce", "Keyed Reduce", reducers::custom(f))
    }

    /// Gives, for each record, its key and the key's records so far folded into `initial`, as [`Iterator::fold`] does.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)]))
    ///         |> key_by(0)
    ///         |> fold(0, |count, _| count + 1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1), ('b', 1), ('a', 2)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn fold<A: Record + Sync>(
        self,
        initial: A,
        f: impl Fn(A, T) -> A + Send + Sync + 'static,
    ) -> DataStream<(K, A)> {
        let fold = move |so_far: Option<A>, record| f(so_far.unwrap_or_else(|| initial.clone()), record);
        let (fold, ttl) = (Arc::new(fold), self.keying.ttl);
        let last = keyed::final_fold(self.keying.selector.clone(), fold.clone()).with_state("batch fold");
        let logic = stateful("Keyed Fold", ttl, vec![keyed::rolling_fold(self.keying, fold).with_state("fold")]);
        let logic = Logic { batch_steps: Some(vec![last]), ..logic };
        DataStream::physical("fold", Physical::OneInput, vec![self.stream.handle], logic)
    }
}
