//! Joins each record with a row of a table that every process holds whole.

mod reading;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

use self::reading::{Reading, Recipe, Rows};
use crate::batch::{AnyBatch, Batch};
use crate::lock::lock;
use crate::millis::Millis;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Key, Record};
use crate::source::AnySource;

/// The counter of reloads that left the old table in place.
const FAILED_RELOADS: &str = "failed reloads";
const NO_ROWS: &str = "its table has no rows, so no record has a match";
/// In place of the next reload's time: before the clock has been read, and while a subtask is at it.
const UNPLANNED: i64 = i64::MIN;
const UNDER_WAY: i64 = i64::MAX;

/// Gives each record with the row of `source` whose `row_key` is its `key`, if there is one.
pub fn lookup<T: Record, K: Key + Sync, R: Record + Sync>(
    key: impl Fn(&T) -> Cow<'_, K> + Send + Sync + 'static,
    source: Arc<dyn AnySource>,
    row_key: impl Fn(&R) -> K + Send + Sync + 'static,
) -> OperatorFactory {
    let recipe = Arc::new(Recipe { source, row_key: Box::new(row_key) });
    let join: Arc<Join<T, K, R>> = Arc::new(move |records, rows| {
        let with_row = |record| {
            let row = rows.get(&*key(&record)).cloned();
            (record, row)
        };
        records.into_iter().map(with_row).collect()
    });
    // It goes with the last subtask, so that each run reads the table anew.
    let shared = Mutex::new(Weak::new());
    OperatorFactory::new(move |setup| {
        let mut shared = lock(&shared);
        let table = match shared.upgrade() {
            Some(table) => table,
            None => {
                let reading = Reading::all_at_once(&recipe)?;
                let (were_empty, rows) = (reading.empty_files().cloned().collect(), Mutex::new(Arc::new(reading.rows)));
                Arc::new(Table {
                    recipe: recipe.clone(),
                    rows,
                    were_empty,
                    next_reload: UNPLANNED.into(),
                    trouble: Mutex::default(),
                })
            }
        };
        *shared = Arc::downgrade(&table);
        let (period, waker) = (setup.options.reload_every, setup.waker.clone());
        let starts_empty = lock(&table.rows).is_empty();
        Ok(Box::new(Lookup { join: join.clone(), table, period, reload: None, next_look: 0, starts_empty, waker }))
    })
}

type Join<T, K, R> = dyn Fn(Vec<T>, &Rows<K, R>) -> Vec<(T, Option<R>)> + Send + Sync;

/// What the subtasks of a process share.
struct Table<K, R> {
    recipe: Arc<Recipe<K, R>>,
    rows: Mutex<Arc<Rows<K, R>>>,
    /// The files that had no bytes at the start.
    were_empty: Vec<PathBuf>,
    next_reload: AtomicI64,
    /// What was wrong at the last reload.
    trouble: Mutex<Option<String>>,
}

struct Lookup<T, K, R> {
    join: Arc<Join<T, K, R>>,
    table: Arc<Table<K, R>>,
    /// `None` once its input has ended.
    period: Option<Millis>,
    /// The subtask that first sees the time come reads the table, a little at a time between its batches.
    reload: Option<Reading<K, R>>,
    /// When to look again while another is at it, as that one may end first.
    next_look: i64,
    /// Until it has warned of that.
    starts_empty: bool,
    waker: Waker,
}

impl<T, K: Key, R: Record> Lookup<T, K, R> {
    /// Takes the next reload upon itself if it is due.
    fn claims_reload(&self, now: i64, period: Millis) -> bool {
        let due = self.table.next_reload.load(Relaxed);
        let next = if due == UNPLANNED { (now + period).min(UNDER_WAY - 1) } else { UNDER_WAY };
        due <= now && self.table.next_reload.compare_exchange(due, next, Relaxed, Relaxed).is_ok() && next == UNDER_WAY
    }

    /// Returns the new rows once they are complete.
    fn read_on(&mut self) -> Result<Option<Rows<K, R>>, BoxError> {
        let mut reading = match self.reload.take() {
            Some(reading) => reading,
            None => Reading::new(self.table.recipe.clone(), self.waker.clone())?,
        };
        if reading.step()? {
            return reading.check_is_whole(&self.table.were_empty).map(|()| Some(reading.rows));
        }
        self.reload = Some(reading);
        Ok(None)
    }
}

impl<T: Record, K: Key, R: Record> Operator for Lookup<T, K, R> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        self.wake(out)?;
        let (Batch { records, times }, rows) = (batch.typed::<T>()?, lock(&self.table.rows).clone());
        if std::mem::take(&mut self.starts_empty) {
            out.warn("empty table", NO_ROWS.to_owned());
        }
        out.records(Batch { records: (self.join)(records, &rows), times }.erase());
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End {
            self.period = None;
            if self.reload.take().is_some() {
                self.table.next_reload.store(out.now(), Relaxed);
            }
        }
        out.signal(signal);
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        match &self.reload {
            Some(reading) => reading.can_step().then_some(0),
            None => self.period.map(|_| match self.table.next_reload.load(Relaxed) {
                UNDER_WAY => self.next_look,
                due => due.max(0),
            }),
        }
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        let Some(period) = self.period else { return Ok(()) };
        let now = out.now();
        self.next_look = now + period;
        if !self.reload.as_ref().map_or_else(|| self.claims_reload(now, period), Reading::can_step) {
            return Ok(());
        }
        let trouble = match self.read_on() {
            Ok(None) => return Ok(()),
            Ok(Some(rows)) => {
                let is_empty = rows.is_empty();
                let old = std::mem::replace(&mut *lock(&self.table.rows), Arc::new(rows));
                (is_empty && !old.is_empty()).then(|| NO_ROWS.to_owned())
            }
            Err(error) => {
                out.counters().add(FAILED_RELOADS, 1);
                Some(format!("it keeps its old table, since the new one cannot be read: {error}"))
            }
        };
        let before = std::mem::replace(&mut *lock(&self.table.trouble), trouble.clone());
        if let Some(trouble) = trouble.filter(|trouble| Some(trouble) != before.as_ref()) {
            out.warn(&format!("reload at {now}"), trouble);
        }
        self.table.next_reload.store((out.now() + period).min(UNDER_WAY - 1), Relaxed);
        Ok(())
    }
}
