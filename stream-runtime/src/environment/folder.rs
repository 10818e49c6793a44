//! Storage in a file system, with the syncs that let it outlive a power cut.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, absolute};
use std::sync::Arc;

use super::file_system::FileSystem;
use super::storage::Storage;

/// A file has this at the end of its name until it is whole. A crash may leave such a file behind.
pub(crate) const UNFINISHED: &str = "tmp";

pub(crate) struct Folders(pub(crate) Arc<dyn FileSystem>);

impl Folders {
    /// Syncs so many of the folders above this one.
    fn sync_above(&self, folder: &Path, levels: usize) -> io::Result<()> {
        for above in folder.ancestors().skip(1).take(levels) {
            match self.0.sync_folder(above) {
                // Not ours to read, or on a file system that has nothing to sync, and so not one that we have made.
                Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => break,
                synced => synced?,
            }
        }
        Ok(())
    }

    /// Makes the folder of a file, lets `make` make the file, and syncs the names of both.
    fn add(&self, file: &Path, make: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let file = absolute(file)?;
        let folder = file.parent().ok_or(ErrorKind::InvalidInput)?;
        let missing = folder.ancestors().take_while(|folder| !self.0.exists(folder)).count();
        if missing > 0 {
            self.0.create_folder(folder)?;
        }
        make()?;
        self.0.sync_folder(folder)?;
        // Even a folder that was there may come from a call that did not get this far.
        self.sync_above(folder, missing.max(1))
    }
}

impl Storage for Folders {
    fn check(&self, folder: &Path) -> io::Result<()> {
        self.0.create_folder(folder).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => io::Error::new(ErrorKind::NotADirectory, "it is not a folder"),
            _ => error,
        })?;
        self.sync_above(&absolute(folder)?, usize::MAX)
    }

    fn put(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        let draft = file.with_added_extension(UNFINISHED);
        self.add(file, || self.0.write(&draft, &bytes, true).and_then(|()| self.0.rename(&draft, file)))
    }

    fn put_if_absent(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.add(file, || self.0.write(file, &bytes, false))
    }

    fn get(&self, file: &Path, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        self.0.read(file, range.unwrap_or(0..u64::MAX))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        match self.0.list(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed,
        }
    }

    fn delete(&self, folder: &Path, names: &[String]) -> io::Result<()> {
        if names.is_empty() || !self.0.exists(folder) {
            return Ok(());
        }
        names.iter().try_for_each(|name| self.0.remove(&folder.join(name)))?;
        self.0.sync_folder(folder)
    }
}
