//! Opens a file to see what it holds.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use stream_operators::codec;

use crate::input::bytes::{Bytes, CHUNK};
use crate::input::decode::{is_gzip, is_packed, unpack};
use crate::input::file_id::{FileId, nanoseconds};
use crate::input::sighting::{Print, Sighting, read_at};

/// How many of a file's first bytes are kept.
const HEAD: u64 = 256;

/// What a folder says of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stat {
    pub id: FileId,
    pub length: u64,
    pub modified: u64,
}

impl Stat {
    pub fn of(metadata: &Metadata, path: &Path) -> Self {
        let modified = metadata.modified().map_or(0, nanoseconds);
        Self { id: FileId::of(metadata, path), length: metadata.len(), modified }
    }

    /// `None` unless it is a regular file.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().filter(Metadata::is_file).map(|metadata| Self::of(&metadata, path))
    }

    pub fn last_of(seen: &Sighting) -> Self {
        Self { id: seen.id, length: seen.stored.length, modified: seen.modified }
    }

    /// How many milliseconds ago it was changed, by the clock.
    pub fn age(self) -> i64 {
        (nanoseconds(SystemTime::now()).saturating_sub(self.modified) / 1_000_000) as i64
    }
}

/// The file changed while it was looked at, or is a compressed one that stops short.
pub(super) fn is_unsettled(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
}

/// Fails with `NotFound` if another file has taken the name.
pub(super) fn open(path: &Path, id: FileId) -> io::Result<File> {
    let file = File::open(path)?;
    if FileId::of(&file.metadata()?, path) == id { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Describes a file that has no number yet. The head is empty if it is compressed and stops short of that.
pub(super) fn probe(file: &File, path: &Path) -> io::Result<Sighting> {
    let Stat { id, length, modified } = Stat::of(&file.metadata()?, path);
    let changed = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let (head, stored) = if length <= Print::TAIL {
        let whole = &mut [0; Print::TAIL as usize][..length as usize];
        read_at(file, 0, whole)?;
        (whole[..whole.len().min(HEAD as usize)].to_vec(), Some(Print { length, tail: crc32fast::hash(whole) }))
    } else {
        let (mut head, before) = (vec![0; HEAD as usize], Print::of(file, length)?);
        read_at(file, 0, &mut head)?;
        // The head and the print must be of one content, and the file may have been truncated in between.
        (head, Print::of(file, length)?.filter(|after| before == Some(*after)))
    };
    let (mut head, stored) = (head, stored.ok_or_else(changed)?);
    let is_packed = is_packed(&head) || matches!(head[..], [0x1f] | [0x28, 0xb5] | [0x28, 0xb5, 0x2f]);
    if is_packed {
        head.clear();
        match unpacked(file)?.take(HEAD).read_to_end(&mut head) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            read if read.is_err() || length < 4 => head.clear(),
            _ => {}
        }
    }
    Ok(Sighting { path: path.into(), id, modified, head: codec::Bytes(head), stored, is_packed, ..Sighting::default() })
}

fn unpacked(mut file: &File) -> io::Result<Bytes> {
    file.rewind()?;
    unpack(Box::new(file.try_clone()?))
}

/// Whether two files start the same, as far as the shorter goes.
pub(super) fn heads_agree(one: &Sighting, other: &Sighting) -> bool {
    let (one, other) = (&one.head.0, &other.head.0);
    !one.is_empty() && !other.is_empty() && one.iter().zip(other).all(|(one, other)| one == other)
}

/// Whether the content of two files starts the same, for longer than any header. Either may stop short.
pub(super) fn starts_agree(one: &Sighting, other: &Sighting) -> io::Result<bool> {
    let start = |seen: &Sighting| {
        let mut start = Vec::new();
        match unpacked(&open(seen.path(), seen.id)?)?.take(CHUNK as u64).read_to_end(&mut start) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(start),
        }
    };
    Ok(start(one)?.iter().zip(start(other)?).all(|(one, other)| *one == other))
}

/// The print of a compressed file's content, and whether it holds `earlier`.
pub(super) fn unpacked_print(mut file: &File, earlier: Print) -> io::Result<(Print, bool)> {
    // A gzip file ends with the length of its content, which spares unpacking a large log that has not grown.
    let (mut first, mut last) = ([0; 2], [0; 4]);
    file.rewind().and_then(|()| file.read_exact(&mut first))?;
    file.seek(SeekFrom::End(-4)).and_then(|_| file.read_exact(&mut last))?;
    if is_gzip(&first) && earlier.length > 16 * CHUNK as u64 && u32::from_le_bytes(last) == earlier.length as u32 {
        return Ok((earlier, true));
    }
    let (mut content, mut tail, mut length) = (unpacked(file)?, Vec::new(), 0);
    let mut print_after = |most: u64| {
        let mut part = content.by_ref().take(most);
        while let count @ 1.. = part.by_ref().take(CHUNK as u64).read_to_end(&mut tail)? {
            length += count as u64;
            tail.drain(..tail.len().saturating_sub(Print::TAIL as usize));
        }
        Ok::<_, io::Error>(Print { length, tail: crc32fast::hash(&tail) })
    };
    let holds_earlier = print_after(earlier.length)? == earlier;
    Ok((print_after(u64::MAX)?, holds_earlier))
}
