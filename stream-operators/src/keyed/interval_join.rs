//! Joins the records of two streams whose timestamps are close.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::KeySelector;
use super::state::KeyedState;
use crate::batch::{AnyBatch, NO_TIME};
use crate::codec::Encoder;
use crate::emitter::{Buffers, missing_timestamp};
use crate::late::LateRecords;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Either, Key, Record};
use crate::saved::Saved;
use crate::time::advance;
use crate::time::agenda::{Agenda, Alarm};

/// Pairs a left and a right record of one key when the right's time minus the left's is within `distance`.
pub fn interval_join<K: Key, L: Record, R: Record>(
    key: KeySelector<K, Either<L, R>>,
    distance: RangeInclusive<i64>,
) -> OperatorFactory {
    OperatorFactory::new(move |_| {
        Ok(Box::new(IntervalJoin {
            key: key.clone(),
            reach: Reach { lower: *distance.start(), upper: *distance.end() },
            state: KeyedState::new(None),
            agenda: Agenda::default(),
            watermark: i64::MIN,
        }))
    })
    .with_state("interval join")
}

struct IntervalJoin<K: Key, L, R> {
    key: KeySelector<K, Either<L, R>>,
    reach: Reach,
    state: KeyedState<K, Sides<L, R>>,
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
    left: VecDeque<(i64, L)>,
    right: VecDeque<(i64, R)>,
    #[serde(skip)]
    alarm: Alarm,
}

impl<L, R> Default for Sides<L, R> {
    fn default() -> Self {
        Self { left: VecDeque::new(), right: VecDeque::new(), alarm: Alarm::default() }
    }
}

impl<L, R> Sides<L, R> {
    /// Wakes the key at the first watermark that leaves one of its records with no possible match.
    fn schedule<K: Key>(&mut self, key: &K, reach: Reach, agenda: &mut Agenda<K>) {
        let left = self.left.front().map(|(time, _)| *reach.of_left(*time).end());
        let right = self.right.front().map(|(time, _)| *reach.of_right(*time).end());
        let due = left.into_iter().chain(right).min().map(|last_match| last_match.saturating_add(1));
        agenda.set(&mut self.alarm, due, || key.clone());
    }
}

fn within<T>(side: &VecDeque<(i64, T)>, times: RangeInclusive<i64>) -> impl Iterator<Item = &(i64, T)> {
    let first = side.partition_point(|(time, _)| time < times.start());
    side.range(first..).take_while(move |(time, _)| time <= times.end())
}

fn insert<T>(side: &mut VecDeque<(i64, T)>, time: i64, record: T) {
    side.insert(side.partition_point(|(other, _)| *other <= time), (time, record));
}

impl<K: Key, L: Record, R: Record> Operator for IntervalJoin<K, L, R> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let (mut buffers, mut late) = (Buffers::new(0), None);
        for (record, time) in batch.typed::<Either<L, R>>()?.into_timed() {
            if time == NO_TIME {
                return Err(missing_timestamp());
            }
            if time < self.watermark {
                LateRecords::note(&mut late, time, self.watermark, true);
                continue;
            }
            let (key, sides) = self.state.entry(self.key.key_of(&record)).into_mut();
            match record {
                Either::Left(left) => {
                    for (other, right) in within(&sides.right, self.reach.of_left(time)) {
                        buffers.at(time.max(*other), out).emit((left.clone(), right.clone()));
                    }
                    insert(&mut sides.left, time, left);
                }
                Either::Right(right) => {
                    for (other, left) in within(&sides.left, self.reach.of_right(time)) {
                        buffers.at(time.max(*other), out).emit((left.clone(), right.clone()));
                    }
                    insert(&mut sides.right, time, right);
                }
            }
            sides.schedule(key, self.reach, &mut self.agenda);
        }
        late.map_or(Ok(()), |late| out.late(late))?;
        buffers.finish(out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if advance(&mut self.watermark, &signal) {
            let (watermark, reach) = (self.watermark, self.reach);
            let outlived = |matches: RangeInclusive<i64>| matches.end().saturating_add(1) <= watermark;
            while let Some((_, key)) = self.agenda.pop_due(watermark) {
                let Some(mut entry) = self.state.find(&key) else { continue };
                let (_, sides) = entry.get_mut();
                while sides.left.pop_front_if(|(time, _)| outlived(reach.of_left(*time))).is_some() {}
                while sides.right.pop_front_if(|(time, _)| outlived(reach.of_right(*time))).is_some() {}
                sides.alarm = Alarm::default();
                sides.schedule(&key, reach, &mut self.agenda);
                if sides.left.is_empty() && sides.right.is_empty() {
                    entry.remove();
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

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        state.write(&self.watermark)?;
        Ok(self.state.save(state)?)
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        self.state.restore_with_watermark(saved, &mut self.watermark)?;
        self.state.iter_mut().for_each(|(key, sides)| sides.schedule(key, self.reach, &mut self.agenda));
        Ok(())
    }
}
