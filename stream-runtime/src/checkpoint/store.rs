//! A job's folder of checkpoints. A checkpoint is written under another name and published by renaming it.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::contents::{About, Checkpoint, States};
use super::files::{self, StateFile, at};
use crate::JobError;
use crate::environment::FileSystem;

const PUBLISHED: &str = "checkpoint-";
const UNPUBLISHED: &str = ".pending";
/// In the last checkpoint of a job, says that its sinks have committed.
const COMMITTED: &str = "committed";

pub(crate) struct Store {
    storage: Arc<dyn FileSystem>,
    dir: PathBuf,
    keep: usize,
    /// Held until the job ends. The system lets go of it when the process dies.
    _lock: Box<dyn Send + Sync>,
}

/// A checkpoint or savepoint that is being written.
pub(crate) struct Pending {
    pub(crate) folder: PathBuf,
    target: PathBuf,
    storage: Arc<dyn FileSystem>,
}

impl Store {
    pub(crate) fn open(storage: Arc<dyn FileSystem>, dir: &Path, keep: usize) -> Result<Self, JobError> {
        let unusable = |problem| JobError::checkpoint(format!("cannot use the checkpoint folder: {problem}"));
        let path = dir.join("lock");
        create_for_good(&*storage, dir).map_err(unusable)?;
        match storage.lock(&path) {
            Ok(lock) => Ok(Self { storage, dir: dir.to_owned(), keep, _lock: lock }),
            Err(error) if error.kind() != ErrorKind::WouldBlock => at(&path, Err(error)).map_err(unusable),
            Err(_) => Err(JobError::checkpoint(format!(
                "another running job is using the checkpoint folder {}; stop it, or give this one a folder of its own",
                dir.display()
            ))),
        }
    }

    /// The numbers of the published checkpoints, in order.
    fn numbers(&self) -> Result<Vec<u64>, String> {
        let names = at(&self.dir, self.storage.list(&self.dir))?;
        let mut numbers: Vec<_> = names.iter().filter_map(|name| name.strip_prefix(PUBLISHED)?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn path_of(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{PUBLISHED}{number}"))
    }

    /// The published checkpoints, latest first.
    fn published(&self) -> Result<Vec<PathBuf>, JobError> {
        Ok(self.numbers().map_err(JobError::checkpoint)?.into_iter().rev().map(|it| self.path_of(it)).collect())
    }

    pub(crate) fn latest(&self) -> Result<Option<Checkpoint>, JobError> {
        let published = self.published()?;
        let Some(path) = published.first() else { return Ok(None) };
        let way_out = match published.get(1) {
            Some(older) => format!("to go on from the one before, use `--restore {}`", older.display()),
            None => format!("there is no older one for `--restore`; to start over, delete {}", self.dir.display()),
        };
        let refuse = |problem| JobError::Restore { path: path.clone(), problem: format!("{problem}; {way_out}") };
        // A run may have died between publishing it and syncing that, and sinks are about to commit on it.
        sync_folder(&*self.storage, &self.dir).map_err(JobError::checkpoint)?;
        files::read(&*self.storage, path).map(Some).map_err(refuse)
    }

    /// Whether the latest checkpoint belongs to runs that began with `--restore origin`. If it is too damaged to say,
    /// it may, and only naming an older checkpoint of this folder gets past it.
    pub(crate) fn continues(&self, origin: &Path) -> Result<bool, JobError> {
        let published = self.published()?;
        let is_origin = |path: &PathBuf| self.storage.is_same(path, origin);
        Ok(match published.first().map(|path| files::read_about(&*self.storage, path)) {
            Some(Ok(about)) => about.restored_from.is_some_and(|earlier| self.is_named_again(&earlier, origin)),
            Some(Err(_)) => !published.iter().any(is_origin),
            None => false,
        })
    }

    /// Whether `named` is the checkpoint that was at the absolute path `earlier`, though the job's folder may have been
    /// moved or copied since.
    fn is_named_again(&self, earlier: &Path, named: &Path) -> bool {
        if std::path::absolute(named).is_ok_and(|named| named == earlier) {
            return true;
        }
        let steps: PathBuf = named.components().filter(|step| *step != Component::CurDir).collect();
        let was_here = std::path::absolute(".").is_ok_and(|here| earlier.starts_with(here));
        let is_moved_or_copied = || !self.storage.exists(earlier) || files::are_alike(&*self.storage, earlier, named);
        named.is_relative() && self.dir.is_relative() && earlier.ends_with(steps) && !was_here && is_moved_or_copied()
    }

    pub(crate) fn begin(&self) -> Result<Pending, String> {
        Pending::new(self.storage.clone(), self.path_of(self.numbers()?.last().map_or(0, |last| last + 1)))
    }

    /// Writes and publishes a checkpoint in one go.
    pub(crate) fn write(&self, about: &About, states: &States) -> Result<(), String> {
        let pending = self.begin()?;
        let parts =
            states.iter().flat_map(|((owner, kind), parts)| parts.iter().map(move |part| (owner, &**kind, part)));
        let file = files::write_state(&*self.storage, &pending.folder, 0, parts)?;
        pending.publish(about, vec![file]).map(drop)
    }

    /// Deletes all but the last few checkpoints.
    pub(crate) fn prune(&self) -> Result<(), String> {
        self.numbers()?.into_iter().rev().skip(self.keep).try_for_each(|number| {
            // Renamed first, so that a crash cannot leave half a checkpoint under a published name.
            let (path, doomed) = (self.path_of(number), self.dir.join(".deleting"));
            at(&doomed, self.storage.remove_folder(&doomed))?;
            at(&path, self.storage.rename(&path, &doomed))?;
            at(&doomed, self.storage.remove_folder(&doomed))
        })
    }

    pub(crate) fn mark_committed(storage: &dyn FileSystem, checkpoint: &Path) -> Result<(), String> {
        at(checkpoint, storage.write(&checkpoint.join(COMMITTED), &[]))
    }

    pub(crate) fn is_committed(storage: &dyn FileSystem, checkpoint: &Path) -> bool {
        storage.exists(&checkpoint.join(COMMITTED))
    }
}

fn sync_folder(storage: &dyn FileSystem, folder: &Path) -> Result<(), String> {
    at(folder, storage.sync_folder(folder))
}

/// Makes a folder so that a power cut cannot take it away, with all that is later published in it.
fn create_for_good(storage: &dyn FileSystem, folder: &Path) -> Result<(), String> {
    let path = at(folder, std::path::absolute(folder))?;
    at(folder, storage.create_folder(folder))?;
    for above in path.ancestors().skip(1) {
        match storage.sync_folder(above) {
            // Not ours to read, or on a file system that has nothing to sync, and so not one that we have made.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => break,
            synced => at(above, synced)?,
        }
    }
    Ok(())
}

impl Pending {
    /// Starts one that is to be published at `target`, clearing away any half-written one.
    pub(crate) fn new(storage: Arc<dyn FileSystem>, target: PathBuf) -> Result<Self, String> {
        if storage.exists(&target) {
            return Err(format!("{} already exists; give a new path", target.display()));
        }
        let name = target.file_name().ok_or_else(|| format!("{} does not name a new folder", target.display()))?;
        let folder = target.with_file_name(format!(".{}{UNPUBLISHED}", name.display()));
        let folder = at(&target, std::path::absolute(folder))?;
        if let Some(parent) = folder.parent().filter(|parent| !storage.exists(parent)) {
            create_for_good(&*storage, parent)?;
        }
        at(&folder, storage.remove_folder(&folder).and_then(|()| storage.create_folder(&folder)))?;
        Ok(Self { folder, target, storage })
    }

    pub(crate) fn publish(self, about: &About, files: Vec<StateFile>) -> Result<PathBuf, String> {
        files::write_manifest(&*self.storage, &self.folder, about, files)?;
        self.rename()
    }

    pub(crate) fn publish_copy_of(self, checkpoint: &Path) -> Result<PathBuf, String> {
        files::copy(&*self.storage, checkpoint, &self.folder)?;
        self.rename()
    }

    fn rename(self) -> Result<PathBuf, String> {
        sync_folder(&*self.storage, &self.folder)?;
        at(&self.target, self.storage.rename(&self.folder, &self.target))?;
        self.folder.parent().map_or(Ok(()), |parent| sync_folder(&*self.storage, parent))?;
        Ok(self.target.clone())
    }
}

/// Frees the space of one that failed. What cannot be removed now is removed by the next of its name.
impl Drop for Pending {
    fn drop(&mut self) {
        let _ = self.storage.remove_folder(&self.folder);
    }
}
