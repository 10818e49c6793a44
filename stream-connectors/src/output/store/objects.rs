//! Drafts in a store whose objects cannot grow. A draft is a folder of pieces, each named for its offset.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use stream_operators::BoxError;

use super::contract::{Draft, Entry, Seal, Stage, Store, is_partition, is_short};
use crate::output::{Writing, cannot_write, folder_of, if_there};
use crate::storage::{Fetch, Object, Objects, Stored};

const PIECE_SIZE: usize = 4 << 20;
/// Frequent checkpoints make many small pieces.
const MOST_FETCHED_AHEAD: usize = 16;

pub(super) struct InObjects(pub &'static dyn Objects);

fn piece_at(draft: &Path, offset: u64) -> PathBuf {
    draft.join(format!("{offset:016}"))
}

impl Store for InObjects {
    fn piece_size(&self) -> usize {
        PIECE_SIZE
    }

    fn can_cut(&self) -> bool {
        false
    }

    fn make_folder(&self, _: &Path) -> Result<(), BoxError> {
        Ok(())
    }

    fn contents(&self, folder: &Path) -> Result<Vec<Entry>, BoxError> {
        let (mut contents, mut drafts) = (Vec::new(), BTreeMap::new());
        for Object { url, length, .. } in self.0.list(folder).writing(folder)? {
            let (holder, Ok(way)) = (Entry::at(folder_of(&url).to_owned(), 0), folder_of(&url).strip_prefix(folder))
            else {
                continue;
            };
            if holder.stage == Stage::Draft && way.iter().count() == 1 {
                let draft = drafts.entry(holder.path.clone()).or_insert(holder);
                // It reaches only as far as no piece is missing.
                draft.length += if url == piece_at(&draft.path, draft.length) { length } else { 0 };
                draft.pieces.push(url);
            } else if way.iter().all(|step| is_partition(step.as_ref())) {
                contents.push(Entry { pieces: vec![url.clone()], ..Entry::at(url, length) });
            }
        }
        for mut draft in drafts.into_values() {
            // Its first piece is the first to go once it is published.
            if draft.pieces[0] != piece_at(&draft.path, 0) {
                draft.stage = Stage::Sealed;
            }
            contents.push(draft);
        }
        Ok(contents)
    }

    fn exists(&self, file: &Path) -> Result<bool, BoxError> {
        Ok(if_there(self.0.find(file)).writing(file)?.is_some())
    }

    fn read_note(&self, file: &Path) -> Result<Option<Vec<u8>>, BoxError> {
        let mut bytes = Vec::new();
        let read = if_there(Stored::open(file).and_then(|mut note| note.read_to_end(&mut bytes)));
        Ok(read.writing(file)?.map(|_| bytes))
    }

    fn write_note(&self, file: &Path, bytes: &[u8]) -> Result<(), BoxError> {
        self.0.upload(file, &mut |out| out.write_all(bytes)).writing(file)
    }

    fn claim(&self, folder: &Path, attempt: u64) -> Result<(), BoxError> {
        match self.0.claim(&folder.join(format!(".attempt-{attempt}"))) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(cannot_write(folder, "another job is starting to write there; give each job a folder of its own"))
            }
            claimed => claimed.writing(folder),
        }
    }

    fn begin_draft(&self, path: &Path) -> Result<Box<dyn Draft>, BoxError> {
        Ok(Box::new(Appending { store: self.0, path: path.to_owned(), length: 0 }))
    }

    fn publish(&self, drafts: &[(PathBuf, u64)], to: &Path, seal: Option<Seal<'_>>) -> Result<bool, BoxError> {
        let listed = drafts.iter().map(|(draft, _)| self.0.list(draft)).collect::<Result<Vec<_>, _>>().writing(to)?;
        let all: Vec<_> = listed.iter().flatten().map(|piece| piece.url.clone()).collect();
        let is_due = drafts.first().is_some_and(|(first, _)| all.first() == Some(&piece_at(first, 0)));
        if is_due {
            let mut bytes = Joined { store: self.0, waiting: VecDeque::new(), fetching: VecDeque::new(), passed: 0 };
            for ((draft, length), pieces) in drafts.iter().zip(listed) {
                bytes.waiting.extend(first_pieces(draft, pieces, *length).writing(to)?);
            }
            let mut write = |out: &mut (dyn io::Write + Send)| match seal {
                Some(seal) => seal(&mut bytes, out),
                None => io::copy(&mut bytes, out).map(drop),
            };
            self.0.upload(to, &mut write).and_then(|()| self.0.delete(&all[..1])).writing(to)?;
        }
        self.0.delete(&all[usize::from(is_due)..]).writing(to).map(|()| is_due)
    }

    fn cut(&self, _: &Path, _: u64) -> Result<(), BoxError> {
        Ok(())
    }

    fn remove(&self, entries: &[&Entry]) -> Result<(), BoxError> {
        let urls: Vec<_> = entries.iter().flat_map(|entry| entry.pieces.clone()).collect();
        urls.first().map_or(Ok(()), |first| self.0.delete(&urls).writing(first))
    }

    fn sync_folder(&self, _: &Path) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Those that hold the first `length` bytes. A checkpoint's length is the end of one.
fn first_pieces(draft: &Path, mut pieces: Vec<Object>, length: u64) -> io::Result<Vec<Object>> {
    let mut reached = 0;
    pieces.retain(|piece| {
        let is_next = reached < length && piece.url == piece_at(draft, reached);
        reached += if is_next { piece.length } else { 0 };
        is_next
    });
    if reached == length { Ok(pieces) } else { Err(is_short(draft)) }
}

struct Appending {
    store: &'static dyn Objects,
    path: PathBuf,
    length: u64,
}

impl Draft for Appending {
    fn append(&mut self, bytes: &[u8]) -> Result<(), BoxError> {
        let piece = piece_at(&self.path, self.length);
        self.length += bytes.len() as u64;
        self.store.upload(&piece, &mut |out| out.write_all(bytes)).writing(&self.path)
    }

    /// An empty draft needs a piece to be there at all.
    fn sync(&mut self) -> Result<(), BoxError> {
        if self.length == 0 { self.append(&[]) } else { Ok(()) }
    }

    fn check_in_place(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// The bytes of one piece after another.
struct Joined {
    store: &'static dyn Objects,
    waiting: VecDeque<Object>,
    fetching: VecDeque<(Fetch, u64)>,
    /// How much of the first of those has been read.
    passed: usize,
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.fetching.len() < MOST_FETCHED_AHEAD
            && self.fetching.iter().skip(1).map(|(_, length)| length).sum::<u64>() < PIECE_SIZE as u64
            && let Some(piece) = self.waiting.pop_front()
        {
            self.fetching.push_back((self.store.fetch(&piece, 0..piece.length), piece.length));
        }
        let Some((piece, length)) = self.fetching.front() else { return Ok(0) };
        let count = (&piece.wait()?[self.passed..]).read(buffer)?;
        self.passed += count;
        if self.passed as u64 == *length {
            self.passed = 0;
            self.fetching.pop_front();
        }
        Ok(count)
    }
}
