//! Reads a bounded source into a table.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};
use std::vec::IntoIter;

use foldhash::fast::RandomState;

use crate::batch::BATCH_SIZE;
use crate::codec::{JsonText, to_bytes};
use crate::record::{BoxError, Key, Outcome, Record};
use crate::source::{AnyReader, AnySource, Polled, ReadStatus, StoredSplit};

/// A file that has changed more recently than this may be in the middle of being written.
const SETTLING: Duration = Duration::from_millis(100);

const FIRST_READS: usize = 20;
const CHANGED: &str = "it changed while it was read; write it under another name, and then rename it";

pub(super) type Rows<K, R> = HashMap<K, R, RandomState>;

pub(super) struct Recipe<K, R> {
    pub(super) source: Arc<dyn AnySource>,
    pub(super) row_key: Box<dyn Fn(&R) -> K + Send + Sync>,
}

/// Says that a reader has more, to a subtask or to a thread that waits.
struct Bell {
    has_rung: AtomicBool,
    task: Waker,
    thread: Thread,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, SeqCst);
        self.task.wake_by_ref();
        self.thread.unpark();
    }
}

/// Each file of a source, with its length and the time of its last change.
type Stamps = Vec<(PathBuf, Option<(u64, SystemTime)>)>;

fn stamps_of(source: &dyn AnySource) -> Stamps {
    // A pipe changes by being read, and cannot be read again.
    let of_file = |path: &PathBuf| path.metadata().ok().filter(|found| found.is_file());
    let stamp = |path: &PathBuf| of_file(path).and_then(|found| Some((found.len(), found.modified().ok()?)));
    source.files().iter().map(|path| (path.clone(), stamp(path))).collect()
}

/// Whether the files are as they were, and have been so for a moment. The beginning of one would pass for a whole table.
fn have_settled(stamps: &Stamps, source: &dyn AnySource) -> bool {
    let youngest = stamps.iter().filter_map(|(_, stamp)| stamp.as_ref()?.1.elapsed().ok()).min();
    thread::sleep(youngest.map_or(Duration::ZERO, |age| SETTLING.saturating_sub(age)));
    stamps_of(source) == *stamps
}

pub(super) struct Reading<K, R> {
    recipe: Arc<Recipe<K, R>>,
    stamps: Stamps,
    splits: IntoIter<StoredSplit>,
    /// With the name of its split, and how many rows there were before that.
    reader: Option<(String, usize, Box<dyn AnyReader>)>,
    bell: Arc<Bell>,
    pub(super) rows: Rows<K, R>,
}

impl<K, R> Reading<K, R> {
    pub(super) fn can_step(&self) -> bool {
        self.bell.has_rung.load(SeqCst)
    }
}

impl<K: Key, R: Record> Reading<K, R> {
    pub(super) fn new(recipe: Arc<Recipe<K, R>>, task: Waker) -> Result<Self, BoxError> {
        Self::with_stamps(stamps_of(&*recipe.source), recipe, task)
    }

    fn with_stamps(stamps: Stamps, recipe: Arc<Recipe<K, R>>, task: Waker) -> Result<Self, BoxError> {
        let splits = recipe.source.splits(1)?.into_iter();
        let bell = Arc::new(Bell { has_rung: true.into(), task, thread: thread::current() });
        Ok(Self { recipe, stamps, splits, reader: None, bell, rows: Rows::default() })
    }

    /// Waits for the whole table, and starts again if a file is being written.
    pub(super) fn all_at_once(recipe: &Arc<Recipe<K, R>>) -> Result<Self, BoxError> {
        for _ in 0..FIRST_READS {
            let stamps = stamps_of(&*recipe.source);
            let read =
                Self::with_stamps(stamps.clone(), recipe.clone(), Waker::noop().clone()).and_then(|mut reading| {
                    while !reading.step()? {
                        while !reading.can_step() {
                            thread::park();
                        }
                    }
                    Ok(reading)
                });
            if have_settled(&stamps, &*recipe.source) {
                return read;
            }
        }
        Err(format!("its table cannot be read, as {CHANGED}").into())
    }

    /// Reads one batch. Returns whether the source has ended.
    pub(super) fn step(&mut self) -> Result<bool, BoxError> {
        let (name, before, mut reader) = match self.reader.take() {
            Some(open) => open,
            None => {
                let Some(split) = self.splits.next() else { return Ok(true) };
                let reader = self.recipe.source.open(&split, self.bell.clone().into())?;
                (split.name, self.rows.len(), reader)
            }
        };
        let mut polled = Vec::new();
        self.bell.has_rung.store(false, SeqCst);
        let status = reader.poll(BATCH_SIZE, &mut polled)?;
        self.bell.has_rung.fetch_or(status != ReadStatus::Pending, SeqCst);
        for polled in polled {
            if let Polled::Records(batch) = polled {
                batch.typed()?.records.into_iter().try_for_each(|row| self.add(row, &name, before))?;
            }
        }
        self.reader = (status != ReadStatus::Ended).then_some((name, before, reader));
        Ok(false)
    }

    fn add(&mut self, row: R, split: &str, rows_before: usize) -> Outcome {
        let number = self.rows.len() - rows_before + 1;
        match self.rows.entry((self.recipe.row_key)(&row)) {
            Entry::Vacant(place) => _ = place.insert(row),
            Entry::Occupied(first) => {
                let mut key = JsonText::default();
                key.push_value(&to_bytes(first.key())?)?;
                let problem =
                    format!("its table has a second row with the key {}, as row {number} of {split}", key.text);
                return Err(format!("{problem}; remove one, or make the key of more fields").into());
            }
        }
        Ok(())
    }

    pub(super) fn empty_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.stamps.iter().filter(|(_, stamp)| matches!(stamp, Some((0, _)))).map(|(path, _)| path)
    }

    /// Fails if a file was being written, or has been emptied, as a writer does first.
    pub(super) fn check_is_whole(&self, were_empty: &[PathBuf]) -> Outcome {
        if !have_settled(&self.stamps, &*self.recipe.source) {
            return Err(CHANGED.into());
        }
        if let Some(path) = self.empty_files().find(|path| !were_empty.contains(path)) {
            return Err(format!("{} is empty", path.display()).into());
        }
        // A table that is emptied on purpose keeps its whole header.
        let is_cut =
            |path: &PathBuf| fs::read(path).is_ok_and(|text| text.trim_ascii().is_empty() || !text.ends_with(b"\n"));
        let mut files = self.stamps.iter().filter(|(path, stamp)| stamp.is_some() && !were_empty.contains(path));
        match files.find(|(path, _)| self.rows.is_empty() && is_cut(path)) {
            Some((path, _)) => Err(format!("{} has no rows and no whole header", path.display()).into()),
            None => Ok(()),
        }
    }
}
