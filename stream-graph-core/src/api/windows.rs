//! The stages that cut a stream into windows, and their options.

use std::marker::PhantomData;
use std::sync::Arc;

use stream_operators::batch::RecordType;
use stream_operators::keyed::{self, Keying};
use stream_operators::operator::OperatorFactory;
use stream_operators::window::functions::{Merging, WindowFunction};
use stream_operators::window::{self, Evictor, Trigger, WindowLayout, WindowPlan, WindowSpec, Windowing};
use stream_operators::{Key, Millis, OutputTag, Record};

use super::keyed::stateful;
use super::{ByCount, ByTime, DataStream, KeyedStream, Piece, WindowKind};
use crate::transformation::{Handle, Logic};
use crate::work::Lateness;

/// A stream cut into windows. The next stage says what each window gives.
#[must_use = "a window does nothing until a stage such as `sum` or `count` computes it"]
pub struct WindowedStream<K: Clone, T, W = ByTime> {
    pub(super) stream: DataStream<T>,
    pub(super) windows: Windows<K, T>,
    kind: PhantomData<W>,
}

/// All that is known of a window stage but its function.
pub(super) struct Windows<K: Clone, T> {
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    /// How the user wrote the windows, for the node's name.
    pub(super) description: String,
    count: usize,
    non_parallel: bool,
    problem: Option<String>,
}

impl<K: Clone, T, W> Clone for WindowedStream<K, T, W> {
    fn clone(&self) -> Self {
        let Windows { keying, windowing, description, problem, .. } = &self.windows;
        let (keying, windowing) = (keying.clone(), windowing.clone());
        let windows =
            Windows { keying, windowing, description: description.clone(), problem: problem.clone(), ..self.windows };
        Self { stream: self.stream.clone(), windows, kind: PhantomData }
    }
}

impl<K: Clone, T, W> Piece for WindowedStream<K, T, W> {
    fn carrier(&mut self) -> &mut Handle {
        self.stream.carrier()
    }
}

pub(super) const NO_TTL: &str = "this stage drops its state as time passes, so `state_ttl` has no use; remove it";

impl<K: Key, T: Record> Windows<K, T> {
    pub(super) fn by_time(keying: Keying<K, T>, spec: &WindowSpec) -> Self {
        let checked = spec.layout();
        let problem = checked.as_ref().err().cloned().or(keying.ttl.map(|_| NO_TTL.to_owned()));
        let description = checked.as_ref().map_or_else(|_| "..".to_owned(), WindowLayout::to_string);
        let windowing = Windowing::new(checked.unwrap_or_else(|_| WindowLayout::global()));
        Self { keying, windowing, description, count: 0, non_parallel: false, problem }
    }

    /// The logic that computes `function`, after the step in `before`, which merges the inputs of a join.
    pub(super) fn logic<F: WindowFunction<K, T>>(
        self,
        name: &str,
        before: Option<OperatorFactory>,
        function: F,
    ) -> Logic {
        let Self { keying, windowing, .. } = self;
        let needs_order = !windowing.ignores_order() || F::MERGING != Merging::Freely;
        let sort = needs_order.then(|| keyed::in_time_order(keying.selector.clone()));
        let (needs_event_time, late_to, ttl) = (windowing.layout.needs_event_time(), windowing.late_to, keying.ttl);
        let fires_only_at_end = needs_event_time && windowing.trigger.is_none();
        let lateness = if before.is_some() { Lateness::Join } else { Lateness::Window };
        let WindowPlan { factory: window, combiner, problem } = window::window(keying, windowing, name, function);
        let batch_steps = Some(before.iter().cloned().chain(sort).chain([window.clone()]).collect());
        let steps = before.into_iter().chain([window]).collect();
        let mut logic = stateful(format!("Window({}, {name})", self.description), ttl, steps).waiting_for_time(true);
        if needs_event_time {
            logic.work.timing.lateness = if late_to.is_some() { Lateness::SetAside } else { lateness };
        }
        logic.work.timing.fires_only_at_end = fires_only_at_end;
        logic.work.combiner.clone_from(&combiner);
        Logic {
            batch_steps,
            // What sorts takes only records.
            batch_combiner: combiner.filter(|_| !needs_order),
            own_tag: late_to.map(|tag| (tag, RecordType::of::<T>())),
            non_parallel: self.non_parallel,
            needs_event_time,
            problem: self.problem.or(problem).or(logic.problem),
            ..logic
        }
    }
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Cuts each key's records into windows of time, such as `tumbling(10s)`, `sliding(1min, 10s)` or `session(30s)`.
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
    ///         |> map(|row| (row.key, row.start, row.value))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 0, 2), ('a', 10_000, 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn window(self, spec: WindowSpec) -> WindowedStream<K, T> {
        WindowedStream { stream: self.stream, windows: Windows::by_time(self.keying, &spec), kind: PhantomData }
    }

    /// Cuts each key's records into windows of `count`. A window that is not full when the input ends does not fire;
    /// `JobReport::leftover_records` counts its records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4)]))
    ///         |> key_by(0)
    ///         |> count_window(2)
    ///         |> sum(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn count_window(self, count: usize) -> WindowedStream<K, T, ByCount> {
        let trigger = window::purging(window::every_records(count));
        let windows = Windows {
            keying: self.keying,
            windowing: Windowing { trigger: Some(Arc::new(trigger)), ..Windowing::new(WindowLayout::global()) },
            description: format!("count_window({count})"),
            count,
            non_parallel: false,
            problem: None,
        };
        WindowedStream { stream: self.stream, windows, kind: PhantomData }.require(count > 0, NO_RECORDS)
    }
}

const NO_RECORDS: &str = "a count window cannot hold or slide by 0 records; give 1 or more";

impl<T> DataStream<T> {
    /// Cuts all records into windows of time, on one subtask. The key is `()`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_000, 2_000, 11_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s))
    ///         |> count()
    ///         |> map(|row| (row.start, row.value))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(0, 2), (10_000, 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn window_all(self, spec: WindowSpec) -> WindowedStream<(), T>
    where
        T: Record,
    {
        let mut windowed = self.key_by(|_| ()).window(spec);
        windowed.windows.non_parallel = true;
        windowed
    }
}

impl<K: Key, T: Record> WindowedStream<K, T, ByCount> {
    /// Fires after every `step` records, over the last so many as the window holds.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('a', 2), ('a', 4)]))
    ///         |> key_by(0)
    ///         |> count_window(2).slide(1)
    ///         |> sum(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1), ('a', 3), ('a', 6)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn slide(mut self, step: usize) -> Self {
        let Windows { windowing, description, count, .. } = &mut self.windows;
        let twice = windowing.evictor.replace(Arc::new(window::keep_last(*count))).is_some();
        windowing.trigger = Some(Arc::new(window::every_records(step)));
        windowing.sliding_count = Some((*count, step));
        *description = format!("count_window({count}).slide({step})");
        self.require(step > 0, NO_RECORDS).once("slide", twice)
    }
}

impl<K: Key, T: Record> WindowedStream<K, T, ByTime> {
    /// Keeps each window this long after its end. A record that comes in that time makes it fire again.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_000, 11_000, 2_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s)).allowed_lateness(1min)
    ///         |> count()
    ///         |> map(|row| (row.start, row.value))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(0, 1), (0, 2), (10_000, 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn allowed_lateness(mut self, lateness: impl Into<Millis>) -> Self {
        let lateness = lateness.into();
        let twice = std::mem::replace(&mut self.windows.windowing.lateness, lateness).get() != 0;
        self.require(lateness.get() >= 0, "the allowed lateness is negative; give 0ms or more")
            .once("allowed_lateness", twice)
    }

    /// Sends records that are too late for every window to a side output, which the job must read. Without this or
    /// `Job::drop_late`, a late record fails the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const LATE: OutputTag<i64> = OutputTag::new("late");
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_000, 11_000, 2_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s)).late_to(LATE)
    ///         |> count()
    ///         |> side_output(LATE)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [2_000]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn late_to(mut self, tag: OutputTag<T>) -> Self {
        let twice = self.windows.windowing.late_to.replace(tag.name()).is_some();
        self.once("late_to", twice)
    }

    /// Fires windows when `trigger` says so, and not at their end.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_000, 2_000, 3_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s)).trigger(every_records(1))
    ///         |> count()
    ///         |> map(|row| row.value)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn trigger(mut self, trigger: impl Trigger<T>) -> Self {
        let twice = self.windows.windowing.trigger.replace(Arc::new(trigger)).is_some();
        self.once("trigger", twice)
    }

    /// Drops records from a window before it fires.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_000, 2_000, 3_000, 4_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s)).evictor(keep_last(1))
    ///         |> process(|times, ctx| ctx.emit(times))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [[4_000]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn evictor(mut self, evictor: impl Evictor<T>) -> Self {
        let twice = self.windows.windowing.evictor.replace(Arc::new(evictor)).is_some();
        self.once("evictor", twice)
    }
}

impl<K: Key, T: Record, W: WindowKind> WindowedStream<K, T, W> {
    fn require(mut self, holds: bool, problem: &str) -> Self {
        if !holds {
            self.windows.problem.get_or_insert_with(|| problem.to_owned());
        }
        self
    }

    fn once(self, option: &'static str, twice: bool) -> Self {
        self.require(!twice, &crate::GraphErrorKind::OptionTwice { option }.to_string())
    }

    /// See [`DataStream::pipe`].
    pub fn pipe<R>(self, piece: impl FnOnce(Self) -> R) -> R {
        piece(self)
    }
}
