//! The stages of a keyed stream.

use std::marker::PhantomData;
use std::sync::Arc;

use stream_operators::batch::RecordType;
use stream_operators::emitter::Emitter;
use stream_operators::keyed::{self, KeyedContext, KeyedProcess, Keying, TimedStage};
use stream_operators::operator::OperatorFactory;
use stream_operators::{BoxError, Key, Millis, OutputTag, Record, Sink};

use super::{DataStream, Piece, StreamSink};
use crate::problem::Require;
use crate::transformation::{Handle, Logic};
use crate::work::Lateness;

/// A stream whose records are grouped by a key of type `K`. The next stage keeps state for each key, and its result is
/// no longer keyed.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct KeyedStream<K: Clone, T> {
    pub(super) stream: DataStream<T>,
    pub(super) keying: Keying<K, T>,
    /// Whether it is the result of a stage that keeps the key, and not of a `key_by`.
    pub(super) keeps_key: bool,
}

impl<K: Clone, T> KeyedStream<K, T> {
    /// The result of the stage that the user wrote last.
    pub(super) fn last_stage(&self) -> DataStream<T> {
        let partition = &self.stream.handle;
        let mut stage = if self.keeps_key { partition.transformation.inputs[0].clone() } else { partition.clone() };
        stage.attached.clone_from(&partition.attached);
        DataStream::from_handle(stage)
    }
}

impl<K: Clone, T> Clone for KeyedStream<K, T> {
    fn clone(&self) -> Self {
        Self { stream: self.stream.clone(), keying: self.keying.clone(), ..*self }
    }
}

impl<K: Clone, T> Piece for KeyedStream<K, T> {
    fn carrier(&mut self) -> &mut Handle {
        self.stream.carrier()
    }
}

/// The logic of a stage that keeps state for each key until its time to live is over.
pub(super) fn stateful(name: impl Into<String>, ttl: Option<Millis>, steps: Vec<OperatorFactory>) -> Logic {
    let positive = ttl.is_none_or(|ttl| ttl.get() > 0);
    let mut logic =
        Logic::new(name, steps).require(positive, "state would never be kept; give `state_ttl` 1ms or more");
    logic.work.timing.is_keyed = true;
    logic
}

/// The logic of a keyed `process`, after the steps in `before`. In batch mode it sees records in time order.
pub(super) fn processing<K: Key, T: Record, P: KeyedProcess<K, T>>(
    name: &str,
    before: Option<OperatorFactory>,
    keying: Keying<K, T>,
    make: impl Fn() -> P + Send + Sync + 'static,
) -> Logic {
    let (sort, ttl) = (keyed::in_time_order(keying.selector.clone()), keying.ttl);
    let process = keyed::keyed_process(keying, make);
    let batch_steps = Some(before.iter().cloned().chain([sort, process.clone()]).collect());
    Logic { batch_steps, emits_any_tag: true, ..stateful(name, ttl, before.into_iter().chain([process]).collect()) }
}

pub(super) const NO_TTL: &str = "this stage drops its state as time passes, so `state_ttl` has no use; remove it";

/// The logic of a stage that keeps records until event time has passed them, after the step in `before`.
pub(super) fn timed<K: Key, T: Record>(
    name: impl Into<String>,
    before: Option<OperatorFactory>,
    keying: Keying<K, T>,
    stage: TimedStage,
) -> Logic {
    let sort = keyed::in_time_order(keying.selector);
    let batch_steps = Some(before.iter().cloned().chain([sort, stage.after_sort]).collect());
    let mut logic = stateful(name, None, before.into_iter().chain([stage.streaming]).collect()).waiting_for_time(true);
    logic.work.timing.lateness = Lateness::Strict;
    Logic { batch_steps, needs_event_time: true, late_type: Some(RecordType::of::<T>()), ..logic }
        .require(keying.ttl.is_none(), NO_TTL)
}

/// The closures of `process` or `process_with_timers` as a [`KeyedProcess`].
pub(super) struct Closures<R, G, S, U>(Arc<(R, G)>, PhantomData<fn() -> (S, U)>);

impl<R, G, S, U> Closures<R, G, S, U> {
    pub(super) fn factory(on_record: R, on_timer: G) -> impl Fn() -> Self {
        let closures = Arc::new((on_record, on_timer));
        move || Self(closures.clone(), PhantomData)
    }
}

impl<K, T, S: Record, U: Record, R, G> KeyedProcess<K, T> for Closures<R, G, S, U>
where
    R: Fn(T, &mut Option<S>, &mut KeyedContext<'_, K, U>) + 'static,
    G: Fn(i64, &mut Option<S>, &mut KeyedContext<'_, K, U>) + 'static,
{
    type State = S;
    type Output = U;

    #[inline]
    fn on_record(&mut self, record: T, state: &mut Option<S>, ctx: &mut KeyedContext<'_, K, U>) {
        self.0.0(record, state, ctx);
    }

    fn on_timer(&mut self, time: i64, state: &mut Option<S>, ctx: &mut KeyedContext<'_, K, U>) {
        self.0.1(time, state, ctx);
    }
}

pub(super) fn no_timers<K, S, U: Record>(_: i64, _: &mut Option<S>, ctx: &mut KeyedContext<'_, K, U>) {
    ctx.fail("a timer fired with nothing to handle it; use `process_with_timers`");
}

/// Stages that ignore the key are those of [`DataStream`].
macro_rules! unkeyed {
    ($(
        $(#[$attribute:meta])*
        $name:ident<$($generic:ident: $bound:path),*>($($argument:ident: $type:ty),*) -> $output:ty;
    )*) => {$(
        #[doc = concat!("See [`DataStream::", stringify!($name), "`]. The result is not keyed.")]
        $(#[$attribute])*
        #[track_caller]
        pub fn $name<$($generic: $bound),*>(self, $($argument: $type),*) -> DataStream<$output> {
            self.stream.$name($($argument),*)
        }
    )*};
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Forgets the state of a key that has had no record for this long, by the clock. It applies to the aggregation,
    /// `process`, `join_unique` or count window that follows.
    ///
    /// It also applies to `global()`. Stages that go by event time refuse it, and in batch mode an aggregation ignores
    /// it. The time runs on while a job is down. Timers stay and do not extend it: one that fires later finds `None`,
    /// and the state that it writes expires in turn.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, clicks) = harness.input::<(char, u32)>();
    /// let piece = stream! { clicks |> key_by(0).state_ttl(1h) |> sum(1) };
    /// let out = harness.output(piece);
    /// harness.send(&input, ('a', 1))?;
    /// harness.advance_clock(Millis::hours(2))?;
    /// harness.send(&input, ('a', 2))?;
    /// assert_eq!(out.take(), [('a', 1), ('a', 2)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn state_ttl(mut self, ttl: impl Into<Millis>) -> Self {
        self.keying.ttl = Some(ttl.into());
        self
    }

    /// Hands each record to `f` with the state of its key, which starts as `None`. Leaving it `None` frees the key.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)]))
    ///         |> key_by(0)
    ///         |> process(|(key, _), seen, ctx| {
    ///             if seen.replace(true).is_none() {
    ///                 ctx.emit(key);
    ///             }
    ///         })
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ['a', 'b']);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<S: Record, U: Record>(
        self,
        f: impl Fn(T, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.stream.then("process", processing("KeyedProcess", None, self.keying, Closures::factory(f, no_timers)))
    }

    /// Like [`process`](Self::process). `on_timer` gets the time of each timer that fires, with its key's state.
    ///
    /// - Timers fire in time order. The output of an event-time timer has the timer's time, and that of a clock timer
    ///   has none.
    /// - An event-time timer that is set behind the watermark fires when the watermark next moves, and its output is
    ///   late for a window that follows. A clock timer that is set in the past fires at once.
    /// - When the input ends, all event-time timers fire, and so do those that they set. Waiting clock timers fire
    ///   early, once.
    ///
    /// The job fails if timers would never end. That is the case after 10 million firings, plus 100 for each timer that
    /// was waiting, in which time stands still or goes on past the last record of an input that has ended. It is also
    /// the case if 1 million timers, plus 10 for each that was waiting, pile up after that end.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1_000), ('b', 2_000)]))
    ///         |> watermarks(.1, bounded(0s))
    ///         |> key_by(0)
    ///         |> process_with_timers(
    ///             |_, _: &mut Option<()>, ctx| ctx.set_timer(ctx.timestamp() + 5s),
    ///             |time, _, ctx| ctx.emit((*ctx.key(), time)),
    ///         )
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 6_000), ('b', 7_000)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn process_with_timers<S: Record, U: Record>(
        self,
        on_record: impl Fn(T, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
        on_timer: impl Fn(i64, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.process_with(Closures::factory(on_record, on_timer))
    }

    /// Like [`process_with_timers`](Self::process_with_timers), with a [`KeyedProcess`] made for each subtask.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// use stream_dsl::{KeyedContext, KeyedProcess};
    ///
    /// struct Change;
    ///
    /// impl KeyedProcess<char, (char, i32)> for Change {
    ///     type State = i32;
    ///     type Output = i32;
    ///
    ///     fn on_record(&mut self, (_, n): (char, i32), last: &mut Option<i32>, ctx: &mut KeyedContext<char, i32>) {
    ///         ctx.emit(n - last.replace(n).unwrap_or(n));
    ///     }
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)]))
    ///         |> key_by(0)
    ///         |> process_with(|| Change)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [0, 0, 1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn process_with<P: KeyedProcess<K, T>>(
        self,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> DataStream<P::Output> {
        self.stream.then("process", processing("KeyedProcess", None, self.keying, make).waiting_for_time(true))
    }

    unkeyed! {
        map<U: Record>(f: impl Fn(T) -> U + Send + Sync + 'static) -> U;
        filter<>(keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> T;
        filter_map<U: Record>(f: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> U;
        flat_map<U: Record, I: IntoIterator<Item = U>>(f: impl Fn(T) -> I + Send + Sync + 'static) -> U;
        flat_map_into<U: Record>(f: impl Fn(T, &mut Emitter<'_, U>) + Send + Sync + 'static) -> U;
        inspect<>(look: impl Fn(&T) + Send + Sync + 'static) -> T;
        try_map<U: Record>(f: impl Fn(T) -> Result<U, BoxError> + Send + Sync + 'static) -> U;
        try_map_to<U: Record, E: Record>(
            errors: OutputTag<E>,
            f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static
        ) -> U;
        #[cfg(feature = "async")]
        map_async<U: Record>(
            options: impl Into<stream_operators::async_map::AsyncOptions>,
            f: impl AsyncFn(T) -> Result<U, BoxError> + Send + Sync + 'static
        ) -> U;
    }

    /// See [`DataStream::map_with`]. All records of a key meet the same resource. The result is not keyed.
    #[track_caller]
    pub fn map_with<R: 'static, U: Record>(
        self,
        open: impl Fn() -> Result<R, BoxError> + Send + Sync + 'static,
        f: impl Fn(&mut R, T) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.stream.map_with(open, f)
    }

    /// See [`DataStream::sink`]. All records of a key go to the same writer.
    #[track_caller]
    pub fn sink(self, sink: impl Sink<T>) -> StreamSink {
        self.stream.sink(sink)
    }

    /// See [`DataStream::pipe`].
    pub fn pipe<R>(self, piece: impl FnOnce(Self) -> R) -> R {
        piece(self)
    }
}
