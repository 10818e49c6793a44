//! Broadcast state: a table that every subtask keeps up to date from the same stream of rules.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use crate::batch::{AnyBatch, BATCH_SIZE, Batch};
use crate::codec::Encoder;
use crate::context::ProcessContext;
use crate::keyed::{KeyedContext, KeyedProcess, Keying, Processing, sorted_by_time};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::saved::{Saved, Share};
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
    with_table::<T, B>(update, is_batch, None, move |table| {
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

    let selector = keying.selector.clone();
    let owns: Arc<Owns<T>> = Arc::new(move |record, share| share.owns(&*selector.key_of(record)));
    with_table::<T, B>(update, is_batch, Some(owns), move |table| {
        Box::new(Processing::new(&keying, Logic(f.clone(), table, PhantomData)))
    })
    .with_state(if is_batch { "batch keyed broadcast" } else { "keyed broadcast" })
}

type Owns<T> = dyn Fn(&T, Share) -> bool + Send + Sync;

fn with_table<T: Record, B: Record + Default>(
    update: Update<B>,
    is_batch: bool,
    owns: Option<Arc<Owns<T>>>,
    inner: impl Fn(Rc<RefCell<B>>) -> Box<dyn Operator> + Send + Sync + 'static,
) -> OperatorFactory {
    OperatorFactory::new(move |_| {
        let table = Rc::<RefCell<B>>::default();
        let (update, owns, held) = (update.clone(), owns.clone(), Some(Vec::new()));
        Ok(Box::new(WithTable { inner: inner(table.clone()), table, update, is_batch, held, owns }))
    })
}

struct WithTable<T, B> {
    inner: Box<dyn Operator>,
    table: Rc<RefCell<B>>,
    update: Update<B>,
    is_batch: bool,
    /// The records that wait for the rules. In streaming mode there are some only if their source also gives rules,
    /// since any other is held back. In batch mode all wait for the end, to be sorted.
    held: Option<Vec<(T, i64)>>,
    /// Which subtask a held record belongs to, if the input is keyed.
    owns: Option<Arc<Owns<T>>>,
}

impl<T: Record, B> WithTable<T, B> {
    fn release(&mut self, out: &mut dyn Output) -> Outcome {
        let Some(mut held) = self.held.take() else { return Ok(()) };
        if self.is_batch {
            held = sorted_by_time(held).collect();
        }
        let mut held = held.into_iter();
        while held.len() > 0 {
            let mut batch = Batch::default();
            held.by_ref().take(BATCH_SIZE).for_each(|(record, time)| batch.push(record, time));
            self.inner.records(0, batch.erase(), out)?;
        }
        Ok(())
    }
}

impl<T: Record, B: Record> Operator for WithTable<T, B> {
    fn records(&mut self, input: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        match (input, &mut self.held) {
            (0, None) => self.inner.records(0, batch, out),
            (0, Some(held)) => {
                held.extend(batch.typed()?.into_timed());
                Ok(())
            }
            _ => (self.update)(batch, &mut self.table.borrow_mut()),
        }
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

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        state.write_state::<(B, Vec<(T, i64)>)>(&(&*self.table.borrow(), self.held.as_deref().unwrap_or_default()))?;
        self.inner.snapshot(state)
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        saved.each_part(|part, share| {
            let (table, held): (B, Vec<(T, i64)>) = part.read()?;
            // Every subtask has seen the same rules, so any one table will do.
            if share.is_first() {
                self.table.replace(table);
            }
            let mine =
                |(record, _): &(T, i64)| self.owns.as_ref().map_or(share.takes_part(), |owns| owns(record, share));
            self.held.iter_mut().for_each(|kept| kept.extend(held.iter().filter(|record| mine(record)).cloned()));
            Ok(())
        })?;
        self.inner.restore(saved)
    }
}
