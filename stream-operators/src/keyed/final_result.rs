//! Aggregations in batch mode: one result for each key, at the end.

use std::sync::Arc;

use super::{Combiner, KeySelector};
use crate::batch::AnyBatch;
use crate::codec::Annotated;
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Key, Record};
use crate::reducers::Reducer;
use crate::state::{Store, Tables, Values, tag};

/// How many keys a combiner holds before it passes them on. This keeps its table small when few keys repeat.
const COMBINER_KEYS: usize = 1 << 17;
/// The same once memory is short. A combiner never spills, so it is outside the budget.
const FEW_COMBINER_KEYS: usize = 1 << 10;

/// A trait object, so that a job in streaming mode does not compile this operator again for each of its closures.
type Add<T, A> = dyn Fn(Option<A>, T, i64) -> Result<A, BoxError> + Send + Sync;
type Finish<K, A, U> = dyn Fn(K, A) -> Result<U, BoxError> + Send + Sync;

struct FinalResult<K: Key, T, A, U> {
    key: KeySelector<K, T>,
    /// The result so far and its latest timestamp.
    state: Values<K, Option<(A, i64)>>,
    add: Arc<Add<T, A>>,
    result: Arc<Finish<K, A, U>>,
    /// That of its stage, if it is a combiner.
    combines_for: Option<Store>,
}

impl<K: Key, T: Record, A: Record, U: Record> FinalResult<K, T, A, U> {
    fn emit_all(&mut self, out: &mut dyn Output) -> Outcome {
        let mut buffers = Buffers::new(0);
        self.state.drain(|key, state| {
            if let Some((result, time)) = state {
                buffers.at(time, out).emit((self.result)(key, result)?);
            }
            Ok(())
        })?;
        buffers.finish(out)
    }
}

impl<K: Key, T: Record, A: Record, U: Record> Operator for FinalResult<K, T, A, U> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let batch = batch.typed::<T>()?;
        let mut lookups = self.state.look_ahead(&batch.records, &self.key)?;
        for (record, time) in batch.into_timed() {
            let place = self.state.open_at(lookups.next(&record))?;
            let (_, state) = self.state.at(place);
            let (earlier, latest) = state.take().unzip();
            *state = Some(((self.add)(earlier, record, time)?, latest.map_or(time, |latest| time.max(latest))));
        }
        let most_keys = |store: &Store| if store.is_short() { FEW_COMBINER_KEYS } else { COMBINER_KEYS };
        if self.combines_for.as_ref().is_some_and(|store| self.state.len() >= most_keys(store)) {
            self.emit_all(out)
        } else {
            Ok(())
        }
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End {
            self.emit_all(out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.state.declare(tables, &mut |_, _| Ok(()))
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        if self.combines_for.is_some() { self.emit_all(out) } else { Ok(()) }
    }
}

pub(crate) fn final_result<K: Key, T: Record, A: Record, U: Record>(
    key: KeySelector<K, T>,
    is_combiner: bool,
    result: Arc<Finish<K, A, U>>,
    add: Arc<Add<T, A>>,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| {
        let combines_for = is_combiner.then(|| setup.store.clone());
        let state = Values::new(tag::VALUES, &if is_combiner { Store::default() } else { setup.store.clone() });
        Ok(Box::new(FinalResult { key: key.clone(), state, add: add.clone(), result: result.clone(), combines_for }))
    })
}

fn reduce<K: Key, T: Record>(
    key: KeySelector<K, T>,
    reducer: Arc<impl Reducer<T>>,
    is_combiner: bool,
) -> OperatorFactory {
    let add = move |so_far, record, _| {
        let Some(Annotated { value, mut annotation }) = so_far else { return Ok(Annotated::bare(record)) };
        Ok(Annotated { value: reducer.reduce(value, record, &mut annotation)?.0, annotation })
    };
    final_result(key, is_combiner, Arc::new(|_, reduced: Annotated<T, _>| Ok(reduced.value)), Arc::new(add))
}

/// Gives each key's records reduced to one.
pub fn final_reduce<K: Key, T: Record>(key: KeySelector<K, T>, reducer: Arc<impl Reducer<T>>) -> OperatorFactory {
    reduce(key, reducer, false)
}

/// Reduces records ahead of the exchange, so that fewer cross it. It keeps nothing in a checkpoint.
pub fn combiner<K: Key, T: Record>(key: KeySelector<K, T>, reducer: Arc<impl Reducer<T>>) -> Combiner {
    Combiner { factory: reduce(key, reducer, true), partials: None }
}

/// Gives each key with its records folded. `fold` gets `None` for the first.
pub fn final_fold<K: Key, T: Record, A: Record>(
    key: KeySelector<K, T>,
    fold: Arc<impl Fn(Option<A>, T) -> A + Send + Sync + 'static>,
) -> OperatorFactory {
    let add = move |earlier, record, _| Ok(fold(earlier, record));
    final_result(key, false, Arc::new(|key, folded| Ok((key, folded))), Arc::new(add))
}
