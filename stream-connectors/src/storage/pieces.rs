//! Reads an object as a file is read, in pieces that are fetched ahead. Readers near each other share them.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use super::objects::{Fetch, Object, Objects};
use crate::lock;

/// A job looks at the first records of every file, and comes back to it later.
const FIRST_PIECE: u64 = 256 << 10;
const PIECE: u64 = 2 << 20;
const MOST_AHEAD: u64 = 3;
/// How many pieces further each reader may run ahead of another, and still share them.
const LEAD_OF_EACH: u64 = 2;

#[derive(Clone)]
pub(crate) struct Pieces {
    pub(super) store: &'static dyn Objects,
    pub(super) object: Arc<Object>,
    shared: Arc<Mutex<Shared>>,
    offset: u64,
    current: Option<Arc<Current>>,
}

/// The piece that a reader is in.
struct Current {
    piece: u64,
    bytes: Arc<Fetch>,
}

/// What the readers of one object in this process have.
#[derive(Default)]
struct Shared {
    pieces: BTreeMap<u64, Arc<Fetch>>,
    readers: Vec<Weak<Current>>,
    /// It grows with each piece that they need.
    ahead: u64,
}

impl Pieces {
    pub(super) fn new(store: &'static dyn Objects, object: Object) -> Self {
        type Open = HashMap<Arc<Object>, Weak<Mutex<Shared>>>;
        static OPEN: LazyLock<Mutex<Open>> = LazyLock::new(Mutex::default);

        let (object, mut open) = (Arc::new(object), lock(&OPEN));
        open.retain(|_, shared| shared.strong_count() > 0);
        let known = open.entry(object.clone()).or_default();
        let shared = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&shared);
        Self { store, object, shared, offset: 0, current: None }
    }

    fn range_of(&self, piece: u64) -> Range<u64> {
        let start = piece.checked_sub(1).map_or(0, |later| FIRST_PIECE + later * PIECE);
        start..self.object.length.min(FIRST_PIECE + piece * PIECE)
    }

    fn move_to(&self, piece: u64) -> Arc<Current> {
        let Shared { pieces, readers, ahead } = &mut *lock(&self.shared);
        let wanted = piece..=piece + if piece == 0 { 0 } else { *ahead };
        *ahead = MOST_AHEAD.min(*ahead + u64::from(piece > 0));
        for (wanted, range) in wanted.map(|it| (it, self.range_of(it))).filter(|(_, range)| !range.is_empty()) {
            pieces.entry(wanted).or_insert_with(|| Arc::new(self.store.fetch(&self.object, range)));
        }
        let current = Arc::new(Current { piece, bytes: pieces[&piece].clone() });
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(&current));
        let places: Vec<_> = readers.iter().filter_map(|reader| Some(reader.upgrade()?.piece)).collect();
        let reach = MOST_AHEAD + LEAD_OF_EACH * Arc::strong_count(&self.shared) as u64;
        pieces.retain(|&kept, _| places.iter().any(|&place| place <= kept + 1 && kept <= place + reach));
        current
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset >= self.object.length {
            return Ok(0);
        }
        let piece = self.offset.checked_sub(FIRST_PIECE).map_or(0, |later| 1 + later / PIECE);
        let current = self.current.take().filter(|it| it.piece == piece).unwrap_or_else(|| self.move_to(piece));
        let passed = (self.offset - self.range_of(piece).start) as usize;
        let count = (&self.current.insert(current).bytes.wait()?[passed..]).read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Pieces {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(distance) => self.object.length.saturating_add_signed(distance),
            SeekFrom::Current(distance) => self.offset.saturating_add_signed(distance),
        };
        Ok(self.offset)
    }
}
