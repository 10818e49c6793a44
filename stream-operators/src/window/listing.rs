//! The window functions that keep records.

use std::marker::PhantomData;

use super::functions::{Arrival, Merging, Shelving, WindowContext, WindowFunction};
use crate::operator::Outcome;
use crate::record::{BoxError, Either, Key, Record};
use crate::state::{List, Shelf, Store, Tables, tag};

/// So many records of a join's smaller side are in memory at once.
const JOIN_BLOCK: usize = 8192;

impl<K: Key, T: Record> Shelving<K, List<T>> for Shelf<K, T> {
    const HOLDS_ANY: bool = true;

    fn new(store: &Store) -> Self {
        Self::new(tag::CHUNKS, store)
    }

    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.declare(tables)
    }

    #[inline]
    fn tidy(&mut self, key: &K, list: &mut List<T>) -> Outcome {
        self.tidy(key, list)
    }

    fn prepare_to_merge(&mut self, key: &K, earlier: &mut List<T>, later: &List<T>) -> Outcome {
        self.prepare_to_append(key, earlier, later)
    }

    fn discard(&mut self, key: &K, list: List<T>) -> Outcome {
        self.discard(key, list)
    }
}

fn joined<T>(mut earlier: List<T>, later: List<T>) -> Result<List<T>, BoxError> {
    earlier.append(later);
    Ok(earlier)
}

/// Hands all of a window's records to a function.
pub struct Listing<F, U>(pub F, pub PhantomData<fn() -> U>);

impl<K: Key, T: Record, U: Record, F> WindowFunction<K, T> for Listing<F, U>
where
    F: Fn(Vec<T>, &mut WindowContext<'_, K, U>) + Send + Sync + 'static,
{
    type Contents = List<T>;
    type Shelf = Shelf<K, T>;
    type Output = U;
    const MERGING: Merging = Merging::IfNeeded;

    #[inline]
    fn add(&self, contents: &mut Option<List<T>>, record: T, _: Arrival) -> Outcome {
        contents.get_or_insert_default().push(record);
        Ok(())
    }

    fn merge(&self, earlier: List<T>, later: List<T>) -> Result<List<T>, BoxError> {
        joined(earlier, later)
    }

    fn empty(&self) -> Option<List<T>> {
        Some(List::default())
    }

    fn emit(&self, list: List<T>, shelf: &mut Self::Shelf, ctx: &mut WindowContext<'_, K, U>) -> Outcome {
        self.0(shelf.gather(ctx.key(), list, ctx.keeps_contents)?, ctx);
        Ok(())
    }
}

/// Gives each pair of a left and a right record in a window.
pub struct Pairing;

impl<K: Key, L: Record, R: Record> WindowFunction<K, Either<L, R>> for Pairing {
    type Contents = List<Either<L, R>>;
    type Shelf = Shelf<K, Either<L, R>>;
    type Output = (L, R);
    const MERGING: Merging = Merging::IfNeeded;

    #[inline]
    fn add(&self, contents: &mut Option<Self::Contents>, record: Either<L, R>, _: Arrival) -> Outcome {
        contents.get_or_insert_default().push(record);
        Ok(())
    }

    fn merge(&self, earlier: Self::Contents, later: Self::Contents) -> Result<Self::Contents, BoxError> {
        joined(earlier, later)
    }

    fn emit(&self, list: Self::Contents, shelf: &mut Self::Shelf, ctx: &mut WindowContext<'_, K, (L, R)>) -> Outcome {
        let key = ctx.key();
        let mut pair_up = |one: &Either<L, R>, other: &Either<L, R>| {
            if let (Either::Left(left), Either::Right(right)) | (Either::Right(right), Either::Left(left)) =
                (one, other)
            {
                ctx.emit((left.clone(), right.clone()));
            }
        };
        let is_left = |record: &Either<L, R>| matches!(record, Either::Left(_));
        if !list.has_chunks() {
            let records = shelf.gather(key, list, false)?;
            let rights = Vec::from_iter(records.iter().filter(|record| !is_left(record)));
            for left in records.iter().filter(|record| is_left(record)) {
                rights.iter().for_each(|right| pair_up(left, right));
            }
            return Ok(());
        }
        // A window may be larger than memory, so one side streams past blocks of the other.
        let (mut lefts, mut rights) = (0, 0);
        shelf.for_each(key, &list, |record| *(if is_left(record) { &mut lefts } else { &mut rights }) += 1)?;
        let holds_lefts = rights > JOIN_BLOCK && lefts < rights;
        for first in (0..if holds_lefts { lefts } else { rights }).step_by(JOIN_BLOCK) {
            let (mut block, mut indices) = (Vec::new(), 0..);
            shelf.for_each(key, &list, |record| {
                if is_left(record) == holds_lefts
                    && indices.next().is_some_and(|index| (first..first + JOIN_BLOCK).contains(&index))
                {
                    block.push(record.clone());
                }
            })?;
            shelf.for_each(key, &list, |record| {
                if is_left(record) != holds_lefts {
                    block.iter().for_each(|held| pair_up(record, held));
                }
            })?;
        }
        if ctx.keeps_contents { Ok(()) } else { shelf.discard(key, list) }
    }
}
