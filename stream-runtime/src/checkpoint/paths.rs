//! Paths that may be URLs, which the file system must not be asked about.

use std::io;
use std::path::{Path, PathBuf};

pub(super) use stream_operators::is_url;

/// The path as another process, or a later run, would have to name it.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    if is_url(path) { path.to_owned() } else { std::path::absolute(path).unwrap_or_else(|_| path.to_owned()) }
}

fn real(path: &Path) -> PathBuf {
    if is_url(path) { path.to_owned() } else { path.canonicalize().unwrap_or_else(|_| absolute(path)) }
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    real(one) == real(other)
}

/// The folder that holds this one, which may be named as `.` or through a link.
pub(super) fn above(folder: &Path) -> PathBuf {
    let is_plain = is_url(folder) || folder.file_name().is_some() && !folder.components().as_path().is_symlink();
    let folder = if is_plain { folder.to_owned() } else { real(folder) };
    folder.parent().filter(|above| !above.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
}

/// Names the file in an I/O error.
pub(super) fn at<T>(path: &Path, result: io::Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{}: {error}", path.display()))
}
