//! Sources as the runtime sees them, with their types hidden.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contract::{Polled, ReadStatus, Source, SourceOutput, Split, SplitFacts, SplitReader};
use super::tracker::{Tracker, converted};
use crate::batch::Batch;
use crate::codec::{Bytes, from_bytes, to_bytes};
use crate::record::{BoxError, Record};

/// A split as it goes to a subtask and into a checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredSplit {
    /// See [`Split::name`].
    pub name: String,
    /// The encoded [`Split::position`].
    pub position: Bytes,
    /// See [`Split::ended`].
    pub ended: bool,
    /// The last watermark that its reader gave.
    pub watermark: i64,
}

/// Any [`Source`].
pub trait AnySource: Send + Sync {
    /// See [`Source::splits`].
    fn splits(&self, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError>;
    /// See [`Source::rediscover`].
    fn rediscover(&self, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError>;
    /// See [`Source::resume`].
    fn resume(&self, saved: Vec<StoredSplit>, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError>;
    /// See [`Source::open`].
    fn open(&self, split: &StoredSplit, waker: Waker) -> Result<Box<dyn AnyReader>, BoxError>;
    /// See [`Source::is_bounded`].
    fn is_bounded(&self) -> bool;
    /// See [`Source::rediscover_every`].
    fn rediscover_every(&self) -> Option<Duration>;
    /// See [`Source::remaining`].
    fn remaining(&self, position: &Bytes) -> Option<u64>;
    /// See [`Source::files`].
    fn files(&self) -> Vec<PathBuf>;
    /// See [`Source::would_read`].
    fn would_read(&self, path: &Path) -> bool;
    /// See [`Source::tracker`].
    fn tracker(&self, splits: &[StoredSplit]) -> Result<Option<Box<dyn Tracker<StoredSplit>>>, BoxError>;
    /// See [`Source::amend`].
    fn amend(&self, position: &mut Bytes, news: &Bytes) -> Result<bool, BoxError>;
    /// See [`Source::is_gone`].
    fn is_gone(&self, position: &Bytes) -> bool;
    /// See [`Source::seal`].
    fn seal(&self) -> bool;
    /// See [`Source::kept_in`].
    fn kept_in(&self, place: Option<&str>);
    /// See [`Source::is_hold`].
    fn is_hold(&self, position: &Bytes) -> Result<bool, BoxError>;
    /// See [`Source::phases`].
    fn phases(&self) -> u32;
    /// See [`Source::facts`].
    fn facts(&self, position: &Bytes) -> Result<SplitFacts, BoxError>;
    /// See [`Source::close`].
    fn close(&self);
}

/// Any [`SplitReader`].
pub trait AnyReader {
    /// Polls for up to `room` records and appends what came to `polled`.
    fn poll(&mut self, room: usize, polled: &mut Vec<Polled>) -> Result<ReadStatus, BoxError>;
    /// See [`SplitReader::position`].
    fn position(&self) -> Result<Bytes, BoxError>;
    /// See [`SplitReader::is_caught_up`].
    fn is_caught_up(&self) -> bool;
    /// See [`SplitReader::lag`].
    fn lag(&self) -> Option<u64>;
    /// See [`SplitReader::committed`].
    fn committed(&mut self, position: &Bytes) -> Result<(), BoxError>;
    /// See [`SplitReader::awaits_commit`].
    fn awaits_commit(&self) -> bool;
    /// See [`SplitReader::can_reopen`].
    fn can_reopen(&self) -> bool;
    /// See [`SplitReader::amend`].
    fn amend(&mut self, news: &Bytes) -> Result<(), BoxError>;
    /// See [`SplitReader::block`].
    fn block(&self) -> u64;
}

fn store<P: Record>(split: Split<P>, watermark: i64) -> Result<StoredSplit, BoxError> {
    Ok(StoredSplit { position: Bytes(to_bytes(&split.position)?), name: split.name, ended: split.ended, watermark })
}

fn load<P: Record>(split: &StoredSplit) -> Result<Split<P>, BoxError> {
    Ok(Split { name: split.name.clone(), position: from_bytes(&split.position.0)?, ended: split.ended })
}

impl<S: Source> AnySource for S {
    fn splits(&self, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError> {
        Source::splits(self, parallelism)?.into_iter().map(|split| store(split, i64::MIN)).collect()
    }

    fn rediscover(&self, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError> {
        Source::rediscover(self, parallelism)?.into_iter().map(|split| store(split, i64::MIN)).collect()
    }

    fn resume(&self, saved: Vec<StoredSplit>, parallelism: usize) -> Result<Vec<StoredSplit>, BoxError> {
        let typed = saved.iter().map(load).collect::<Result<_, _>>()?;
        let watermarks: HashMap<_, _> = saved.into_iter().map(|split| (split.name, split.watermark)).collect();
        let restore = |split: Split<_>| {
            let watermark = watermarks.get(&split.name).copied().unwrap_or(i64::MIN);
            store(split, watermark)
        };
        Source::resume(self, typed, parallelism)?.into_iter().map(restore).collect()
    }

    fn open(&self, split: &StoredSplit, waker: Waker) -> Result<Box<dyn AnyReader>, BoxError> {
        let reader = Source::open(self, load(split)?, waker)?;
        Ok(Box::new(Reader { reader, rejects: self.rejects().map(|tag| tag.name()), last_size: 0 }))
    }

    fn is_bounded(&self) -> bool {
        Source::is_bounded(self)
    }

    fn rediscover_every(&self) -> Option<Duration> {
        Source::rediscover_every(self)
    }

    fn remaining(&self, position: &Bytes) -> Option<u64> {
        Source::remaining(self, &from_bytes(&position.0).ok()?)
    }

    fn files(&self) -> Vec<PathBuf> {
        Source::files(self)
    }

    fn would_read(&self, path: &Path) -> bool {
        Source::would_read(self, path)
    }

    fn tracker(&self, splits: &[StoredSplit]) -> Result<Option<Box<dyn Tracker<StoredSplit>>>, BoxError> {
        let tracker = Source::tracker(self, splits.iter().map(load).collect::<Result<_, _>>()?);
        Ok(tracker.map(|tracker| converted(tracker, |split| store(split, i64::MIN))))
    }

    fn amend(&self, position: &mut Bytes, news: &Bytes) -> Result<bool, BoxError> {
        let mut amended = from_bytes(&position.0)?;
        let has_more = Source::amend(self, &mut amended, from_bytes(&news.0)?);
        *position = Bytes(to_bytes(&amended)?);
        Ok(has_more)
    }

    fn is_gone(&self, position: &Bytes) -> bool {
        from_bytes(&position.0).is_ok_and(|position| Source::is_gone(self, &position))
    }

    fn seal(&self) -> bool {
        Source::seal(self)
    }

    fn kept_in(&self, place: Option<&str>) {
        Source::kept_in(self, place);
    }

    fn is_hold(&self, position: &Bytes) -> Result<bool, BoxError> {
        Ok(Source::is_hold(self, &from_bytes(&position.0)?))
    }

    fn phases(&self) -> u32 {
        Source::phases(self)
    }

    fn facts(&self, position: &Bytes) -> Result<SplitFacts, BoxError> {
        Ok(Source::facts(self, &from_bytes(&position.0)?))
    }

    fn close(&self) {
        Source::close(self);
    }
}

struct Reader<R> {
    reader: R,
    rejects: Option<&'static str>,
    /// The best guess at the size of the next batch.
    last_size: usize,
}

impl<R: SplitReader> AnyReader for Reader<R> {
    fn poll(&mut self, room: usize, polled: &mut Vec<Polled>) -> Result<ReadStatus, BoxError> {
        let expected = self.last_size.min(room);
        let mut out = SourceOutput {
            batch: Batch::for_about(expected),
            wanted: room,
            earlier: Vec::new(),
            rejects: self.rejects.map(|_| Vec::new()),
        };
        let status = self.reader.poll(&mut out)?;
        self.last_size = out.batch.records.len();
        polled.append(&mut out.earlier);
        if let (Some(tag), Some(records)) = (self.rejects, out.rejects.filter(|rejects| !rejects.is_empty())) {
            polled.push(Polled::Rejects(tag, Batch { records, times: Vec::new() }.erase()));
        }
        if !out.batch.records.is_empty() {
            polled.push(Polled::Records(out.batch.erase()));
        }
        Ok(status)
    }

    fn position(&self) -> Result<Bytes, BoxError> {
        Ok(Bytes(to_bytes(&self.reader.position())?))
    }

    fn is_caught_up(&self) -> bool {
        self.reader.is_caught_up()
    }

    fn lag(&self) -> Option<u64> {
        self.reader.lag()
    }

    fn committed(&mut self, position: &Bytes) -> Result<(), BoxError> {
        self.reader.committed(from_bytes(&position.0)?)
    }

    fn awaits_commit(&self) -> bool {
        self.reader.awaits_commit()
    }

    fn can_reopen(&self) -> bool {
        self.reader.can_reopen()
    }

    fn amend(&mut self, news: &Bytes) -> Result<(), BoxError> {
        self.reader.amend(from_bytes(&news.0)?);
        Ok(())
    }

    fn block(&self) -> u64 {
        self.reader.block()
    }
}
