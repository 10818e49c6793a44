//! Measures that are ready to run, and their operators after a bare `key_by`.

use std::fmt;
use std::sync::Arc;

use super::measure::Measure;
use crate::batch::NO_TIME;
use crate::keyed::{KeySelector, KeyedContext, KeyedProcess, Keying, final_result, keyed_process};
use crate::operator::OperatorFactory;
use crate::record::{BoxError, Key, Record};

/// What the closure of `summarize` returns: [`Measures`](super::Measures), or the result of their `build`.
#[diagnostic::on_unimplemented(
    message = "`summarize` needs from 1 to 16 measures, or a struct of up to 32",
    label = "write `summarize(count(), mean(.ms))`, or `summarize(Stats {{ hits: count(), ms: mean(.ms) }})`"
)]
pub trait Summary<T> {
    /// The value of a row.
    type Output: Record;

    #[doc(hidden)]
    fn into_summarizer(self) -> Summarizer<T, impl Measure<T>, Self::Output>;
}

/// Measures, and how their results become a value of type `U`.
pub struct Summarizer<T, M: Measure<T>, U> {
    #[doc(hidden)]
    pub measure: M,
    pub(super) finish: Box<dyn Fn(M::OrEmpty) -> Option<U> + Send + Sync>,
    /// It is part of the kind of saved state, so it never changes.
    #[doc(hidden)]
    pub name: String,
    #[doc(hidden)]
    pub problem: Option<String>,
}

impl<T, M: Measure<T>, U> fmt::Debug for Summarizer<T, M, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Summarizer").field("name", &self.name).finish_non_exhaustive()
    }
}

impl<T, M: Measure<T>, U> Summarizer<T, M, U> {
    #[inline]
    pub(crate) fn result(&self, state: &M::State) -> Result<U, BoxError> {
        (self.finish)(self.measure.result(state)?).ok_or_else(|| "a measure has had no record".into())
    }
}

impl<T, M: Measure<T>, U: Record> Summary<T> for Summarizer<T, M, U> {
    type Output = U;

    fn into_summarizer(self) -> Summarizer<T, impl Measure<T>, U> {
        self
    }
}

/// Whether a window can be empty: [`Filled`] or [`Unfilled`].
pub trait Emptiness: 'static {
    /// What a measure gives: `V` if every window has a record, and otherwise `E`, which may be an `Option`.
    type Of<V, E>;

    #[doc(hidden)]
    fn of<T, M: Measure<T>>(result: M::OrEmpty) -> Option<Self::Of<M::Value, M::OrEmpty>>;
}

/// Only windows that have records give a row.
#[derive(Debug)]
pub enum Unfilled {}

/// Empty windows give a row too, as `.fill_gaps` asks.
#[derive(Debug)]
pub enum Filled {}

impl Emptiness for Unfilled {
    type Of<V, E> = V;

    fn of<T, M: Measure<T>>(result: M::OrEmpty) -> Option<M::Value> {
        M::present(result)
    }
}

impl Emptiness for Filled {
    type Of<V, E> = E;

    fn of<T, M: Measure<T>>(result: M::OrEmpty) -> Option<M::OrEmpty> {
        Some(result)
    }
}

/// Gives, for each record, its key and the summary of the key's records so far.
pub fn rolling_summary<K: Key, T: Record, M: Measure<T>, U: Record>(
    keying: Keying<K, T>,
    summarizer: Arc<Summarizer<T, M, U>>,
) -> OperatorFactory {
    struct Rolling<T, M: Measure<T>, U>(Arc<Summarizer<T, M, U>>);

    impl<K: Key, T: Record, M: Measure<T>, U: Record> KeyedProcess<K, T> for Rolling<T, M, U> {
        type State = M::State;
        type Output = (K, U);

        #[inline]
        fn on_record(&mut self, record: T, state: &mut Option<M::State>, ctx: &mut KeyedContext<'_, K, (K, U)>) {
            let state = state.get_or_insert_default();
            self.0.measure.add(state, &record, ctx.try_timestamp().unwrap_or(NO_TIME));
            match self.0.result(state) {
                Ok(value) => ctx.emit((ctx.key().clone(), value)),
                Err(error) => ctx.fail(error),
            }
        }
    }

    let state_kind = summarizer.name.clone();
    keyed_process(keying, move || Rolling(summarizer.clone())).with_state(state_kind)
}

/// Gives each key with the summary of all its records, at the end.
pub fn final_summary<K: Key, T: Record, M: Measure<T>, U: Record>(
    key: KeySelector<K, T>,
    summarizer: Arc<Summarizer<T, M, U>>,
) -> OperatorFactory {
    let (state_kind, adder) = (format!("batch {}", summarizer.name), summarizer.clone());
    let add = move |state: Option<M::State>, record, time| {
        let mut state = state.unwrap_or_default();
        adder.measure.add(&mut state, &record, time);
        Ok(state)
    };
    let finish = move |key, state| Ok((key, summarizer.result(&state)?));
    final_result(key, false, Arc::new(finish), Arc::new(add)).with_state(state_kind)
}
