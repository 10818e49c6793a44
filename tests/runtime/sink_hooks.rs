//! A user's own sink that asks for checkpoints, and one that rejects records.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::{JobOutcome, Promise, Sink, SinkWriter, Subtask};

use crate::cluster::on_processes;
use crate::support::*;

const REFUSED: OutputTag<Rejected> = OutputTag::new("refused");
const NEVER: Millis = Millis::hours(10);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Moment {
    Write,
    Flush,
    Prepare,
    #[default]
    Commit,
}

/// Keeps numbers in memory until a commit.
#[derive(Clone, Default)]
struct Table {
    wants_checkpoint_at: Option<usize>,
    /// It refuses the multiples of this.
    refuses: Option<u32>,
    refuses_at: Moment,
    tag: Option<OutputTag<Rejected>>,
    fails_after_commit: Arc<AtomicBool>,
    rows: Arc<Mutex<BTreeSet<u32>>>,
    committed: Counter,
    commits: Counter,
    most_held: Arc<AtomicUsize>,
    recovered: Arc<Mutex<Vec<Rejected>>>,
    waiting: Vec<u32>,
    held: usize,
    rejects: Vec<Rejected>,
}

impl Table {
    fn refusing(multiples_of: u32, refuses_at: Moment) -> Self {
        Self { refuses: Some(multiples_of), refuses_at, tag: Some(REFUSED), ..Self::default() }
    }

    fn sift(&self, now: Moment, rows: &mut Vec<u32>) -> Vec<Rejected> {
        let is_refused = |row: &mut u32| now == self.refuses_at && self.refuses.is_some_and(|n| row.is_multiple_of(n));
        rows.extract_if(.., is_refused).map(|row| Rejected::new("the table", row.to_string(), "too round")).collect()
    }

    fn sift_waiting(&mut self, now: Moment) {
        let mut rows = take(&mut self.waiting);
        self.rejects.append(&mut self.sift(now, &mut rows));
        self.waiting = rows;
    }

    fn insert(&self, mut rows: Vec<u32>) -> Vec<Rejected> {
        let rejects = self.sift(Moment::Commit, &mut rows);
        self.rows.lock().unwrap().extend(rows);
        rejects
    }
}

impl Sink<u32> for Table {
    type Writer = Self;

    fn open(&self, subtask: Subtask) -> Result<Self, BoxError> {
        let rejects = if subtask.index() == 0 { take(&mut *self.recovered.lock().unwrap()) } else { Vec::new() };
        Ok(Self { rejects, ..self.clone() })
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.tag
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        *self.recovered.lock().unwrap() = promises.iter().flat_map(|it| self.insert(it.read().unwrap())).collect();
        Ok(())
    }
}

impl SinkWriter<u32> for Table {
    fn write(&mut self, mut rows: Vec<u32>) -> Result<(), BoxError> {
        self.held += rows.len();
        self.most_held.fetch_max(self.held, SeqCst);
        self.rejects.append(&mut self.sift(Moment::Write, &mut rows));
        self.waiting.append(&mut rows);
        Ok(())
    }

    fn wants_checkpoint(&self) -> bool {
        self.wants_checkpoint_at.is_some_and(|enough| self.waiting.len() >= enough)
    }

    fn take_rejects(&mut self) -> Vec<Rejected> {
        take(&mut self.rejects)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.sift_waiting(Moment::Flush);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.sift_waiting(Moment::Prepare);
        (!self.waiting.is_empty()).then(|| Promise::new(&take(&mut self.waiting))).transpose()
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        let rows: Vec<u32> = promise.read()?;
        let count = rows.len();
        self.rejects.append(&mut self.insert(rows));
        self.held -= count;
        self.commits.add(1);
        self.committed.add(count);
        if self.fails_after_commit.swap(false, SeqCst) { Err("the line broke".into()) } else { Ok(()) }
    }
}

fn saving(job: Job, folder: &Path) -> Job {
    job.checkpoint_dir(folder).checkpoint_interval(NEVER)
}

fn number(rejected: Rejected) -> u32 {
    rejected.text.parse().unwrap()
}

fn multiples(of: usize, below: u32) -> Vec<u32> {
    (0..below).step_by(of).collect()
}

#[test]
fn a_sink_gets_the_checkpoint_that_it_wants() {
    let (folder, tap) = (tempfile::tempdir().unwrap(), Tap::new(0..3u32, 1));
    let table = Table { wants_checkpoint_at: Some(1), ..Table::default() };
    let job = stream_job! { source(tap.clone()) |> sink(table.clone()) };
    let running = saving(job, folder.path()).spawn().unwrap();
    for count in 1..=3 {
        tap.release(count);
        table.committed.wait_for(count);
    }
    within_deadline(|| running.stop()).unwrap();
}

#[test]
fn a_sink_in_another_process_gets_it_too() {
    let (folder, tap) = (tempfile::tempdir().unwrap(), Tap::new([7u32], 1));
    let table = Table { wants_checkpoint_at: Some(1), ..Table::default() };
    let job = stream_job! { source(tap.clone()) |> partition_custom(|_, _| 1) |> sink(table.clone()) };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            table.committed.wait_for(1);
            tap.release(ALL);
        });
        on_processes(2, &saving(job, folder.path()).parallelism(2));
    });
}

#[test]
fn its_memory_is_flat_and_one_that_always_asks_does_not_starve_the_job() {
    for (enough, is_chained) in [(20_000, true), (20_000, false), (0, true)] {
        let folder = tempfile::tempdir().unwrap();
        let table = Table { wants_checkpoint_at: Some(enough), ..Table::default() };
        let job = stream_job! { source(sequence(0..600_000u32)) |> sink(table.clone()) }.parallelism(1);
        execute(saving(if is_chained { job } else { job.disable_chaining() }, folder.path())).unwrap();
        assert_eq!(table.committed.get(), 600_000);
        // Two lots, each with what was under way.
        assert!(table.most_held.load(SeqCst) < 150_000, "{:?}", table.most_held);
        assert!(table.commits.get() < 150, "{}", table.commits.get());
    }
}

#[test]
fn without_checkpoints_asking_changes_nothing() {
    let table = Table { wants_checkpoint_at: Some(1), ..Table::default() };
    execute(stream_job! { source(sequence(0..100_000u32)) |> sink(table.clone()) }.parallelism(1)).unwrap();
    assert_eq!((table.commits.get(), table.committed.get()), (1, 100_000));
}

#[test]
fn rejects_of_any_moment_come_ahead_of_the_end() {
    for moment in [Moment::Write, Moment::Flush, Moment::Prepare, Moment::Commit] {
        for (has_checkpoints, processes) in [(false, 1), (true, 1), (true, 2)] {
            let (folder, table, sums) = (tempfile::tempdir().unwrap(), Table::refusing(10, moment), Collected::new());
            let job = stream_job! {
                source(sequence(0..1000u32)) |> sink(table.clone()) |> side_output(REFUSED) |> map(number)
                    |> watermarks(|n| i64::from(*n), bounded(1h)) |> key_by(|_| 0) |> window(tumbling(1h))
                    |> reduce(|a, b| a + b) |> collect_into(&sums)
            };
            on_processes(processes, &if has_checkpoints { saving(job, folder.path()) } else { job }.parallelism(3));
            assert_eq!((sums.take(), table.rows.lock().unwrap().len()), (vec![49_500], 900), "{moment:?}");
        }
    }
}

#[test]
fn rejects_may_feed_a_loop_and_another_sink_that_rejects() {
    let (first, second, kept) =
        (Table::refusing(10, Moment::Commit), Table::refusing(4, Moment::Commit), Collected::new());
    let job = stream_job! {
        let head = source(sequence(1..=40u32)) |> sink(first) |> side_output(REFUSED) |> map(number) |> iterate();
        head |> filter(|n| *n < 100) |> map(|n| n + 102) |> close_with(head);
        head |> sink(second) |> side_output(REFUSED) |> map(number) |> collect_into(&kept);
    };
    let report = execute(job.parallelism(2)).unwrap();
    assert_eq!((sorted(kept.take()), report.rejected_records), (vec![20, 40, 112, 132], 8));
}

#[test]
fn a_stop_hands_over_the_rejects_of_all_that_was_read() {
    let (folder, table, kept) = (tempfile::tempdir().unwrap(), Table::refusing(10, Moment::Commit), Collected::new());
    let read = Counter::default();
    let count = read.clone();
    let job = stream_job! {
        source(sequence(0..u32::MAX)).parallelism(1) |> inspect(move |_| count.add(1)) |> sink(table.clone())
            |> side_output(REFUSED) |> map(number) |> rebalance() |> collect_into(&kept)
    };
    let running = saving(job, folder.path()).parallelism(2).spawn().unwrap();
    read.wait_for(1000);
    assert_eq!(within_deadline(|| running.stop()).unwrap().outcome, JobOutcome::Stopped);
    assert_eq!(sorted(kept.take()), multiples(10, read.get() as u32));
}

#[test]
fn what_a_commit_rejected_before_a_failure_comes_after_the_resume() {
    let (folder, table, kept) = (tempfile::tempdir().unwrap(), Table::refusing(10, Moment::Commit), Collected::new());
    let job = stream_job! {
        source(elements(0..100u32)) |> sink(table.clone()) |> side_output(REFUSED) |> map(number) |> collect_into(&kept)
    };
    let job = saving(job, folder.path());
    table.fails_after_commit.store(true, SeqCst);
    assert_has(&error_of(job.clone().parallelism(1)), &["the line broke"]);
    execute(job.parallelism(3)).unwrap();
    assert_eq!(sorted(kept.take()), multiples(10, 100));
}

#[test]
fn the_harness_shows_rejects() {
    let mut harness = Harness::new();
    let (input, numbers) = harness.input::<u32>();
    let out = harness.output(numbers.sink(Table::refusing(2, Moment::Commit)).side_output(REFUSED).map(number));
    harness.send_all(&input, 1..=4).unwrap();
    harness.end().unwrap();
    assert_eq!(out.take(), [2, 4]);
}

#[test]
fn rejects_that_have_nowhere_to_go_fail_the_job() {
    let into = |table: Table| stream_job! { source(elements([10u32])) |> sink(table) };
    assert_has(&error_of(into(Table::refusing(10, Moment::Commit))), &["nobody reads", "\"refused\""]);
    for moment in [Moment::Write, Moment::Flush, Moment::Prepare, Moment::Commit] {
        let table = Table { tag: None, ..Table::refusing(10, moment) };
        assert_has(&error_of(into(table)), &["no side output", "too round", "\"10\""]);
    }
    let round = stream_job! {
        let head = source(sequence(0..9u32)) |> iterate();
        head |> sink(Table::refusing(10, Moment::Commit)) |> side_output(REFUSED) |> map(number) |> close_with(head);
    };
    assert_has(&error_of(round), &["cannot go round a loop"]);
}
