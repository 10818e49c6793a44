//! What a job takes from the world: time, chance and storage. A test or a simulation gives it others.

#[cfg(feature = "s3")]
mod buckets;
mod clock;
mod file_system;
mod folder;
mod limits;
#[cfg(not(feature = "disk-state"))]
mod no_spill;
mod places;
#[cfg(feature = "disk-state")]
mod spill;
mod storage;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use stream_operators::state::Budget;

pub(crate) use clock::{Clock, ManualClock, SystemClock};
use file_system::Disk;
#[cfg(feature = "simulation")]
pub(crate) use file_system::FileSystem;
pub(crate) use folder::{Folders, UNFINISHED};
pub(crate) use limits::{Limits, Sizes};
#[cfg(not(feature = "disk-state"))]
pub(crate) use no_spill::budget;
use places::Places;
#[cfg(feature = "disk-state")]
pub(crate) use spill::budget;
pub(crate) use storage::Storage;

#[derive(Clone)]
pub(crate) struct Environment {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) storage: Arc<dyn Storage>,
    /// Where every random choice starts.
    pub(crate) seed: u64,
    pub(crate) limits: Limits,
    /// Without one, all state stays in memory.
    pub(crate) budget: Option<Arc<Budget>>,
}

impl Environment {
    pub(crate) fn real() -> Self {
        let (clock, storage) = (Arc::new(SystemClock::new()), Arc::new(Places::new(Folders(Arc::new(Disk)))));
        // Not from `fastrand`, which the program may have seeded: this tells its claims from those of another run.
        let seed = RandomState::new().hash_one(());
        Self { clock, storage, seed, limits: Limits::of_this_machine(), budget: None }
    }
}
