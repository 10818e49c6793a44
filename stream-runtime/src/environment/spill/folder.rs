//! A job's private folder, and the removal of those that killed processes left.
//!
//! A folder is in use while its file `lock` is locked. That file is the first to come and the last to go, so a folder
//! without one is empty. Only files with our own names are ever removed.

use std::fs::{self, DirBuilder, DirEntry, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Sources pass over names that begin with a dot.
const PREFIX: &str = ".stream-dsl-state-";
const LOCK: &str = "lock";
const EXTENSION: &str = ".spill";

/// Removed when it is dropped.
pub(super) struct Folder {
    parent: PathBuf,
    path: PathBuf,
    next_file: AtomicU64,
    _lock: File,
}

impl Folder {
    pub(super) fn create_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => io::Error::new(ErrorKind::NotADirectory, "it is not a folder"),
            _ => error,
        })?;
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        // Until it is locked, another job that starts may take the folder for an abandoned one.
        loop {
            let path = parent.join(format!(
                "{PREFIX}{:016x}",
                getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?
            ));
            builder.create(&path)?;
            match File::create_new(path.join(LOCK)).and_then(|lock| lock.lock().map(|()| lock)) {
                Ok(lock) if path.join(LOCK).exists() => {
                    return Ok(Self { parent: parent.to_owned(), path, next_file: AtomicU64::new(0), _lock: lock });
                }
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    let _ = remove(&path);
                    return Err(error);
                }
                _ => {}
            }
        }
    }

    /// The size of its files.
    pub(super) fn bytes(&self) -> u64 {
        let files = fs::read_dir(&self.path).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    /// What stays is tried again at the next start.
    pub(super) fn remove(&self) {
        let _ = remove(&self.path);
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.remove();
    }
}

/// A name in the folder, whose file is removed when this is dropped.
pub(super) struct OwnFile {
    folder: Arc<Folder>,
    path: PathBuf,
}

impl OwnFile {
    pub(super) fn new_in(folder: Arc<Folder>) -> Self {
        let path = folder.path.join(format!("{}{EXTENSION}", folder.next_file.fetch_add(1, Relaxed)));
        Self { folder, path }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn explain(&self, error: &io::Error) -> io::Error {
        explain(&self.folder.parent, error)
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Adds the folder and the way out.
pub(super) fn explain(parent: &Path, error: &io::Error) -> io::Error {
    let parent = parent.display();
    let message = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => format!(
            "there is no room left for state in {parent}: {error}; free some space there, give `--state-dir` a folder \
             on a larger disk, or raise `--state-memory`"
        ),
        _ => format!(
            "cannot keep state in {parent}: {error}; give `--state-dir` another folder, or raise `--state-memory`"
        ),
    };
    io::Error::new(error.kind(), message)
}

/// Removes the folders of jobs that no longer run. One that resists is no reason to refuse this job.
pub(super) fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_ours) {
        let path = entry.path();
        let _ = match File::options().write(true).open(path.join(LOCK)) {
            Ok(lock) if lock.try_lock().is_ok() => remove(&path),
            Ok(_) => continue,
            Err(_) => fs::remove_dir(&path),
        };
    }
}

/// Not a link, and not another user's, who could swap it for one.
fn is_ours(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let Some(id) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { return false };
    let Ok(metadata) = entry.metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&metadata) != rustix::process::geteuid().as_raw() {
        return false;
    }
    metadata.is_dir() && id.len() == 16 && u64::from_str_radix(id, 16).is_ok()
}

fn remove(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let number = name.to_str().and_then(|name| name.strip_suffix(EXTENSION));
        if number.is_some_and(|number| number.parse::<u64>().is_ok()) {
            // Its owner may just have removed it.
            fs::remove_file(folder.join(name))
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
    }
    // It is missing if making it was what failed.
    let _ = fs::remove_file(folder.join(LOCK));
    fs::remove_dir(folder)
}
