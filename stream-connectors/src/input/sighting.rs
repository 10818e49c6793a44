//! What a checkpoint keeps of files that are watched or followed: what each is, and how far it has been read.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_operators::codec;

use super::file_id::FileId;
use super::text_progress::TextProgress;

/// The files that have had one name, oldest first, for as long as they exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Live<M> {
    /// Whether the split waits for more once it has read them all.
    pub is_followed: bool,
    /// When the job first started, in nanoseconds since the epoch.
    pub since: u64,
    /// The files that were read and are gone were all last changed before this.
    #[serde(default)]
    pub forgotten_before: u64,
    /// The folders just below that have held another log of this name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub namesakes_in: BTreeSet<OsString>,
    pub files: Vec<LiveFile<M>>,
}

/// The lookout alone changes `seen`, and the reader alone the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LiveFile<M> {
    pub seen: Sighting,
    /// The offset in its text at which reading began.
    pub start: u64,
    pub progress: TextProgress,
    pub memory: M,
    /// How much of its [`size`](Sighting::size) is known to have become records.
    pub read: u64,
    /// The edition that `progress` is known to fit.
    pub edition: u32,
    /// Whether the format has yet to see the end of it.
    pub awaits_end: bool,
}

/// A file as the lookout last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// Names it among the source's files, and gives their order.
    pub number: u64,
    pub path: OsString,
    pub id: FileId,
    /// In nanoseconds since the epoch.
    pub modified: u64,
    /// Its first bytes, unpacked.
    pub head: codec::Bytes,
    /// Of the bytes as they are stored. The reader goes no further.
    pub stored: Print,
    pub is_packed: bool,
    /// Of the content, if the file was compressed after it had been seen.
    pub unpacked: Option<Print>,
    /// How long it had been, if only a shorter copy is left.
    pub earlier_size: u64,
    /// Counts the changes after which the part that was read may differ, although the print fits.
    pub edition: u32,
    /// Nothing more is expected, so a last line needs no line end.
    pub is_complete: bool,
    /// Whether to keep it open, since it may lose its name before its last lines are read.
    pub is_held: bool,
    /// It is an old copy that nobody asked for.
    pub is_passed_over: bool,
    /// There will be no more news of it.
    pub is_gone: bool,
}

/// Shows whether a file still holds what it did: a length, and a checksum of the bytes before that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Print {
    pub length: u64,
    pub tail: u32,
}

impl Print {
    pub const TAIL: u64 = 4096;

    /// `None` if the file is shorter.
    pub fn of(file: &File, length: u64) -> io::Result<Option<Self>> {
        let tail = &mut [0; Self::TAIL as usize][..length.min(Self::TAIL) as usize];
        match read_at(file, length - tail.len() as u64, tail) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(Self { length, tail: crc32fast::hash(tail) })),
        }
    }

    pub fn is_in(self, file: &File) -> io::Result<bool> {
        Ok(Self::of(file, self.length)? == Some(self))
    }
}

/// Fills `bytes`, or fails with `UnexpectedEof`.
pub(super) fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset);
    #[cfg(not(unix))]
    return io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset))
        .and_then(|_| io::Read::read_exact(&mut &*file, bytes));
}

impl Sighting {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// The print of its content, unless it has only ever been seen compressed.
    pub fn content(&self) -> Option<Print> {
        if self.is_packed { self.unpacked } else { Some(self.stored) }
    }

    /// How many bytes there are to read.
    pub fn size(&self) -> u64 {
        self.content().unwrap_or(self.stored).length
    }
}

impl<M: Default> LiveFile<M> {
    pub fn unread(seen: Sighting) -> Self {
        let (progress, memory) = Default::default();
        Self { edition: seen.edition, seen, start: 0, progress, memory, read: 0, awaits_end: false }
    }
}

impl<M> LiveFile<M> {
    /// How many of the bytes that were seen in it may still be unread.
    pub fn owed(&self) -> u64 {
        self.seen.size().max(self.seen.earlier_size).saturating_sub(self.read)
    }

    pub fn is_done(&self) -> bool {
        self.seen.is_passed_over || (self.owed() == 0 && !self.awaits_end && self.edition == self.seen.edition)
    }

    pub fn is_gone(&self) -> bool {
        self.seen.is_gone && self.is_done()
    }
}

impl<M> Live<M> {
    /// Returns whether the split has something to do.
    pub fn amend(&mut self, news: Self) -> bool {
        self.is_followed = news.is_followed;
        (self.forgotten_before, self.namesakes_in) = (news.forgotten_before, news.namesakes_in);
        for file in news.files {
            match self.files.binary_search_by_key(&file.seen.number, |known| known.seen.number) {
                Ok(at) => self.files[at].seen = file.seen,
                Err(at) => self.files.insert(at, file),
            }
        }
        !self.is_done()
    }

    pub fn is_done(&self) -> bool {
        !self.is_followed && self.files.iter().all(LiveFile::is_done)
    }

    pub fn is_gone(&self) -> bool {
        !self.is_followed && self.files.iter().all(LiveFile::is_gone)
    }
}
