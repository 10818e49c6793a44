//! Whether a checkpoint's promises were made for today's output.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;
use stream_operators::{BoxError, Promise};

use super::{Writing, mismatch};
use crate::storage::is_url;

/// The way out for a job whose records no longer fit its output so far.
pub(super) const NEW_OUTPUT: &str =
    "to go on in a new output, name one and add `--drop-state` with the uid or name of this stage";

/// The path as a promise names it, which does not depend on the current folder.
pub(super) fn absolute(path: &Path) -> Result<PathBuf, BoxError> {
    if is_url(path) { Ok(path.to_owned()) } else { std::path::absolute(path).writing(path) }
}

/// Whether a promise may have been made for `path`. One made elsewhere, or by another kind of sink, must not touch it.
///
/// A relative path also fits once the job's folder has been moved or copied. The caller still checks what it holds.
pub(super) fn is_promised(path: &Path, promised: &OsStr, owner: u64) -> bool {
    let promised = Path::new(promised);
    if is_url(path) || is_url(promised) {
        return path == promised;
    }
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let steps: PathBuf = path.components().filter(|step| *step != Component::CurDir).collect();
    // Without an owner, a copy cannot be told from the output of another job.
    let has_moved = || !promised.exists() || owner != 0 && path.exists();
    resolve(path) == resolve(promised) || path.is_relative() && promised.ends_with(steps) && has_moved()
}

pub(super) fn promised_elsewhere(path: &Path, promised: &OsStr) -> BoxError {
    let advice = "name that output again, or start over with a new checkpoint folder";
    mismatch(path, format!("the checkpoint's output so far is in `{}`; {advice}", promised.display()))
}

/// Refuses to go on in another format. `promised` is empty if the promise does not say.
pub(super) fn check_format(path: &Path, promised: &str, format: &str, has_open_parts: bool) -> Result<(), BoxError> {
    if promised.is_empty() || promised == format {
        return Ok(());
    }
    let problem = format!("its format so far is {promised}, and the job now writes {format}");
    let first = if has_open_parts { ", after a run without `.keep_open()` has published the open parts" } else { "" };
    Err(mismatch(path, format!("{problem}; write {promised} again, or {NEW_OUTPUT}{first}")))
}

pub(super) fn read_promises<P: DeserializeOwned>(path: &Path, promises: &[Promise]) -> Result<Vec<P>, BoxError> {
    let read = promises.iter().map(Promise::read).collect::<Result<_, _>>();
    read.map_err(|_| mismatch(path, "the checkpoint was written with another kind of output"))
}
