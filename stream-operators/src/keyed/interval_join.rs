//! Joins the records of two streams whose timestamps are close.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::KeySelector;
use super::timed::{Results, TimedLogic, TimedStage, earliest, timed};
use crate::codec::Annotated;
use crate::operator::{Outcome, Setup};
use crate::record::{Either, Key, Record};
use crate::state::{Alarm, List, Shelf, Tables, tag};

/// Pairs a left and a right record of one key when the right's time minus the left's is within `distance`.
pub fn interval_join<K: Key, L: Record, R: Record, J: JoinKind<L, R>>(
    key: KeySelector<K, Either<L, R>>,
    distance: RangeInclusive<i64>,
) -> TimedStage {
    let (lower, upper) = distance.into_inner();
    let reach = Reach { lower: lower.into(), upper: upper.into() };
    timed(key, J::STATE_KIND, move |Setup { store, .. }| IntervalJoin::<K, L, R, J> {
        lefts: Side { shelf: Shelf::new(tag::LEFT_CHUNKS, store), reach },
        rights: Side { shelf: Shelf::new(tag::RIGHT_CHUNKS, store), reach: reach.reversed() },
        kind: PhantomData,
    })
}

/// Which records a join gives even without a match.
pub trait JoinKind<L, R>: 'static {
    /// What it keeps beside each left record.
    type Left: Mark;
    /// What it keeps beside each right record.
    type Right: Mark;
    /// What it gives.
    type Row: Record;
    /// See [`OperatorFactory::with_state`](crate::operator::OperatorFactory::with_state).
    const STATE_KIND: &str;

    /// The row for a match.
    fn pair(left: L, right: R) -> Self::Row;
    /// The row for a record that has had none.
    fn alone(record: Either<L, R>) -> Option<Self::Row>;
}

/// Whether a record has had a match, or `()` where that does not matter.
pub trait Mark: Record + Default + PartialEq {
    /// Whether it matters.
    const IS_KEPT: bool;
    /// That of a record with a match.
    const MATCHED: Self;
}

impl Mark for () {
    const IS_KEPT: bool = false;
    const MATCHED: Self = ();
}

impl Mark for bool {
    const IS_KEPT: bool = true;
    const MATCHED: Self = true;
}

/// Only pairs.
#[derive(Debug)]
pub enum InnerJoin {}
/// Also left records without a match.
#[derive(Debug)]
pub enum LeftJoin {}
/// Also any record without a match.
#[derive(Debug)]
pub enum OuterJoin {}

impl<L: Record, R: Record> JoinKind<L, R> for InnerJoin {
    type Left = ();
    type Right = ();
    type Row = (L, R);
    const STATE_KIND: &str = "interval join";

    fn pair(left: L, right: R) -> Self::Row {
        (left, right)
    }

    fn alone(_: Either<L, R>) -> Option<Self::Row> {
        None
    }
}

impl<L: Record, R: Record> JoinKind<L, R> for LeftJoin {
    type Left = bool;
    type Right = ();
    type Row = (L, Option<R>);
    const STATE_KIND: &str = "left interval join";

    fn pair(left: L, right: R) -> Self::Row {
        (left, Some(right))
    }

    fn alone(record: Either<L, R>) -> Option<Self::Row> {
        if let Either::Left(left) = record { Some((left, None)) } else { None }
    }
}

impl<L: Record, R: Record> JoinKind<L, R> for OuterJoin {
    type Left = bool;
    type Right = bool;
    type Row = (Option<L>, Option<R>);
    const STATE_KIND: &str = "outer interval join";

    fn pair(left: L, right: R) -> Self::Row {
        (Some(left), Some(right))
    }

    fn alone(record: Either<L, R>) -> Option<Self::Row> {
        Some(match record {
            Either::Left(left) => (Some(left), None),
            Either::Right(right) => (None, Some(right)),
        })
    }
}

/// How much later than a record its matches are.
#[derive(Clone, Copy)]
struct Reach {
    lower: i128,
    upper: i128,
}

impl Reach {
    fn reversed(self) -> Self {
        Self { lower: -self.upper, upper: -self.lower }
    }

    #[inline]
    fn of(self, time: i64) -> RangeInclusive<i64> {
        let after = |distance: i128| (i128::from(time) + distance).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        after(self.lower)..=after(self.upper)
    }
}

type Records<T, M> = List<(i64, Annotated<T, M>)>;

/// A key's records, each side in time order.
#[derive(Serialize, Deserialize)]
#[serde(bound = "L: Record, R: Record, A: Mark, B: Mark")]
struct Sides<L, R, A, B> {
    left: Records<L, A>,
    right: Records<R, B>,
    #[serde(default)]
    alarm: Alarm,
}

impl<L, R, A, B> Default for Sides<L, R, A, B> {
    fn default() -> Self {
        Self { left: List::default(), right: List::default(), alarm: Alarm::default() }
    }
}

struct Side<K, T, M> {
    shelf: Shelf<K, (i64, Annotated<T, M>)>,
    reach: Reach,
}

impl<K: Key, T: Record, M: Mark> Side<K, T, M> {
    /// Visits and marks the records of these times.
    #[inline]
    fn meet(
        &mut self,
        key: &K,
        records: &mut Records<T, M>,
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(i64, &T),
    ) -> Outcome {
        if !M::IS_KEPT {
            return self.shelf.for_each_within(key, records, times, |(time, record)| visit(*time, &record.value));
        }
        self.shelf.change_within(key, records, times, |time, record| {
            record.annotation = M::MATCHED;
            visit(time, &record.value);
        })
    }

    /// The watermark at which a record has outlived its matches. `grace` is 1 if a record at the watermark is taken.
    fn end_of(reach: Reach, time: i64, grace: i64) -> i64 {
        reach.of(time).end().saturating_add(grace)
    }

    fn due(&self, records: &Records<T, M>, grace: i64) -> Option<i64> {
        let first = if M::IS_KEPT { records.first_time() } else { records.next_to_drop() };
        first.map(|time| Self::end_of(self.reach, time, grace))
    }

    /// Drops the records that nothing can match any more, and hands over those that never had a match.
    fn expire(
        &mut self,
        key: &K,
        records: &mut Records<T, M>,
        (watermark, grace): (i64, i64),
        mut alone: impl FnMut(i64, T),
    ) -> Outcome {
        let reach = self.reach;
        let is_over = |time| Self::end_of(reach, time, grace) <= watermark;
        if !M::IS_KEPT {
            return self.shelf.drop_earliest(key, records, is_over);
        }
        self.shelf.take_earliest(key, records, is_over, |time, record| {
            if record.annotation != M::MATCHED {
                alone(time.max(*reach.of(time).end()), record.value);
            }
            Ok(())
        })
    }
}

struct IntervalJoin<K, L, R, J: JoinKind<L, R>> {
    lefts: Side<K, L, J::Left>,
    rights: Side<K, R, J::Right>,
    kind: PhantomData<J>,
}

impl<K: Key, L: Record, R: Record, J: JoinKind<L, R>> TimedLogic<K> for IntervalJoin<K, L, R, J> {
    type Input = Either<L, R>;
    type State = Sides<L, R, J::Left, J::Right>;
    type Output = J::Row;
    const CONCLUDES: bool = J::Left::IS_KEPT;

    #[inline]
    fn add(
        &mut self,
        key: &K,
        sides: &mut Self::State,
        (record, time): (Either<L, R>, i64),
        results: &mut Results<'_, J::Row>,
    ) -> Outcome {
        match record {
            Either::Left(left) => {
                let mut left = Annotated::bare(left);
                self.rights.meet(key, &mut sides.right, self.lefts.reach.of(time), |other, right| {
                    left.annotation = Mark::MATCHED;
                    results.emit(time.max(other), J::pair(L::clone(&left.value), right.clone()));
                })?;
                self.lefts.shelf.insert(key, &mut sides.left, time, left)
            }
            Either::Right(right) => {
                let mut right = Annotated::bare(right);
                self.lefts.meet(key, &mut sides.left, self.rights.reach.of(time), |other, left| {
                    right.annotation = Mark::MATCHED;
                    results.emit(time.max(other), J::pair(left.clone(), R::clone(&right.value)));
                })?;
                self.rights.shelf.insert(key, &mut sides.right, time, right)
            }
        }
    }

    fn advance(
        &mut self,
        key: &K,
        sides: &mut Self::State,
        watermark: i64,
        results: &mut Results<'_, J::Row>,
    ) -> Outcome {
        let now = (watermark, i64::from(!Self::CONCLUDES));
        let mut alone = |time, record| J::alone(record).into_iter().for_each(|row| results.emit(time, row));
        self.lefts.expire(key, &mut sides.left, now, |time, left| alone(time, Either::Left(left)))?;
        self.rights.expire(key, &mut sides.right, now, |time, right| alone(time, Either::Right(right)))
    }

    #[inline]
    fn due(&self, sides: &Self::State) -> Option<i64> {
        let grace = i64::from(!Self::CONCLUDES);
        earliest(self.lefts.due(&sides.left, grace), self.rights.due(&sides.right, grace))
    }

    fn alarm(sides: &mut Self::State) -> &mut Alarm {
        &mut sides.alarm
    }

    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.lefts.shelf.declare(tables)?;
        self.rights.shelf.declare(tables)
    }
}
