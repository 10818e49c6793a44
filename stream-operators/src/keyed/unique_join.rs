//! Joins the records of one stream with the only record that another has for their key.

use serde::{Deserialize, Serialize};

use super::{KeySelector, Keying};
use crate::batch::AnyBatch;
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output};
use crate::record::{Either, Key, Record};
use crate::state::{Expiring, Tables};

const REPEATED_KEY: &str = "a second record of its right input has the same key; remove repeats ahead of it, as with \
                            `distinct`, or use `join_as_of` to match the latest";

/// Pairs each left record with the right record of its key, in whichever order they arrive.
pub fn unique_join<K: Key, L: Record, R: Record>(keying: Keying<K, Either<L, R>>) -> OperatorFactory {
    let factory = OperatorFactory::new(move |setup| {
        Ok(Box::new(UniqueJoin { key: keying.selector.clone(), state: Expiring::new(&setup.store, keying.ttl) }))
    });
    factory.with_state("unique join")
}

/// What a key keeps. Each record has its timestamp.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kept<L, R> {
    Waiting(Vec<(i64, L)>),
    Right(i64, R),
}

impl<L, R> Default for Kept<L, R> {
    fn default() -> Self {
        Self::Waiting(Vec::new())
    }
}

struct UniqueJoin<K: Key, L, R> {
    key: KeySelector<K, Either<L, R>>,
    state: Expiring<K, Kept<L, R>>,
}

impl<K: Key, L: Record, R: Record> Operator for UniqueJoin<K, L, R> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let batch = batch.typed::<Either<L, R>>()?;
        self.state.expire(|| out.now())?;
        self.state.touch(&batch.records, &self.key, || out.now())?;
        let mut pairs = Buffers::new(0);
        let mut lookups = self.state.look_ahead(&batch.records, &self.key)?;
        for (record, time) in batch.into_timed() {
            let place = self.state.open_at(lookups.next(&record))?;
            let (_, kept) = self.state.at(place);
            match (record, &mut *kept) {
                (Either::Left(left), Kept::Right(since, right)) => {
                    pairs.at(time.max(*since), out).emit((left, right.clone()));
                }
                (Either::Left(left), Kept::Waiting(waiting)) => waiting.push((time, left)),
                (Either::Right(right), Kept::Waiting(waiting)) => {
                    for (since, left) in waiting.drain(..) {
                        pairs.at(time.max(since), out).emit((left, right.clone()));
                    }
                    *kept = Kept::Right(time, right);
                }
                (Either::Right(_), Kept::Right(..)) => return Err(REPEATED_KEY.into()),
            }
        }
        pairs.finish(out)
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
