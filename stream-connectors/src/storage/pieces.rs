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
const MOST_AHEAD: u64 = 4;

#[derive(Clone)]
pub(crate) struct Pieces {
    pub(super) store: &'static dyn Objects,
    pub(super) object: Arc<Object>,
    offset: u64,
    /// The piece that was read last, with its neighbours.
    held: BTreeMap<u64, Arc<Fetch>>,
    current: Option<u64>,
    /// It grows for as long as the reader goes straight on.
    ahead: u64,
}

impl Pieces {
    pub(super) fn new(store: &'static dyn Objects, object: Object) -> Self {
        Self { store, object: Arc::new(object), offset: 0, held: BTreeMap::new(), current: None, ahead: 0 }
    }

    fn range_of(&self, piece: u64) -> Range<u64> {
        let start = piece.checked_sub(1).map_or(0, |later| FIRST_PIECE + later * PIECE);
        start..self.object.length.min(FIRST_PIECE + piece * PIECE)
    }

    fn move_to(&mut self, piece: u64) {
        type Shared = HashMap<(Arc<Object>, u64), Weak<Fetch>>;
        static SHARED: LazyLock<Mutex<Shared>> = LazyLock::new(Mutex::default);

        match self.current.replace(piece).map(|last| last.abs_diff(piece)) {
            Some(0) => return,
            Some(1) => self.ahead = MOST_AHEAD.min(self.ahead + 1),
            _ => self.ahead = 0,
        }
        self.held.retain(|&held, _| held + 1 >= piece && held <= piece + MOST_AHEAD + 1);
        let mut shared = lock(&SHARED);
        shared.retain(|_, fetch| fetch.strong_count() > 0);
        for wanted in piece..=piece + self.ahead {
            let range = self.range_of(wanted);
            if range.is_empty() {
                break;
            }
            let known = shared.entry((self.object.clone(), wanted)).or_default();
            let fetch = known.upgrade().unwrap_or_else(|| Arc::new(self.store.fetch(&self.object, range)));
            *known = Arc::downgrade(&fetch);
            self.held.insert(wanted, fetch);
        }
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset >= self.object.length {
            return Ok(0);
        }
        let piece = self.offset.checked_sub(FIRST_PIECE).map_or(0, |later| 1 + later / PIECE);
        self.move_to(piece);
        let passed = (self.offset - self.range_of(piece).start) as usize;
        let count = (&self.held[&piece].wait()?[passed..]).read(buffer)?;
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
