//! Where checkpoints are kept: a folder, or a bucket.

use std::io;
use std::ops::Range;
use std::path::Path;

/// Files that are written once and whole. A path may be `s3://bucket/prefix/..`, so only `join` is safe on it.
///
/// A change is durable when its call returns, and every later call sees it. One that fails may still have been made.
pub(crate) trait Storage: Send + Sync {
    /// Called once before a job first writes under `folder`. It fails if the place is of no use.
    fn check(&self, folder: &Path) -> io::Result<()>;

    /// Makes or replaces a file, and the folders above it. Nobody sees a part of it under this name.
    fn put(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()>;

    /// Makes a file, or fails with `AlreadyExists`: of all who try one name, at most one succeeds. A call that is
    /// retried inside may find its own file. A crash may leave the file with a part of its content.
    fn put_if_absent(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()>;

    /// A file, or a range of it that is not empty. It fails with `NotFound` if there is no such file. Of a range that
    /// goes past the end it gives what there is, which may be nothing.
    fn get(&self, file: &Path, range: Option<Range<u64>>) -> io::Result<Vec<u8>>;

    /// The names of the files and folders right under `folder`, in any order. A folder that is not there has none.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Removes these files or empty folders from `folder`, in any order. They need not be there.
    fn delete(&self, folder: &Path, names: &[String]) -> io::Result<()>;
}
