//! The stages that compute measures.

use std::sync::Arc;

use stream_operators::measures::{self, Measure, Measures, Summarizer, Summary};
use stream_operators::window::rows::Summarizing;
use stream_operators::{Key, Record};

use super::keyed::stateful;
use super::{DataStream, KeyedStream, WindowKind, WindowedStream};
use crate::problem::Require;
use crate::transformation::Logic;

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Gives, for each record, its key and the [`Measures`] of the key's records so far. In batch mode only each key's
    /// last result comes.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)]))
    ///         |> key_by(0)
    ///         |> summarize(count(), mean(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', (1, 1.0)), ('b', (1, 5.0)), ('a', (2, 1.5))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn summarize<S: Summary<T>>(self, measures: impl FnOnce(Measures<T>) -> S) -> DataStream<(K, S::Output)> {
        self.measure("summarize", measures(Measures::none()).into_summarizer())
    }

    /// Gives, for each record, its key and the `count` records of the key so far that have the greatest `value`, in the
    /// order of [a window's `top`](WindowedStream::top). In batch mode only each key's last result comes.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 5), ('a', 9), ('a', 7)]))
    ///         |> key_by(0)
    ///         |> top(2, .1)
    ///         |> map(|(_, best)| Vec::from_iter(best.iter().map(|record| record.1)))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [vec![5], vec![9, 5], vec![9, 7]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn top<V: Record + PartialOrd>(
        self,
        count: usize,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
    ) -> DataStream<(K, Vec<T>)> {
        self.measure("top", measures::rolling_top(count, value))
    }

    #[track_caller]
    fn measure<M: Measure<T>, V: Record>(
        self,
        spelling: &'static str,
        summarizer: Summarizer<T, M, V>,
    ) -> DataStream<(K, V)> {
        let summarizer = Arc::new(summarizer);
        let (name, problem) = (format!("Keyed {}", summarizer.name), summarizer.problem.clone());
        let last = measures::final_summary(self.keying.selector.clone(), summarizer.clone());
        let logic = stateful(name, self.keying.ttl, vec![measures::rolling_summary(self.keying, summarizer)]);
        self.stream.then(spelling, Logic { batch_steps: Some(vec![last]), problem: problem.or(logic.problem), ..logic })
    }
}

impl<K: Key, T: Record, W: WindowKind> WindowedStream<K, T, W> {
    /// Gives a row for each window with the [`Measures`] of its records: a tuple, the bare value of a single measure, or
    /// a struct of your own.
    ///
    /// A tuple has up to 16 measures, and a struct up to 32.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Stats {
    ///     hits: u64,
    ///     errors: u64,
    ///     slowest: u32,
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([(1_000, 200, 30_u32), (2_000, 500, 90)]))
    ///         |> watermarks(.0, bounded(0s))
    ///         |> window_all(tumbling(10s))
    ///         |> summarize(Stats { hits: count(), errors: count().only(|hit| hit.1 >= 500), slowest: max(.2) })
    ///         |> map(|row| row.value)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [Stats { hits: 2, errors: 1, slowest: 90 }]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn summarize<S: Summary<T>>(
        self,
        measures: impl FnOnce(Measures<T, (), W::Gaps>) -> S,
    ) -> DataStream<W::Row<K, S::Output>> {
        self.measure("summarize", measures(Measures::none()).into_summarizer())
    }

    /// Gives a row for each window with the `count` records that have the greatest `value`, greatest first. Of equal
    /// values the earlier record comes first. `None` and NaN are passed over. The order of arrival
    /// never decides, and a window keeps at most twice `count` records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([(1_000, 5), (2_000, 9), (3_000, 7)]))
    ///         |> watermarks(.0, bounded(0s))
    ///         |> window_all(tumbling(10s))
    ///         |> top(2, .1)
    ///         |> map(|row| row.value)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [[(2_000, 9), (3_000, 7)]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn top<V: Record + PartialOrd>(
        self,
        count: usize,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
    ) -> DataStream<W::Row<K, Vec<T>>> {
        self.measure("top", measures::top(count, value))
    }

    #[track_caller]
    fn measure<M: Measure<T>, V: Record>(
        self,
        spelling: &'static str,
        summarizer: Summarizer<T, M, V>,
    ) -> DataStream<W::Row<K, V>> {
        let (name, problem) = (summarizer.name.clone(), summarizer.problem.clone());
        let windowed = self.require(problem.is_none(), &problem.unwrap_or_default());
        windowed.compute_as(spelling, &name, Summarizing(summarizer, W::row))
    }
}
