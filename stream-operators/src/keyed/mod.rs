//! Operators that keep state for each key.

mod as_of_join;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod combining;
mod final_result;
mod interval_join;
mod ordered;
mod process;
mod rolling;
mod time_order;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod timed;
mod unique_join;

use std::borrow::Cow;
use std::sync::Arc;

pub use as_of_join::as_of_join;
pub use combining::{Combiner, Partials};
pub(crate) use final_result::final_result;
pub use final_result::{combiner, final_fold, final_reduce};
pub use interval_join::{InnerJoin, JoinKind, LeftJoin, Mark, OuterJoin, interval_join};
pub(crate) use ordered::{InOrder, in_order};
pub use ordered::{distinct, sort_by_time};
pub(crate) use process::Processing;
pub use process::{KeyedContext, KeyedProcess, keyed_process};
pub use rolling::{rolling_fold, rolling_reduce};
pub use time_order::in_time_order;
pub(crate) use timed::Results;
pub use timed::TimedStage;
pub use unique_join::unique_join;

use crate::batch::AnyBatch;
use crate::millis::Millis;
use crate::operator::Outcome;
use crate::record::{Key, Record};
pub use crate::selector::{KeySelector, Select, selector};
use crate::state::RouteOf;
use crate::subtask::Route;

/// Pushes, for each record of a batch, which of so many subtasks it goes to.
pub type Router = Arc<dyn Fn(&mut AnyBatch, usize, &mut Vec<u32>) -> Outcome + Send + Sync>;

/// What a keyed operator knows of its input.
#[allow(missing_debug_implementations, reason = "users never hold one")]
pub struct Keying<K: Clone, T> {
    /// Finds a record's key.
    pub selector: KeySelector<K, T>,
    /// How long, by the clock, the state of an unused key is kept.
    pub ttl: Option<Millis>,
}

impl<K: Clone, T> Clone for Keying<K, T> {
    fn clone(&self) -> Self {
        Self { selector: self.selector.clone(), ttl: self.ttl }
    }
}

/// The selector and the router for one way to find a key. The router has it inlined.
pub fn key_by<K: Key, T: Record>(
    key: impl for<'a> Fn(&'a T) -> Cow<'a, K> + Send + Sync + 'static,
) -> (KeySelector<K, T>, Router) {
    let key = Arc::new(key);
    let selector = key.clone();
    let router: Router = Arc::new(move |batch, partitions, targets| {
        let records = &batch.typed_mut::<T>()?.records;
        targets.extend(records.iter().map(|record| Route::of(&*key(record)).among(partitions)));
        Ok(())
    });
    (selector, router)
}

pub(crate) fn route_of<K: Key, T: Record>(key: KeySelector<K, T>) -> RouteOf<T> {
    Arc::new(move |record| Route::of(&*key.key_of(record)))
}

/// The router for the user's own choice of subtask.
pub fn custom_router<T: Record>(choose: impl Fn(&T, usize) -> usize + Send + Sync + 'static) -> Router {
    Arc::new(move |batch, partitions, targets| {
        for record in &batch.typed_mut::<T>()?.records {
            let target = choose(record, partitions);
            if target >= partitions {
                return Err(format!("it chose partition {target}, but they go from 0 to {}", partitions - 1).into());
            }
            targets.push(target as u32);
        }
        Ok(())
    })
}
