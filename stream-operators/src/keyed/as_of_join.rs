//! Joins each left record with the right one that was the latest at its time.

use serde::{Deserialize, Serialize};

use super::KeySelector;
use super::timed::{Results, TimedLogic, TimedStage, earliest, timed};
use crate::millis::Millis;
use crate::operator::{Outcome, Setup};
use crate::record::{Either, Key, Record};
use crate::state::{Alarm, List, Shelf, Tables, tag};

/// Gives each left record once the watermark has reached it.
pub fn as_of_join<K: Key, L: Record, R: Record>(key: KeySelector<K, Either<L, R>>) -> TimedStage {
    timed(key, "as-of join", |Setup { store, options, .. }| AsOfJoin {
        max_age: options.max_age,
        lefts: Shelf::new(tag::LEFT_CHUNKS, store),
        rights: Shelf::new(tag::RIGHT_CHUNKS, store),
    })
}

struct AsOfJoin<K, L, R> {
    max_age: Option<Millis>,
    lefts: Shelf<K, (i64, L)>,
    rights: Shelf<K, (i64, R)>,
}

#[derive(Serialize, Deserialize)]
struct Versions<L, R> {
    /// The records that are ahead of the watermark.
    left: List<(i64, L)>,
    right: List<(i64, R)>,
    /// The latest right record that is not.
    current: Option<(i64, R)>,
    alarm: Alarm,
}

impl<L, R> Default for Versions<L, R> {
    fn default() -> Self {
        Self { left: List::default(), right: List::default(), current: None, alarm: Alarm::default() }
    }
}

impl<K: Key, L: Record, R: Record> TimedLogic<K> for AsOfJoin<K, L, R> {
    type Input = Either<L, R>;
    type State = Versions<L, R>;
    type Output = (L, Option<R>);

    #[inline]
    fn add(
        &mut self,
        key: &K,
        state: &mut Self::State,
        (record, time): (Either<L, R>, i64),
        _: &mut Results<'_, Self::Output>,
    ) -> Outcome {
        match record {
            Either::Left(left) => self.lefts.insert(key, &mut state.left, time, left),
            Either::Right(right) => self.rights.insert(key, &mut state.right, time, right),
        }
    }

    fn advance(
        &mut self,
        key: &K,
        Versions { left, right, current, .. }: &mut Self::State,
        watermark: i64,
        results: &mut Results<'_, Self::Output>,
    ) -> Outcome {
        let max_age = self.max_age;
        let mut bring_up_to = |now: i64, current: &mut Option<(i64, R)>| {
            let replace = |time, newer| {
                *current = Some((time, newer));
                Ok(())
            };
            self.rights.take_earliest(key, right, |time| time <= now, replace)
        };
        let answer = |time, left| {
            bring_up_to(time, current)?;
            let version = current.as_ref().filter(|(since, _)| max_age.is_none_or(|age| time <= *since + age));
            results.emit(time, (left, version.map(|(_, right)| right.clone())));
            Ok(())
        };
        self.lefts.take_earliest(key, left, |time| time <= watermark, answer)?;
        bring_up_to(watermark, current)?;
        current.take_if(|(since, _)| max_age.is_some_and(|age| *since + age <= watermark));
        Ok(())
    }

    #[inline]
    fn due(&self, state: &Self::State) -> Option<i64> {
        let expiry = state.current.as_ref().zip(self.max_age).map(|((since, _), age)| *since + age);
        earliest(expiry, earliest(state.left.first_time(), state.right.first_time()))
    }

    fn stays(state: &Self::State) -> bool {
        state.current.is_some()
    }

    fn alarm(state: &mut Self::State) -> &mut Alarm {
        &mut state.alarm
    }

    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.lefts.declare(tables)?;
        self.rights.declare(tables)
    }
}
