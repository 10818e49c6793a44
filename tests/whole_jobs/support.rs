//! Inputs, and ways to run a job under a deadline that turns a hang into a failure.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobHandle, JobOutcome, JobReport, Record};

const DEADLINE: Duration = Duration::from_secs(30);
pub const PARALLELISMS: [usize; 3] = [1, 2, 4];

#[track_caller]
pub fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = channel();
    std::thread::spawn(move || done.send(work()));
    result.recv_timeout(DEADLINE).expect("it neither hangs nor panics")
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "it never came to pass");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn at(parallelism: usize) -> Job {
    Job::new().parallelism(parallelism)
}

#[track_caller]
pub fn execute(job: Job) -> Result<JobReport, JobError> {
    within_deadline(move || job.spawn()?.wait())
}

/// Runs a stream to its end, and sorts what it gave.
#[track_caller]
pub fn results<T: Record + Ord>(parallelism: usize, stream: DataStream<T>) -> Vec<T> {
    let kept = Collected::new();
    if let Err(error) = execute(at(parallelism).add(stream.collect_into(&kept))) {
        panic!("at parallelism {parallelism}: {error}");
    }
    sorted(kept.take())
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

/// A running job and its results.
pub struct Live<T> {
    pub handle: JobHandle,
    results: Collected<T>,
}

impl<T: Record + Ord> Live<T> {
    #[track_caller]
    pub fn start(job: Job, stream: DataStream<T>) -> Self {
        let results = Collected::new();
        let job = job.add(stream.collect_into(&results));
        Self { handle: within_deadline(move || job.spawn()).unwrap(), results }
    }

    /// Waits for at least `count` more results, and sorts them.
    #[track_caller]
    pub fn next(&self, count: usize) -> Vec<T> {
        let mut taken = Vec::new();
        wait_until(|| {
            let has_ended = self.handle.has_ended();
            taken.extend(self.results.take());
            taken.len() >= count || has_ended
        });
        sorted(taken)
    }

    /// Gives the remaining results, sorted.
    #[track_caller]
    pub fn stop(self) -> (Vec<T>, JobReport) {
        let report = within_deadline(|| self.handle.stop()).unwrap();
        (sorted(self.results.take()), report)
    }
}

/// Tells when a run has read its share of the input.
#[derive(Clone)]
pub struct Share {
    left: Arc<AtomicI64>,
    is_read: SyncSender<()>,
}

impl Share {
    pub fn count<T>(&self) -> impl Fn(&T) + use<T> {
        let this = self.clone();
        move |_| {
            if this.left.fetch_sub(1, SeqCst) == 1 {
                _ = this.is_read.send(());
            }
        }
    }
}

/// Stops the job after each `share` records and resumes it at another parallelism. Gives the results of each run.
#[track_caller]
pub fn in_several_runs<T: Record + Ord>(share: i64, stream: impl Fn(Share) -> DataStream<T>) -> Vec<Vec<T>> {
    let (folder, mut runs) = (Folder::new(), Vec::new());
    for parallelism in [2, 4, 1, 3].into_iter().cycle() {
        let (is_read, was_read) = sync_channel(0);
        let stream = stream(Share { left: Arc::new(share.into()), is_read });
        let job = Live::start(folder.job(parallelism), stream);
        wait_until(|| was_read.try_recv().is_ok() || job.handle.has_ended());
        let (results, report) = job.stop();
        runs.push(results);
        if report.outcome == JobOutcome::Finished {
            break;
        }
    }
    assert!(runs.len() > 1, "the job was never stopped midway");
    runs
}

/// A number that stages raise and lower, and the greatest that it has been.
#[derive(Clone, Default)]
pub struct Gauge {
    now: Arc<AtomicI64>,
    most: Arc<AtomicI64>,
}

impl Gauge {
    pub fn add(&self, amount: i64) {
        self.most.fetch_max(self.now.fetch_add(amount, SeqCst) + amount, SeqCst);
    }

    pub fn change<T>(&self, amount: i64) -> impl Fn(&T) + use<T> {
        let this = self.clone();
        move |_| this.add(amount)
    }

    pub fn now(&self) -> i64 {
        self.now.load(SeqCst)
    }

    pub fn most(&self) -> i64 {
        self.most.load(SeqCst)
    }
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// It has an empty folder `in`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("in")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, records: impl IntoIterator<Item = impl Display>) -> PathBuf {
        fs::write(self.path(name), lines(records)).unwrap();
        self.path(name)
    }

    /// Puts a whole file into `in` at once.
    pub fn move_in(&self, name: &str, records: impl IntoIterator<Item = impl Display>) {
        fs::rename(self.file(name, records), self.path("in").join(name)).unwrap();
    }

    /// A job that keeps its checkpoints here.
    pub fn job(&self, parallelism: usize) -> Job {
        at(parallelism).checkpoint_dir(self.path("checkpoints"))
    }
}

pub fn lines(records: impl IntoIterator<Item = impl Display>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn append(path: &Path, records: impl IntoIterator<Item = impl Display>) {
    File::options().append(true).open(path).unwrap().write_all(lines(records).as_bytes()).unwrap();
}

/// A second in 2023 that starts a minute. The inputs count their seconds from it.
const FIRST_SECOND: i64 = 1_700_000_040;

pub fn time_of(second: &i64) -> i64 {
    (FIRST_SECOND + second) * 1000
}

pub fn in_order(seconds: DataStream<i64>) -> DataStream<i64> {
    stream!(seconds |> watermarks(time_of, bounded(0s)))
}

/// Each minute, and how many records it has.
pub fn by_minute(seconds: DataStream<i64>) -> DataStream<(i64, u64)> {
    stream! {
        seconds
            |> key_by(|second| second.div_euclid(60))
            |> window(tumbling(1min))
            |> count()
            |> map(|row| (row.key, row.value))
    }
}

pub fn full_minutes(count: i64) -> Vec<(i64, u64)> {
    (0..count).map(|minute| (minute, 60)).collect()
}

/// Each minute that both inputs have, with the two counts.
pub fn joined_by_minute(left: DataStream<i64>, right: DataStream<i64>) -> DataStream<(i64, u64, u64)> {
    stream! {
        by_minute(left)
            |> key_by(0)
            |> join(by_minute(right) |> key_by(0), tumbling(1min))
            |> map(|(left, right)| (left.0, left.1, right.1))
    }
}
