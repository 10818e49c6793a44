//! The options of windows of time.

use std::sync::Arc;

use stream_operators::measures::{Emptiness, Filled};
use stream_operators::window::{Evictor, Trigger};
use stream_operators::{Key, Millis, OutputTag, Record};

use super::{ByTime, Nested, RowStyle, WindowedStream};
use crate::problem::Require;

impl<K: Key, T: Record, R: RowStyle, G: Emptiness> WindowedStream<K, T, ByTime<R, G>> {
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
    /// A record may be late for only some of its sliding windows. One that is behind the watermark and starts a
    /// session, or moves a session's start, may have missed a session that is gone. Both fail the job too. With this
    /// option or `drop_late` they count in the windows that are left, and the stage warns once.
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
        let twice = self.windows.late_to.replace(tag).is_some();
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

    /// Also gives a row for each empty window of a key that starts less than `limit` after the key's last record, so
    /// that silence can raise an alert. When the input ends, every key falls silent.
    ///
    /// It works for tumbling and sliding windows in event time, with `count`, `summarize`, `top`, `aggregate`, `fold`
    /// and `process`, which give what they would for no records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1_000), ('a', 21_000)]))
    ///         |> watermarks(.1, bounded(0s))
    ///         |> key_by(0)
    ///         |> window(tumbling(10s)).fill_gaps(15s)
    ///         |> count()
    ///         |> map(|row| (row.start, row.value))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(0, 1), (10_000, 0), (20_000, 1), (30_000, 0)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn fill_gaps(mut self, limit: impl Into<Millis>) -> WindowedStream<K, T, ByTime<R, Filled>> {
        let twice = self.windows.windowing.fill_gaps.replace(limit.into()).is_some();
        self.once("fill_gaps", twice).of_kind()
    }
}

/// Gives windows rows of a type that this crate does not know.
pub fn with_row_style<K: Key, T: Record, G: Emptiness, R: RowStyle>(
    windows: WindowedStream<K, T, ByTime<Nested, G>>,
) -> WindowedStream<K, T, ByTime<R, G>> {
    let has_times = !windows.windows.windowing.layout.is_global();
    windows.require(has_times, "`global()` has no start or end for `.flat_rows` to show; remove that").of_kind()
}
