//! The stages that look at one record at a time.

use stream_operators::batch::RecordType;
use stream_operators::context::ProcessContext;
use stream_operators::emitter::Emitter;
use stream_operators::operator::OperatorFactory;
use stream_operators::time::{self, EventTime, WatermarkStrategy};
use stream_operators::{BoxError, Millis, OutputTag, Record, stateless};

use super::DataStream;
use crate::problem::Require;
use crate::transformation::{Logic, Physical, TransformationKind};

impl<T> DataStream<T> {
    #[track_caller]
    pub(super) fn then<U: Record>(self, spelling: &'static str, logic: Logic) -> DataStream<U> {
        DataStream::physical(spelling, Physical::OneInput, vec![self.handle], logic)
    }

    #[track_caller]
    fn step<U: Record>(self, spelling: &'static str, name: &str, step: OperatorFactory) -> DataStream<U> {
        self.then(spelling, Logic::new(name, vec![step]))
    }

    /// Turns each record into another.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! { source(elements([1, 2, 3])) |> map(|n| n * 10) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [10, 20, 30]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn map<U: Record>(self, f: impl Fn(T) -> U + Send + Sync + 'static) -> DataStream<U>
    where
        T: Record,
    {
        self.step("map", "Map", stateless::map(f))
    }

    /// Keeps the records for which `keep` is true.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! { source(elements([1, 2, 3])) |> filter(|n| n % 2 == 1) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self
    where
        T: Record,
    {
        self.step("filter", "Filter", stateless::filter(keep))
    }

    /// Turns each record into another, or drops it.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(text_lines("1\nx\n3")) |> filter_map(|line| line.parse::<u8>().ok()) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: Record>(self, f: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> DataStream<U>
    where
        T: Record,
    {
        self.step("filter_map", "Filter Map", stateless::filter_map(f))
    }

    /// Turns each record into any number. In the macro, the iterator may borrow from the record; without it, use
    /// [`flat_map_into`](Self::flat_map_into) for that.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(text_lines("to be\nor")) |> flat_map(|line| line.split(' ').map(String::from)) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ["to", "be", "or"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn flat_map<U: Record, I: IntoIterator<Item = U>>(
        self,
        f: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> DataStream<U>
    where
        T: Record,
    {
        self.flat_map_into(move |record, out| out.extend(f(record)))
    }

    /// Turns each record into any number, which `f` hands to an [`Emitter`].
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(text_lines("ab\nc"))
    ///         |> flat_map_into(|line, letters| letters.extend(line.chars()))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ['a', 'b', 'c']);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn flat_map_into<U: Record>(self, f: impl Fn(T, &mut Emitter<'_, U>) + Send + Sync + 'static) -> DataStream<U>
    where
        T: Record,
    {
        self.step("flat_map", "Flat Map", stateless::flat_map(f))
    }

    /// Shows each record to `look` and passes it on.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3])) |> inspect(|n| eprintln!("saw {n}")) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn inspect(self, look: impl Fn(&T) + Send + Sync + 'static) -> Self
    where
        T: Record,
    {
        let keep_all = move |record: &T| {
            look(record);
            true
        };
        self.step("inspect", "Inspect", stateless::filter(keep_all))
    }

    /// Turns each record into another, or fails the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(text_lines("1\nx\n3")) |> try_map(|line| Ok(line.parse::<u8>()?)) |> discard() };
    /// assert!(job.execute().unwrap_err().to_string().contains("invalid digit"));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_map<U: Record>(self, f: impl Fn(T) -> Result<U, BoxError> + Send + Sync + 'static) -> DataStream<U>
    where
        T: Record,
    {
        let step = stateless::process(move |record, ctx| match f(record) {
            Ok(mapped) => ctx.emit(mapped),
            Err(error) => ctx.fail(error),
        });
        self.step("try_map", "Try Map", step)
    }

    /// Turns each record into another, and sends each error to a side output, which the job must read.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const BAD: OutputTag<String> = OutputTag::new("bad");
    /// let (good, bad) = (Collected::new(), Collected::new());
    /// let job = stream_job! {
    ///     let numbers = source(text_lines("1\nx\n3")) |> try_map_to(BAD, |line| line.parse::<u8>().or(Err(line)));
    ///     numbers |> collect_into(&good);
    ///     numbers |> side_output(BAD) |> collect_into(&bad);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(good.take(), [1, 3]);
    /// assert_eq!(bad.take(), ["x"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_map_to<U: Record, E: Record>(
        self,
        errors: OutputTag<E>,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> DataStream<U>
    where
        T: Record,
    {
        let step = stateless::process(move |record, ctx| match f(record) {
            Ok(mapped) => ctx.emit(mapped),
            Err(error) => ctx.emit_to(errors, error),
        });
        let mut logic = Logic::new("Try Map", vec![step]);
        logic.own_tag = Some((errors.name(), RecordType::of::<E>()));
        logic.work.rejects = Some(errors.name());
        self.then("try_map_to", logic)
    }

    /// Turns each record into another with the help of a resource, such as a connection, which `open` makes once for
    /// each subtask. Checkpoints do not keep the resource.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let load_names = || Ok(vec!['a', 'b']);
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 0])) |> map_with(load_names, |names, id| names[id]) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ['b', 'a']);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn map_with<R: 'static, U: Record>(
        self,
        open: impl Fn() -> Result<R, BoxError> + Send + Sync + 'static,
        f: impl Fn(&mut R, T) -> U + Send + Sync + 'static,
    ) -> DataStream<U>
    where
        T: Record,
    {
        self.step("map_with", "Map", stateless::map_with(open, f))
    }

    /// Turns each record into another with an async closure, several at once, on a tokio runtime of the subtask's own.
    /// `options` is the number in flight, or what [`in_flight`](stream_operators::async_map::in_flight) makes.
    ///
    /// The future need not be `Send`. A result keeps its record's timestamp, and stays on the same side of each
    /// watermark. A checkpoint waits for the requests before it.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// async fn price_of(id: u32) -> Result<u32, BoxError> {
    ///     Ok(id * 100)
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3])) |> map_async(8, async |id| price_of(id).await) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [100, 200, 300]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[cfg(feature = "async")]
    #[track_caller]
    pub fn map_async<U: Record>(
        self,
        options: impl Into<stream_operators::async_map::AsyncOptions>,
        f: impl AsyncFn(T) -> Result<U, BoxError> + Send + Sync + 'static,
    ) -> DataStream<U>
    where
        T: Record,
    {
        let options = options.into();
        let (limit, timeout) = options.settings();
        let mut logic = Logic::new("Async Map", vec![stream_operators::async_map::map_async(options, f)])
            .require(limit > 0, "with 0 requests in flight none would be made; allow 1 or more")
            .require(
                timeout.is_none_or(|timeout| timeout.get() > 0),
                "every request would time out; allow 1ms or more",
            );
        logic.work.timing.in_flight = limit;
        self.then("map_async", logic)
    }

    /// Hands each record to `f`, which can emit any number of records and side outputs, read the time, or fail the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2]))
    ///         |> process(|n, ctx| {
    ///             ctx.emit(n);
    ///             ctx.emit(-n);
    ///         })
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, -1, 2, -2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<U: Record>(self, f: impl Fn(T, &mut ProcessContext<'_, U>) + Send + Sync + 'static) -> DataStream<U>
    where
        T: Record,
    {
        self.then("process", Logic { emits_any_tag: true, ..Logic::new("Process", vec![stateless::process(f)]) })
    }

    /// The records that the stage which made this stream sends to `tag`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const ODD: OutputTag<u32> = OutputTag::new("odd");
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3]))
    ///         |> process(|n, ctx| if n % 2 == 1 { ctx.emit_to(ODD, n) } else { ctx.emit(n) })
    ///         |> side_output(ODD)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn side_output<S: Record>(self, tag: OutputTag<S>) -> DataStream<S> {
        DataStream::new("side_output", vec![self.handle], TransformationKind::SideOutput(tag.name()))
    }

    /// Gives each record its event time, and the stream the watermarks that follow from those times.
    ///
    /// - Each split of a source has its own watermark, even if a `rebalance` or `key_by` comes before this stage. The
    ///   least counts, and a split that has not been read yet holds time back.
    /// - The results of a window, join, timer stage or loop belong to no split. After one, the bound is measured
    ///   against all records that this stage receives.
    /// - A later stage with several inputs goes by the least of their watermarks, and no longer waits for one that has
    ///   ended. A loop waits for the oldest record that goes round it.
    /// - A watched folder with no unread file leaves the watermark where it is.
    /// - A split that is far ahead of one that it meets in a window or join waits, as long as the other has records at
    ///   hand. At most 128 compressed files that overlap in time are open at once.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 2_000), ('b', 1_000)]))
    ///         |> watermarks(.1, bounded(5s))
    ///         |> process(|_, ctx| ctx.emit(ctx.timestamp()))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [2_000, 1_000]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn watermarks<E: EventTime>(
        self,
        time: impl Fn(&T) -> E + Send + Sync + 'static,
        strategy: WatermarkStrategy,
    ) -> Self
    where
        T: Record,
    {
        let is_positive = |length: Option<Millis>| length.is_none_or(|length| length.get() > 0);
        let mut logic = Logic::new("Timestamps/Watermarks", vec![time::timestamps(time)])
            .require(strategy.disorder.get() >= 0, "the disorder is negative; give `bounded` 0ms or more")
            .require(is_positive(strategy.idle_after), "give `idle_after` 1ms or more")
            .require(is_positive(strategy.advance_by_clock), "give `advance_by_clock` 1ms or more")
            .require(strategy.max_ahead.is_none_or(|limit| limit.get() >= 0), "give `max_ahead` 0ms or more");
        (logic.work.timing.makes_watermarks, logic.work.timing.strategy) = (true, Some(strategy));
        Self::physical("watermarks", Physical::Watermarks, vec![self.handle], logic)
    }
}
