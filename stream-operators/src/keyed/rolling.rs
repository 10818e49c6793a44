//! Aggregations in streaming mode: a result for every record.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{KeySelector, Keying};
use crate::batch::{AnyBatch, Batch};
use crate::operator::{Operator, OperatorFactory, Outcome, Output};
use crate::record::{BoxError, Key, Record};
use crate::reducers::Reducer;
use crate::state::{Expiring, Tables};

/// Gives one record for each record, from that record and the state of its key.
struct Rolling<K: Key, T, R: Roll<K, T>> {
    key: KeySelector<K, T>,
    state: Expiring<K, R::State>,
    roll: Arc<R>,
}

trait Roll<K, T>: Send + Sync + 'static {
    type State: Record;
    type Output: Record;
    /// Whether results are records that [`next_in_place`](Self::next_in_place) has changed.
    const IS_IN_PLACE: bool = false;

    fn first(&self, key: &K, record: T) -> (Self::State, Self::Output);
    fn next(&self, key: &K, state: &mut Self::State, record: T) -> Result<Self::Output, BoxError>;
    /// Gives the state if the key has none yet.
    fn next_in_place(
        &self,
        _state: Option<&mut Self::State>,
        _record: &mut T,
    ) -> Result<Option<Self::State>, BoxError> {
        Err("it cannot roll in place".into())
    }
}

impl<K: Key, T: Record, R: Roll<K, T>> Rolling<K, T, R> {
    /// For a key that was not in memory when the batch began.
    #[inline(never)]
    fn look_up_and_roll(&mut self, record: T) -> Result<R::Output, BoxError> {
        let key = self.key.key_of(&record);
        if let Some(place) = self.state.find(&key)? {
            drop(key);
            let (key, state) = self.state.at(place);
            return self.roll.next(key, state, record);
        }
        let key = key.into_owned();
        let (state, output) = self.roll.first(&key, record);
        self.state.insert(key, state);
        Ok(output)
    }

    /// The same in place.
    #[inline(never)]
    fn look_up_and_change(&mut self, record: &mut T) -> Outcome {
        let key = self.key.key_of(record);
        if let Some(place) = self.state.find(&key)? {
            drop(key);
            return self.roll.next_in_place(Some(&mut self.state.at(place).1), record).map(drop);
        }
        let key = key.into_owned();
        if let Some(state) = self.roll.next_in_place(None, record)? {
            self.state.insert(key, state);
        }
        Ok(())
    }
}

impl<K: Key, T: Record, R: Roll<K, T>> Operator for Rolling<K, T, R> {
    fn records(&mut self, _: usize, mut batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let records = &mut batch.typed_mut::<T>()?.records;
        self.state.expire(|| out.now())?;
        self.state.touch(records, &self.key, || out.now())?;
        let places = self.state.locate(records, &self.key)?;
        if const { R::IS_IN_PLACE } {
            for (record, place) in records.iter_mut().zip(places) {
                match self.state.located(place) {
                    Some((_, state)) => _ = self.roll.next_in_place(Some(state), record)?,
                    None => self.look_up_and_change(record)?,
                }
            }
            out.records(batch);
            return Ok(());
        }
        let Batch { records, times } = batch.typed::<T>()?;
        let roll_one = |(record, place)| match self.state.located(place) {
            Some((key, state)) => self.roll.next(key, state, record),
            None => self.look_up_and_roll(record),
        };
        let records: Result<_, _> = records.into_iter().zip(places).map(roll_one).collect();
        out.records(Batch { records: records?, times }.erase());
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        self.state.next_expiry()
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        self.state.expire(|| out.now())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.state.declare(tables, &mut |_, _| Ok(()))
    }
}

fn rolling<K: Key, T: Record>(keying: Keying<K, T>, roll: impl Roll<K, T>) -> OperatorFactory {
    let roll = Arc::new(roll);
    OperatorFactory::new(move |setup| {
        let state = Expiring::new(&setup.store, keying.ttl);
        Ok(Box::new(Rolling { key: keying.selector.clone(), state, roll: roll.clone() }))
    })
}

/// Gives, for each record, its key's records so far reduced to one.
pub fn rolling_reduce<K: Key, T: Record>(keying: Keying<K, T>, reducer: Arc<impl Reducer<T>>) -> OperatorFactory {
    rolling(keying, Reducing(reducer))
}

struct Reducing<R>(Arc<R>);

impl<K, T: Record, R: Reducer<T>> Roll<K, T> for Reducing<R> {
    type State = R::State;
    type Output = T;
    const IS_IN_PLACE: bool = R::REGROUPS;

    fn first(&self, _: &K, mut record: T) -> (R::State, T) {
        (self.0.start(&mut record), record)
    }

    #[inline]
    fn next(&self, _: &K, state: &mut R::State, record: T) -> Result<T, BoxError> {
        self.0.roll(state, record)
    }

    #[inline]
    fn next_in_place(&self, state: Option<&mut R::State>, record: &mut T) -> Result<Option<R::State>, BoxError> {
        match state {
            Some(state) => self.0.roll_in_place(state, record).map(|()| None),
            None => Ok(Some(self.0.start(record))),
        }
    }
}

/// Gives, for each record, its key and the key's records so far folded. `fold` gets `None` for the first.
pub fn rolling_fold<K: Key, T: Record, A: Record>(
    keying: Keying<K, T>,
    fold: Arc<impl Fn(Option<A>, T) -> A + Send + Sync + 'static>,
) -> OperatorFactory {
    rolling(keying, Folding(fold, PhantomData))
}

struct Folding<F, A>(Arc<F>, PhantomData<fn() -> A>);

impl<K: Key, T, A: Record, F: Fn(Option<A>, T) -> A + Send + Sync + 'static> Roll<K, T> for Folding<F, A> {
    /// Empty only while the closure has it.
    type State = Option<A>;
    type Output = (K, A);

    fn first(&self, key: &K, record: T) -> (Option<A>, (K, A)) {
        let folded = self.0(None, record);
        (Some(folded.clone()), (key.clone(), folded))
    }

    #[inline]
    fn next(&self, key: &K, state: &mut Option<A>, record: T) -> Result<(K, A), BoxError> {
        let folded = self.0(state.take(), record);
        Ok((key.clone(), state.insert(folded).clone()))
    }
}
