//! The stages that cut a stream into windows, and their options.

use std::marker::PhantomData;
use std::sync::Arc;

use stream_operators::batch::RecordType;
use stream_operators::keyed::{self, Keying};
use stream_operators::operator::OperatorFactory;
use stream_operators::window::functions::{Merging, WindowFunction};
use stream_operators::window::{self, WindowLayout, WindowPlan, WindowSpec, Windowing};
use stream_operators::{Key, OutputTag, Record};

use super::keyed::{NO_TTL, stateful};
use super::{ByCount, ByTime, DataStream, KeyedStream, Piece, WindowKind};
use crate::problem::Require;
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
    pub(super) windowing: Windowing<T>,
    /// How the user wrote the windows, for the node's name.
    pub(super) description: String,
    pub(super) late_to: Option<OutputTag<T>>,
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

impl<K: Clone, T, W> Require for WindowedStream<K, T, W> {
    fn problem(&mut self) -> &mut Option<String> {
        &mut self.windows.problem
    }
}

impl<K: Key, T: Record> Windows<K, T> {
    pub(super) fn by_time(keying: Keying<K, T>, spec: &WindowSpec) -> Self {
        let checked = spec.layout();
        let ttl = keying.ttl.filter(|_| !checked.as_ref().is_ok_and(WindowLayout::is_global));
        let problem = checked.as_ref().err().cloned().or(ttl.map(|_| NO_TTL.to_owned()));
        let description = checked.as_ref().map_or_else(|_| "..".to_owned(), WindowLayout::to_string);
        let windowing = Windowing::new(checked.unwrap_or_else(|_| WindowLayout::global()));
        Self { keying, windowing, description, late_to: None, count: 0, non_parallel: false, problem }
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
        let (needs_event_time, ttl) = (windowing.layout.needs_event_time(), keying.ttl);
        let is_global = windowing.layout.is_global();
        let (never_fires, is_kept_longer) = (is_global && windowing.trigger.is_none(), windowing.lateness.get() != 0);
        let evicts_by_time = is_global && windowing.evictor.as_ref().is_some_and(|it| it.needs_timestamps());
        let gaps = windowing.fill_gaps.map_or(String::new(), |limit| format!(".fill_gaps({limit})"));
        let fires_only_at_end = needs_event_time && windowing.trigger.is_none();
        let lateness = if before.is_some() { Lateness::Strict } else { Lateness::Window };
        let WindowPlan { factory: window, combiner, problem } = window::window(keying, windowing, name, function);
        let batch_steps = Some(before.iter().cloned().chain(sort).chain([window.clone()]).collect());
        let steps = before.into_iter().chain([window]).collect();
        let mut logic = stateful(format!("Window({}{gaps}, {name})", self.description), ttl, steps)
            .waiting_for_time(true)
            .require(!never_fires, "only a trigger fires `global()`; add one, such as `.trigger(every_records(100))`")
            .require(!(is_global && is_kept_longer), "no record is late for `global()`; remove `.allowed_lateness`");
        if needs_event_time {
            logic.work.timing.lateness = lateness;
        }
        logic.work.timing.fires_only_at_end = fires_only_at_end;
        logic.work.combiner.clone_from(&combiner);
        Logic {
            batch_steps,
            // What sorts takes only records.
            batch_combiner: combiner.filter(|_| !needs_order),
            late_type: (!is_global).then(RecordType::of::<T>),
            non_parallel: self.non_parallel,
            needs_event_time: needs_event_time || evicts_by_time,
            problem: self.problem.or(problem).or(logic.problem),
            ..logic
        }
    }
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Cuts each key's records into windows of time, such as `tumbling(10s)`, `sliding(1min, 10s)` or `session(30s)`.
    ///
    /// Results have the timestamp `end - 1`. A window that fires more than once gives the next stage a record each
    /// time. The results of a count window or `global()` have no time, so they need a new `watermarks` stage.
    ///
    /// `sum`, `min`, `max`, `min_by`, `max_by`, `count`, `summarize`, `top` and `aggregate` keep only a running result
    /// for each window, and save work in two ways:
    ///
    /// - In sliding windows they handle each record once, however many windows overlap. The other stages, and any
    ///   window with a trigger or evictor, handle it once for each window, and refuse more than 100,000 windows for a
    ///   record.
    /// - In event time, with no trigger, evictor or `fill_gaps`, each subtask adds up what it has read and passes on
    ///   only the result, so one busy key is no bottleneck. A sum or mean of floats, and a `sum` stage over `i8` to
    ///   `i32`, send every record on, since adding parts first could change the last digits or overflow.
    ///
    /// In an `aggregate`, and in any window that slides, the last digits of floats can differ from run to run.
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
            windowing: Windowing {
                trigger: Some(Arc::new(trigger)),
                ends_with_input: false,
                ..Windowing::new(WindowLayout::global())
            },
            description: format!("count_window({count})"),
            late_to: None,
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
    /// Fires after every `step` records, with the last `count` records of the key. Overlapping windows share work,
    /// unless their accumulator owns memory, as a `Vec` does, or state has spilled to disk.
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

impl<K: Key, T: Record, W: WindowKind> WindowedStream<K, T, W> {
    pub(super) fn of_kind<Other>(self) -> WindowedStream<K, T, Other> {
        WindowedStream { stream: self.stream, windows: self.windows, kind: PhantomData }
    }

    /// See [`DataStream::pipe`].
    pub fn pipe<R>(self, piece: impl FnOnce(Self) -> R) -> R {
        piece(self)
    }
}
