//! The stages that match the records of two keyed streams.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use stream_operators::keyed::{self, InnerJoin, JoinKind, Keying, LeftJoin, Mark, OuterJoin};
use stream_operators::record::Either;
use stream_operators::window::functions::WindowFunction;
use stream_operators::window::{Listing, Pairing, Window, WindowContext, WindowSpec, Windowed};
use stream_operators::{Key, Millis, Record};

use super::keyed::{stateful, timed};
use super::windows::Windows;
use super::{DataStream, Inputs, KeyedBy, KeyedStream};
use crate::problem::Require;
use crate::transformation::Logic;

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
            let is_global = spec.layout().is_ok_and(|layout| layout.is_global());
            let logic = Windows::by_time(keying, spec).logic(name, Some(merge), function);
            let problem = "a join has no trigger to fire `global()`; give it a window that ends";
            // It replaces the advice to add a trigger, which a join does not take.
            if is_global { Logic { problem: Some(problem.to_owned()), ..logic } } else { logic }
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
    /// The range may exclude either end, as `0s..10s` or a pair of `Bound`s does. A pair comes as soon as its second
    /// record has arrived. A record is late once the watermark has passed its time.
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
        self.within_distance::<R, InnerJoin>(("interval_join", "Interval Join"), other, inclusive(distance))
    }

    /// Like [`interval_join`](Self::interval_join), and also gives each record of this stream that has had no match, once
    /// the watermark says that none can come. That row has the timestamp of the end of its range, or the
    /// record's own if that is later.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000), ('a', 20_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders
    ///         |> left_interval_join(payments, 0s..=5s)
    ///         |> map(|(order, payment)| (order.1, payment.map(|payment| payment.1)))
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut rows = out.take();
    /// rows.sort();
    /// assert_eq!(rows, [(1_000, Some(3_000)), (20_000, None)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn left_interval_join<R: Record, M: Into<Millis> + Copy>(
        self,
        other: impl KeyedBy<K, R>,
        distance: impl RangeBounds<M>,
    ) -> DataStream<(T, Option<R>)> {
        self.within_distance::<R, LeftJoin>(("left_interval_join", "Left Interval Join"), other, inclusive(distance))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), and also gives each record of `other` that has had no match.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000), ('a', 20_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders
    ///         |> outer_interval_join(payments, 0s..=5s)
    ///         |> map(|(order, payment)| (order.map(|order| order.1), payment.map(|payment| payment.1)))
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut rows = out.take();
    /// rows.sort();
    /// assert_eq!(rows, [(None, Some(12_000)), (Some(1_000), Some(3_000)), (Some(20_000), None)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn outer_interval_join<R: Record, M: Into<Millis> + Copy>(
        self,
        other: impl KeyedBy<K, R>,
        distance: impl RangeBounds<M>,
    ) -> DataStream<(Option<T>, Option<R>)> {
        self.within_distance::<R, OuterJoin>(("outer_interval_join", "Outer Interval Join"), other, inclusive(distance))
    }

    #[track_caller]
    fn within_distance<R: Record, J: JoinKind<T, R>>(
        self,
        (spelling, name): (&'static str, &str),
        other: impl KeyedBy<K, R>,
        distance: RangeInclusive<i64>,
    ) -> DataStream<J::Row> {
        let waits_for_ever =
            (J::Left::IS_KEPT && *distance.end() == i64::MAX) || (J::Right::IS_KEPT && *distance.start() == i64::MIN);
        let (inputs, keying) = self.beside(other);
        let join = keyed::interval_join::<K, T, R, J>(keying.selector.clone(), distance.clone());
        inputs.node(spelling, [name; 2], |name, merge| {
            timed(name, Some(merge), keying, join)
                .require(!distance.is_empty(), "the range is empty, so nothing would match; write the lower end first")
                .require(!waits_for_ever, "with an open end a record could wait for its match for ever; give both ends")
        })
    }

    /// Gives each record, once the watermark has reached it, with the latest record of `other` that has the same key and
    /// is not later. Of several at one time, that is the last to arrive. Each key's latest is kept for ever, or
    /// for its [`max_age`](DataStream::max_age).
    ///
    /// An earlier join or window changes a record's timestamp, so put this stage before those.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 1_000), ('a', 20_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let payments = source(elements([('a', 3_000), ('a', 12_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders
    ///         |> join_as_of(payments)
    ///         |> map(|(order, payment)| (order.1, payment.map(|payment| payment.1)))
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut rows = out.take();
    /// rows.sort();
    /// assert_eq!(rows, [(1_000, None), (20_000, Some(12_000))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn join_as_of<R: Record>(self, other: impl KeyedBy<K, R>) -> DataStream<(T, Option<R>)> {
        let (inputs, mut keying) = self.beside(other);
        let (join, ttl) = (keyed::as_of_join(keying.selector.clone()), keying.ttl.take());
        inputs.node("join_as_of", ["As-Of Join"; 2], |name, merge| {
            timed(name, Some(merge), keying, join).require(
                ttl.is_none(),
                "`state_ttl` would make the result depend on the clock; write `join_as_of(..).max_age(..)`",
            )
        })
    }

    /// Pairs each record with the one record of `other` that has the same key, and waits for it if need be. It needs no
    /// event time. A second record of `other` with that key fails the job. Each key is kept for ever, or for its
    /// [`state_ttl`](Self::state_ttl). A pair has the later of its two timestamps.
    ///
    /// A record whose partner never comes gives nothing. If both streams have a time to live, this stream's applies.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([(7, 250), (8, 100), (7, 30)])) |> key_by(0);
    ///     let customers = source(elements([(7, 'A')])) |> key_by(0);
    ///     orders |> join_unique(customers) |> map(|(order, customer)| (customer.1, order.1)) |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('A', 250), ('A', 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn join_unique<R: Record>(self, other: impl KeyedBy<K, R>) -> DataStream<(T, R)> {
        let (inputs, keying) = self.beside(other);
        inputs.node("join_unique", ["Unique Join"; 2], |name, merge| {
            stateful(name, keying.ttl, vec![merge, keyed::unique_join(keying)])
        })
    }
}

impl<T> DataStream<T> {
    /// Makes the `join_as_of` before it match only right records that are at most this much older than the left one.
    /// The stage then forgets a key whose latest right record is older.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let orders = source(elements([('a', 4_000), ('a', 20_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     let rates = source(elements([('a', 3_000)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
    ///     orders |> join_as_of(rates).max_age(10s) |> map(|(_, rate)| rate) |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [Some(('a', 3_000)), None]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn max_age(self, age: impl Into<Millis>) -> Self {
        self.handle.set_option("max_age", |options| options.max_age = Some(age.into()));
        self
    }
}

fn inclusive<M: Into<Millis> + Copy>(distance: impl RangeBounds<M>) -> RangeInclusive<i64> {
    let end = |bound: Bound<&M>, inwards: i64, open: i64| match bound {
        Bound::Included(&end) => end.into().get(),
        Bound::Excluded(&end) => inwards + end.into(),
        Bound::Unbounded => open,
    };
    end(distance.start_bound(), 1, i64::MIN)..=end(distance.end_bound(), -1, i64::MAX)
}
