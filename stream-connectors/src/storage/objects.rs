//! What is needed of a store whose files are written whole and never change.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Its calls take URLs, and fail with `NotFound` for an object that is not there.
pub(crate) trait Objects: Sync {
    fn find(&self, url: &Path) -> io::Result<Object>;

    /// All that is in a folder or below it, by name.
    fn list(&self, folder: &Path) -> io::Result<Vec<Object>>;

    /// Begins to read. It fails if another object has taken the name.
    fn fetch(&self, object: &Object, range: Range<u64>) -> Fetch;

    /// Makes or replaces an object, all at once, with what `write` writes.
    fn upload(&self, url: &Path, write: Writing<'_>) -> io::Result<()>;

    /// Makes an empty object, or fails with `AlreadyExists` if another call has.
    fn claim(&self, url: &Path) -> io::Result<()>;

    /// They need not be there.
    fn delete(&self, urls: &[PathBuf]) -> io::Result<()>;
}

pub(crate) type Writing<'a> = &'a mut dyn FnMut(&mut (dyn Write + Send)) -> io::Result<()>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "s3"), allow(dead_code))]
pub(crate) struct Object {
    pub url: PathBuf,
    pub length: u64,
    /// It changes with the content.
    pub version: String,
}

type Fetched = io::Result<Vec<u8>>;

/// Bytes that have been asked for.
pub(crate) struct Fetch(LazyLock<Fetched, Box<dyn FnOnce() -> Fetched + Send>>);

impl Fetch {
    #[cfg_attr(not(any(feature = "s3", feature = "parquet")), allow(dead_code))]
    pub fn new(wait: impl FnOnce() -> Fetched + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(wait)))
    }

    pub fn wait(&self) -> io::Result<&[u8]> {
        self.0.as_deref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
