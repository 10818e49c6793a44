//! What a store must do.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stream_operators::BoxError;

const DRAFT_END: &str = ".pending";
pub(super) const SEALED_END: &str = ".sealed";

pub(in crate::output) type Seal<'a> = &'a (dyn Fn(&mut dyn Read, &mut (dyn Write + Send)) -> io::Result<()> + Sync);

pub(in crate::output) trait Store: Send + Sync {
    /// How many bytes are worth gathering for one append.
    fn piece_size(&self) -> usize;

    /// Whether a file that was published can still be cut back.
    fn can_cut(&self) -> bool;

    fn make_folder(&self, folder: &Path) -> Result<(), BoxError>;

    /// The files and drafts in a folder, and in those below it that have `=` in their names.
    fn contents(&self, folder: &Path) -> Result<Vec<Entry>, BoxError>;

    fn exists(&self, file: &Path) -> Result<bool, BoxError>;

    /// Reads a small file, if it is there.
    fn read_note(&self, file: &Path) -> Result<Option<Vec<u8>>, BoxError>;

    /// Replaces a small file, all at once.
    fn write_note(&self, file: &Path, bytes: &[u8]) -> Result<(), BoxError>;

    /// Fails if another job has begun this attempt in this folder.
    fn claim(&self, folder: &Path, attempt: u64) -> Result<(), BoxError>;

    fn begin_draft(&self, path: &Path) -> Result<Box<dyn Draft>, BoxError>;

    /// Makes a file of so many bytes of each draft, and removes them. It goes on where an earlier call broke off, and
    /// returns `false` if nothing was left to do.
    fn publish(&self, drafts: &[(PathBuf, u64)], to: &Path, seal: Option<Seal<'_>>) -> Result<bool, BoxError>;

    /// Cuts a published file back, if it is longer.
    fn cut(&self, file: &Path, length: u64) -> Result<(), BoxError>;

    /// Also removes the folders that it empties, if they have `=` in their names.
    fn remove(&self, entries: &[&Entry]) -> Result<(), BoxError>;

    /// Makes the names in a folder survive a power cut.
    fn sync_folder(&self, folder: &Path) -> Result<(), BoxError>;
}

/// It holds no file open.
pub(in crate::output) trait Draft: Send {
    fn append(&mut self, bytes: &[u8]) -> Result<(), BoxError>;

    /// Makes what was appended survive a crash.
    fn sync(&mut self) -> Result<(), BoxError>;

    /// Fails if it was deleted or changed, where that is cheap to tell.
    fn check_in_place(&self) -> Result<(), BoxError>;
}

/// A file or a draft.
pub(in crate::output) struct Entry {
    /// Without what marks a draft.
    pub name: String,
    pub path: PathBuf,
    pub length: u64,
    pub stage: Stage,
    /// The objects that a draft is made of, if it is.
    pub(super) pieces: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::output) enum Stage {
    Draft,
    /// Finished, and still hidden.
    Sealed,
    Published,
}

impl Entry {
    pub(super) fn at(path: PathBuf, length: u64) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let hidden = |end| name.strip_prefix('.')?.strip_suffix(end);
        let (name, stage) = match (hidden(DRAFT_END), hidden(SEALED_END)) {
            (Some(name), _) => (name, Stage::Draft),
            (_, Some(name)) => (name, Stage::Sealed),
            _ => (&*name, Stage::Published),
        };
        Self { name: name.to_owned(), length, stage, pieces: Vec::new(), path }
    }
}

/// Where the draft of a file of this name lies.
pub(in crate::output) fn draft_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!(".{name}{DRAFT_END}"))
}

pub(in crate::output) fn is_partition(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='))
}

pub(super) fn is_short(draft: &Path) -> io::Error {
    io::Error::other(format!(
        "its draft `{}` is shorter than it was written; leave hidden files alone",
        draft.display()
    ))
}
