//! The checkpoints that a folder had at one moment.

use std::path::{Component, Path, PathBuf};

use super::fault::Cause;
use super::manifest::{Text, read_about};
use super::names::{CHECKPOINT, MANIFEST, PENDING};
use super::paths::{absolute, at, is_same, is_url};
use super::way_out::explain;
use crate::JobError;
use crate::environment::Storage;

pub(crate) struct Listing {
    dir: PathBuf,
    /// Numbers, in rising order.
    pub(super) published: Vec<u64>,
    pub(super) pending: Vec<u64>,
    pub(super) names: Vec<String>,
}

impl Listing {
    pub(super) fn new(storage: &dyn Storage, dir: &Path, names: Vec<String>) -> Result<Self, String> {
        let (mut published, pending) = (Vec::new(), PENDING.numbers_in(&names));
        for number in CHECKPOINT.numbers_in(&names) {
            let path = dir.join(CHECKPOINT.name(number));
            // One that has no manifest and is not pending has lost it, which the user must hear.
            if !pending.contains(&number) || at(&path, storage.list(&path))?.iter().any(|name| name == MANIFEST) {
                published.push(number);
            }
        }
        Ok(Self { dir: dir.to_owned(), published, pending, names })
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.published.iter().rev().map(|&number| self.dir.join(CHECKPOINT.name(number)))
    }

    pub(crate) fn latest(&self) -> Option<PathBuf> {
        self.paths().next()
    }

    /// Whether a later checkpoint may yet turn up, or a power cut may yet take the latest away.
    pub(crate) fn is_unsettled(&self) -> bool {
        !self.pending.is_empty() && self.pending.last() >= self.published.last()
    }

    /// Whether the latest checkpoint belongs to runs that began with `--restore origin`. If it is too damaged to say,
    /// it may, and only naming an older checkpoint of this folder gets past it.
    pub(crate) fn continues(&self, storage: &dyn Storage, origin: &Path) -> Result<bool, JobError> {
        let Some(latest) = self.latest() else { return Ok(false) };
        match read_about(storage, &latest) {
            Ok(about) => Ok(about.restored_from.is_some_and(|earlier| self.is_named_again(storage, &earlier, origin))),
            Err(fault) if fault.cause == Cause::Passing => Err(explain(storage, &latest, &fault)),
            Err(_) => Ok(!self.paths().any(|path| is_same(&path, origin))),
        }
    }

    /// Whether `named` is the checkpoint that was at the absolute path `earlier`, though the job's folder may have been
    /// moved or copied since.
    fn is_named_again(&self, storage: &dyn Storage, earlier: &Path, named: &Path) -> bool {
        if absolute(named) == earlier {
            return true;
        }
        if [earlier, named, &self.dir].into_iter().any(is_url) {
            return false;
        }
        let steps: PathBuf = named.components().filter(|step| *step != Component::CurDir).collect();
        let was_here = earlier.starts_with(absolute(Path::new(".")));
        // A manifest has checksums of all state.
        let are_alike = || Text::read(storage, earlier).is_ok_and(|it| Text::read(storage, named).ok() == Some(it));
        let is_moved_or_copied = || !earlier.exists() || are_alike();
        named.is_relative() && self.dir.is_relative() && earlier.ends_with(steps) && !was_here && is_moved_or_copied()
    }
}
