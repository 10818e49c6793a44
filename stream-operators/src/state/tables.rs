//! What a host asks of an operator's tables.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes::Changes;
use super::restore::Saved;
use crate::codec::state_to_bytes;
use crate::record::{BoxError, Outcome};

/// The names of tables. Checkpoints hold them, so they never change.
pub mod tag {
    /// A value for each key.
    pub const VALUES: &str = "values";
    /// When each key was last used, under a time to live.
    pub const USED: &str = "used";
    /// Timers in event time.
    pub const TIMERS: &str = "timers";
    /// Timers by the clock.
    pub const CLOCK_TIMERS: &str = "clock-timers";
    /// A value for each key in each slice of time.
    pub const SLICES: &str = "slices";
    /// The earlier records of long lists in windows, or of those that wait for their time.
    pub const CHUNKS: &str = "chunks";
    /// The same for the left side of a join.
    pub const LEFT_CHUNKS: &str = "left-chunks";
    /// The same for the right side.
    pub const RIGHT_CHUNKS: &str = "right-chunks";
    /// When each key had records, for `fill_gaps`.
    pub const GAPS: &str = "gaps";
    /// Records that wait to be sorted, or for a broadcast table.
    pub const RECORDS: &str = "records";
    /// How far time has come.
    pub const WATERMARK: &str = "watermark";
    /// A broadcast table.
    pub const RULES: &str = "rules";
    /// All that a source, a sink, a loop or a `watermarks` stage saves.
    pub const VALUE: &str = "value";
}

/// One pass over the tables of an operator.
pub enum Tables<'t> {
    /// Each adds what it has for a checkpoint.
    Save(Saving, &'t mut Vec<Changes>),
    /// Each takes its share of a checkpoint. It is empty until then.
    Restore(Saved<'t>),
    /// The process is over its budget, so those that are large spill.
    Relieve,
}

/// What kind of checkpoint is being taken.
#[derive(Clone, Copy)]
pub struct Saving {
    /// Whether there is no earlier one to build on.
    pub is_whole: bool,
    /// Whether the next will build on this one.
    pub has_sequel: bool,
}

impl Tables<'_> {
    /// A table that is one value. At a restore, this returns that of each part which has one.
    pub(crate) fn value<T: Serialize + DeserializeOwned>(&mut self, tag: &str, value: &T) -> Result<Vec<T>, BoxError> {
        match self {
            Self::Save(_, all) => all.push(Changes::single(tag, &state_to_bytes(value)?)),
            Self::Restore(saved) => return saved.values(tag, usize::MAX),
            Self::Relieve => {}
        }
        Ok(Vec::new())
    }

    /// Like [`value`](Self::value), for a large one that all parts share. It is only saved if it `has_changed`.
    pub(crate) fn large_value<T: Serialize + DeserializeOwned>(
        &mut self,
        tag: &str,
        value: &T,
        has_changed: &mut bool,
    ) -> Result<Option<T>, BoxError> {
        match self {
            Self::Save(saving, all) if !*has_changed && !saving.is_whole => {
                all.push(Changes { table: tag.to_owned(), is_whole: false, floor: i64::MIN, pieces: Vec::new() });
            }
            Self::Save(..) => {
                self.value(tag, value)?;
                *has_changed = false;
            }
            Self::Restore(saved) => return Ok(saved.values(tag, 1)?.pop()),
            Self::Relieve => {}
        }
        Ok(None)
    }

    /// A restore gives the least of all parts, which makes no record late that was not.
    pub(crate) fn watermark(&mut self, watermark: &mut i64) -> Outcome {
        *watermark = self.value(tag::WATERMARK, watermark)?.into_iter().min().unwrap_or(*watermark);
        Ok(())
    }
}
