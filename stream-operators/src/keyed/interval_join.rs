//! Joins the records of two streams whose timestamps are close.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::KeySelector;
use crate::batch::{AnyBatch, NO_TIME};
use crate::emitter::{Buffers, missing_timestamp};
use crate::late::LateRecords;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Either, Key, Record};
use crate::state::{Agenda, Alarm, List, Shelf, Tables, Values, tag};
use crate::time::advance;

/// Pairs a left and a right record of one key when the right's time minus the left's is within `distance`.
pub fn interval_join<K: Key, L: Record, R: Record>(
    key: KeySelector<K, Either<L, R>>,
    distance: RangeInclusive<i64>,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| {
        Ok(Box::new(IntervalJoin {
            key: key.clone(),
            reach: Reach { lower: *distance.start(), upper: *distance.end() },
            state: Values::new(tag::VALUES, &setup.store),
            lefts: Shelf::new(tag::LEFT_CHUNKS, &setup.store),
            rights: Shelf::new(tag::RIGHT_CHUNKS, &setup.store),
            agenda: Agenda::new(&setup.store),
            watermark: i64::MIN,
        }))
    })
    .with_state("interval join")
}

struct IntervalJoin<K: Key, L, R> {
    key: KeySelector<K, Either<L, R>>,
    reach: Reach,
    state: Values<K, Sides<L, R>>,
    lefts: Shelf<K, (i64, L)>,
    rights: Shelf<K, (i64, R)>,
    agenda: Agenda<K>,
    watermark: i64,
}

#[derive(Clone, Copy)]
struct Reach {
    lower: i64,
    upper: i64,
}

impl Reach {
    /// The times of the right records that match a left one.
    fn of_left(self, time: i64) -> RangeInclusive<i64> {
        time.saturating_add(self.lower)..=time.saturating_add(self.upper)
    }

    fn of_right(self, time: i64) -> RangeInclusive<i64> {
        time.saturating_sub(self.upper)..=time.saturating_sub(self.lower)
    }
}

/// A key's records, each side in time order.
#[derive(Serialize, Deserialize)]
struct Sides<L, R> {
    left: List<(i64, L)>,
    right: List<(i64, R)>,
    #[serde(default)]
    alarm: Alarm,
}

impl<L, R> Default for Sides<L, R> {
    fn default() -> Self {
        Self { left: List::default(), right: List::default(), alarm: Alarm::default() }
    }
}

impl<L, R> Sides<L, R> {
    /// Wakes the key at the first watermark that leaves one of its records with no possible match.
    fn schedule<K: Key>(&mut self, key: &K, reach: Reach, agenda: &mut Agenda<K>) -> Outcome {
        let left = self.left.next_to_drop().map(|time| *reach.of_left(time).end());
        let right = self.right.next_to_drop().map(|time| *reach.of_right(time).end());
        let due = left.into_iter().chain(right).min().map(|last_match| last_match.saturating_add(1));
        agenda.set(&mut self.alarm, due, || key.clone())
    }
}

impl<K: Key, L: Record, R: Record> Operator for IntervalJoin<K, L, R> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let (mut buffers, mut late) = (Buffers::new(0), None);
        let batch = batch.typed::<Either<L, R>>()?;
        let mut lookups = self.state.look_ahead(&batch.records, &self.key)?;
        for (record, time) in batch.into_timed() {
            let lookup = lookups.next(&record);
            if time == NO_TIME {
                return Err(missing_timestamp());
            }
            if time < self.watermark {
                LateRecords::note(&mut late, time, self.watermark, true);
                continue;
            }
            let place = self.state.open_at(lookup)?;
            let (key, sides) = self.state.at(place);
            match record {
                Either::Left(left) => {
                    self.rights.for_each_within(key, &sides.right, self.reach.of_left(time), |(other, right)| {
                        buffers.at(time.max(*other), out).emit((left.clone(), right.clone()));
                    })?;
                    self.lefts.insert(key, &mut sides.left, time, left)?;
                }
                Either::Right(right) => {
                    self.lefts.for_each_within(key, &sides.left, self.reach.of_right(time), |(other, left)| {
                        buffers.at(time.max(*other), out).emit((left.clone(), right.clone()));
                    })?;
                    self.rights.insert(key, &mut sides.right, time, right)?;
                }
            }
            sides.schedule(key, self.reach, &mut self.agenda)?;
        }
        late.map_or(Ok(()), |late| out.late(late))?;
        buffers.finish(out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if advance(&mut self.watermark, &signal) {
            let (watermark, reach) = (self.watermark, self.reach);
            let outlived = |matches: RangeInclusive<i64>| matches.end().saturating_add(1) <= watermark;
            while let Some((time, key)) = self.agenda.pop_due(watermark)? {
                let Some(place) = self.state.find(&key)? else { continue };
                let (key, sides) = self.state.at(place);
                if !sides.alarm.rings_at(time) {
                    continue;
                }
                self.lefts.drop_earliest(key, &mut sides.left, |time| outlived(reach.of_left(time)))?;
                self.rights.drop_earliest(key, &mut sides.right, |time| outlived(reach.of_right(time)))?;
                sides.schedule(key, reach, &mut self.agenda)?;
                if sides.left.is_empty() && sides.right.is_empty() {
                    self.state.remove(place)?;
                }
            }
            self.state.shrink();
        }
        out.signal(signal);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        tables.watermark(&mut self.watermark)?;
        self.state.declare(tables, &mut |key, sides| {
            sides.alarm = Alarm::default();
            sides.schedule(key, self.reach, &mut self.agenda)
        })?;
        self.lefts.declare(tables)?;
        self.rights.declare(tables)?;
        self.agenda.declare(tables)
    }
}
