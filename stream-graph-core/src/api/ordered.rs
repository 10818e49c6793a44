//! The stages that take each key's records in time order.

use stream_operators::{Key, Millis, OutputTag, Record, keyed};

use super::keyed::timed;
use super::{DataStream, KeyedStream};
use crate::problem::Require;
use crate::transformation::TransformationKind;

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Gives a key's first record, and then none until one that is at least `span` later than the last that it gave.
    /// A record comes once the watermark has reached it, so the order of arrival decides only among equal times.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2_000), ('a', 1_000), ('a', 10_000), ('a', 11_000)]))
    ///         |> watermarks(.1, bounded(5s))
    ///         |> key_by(0)
    ///         |> distinct(10s)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1_000), ('a', 11_000)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn distinct(self, span: impl Into<Millis>) -> DataStream<T> {
        let span = span.into();
        let stage = keyed::distinct(self.keying.selector.clone(), span);
        let logic = timed(format!("Distinct({span})"), None, self.keying, stage);
        self.stream.then("distinct", logic.require(span.get() > 0, "no record would be left out; give 1ms or more"))
    }

    /// Gives each key's records in time order, as the watermark reaches them. Those of one time stay in the order of
    /// their arrival. The result is still keyed.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3_000), ('a', 1_000), ('a', 2_000)]))
    ///         |> watermarks(.1, bounded(5s))
    ///         |> key_by(0)
    ///         |> sort_by_time()
    ///         |> sum(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1_000), ('a', 3_000), ('a', 6_000)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sort_by_time(self) -> Self {
        let by_key = self.stream.handle.transformation.clone();
        let TransformationKind::Partition(partitioner) = &by_key.kind else { unreachable!("it is keyed") };
        let stage = keyed::sort_by_time(self.keying.selector.clone());
        let sorted: DataStream<T> =
            self.stream.then("sort_by_time", timed("Sort By Time", None, self.keying.clone(), stage));
        let stream = DataStream::new("key_by", vec![sorted.handle], TransformationKind::Partition(partitioner.clone()));
        stream.handle.transformation.options().field_path = by_key.options().field_path;
        Self { stream, keying: self.keying, keeps_key: true }
    }

    /// After `sort_by_time`: see [`DataStream::late_to`].
    pub fn late_to(self, tag: OutputTag<T>) -> Self {
        drop(self.last_stage().late_to(tag));
        self
    }

    /// After `sort_by_time`: see [`DataStream::side_output`].
    #[track_caller]
    pub fn side_output<S: Record>(self, tag: OutputTag<S>) -> DataStream<S> {
        self.last_stage().side_output(tag)
    }
}
