//! Joins each left record with the right one that was the latest at its time.

use serde::{Deserialize, Serialize};

use super::KeySelector;
use super::timed::{Results, TimedLogic, TimedStage, earliest, timed};
use crate::operator::Outcome;
use crate::record::{Either, Key, Record};
use crate::state::{Alarm, List, Shelf, Tables, tag};

/// Gives each left record once the watermark has reached it.
pub fn as_of_join<K: Key, L: Record, R: Record>(key: KeySelector<K, Either<L, R>>) -> TimedStage {
    timed(key, "as-of join", |store| AsOfJoin {
        lefts: Shelf::new(tag::LEFT_CHUNKS, store),
        rights: Shelf::new(tag::RIGHT_CHUNKS, store),
    })
}

struct AsOfJoin<K, L, R> {
    lefts: Shelf<K, (i64, L)>,
    rights: Shelf<K, (i64, R)>,
}

#[derive(Serialize, Deserialize)]
struct Versions<L, R> {
    /// The records that are ahead of the watermark.
    left: List<(i64, L)>,
    right: List<(i64, R)>,
    /// The latest right record that is not.
    current: Option<R>,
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
        let mut bring_up_to = |now: i64, current: &mut Option<R>| {
            let replace = |_, newer| {
                *current = Some(newer);
                Ok(())
            };
            self.rights.take_earliest(key, right, |time| time <= now, replace)
        };
        let answer = |time, left| bring_up_to(time, current).map(|()| results.emit(time, (left, current.clone())));
        self.lefts.take_earliest(key, left, |time| time <= watermark, answer)?;
        bring_up_to(watermark, current)
    }

    #[inline]
    fn due(&self, state: &Self::State) -> Option<i64> {
        earliest(state.left.first_time(), state.right.first_time())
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
