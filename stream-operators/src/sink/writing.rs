//! The operator that drives one [`SinkWriter`].

use std::marker::PhantomData;
use std::mem::take;

use super::{JobView, Promise, Sink, SinkWriter};
use crate::batch::{AnyBatch, Batch};
use crate::operator::{CheckpointNeed, Operator, Outcome, Output, Setup, Signal};
use crate::record::{BoxError, Record};
use crate::state::{Tables, tag};

/// A writer that wants a checkpoint counts as full once it has taken so many records since the last. With fewer, one
/// that always wants a checkpoint would get one for each batch.
const ENOUGH_RECORDS: usize = 16_384;

pub(super) struct Writing<T, W> {
    writer: W,
    job: JobView,
    makes_promises: bool,
    settles: bool,
    rejects: Option<&'static str>,
    /// More than one only after a checkpoint that could not be written.
    uncommitted: Vec<Promise>,
    snapshots_since_commit: usize,
    records_since_snapshot: usize,
    need: CheckpointNeed,
    has_asked_for_checkpoint: bool,
    /// The writer has prepared ahead of the boundary, and has had no record since.
    is_prepared: bool,
    end: End,
    flush_period: Option<i64>,
    next_flush: i64,
    unflushed: bool,
    records: PhantomData<fn(T)>,
}

/// How far the end of the input has come through a sink that settles.
#[derive(Clone, Copy, PartialEq)]
enum End {
    NotYet,
    Held,
    /// The next commit is that of its last records.
    Promised,
    PassedOn,
}

impl<T: Record, W: SinkWriter<T>> Writing<T, W> {
    pub(super) fn open(sink: &impl Sink<T, Writer = W>, setup: &Setup) -> Result<Self, BoxError> {
        let mut writer = sink.open(setup.subtask)?;
        writer.attach(setup.job.clone());
        let mut writing = Self {
            writer,
            job: setup.job.clone(),
            makes_promises: sink.makes_promises(),
            settles: sink.settles(),
            rejects: sink.rejects().map(|tag| tag.name()),
            uncommitted: Vec::new(),
            snapshots_since_commit: 0,
            records_since_snapshot: 0,
            need: CheckpointNeed::None,
            has_asked_for_checkpoint: false,
            is_prepared: false,
            end: End::NotYet,
            // Half of the timeout, so that a record's way through the job fits into the other half.
            flush_period: setup.buffer_timeout.map(|timeout| timeout.get() / 2),
            next_flush: i64::MIN,
            // Its writer may start with what `recover` has left for it.
            unflushed: sink.settles(),
            records: PhantomData,
        };
        if writing.settles {
            writing.note_need();
        }
        Ok(writing)
    }

    fn flush(&mut self) -> Outcome {
        if take(&mut self.unflushed) {
            self.writer.flush()?;
            self.unflushed = self.writer.is_flushing();
        }
        Ok(())
    }

    fn note_need(&mut self) {
        let is_wanted = self.writer.wants_checkpoint();
        self.need = if self.writer.is_full() || (is_wanted && self.records_since_snapshot >= ENOUGH_RECORDS) {
            CheckpointNeed::Now
        } else if is_wanted {
            CheckpointNeed::Soon
        } else {
            CheckpointNeed::None
        };
        self.has_asked_for_checkpoint |= self.need != CheckpointNeed::None;
    }

    fn prepare_writer(&mut self) -> Outcome {
        self.flush()?;
        self.uncommitted.extend(self.writer.prepare()?);
        if !self.makes_promises && !self.uncommitted.is_empty() {
            return Err("its writer made a promise, so its `Sink::makes_promises` must return `true`".into());
        }
        Ok(())
    }

    fn pass_rejects_on(&mut self, out: &mut dyn Output) -> Outcome {
        let Some(tag) = self.rejects else {
            return self.fail_on_rejects("it has no side output for rejects");
        };
        let records = self.writer.take_rejects();
        if !records.is_empty() {
            out.side_records(tag, Batch { records, times: Vec::new() }.erase());
        }
        Ok(())
    }

    /// The error lists them all, as it may be the only trace of them.
    fn fail_on_rejects(&mut self, why: &str) -> Outcome {
        let lines: Vec<_> = self.writer.take_rejects().iter().map(ToString::to_string).collect();
        if lines.is_empty() {
            return Ok(());
        }
        Err(format!("its output refused what follows, and {why}: {}", lines.join("\n")).into())
    }
}

impl<T: Record, W: SinkWriter<T>> Operator for Writing<T, W> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        (self.unflushed, self.is_prepared) = (true, false);
        self.records_since_snapshot += batch.len();
        let batch = batch.typed()?;
        self.writer.write_at(batch.records, &batch.times)?;
        self.note_need();
        self.pass_rejects_on(out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End {
            self.flush()?;
            self.writer.input_ended()?;
            self.pass_rejects_on(out)?;
        }
        if signal == Signal::End && self.settles {
            if self.end == End::NotYet {
                (self.end, self.is_prepared) = (End::Held, false);
            }
        } else if self.rejects.is_some() {
            out.signal(signal);
        }
        Ok(())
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
            self.next_flush = ended.saturating_add(period.max(ended - began).max(i64::from(self.unflushed)));
        }
        self.pass_rejects_on(out)
    }

    fn checkpoint_need(&self) -> CheckpointNeed {
        // While checkpoints fail, what it has prepared piles up.
        let is_stuck = self.has_asked_for_checkpoint && self.snapshots_since_commit > 1;
        if is_stuck { CheckpointNeed::Now } else { self.need }
    }

    fn is_unsettled(&self) -> bool {
        self.settles && self.end != End::PassedOn
    }

    fn prepare_early(&mut self, out: &mut dyn Output) -> Outcome {
        if self.rejects.is_none() || std::mem::replace(&mut self.is_prepared, true) {
            return Ok(());
        }
        self.prepare_writer()?;
        self.pass_rejects_on(out)
    }

    fn prepare(&mut self) -> Outcome {
        if !take(&mut self.is_prepared) {
            self.prepare_writer()?;
        }
        (self.need, self.records_since_snapshot) = (CheckpointNeed::None, 0);
        self.snapshots_since_commit += 1;
        if self.end == End::Held {
            self.end = End::Promised;
        }
        self.fail_on_rejects("it has no side output for rejects")
    }

    /// A restore gives the promises to the sink as a whole, and not to its writers.
    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        tables.value(tag::VALUE, &self.uncommitted).map(drop)
    }

    fn commit(&mut self, is_last: bool, out: &mut dyn Output) -> Outcome {
        take(&mut self.uncommitted).into_iter().try_for_each(|promise| self.writer.commit(promise))?;
        self.snapshots_since_commit = 0;
        if self.need != CheckpointNeed::None {
            self.note_need();
        }
        if self.rejects.is_some() && (is_last || self.end == End::PassedOn) {
            return self.fail_on_rejects("the stages that read its rejects had already ended");
        }
        self.pass_rejects_on(out)?;
        // A stop may have cut the commit short, and the job has then not finished.
        if self.end == End::Promised && !is_last && !self.job.is_stopping() {
            self.end = End::PassedOn;
            out.signal(Signal::End);
        }
        Ok(())
    }
}
