//! A job's folder of checkpoints, which an older job may still be using.
//!
//! - A checkpoint is published by putting its manifest. Sinks commit only if the claim still holds after that, so a
//!   newer attempt, which lists the folder after its own claim, sees every checkpoint that was committed on.
//! - Its number is marked as pending first, and the claim is checked between that and the manifest. A newer attempt
//!   goes on above all marks, so no two attempts publish one number.
//! - A fenced attempt's manifest may still arrive. Whoever finds its mark publishes a higher one before touching any
//!   output, so that it is never the latest.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stream_operators::state::Changes;

use super::claim::Claim;
use super::contents::{About, State, States, segments_of};
use super::draft::{Contribution, Draft, Merges};
use super::listing::Listing;
use super::manifest;
use super::names::{CHECKPOINT, COMMITTED, MANIFEST, PENDING, SEGMENTS, Target};
use super::open::Checkpoint;
use super::owners::Owner;
use super::packer::Packer;
use super::paths::{absolute, at, is_same};
use super::prune::{Found, Pruner};
use super::savepoint::copy_extents;
use super::segments::Segments;
use crate::environment::{Environment, Storage};
use crate::{JobError, lock};

pub(crate) struct CheckpointStore {
    environment: Environment,
    dir: PathBuf,
    keep: usize,
    claim: Claim,
    next_number: Mutex<u64>,
    pruner: Mutex<Pruner>,
    /// Whether the last checkpoint failed. The next is then whole, and needs no merge.
    has_failed: AtomicBool,
}

/// A checkpoint on which sinks may commit.
pub(crate) struct Publication {
    pub(crate) bytes: u64,
    number: u64,
    merges: Merges,
}

impl CheckpointStore {
    /// Fences nobody yet.
    pub(crate) fn open(environment: &Environment, dir: &Path, keep: usize) -> Result<Self, JobError> {
        Self::check_folder(&*environment.storage, dir)?;
        Ok(Self {
            environment: environment.clone(),
            dir: dir.to_owned(),
            keep,
            claim: Claim::new(environment, dir),
            next_number: Mutex::new(0),
            pruner: Mutex::new(Pruner::new(environment.storage.clone(), dir)),
            has_failed: AtomicBool::new(false),
        })
    }

    pub(crate) fn check_folder(storage: &dyn Storage, dir: &Path) -> Result<(), JobError> {
        at(dir, storage.check(dir)).map_err(unusable)
    }

    fn storage(&self) -> &dyn Storage {
        &*self.environment.storage
    }

    /// The error that ends the job for good, if it has found that another has taken the folder.
    pub(crate) fn fencing(&self) -> Option<JobError> {
        self.claim.fencing().map(JobError::checkpoint)
    }

    fn listing(&self, names: Result<Vec<String>, String>) -> Result<Listing, JobError> {
        let listing = names.and_then(|names| Listing::new(self.storage(), &self.dir, names));
        listing.map_err(|problem| self.fencing().unwrap_or_else(|| unusable(problem)))
    }

    /// Changes nothing. Another job may still be publishing.
    pub(crate) fn look(&self) -> Result<Listing, JobError> {
        let listing = self.listing(self.claim.look())?;
        // Its segments would pass for what a crash has left.
        if listing.names.iter().any(|name| name == MANIFEST) {
            return Err(JobError::setup(format!(
                "{0} is a savepoint or one checkpoint, and not a folder of checkpoints; to start from it, use \
                 `--restore {0}`, and give `--checkpoint-dir` another folder",
                self.dir.display()
            )));
        }
        Ok(listing)
    }

    /// Fences every older attempt.
    pub(crate) fn take_over(&self) -> Result<Listing, JobError> {
        let listing = self.listing(self.claim.make())?;
        let after = |numbers: &[u64]| numbers.last().map_or(0, |last| last + 1);
        let next = after(&listing.published).max(after(&listing.pending));
        *lock(&self.next_number) = next;
        self.has_failed.store(false, Relaxed);
        lock(&self.pruner).begin_attempt(after(&listing.published)..next);
        Ok(listing)
    }

    pub(crate) fn begin(&self) -> Result<Draft, String> {
        self.claim.check()?;
        if self.has_failed.load(Relaxed) {
            // The checkpoint may fit all the same.
            let _ = self.sweep();
        }
        let number = {
            let mut next = lock(&self.next_number);
            *next += 1;
            *next - 1
        };
        let mark = self.dir.join(PENDING.name(number));
        match self.storage().put_if_absent(&mark, Vec::new()) {
            // Its own, or that of a fenced attempt which will not get past its next check.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => at(&mark, made)?,
        }
        let target = Target { folder: absolute(&self.dir.join(SEGMENTS)), attempt: self.claim.number(), number };
        Ok(Draft { path: self.dir.join(CHECKPOINT.name(number)), target })
    }

    pub(crate) fn publish(
        &self,
        draft: &Draft,
        about: &About,
        written: Result<Contribution, String>,
    ) -> Result<Publication, String> {
        self.has_failed.store(true, Relaxed);
        let mut all = written.inspect_err(|_| self.discard(draft))?;
        let bytes = all.bytes + self.complete(draft, about, &all.take_states())?;
        self.has_failed.store(false, Relaxed);
        Ok(Publication { bytes, number: draft.target.number, merges: all.merges })
    }

    fn complete(&self, draft: &Draft, about: &About, states: &States) -> Result<u64, String> {
        let checked = self.claim.check().and_then(|_| draft.check_segments(self.storage(), states));
        checked.inspect_err(|_| self.discard(draft))?;
        // After an error from here on the manifest may be there, so its segments stay.
        lock(&self.pruner).doubt(draft.target.number, segments_of(states.values()));
        let bytes = manifest::write(self.storage(), &draft.path, about, states, false)?;
        self.claim.check()?;
        lock(&self.pruner).confirm(draft.target.number);
        Ok(bytes)
    }

    /// What it cannot delete goes before the next try.
    fn discard(&self, draft: &Draft) {
        // A newer attempt may have the same mark.
        if draft.delete_segments(self.storage()).is_ok() && self.claim.check().is_ok() {
            let _ = self.storage().delete(&self.dir, &[PENDING.name(draft.target.number)]);
        }
    }

    /// Publishes `states`, and a value for each of `singles`, so that they need nothing outside this folder.
    pub(crate) fn write(
        &self,
        about: &About,
        (mut states, segments): (States, &Segments),
        singles: Vec<((Owner, String), Changes)>,
    ) -> Result<Checkpoint, JobError> {
        let write = || {
            let draft = self.begin()?;
            let Target { folder, .. } = &draft.target;
            let mut packer = Packer::new(&self.environment, Some(folder), draft.target.prefix_of_process(0));
            let write_segments = || {
                if !segments.in_memory.is_empty() || !is_same(&segments.folder, folder) {
                    copy_extents(segments, &mut states, &mut packer)?;
                }
                for (key, table) in singles {
                    states.insert(key, State { has_groups: true, parts: vec![vec![packer.write_table(table)?]] });
                }
                packer.finish()
            };
            write_segments().inspect_err(|_| self.discard(&draft))?;
            self.complete(&draft, about, &states)?;
            let segments = Segments::new(&self.environment, draft.path.clone(), folder.clone());
            Ok(Checkpoint { path: draft.path, about: about.clone(), states, segments })
        };
        write().map_err(|problem: String| {
            let failure = self.fencing().or_else(|| segments.failure());
            failure.unwrap_or_else(|| JobError::checkpoint(format!("cannot write a checkpoint: {problem}")))
        })
    }

    /// Publishes a checkpoint once more, above every number that an older attempt may have used, and says where.
    pub(crate) fn repeat(&self, checkpoint: &Path) -> Result<PathBuf, JobError> {
        let Checkpoint { about, states, segments, .. } = Checkpoint::open(&self.environment, checkpoint)?;
        self.write(&about, (states, &segments), Vec::new()).map(|copy| copy.path)
    }

    /// Deletes all but the last few checkpoints, and whatever those do not need.
    pub(crate) fn prune(&self, publication: &Publication) -> Result<(), String> {
        let found = self.find_all()?;
        lock(&self.pruner).prune(found, publication.number, self.keep, &publication.merges)
    }

    /// Deletes what earlier attempts and failed checkpoints have left, since it may fill the space that the next
    /// checkpoint needs.
    pub(crate) fn sweep(&self) -> Result<(), String> {
        let found = self.find_all()?;
        let Some(newest) = lock(&self.next_number).checked_sub(1) else { return Ok(()) };
        lock(&self.pruner).sweep(found, newest)
    }

    fn find_all(&self) -> Result<Found, String> {
        let folder = self.dir.join(SEGMENTS);
        // Before the claim is checked, so that none is a newer attempt's.
        let segments = at(&folder, self.storage().list(&folder))?;
        Ok(Found { segments, listing: Listing::new(self.storage(), &self.dir, self.claim.check()?)? })
    }

    pub(crate) fn mark_committed(storage: &dyn Storage, checkpoint: &Path) -> Result<(), String> {
        at(checkpoint, storage.put(&checkpoint.join(COMMITTED), Vec::new()))
    }

    pub(crate) fn is_committed(storage: &dyn Storage, checkpoint: &Path) -> Result<bool, JobError> {
        Ok(at(checkpoint, storage.list(checkpoint)).map_err(unusable)?.iter().any(|name| name == COMMITTED))
    }
}

fn unusable(problem: String) -> JobError {
    JobError::checkpoint(format!("cannot use the checkpoint folder: {problem}"))
}
