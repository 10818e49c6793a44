use std::sync::Arc;

use super::warn_if_seconds;
use crate::batch::{AnyBatch, NO_TIME};
use crate::millis::Millis;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Record};

/// A value that says when something happened.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event time",
    label = "event time is a whole number of milliseconds since the epoch, such as an `i64` or a `u64`"
)]
pub trait EventTime {
    /// Milliseconds since the epoch, or `None` if that does not fit.
    fn epoch_millis(self) -> Option<i64>;
}

macro_rules! integer_event_time {
    ($($integer:ty),*) => {$(
        impl EventTime for $integer {
            #[inline]
            fn epoch_millis(self) -> Option<i64> {
                i64::try_from(i128::from(self)).ok()
            }
        }
    )*};
}

integer_event_time!(i32, u32, i64, u64);

/// How a `watermarks` stage tells that event time has moved on. See [`bounded`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WatermarkStrategy {
    #[doc(hidden)]
    pub disorder: Millis,
    #[doc(hidden)]
    pub idle_after: Option<Millis>,
    #[doc(hidden)]
    pub advance_by_clock: Option<Millis>,
    #[doc(hidden)]
    pub max_ahead: Option<Millis>,
}

/// Expects records at most `disorder` behind the latest timestamp of their split. The watermark stays 1 ms further
/// behind.
///
/// A record that breaks this bound still counts if its window is open, and is late otherwise. Which of the two happens
/// can differ from run to run, except at parallelism 1 with one split and no `map_async`.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 11_000, 2_000]))
///         |> watermarks(|time| *time, bounded(5s))
///         |> window_all(tumbling(10s))
///         |> count()
///         |> map(|row| (row.start, row.value))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [(0, 2), (10_000, 1)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn bounded(disorder: impl Into<Millis>) -> WatermarkStrategy {
    WatermarkStrategy { disorder: disorder.into(), idle_after: None, advance_by_clock: None, max_ahead: None }
}

impl WatermarkStrategy {
    /// Stops waiting for a split that has had nothing to read for this long, until it has a record again.
    ///
    /// A split is silent only if it was asked for records and had none, so a slow job does not make it idle. If all
    /// splits are idle, the watermark goes to the latest of theirs. Where the stream then meets another in a join or
    /// union, time follows that other stream.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let ((sender, busy), (_silent, quiet)) = (channel_source::<i64>(), channel_source::<i64>());
    /// let (fired, counts) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     let quiet = source(quiet) |> watermarks(|time| *time, bounded(0s).idle_after(10ms));
    ///     source(busy)
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> union(quiet)
    ///         |> window_all(tumbling(10s))
    ///         |> count()
    ///         |> for_each(move |row| fired.send(row.value).unwrap());
    /// };
    /// let running = job.parallelism(1).spawn()?;
    /// sender.send(1_000)?;
    /// sender.send(11_000)?;
    /// assert_eq!(counts.recv()?, 1);
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn idle_after(mut self, silence: impl Into<Millis>) -> Self {
        self.idle_after = Some(silence.into());
        self
    }

    /// Once all splits have been silent for this long, moves event time on with the clock, from the latest record.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, times) = harness.input::<i64>();
    /// let counts = harness.output(stream! {
    ///     times |> watermarks(|time| *time, bounded(5s).advance_by_clock(30s)) |> window_all(tumbling(10s)) |> count()
    /// });
    /// harness.send(&input, 1_000)?;
    /// harness.advance_clock(Millis::seconds(29))?;
    /// assert_eq!(counts.take(), []);
    /// harness.advance_clock(Millis::seconds(1))?;
    /// assert_eq!(counts.take()[0].value, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn advance_by_clock(mut self, silence: impl Into<Millis>) -> Self {
        self.advance_by_clock = Some(silence.into());
        self
    }

    /// A record dated further than this after the clock does not move the watermark. It is passed on, counted in
    /// `JobReport::future_records` and warned about. The default is a day.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let in_2100: Timestamp = "2100-01-01".parse()?;
    /// let job = stream_job! {
    ///     source(elements([in_2100, "2024-03-01".parse()?]))
    ///         |> watermarks(|time| *time, bounded(5s).max_ahead(1h))
    ///         |> window_all(tumbling(1d))
    ///         |> count()
    ///         |> discard()
    /// };
    /// let report = job.execute()?;
    /// assert_eq!((report.future_records, report.late_records), (1, 0));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn max_ahead(mut self, limit: impl Into<Millis>) -> Self {
        self.max_ahead = Some(limit.into());
        self
    }
}

/// Gives each record the timestamp that `time` reads from it, and drops the watermarks from above.
pub fn timestamps<T: Record, E: EventTime>(time: impl Fn(&T) -> E + Send + Sync + 'static) -> OperatorFactory {
    let stamp: Arc<Stamp> = Arc::new(move |batch| {
        let batch = batch.typed_mut::<T>()?;
        batch.times.clear();
        batch.times.extend(batch.records.iter().map(|record| time(record).epoch_millis().unwrap_or(NO_TIME)));
        if batch.times.contains(&NO_TIME) {
            return Err("a timestamp does not fit into 64 bits of milliseconds since the epoch".into());
        }
        Ok(())
    });
    OperatorFactory::new(move |_| Ok(Box::new(Stamping(stamp.clone()))))
}

type Stamp = dyn Fn(&mut AnyBatch) -> Result<(), BoxError> + Send + Sync;

struct Stamping(Arc<Stamp>);

impl Operator for Stamping {
    fn records(&mut self, _: usize, mut batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.0(&mut batch)?;
        warn_if_seconds(batch.times()[0], out);
        out.records(batch);
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if !matches!(signal, Signal::Watermark(_)) {
            out.signal(signal);
        }
        Ok(())
    }
}
