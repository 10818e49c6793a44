//! Finds what paths stand for, in a file system or in S3.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use stream_operators::BoxError;

use super::errors::cannot_read;
use super::listing::{Listed, MayLack, is_pattern, leads_to, list, whole_folders};
use crate::storage::{Object, Stamp, is_url, objects_at};

pub(crate) enum Found {
    Local(Box<Listed>),
    Object(Object),
}

impl Found {
    pub fn path(&self) -> &Path {
        match self {
            Self::Local(file) => &file.path,
            Self::Object(object) => &object.url,
        }
    }

    #[cfg(feature = "parquet")]
    pub fn length(&self) -> u64 {
        match self {
            Self::Local(file) => file.metadata.len(),
            Self::Object(object) => object.length,
        }
    }

    /// Whether it still has this stamp, as far as a listing shows.
    pub fn may_have(&self, stamp: Stamp) -> bool {
        match self {
            Self::Local(file) => stamp.looks_like(&file.metadata),
            Self::Object(object) => stamp.content() == Stamp::of_object(object).content(),
        }
    }
}

/// Each once: the files, and then the objects.
pub(crate) fn find(paths: &[PathBuf], may_lack: MayLack, tells_remarks: bool) -> Result<Vec<Found>, BoxError> {
    let (urls, local): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| is_url(path));
    let listing = list(&local, may_lack)?;
    if tells_remarks {
        listing.tell_remarks();
    }
    let (mut found, mut seen) =
        (Vec::from_iter(listing.files.into_iter().map(Box::new).map(Found::Local)), HashSet::new());
    for url in urls {
        let objects = objects_of(&url).map_err(|error| cannot_read(url.display(), error))?;
        // S3 has no empty folders, so one that is watched need not be there yet.
        if objects.is_empty() && may_lack == MayLack::Nothing {
            return Err(cannot_read(url.display(), "no object has this name, lies in it, or matches it as a pattern"));
        }
        // Consoles mark a folder with an empty object.
        let objects = objects.into_iter().filter(|object| object.length > 0 && seen.insert(object.url.clone()));
        found.extend(objects.map(Found::Object));
    }
    Ok(found)
}

fn objects_of(url: &Path) -> io::Result<Vec<Object>> {
    let store = objects_at(url)?;
    let is_bucket = url.components().count() <= 2;
    let named = match (!is_bucket).then(|| store.find(url)) {
        Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
        named => named.transpose()?,
    };
    if named.as_ref().is_some_and(|object| object.length > 0) {
        return Ok(Vec::from_iter(named));
    }
    let start = url.ancestors().find(|start| !is_pattern(start)).unwrap_or(url);
    if start != url {
        glob::Pattern::new(&url.to_string_lossy()).map_err(io::Error::other)?;
    }
    let (mut objects, is_meant) = (store.list(start)?, leads_to(url, start));
    objects.retain(|object| object.url.strip_prefix(start).is_ok_and(&is_meant));
    objects.extend(named);
    Ok(objects)
}

/// What a source reads, and the folders in which it reads whatever may come.
pub(crate) fn files_of(paths: &[PathBuf], is_watched: bool) -> Vec<PathBuf> {
    // `splits` reports what cannot be listed.
    let files = find(paths, MayLack::Anything, false).unwrap_or_default();
    let watched = paths.iter().filter(|_| is_watched).flat_map(|path| whole_folders(path));
    files.iter().map(|file| file.path().to_owned()).chain(watched).collect()
}
