//! Sources, sinks and waits that put a test in charge of a running job.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::sync::{Arc, Condvar, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use stream_dsl::prelude::*;
use stream_dsl::{
    JobError, JobReport, ReadStatus, Record, Sink, SinkWriter, Source, SourceOutput, Split, SplitReader, Subtask,
};

/// Turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(120);

pub fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = channel();
    std::thread::spawn(move || done.send(work()));
    result.recv_timeout(DEADLINE).expect("it neither hangs nor panics")
}

pub fn execute(job: Job) -> Result<JobReport, JobError> {
    within_deadline(move || job.execute())
}

pub fn error_of(job: Job) -> String {
    execute(job).expect_err("the job fails").to_string()
}

#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in: {text}");
    }
}

/// For what a job only shows through its handle.
pub fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < DEADLINE, "it never came to pass");
        std::thread::yield_now();
    }
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

pub fn names_in(folder: &Path) -> Vec<String> {
    sorted(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
}

/// The segments that a checkpoint's manifest names.
pub fn segments_of(checkpoint: &Path) -> Vec<PathBuf> {
    let manifest = fs::read_to_string(checkpoint.join("manifest")).unwrap();
    let mut names = sorted(manifest.split('"').filter(|text| text.ends_with(".seg")).collect());
    names.dedup();
    names.into_iter().map(|name| checkpoint.with_file_name("segments").join(name)).collect()
}

/// Runs a stream to its end, with the job's settings from `set`.
pub fn results<T: Record>(stream: DataStream<T>, set: impl FnOnce(Job) -> Job) -> Vec<T> {
    let kept = Collected::new();
    execute(set(Job::new().add(stream.collect_into(&kept)))).unwrap();
    kept.take()
}

/// A number that threads raise and wait for.
#[derive(Clone, Default)]
pub struct Counter(Arc<(Mutex<usize>, Condvar)>);

impl Counter {
    pub fn add(&self, count: usize) {
        *self.0.0.lock().unwrap() += count;
        self.0.1.notify_all();
    }

    pub fn get(&self) -> usize {
        *self.0.0.lock().unwrap()
    }

    pub fn wait_for(&self, count: usize) {
        let waited = self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), DEADLINE, |so_far| *so_far < count).unwrap();
        assert!(!waited.1.timed_out(), "it only came to {}", *waited.0);
    }
}

/// A replayable source that gives its records only as far as the test has released them.
#[derive(Clone)]
pub struct Tap<T> {
    records: Arc<Vec<T>>,
    released: Arc<AtomicUsize>,
    waker: Arc<Mutex<Option<Waker>>>,
    position: usize,
    furthest: Arc<AtomicUsize>,
    /// How often it has been found with nothing more to give.
    pub dry: Counter,
    /// How many records it has given.
    pub read: Counter,
    pub polls: Arc<AtomicUsize>,
    /// The sum of the positions that it has heard are committed.
    pub committed: Counter,
}

impl<T: Record + Sync> Tap<T> {
    /// It ends once more than all of its records are released.
    pub fn new(records: impl IntoIterator<Item = T>, released: usize) -> Self {
        let (records, released) = (Arc::new(Vec::from_iter(records)), Arc::new(released.into()));
        Self {
            records,
            released,
            waker: Arc::default(),
            position: 0,
            furthest: Arc::default(),
            dry: Counter::default(),
            read: Counter::default(),
            polls: Arc::default(),
            committed: Counter::default(),
        }
    }

    /// How many of its records it has given.
    pub fn furthest(&self) -> usize {
        self.furthest.load(SeqCst)
    }

    pub fn release(&self, up_to: usize) {
        self.released.store(up_to, SeqCst);
        self.waker.lock().unwrap().iter().for_each(Waker::wake_by_ref);
    }
}

pub const ALL: usize = usize::MAX;

impl<T: Record + Sync> Source for Tap<T> {
    type Record = T;
    type Position = usize;
    type Reader = Self;

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<usize>>, BoxError> {
        Ok(vec![Split::new("tap", 0)])
    }

    fn open(&self, split: Split<usize>, waker: Waker) -> Result<Self, BoxError> {
        *self.waker.lock().unwrap() = Some(waker);
        Ok(Self { position: split.position, ..self.clone() })
    }
}

impl<T: Record + Sync> SplitReader for Tap<T> {
    type Record = T;
    type Position = usize;

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        self.polls.fetch_add(1, SeqCst);
        let released = self.released.load(SeqCst);
        let end = released.min(self.records.len()).min(self.position + out.room()).max(self.position);
        out.extend(self.records[self.position..end].iter().cloned());
        self.read.add(end - self.position);
        self.position = end;
        self.furthest.fetch_max(end, SeqCst);
        Ok(match () {
            () if end < released.min(self.records.len()) => ReadStatus::More,
            () if released > self.records.len() => ReadStatus::Ended,
            () => {
                self.dry.add(1);
                ReadStatus::Pending
            }
        })
    }

    fn position(&self) -> usize {
        self.position
    }

    fn committed(&mut self, position: usize) -> Result<(), BoxError> {
        self.committed.add(position);
        Ok(())
    }

    fn awaits_commit(&self) -> bool {
        true
    }
}

/// Runs `job` until `tap` has given all that is released, and saves it at `path`.
pub fn save<T>(job: Job, tap: &Tap<T>, path: &Path) {
    let running = job.spawn().unwrap();
    tap.dry.wait_for(1);
    running.savepoint(path).unwrap();
    within_deadline(|| running.stop()).unwrap();
}

/// Keeps each record with the index of the subtask that got it.
#[derive(Clone, Default)]
pub struct BySubtask<T>(pub Arc<Mutex<Vec<(usize, T)>>>, usize);

impl<T: Record> Sink<T> for BySubtask<T> {
    type Writer = Self;

    fn open(&self, subtask: Subtask) -> Result<Self, BoxError> {
        Ok(Self(self.0.clone(), subtask.index()))
    }
}

impl<T: Record> SinkWriter<T> for BySubtask<T> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        self.0.lock().unwrap().extend(records.into_iter().map(|record| (self.1, record)));
        Ok(())
    }
}
