//! The stages that match the records of two keyed streams by time.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use stream_operators::keyed::{self, Keying};
use stream_operators::record::Either;
use stream_operators::window::functions::WindowFunction;
use stream_operators::window::{Listing, Pairing, Window, WindowContext, WindowSpec, Windowed};
use stream_operators::{Key, Millis, Record};

use super::keyed::stateful;
use super::windows::{NO_TTL, Windows};
use super::{DataStream, Inputs, KeyedBy, KeyedStream};
use crate::transformation::Logic;
use crate::work::Lateness;

type Both<K, M> = (Inputs<M>, Keying<K, M>);

impl<K: Key, T: Record> KeyedStream<K, T> {
    fn beside<R: Record>(self, other: impl KeyedBy<K, R>) -> Both<K, Either<T, R>> {
        let other = other.into_keyed();
        let (left, right) = (self.keying.selector, other.keying.selector);
        let keying = Keying::<K, Either<T, R>> {
            selector: keyed::selector(move |record| match record {
                Either::Left(record) => left.key_of(record),
                Either::Right(record) => right.key_of(record),
            }),
            ttl: self.keying.ttl.or(other.keying.ttl),
        };
        (self.stream.connect(other.stream), keying)
    }

    #[track_caller]
    fn per_window<R: Record, F: WindowFunction<K, Either<T, R>>>(
        self,
        spelling: &'static str,
        other: impl KeyedBy<K, R>,
        spec: &WindowSpec,
        function: F,
    ) -> DataStream<F::Output> {
        let (inputs, keying) = self.beside(other);
        inputs.node(spelling, [spelling; 2], |name, merge| {
            Windows::by_time(keying, spec).logic(name, Some(merge), function)
        })
    }

    /// Pairs each record with each of `other` that has the same key and is in the same window.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders |> join(payments, tumbling(10s)) |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(('a', 1_000), ('a', 3_000))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn join<R: Record>(self, other: impl KeyedBy<K, R>, window: WindowSpec) -> DataStream<(T, R)> {
        self.per_window("join", other, &window, Pairing)
    }

    /// Gives, for each key and window, the records of this stream and those of `other`. One list may be empty.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders
    ///         |> co_group(payments, tumbling(10s))
    ///         |> map(|row| (row.start, row.value.0.len(), row.value.1.len()))
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(0, 1, 1), (10_000, 0, 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "an alias would hide what users get")]
    pub fn co_group<R: Record>(
        self,
        other: impl KeyedBy<K, R>,
        window: WindowSpec,
    ) -> DataStream<Windowed<K, (Vec<T>, Vec<R>)>> {
        let by_side = |records: Vec<Either<T, R>>, ctx: &mut WindowContext<'_, K, _>| {
            let (mut left, mut right) = (Vec::new(), Vec::new());
            for record in records {
                match record {
                    Either::Left(record) => left.push(record),
                    Either::Right(record) => right.push(record),
                }
            }
            let (key, Window { start, end }) = (ctx.key().clone(), ctx.window());
            ctx.emit(Windowed { key, start, end, value: (left, right) });
        };
        self.per_window("co_group", other, &window, Listing(by_side, PhantomData))
    }

    /// Pairs each record with each of `other` that has the same key and is later by a time within `distance`, such as
    /// `-5s..=10s`. A pair has the later of its two timestamps. With an open end, one side is kept for ever.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders |> interval_join(payments, 0s..=5s) |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(('a', 1_000), ('a', 3_000))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn interval_join<R: Record, M: Into<Millis> + Copy>(
        self,
        other: impl KeyedBy<K, R>,
        distance: impl RangeBounds<M>,
    ) -> DataStream<(T, R)> {
        let inclusive = |bound: Bound<&M>, inwards: i64, open: i64| match bound {
            Bound::Included(&end) => end.into().get(),
            Bound::Excluded(&end) => inwards + end.into(),
            Bound::Unbounded => open,
        };
        let distance = inclusive(distance.start_bound(), 1, i64::MIN)..=inclusive(distance.end_bound(), -1, i64::MAX);
        let (inputs, Keying { selector, ttl }) = self.beside(other);
        inputs.node("interval_join", ["Interval Join"; 2], |name, merge| {
            let (sort, join) =
                (keyed::in_time_order(selector.clone()), keyed::interval_join(selector, distance.clone()));
            let mut logic = stateful(name, None, vec![merge.clone(), join.clone()])
                .waiting_for_time(true)
                .require(ttl.is_none(), NO_TTL)
                .require(!distance.is_empty(), "the range is empty, so nothing would match; write the lower end first");
            logic.work.timing.lateness = Lateness::Join;
            Logic { batch_steps: Some(vec![merge, sort, join]), needs_event_time: true, ..logic }
        })
    }
}
