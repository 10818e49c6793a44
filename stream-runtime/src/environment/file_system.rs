//! The few calls to a file system that checkpoints need. The simulation fakes them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// Folders and files. A name that is made, changed or removed outlives a power cut only once its folder is synced.
pub(crate) trait FileSystem: Send + Sync {
    fn exists(&self, path: &Path) -> bool;
    /// As much of the range as the file has.
    fn read(&self, file: &Path, range: Range<u64>) -> io::Result<Vec<u8>>;
    /// The names in a folder that are UTF-8.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// Makes the folder and those above it.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;
    /// Makes a file, and syncs its content. It fails with `AlreadyExists` if there is one that it may not replace.
    fn write(&self, file: &Path, bytes: &[u8], may_replace: bool) -> io::Result<()>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file, or a folder with all in it, if it is there.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub(crate) struct Disk;

impl FileSystem for Disk {
    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn read(&self, file: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut file = File::open(file)?;
        let length = range.end.min(file.metadata()?.len()).saturating_sub(range.start);
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        Ok(entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    fn write(&self, file: &Path, bytes: &[u8], may_replace: bool) -> io::Result<()> {
        let mut made = if may_replace { File::create(file) } else { File::create_new(file) }?;
        // The disk may be full, and the name is then free for another try.
        made.write_all(bytes).and_then(|()| made.sync_all()).inspect_err(|_| _ = fs::remove_file(file))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        // Windows cannot open a folder, and needs no such sync.
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
