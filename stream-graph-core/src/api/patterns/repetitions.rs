//! The options that say how many records a step takes.

use std::ops::{Range, RangeFrom, RangeInclusive};

use stream_operators::pattern::{Many, Maybe, Members, One};
use stream_operators::{Key, Record};

use super::PatternStream;
use crate::problem::Require;

/// How often a step repeats: a number such as `3`, or a range such as `2..=4` or `1..`.
#[diagnostic::on_unimplemented(message = "`.times` takes a number or a range", label = "write `3`, `2..=4` or `1..`")]
pub trait Times {
    #[doc(hidden)]
    fn bounds(self) -> (usize, usize);
}

macro_rules! times {
    ($($times:ty => $bounds:expr;)*) => {$(
        impl Times for $times {
            fn bounds(self) -> (usize, usize) {
                let bounds: fn(Self) -> (usize, usize) = $bounds;
                bounds(self)
            }
        }
    )*};
}

times! {
    usize => |times| (times, times);
    RangeInclusive<usize> => RangeInclusive::into_inner;
    Range<usize> => |times| (times.start, times.end.saturating_sub(1));
    RangeFrom<usize> => |times| (times.start, usize::MAX);
}

impl<K: Key, T: Record, E: Members> PatternStream<K, T, E, One> {
    /// Repeats the last step, which goes on with the first record that fits. Each length in a range gives a match of
    /// its own. The member is a `Vec`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10).times(2)
    ///         |> followed_by(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(vec![1, 2], 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn times(mut self, times: impl Times) -> PatternStream<K, T, E, Many> {
        let (least, most) = times.bounds();
        self.draft =
            self.draft.require(least <= most && most > 0, "`.times` allows no record; write `3`, `2..=4` or `1..`");
        self.repeated(least, most)
    }

    /// Gives matches both with and without the last step. The member is an `Option`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 20]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> next(|n| *n >= 10).optional()
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, None), (1, Some(20))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn optional(self) -> PatternStream<K, T, E, Maybe> {
        self.repeated(0, 1)
    }

    fn repeated<L>(mut self, least: usize, most: usize) -> PatternStream<K, T, E, L> {
        let starts = least > 0 || self.draft.pattern.steps.len() > 1;
        self.draft = self.draft.require(starts, "the first step starts each match, so it must take a record");
        let step = self.draft.last_step();
        [step.least, step.most] = [least, most].map(|times| u32::try_from(times).unwrap_or(u32::MAX));
        self.retyped()
    }
}

impl<K: Key, T: Record, E: Members> PatternStream<K, T, E, Many> {
    /// Allows no other record of the key inside the repetition.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3, 5]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| n % 2 == 1).times(2).consecutive()
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(vec![3, 5],)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn consecutive(mut self) -> Self {
        self.draft.last_step().is_consecutive = true;
        self
    }
}
