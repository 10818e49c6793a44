//! Aggregations in batch mode: one result for each key, at the end.

use std::sync::Arc;

use super::KeySelector;
use super::state::KeyedState;
use crate::batch::AnyBatch;
use crate::codec::{Annotated, Encoder};
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Key, Record};
use crate::reducers::Reducer;
use crate::saved::Saved;

/// How many keys a combiner holds before it passes them on. This keeps its table small when few keys repeat.
const COMBINER_KEYS: usize = 1 << 17;

/// A trait object, so that a job in streaming mode does not compile this operator again for each of its closures.
type Add<T, A> = dyn Fn(Option<A>, T) -> Result<A, BoxError> + Send + Sync;

struct FinalResult<K: Key, T, A, U> {
    key: KeySelector<K, T>,
    /// The result so far and its latest timestamp.
    state: KeyedState<K, Option<(A, i64)>>,
    add: Arc<Add<T, A>>,
    result: fn(K, A) -> U,
    max_keys: usize,
}

impl<K: Key, T: Record, A: Record, U: Record> FinalResult<K, T, A, U> {
    fn emit_all(&mut self, out: &mut dyn Output) -> Outcome {
        let mut buffers = Buffers::new(0);
        for (key, (result, time)) in self.state.drain().filter_map(|(key, state)| Some((key, state?))) {
            buffers.at(time, out).emit((self.result)(key, result));
        }
        buffers.finish(out)
    }
}

impl<K: Key, T: Record, A: Record, U: Record> Operator for FinalResult<K, T, A, U> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let batch = batch.typed::<T>()?;
        let mut lookups = self.state.look_ahead(&batch.records, &self.key);
        for (record, time) in batch.into_timed() {
            let (_, state) = self.state.entry_at(lookups.next(&record)).into_mut();
            let (earlier, latest) = state.take().unzip();
            *state = Some(((self.add)(earlier, record)?, latest.map_or(time, |latest| time.max(latest))));
        }
        if self.state.len() >= self.max_keys { self.emit_all(out) } else { Ok(()) }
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

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        Ok(self.state.save(state)?)
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        Ok(saved.each_part(|part, share| self.state.load(part, share))?)
    }

    fn before_snapshot(&mut self, out: &mut dyn Output) -> Outcome {
        if self.max_keys == COMBINER_KEYS { self.emit_all(out) } else { Ok(()) }
    }
}

fn final_result<K: Key, T: Record, A: Record, U: Record>(
    key: KeySelector<K, T>,
    max_keys: usize,
    result: fn(K, A) -> U,
    add: Arc<Add<T, A>>,
) -> OperatorFactory {
    OperatorFactory::new(move |_| {
        Ok(Box::new(FinalResult { key: key.clone(), state: KeyedState::new(None), add: add.clone(), result, max_keys }))
    })
}

fn reduce_up_to<K: Key, T: Record>(
    key: KeySelector<K, T>,
    reducer: Arc<impl Reducer<T>>,
    max_keys: usize,
) -> OperatorFactory {
    let add = move |so_far, record| {
        let Some(Annotated { value, mut annotation }) = so_far else { return Ok(Annotated::bare(record)) };
        Ok(Annotated { value: reducer.reduce(value, record, &mut annotation)?.0, annotation })
    };
    final_result(key, max_keys, |_, reduced: Annotated<T, _>| reduced.value, Arc::new(add))
}

/// Gives each key's records reduced to one.
pub fn final_reduce<K: Key, T: Record>(key: KeySelector<K, T>, reducer: Arc<impl Reducer<T>>) -> OperatorFactory {
    reduce_up_to(key, reducer, usize::MAX)
}

/// Reduces records ahead of the exchange, so that fewer cross it. It keeps nothing in a checkpoint.
pub fn combiner<K: Key, T: Record>(key: KeySelector<K, T>, reducer: Arc<impl Reducer<T>>) -> OperatorFactory {
    reduce_up_to(key, reducer, COMBINER_KEYS)
}

/// Gives each key with its records folded. `fold` gets `None` for the first.
pub fn final_fold<K: Key, T: Record, A: Record>(
    key: KeySelector<K, T>,
    fold: Arc<impl Fn(Option<A>, T) -> A + Send + Sync + 'static>,
) -> OperatorFactory {
    final_result(
        key,
        usize::MAX,
        |key, folded| (key, folded),
        Arc::new(move |earlier, record| Ok(fold(earlier, record))),
    )
}
