//! The stages that say what each window gives.

use std::marker::PhantomData;

use stream_operators::reducers::{self, Summable, Which, is_greater, is_less};
use stream_operators::window::Listing;
use stream_operators::window::functions::{Reducing, WindowFunction};
use stream_operators::window::rows::{Aggregating, Count, Folding};
use stream_operators::window::{Aggregate, WindowContext};
use stream_operators::{Key, Record};

use super::{DataStream, WindowKind, WindowedStream};
use crate::problem::Require;
use crate::transformation::Logic;

impl<K: Key, T: Record, W: WindowKind> WindowedStream<K, T, W> {
    #[track_caller]
    pub(super) fn compute_as<F: WindowFunction<K, T>>(
        self,
        spelling: &'static str,
        name: &str,
        function: F,
    ) -> DataStream<F::Output> {
        let (late_to, logic) = (self.windows.late_to, self.windows.logic(name, None, function));
        let stream = self.stream.then(spelling, Logic { emits_any_tag: spelling == "process", ..logic });
        late_to.into_iter().fold(stream, DataStream::late_to)
    }

    #[track_caller]
    fn compute<F: WindowFunction<K, T>>(self, spelling: &'static str, function: F) -> DataStream<F::Output> {
        self.compute_as(spelling, spelling, function)
    }

    /// For a function that gives no rows.
    #[track_caller]
    fn compute_records<F: WindowFunction<K, T>>(self, spelling: &'static str, function: F) -> DataStream<F::Output> {
        let problem =
            format!("`{spelling}` gives no rows for `.flat_rows` to shape; remove that, or write `summarize(..)`");
        self.require(!W::IS_FLAT, &problem).compute(spelling, function)
    }

    /// Gives each window's first record, with the field summed over the window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> sum(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 3), ('a', 7)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sum<N: Summable>(self, field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static) -> DataStream<T> {
        self.compute_records("sum", Reducing(reducers::sum(Which::Earlier, field)))
    }

    /// Gives each window's first record, with the field's least value in the window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> min(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn min<N: Record + PartialOrd>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataStream<T> {
        self.compute_records("min", Reducing(reducers::extreme(Which::Earlier, is_less(), field)))
    }

    /// Gives each window's first record, with the field's greatest value in the window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> max(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2), ('a', 4)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn max<N: Record + PartialOrd>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataStream<T> {
        self.compute_records("max", Reducing(reducers::extreme(Which::Earlier, is_greater, field)))
    }

    /// Gives each window's first record with the least value in the field.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1, 'x'), ('a', 2, 'y')]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> min_by(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1, 'x')]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn min_by<N: Record + PartialOrd>(self, field: impl Fn(&T) -> &N + Send + Sync + 'static) -> DataStream<T> {
        self.compute_records("min_by", Reducing(reducers::extreme_by(is_less(), field)))
    }

    /// Gives each window's first record with the greatest value in the field.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1, 'x'), ('a', 2, 'y')]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> max_by(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2, 'y')]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn max_by<N: PartialOrd>(self, field: impl Fn(&T) -> &N + Send + Sync + 'static) -> DataStream<T> {
        self.compute_records("max_by", Reducing(reducers::extreme_by(|next, best| is_greater(next, best), field)))
    }

    /// Gives each window's records reduced to one.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> reduce(|a, b| (a.0, a.1 * b.1))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 2), ('a', 12)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce(self, f: impl Fn(T, T) -> T + Send + Sync + 'static) -> DataStream<T> {
        self.compute_records("reduce", Reducing(reducers::custom(f)))
    }

    /// Gives a row with the number of records in each window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1_000), ('a', 2_000), ('a', 11_000)]))
    ///         |> watermarks(.1, bounded(0s))
    ///         |> key_by(0)
    ///         |> window(tumbling(10s))
    ///         |> count()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take()[0], Windowed { key: 'a', start: 0, end: 10_000, value: 2 });
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn count(self) -> DataStream<W::Row<K, u64>> {
        self.compute("count", Aggregating(Count, W::row))
    }

    /// Gives a row with each window's records folded into `initial`, as [`Iterator::fold`] does. Two folds cannot be
    /// merged, so a session keeps its records until it fires; [`aggregate`](Self::aggregate) avoids that.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 3)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> fold(String::new(), |digits, (_, n)| format!("{digits}{n}"))
    ///         |> map(|(_, digits)| digits)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ["12", "43"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn fold<A: Record + Sync>(
        self,
        initial: A,
        f: impl Fn(A, T) -> A + Send + Sync + 'static,
    ) -> DataStream<W::Row<K, A>> {
        self.compute("fold", Folding(initial, f, W::row))
    }

    /// Gives a row with the result of your own [`Aggregate`] for each window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// struct Mean;
    ///
    /// impl stream_dsl::windows::Aggregate<(char, f64)> for Mean {
    ///     type Accumulator = (f64, f64);
    ///     type Output = f64;
    ///
    ///     fn add(&self, so_far: &mut (f64, f64), (_, value): (char, f64)) {
    ///         self.merge(so_far, (value, 1.0));
    ///     }
    ///
    ///     fn merge(&self, so_far: &mut (f64, f64), (sum, count): (f64, f64)) {
    ///         *so_far = (so_far.0 + sum, so_far.1 + count);
    ///     }
    ///
    ///     fn result(&self, (sum, count): (f64, f64)) -> f64 {
    ///         sum / count
    ///     }
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1.0), ('a', 2.0)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> aggregate(Mean)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1.5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn aggregate<A: Aggregate<T>>(self, aggregate: A) -> DataStream<W::Row<K, A::Output>> {
        self.compute("aggregate", Aggregating(aggregate, W::row))
    }

    /// Keeps each window's records and hands them all to `f`, which emits any number of rows.
    ///
    /// The records are in their order of arrival, except that sessions which merge are put end to end.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1_000), ('a', 2_000), ('a', 11_000)]))
    ///         |> watermarks(.1, bounded(0s))
    ///         |> key_by(0)
    ///         |> window(tumbling(10s))
    ///         |> process(|records, ctx| ctx.emit((*ctx.key(), ctx.window().end, records.len())))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 10_000, 2), ('a', 20_000, 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<U: Record>(
        self,
        f: impl Fn(Vec<T>, &mut WindowContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.compute_records("process", Listing(f, PhantomData))
    }
}
