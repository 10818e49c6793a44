//! Windows that keep their records and compute only when they fire: for an evictor, or for sessions that cannot merge.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::functions::{Arrival, Merging, Shelving, WindowContext, WindowFunction};
use super::{Evictor, Window, Windowing};
use crate::operator::Outcome;
use crate::record::{BoxError, Key, Record};
use crate::state::{List, Shelf, Store, Tables, tag};

/// A count window that overlaps no more than this is quicker to compute afresh.
const SMALL_OVERLAP: usize = 4;

/// A window's records with their times.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Kept<T, C> {
    list: List<(i64, T)>,
    /// Only saves work, so it is not saved.
    #[serde(skip, default = "Option::default")]
    shared: Option<Box<SharedWork<C>>>,
}

/// What one firing of a sliding count window leaves to the next, whose cost then does not depend on the count.
#[derive(Clone)]
struct SharedWork<C> {
    /// For each of the earliest records, it and all later ones of these merged. The earliest comes last.
    front: Vec<C>,
    /// The records after those, and their number.
    back: Option<C>,
    in_back: usize,
}

impl<K: Key, T: Record, C> Shelving<K, Kept<T, C>> for Shelf<K, (i64, T)> {
    const HOLDS_ANY: bool = true;

    fn new(store: &Store) -> Self {
        Self::new(tag::CHUNKS, store)
    }

    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.declare(tables)
    }

    #[inline]
    fn tidy(&mut self, key: &K, kept: &mut Kept<T, C>) -> Outcome {
        if kept.shared.is_some() { Ok(()) } else { self.tidy(key, &mut kept.list) }
    }

    fn prepare_to_merge(&mut self, key: &K, earlier: &mut Kept<T, C>, later: &Kept<T, C>) -> Outcome {
        self.prepare_to_append(key, &mut earlier.list, &later.list)
    }

    fn discard(&mut self, key: &K, kept: Kept<T, C>) -> Outcome {
        self.discard(key, kept.list)
    }
}

pub(super) struct Buffered<T, F> {
    function: Arc<F>,
    evictor: Option<Arc<dyn Evictor<T>>>,
    /// How many records a window has, if it slides over them by small steps.
    overlapping_count: Option<usize>,
}

impl<T: Record, F> Buffered<T, F> {
    pub(super) fn new(function: Arc<F>, windowing: &Windowing<T>) -> Self {
        let overlapping = windowing.sliding_count.filter(|(count, step)| count / SMALL_OVERLAP > *step);
        Self { function, evictor: windowing.evictor.clone(), overlapping_count: overlapping.map(|(count, _)| count) }
    }

    /// Drops all but the last `count` records, and brings the shared work up to date.
    fn slide<K>(&self, records: &mut VecDeque<(i64, T)>, count: usize, work: &mut SharedWork<F::Contents>) -> Outcome
    where
        F: WindowFunction<K, T>,
    {
        let add = |contents: &mut _, (time, record): &(i64, T)| {
            self.function.add(contents, record.clone(), Arrival { time: *time, number: 0 })
        };
        let gone = records.drain(..records.len().saturating_sub(count)).len();
        if gone < work.front.len() {
            work.front.truncate(work.front.len() - gone);
            records.range(work.front.len() + work.in_back..).try_for_each(|record| add(&mut work.back, record))?;
            work.in_back = records.len() - work.front.len();
            return Ok(());
        }
        (work.back, work.in_back) = (None, 0);
        work.front.clear();
        for record in records.iter().rev() {
            let mut own = None;
            add(&mut own, record)?;
            let merged = self.merged(own, work.front.last().cloned())?;
            work.front.extend(merged);
        }
        Ok(())
    }

    fn merged<K>(&self, earlier: Option<F::Contents>, later: Option<F::Contents>) -> Merged<F::Contents>
    where
        F: WindowFunction<K, T>,
    {
        super::overlap::merged(earlier, later, &|earlier, later| self.function.merge(earlier, later))
    }
}

type Merged<C> = Result<Option<C>, BoxError>;

impl<K: Key, T: Record, F: WindowFunction<K, T>> WindowFunction<K, T> for Buffered<T, F> {
    type Contents = Kept<T, F::Contents>;
    type Shelf = Shelf<K, (i64, T)>;
    type Output = F::Output;
    const MERGING: Merging = Merging::IfNeeded;

    fn add(&self, contents: &mut Option<Self::Contents>, record: T, arrival: Arrival) -> Outcome {
        contents.get_or_insert_with(|| Kept { list: List::default(), shared: None }).list.push((arrival.time, record));
        Ok(())
    }

    fn merge(&self, mut earlier: Self::Contents, later: Self::Contents) -> Result<Self::Contents, BoxError> {
        earlier.list.append(later.list);
        Ok(earlier)
    }

    fn copy(&self, kept: &Self::Contents) -> Result<Self::Contents, BoxError> {
        let Some(work) = &kept.shared else { return Ok(kept.clone()) };
        let back = self.merged(work.front.last().cloned(), work.back.clone())?;
        Ok(Kept { list: List::default(), shared: Some(Box::new(SharedWork { front: Vec::new(), back, in_back: 0 })) })
    }

    fn emit(
        &self,
        kept: Self::Contents,
        shelf: &mut Self::Shelf,
        ctx: &mut WindowContext<'_, K, F::Output>,
    ) -> Outcome {
        // A count window that slides fires only with a copy, which has its result and no records.
        let mut contents = kept.shared.and_then(|work| work.back);
        shelf.unpack(ctx.key(), kept.list, ctx.keeps_contents, &mut |records| {
            let mut add = |(time, record)| self.function.add(&mut contents, record, Arrival { time, number: 0 });
            records.into_iter().try_for_each(&mut add)
        })?;
        // Nothing has tidied those contents, so none of them are on a shelf.
        let mut no_shelf = F::Shelf::new(&Store::default());
        contents.map_or(Ok(()), |contents| self.function.emit(contents, &mut no_shelf, ctx))
    }

    fn evict(&self, key: &K, kept: &mut Self::Contents, shelf: &mut Self::Shelf, window: Window) -> Outcome {
        let Some(evictor) = &self.evictor else { return Ok(()) };
        if const { F::STAYS_SMALL }
            && let Some(count) = self.overlapping_count
            // A budget cannot see the shared work.
            && !shelf.is_short()
        {
            let work = SharedWork { front: Vec::new(), back: None, in_back: 0 };
            let work = kept.shared.get_or_insert_with(|| Box::new(work));
            return self.slide(shelf.take_back(key, &mut kept.list)?, count, work);
        }
        kept.shared = None;
        let mut records = shelf.gather(key, std::mem::take(&mut kept.list), false)?;
        evictor.evict(&mut records, window);
        kept.list = records.into();
        Ok(())
    }
}
