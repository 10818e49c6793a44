//! What a folder of parts says about itself: whose it is, and which checkpoints it still fits.
//!
//! The parts cannot tell, since their reader may take them away.

use std::fs::{File, TryLockError};
use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_operators::BoxError;

use super::cannot_write;
use super::store::Store;

pub(super) const LEDGER_FILE: &str = ".attempt";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// Drawn when the job starts from nothing, and kept in its promises. It is 0 for a job that 0.1.0 started.
    pub owner: u64,
    /// The latest attempt; 0 before the first.
    pub attempt: u64,
    /// The owner's first attempt.
    pub first_attempt: u64,
    /// Whether the parts of earlier attempts are to make way for the owner's.
    pub replaces: bool,
    /// Whether the folders below it that have `=` in their names are the owner's too.
    #[serde(default)]
    pub has_partitions: bool,
    /// In rising order.
    cuts: Vec<Cut>,
}

/// How far a job's output had come: an attempt, how many parts all its subtasks had closed, and what the open ones held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Extent {
    pub attempt: u64,
    pub parts: u64,
    #[serde(default)]
    pub open_bytes: u64,
}

/// The attempt `by` began by removing all that came after `to`.
#[derive(Debug, Serialize, Deserialize)]
struct Cut {
    to: Extent,
    by: u64,
}

impl Ledger {
    pub fn read(store: &dyn Store, folder: &Path) -> Result<Self, BoxError> {
        let path = folder.join(LEDGER_FILE);
        let Some(bytes) = store.read_note(&path)? else { return Ok(Self::default()) };
        let text = String::from_utf8_lossy(&bytes);
        // 0.1.0 kept only the number.
        let ledger = match text.trim().parse() {
            Ok(attempt) => Some(Self { attempt, ..Self::default() }),
            Err(_) => serde_json::from_str(&text).ok(),
        };
        ledger.filter(|ledger| ledger.attempt <= u32::MAX.into()).ok_or_else(|| {
            cannot_write(
                &path,
                "it is damaged; put it back, or start over with a new folder and a new checkpoint folder",
            )
        })
    }

    pub fn write(&self, store: &dyn Store, folder: &Path) -> Result<(), BoxError> {
        store.write_note(&folder.join(LEDGER_FILE), (serde_json::to_string(self)? + "\n").as_bytes())
    }

    /// The ledger of a job that takes the folder over, and has found parts of attempts up to `found`.
    pub fn for_new_owner(self, owner: u64, found: u64, replaces: bool) -> Self {
        let (attempt, has_partitions) = (self.attempt.max(found), self.has_partitions && replaces);
        Self { owner, attempt, first_attempt: attempt + 1, replaces, has_partitions, cuts: Vec::new() }
    }

    pub fn begin_attempt(&mut self, from: Extent) {
        self.attempt += 1;
        self.cuts.retain(|cut| cut.to < from);
        self.cuts.push(Cut { to: from, by: self.attempt });
    }

    /// Whether a run has gone on from just there, and so has published the parts that were open as they were then.
    pub fn was_cut_to(&self, extent: Extent) -> bool {
        self.cuts.iter().any(|cut| cut.to == extent)
    }

    /// Whether no part within `extent` has been removed by a restore.
    pub fn still_has(&self, extent: Extent) -> bool {
        !self.cuts.iter().any(|cut| extent.attempt < cut.by && extent > cut.to)
    }
}

/// Shows other jobs that a writer is at work in a folder. Where folders cannot be locked, the ledger alone stops the
/// earlier of two jobs.
pub(super) struct InUse(File);

impl InUse {
    pub fn show(folder: &Path) -> Option<Self> {
        File::open(folder).ok().filter(|open| open.lock_shared().is_ok()).map(Self)
    }

    pub fn refuse(folder: &Path) -> Result<(), BoxError> {
        match File::open(folder).map(Self).map(|open| open.0.try_lock()) {
            Ok(Err(TryLockError::WouldBlock)) => {
                Err(cannot_write(folder, "another running job is writing parts there; stop it, or name another folder"))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for InUse {
    /// Closing would not free the lock while a child process that is being started shares it.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
