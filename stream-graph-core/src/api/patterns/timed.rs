//! The options of `within`, and `matches`.

use stream_operators::batch::RecordType;
use stream_operators::pattern::{self, Members, Skip};
use stream_operators::{Key, OutputTag, Record};

use super::{Draft, TimedPattern};
use crate::api::keyed::timed;
use crate::api::{DataStream, KeyedStream};
use crate::problem::Require;
use crate::transformation::Logic;

impl<K: Key, T: Record, M: Members> TimedPattern<K, T, M> {
    fn skip(mut self, skip: Skip) -> Self {
        let is_first = std::mem::replace(&mut self.draft.pattern.skip, skip) == Skip::Nothing;
        self.draft = self
            .draft
            .require(is_first, "a pattern has one way to skip; keep `.skip_to_next()` or `.skip_past_match()`");
        self
    }

    /// Gives only the first match that starts with each record.
    ///
    /// The first is the one that is certain first. Among those, it is the one that ends first, then the longer, and
    /// then the one with earlier records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30, 40]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> followed_by_any(|n| *n >= 10)
    ///         |> within(1s).skip_to_next()
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, 30), (2, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn skip_to_next(self) -> Self {
        self.skip(Skip::ToNext)
    }

    /// Leaves out the matches that start at or before the last record of an earlier one, so that none overlap. A match
    /// waits until those that started before it have failed.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30, 40]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> followed_by_any(|n| *n >= 10)
    ///         |> within(1s).skip_past_match()
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn skip_past_match(self) -> Self {
        self.skip(Skip::PastMatch)
    }

    /// For each first record that runs out of time with no match, sends the records of its longest partial match to a
    /// side output, which the job must read.
    ///
    /// A partial match that a record has ended is no time-out. When the input ends, the time of every partial match is
    /// over.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const STUCK: OutputTag<Vec<i64>> = OutputTag::new("stuck");
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 5_000]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n == 1)
    ///         |> followed_by(|n| *n == 2)
    ///         |> followed_by(|n| *n == 3)
    ///         |> within(1s).timeouts_to(STUCK)
    ///         |> matches()
    ///         |> side_output(STUCK)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [[1, 2]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn timeouts_to(mut self, tag: OutputTag<Vec<T>>) -> Self {
        let twice = self.draft.pattern.timeouts_to.replace(tag.name()).is_some();
        self.draft = self.draft.once("timeouts_to", twice);
        self
    }

    /// See [`DataStream::late_to`].
    pub fn late_to(mut self, tag: OutputTag<T>) -> Self {
        let twice = self.draft.late_to.replace(tag).is_some();
        self.draft = self.draft.once("late_to", twice);
        self
    }

    /// Gives each match, with the time at which it became certain. The job fails if one key has more than 100,000
    /// partial matches at once.
    ///
    /// Every beginning of a match counts as a partial match, until nothing more can come of its first record. So
    /// `.times(1..)` over n records has n(n + 1)/2. Partial matches share their records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 20]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> next(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> map(|(small, large)| large - small)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [19]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn matches(self) -> DataStream<M::Owned<T>> {
        let Draft { stream: KeyedStream { stream, keying, .. }, pattern, late_to, problem } = self.draft;
        let name = format!("Pattern({pattern}, within({}))", pattern.within);
        let own_tag = pattern.timeouts_to.map(|tag| (tag, RecordType::of::<Vec<T>>()));
        let matcher = pattern::matches::<K, T, M>(keying.selector.clone(), pattern);
        let logic = timed(name, None, keying, matcher);
        let stream = stream.then("matches", Logic { own_tag, problem: problem.or(logic.problem), ..logic });
        late_to.into_iter().fold(stream, DataStream::late_to)
    }
}
