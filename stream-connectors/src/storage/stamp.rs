//! Tells whether a file is still the one that a job first saw.

use std::fs::Metadata;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::objects::Object;
use super::stored::Stored;

/// What a file was like at one time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub length: u64,
    /// Nanoseconds since the epoch.
    modified: Option<u128>,
    /// A checksum of some of a file's bytes, or of an object's version.
    pub sample: u32,
}

impl Stamp {
    pub fn of(stored: &mut Stored) -> io::Result<Self> {
        let metadata = match stored {
            Stored::File(file) => file.metadata()?,
            Stored::Object(pieces) => return Ok(Self::of_object(&pieces.object)),
        };
        Ok(Self { length: metadata.len(), modified: modified(&metadata), sample: sample(stored, metadata.len())? })
    }

    pub fn of_object(object: &Object) -> Self {
        Self {
            length: object.length,
            modified: None,
            sample: crc32fast::hash(object.version.trim_matches('"').as_bytes()),
        }
    }

    /// What two files with the same content share.
    pub fn content(self) -> (u64, u32) {
        (self.length, self.sample)
    }

    /// Whether a file has the same length and time. That takes no reading, and proves little.
    pub fn looks_like(self, file: &Metadata) -> bool {
        (self.length, self.modified) == (file.len(), modified(file))
    }

    /// The same, for one that is open. For an object it is proof.
    pub fn may_be_of(self, stored: &Stored) -> io::Result<bool> {
        Ok(match stored {
            Stored::File(file) => self.looks_like(&file.metadata()?),
            Stored::Object(pieces) => self.content() == Self::of_object(&pieces.object).content(),
        })
    }

    /// How it has changed since, other than by growing.
    pub fn change_in(self, stored: &mut Stored) -> io::Result<Option<String>> {
        let length = stored.seek(SeekFrom::End(0))?;
        stored.rewind()?;
        if length < self.length {
            return Ok(Some(format!("it had {} bytes and has {length}", self.length)));
        }
        let now = match stored {
            Stored::File(_) => sample(stored, self.length)?,
            Stored::Object(pieces) => Self::of_object(&pieces.object).sample,
        };
        Ok((now != self.sample).then(|| "its content is different".to_owned()))
    }
}

fn modified(metadata: &Metadata) -> Option<u128> {
    Some(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos())
}

/// A checksum of blocks spread over the first `length` bytes; of all of them in a small file. Rewinds the file.
fn sample(file: &mut Stored, length: u64) -> io::Result<u32> {
    const BLOCK: u64 = 16 * 1024;
    const MOST_BLOCKS: u64 = 16;
    let blocks = length.div_ceil(BLOCK).min(MOST_BLOCKS);
    let mut sum = 0;
    for block in 0..blocks {
        file.seek(SeekFrom::Start(length.saturating_sub(BLOCK) * block / (blocks - 1).max(1)))?;
        sum = checksum(Read::by_ref(file).take(BLOCK.min(length)), sum)?;
    }
    file.rewind()?;
    Ok(sum)
}

pub(crate) fn checksum(mut bytes: io::Take<impl Read>, initial: u32) -> io::Result<u32> {
    let mut hasher = crc32fast::Hasher::new_with_initial(initial);
    let mut buffer = vec![0; bytes.limit().min(128 * 1024) as usize];
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            count => hasher.update(&buffer[..count]),
        }
    }
}
