//! What a job takes from the world: time, chance and storage. A test or a simulation gives it others.

mod clock;
mod file_system;
mod limits;
#[expect(dead_code, reason = "format 3 is about to use it")]
mod storage;

use std::sync::Arc;

pub(crate) use clock::{Clock, ManualClock, SystemClock};
pub(crate) use file_system::{Disk, FileSystem};
pub(crate) use limits::Limits;

#[derive(Clone)]
pub(crate) struct Environment {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) storage: Arc<dyn FileSystem>,
    /// Where every random choice starts.
    pub(crate) seed: u64,
    pub(crate) limits: Limits,
}

impl Environment {
    pub(crate) fn real() -> Self {
        let (clock, storage) = (Arc::new(SystemClock::new()), Arc::new(Disk));
        Self { clock, storage, seed: fastrand::u64(..), limits: Limits::USUAL }
    }
}
