//! What a source and its readers must do.

use std::collections::HashSet;
use std::fmt;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tracker::Tracker;
use crate::batch::{AnyBatch, Batch, NO_TIME};
use crate::context::OutputTag;
use crate::record::{BoxError, Record};

/// Where a job's records come from.
///
/// A source lists its splits, such as files or partitions. The job deals them out to the source's subtasks, and each
/// subtask opens a [`SplitReader`] for each of its splits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source",
    label = "write `elements(..)` for a list, `sequence(..)` for a range, or `text_files(..)` for files"
)]
pub trait Source: Send + Sync + 'static {
    /// The records that it gives.
    type Record: Record;
    /// Says which split is meant and how far it has been read. It is all that a checkpoint keeps of a split, and may
    /// be opened on another subtask. Use `()` for input that cannot be read twice.
    type Position: Record;
    /// Reads one split.
    type Reader: SplitReader<Record = Self::Record, Position = Self::Position>;

    /// Whether the input has an end. Batch mode needs one.
    fn is_bounded(&self) -> bool;

    /// Lists the splits, each at its start. This runs before anything else does, so report missing input here.
    ///
    /// `parallelism` says how many splits would keep every subtask busy. It stays that of the first run when a job is
    /// restored at another.
    fn splits(&self, parallelism: usize) -> Result<Vec<Split<Self::Position>>, BoxError>;

    /// Starts to read a split at its position. A reader that answers [`ReadStatus::Pending`] keeps `waker`, and wakes
    /// it when there is more to read.
    fn open(&self, split: Split<Self::Position>, waker: Waker) -> Result<Self::Reader, BoxError>;

    /// The name in plans and errors, after `Source: `.
    fn name(&self) -> String {
        "Custom Source".to_owned()
    }

    /// Whether more than one subtask may read.
    fn is_parallel(&self) -> bool {
        true
    }

    /// Whether its readers give timestamps and watermarks, with [`SourceOutput::emit_at`] and
    /// [`SourceOutput::watermark`]. The job then needs no `watermarks` stage.
    fn has_event_time(&self) -> bool {
        false
    }

    /// How often to call [`rediscover`](Self::rediscover), if more splits can appear. Splits with a new name are read.
    fn rediscover_every(&self) -> Option<Duration> {
        None
    }

    /// Lists the splits again while the job runs. It has a thread of its own, and may wait.
    fn rediscover(&self, parallelism: usize) -> Result<Vec<Split<Self::Position>>, BoxError> {
        self.splits(parallelism)
    }

    /// The splits with which a restored job goes on, given those in its checkpoint.
    ///
    /// By default these are the saved splits and any that have appeared since, and it is an error if an unfinished one
    /// is no longer listed.
    fn resume(
        &self,
        mut saved: Vec<Split<Self::Position>>,
        parallelism: usize,
    ) -> Result<Vec<Split<Self::Position>>, BoxError> {
        let listed = self.splits(parallelism)?;
        let names = |splits: &[Split<_>]| splits.iter().map(|split| split.name.clone()).collect::<HashSet<_>>();
        let (listed_names, saved_names) = (names(&listed), names(&saved));
        if let Some(gone) = saved.iter().find(|split| !split.ended && !listed_names.contains(&split.name)) {
            let reason = format!("the checkpoint was reading {:?}, which the source no longer has", gone.name);
            return Err(crate::StateMismatch::new(reason).into());
        }
        saved.extend(listed.into_iter().filter(|split| !saved_names.contains(&split.name)));
        Ok(saved)
    }

    /// How much of a split lies after this position, in a unit that all its splits share, such as bytes. With this, a
    /// bounded source shows its progress. It is asked a few times a second, and an estimate will do.
    fn remaining(&self, _position: &Self::Position) -> Option<u64> {
        None
    }

    /// The side output that takes what readers [`reject`](SourceOutput::reject). With none, a reject fails the job.
    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        None
    }

    /// The files that it reads, so that the job can refuse a sink that would overwrite one.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether it would read a file at this path, if one were made. A job refuses to write there.
    fn would_read(&self, _path: &Path) -> bool {
        false
    }

    /// Called when the job is about to stop. A source that holds records which it could not give again after a restart
    /// should accept no more, and return `true`. The job then reads those records before it stops.
    fn seal(&self) -> bool {
        false
    }

    /// The job has finished, been stopped or failed, and will not restart by itself.
    fn close(&self) {}

    /// What takes the place of `rediscover`, if splits can change after they were found.
    #[doc(hidden)]
    fn tracker(&self, _splits: Vec<Split<Self::Position>>) -> Option<Box<dyn Tracker<Split<Self::Position>>>> {
        None
    }

    /// Merges a tracker's news into a position, or into earlier news. Returns whether there is something to read.
    #[doc(hidden)]
    fn amend(&self, _position: &mut Self::Position, _news: Self::Position) -> bool {
        false
    }

    /// Whether a split that has ended is gone for good, so that the job can forget it.
    #[doc(hidden)]
    fn is_gone(&self, _position: &Self::Position) -> bool {
        false
    }

    /// Called only on a source that the job reads directly, and so asks for its [`facts`](Self::facts). A user's source
    /// that wraps another passes neither call on.
    #[doc(hidden)]
    fn expect_job(&mut self) {}

    /// Comes before its splits are listed or resumed. `place` names the job's checkpoint folder and the stage, and is
    /// `None` in a job without checkpoints.
    #[doc(hidden)]
    fn kept_in(&self, _place: Option<&str>) {}

    /// Whether this split is there only to hold event time back until it ends. It is never idle, and goes to the subtask
    /// of the split that is listed before it.
    #[doc(hidden)]
    fn is_hold(&self, _position: &Self::Position) -> bool {
        false
    }

    /// How many sources it reads one after another.
    #[doc(hidden)]
    fn phases(&self) -> u32 {
        1
    }

    #[doc(hidden)]
    fn facts(&self, _position: &Self::Position) -> SplitFacts {
        SplitFacts { phase: 0, ends: self.is_bounded(), shares_connection: false, stripe: None }
    }
}

/// What decides when a split is read.
#[derive(Clone, Debug)]
pub struct SplitFacts {
    /// It waits until the splits of all earlier phases have ended.
    pub phase: u32,
    /// Whether it is sure to end.
    pub ends: bool,
    /// Whether its reader holds no file or connection of its own, so that any number may be open.
    pub shares_connection: bool,
    /// If it shares a file with other splits.
    pub stripe: Option<StripeFacts>,
}

/// A stripe has the blocks of its file whose number, divided by `count`, leaves `index`.
#[derive(Clone, Debug)]
pub struct StripeFacts {
    /// The same for all stripes of the file.
    pub file: String,
    /// From 0.
    pub index: usize,
    /// How many stripes the file has.
    pub count: usize,
    /// The block that its position is in.
    pub block: u64,
}

/// A part of a source's input that one subtask reads in order, and that has a watermark of its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split<P> {
    /// Tells it from the source's other splits, in messages and across restarts.
    pub name: String,
    /// Where reading starts.
    pub position: P,
    /// Whether it has been read to its end. Only splits from a checkpoint have.
    pub ended: bool,
}

impl<P> Split<P> {
    /// A split that is yet to be read.
    pub fn new(name: impl Into<String>, position: P) -> Self {
        Self { name: name.into(), position, ended: false }
    }
}

/// Reads one split of a [`Source`].
pub trait SplitReader: 'static {
    /// See [`Source::Record`].
    type Record: Record;
    /// See [`Source::Position`].
    type Position: Record;

    /// Emits what is at hand, up to [`SourceOutput::room`] records. It must not wait: other stages share the thread.
    fn poll(&mut self, out: &mut SourceOutput<Self::Record>) -> Result<ReadStatus, BoxError>;

    /// The position just after the last record that was emitted.
    fn position(&self) -> Self::Position;

    /// After [`ReadStatus::Pending`], whether the split really has no more records for now. Return `false` while
    /// records are still being fetched, so that `idle_after` keeps waiting for them. Wake the waker when the answer
    /// turns `true`.
    fn is_caught_up(&self) -> bool {
        true
    }

    /// How many records the input has beyond the position, if it knows without asking. It becomes a metric.
    fn lag(&self) -> Option<u64> {
        None
    }

    /// A checkpoint that holds this position is complete, so what lies before it will not be read again.
    ///
    /// A reader is dropped when its split ends, unless it [`awaits_commit`](Self::awaits_commit).
    fn committed(&mut self, _position: Self::Position) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether to keep the reader after the end of its split, until it has heard that its last position is committed.
    fn awaits_commit(&self) -> bool {
        false
    }

    /// Whether dropping the reader now, and opening its [`position`](Self::position) later, loses nothing and costs
    /// little. The job can then read thousands of splits in the order of their event time, with few of them open.
    fn can_reopen(&self) -> bool {
        false
    }

    /// Takes a tracker's news. A poll follows.
    #[doc(hidden)]
    fn amend(&mut self, _news: Self::Position) {}

    /// The block that a stripe's next record is in. One poll stays within one block.
    #[doc(hidden)]
    fn block(&self) -> u64 {
        0
    }
}

/// Whether a [`SplitReader`] has more to read after a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadStatus {
    /// There may be more at hand; poll again.
    More,
    /// There is nothing now. The reader wakes its waker when there is.
    Pending,
    /// The split has ended.
    Ended,
}

/// Input that a source could not turn into a record, or a record that a sink's output has refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{place}: {reason}; the text is {text:?}")]
#[non_exhaustive]
pub struct Rejected {
    /// Where it stands, such as `orders.csv:12:3`.
    pub place: String,
    /// The text at fault.
    pub text: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Rejected {
    /// Describes bad input.
    pub fn new(place: impl Into<String>, text: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { place: place.into(), text: text.into(), reason: reason.into() }
    }
}

/// One thing that a reader gave.
#[allow(missing_debug_implementations, reason = "users never hold one")]
pub enum Polled {
    /// Records.
    Records(AnyBatch),
    /// The split's own watermark.
    Watermark(i64),
    /// Rejects, for the side output of this name.
    Rejects(&'static str, AnyBatch),
}

/// Takes what a [`SplitReader`] reads in one poll.
pub struct SourceOutput<T> {
    pub(super) batch: Batch<T>,
    /// How many more records are wanted once those in `batch` are left out.
    pub(super) wanted: usize,
    pub(super) earlier: Vec<Polled>,
    /// `None` when a reject fails the job.
    pub(super) rejects: Option<Vec<Rejected>>,
}

impl<T> fmt::Debug for SourceOutput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceOutput").finish_non_exhaustive()
    }
}

impl<T: Record> SourceOutput<T> {
    /// How many more records this poll should emit. It is at least 1 at first; a few too many do no harm.
    #[inline]
    pub fn room(&self) -> usize {
        self.wanted.saturating_sub(self.batch.records.len())
    }

    /// Emits a record.
    #[inline]
    pub fn emit(&mut self, record: T) {
        self.batch.push(record, NO_TIME);
    }

    /// Emits records.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        self.batch.records.extend(records);
        if !self.batch.times.is_empty() {
            self.batch.times.resize(self.batch.records.len(), NO_TIME);
        }
    }

    /// Emits a record with its event time, in milliseconds since the epoch. See [`Source::has_event_time`].
    #[inline]
    pub fn emit_at(&mut self, record: T, timestamp: i64) {
        self.batch.push(record, timestamp);
    }

    /// Promises that no later record of this split has a timestamp of `time` or less.
    pub fn watermark(&mut self, time: i64) {
        self.wanted = self.room();
        self.earlier.extend([Polled::Records(take(&mut self.batch).erase()), Polled::Watermark(time)]);
    }

    /// Hands bad input to [`Source::rejects`]. Where there is no such side output this is an error: return it.
    pub fn reject(&mut self, rejected: Rejected) -> Result<(), BoxError> {
        let Some(rejects) = &mut self.rejects else { return Err(rejected.into()) };
        rejects.push(rejected);
        self.wanted = self.wanted.saturating_sub(1);
        Ok(())
    }
}
