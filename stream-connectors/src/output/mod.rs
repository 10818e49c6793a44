//! Writing records to files and streams, in three layers.
//!
//! A `format` turns records into bytes, and a `store` keeps those in a folder or in S3. Between them `parts`,
//! `whole_file` and `one_file` decide when output shows, so that each record shows once.

mod begun;
mod exclusion;
mod format;
mod identity;
mod ledger;
mod one_file;
mod outlet;
mod parts;
mod print;
mod promised;
mod sink;
mod store;
mod streams;
mod text;
mod whole_file;
mod writer;

use std::io;
use std::path::Path;

#[cfg(feature = "parquet")]
pub use format::SealFile;
pub use format::{Format, Render};
pub use one_file::{OneFile, file};
pub use parts::{PartFiles, part_files};
pub use print::Print;
pub use sink::{Destination, FileSink};
use stream_operators::log::printable;
use stream_operators::{BoxError, OutputClosed, StateMismatch};
pub use text::write_text;

/// Lines are gathered until they fill this many bytes.
const BUFFER: usize = 64 * 1024;

const STANDARD_OUTPUT: &str = "/dev/stdout";

fn cannot_write(path: &Path, error: impl std::fmt::Display) -> BoxError {
    printable(&format!("cannot write `{}`: {error}", path.display())).into()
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
