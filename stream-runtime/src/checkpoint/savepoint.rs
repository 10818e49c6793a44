//! Savepoints, which have their segments inside.

use std::path::{Path, PathBuf};

use super::contents::{About, RunStatus, States};
use super::draft::{Contribution, Draft};
use super::listing::Listing;
use super::manifest;
use super::names::{MANIFEST, SEGMENTS, Target, is_segment};
use super::open::Checkpoint;
use super::packer::Packer;
use super::paths::{above, absolute, at, is_url};
use super::segments::Segments;
use crate::JobError;
use crate::environment::{Environment, Storage, UNFINISHED};

/// How often a copy starts again because a running job has deleted what it was reading.
const RETRIES: usize = 20;

/// It makes nothing yet, since an empty folder would block the path.
pub(crate) fn begin(storage: &dyn Storage, path: &Path) -> Result<Draft, String> {
    let target = Target { folder: absolute(&path.join(SEGMENTS)), attempt: 0, number: 0 };
    let draft = Draft { path: path.to_owned(), target };
    let is_taken = !is_url(path) && path.exists() || !at(path, storage.list(path))?.is_empty();
    if is_taken && !is_interrupted(storage, &draft) {
        return Err(format!("{} already exists; give a new path", path.display()));
    }
    if path.file_name().is_none() {
        return Err(format!("{} does not name a new folder", path.display()));
    }
    if is_taken {
        at(path, draft.delete_segments(storage))?;
    }
    Ok(draft)
}

/// Whether its folder holds what a savepoint writes before its manifest, and nothing else.
fn is_interrupted(storage: &dyn Storage, draft: &Draft) -> bool {
    let (Ok(names), Ok(segments)) = (storage.list(&draft.path), storage.list(&draft.target.folder)) else {
        return false;
    };
    let unfinished = format!(".{UNFINISHED}");
    let is_own = |name: &str| name.starts_with(&draft.target.prefix()) && is_segment(name);
    !names.is_empty()
        && names.iter().all(|name| name == SEGMENTS || name.strip_suffix(&unfinished) == Some(MANIFEST))
        && segments.iter().all(|name| is_own(name.strip_suffix(&unfinished).unwrap_or(name)))
}

/// Returns how many bytes it has.
pub(crate) fn publish(
    storage: &dyn Storage,
    draft: &Draft,
    about: &About,
    written: Result<Contribution, String>,
) -> Result<u64, String> {
    let published = written.and_then(|mut all| Ok(all.bytes + complete(storage, draft, about, &all.take_states())?));
    published.inspect_err(|_| discard(storage, draft))
}

/// Makes a savepoint of the latest checkpoint in a folder, and says which that was. It changes nothing in the folder,
/// so its job may be running.
pub fn save_latest_checkpoint(dir: &Path, to: &Path) -> Result<PathBuf, JobError> {
    let copy_latest = || {
        [dir, to].into_iter().try_for_each(stream_graph_core::check_checkpoint_place)?;
        let environment = Environment::real();
        let storage = &*environment.storage;
        let find_latest = || {
            let latest = Listing::new(storage, dir, at(dir, storage.list(dir))?)?.latest();
            latest.ok_or_else(|| format!("{} has no checkpoint; name the job's own `--checkpoint-dir`", dir.display()))
        };
        let mut latest = find_latest()?;
        // It could not be restored once the job has written to its outputs.
        if manifest::read_about(storage, &latest).is_ok_and(|about| about.progress == RunStatus::Starting) {
            return Err(format!("the job in {} has saved no state yet; wait for its first checkpoint", dir.display()));
        }
        // A path that is taken is no reason to try again.
        begin(storage, to)?;
        for _ in 0..RETRIES {
            let Err(problem) = copy(&environment, &latest, to) else { return Ok(latest) };
            let newer = find_latest()?;
            if newer == latest {
                return Err(problem);
            }
            latest = newer;
        }
        let problem = copy(&environment, &latest, to).err();
        problem.map_or(Ok(latest), |problem| {
            Err(format!("{problem}; if the job deletes checkpoints faster than one can be copied, stop it first"))
        })
    };
    copy_latest().map_err(|problem: String| JobError::savepoint(problem))
}

/// Makes a savepoint of a checkpoint.
pub(crate) fn copy(environment: &Environment, checkpoint: &Path, to: &Path) -> Result<(), String> {
    let Checkpoint { about, mut states, segments, .. } =
        Checkpoint::open(environment, checkpoint).map_err(|error| error.to_string())?;
    let storage = &*environment.storage;
    let draft = begin(storage, to)?;
    let mut packer = Packer::new(environment, Some(&draft.target.folder), draft.target.prefix_of_process(0));
    let copied = copy_extents(&segments, &mut states, &mut packer).and_then(|()| packer.finish());
    copied.and_then(|()| complete(storage, &draft, &about, &states)).map(drop).inspect_err(|_| discard(storage, &draft))
}

/// Has `states` point to the copies.
pub(super) fn copy_extents(from: &Segments, states: &mut States, to: &mut Packer<'_>) -> Result<(), String> {
    for extent in states.values_mut().flat_map(|state| state.extents_mut()) {
        *extent = to.place(extent.clone(), from.whole(extent).map_err(|fault| fault.to_string())?)?;
    }
    Ok(())
}

fn complete(storage: &dyn Storage, draft: &Draft, about: &About, states: &States) -> Result<u64, String> {
    draft.check_segments(storage, states)?;
    at(&draft.path, storage.check(&draft.path))?;
    manifest::write(storage, &draft.path, about, states, true)
}

/// Frees the path for another try, as far as storage lets it.
fn discard(storage: &dyn Storage, draft: &Draft) {
    let emptied = storage.delete(&draft.path, &[MANIFEST.to_owned()]).and_then(|()| draft.delete_segments(storage));
    // A bucket has no folders, and an object of the same name is somebody else's.
    if emptied.is_err() || is_url(&draft.path) {
        return;
    }
    let name = Vec::from_iter(draft.path.file_name().map(|name| name.to_string_lossy().into_owned()));
    let _ = storage
        .delete(&draft.path, &[SEGMENTS.to_owned()])
        .and_then(|()| storage.list(&draft.path))
        .and_then(|left| if left.is_empty() { storage.delete(&above(&draft.path), &name) } else { Ok(()) });
}
