//! Keeps a job that another has taken over from out of the output, wherever it was frozen.
//!
//! A writer holds the file's lock from its checks to the end of its write, and `recover` holds it while it makes those
//! checks fail: it renames a part, or replaces the pass of the one file.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use stream_operators::BoxError;

use super::begun::note_path;
use super::{Writing, cannot_write, if_there};
use crate::new_owner;

const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(1);

/// An advisory lock on a file, if its file system has such locks.
pub(super) struct WriteLock(Option<Arc<File>>);

impl WriteLock {
    pub fn take(file: &Arc<File>, path: &Path) -> Result<Self, BoxError> {
        // Elsewhere a lock would also fail those who read along.
        if !cfg!(unix) {
            return Ok(Self(None));
        }
        let mut since = None;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(Some(file.clone()))),
                Err(TryLockError::Error(_)) => return Ok(Self(None)),
                Err(TryLockError::WouldBlock) if since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                    std::thread::sleep(RETRY_AFTER);
                }
                Err(TryLockError::WouldBlock) => {
                    let problem = format!("another job is writing it, and has kept it locked for {PATIENCE:?}");
                    return Err(cannot_write(path, format!("{problem}; end that job, and run this one again")));
                }
            }
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| _ = file.unlock());
    }
}

/// A hidden file beside the output that says which run may write. The length cannot: two runs may reach the same.
#[derive(Debug)]
pub(super) struct Pass {
    path: PathBuf,
    token: String,
}

fn pass_path(output: &Path) -> PathBuf {
    note_path(output).with_added_extension("writer")
}

impl Pass {
    pub fn revoke(output: &Path) -> io::Result<()> {
        let path = pass_path(output);
        // A folder that cannot be written refuses even to remove what is not there.
        if path.exists() { if_there(fs::remove_file(path)).map(drop) } else { Ok(()) }
    }

    /// There is none if the job may write the file and not its folder.
    pub fn issue(output: &Path) -> io::Result<Option<Self>> {
        let pass = Self { path: std::path::absolute(pass_path(output))?, token: format!("{:x}\n", new_owner()) };
        match fs::write(&pass.path, &pass.token) {
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
                Ok(None)
            }
            written => written.map(|()| Some(pass)),
        }
    }

    fn holds(&self) -> io::Result<bool> {
        Ok(if_there(fs::read(&self.path))?.is_some_and(|found| found == self.token.as_bytes()))
    }

    pub fn check(&self, output: &Path) -> Result<(), BoxError> {
        if self.holds().writing(&self.path)? {
            return Ok(());
        }
        let problem = format!("another job has taken it over, or `{}` was deleted", self.path.display());
        Err(cannot_write(output, format!("{problem}; give each job a file of its own")))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if self.holds().unwrap_or(false) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
