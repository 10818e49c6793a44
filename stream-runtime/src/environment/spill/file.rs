//! The file under a store, which is never synced, as nothing in it outlives the process.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

/// What has been written to a file.
#[derive(Debug, Default)]
pub(super) struct Written {
    /// How many writes there were since this was last reset. Each is one page.
    pub(super) pages: AtomicU64,
    /// The end of the furthest one.
    pub(super) extent: AtomicU64,
}

#[derive(Debug)]
pub(super) struct UnsyncedFile {
    file: FileBackend,
    written: Arc<Written>,
}

impl UnsyncedFile {
    pub(super) fn new(file: File, written: Arc<Written>) -> Self {
        Self { file: FileBackend::new(file), written }
    }
}

impl StorageBackend for UnsyncedFile {
    fn len(&self) -> Result<u64, BackendError> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.file.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.file.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.written.pages.fetch_add(1, Relaxed);
        self.written.extent.fetch_max(offset + data.len() as u64, Relaxed);
        self.file.write(offset, data)
    }
}
