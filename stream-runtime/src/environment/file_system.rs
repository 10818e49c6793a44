//! The few calls to a file system that checkpoints need. The simulation fakes them.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

/// Folders and files. A name that is made, changed or removed outlives a power cut only once its folder is synced.
pub(crate) trait FileSystem: Send + Sync {
    fn exists(&self, path: &Path) -> bool;
    /// Whether both paths lead to one thing that exists.
    fn is_same(&self, one: &Path, other: &Path) -> bool;
    fn read(&self, file: &Path) -> io::Result<Vec<u8>>;
    /// The names in a folder that are UTF-8.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// Makes the folder and those above it.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;
    /// Makes a file of these pieces, and syncs its content.
    fn write(&self, file: &Path, pieces: &[&[u8]]) -> io::Result<()>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a folder with all in it, if it is there.
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;
    /// Locks a file until the result is dropped or the process dies. It fails with `WouldBlock` if another has it.
    fn lock(&self, file: &Path) -> io::Result<Box<dyn Send + Sync>>;
}

pub(crate) struct Disk;

struct Locked(File);

/// Closing is not enough while a child process that is just starting has a copy of the handle.
impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl FileSystem for Disk {
    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn is_same(&self, one: &Path, other: &Path) -> bool {
        one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
    }

    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        fs::read(file)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        Ok(entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    fn write(&self, file: &Path, pieces: &[&[u8]]) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(file)?);
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        file.flush()?;
        file.get_ref().sync_all()
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        // Windows cannot open a folder, and needs no such sync.
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        fs::remove_dir_all(folder).or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })
    }

    fn lock(&self, file: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = File::options().create(true).append(true).open(file)?;
        match file.try_lock() {
            Ok(()) => Ok(Box::new(Locked(file))),
            Err(fs::TryLockError::WouldBlock) => Err(ErrorKind::WouldBlock.into()),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }
}
