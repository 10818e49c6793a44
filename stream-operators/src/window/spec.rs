use std::fmt;

use super::bounds::MAX_LENGTH;
use super::grid::Grid;
use crate::millis::Millis;

/// Which time windows to make. See [`tumbling`], [`sliding`], [`session`] and [`global`].
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowSpec {
    size: Millis,
    /// `None` for sessions, whose gap is `size`.
    slide: Option<Millis>,
    offset: Millis,
    by_clock: bool,
    is_global: bool,
    #[cfg(feature = "time-zones")]
    time_zone: Option<String>,
}

/// Windows of one length, back to back, counted from the epoch.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 11_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(tumbling(10s))
///         |> count()
///         |> map(|row| (row.start, row.end, row.value))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [(0, 10_000, 2), (10_000, 20_000, 1)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn tumbling(size: impl Into<Millis>) -> WindowSpec {
    let size = size.into();
    sliding(size, size)
}

/// Windows of one length, with a new one every `slide`. A slide above the size leaves gaps, whose records are in no
/// window.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([7_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(sliding(10s, 5s))
///         |> count()
///         |> map(|row| (row.start, row.end, row.value))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [(0, 10_000, 1), (5_000, 15_000, 1)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn sliding(size: impl Into<Millis>, slide: impl Into<Millis>) -> WindowSpec {
    WindowSpec { slide: Some(slide.into()), ..session(size) }
}

/// A window for each burst of a key's records, which ends after `gap` with no record.
///
/// A record between two sessions can merge them. A pause of exactly `gap` does not end a session, so it fires when the
/// watermark reaches its `end`.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1_000, 2_000, 11_000]))
///         |> watermarks(|time| *time, bounded(0s))
///         |> window_all(session(3s))
///         |> count()
///         |> map(|row| (row.start, row.end, row.value))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [(1_000, 5_000, 2), (11_000, 14_000, 1)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn session(gap: impl Into<Millis>) -> WindowSpec {
    WindowSpec {
        size: gap.into(),
        slide: None,
        offset: Millis::new(0),
        by_clock: false,
        is_global: false,
        #[cfg(feature = "time-zones")]
        time_zone: None,
    }
}

/// One window for each key, which ends only with the input. Only a trigger fires it.
///
/// A key is freed when its trigger purges the window and has nothing to remember. With `moved_by`, or without
/// `purging`, only `state_ttl` frees it.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([('a', 1), ('a', 2), ('a', 4), ('a', 8)]))
///         |> key_by(0)
///         |> window(global()).trigger(every_records(2))
///         |> sum(1)
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [('a', 3), ('a', 15)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn global() -> WindowSpec {
    WindowSpec { is_global: true, ..session(Millis::new(1)) }
}

impl WindowSpec {
    /// Shifts tumbling or sliding windows: `tumbling(1d).offset(-8h)` gives the days of UTC+8.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([7_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s).offset(5s))
    ///         |> count()
    ///         |> map(|row| (row.start, row.end))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(5_000, 15_000)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn offset(self, offset: impl Into<Millis>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Goes by the clock when a record arrives, not by its timestamp. No `watermarks` stage is needed.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, clicks) = harness.input::<char>();
    /// let piece = stream! { clicks |> window_all(tumbling(1s).processing_time()) |> count() };
    /// let out = harness.output(piece);
    /// harness.send_all(&input, ['a', 'b'])?;
    /// harness.advance_clock(Millis::seconds(1))?;
    /// assert_eq!(out.take()[0].value, 2);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn processing_time(self) -> Self {
        Self { by_clock: true, ..self }
    }

    /// Makes tumbling windows of whole days follow the calendar of an IANA time zone, such as `"Europe/Berlin"`, so
    /// that a day may have 23 or 25 hours. An offset moves the time of day at which they start.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let noon: Timestamp = "2024-03-31T12:00:00+02:00".parse()?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([noon]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(1d).time_zone("Europe/Berlin"))
    ///         |> count()
    ///         |> map(|row| Millis::new(row.end - row.start))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [Millis::hours(23)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[cfg(feature = "time-zones")]
    pub fn time_zone(self, name: impl Into<String>) -> Self {
        Self { time_zone: Some(name.into()), ..self }
    }

    /// The windows, or what is wrong with them and the way out.
    #[doc(hidden)]
    pub fn layout(&self) -> Result<WindowLayout, String> {
        let (size, offset) = (self.size, self.offset);
        if let Some(length) = [Some(size), self.slide].into_iter().flatten().find(|length| length.get() <= 0) {
            return Err(format!("a window cannot last or slide {length}; give a length above zero"));
        }
        if [size, self.slide.unwrap_or(size), offset, -offset].iter().any(|length| length.get() > MAX_LENGTH) {
            return Err("the window's lengths are beyond millions of years; give shorter ones".to_owned());
        }
        #[cfg(feature = "time-zones")]
        if let Some(name) = &self.time_zone {
            let calendar = super::calendar::Calendar::new(name, size, self.slide, offset)?;
            return Ok(WindowLayout { shape: Shape::Grid(Grid::Calendar(calendar)), by_clock: self.by_clock });
        }
        let shape = match self.slide {
            None if self.is_global && offset.get() == 0 && !self.by_clock => Shape::Global,
            None if self.is_global => return Err("`global()` has no start or end, so it takes no settings".into()),
            Some(slide) => Shape::Grid(Grid::even(size.get(), slide.get(), offset.get())),
            None if offset.get() == 0 => Shape::Session { gap: size.get() },
            None => return Err("a session starts with its first record, so it has no offset; remove `.offset`".into()),
        };
        Ok(WindowLayout { shape, by_clock: self.by_clock })
    }
}

/// A [`WindowSpec`] that has been checked.
#[derive(Clone, Debug)]
pub struct WindowLayout {
    pub(super) shape: Shape,
    pub(super) by_clock: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Grid(Grid),
    Session { gap: i64 },
    Global,
}

impl Shape {
    pub(super) fn is_session(&self) -> bool {
        matches!(self, Self::Session { .. })
    }

    /// Whether a window may be put together from parts.
    pub(super) fn merges(&self) -> bool {
        self.is_session() || matches!(self, Self::Grid(grid) if grid.overlaps())
    }
}

impl WindowLayout {
    /// One window for each key that never ends, for a trigger to cut up.
    pub fn global() -> Self {
        Self { shape: Shape::Global, by_clock: false }
    }

    /// Whether it is [`global`](Self::global).
    pub fn is_global(&self) -> bool {
        matches!(self.shape, Shape::Global)
    }

    /// Whether records need timestamps.
    pub fn needs_event_time(&self) -> bool {
        !self.by_clock && !self.is_global()
    }

    /// Its part of the kind of saved state, which never changes. Lengths are in milliseconds.
    pub(super) fn tag(&self) -> String {
        let shape = match &self.shape {
            Shape::Grid(Grid::Even { size, slide, offset, .. }) => format!("size={size} slide={slide} offset={offset}"),
            #[cfg(feature = "time-zones")]
            Shape::Grid(Grid::Calendar(calendar)) => calendar.tag(),
            Shape::Session { gap } => format!("gap={gap}"),
            Shape::Global => "global".to_owned(),
        };
        format!("{shape} time={}", if self.by_clock { "clock" } else { "event" })
    }
}

impl fmt::Display for WindowLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Grid(grid) => write!(f, "{grid}")?,
            Shape::Session { gap } => write!(f, "session({})", Millis::new(*gap))?,
            Shape::Global => f.write_str("global()")?,
        }
        f.write_str(if self.by_clock { ".processing_time()" } else { "" })
    }
}
