//! A range of integers.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};
use std::task::Waker;

use stream_operators::{BoxError, ReadStatus, Record, Source, SourceOutput, Split, SplitReader, StateMismatch};

/// A source of every integer in a range. Each subtask counts through a contiguous part of it.
///
/// A range without an end, such as `1u64..`, is an unbounded source that one subtask counts through.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! { source(sequence(1..4)) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [1, 2, 3]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn sequence<N: Integer>(range: impl RangeBounds<N>) -> Sequence<N> {
    let first = match range.start_bound() {
        Bound::Included(first) => Some(*first),
        Bound::Excluded(before) => (*before < N::MAX).then(|| before.plus(1)),
        Bound::Unbounded => Some(N::MIN),
    };
    let last = match range.end_bound() {
        Bound::Included(last) => Some(*last),
        Bound::Excluded(after) => N::MIN.steps_to(*after).checked_sub(1).map(|steps| N::MIN.plus(steps)),
        Bound::Unbounded => Some(N::MAX),
    };
    let numbers = first.zip(last).filter(|(first, last)| first <= last);
    Sequence { numbers, bounded: range.end_bound() != Bound::Unbounded }
}

/// The first and the last of some numbers, or `None` for no numbers. An exclusive end might not fit the type.
type Span<N> = Option<(N, N)>;

/// The source that [`sequence`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sequence<N> {
    numbers: Span<N>,
    bounded: bool,
}

/// One of Rust's integer types.
#[diagnostic::on_unimplemented(message = "`sequence` counts integers, and `{Self}` is not one")]
pub trait Integer: Counting {}

pub trait Counting: Record + Copy + Ord + Sync + std::fmt::Display {
    const MIN: Self;
    const MAX: Self;
    /// The caller knows that the sum fits.
    fn plus(self, steps: u128) -> Self;
    fn steps_to(self, other: Self) -> u128;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Integer for $integer {}

        impl Counting for $integer {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;

            #[inline]
            fn plus(self, steps: u128) -> Self {
                self.wrapping_add(steps as Self)
            }

            fn steps_to(self, other: Self) -> u128 {
                self.abs_diff(other) as u128
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

impl<N: Integer> Source for Sequence<N> {
    type Record = N;
    type Position = Span<N>;
    type Reader = SequenceReader<N>;

    fn name(&self) -> String {
        "Sequence Source".to_owned()
    }

    fn is_bounded(&self) -> bool {
        self.bounded
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split<Span<N>>>, BoxError> {
        let mut rest = self.numbers;
        let mut splits = Vec::new();
        let parts = if self.bounded { parallelism.max(1) } else { 1 };
        for parts_left in (1..=parts as u128).rev() {
            let Some((first, last)) = rest else { break };
            let cut = first.plus(first.steps_to(last) / parts_left);
            splits.push(Split::new(format!("{first}..={cut}"), Some((first, cut))));
            rest = (cut < last).then(|| (cut.plus(1), last));
        }
        Ok(splits)
    }

    fn resume(&self, saved: Vec<Split<Span<N>>>, parallelism: usize) -> Result<Vec<Split<Span<N>>>, BoxError> {
        let names = |splits: &[Split<_>]| splits.iter().map(|split| split.name.clone()).collect::<BTreeSet<_>>();
        let (then, now) = (names(&saved), names(&self.splits(parallelism)?));
        if then != now {
            let reason = format!("the range has changed: the checkpoint counted {then:?}, and the job {now:?}");
            return Err(StateMismatch::new(reason).into());
        }
        Ok(saved)
    }

    fn remaining(&self, position: &Span<N>) -> Option<u64> {
        position.map_or(Some(0), |(first, last)| u64::try_from(first.steps_to(last)).ok()?.checked_add(1))
    }

    fn open(&self, split: Split<Span<N>>, _: Waker) -> Result<Self::Reader, BoxError> {
        Ok(SequenceReader(split.position))
    }
}

#[derive(Debug)]
pub struct SequenceReader<N>(Span<N>);

impl<N: Integer> SplitReader for SequenceReader<N> {
    type Record = N;
    type Position = Span<N>;

    fn poll(&mut self, out: &mut SourceOutput<N>) -> Result<ReadStatus, BoxError> {
        let Some((first, last)) = self.0 else { return Ok(ReadStatus::Ended) };
        let steps = first.steps_to(last);
        let count = steps.saturating_add(1).min(out.room() as u128);
        out.extend((0..count as usize).map(|step| first.plus(step as u128)));
        self.0 = (count <= steps).then(|| (first.plus(count), last));
        Ok(if self.0.is_some() { ReadStatus::More } else { ReadStatus::Ended })
    }

    fn position(&self) -> Span<N> {
        self.0
    }

    fn can_reopen(&self) -> bool {
        true
    }
}
