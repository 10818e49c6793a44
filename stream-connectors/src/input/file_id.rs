//! Which file it is, whatever its name.

use std::fs::Metadata;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The device, the inode and the time of birth, which is needed since a deleted file's inode is soon used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId(u64, u64, Option<u64>);

impl FileId {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata, _path: &Path) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(metadata.dev(), metadata.ino(), metadata.created().ok().map(nanoseconds))
    }

    /// The standard library has no file numbers here, so a renamed file is found by its content.
    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata, path: &Path) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self(0, crc32fast::hash(path.as_os_str().as_encoded_bytes()).into(), metadata.created().ok().map(nanoseconds))
    }

    pub fn inode(self) -> u64 {
        self.1
    }

    /// In nanoseconds since the epoch.
    pub fn created(self) -> Option<u64> {
        self.2
    }
}

pub(super) fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(u64::MAX))
}
