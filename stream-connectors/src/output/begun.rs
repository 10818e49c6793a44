//! Tells an output file that a job has begun from another at the same path, until a checkpoint holds some of its bytes.
//!
//! The job's first promise is made before the file is, so the proof lies in a hidden note beside the file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stream_operators::codec::{Decoder, to_bytes};

use super::identity::Identity;
use super::{folder_of, if_there};

/// How many of the file's first bytes the note holds.
const HEAD: usize = 1024;

/// On disk it is the owner and the identity as one value, and then the head as it is.
pub(super) struct Note {
    pub owner: u64,
    identity: Identity,
    head: Vec<u8>,
}

/// The file's own name may be too long to add to.
pub(super) fn note_path(file: &Path) -> PathBuf {
    let name = crc32fast::hash(file.file_name().unwrap_or_default().as_encoded_bytes());
    folder_of(file).join(format!(".stream-dsl-{name:08x}"))
}

impl Note {
    /// `file` must be empty.
    pub fn leave(file: &Path, owner: u64) -> io::Result<()> {
        let bytes = to_bytes(&(owner, Identity::of(&file.metadata()?))).map_err(io::Error::other)?;
        File::create(note_path(file)).and_then(|mut note| note.write_all(&bytes).and_then(|()| note.sync_data()))
    }

    /// Comes before those bytes are written to the file.
    pub fn add_head(file: &Path, first_bytes: &[u8]) -> io::Result<()> {
        let mut note = File::options().append(true).open(note_path(file))?;
        note.write_all(&first_bytes[..first_bytes.len().min(HEAD)]).and_then(|()| note.sync_data())
    }

    /// A note that a crash has cut short counts as none.
    pub fn read(file: &Path) -> io::Result<Option<Self>> {
        let bytes = if_there(fs::read(note_path(file)))?.unwrap_or_default();
        let mut decoder = Decoder::new(&bytes);
        let start = decoder.read().ok();
        Ok(start.map(|(owner, identity)| Self { owner, identity, head: decoder.rest().to_vec() }))
    }

    pub fn remove(file: &Path) -> io::Result<()> {
        let path = note_path(file);
        // A folder that cannot be written refuses even to remove what is not there.
        if path.exists() { fs::remove_file(path) } else { Ok(()) }
    }

    /// Whether `file`, which is not empty, holds what the job wrote.
    pub fn describes(&self, file: &Path) -> io::Result<bool> {
        let (file, mut head) = (File::open(file)?, Vec::new());
        (&file).take(self.head.len() as u64).read_to_end(&mut head)?;
        Ok(Identity::of(&file.metadata()?) == self.identity && !head.is_empty() && self.head.starts_with(&head))
    }
}
