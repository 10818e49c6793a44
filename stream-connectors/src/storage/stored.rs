//! A file or an object that is open for reading.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::pieces::Pieces;
use super::{is_url, objects_at};

/// Clones of a file share one offset, so seek before reading.
#[derive(Clone)]
pub(crate) enum Stored {
    File(Arc<File>),
    Object(Pieces),
}

impl Stored {
    pub fn open(path: &Path) -> io::Result<Self> {
        if !is_url(path) {
            return Ok(Self::File(Arc::new(File::open(path)?)));
        }
        let store = objects_at(path)?;
        Ok(Self::Object(Pieces::new(store, store.find(path)?)))
    }

    /// Asks for just these bytes. An object's are on their way from now on.
    #[cfg(feature = "parquet")]
    pub fn fetch(&self, range: std::ops::Range<u64>) -> super::Fetch {
        let mut file = match self {
            Self::File(file) => file.clone(),
            Self::Object(pieces) => return pieces.store.fetch(&pieces.object, range),
        };
        super::Fetch::new(move || {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(&mut bytes).map(|()| bytes)
        })
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Object(pieces) => pieces.read(buffer),
        }
    }
}

impl Seek for Stored {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File(file) => file.seek(to),
            Self::Object(pieces) => pieces.seek(to),
        }
    }
}
