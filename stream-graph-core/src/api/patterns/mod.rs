//! The stages that find sequences among each key's records.

mod repetitions;
mod timed;

use std::marker::PhantomData;
use std::sync::Arc;

pub use repetitions::Times;
use stream_operators::pattern::{
    Contiguity, MOST_MEMBERS, MOST_STEPS, Members, Nothing, One, Pattern, Skip, Step, StepKind, Taken,
};
use stream_operators::{Key, Millis, OutputTag, Record};

use super::{KeyedStream, Piece};
use crate::problem::Require;
use crate::transformation::Handle;

/// A pattern that may get more steps. `E` and `L` work out the type of its matches: `L` is the kind of the last step,
/// and `E` has those of the earlier members.
///
/// A pattern has at most 64 steps, of which 16 take records. The first step cannot be optional.
#[must_use = "a pattern does nothing until it has `within(..)` and `matches()`"]
pub struct PatternStream<K: Clone, T, E = (), L = One> {
    pub(super) draft: Draft<K, T>,
    members: PhantomData<(E, L)>,
}

/// A pattern that has all its steps and its time limit. `M` works out the type of its matches.
#[must_use = "a pattern does nothing until it has `matches()`"]
pub struct TimedPattern<K: Clone, T, M> {
    pub(super) draft: Draft<K, T>,
    members: PhantomData<M>,
}

#[derive(Clone)]
pub(super) struct Draft<K: Clone, T> {
    pub(super) stream: KeyedStream<K, T>,
    pattern: Pattern<T>,
    late_to: Option<OutputTag<T>>,
    problem: Option<String>,
}

impl<K: Clone, T> Require for Draft<K, T> {
    fn problem(&mut self) -> &mut Option<String> {
        &mut self.problem
    }
}

impl<K: Clone, T> Draft<K, T> {
    fn last_step(&mut self) -> &mut Step<T> {
        self.pattern.steps.last_mut().unwrap_or_else(|| unreachable!("a pattern starts with a step"))
    }
}

impl<K: Clone, T: Clone, E, L> Clone for PatternStream<K, T, E, L> {
    fn clone(&self) -> Self {
        Self { draft: self.draft.clone(), members: PhantomData }
    }
}

impl<K: Clone, T: Clone, M> Clone for TimedPattern<K, T, M> {
    fn clone(&self) -> Self {
        Self { draft: self.draft.clone(), members: PhantomData }
    }
}

impl<K: Clone, T, E, L> Piece for PatternStream<K, T, E, L> {
    fn carrier(&mut self) -> &mut Handle {
        self.draft.stream.carrier()
    }
}

impl<K: Clone, T, M> Piece for TimedPattern<K, T, M> {
    fn carrier(&mut self) -> &mut Handle {
        self.draft.stream.carrier()
    }
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Starts a pattern. Each key's records are taken in time order, and each that `fits` starts a match.
    ///
    /// A match is a tuple with a member for each step that takes records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> followed_by(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, 30), (2, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn pattern(self, fits: impl Fn(&T) -> bool + Send + Sync + 'static) -> PatternStream<K, T> {
        let pattern = Pattern { steps: Vec::new(), within: Millis::new(0), skip: Skip::Nothing, timeouts_to: None };
        let draft = Draft { stream: self, pattern, late_to: None, problem: None };
        PatternStream::<K, T, (), Nothing> { draft, members: PhantomData }.and(Contiguity::Start, fits)
    }
}

impl<K: Key, T: Record, E: Members, L: StepKind> PatternStream<K, T, E, L> {
    fn retyped<A, B>(self) -> PatternStream<K, T, A, B> {
        PatternStream { draft: self.draft, members: PhantomData }
    }

    fn and<A, B>(
        mut self,
        contiguity: Contiguity,
        fits: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> PatternStream<K, T, A, B> {
        let (fits, given) = (Arc::new(fits), Vec::new());
        self.draft.pattern.steps.push(Step { contiguity, fits, given, least: 1, most: 1, is_consecutive: false });
        self.retyped()
    }

    /// Takes the very next record, which must fit.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> next(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(2, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn next(self, fits: impl Fn(&T) -> bool + Send + Sync + 'static) -> PatternStream<K, T, L::After<E>, One> {
        self.and(Contiguity::Next, fits)
    }

    /// Takes the first later record that fits.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30, 40]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n == 1)
    ///         |> followed_by(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn followed_by(
        self,
        fits: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> PatternStream<K, T, L::After<E>, One> {
        self.and(Contiguity::FollowedBy, fits)
    }

    /// Takes each later record that fits, as a match of its own.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30, 40]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n == 1)
    ///         |> followed_by_any(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1, 30), (1, 40)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn followed_by_any(
        self,
        fits: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> PatternStream<K, T, L::After<E>, One> {
        self.and(Contiguity::FollowedByAny, fits)
    }

    /// Needs a next record, which must not fit. The step after it may take that record.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 30]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 10)
    ///         |> not_next(|n| *n >= 10)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(1,)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn not_next(
        self,
        fits: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> PatternStream<K, T, L::After<E>, Nothing> {
        self.and(Contiguity::NotNext, fits)
    }

    /// Allows no record that fits until the next step has taken one. As the last step it allows none until `within` is
    /// over, and the match comes then.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 20, 31]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| n % 2 == 1)
    ///         |> not_followed_by(|n| n % 2 == 0)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(31,)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn not_followed_by(
        self,
        fits: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> PatternStream<K, T, L::After<E>, Nothing> {
        self.and(Contiguity::NotFollowedBy, fits)
    }

    /// Gives the last step a further condition, which sees references to the members before it. After `.times` it also
    /// sees the records that the step has taken so far.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([5, 8, 11]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|_| true)
    ///         |> followed_by(|_| true).given(|(first,), n| *n > 2 * first)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(5, 11)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn given(
        mut self,
        holds: impl for<'a> Fn(<L::Seen<E> as Members>::Borrowed<'a, T>, &'a T) -> bool + Send + Sync + 'static,
    ) -> Self {
        let given = move |taken: &Taken<'_, T>, record: &T| holds(<L::Seen<E>>::borrowed(taken), record);
        self.draft.last_step().given.push(Arc::new(given));
        self
    }

    /// Ends the steps: all records of a match come less than `limit` after its first. So state always ends.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 500, 1_001]))
    ///         |> watermarks(|n| *n, bounded(0s))
    ///         |> key_by(|_| ())
    ///         |> pattern(|n| *n < 1_000)
    ///         |> followed_by(|n| *n > 1_000)
    ///         |> within(1s)
    ///         |> matches()
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(500, 1_001)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn within(self, limit: impl Into<Millis>) -> TimedPattern<K, T, L::After<E>> {
        let mut draft = self.draft;
        draft.pattern.within = limit.into();
        let steps = &draft.pattern.steps;
        let members = steps.iter().filter(|step| !step.contiguity.is_negative()).count();
        let is_short = members <= MOST_MEMBERS && steps.len() <= MOST_STEPS;
        let has_time = draft.pattern.within.get() > 0;
        let draft = draft
            .require(is_short, "a pattern has at most 64 steps, of which 16 take records; use `.times`, or split it")
            .require(has_time, "no match could be in time; give `within` 1ms or more");
        TimedPattern { draft, members: PhantomData }
    }

    // It cannot be called, and is here so that rustc asks for `within`.
    #[doc(hidden)]
    pub fn matches<R>(self) -> R
    where
        Self: HasLimit,
    {
        self.never()
    }
}

/// Nothing implements this.
#[diagnostic::on_unimplemented(
    message = "a pattern needs a time limit, so that its state ends",
    label = "add one before this, such as `|> within(5min)`"
)]
pub trait HasLimit {
    fn never(self) -> !;
}
