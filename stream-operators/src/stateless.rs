//! Operators that look at one record at a time.

use std::sync::Arc;

use crate::batch::{AnyBatch, Batch, room_for};
use crate::context::ProcessContext;
use crate::emitter::{Buffers, Emitter};
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Record};
use crate::time::advance;

type BatchFn = dyn Fn(AnyBatch, i64, &mut dyn Output) -> Outcome + Send + Sync;

/// Runs a function of one batch and the watermark.
pub(crate) struct PerBatch<F> {
    run: F,
    watermark: i64,
}

impl<F: FnMut(AnyBatch, i64, &mut dyn Output) -> Outcome> PerBatch<F> {
    pub(crate) fn new(run: F) -> Self {
        Self { run, watermark: i64::MIN }
    }
}

impl<F: FnMut(AnyBatch, i64, &mut dyn Output) -> Outcome> Operator for PerBatch<F> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        (self.run)(batch, self.watermark, out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        advance(&mut self.watermark, &signal);
        out.signal(signal);
        Ok(())
    }
}

/// Takes a trait object, so that only the loop over records is compiled for each of the user's closures.
fn per_batch(run: Arc<BatchFn>) -> OperatorFactory {
    OperatorFactory::new(move |_| {
        let run = run.clone();
        Ok(Box::new(PerBatch::new(move |batch, watermark, out| run(batch, watermark, out))))
    })
}

/// Turns a batch of one type into a batch of another.
pub type Convert = Arc<dyn Fn(AnyBatch) -> Result<AnyBatch, BoxError> + Send + Sync>;

/// Converts each record with `f`.
pub fn convert<T: Record, U: Record>(f: impl Fn(T) -> U + Send + Sync + 'static) -> Convert {
    convert_all(Box::new(move |records| records.into_iter().map(&f).collect()))
}

/// Compiled once for each pair of types, and not for each closure.
#[inline(never)]
fn convert_all<T: Record, U: Record>(f: Box<dyn Fn(Vec<T>) -> Vec<U> + Send + Sync>) -> Convert {
    Arc::new(move |batch| {
        let Batch { records, times } = batch.typed::<T>()?;
        Ok(Batch { records: f(records), times }.erase())
    })
}

/// Converts the records of each input with that input's own function.
pub fn merge(inputs: Vec<Convert>) -> OperatorFactory {
    struct Merge(Vec<Convert>);

    impl Operator for Merge {
        fn records(&mut self, input: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
            out.records(self.0[input](batch)?);
            Ok(())
        }
    }

    OperatorFactory::new(move |_| Ok(Box::new(Merge(inputs.clone()))))
}

/// One record out for each record in.
pub fn map<T: Record, U: Record>(f: impl Fn(T) -> U + Send + Sync + 'static) -> OperatorFactory {
    one_input(convert(f))
}

#[inline(never)]
fn one_input(convert: Convert) -> OperatorFactory {
    merge(vec![convert])
}

/// Keeps the records for which `keep` holds.
pub fn filter<T: Record>(keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> OperatorFactory {
    keep_only(Box::new(move |records: &[T], wanted: &mut [u32]| {
        let (mut kept, mut index) = (0, 0);
        // No branch, since the processor could not predict it.
        while index < records.len() {
            wanted[kept] = index as u32;
            kept += keep(&records[index]) as usize;
            index += 1;
        }
        kept
    }))
}

/// Writes the indices of the wanted records, and says how many they are.
type Sift<T> = dyn Fn(&[T], &mut [u32]) -> usize + Send + Sync;

/// Compiled once for each record type, and not for each closure.
#[inline(never)]
fn keep_only<T: Record>(sift: Box<Sift<T>>) -> OperatorFactory {
    one_input(Arc::new(move |mut batch| {
        let Batch { records, times } = batch.typed_mut::<T>()?;
        let mut wanted = vec![0; records.len()];
        let kept = sift(records, &mut wanted);
        if kept < records.len() {
            move_to_front(records, &wanted[..kept]);
            let timed = if times.is_empty() { 0 } else { kept };
            move_to_front(times, &wanted[..timed]);
        }
        Ok(batch)
    }))
}

/// Keeps the values at these indices, which rise.
fn move_to_front<T: Clone>(values: &mut Vec<T>, wanted: &[u32]) {
    let all = values.as_mut_slice();
    for (to, &from) in wanted.iter().enumerate() {
        if const { std::mem::needs_drop::<T>() } {
            all.swap(to, from as usize);
        } else {
            all[to] = all[from as usize].clone();
        }
    }
    values.truncate(wanted.len());
}

/// At most one record out for each record in.
pub fn filter_map<T: Record, U: Record>(f: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> OperatorFactory {
    one_input(Arc::new(move |batch| {
        let Batch { records, mut times } = batch.typed::<T>()?;
        let mut kept = Vec::with_capacity(room_for(records.len()));
        for (index, record) in records.into_iter().enumerate() {
            if let Some(record) = f(record) {
                if let Some(&time) = times.get(index) {
                    times[kept.len()] = time;
                }
                kept.push(record);
            }
        }
        times.truncate(kept.len());
        Ok(Batch { records: kept, times }.erase())
    }))
}

/// Any number of records out for each record in.
pub fn flat_map<T: Record, U: Record>(f: impl Fn(T, &mut Emitter<'_, U>) + Send + Sync + 'static) -> OperatorFactory {
    process(move |record, context: &mut ProcessContext<'_, U>| f(record, &mut context.emitter))
}

/// Hands each record to `f` with a context.
pub fn process<T: Record, U: Record>(
    f: impl Fn(T, &mut ProcessContext<'_, U>) + Send + Sync + 'static,
) -> OperatorFactory {
    per_batch(Arc::new(move |batch, watermark, out| process_batch(batch, watermark, out, &f)))
}

pub(crate) fn process_batch<T: Record, U: Record>(
    batch: AnyBatch,
    watermark: i64,
    out: &mut dyn Output,
    mut f: impl FnMut(T, &mut ProcessContext<'_, U>),
) -> Outcome {
    let mut buffers = Buffers::new(batch.len());
    for (record, time) in batch.typed::<T>()?.into_timed() {
        f(record, &mut ProcessContext { emitter: buffers.at(time, out), watermark });
        buffers.check()?;
    }
    buffers.finish(out)
}

/// Maps with a resource that `open` makes once per subtask.
pub fn map_with<T: Record, R: 'static, U: Record>(
    open: impl Fn() -> Result<R, BoxError> + Send + Sync + 'static,
    f: impl Fn(&mut R, T) -> U + Send + Sync + 'static,
) -> OperatorFactory {
    let f = Arc::new(f);
    OperatorFactory::new(move |_| {
        let (mut resource, f) = (open()?, f.clone());
        Ok(Box::new(PerBatch::new(move |batch, _, out| {
            let Batch { records, times } = batch.typed::<T>()?;
            let records = records.into_iter().map(|record| f(&mut resource, record)).collect();
            out.records(Batch { records, times }.erase());
            Ok(())
        })))
    })
}
