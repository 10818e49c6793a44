use super::Window;
use crate::millis::Millis;

/// Drops records from a window just before it fires. A window with an evictor keeps its records, not an aggregate.
pub trait Evictor<T>: Send + Sync + 'static {
    /// Removes records for good. Each comes with its timestamp, in the order of arrival.
    fn evict(&self, records: &mut Vec<(i64, T)>, window: Window);

    /// Whether it goes by the records' times, which those of `global()` need not have.
    #[doc(hidden)]
    fn needs_timestamps(&self) -> bool {
        false
    }
}

/// See [`keep_last`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct KeepLast(usize);

impl<T> Evictor<T> for KeepLast {
    fn evict(&self, records: &mut Vec<(i64, T)>, _: Window) {
        records.drain(..records.len().saturating_sub(self.0));
    }
}

/// Keeps the `count` records that arrived last.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 3_000, 4_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s)).evictor(keep_last(2))
///         |> process(|times, ctx| ctx.emit(times))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [[3_000, 4_000]]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn keep_last(count: usize) -> KeepLast {
    KeepLast(count)
}

/// See [`keep_recent`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct KeepRecent(Millis);

impl<T> Evictor<T> for KeepRecent {
    fn evict(&self, records: &mut Vec<(i64, T)>, _: Window) {
        let latest = records.iter().map(|(time, _)| *time).max().unwrap_or(i64::MIN);
        records.retain(|(time, _)| latest.saturating_sub(*time) < self.0.get());
    }

    fn needs_timestamps(&self) -> bool {
        true
    }
}

/// Keeps the records that are less than `span` older than the window's latest.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 3_000, 4_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s)).evictor(keep_recent(3s))
///         |> process(|times, ctx| ctx.emit(times))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [[2_000, 3_000, 4_000]]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn keep_recent(span: impl Into<Millis>) -> KeepRecent {
    KeepRecent(span.into())
}
