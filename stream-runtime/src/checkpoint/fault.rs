//! Why a file of a checkpoint cannot be read.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{} {problem}", file.display())]
pub(super) struct Fault {
    pub(super) file: PathBuf,
    pub(super) cause: Cause,
    problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Missing,
    Damaged,
    /// The file may be sound, but this job will never read it.
    Refused,
    /// Trying again may help.
    Passing,
}

impl Fault {
    pub(super) fn new(file: &Path, cause: Cause, problem: String) -> Self {
        Self { file: file.to_owned(), cause, problem }
    }

    pub(super) fn missing(file: &Path) -> Self {
        Self::new(file, Cause::Missing, "is missing".to_owned())
    }

    pub(super) fn damaged(file: &Path, how: impl Display) -> Self {
        Self::new(file, Cause::Damaged, format!("is damaged: {how}"))
    }

    pub(super) fn of_storage(file: &Path, error: &io::Error) -> Self {
        use ErrorKind::{InvalidInput, IsADirectory, NotADirectory, NotFound, PermissionDenied, Unsupported};
        let cause = match error.kind() {
            NotFound => return Self::missing(file),
            InvalidInput | IsADirectory | NotADirectory | PermissionDenied | Unsupported => Cause::Refused,
            _ => Cause::Passing,
        };
        Self::new(file, cause, format!("cannot be read: {error}"))
    }

    pub(super) fn check(file: &Path, bytes: &[u8], crc32: u32) -> Result<(), Self> {
        if crc32fast::hash(bytes) == crc32 { Ok(()) } else { Err(Self::damaged(file, "its checksum does not match")) }
    }
}
