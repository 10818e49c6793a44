//! Savepoints, which have their segments inside.

use std::path::Path;

use super::contents::{About, States};
use super::draft::{Contribution, Draft};
use super::manifest;
use super::names::{MANIFEST, SEGMENTS, Target};
use super::open::Checkpoint;
use super::packer::Packer;
use super::paths::{above, absolute, at, is_url};
use super::segments::Segments;
use crate::environment::{Environment, Storage};

pub(crate) fn begin(storage: &dyn Storage, path: &Path) -> Result<Draft, String> {
    if !is_url(path) && path.exists() || !at(path, storage.list(path))?.is_empty() {
        return Err(format!("{} already exists; give a new path", path.display()));
    }
    if path.file_name().is_none() {
        return Err(format!("{} does not name a new folder", path.display()));
    }
    at(path, storage.check(path))?;
    Ok(Draft {
        path: path.to_owned(),
        target: Target { folder: absolute(&path.join(SEGMENTS)), attempt: 0, number: 0 },
    })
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
    manifest::write(storage, &draft.path, about, states, true)
}

/// Frees the path for another try, as far as storage lets it.
fn discard(storage: &dyn Storage, draft: &Draft) {
    let name = Vec::from_iter(draft.path.file_name().map(|name| name.to_string_lossy().into_owned()));
    let _ = storage
        .delete(&draft.path, &[MANIFEST.to_owned()])
        .and_then(|()| draft.delete_segments(storage))
        .and_then(|()| storage.delete(&draft.path, &[SEGMENTS.to_owned()]))
        .and_then(|()| storage.list(&draft.path))
        .and_then(|left| if left.is_empty() { storage.delete(&above(&draft.path), &name) } else { Ok(()) });
}
