//! Tells a file from another that has taken its name.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use stream_operators::BoxError;

use super::{Writing, cannot_write, if_there};

/// Which file it is, whatever it holds. The time is needed since a deleted file's inode is soon used again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, created: metadata.created().ok().filter(|time| *time >= SystemTime::UNIX_EPOCH) }
    }

    /// Fails unless `path` still leads to this file, with any given length. Writes to a deleted file would succeed.
    pub fn check(self, path: &Path, length: Option<u64>) -> Result<(), BoxError> {
        let change = match if_there(path.metadata()).writing(path)? {
            None => "it was deleted or moved",
            Some(found) if Self::of(&found) != self => "another file has taken its place",
            Some(found) if length.is_some_and(|length| length != found.len()) => "something else has changed it",
            Some(_) => return Ok(()),
        };
        Err(cannot_write(path, format!("{change} while this job was writing; leave it alone until the job has ended")))
    }
}
