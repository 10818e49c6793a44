//! One source after another.

use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contract::{ReadStatus, Rejected, Source, SourceOutput, Split, SplitFacts, SplitReader};
use super::tracker::{Tracker, converted};
use crate::context::OutputTag;
use crate::log;
use crate::record::BoxError;

/// The source that [`SourceExt::then`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Then<A, B> {
    first: A,
    second: B,
}

/// What every [`Source`] can do.
pub trait SourceExt: Source + Sized {
    /// Reads this source, which must be bounded, to its end, and then `next`. Until then `next` does not hold event
    /// time back. `a.then(b).then(c)` goes on to a third.
    ///
    /// One subtask reads both if either is not parallel. Once an endless `next` has taken over, this source is not read
    /// again, and a job that resumes warns if it has grown.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let (sender, live) = channel_source();
    /// sender.send(3)?;
    /// drop(sender);
    /// let out = Collected::new();
    /// let job = stream_job! { source(elements([1, 2]).then(live)) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    fn then<B: Source<Record = Self::Record>>(self, next: B) -> Then<Self, B> {
        Then { first: self, second: next }
    }
}

impl<S: Source> SourceExt for S {}

/// A position in, or a reader of, one of the two sources. Checkpoints hold the names of the variants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Side<A, B> {
    /// The first.
    First(A),
    /// The second.
    Second(B),
}

type Splits<A, B> = Vec<Split<Side<<A as Source>::Position, <B as Source>::Position>>>;

/// Both sources may have a split of one name, such as a file that is read and then followed.
const SECOND: &str = "then ";

fn wrap_first<A, B>(Split { name, position, ended }: Split<A>) -> Split<Side<A, B>> {
    Split { name, position: Side::First(position), ended }
}

fn wrap_second<A, B>(Split { name, position, ended }: Split<B>) -> Split<Side<A, B>> {
    Split { name: format!("{SECOND}{name}"), position: Side::Second(position), ended }
}

fn unwrap<A, B>(Split { name, position, ended }: Split<Side<A, B>>) -> Side<Split<A>, Split<B>> {
    match position {
        Side::First(position) => Side::First(Split { name, position, ended }),
        Side::Second(position) => {
            Side::Second(Split { name: name.strip_prefix(SECOND).unwrap_or(&name).to_owned(), position, ended })
        }
    }
}

fn by_side<A, B>(splits: Vec<Split<Side<A, B>>>) -> (Vec<Split<A>>, Vec<Split<B>>) {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    for split in splits {
        match unwrap(split) {
            Side::First(split) => first.push(split),
            Side::Second(split) => second.push(split),
        }
    }
    (first, second)
}

impl<A: Source, B: Source<Record = A::Record>> Then<A, B> {
    fn check(&self) -> Result<(), BoxError> {
        if !self.first.is_bounded() {
            let name = self.first.name();
            return Err(format!("`then` would never get past {name}, which has no end; put it last").into());
        }
        if self.first.has_event_time() != self.second.has_event_time() {
            return Err("only one side of `then` has event time of its own; give it to both or to neither".into());
        }
        if self.first.rejects().map(OutputTag::name) != self.second.rejects().map(OutputTag::name)
            && self.first.rejects().is_some()
            && self.second.rejects().is_some()
        {
            return Err("the two sides of `then` send rejects to different side outputs; give both the same".into());
        }
        Ok(())
    }

    /// The name of a split of the first source that has input beyond `read`. History that is gone is no loss.
    fn gained(&self, read: &[Split<A::Position>], parallelism: usize) -> Option<String> {
        let today = self.first.resume(read.to_vec(), parallelism).ok()?;
        today.into_iter().find(|split| !split.ended).map(|split| split.name)
    }
}

impl<A: Source, B: Source<Record = A::Record>> Source for Then<A, B> {
    type Record = A::Record;
    type Position = Side<A::Position, B::Position>;
    type Reader = ThenReader<A::Reader, B::Reader>;

    fn name(&self) -> String {
        format!("{} then {}", self.first.name(), self.second.name())
    }

    fn is_bounded(&self) -> bool {
        self.first.is_bounded() && self.second.is_bounded()
    }

    fn is_parallel(&self) -> bool {
        self.first.is_parallel() && self.second.is_parallel()
    }

    fn has_event_time(&self) -> bool {
        self.first.has_event_time()
    }

    // Both are listed at the start, so that a mistake in the second shows before the first has been read.
    fn splits(&self, parallelism: usize) -> Result<Splits<A, B>, BoxError> {
        self.check()?;
        let first = self.first.splits(parallelism)?.into_iter().map(wrap_first);
        Ok(first.chain(self.second.splits(parallelism)?.into_iter().map(wrap_second)).collect())
    }

    fn rediscover_every(&self) -> Option<Duration> {
        self.second.rediscover_every()
    }

    fn rediscover(&self, parallelism: usize) -> Result<Splits<A, B>, BoxError> {
        Ok(self.second.rediscover(parallelism)?.into_iter().map(wrap_second).collect())
    }

    fn resume(&self, saved: Splits<A, B>, parallelism: usize) -> Result<Splits<A, B>, BoxError> {
        self.check()?;
        let (mut first, second) = by_side(saved);
        // Once a live source has taken over, it gives whatever is added to the first, such as a rotated log's lines.
        if self.second.is_bounded() || first.iter().any(|split| !split.ended) {
            first = self.first.resume(first, parallelism)?;
        } else if let Some(unread) = self.gained(&first, parallelism) {
            log::warn(&format!("{unread} has new input, which is not read: {} has taken over", self.second.name()));
        }
        let second = self.second.resume(second, parallelism)?.into_iter().map(wrap_second);
        Ok(first.into_iter().map(wrap_first).chain(second).collect())
    }

    fn open(&self, split: Split<Self::Position>, waker: Waker) -> Result<Self::Reader, BoxError> {
        Ok(match unwrap(split) {
            Side::First(split) => ThenReader {
                reader: Side::First(self.first.open(split, waker)?),
                keeps_rejects: self.first.rejects().is_some(),
            },
            Side::Second(split) => ThenReader {
                reader: Side::Second(self.second.open(split, waker)?),
                keeps_rejects: self.second.rejects().is_some(),
            },
        })
    }

    fn remaining(&self, position: &Self::Position) -> Option<u64> {
        match position {
            Side::First(position) => self.first.remaining(position),
            Side::Second(position) => self.second.remaining(position),
        }
    }

    fn tracker(&self, splits: Splits<A, B>) -> Option<Box<dyn Tracker<Split<Self::Position>>>> {
        Some(converted(self.second.tracker(by_side(splits).1)?, |split| Ok(wrap_second(split))))
    }

    fn amend(&self, position: &mut Self::Position, news: Self::Position) -> bool {
        let (Side::Second(position), Side::Second(news)) = (position, news) else { return false };
        self.second.amend(position, news)
    }

    fn is_gone(&self, position: &Self::Position) -> bool {
        matches!(position, Side::Second(position) if self.second.is_gone(position))
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.first.rejects().or(self.second.rejects())
    }

    fn files(&self) -> Vec<PathBuf> {
        [self.first.files(), self.second.files()].concat()
    }

    fn would_read(&self, path: &Path) -> bool {
        self.first.would_read(path) || self.second.would_read(path)
    }

    fn expect_job(&mut self) {
        self.first.expect_job();
        self.second.expect_job();
    }

    fn seal(&self) -> bool {
        self.second.seal()
    }

    fn kept_in(&self, place: Option<&str>) {
        self.first.kept_in(place);
        self.second.kept_in(place);
    }

    fn is_hold(&self, position: &Self::Position) -> bool {
        matches!(position, Side::Second(position) if self.second.is_hold(position))
    }

    fn close(&self) {
        self.first.close();
        self.second.close();
    }

    fn phases(&self) -> u32 {
        self.first.phases() + self.second.phases()
    }

    fn facts(&self, position: &Self::Position) -> SplitFacts {
        match position {
            Side::First(position) => self.first.facts(position),
            Side::Second(position) => {
                let facts = self.second.facts(position);
                SplitFacts { phase: self.first.phases() + facts.phase, ..facts }
            }
        }
    }
}

/// The reader of a [`Then`].
#[derive(Debug)]
pub struct ThenReader<A, B> {
    reader: Side<A, B>,
    /// A side without `rejects_to` fails on a bad record, even if the other has it.
    keeps_rejects: bool,
}

macro_rules! either_side {
    ($side:expr, $reader:ident => $call:expr) => {
        match $side {
            Side::First($reader) => $call,
            Side::Second($reader) => $call,
        }
    };
}

impl<A: SplitReader, B: SplitReader<Record = A::Record>> SplitReader for ThenReader<A, B> {
    type Record = A::Record;
    type Position = Side<A::Position, B::Position>;

    fn poll(&mut self, out: &mut SourceOutput<A::Record>) -> Result<ReadStatus, BoxError> {
        out.rejects.take_if(|_| !self.keeps_rejects);
        either_side!(&mut self.reader, reader => reader.poll(out))
    }

    fn position(&self) -> Self::Position {
        match &self.reader {
            Side::First(reader) => Side::First(reader.position()),
            Side::Second(reader) => Side::Second(reader.position()),
        }
    }

    fn is_caught_up(&self) -> bool {
        either_side!(&self.reader, reader => reader.is_caught_up())
    }

    fn lag(&self) -> Option<u64> {
        either_side!(&self.reader, reader => reader.lag())
    }

    fn committed(&mut self, position: Self::Position) -> Result<(), BoxError> {
        match (&mut self.reader, position) {
            (Side::First(reader), Side::First(position)) => reader.committed(position),
            (Side::Second(reader), Side::Second(position)) => reader.committed(position),
            _ => Err("a reader was given the position of another".into()),
        }
    }

    fn awaits_commit(&self) -> bool {
        either_side!(&self.reader, reader => reader.awaits_commit())
    }

    fn can_reopen(&self) -> bool {
        either_side!(&self.reader, reader => reader.can_reopen())
    }

    fn amend(&mut self, news: Self::Position) {
        if let (Side::Second(reader), Side::Second(news)) = (&mut self.reader, news) {
            reader.amend(news);
        }
    }

    fn block(&self) -> u64 {
        either_side!(&self.reader, reader => reader.block())
    }
}
