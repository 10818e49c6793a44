//! Broadcast state: a table that every subtask keeps up to date from the same stream of rules.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use crate::batch::{AnyBatch, BATCH_SIZE, Batch};
use crate::context::ProcessContext;
use crate::keyed::{KeyedContext, KeyedProcess, Keying, Processing, route_of};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::state::{Order, RouteOf, Sorter, Store, Tables, tag};
use crate::stateless::{PerBatch, process_batch};

/// Applies a batch of rules to the table.
pub type Update<B> = Arc<dyn Fn(AnyBatch, &mut B) -> Outcome + Send + Sync>;

/// Applies rules one by one.
pub fn update<R: Record, B>(apply: impl Fn(R, &mut B) + Send + Sync + 'static) -> Update<B> {
    Arc::new(move |rules, table| {
        rules.typed::<R>()?.records.into_iter().for_each(|rule| apply(rule, table));
        Ok(())
    })
}

/// Runs `f` on each record of the first input, with the table as the second has left it.
pub fn process<T: Record, B: Record + Default, U: Record>(
    f: Arc<impl Fn(T, &B, &mut ProcessContext<'_, U>) + Send + Sync + 'static>,
    update: Update<B>,
    is_batch: bool,
) -> OperatorFactory {
    with_table::<T, B>(update, is_batch, None, move |table, _| {
        let f = f.clone();
        let run = move |batch: AnyBatch, watermark: i64, out: &mut dyn Output| {
            let table = table.borrow();
            process_batch(batch, watermark, out, |record, context| f(record, &table, context))
        };
        Box::new(PerBatch::new(run))
    })
    .with_state(if is_batch { "batch broadcast" } else { "broadcast" })
}

/// Like [`process`], with state for each key.
pub fn keyed_process<K: Key, T: Record, B: Record + Default, S: Record, U: Record>(
    keying: Keying<K, T>,
    f: Arc<impl Fn(T, &B, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static>,
    update: Update<B>,
    is_batch: bool,
) -> OperatorFactory {
    struct Logic<F, B, S, U>(Arc<F>, Rc<RefCell<B>>, PhantomData<(S, U)>);

    impl<K, T, F, B: 'static, S: Record, U: Record> KeyedProcess<K, T> for Logic<F, B, S, U>
    where
        F: Fn(T, &B, &mut Option<S>, &mut KeyedContext<'_, K, U>) + 'static,
    {
        type State = S;
        type Output = U;

        fn on_record(&mut self, record: T, state: &mut Option<S>, ctx: &mut KeyedContext<'_, K, U>) {
            self.0(record, &self.1.borrow(), state, ctx);
        }
    }

    with_table::<T, B>(update, is_batch, Some(route_of(keying.selector.clone())), move |table, store| {
        Box::new(Processing::new(&keying, store, Logic(f.clone(), table, PhantomData)))
    })
    .with_state(if is_batch { "batch keyed broadcast" } else { "keyed broadcast" })
}

/// `route` says which subtask a record belongs to, if the input is keyed.
fn with_table<T: Record, B: Record + Default>(
    update: Update<B>,
    is_batch: bool,
    route: Option<RouteOf<T>>,
    inner: impl Fn(Rc<RefCell<B>>, &Store) -> Box<dyn Operator> + Send + Sync + 'static,
) -> OperatorFactory {
    OperatorFactory::new(move |setup| {
        let table = Rc::<RefCell<B>>::default();
        Ok(Box::new(WithTable {
            inner: inner(table.clone(), &setup.store),
            table,
            has_changed: false,
            saves_table: setup.subtask.index() == 0,
            update: update.clone(),
            is_batch,
            held: Sorter::new(&setup.store, if is_batch { Order::OfTime } else { Order::OfArrival }, route.clone()),
            is_holding: true,
        }))
    })
}

struct WithTable<T, B> {
    inner: Box<dyn Operator>,
    table: Rc<RefCell<B>>,
    has_changed: bool,
    /// Every subtask has seen the same rules, so any one table will do.
    saves_table: bool,
    update: Update<B>,
    is_batch: bool,
    /// The records that wait for the rules. In streaming mode there are some only if their source also gives rules,
    /// since any other is held back. In batch mode all wait for the end, to be sorted.
    held: Sorter<T>,
    is_holding: bool,
}

impl<T: Record, B> WithTable<T, B> {
    fn release(&mut self, out: &mut dyn Output) -> Outcome {
        self.is_holding = false;
        let mut batch = Batch::default();
        self.held.drain(|record, time| {
            batch.push(record, time);
            if batch.records.len() < BATCH_SIZE { Ok(()) } else { self.inner.records(0, take(&mut batch).erase(), out) }
        })?;
        if batch.records.is_empty() { Ok(()) } else { self.inner.records(0, batch.erase(), out) }
    }
}

impl<T: Record, B: Record> Operator for WithTable<T, B> {
    fn records(&mut self, input: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        if input > 0 {
            self.has_changed = true;
            return (self.update)(batch, &mut self.table.borrow_mut());
        }
        if self.is_holding { self.held.extend(batch.typed()?) } else { self.inner.records(0, batch, out) }
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End || (signal == Signal::RulesAreIn && !self.is_batch) {
            self.release(out)?;
        }
        if signal == Signal::RulesAreIn { Ok(()) } else { self.inner.signal(signal, out) }
    }

    fn next_wake(&self) -> Option<i64> {
        self.inner.next_wake()
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        self.inner.wake(out)
    }

    fn keys(&self) -> Option<usize> {
        self.inner.keys()
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        if self.saves_table || matches!(tables, Tables::Restore(_)) {
            let mut table = self.table.borrow_mut();
            if let Some(restored) = tables.large_value(tag::RULES, &*table, &mut self.has_changed)? {
                *table = restored;
            }
        }
        self.held.declare(tables)?;
        self.inner.tables(tables)
    }
}
