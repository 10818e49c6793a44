//! Stages that take each key's records in time order, as the watermark passes them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::KeySelector;
use super::timed::{Results, TimedLogic, TimedStage, earliest, timed};
use crate::millis::Millis;
use crate::operator::Outcome;
use crate::record::{Key, Record};
use crate::state::{Alarm, List, Shelf, Tables, tag};

/// What such a stage does for one key.
pub(crate) trait InOrder<T>: Send + Sync + 'static {
    type State: Default + Serialize + DeserializeOwned;
    type Output: Record;

    /// Takes the next record. Time has [passed](Self::pass) up to the millisecond before it.
    fn take(&self, state: &mut Self::State, record: (T, i64), results: &mut Results<'_, Self::Output>) -> Outcome;
    /// When it next wants to hear that time has passed. With no such time the state is dropped.
    fn due(&self, _state: &Self::State) -> Option<i64> {
        None
    }
    /// All records up to `time`, which is due or later, have been taken.
    fn pass(&self, state: &mut Self::State, _time: i64, _results: &mut Results<'_, Self::Output>) {
        *state = Default::default();
    }
}

pub(crate) fn in_order<K: Key, T: Record>(
    key: KeySelector<K, T>,
    state_kind: &str,
    logic: impl InOrder<T>,
) -> TimedStage {
    let logic = Arc::new(logic);
    timed(key, state_kind, move |setup| Ordered { logic: logic.clone(), shelf: Shelf::new(tag::CHUNKS, &setup.store) })
}

struct Ordered<K, T, L> {
    logic: Arc<L>,
    shelf: Shelf<K, (i64, T)>,
}

#[derive(Serialize, Deserialize)]
struct Queue<T, S> {
    waiting: List<(i64, T)>,
    state: S,
    alarm: Alarm,
}

impl<T, S: Default> Default for Queue<T, S> {
    fn default() -> Self {
        Self { waiting: List::default(), state: S::default(), alarm: Alarm::default() }
    }
}

impl<K: Key, T: Record, L: InOrder<T>> TimedLogic<K> for Ordered<K, T, L> {
    type Input = T;
    type State = Queue<T, L::State>;
    type Output = L::Output;

    #[inline]
    fn add(
        &mut self,
        key: &K,
        queue: &mut Self::State,
        (record, time): (T, i64),
        _: &mut Results<'_, L::Output>,
    ) -> Outcome {
        self.shelf.insert(key, &mut queue.waiting, time, record)
    }

    fn advance(
        &mut self,
        key: &K,
        Queue { waiting, state, .. }: &mut Self::State,
        watermark: i64,
        results: &mut Results<'_, L::Output>,
    ) -> Outcome {
        let logic = &*self.logic;
        let pass = |state: &mut L::State, time: i64, results: &mut Results<'_, L::Output>| {
            if logic.due(state).is_some_and(|due| due <= time) {
                logic.pass(state, time, results);
            }
        };
        let take = |time: i64, record| {
            pass(state, time - 1, results);
            logic.take(state, (record, time), results)
        };
        self.shelf.take_earliest(key, waiting, |time| time <= watermark, take)?;
        pass(state, watermark, results);
        Ok(())
    }

    #[inline]
    fn due(&self, queue: &Self::State) -> Option<i64> {
        earliest(queue.waiting.first_time(), self.logic.due(&queue.state))
    }

    fn alarm(queue: &mut Self::State) -> &mut Alarm {
        &mut queue.alarm
    }

    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.shelf.declare(tables)
    }
}

/// Gives the records as they are.
pub fn sort_by_time<K: Key, T: Record>(key: KeySelector<K, T>) -> TimedStage {
    struct PassOn;

    impl<T: Record> InOrder<T> for PassOn {
        type State = ();
        type Output = T;

        #[inline]
        fn take(&self, (): &mut (), (record, time): (T, i64), results: &mut Results<'_, T>) -> Outcome {
            results.emit(time, record);
            Ok(())
        }
    }

    in_order(key, "sort by time", PassOn)
}

/// Gives a record only if the last that it gave for the key is at least `span` earlier.
pub fn distinct<K: Key, T: Record>(key: KeySelector<K, T>, span: Millis) -> TimedStage {
    struct Distinct(Millis);

    impl<T: Record> InOrder<T> for Distinct {
        /// The time of the last record that has passed.
        type State = Option<i64>;
        type Output = T;

        #[inline]
        fn take(&self, last: &mut Option<i64>, (record, time): (T, i64), results: &mut Results<'_, T>) -> Outcome {
            if last.is_none() {
                *last = Some(time);
                results.emit(time, record);
            }
            Ok(())
        }

        fn due(&self, last: &Option<i64>) -> Option<i64> {
            last.map(|last| last.saturating_add(self.0.get() - 1))
        }
    }

    in_order(key, "distinct", Distinct(span))
}
