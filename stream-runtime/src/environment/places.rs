//! Sends each path to the storage that it names.

use std::io;
use std::ops::Range;
use std::path::Path;

use stream_operators::is_url;

use super::storage::Storage;

/// Buckets for URLs, of which a job takes only `s3://`, and folders for the rest.
pub(super) struct Places<F> {
    folders: F,
    #[cfg(feature = "s3")]
    buckets: super::buckets::Buckets,
}

impl<F: Storage> Places<F> {
    pub(super) fn new(folders: F) -> Self {
        Self {
            folders,
            #[cfg(feature = "s3")]
            buckets: Default::default(),
        }
    }

    fn of(&self, path: &Path) -> io::Result<&dyn Storage> {
        if !is_url(path) {
            return Ok(&self.folders);
        }
        #[cfg(feature = "s3")]
        return Ok(&self.buckets);
        #[cfg(not(feature = "s3"))]
        Err(io::Error::other(
            "this program was built without S3; turn on the feature `s3` of stream-dsl, or give a folder",
        ))
    }
}

impl<F: Storage> Storage for Places<F> {
    fn check(&self, folder: &Path) -> io::Result<()> {
        self.of(folder)?.check(folder)
    }

    fn put(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.of(file)?.put(file, bytes)
    }

    fn put_if_absent(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.of(file)?.put_if_absent(file, bytes)
    }

    fn get(&self, file: &Path, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        self.of(file)?.get(file, range)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.of(folder)?.list(folder)
    }

    fn delete(&self, folder: &Path, names: &[String]) -> io::Result<()> {
        self.of(folder)?.delete(folder, names)
    }
}
