use std::fmt;

use super::bounds::{MAX_LENGTH, Window};
use crate::millis::Millis;

/// Tumbling or sliding windows: the same for every key, whatever the records.
#[derive(Clone, Debug)]
pub(super) enum Grid {
    Even {
        size: i64,
        slide: i64,
        offset: i64,
        /// The longest length that no window boundary cuts.
        slice: i64,
    },
    #[cfg(feature = "time-zones")]
    Calendar(super::calendar::Calendar),
}

impl Grid {
    pub(super) fn even(size: i64, slide: i64, offset: i64) -> Self {
        let (mut slice, mut rest) = (size, slide);
        while rest != 0 {
            (slice, rest) = (rest, slice % rest);
        }
        Self::Even { size, slide, offset, slice }
    }

    /// Whether a record can be in several windows.
    pub(super) fn overlaps(&self) -> bool {
        matches!(*self, Self::Even { size, slide, .. } if size > slide)
    }

    /// The most windows that one record is in.
    pub(super) fn overlap(&self) -> i64 {
        match *self {
            Self::Even { size, slide, .. } if size > slide => (size + slide - 1) / slide,
            _ => 1,
        }
    }

    /// Whether a record can be in no window.
    pub(super) fn has_gaps(&self) -> bool {
        matches!(*self, Self::Even { size, slide, .. } if size < slide)
    }

    /// Whether the windows around `time` can be worked out.
    pub(super) fn covers(&self, time: i64) -> bool {
        match self {
            Self::Even { .. } => time.unsigned_abs() < 4 * MAX_LENGTH.unsigned_abs(),
            #[cfg(feature = "time-zones")]
            Self::Calendar(calendar) => calendar.covers(time),
        }
    }

    /// The last window that starts at or before `time`. It may have ended by then, if windows have gaps.
    pub(super) fn last_started(&self, time: i64) -> Window {
        match self {
            Self::Even { size, slide, offset, .. } => {
                let start = time - (time - offset).rem_euclid(*slide);
                Window { start, end: start + size }
            }
            #[cfg(feature = "time-zones")]
            Self::Calendar(calendar) => calendar.window_at(time),
        }
    }

    /// The first window that ends after `time`. It may not have started by then, if windows have gaps.
    pub(super) fn first_unended(&self, time: i64) -> Window {
        match self {
            Self::Even { size, slide, .. } => self.last_started(time - size + slide),
            #[cfg(feature = "time-zones")]
            Self::Calendar(calendar) => calendar.window_at(time),
        }
    }

    /// The windows that hold `time`, earliest first.
    pub(super) fn windows_at(&self, time: i64) -> impl Iterator<Item = Window> {
        std::iter::successors(Some(self.first_unended(time)), move |window| {
            self.overlaps().then(|| self.first_unended(window.end))
        })
        .take_while(move |window| window.start <= time)
    }

    /// The stretch around `time` whose records are all in the same windows, if `time` is in a window at all.
    pub(super) fn slice_at(&self, time: i64) -> Option<Window> {
        match *self {
            Self::Even { offset, slice, .. } if self.overlaps() => {
                let start = time - (time - offset).rem_euclid(slice);
                Some(Window { start, end: start + slice })
            }
            _ => Some(self.last_started(time)).filter(|window| time < window.end),
        }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = match *self {
            Self::Even { size, slide, offset, .. } if size == slide => {
                write!(f, "tumbling({})", Millis::new(size))?;
                offset
            }
            Self::Even { size, slide, offset, .. } => {
                write!(f, "sliding({}, {})", Millis::new(size), Millis::new(slide))?;
                offset
            }
            #[cfg(feature = "time-zones")]
            Self::Calendar(ref calendar) => calendar.describe(f)?,
        };
        if offset == 0 { Ok(()) } else { write!(f, ".offset({})", Millis::new(offset)) }
    }
}
