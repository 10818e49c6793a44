//! Lets a job send itself SIGKILL at an exact moment, which its parent could only guess at.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stream_dsl::prelude::*;
use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

pub const FUSE: &str = "STREAM_DSL_TEST_FUSE";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Record,
    /// While state is copied for a checkpoint, or spills.
    Snapshot,
    /// After a checkpoint is published, while sinks commit.
    Commit,
    /// While outputs are brought back to the checkpoint.
    Recover,
    /// While state is read back from a checkpoint, or from where it spilled.
    Restore,
}

/// Dies if this is the moment, and the time of it, that the variable names, as in `Record 500`.
pub fn pass(moment: Moment) {
    static LIT: LazyLock<Option<(String, AtomicI64)>> = LazyLock::new(|| {
        let fuse = std::env::var(FUSE).ok()?;
        let (moment, count) = fuse.split_once(' ')?;
        Some((moment.to_owned(), count.parse::<i64>().ok()?.into()))
    });
    if LIT.as_ref().is_some_and(|(name, left)| *name == format!("{moment:?}") && left.fetch_sub(1, Relaxed) == 0) {
        signal_hook::low_level::raise(signal_hook::consts::SIGKILL).unwrap();
    }
}

/// A key that is passed whenever state is copied or read back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(pub u64);

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        pass(Moment::Snapshot);
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        pass(Moment::Restore);
        u64::deserialize(deserializer).map(Self)
    }
}

/// A sink that is passed whenever sinks commit or recover.
pub struct Tripwire;

impl<T> Sink<T> for Tripwire {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(Self)
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn recover(&self, _: &[Promise]) -> Result<(), BoxError> {
        pass(Moment::Recover);
        Ok(())
    }
}

impl<T> SinkWriter<T> for Tripwire {
    fn write(&mut self, _: Vec<T>) -> Result<(), BoxError> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&()).map(Some)
    }

    fn commit(&mut self, _: Promise) -> Result<(), BoxError> {
        pass(Moment::Commit);
        Ok(())
    }
}
