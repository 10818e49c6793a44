//! The triggers that come ready-made.

use std::any::Any;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::trigger::TriggerAction::{Continue, Fire, FireAndPurge};
use super::trigger::{Seen, Trigger, TriggerAction, TriggerContext};
use crate::measures::{Measurable, Total};
use crate::millis::Millis;

/// See [`end_of_window`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct EndOfWindow {
    early: Option<(Millis, Pace)>,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    WindowTime,
    Clock,
}

/// Fires at the window's end, and again for each late record that is allowed. A window does this by default.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 3_000, 4_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s)).trigger(end_of_window())
///         |> count()
///         |> map(|row| row.value)
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [4]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn end_of_window() -> EndOfWindow {
    EndOfWindow { early: None }
}

impl EndOfWindow {
    /// Also fires early, whenever the window's own time passes a multiple of `period` and there are new records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, clicks) = harness.input::<char>();
    /// let piece = stream! { clicks |> window_all(tumbling(1h)).trigger(end_of_window().early_every(1s)) |> count() };
    /// let out = harness.output(piece);
    /// harness.send_at(&input, 500, 'a')?;
    /// harness.watermark(&input, 1_000)?;
    /// assert_eq!(out.take()[0].value, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn early_every(self, period: impl Into<Millis>) -> Self {
        Self { early: Some((period.into(), Pace::WindowTime)) }
    }

    /// Also fires early, whenever the clock passes a multiple of `period` and there are new records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, clicks) = harness.input::<char>();
    /// let piece = stream! {
    ///     clicks |> window_all(tumbling(1h)).trigger(end_of_window().early_by_clock(1s)) |> count()
    /// };
    /// let out = harness.output(piece);
    /// harness.send_at(&input, 500, 'a')?;
    /// harness.advance_clock(Millis::seconds(1))?;
    /// assert_eq!(out.take()[0].value, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn early_by_clock(self, period: impl Into<Millis>) -> Self {
        Self { early: Some((period.into(), Pace::Clock)) }
    }
}

/// What a window does without a trigger. Unlike [`EndOfWindow`] it has no state to allocate for each window.
pub(super) struct Usual;

impl<T> Trigger<T> for Usual {
    type State = ();

    fn on_record(&self, _: &T, (): &mut (), ctx: &mut TriggerContext<'_>) -> TriggerAction {
        if ctx.has_ended() { Fire } else { Continue }
    }

    fn on_end(&self, (): &mut (), _: &mut TriggerContext<'_>) -> TriggerAction {
        Fire
    }
}

/// Whether there are records that no early firing has shown. Users cannot name it, so it may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HasNews(bool);

impl<T> Trigger<T> for EndOfWindow {
    type State = HasNews;

    fn on_record(&self, _: &T, HasNews(has_news): &mut HasNews, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        if ctx.has_ended() {
            return Fire;
        }
        *has_news = true;
        let next = |time: i64, period: Millis| time.saturating_sub(time.rem_euclid(period.get().max(1))) + period;
        match self.early {
            Some((period, Pace::WindowTime)) => ctx.set_timer(next(ctx.timestamp(), period)),
            Some((period, Pace::Clock)) => ctx.set_clock_timer(next(ctx.clock(), period)),
            None => {}
        }
        Continue
    }

    fn on_end(&self, _: &mut HasNews, _: &mut TriggerContext<'_>) -> TriggerAction {
        Fire
    }

    fn on_timer(&self, _: i64, HasNews(has_news): &mut HasNews, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        if std::mem::take(has_news) && !ctx.has_ended() { Fire } else { Continue }
    }

    fn merge(&self, earlier: &mut HasNews, later: HasNews) {
        earlier.0 |= later.0;
    }
}

/// See [`every_records`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct EveryRecords(usize);

/// Fires whenever the window has had `count` more records, and not at its end. `JobReport::leftover_records` counts
/// the records that are then in no result.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 3_000, 4_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s)).trigger(every_records(2))
///         |> count()
///         |> map(|row| row.value)
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [2, 4]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn every_records(count: usize) -> EveryRecords {
    EveryRecords(count)
}

/// How many of a window's records are in no result, if its trigger counts them.
pub(super) fn unfired_records(trigger_state: &dyn Any) -> u64 {
    trigger_state.downcast_ref().map_or(0, |Seen(seen)| *seen)
}

impl<T> Trigger<T> for EveryRecords {
    type State = Seen;

    fn on_record(&self, _: &T, Seen(seen): &mut Seen, _: &mut TriggerContext<'_>) -> TriggerAction {
        *seen += 1;
        if *seen < self.0 as u64 {
            return Continue;
        }
        *seen = 0;
        Fire
    }

    fn merge(&self, earlier: &mut Seen, later: Seen) {
        earlier.0 += later.0;
    }
}

/// See [`moved_by`].
#[derive(Clone, Copy)]
#[must_use]
pub struct MovedBy<F>(F, f64);

impl<F> fmt::Debug for MovedBy<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MovedBy").field("amount", &self.1).finish_non_exhaustive()
    }
}

/// Fires when a record's `value` is `amount` or more away from that at the last firing, or at first from that of the
/// window's first record. It does not fire at the window's end. The closure must name its parameter's type.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([('a', 10), ('a', 14), ('a', 15), ('a', 12), ('a', 9)]))
///         |> key_by(0)
///         |> window(global()).trigger(moved_by(|quote: &(char, u32)| quote.1, 5))
///         |> summarize(last(.1))
///         |> map(|row| row.value)
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [15, 9]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn moved_by<T, N: Measurable, F: Fn(&T) -> N>(value: F, amount: impl Into<f64>) -> MovedBy<F> {
    MovedBy(value, amount.into())
}

/// The value that a move is measured from. Users cannot name it, so it may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reference(Option<f64>);

impl<T, N: Measurable, F: Fn(&T) -> N + Send + Sync + 'static> Trigger<T> for MovedBy<F> {
    type State = Reference;

    fn on_record(&self, record: &T, Reference(from): &mut Reference, _: &mut TriggerContext<'_>) -> TriggerAction {
        let Some(value) = self.0(record).total().map(Total::as_float).filter(|value| !value.is_nan()) else {
            return Continue;
        };
        if (value - *from.get_or_insert(value)).abs() >= self.1 {
            *from = Some(value);
            return Fire;
        }
        Continue
    }

    fn merge(&self, Reference(earlier): &mut Reference, Reference(later): Reference) {
        *earlier = later.or(*earlier);
    }
}

/// See [`purging`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Purging<G>(G);

/// Empties the window whenever `trigger` fires it, so that each record is in one result only.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 3_000, 4_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s)).trigger(purging(every_records(2)))
///         |> count()
///         |> map(|row| row.value)
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [2, 2]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn purging<G>(trigger: G) -> Purging<G> {
    Purging(trigger)
}

fn and_purge(action: TriggerAction) -> TriggerAction {
    if action == Fire { FireAndPurge } else { action }
}

impl<T, G: Trigger<T>> Trigger<T> for Purging<G> {
    type State = G::State;

    fn on_record(&self, record: &T, state: &mut G::State, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        and_purge(self.0.on_record(record, state, ctx))
    }

    fn on_end(&self, state: &mut G::State, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        and_purge(self.0.on_end(state, ctx))
    }

    fn on_timer(&self, time: i64, state: &mut G::State, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        and_purge(self.0.on_timer(time, state, ctx))
    }

    fn merge(&self, earlier: &mut G::State, later: G::State) {
        self.0.merge(earlier, later);
    }
}
