//! Sinks as the runtime sees them, with their types hidden.

use std::marker::PhantomData;
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Promise, ResumedFrom, Sink, SinkWriter};
use crate::batch::AnyBatch;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{BoxError, Record};
use crate::state::{Tables, tag};

/// The kind of a sink's state, which is a list of promises.
pub const SINK_STATE: &str = "sink";

/// What any [`Sink`] does once for the whole job.
pub trait AnySink: Send + Sync {
    /// See [`Sink::name`].
    fn name(&self) -> String;
    /// See [`Sink::withholds_output`].
    fn withholds_output(&self) -> bool;
    /// See [`Sink::begin`].
    fn begin(&self) -> Result<Option<Promise>, BoxError>;
    /// See [`Sink::check_promises`].
    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Outcome;
    /// See [`Sink::recover`].
    fn recover(&self, promises: &[Promise]) -> Outcome;
    /// See [`Sink::job_finished`].
    fn job_finished(&self) -> Outcome;
    /// See [`Sink::files`].
    fn files(&self) -> Vec<PathBuf>;
    /// See [`Sink::typical_file`].
    fn typical_file(&self) -> Option<PathBuf>;
    /// See [`Sink::stream_path`].
    fn stream_path(&self) -> Option<PathBuf>;
}

struct Typed<S, T>(S, PhantomData<fn(T)>);

impl<T, S: Sink<T>> AnySink for Typed<S, T> {
    fn name(&self) -> String {
        self.0.name()
    }

    fn withholds_output(&self) -> bool {
        self.0.withholds_output()
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.0.begin()
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Outcome {
        self.0.check_promises(promises, from)
    }

    fn recover(&self, promises: &[Promise]) -> Outcome {
        self.0.recover(promises)
    }

    fn job_finished(&self) -> Outcome {
        self.0.job_finished()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.0.files()
    }

    fn typical_file(&self) -> Option<PathBuf> {
        self.0.typical_file()
    }

    fn stream_path(&self) -> Option<PathBuf> {
        self.0.stream_path()
    }
}

/// Splits a sink into what it does once and the operator that writes.
pub fn erase<T: Record, S: Sink<T>>(sink: S) -> (Arc<dyn AnySink>, OperatorFactory) {
    let makes_promises = sink.makes_promises();
    let sink = Arc::new(Typed(sink, PhantomData));
    let shared = sink.clone();
    let factory = OperatorFactory::new(move |setup| {
        Ok(Box::new(Writing {
            writer: shared.0.open(setup.subtask)?,
            makes_promises,
            uncommitted: Vec::new(),
            // Half of the timeout, so that a record's way through the job fits into the other half.
            flush_period: setup.buffer_timeout.map(|timeout| timeout.get() / 2),
            next_flush: i64::MIN,
            unflushed: false,
            records: PhantomData,
        }))
    });
    (sink, if makes_promises { factory.with_state(SINK_STATE) } else { factory })
}

struct Writing<T, W> {
    writer: W,
    makes_promises: bool,
    /// More than one only after a checkpoint that could not be written.
    uncommitted: Vec<Promise>,
    flush_period: Option<i64>,
    next_flush: i64,
    unflushed: bool,
    records: PhantomData<fn(T)>,
}

impl<T: Record, W: SinkWriter<T>> Writing<T, W> {
    fn flush(&mut self) -> Outcome {
        if take(&mut self.unflushed) { self.writer.flush() } else { Ok(()) }
    }
}

impl<T: Record, W: SinkWriter<T>> Operator for Writing<T, W> {
    fn records(&mut self, _: usize, batch: AnyBatch, _: &mut dyn Output) -> Outcome {
        self.unflushed = true;
        let batch = batch.typed()?;
        self.writer.write_at(batch.records, &batch.times)
    }

    fn signal(&mut self, signal: Signal, _: &mut dyn Output) -> Outcome {
        if signal == Signal::End { self.flush().and_then(|()| self.writer.input_ended()) } else { Ok(()) }
    }

    fn next_wake(&self) -> Option<i64> {
        self.flush_period.filter(|_| self.unflushed).map(|_| self.next_flush)
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        let began = out.now();
        if let Some(period) = self.flush_period.filter(|_| self.unflushed && self.next_flush <= began) {
            self.flush()?;
            // Writing gets at least as long as the flush took, or a slow flush would follow every record.
            let ended = out.now();
            self.next_flush = ended.saturating_add(period.max(ended - began));
        }
        Ok(())
    }

    fn prepare(&mut self) -> Outcome {
        self.flush()?;
        self.uncommitted.extend(self.writer.prepare()?);
        if !self.makes_promises && !self.uncommitted.is_empty() {
            return Err("its writer made a promise, so its `Sink::makes_promises` must return `true`".into());
        }
        Ok(())
    }

    /// A restore gives the promises to the sink as a whole, and not to its writers.
    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        tables.value(tag::VALUE, &self.uncommitted).map(drop)
    }

    fn commit(&mut self) -> Outcome {
        take(&mut self.uncommitted).into_iter().try_for_each(|promise| self.writer.commit(promise))
    }
}
