//! Writing records to files and streams, whatever their format.

mod begun;
mod ledger;
mod one_file;
mod parts;
mod print;
mod sink;
mod text;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

pub use one_file::{OneFile, file};
pub use parts::{PartFiles, part_files};
pub use print::Print;
pub use sink::{Destination, FileSink, Format, Render};
use stream_operators::{BoxError, OutputClosed, Promise, StateMismatch};
pub use text::write_text;

/// Lines are gathered until they fill this many bytes.
const BUFFER: usize = 64 * 1024;

const STANDARD_OUTPUT: &str = "/dev/stdout";

/// Where one subtask's lines go.
trait Outlet {
    /// Takes whole lines. Each file starts with `header`.
    fn write(&mut self, header: &[u8], lines: &[u8]) -> Result<(), BoxError>;

    /// How many bytes to gather before the next write.
    fn wanted(&self) -> usize {
        BUFFER
    }

    fn input_ended(&mut self) {}

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Ok(None)
    }

    fn commit(&mut self, _promise: &Promise) -> Result<(), BoxError> {
        Ok(())
    }
}

fn cannot_write(path: &Path, error: impl std::fmt::Display) -> BoxError {
    format!("cannot write `{}`: {error}", path.display()).into()
}

/// The output is not as the checkpoint knew it.
fn mismatch(path: &Path, reason: impl std::fmt::Display) -> BoxError {
    StateMismatch::new(cannot_write(path, reason)).into()
}

/// Names the path in an I/O error.
trait Writing<T> {
    fn writing(self, path: &Path) -> Result<T, BoxError>;
}

impl<T> Writing<T> for io::Result<T> {
    fn writing(self, path: &Path) -> Result<T, BoxError> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => OutputClosed.into(),
            _ => cannot_write(path, error),
        })
    }
}

/// The path as a promise names it, which does not depend on the current folder.
fn absolute(path: &Path) -> Result<PathBuf, BoxError> {
    std::path::absolute(path).writing(path)
}

/// Whether a promise was made for `path`. One made elsewhere, or by another kind of sink, must not touch it.
fn is_promised(path: &Path, promised: &OsStr) -> bool {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    resolve(path) == resolve(promised.as_ref())
}

fn promised_elsewhere(path: &Path, promised: &OsStr) -> BoxError {
    let advice = "name that output again, or start over with a new checkpoint folder";
    mismatch(path, format!("the checkpoint's output so far is in `{}`; {advice}", promised.display()))
}

fn read_promises<P: serde::de::DeserializeOwned>(path: &Path, promises: &[Promise]) -> Result<Vec<P>, BoxError> {
    let read = promises.iter().map(Promise::read).collect::<Result<_, _>>();
    read.map_err(|_| mismatch(path, "the checkpoint was written with another kind of output"))
}

/// Lets an output that is not there pass as `None`.
fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the names in a folder survive a power cut. Only Unix can open a folder for that.
fn sync_folder(folder: &Path) -> Result<(), BoxError> {
    if cfg!(unix) { std::fs::File::open(folder).and_then(|open| open.sync_all()).writing(folder) } else { Ok(()) }
}
