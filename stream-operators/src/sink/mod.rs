//! How records leave a job.

mod erased;
mod writing;

use std::path::PathBuf;

pub use erased::{AnySink, SINK_STATE, erase};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec::{Bytes, from_bytes, to_bytes};
use crate::context::OutputTag;
pub use crate::job_view::JobView;
use crate::record::BoxError;
use crate::source::Rejected;
use crate::subtask::Subtask;

/// Where a job's records of type `T` go.
///
/// A simple sink implements [`open`](Self::open) here and [`write`](SinkWriter::write) on its writer.
///
/// A sink that writes each record exactly once works in two steps. At each checkpoint, its writer
/// [prepares](SinkWriter::prepare) its output and returns a [`Promise`], which says how to publish that output. Once
/// the checkpoint is complete, the writer [commits](SinkWriter::commit) the promise. After a crash,
/// [`recover`](Self::recover) gets the promises that the checkpoint holds.
pub trait Sink<T>: Send + Sync + 'static {
    /// Writes the records of one subtask.
    type Writer: SinkWriter<T>;

    /// Makes a writer, once per subtask and attempt.
    fn open(&self, subtask: Subtask) -> Result<Self::Writer, BoxError>;

    /// The name in plans and errors, after `Sink: `.
    fn name(&self) -> String {
        "Unnamed".to_owned()
    }

    /// Whether more than one subtask may write.
    fn is_parallel(&self) -> bool {
        true
    }

    /// Whether it makes promises. They are kept in checkpoints, so the stage counts as one with state.
    fn makes_promises(&self) -> bool {
        false
    }

    /// Whether its output is invisible until it is committed. The job warns if it might never commit, as an endless job
    /// without checkpoints would not.
    fn withholds_output(&self) -> bool {
        false
    }

    /// Called before a job starts from the beginning. Return an error if existing output is in the way, and change
    /// nothing. The promise describes the output with nothing written yet.
    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        Ok(None)
    }

    /// Called before a job resumes from a checkpoint with these promises. Return an error if they do not fit the
    /// output, and change nothing. Every sink is asked before any [recovers](Self::recover), so a refusal leaves all
    /// outputs as they were.
    fn check_promises(&self, _promises: &[Promise], _from: ResumedFrom) -> Result<(), BoxError> {
        Ok(())
    }

    /// Makes the output match the checkpoint: commit these promises, which may have been committed already, and undo
    /// all that was written after them.
    ///
    /// It runs once at each start or restart, before any writer opens. It gets the promises of every subtask in the
    /// checkpoint, or the one from [`begin`](Self::begin).
    fn recover(&self, _promises: &[Promise]) -> Result<(), BoxError> {
        Ok(())
    }

    /// The job has finished and all is committed, so another job may have the output. An error is only a warning.
    fn job_finished(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// The side output for the records that its writers [set aside](SinkWriter::take_rejects). With none, a reject
    /// fails the job.
    ///
    /// A record that is rejected during a commit is safe only once the next checkpoint is complete. So
    /// [`recover`](Self::recover) must find such records again and keep them in `self`, for the writer of subtask 0 to
    /// hand over.
    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        None
    }

    /// Whether the job must still be running when the last records are committed. It then takes checkpoints for that
    /// before it finishes or stops.
    #[doc(hidden)]
    fn settles(&self) -> bool {
        self.makes_promises() && self.rejects().is_some()
    }

    /// The files that it replaces, so that the job can refuse to overwrite its own input.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The path of a file that it may come to write, so that the job can refuse a source that watches for such files.
    fn typical_file(&self) -> Option<PathBuf> {
        None
    }

    /// The pipe or device that it writes to, if any. See [`OutputClosed`].
    fn stream_path(&self) -> Option<PathBuf> {
        None
    }
}

/// Which checkpoint a job goes on from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResumedFrom {
    /// The latest in its folder. The job has committed nothing since.
    Latest,
    /// One that `--restore` names. The user wants to go back, so what was committed since is to be undone.
    Named,
    /// The last one of a job that has finished. Nothing more will be written, and the output may have been moved away.
    Finished,
}

/// Writes the records of one subtask of a [`Sink`]. An error from any call fails the job.
pub trait SinkWriter<T>: 'static {
    /// Takes some records. It may keep them in a buffer, and it may block, which slows the sources.
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError>;

    /// [`write`](Self::write), with the event time of each record. `times` is empty if they have none.
    #[doc(hidden)]
    fn write_at(&mut self, records: Vec<T>, _times: &[i64]) -> Result<(), BoxError> {
        self.write(records)
    }

    /// Comes first, and gives a writer that may wait for long the means to tell when the job is stopping.
    #[doc(hidden)]
    fn attach(&mut self, _job: JobView) {}

    /// Whether the job should take a checkpoint soon, and not wait for its interval. A writer that keeps records in
    /// memory until a commit says so when it has enough. It is asked after each write, and has no effect in a job
    /// without checkpoints.
    ///
    /// Such checkpoints are at least 100 ms apart, unless the writer [is full](Self::is_full).
    fn wants_checkpoint(&self) -> bool {
        false
    }

    /// Whether the job should take a checkpoint at once, and read no more input for this writer until then. A writer
    /// that [wants a checkpoint](Self::wants_checkpoint) also counts as full once it has had 16,384 records since the
    /// last one.
    fn is_full(&self) -> bool {
        false
    }

    /// Hands over the records that the output has refused since the last call, for [`Sink::rejects`]. It is asked after
    /// each write, flush, prepare and commit.
    fn take_rejects(&mut self) -> Vec<Rejected> {
        Vec::new()
    }

    /// Empties the buffer. It is called within the buffer timeout of a write, and before [`prepare`](Self::prepare).
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether [`flush`](Self::flush) has left records on their way, so that it must be called again though nothing
    /// more is written. [`prepare`](Self::prepare) has to wait for them.
    fn is_flushing(&self) -> bool {
        false
    }

    /// Called when the input has ended, but not when the job is only stopped. [`prepare`](Self::prepare) follows.
    fn input_ended(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called at each checkpoint and at the end of the job. Store all that was written so that it can be committed even
    /// after a crash, and return a promise that says how.
    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Ok(None)
    }

    /// Publishes what was promised, once the checkpoint is complete. Promises come in the order they were made.
    fn commit(&mut self, _promise: Promise) -> Result<(), BoxError> {
        Ok(())
    }
}

/// What a sink needs in order to commit some output, in a form that a checkpoint can keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Promise {
    value: Bytes,
    #[serde(skip)]
    is_unsaved: bool,
}

impl Promise {
    /// Wraps a value.
    pub fn new(value: &impl Serialize) -> Result<Self, BoxError> {
        Ok(Self { value: Bytes(to_bytes(value)?), is_unsaved: false })
    }

    /// The value that was wrapped.
    pub fn read<P: DeserializeOwned>(&self) -> Result<P, BoxError> {
        Ok(from_bytes(&self.value.0)?)
    }

    /// Marks the first promise of a job that has no checkpoint folder. No later run will come back to it.
    #[doc(hidden)]
    pub fn unsaved(self) -> Self {
        Self { is_unsaved: true, ..self }
    }

    #[doc(hidden)]
    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }
}

/// The error of a sink whose reader has gone away, as `head` does. It ends the job quietly if every other sink has the
/// same [`stream_path`](Sink::stream_path), and else fails it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the reader of its output has gone away, so the job has stopped early and its other outputs are incomplete")]
pub struct OutputClosed;
