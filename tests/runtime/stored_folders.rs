//! Whole checkpoint folders as each format stored them, which the same job resumes. See `samples.rs`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::windows::Aggregate;
use stream_dsl::{Cluster, JobHandle, JobOutcome};

use crate::ports::hosts;
use crate::samples::{copy_folder, samples};
use crate::stored_formats::{Ledger, lines};
use crate::support::*;

/// A key, a time and a value.
type Event = (String, i64, u32);
type Stages = fn(DataStream<Event>) -> Vec<DataStream<String>>;

const EVENTS: u32 = 40;
/// The folder has a checkpoint after each of these numbers of events.
const SAVED_AFTER: [usize; 2] = [11, 23];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Account {
    name: String,
    is_odd: bool,
}

struct Mean;

impl Aggregate<Event> for Mean {
    type Accumulator = (u32, u32);
    type Output = f64;

    fn add(&self, so_far: &mut (u32, u32), event: Event) {
        self.merge(so_far, (event.2, 1));
    }

    fn merge(&self, so_far: &mut (u32, u32), (sum, count): (u32, u32)) {
        *so_far = (so_far.0 + sum, so_far.1 + count);
    }

    fn result(&self, (sum, count): (u32, u32)) -> f64 {
        f64::from(sum) / f64::from(count)
    }
}

fn values(events: Vec<Event>) -> Vec<u32> {
    events.into_iter().map(|event| event.2).collect()
}

fn joined(left: Event, right: Event) -> Event {
    (left.0, left.1.max(right.1), left.2 + right.2)
}

fn digits(so_far: String, event: Event) -> String {
    format!("{so_far}/{}", event.2)
}

/// What the savepoints of `stored_formats.rs` lack.
fn many_kinds(events: DataStream<Event>) -> Vec<DataStream<String>> {
    let timed = stream! { events |> watermarks(.1, bounded(2ms)).uid("watermarks") };
    let keyed = || stream! { timed |> key_by(0) };
    let even = || stream! { timed |> filter(|event| event.2 % 2 == 0) |> key_by(0) };
    let accounts = || stream! { timed |> key_by(|event| Account { name: event.0.clone(), is_odd: event.2 % 2 == 1 }) };
    // Early results depend on when watermarks come, so these come only at the end.
    let held_back = stream! { events |> watermarks(.1, bounded(1h)).uid("held back") |> key_by(0) };
    vec![
        lines(
            "process",
            stream! { accounts() |> window(tumbling(20ms)) |> process(|all, ctx| ctx.emit((ctx.key().clone(), values(all)))) },
        ),
        lines("co_group", stream! { keyed() |> co_group(even(), tumbling(10ms)) }),
        lines("session fold", stream! { keyed() |> window(session(4ms)) |> fold(String::new(), digits) }),
        lines("session aggregate", stream! { keyed() |> window(session(4ms)) |> aggregate(Mean) }),
        lines("session join", stream! { keyed() |> join(even(), session(4ms)) }),
        lines(
            "sliding process",
            stream! { keyed() |> window(sliding(12ms, 4ms)) |> process(|all, ctx| ctx.emit((ctx.window().start, values(all)))) },
        ),
        lines("sliding reduce", stream! { keyed() |> window(sliding(12ms, 4ms)) |> reduce(joined) }),
        lines("sliding fold", stream! { keyed() |> window(sliding(12ms, 4ms)) |> fold(String::new(), digits) }),
        lines(
            "sliding aggregate",
            stream! { accounts() |> window(sliding(12ms, 4ms)).allowed_lateness(5ms) |> aggregate(Mean) },
        ),
        lines("sliding count", stream! { keyed() |> count_window(4).slide(3) |> fold(String::new(), digits) }),
        lines(
            "early",
            stream! { held_back |> window(tumbling(20ms)).trigger(end_of_window().early_every(5ms)) |> count() },
        ),
        lines(
            "purging",
            stream! { keyed() |> window(tumbling(30ms)).trigger(purging(every_records(3))) |> fold(String::new(), digits) },
        ),
        lines("all", stream! { timed |> window_all(tumbling(10ms)) |> max_by(2) }),
        lines("f32", stream! { timed |> map(|event| (event.0, event.2 as f32 / 4.0)) |> key_by(0) |> sum(1) }),
        lines(
            "f32 window",
            stream! { timed |> map(|event| (event.0, event.2 as f32 / 4.0)) |> key_by(0) |> window(tumbling(10ms)) |> sum(1) },
        ),
        lines(
            "state",
            stream! {
                accounts() |> state_ttl(100_000d) |> process(|event, seen: &mut Option<Vec<u32>>, ctx| {
                    seen.get_or_insert_default().push(event.2);
                    ctx.emit(seen.clone());
                })
            },
        ),
    ]
}

fn few_kinds(events: DataStream<Event>) -> Vec<DataStream<String>> {
    let keyed = stream! { events |> watermarks(.1, bounded(2ms)).uid("watermarks") |> key_by(0) };
    vec![
        lines("sum", stream! { keyed |> sum(2) }),
        lines("tumbling", stream! { keyed |> window(tumbling(10ms)) |> count() }),
        lines("session", stream! { keyed |> window(session(4ms)) |> fold(String::new(), digits) }),
        lines("interval join", stream! { keyed |> interval_join(keyed, 1ms..=7ms) }),
    ]
}

/// A job, and the ends by which a test holds it.
struct Rig {
    job: Job,
    tap: Tap<Event>,
    read: Counter,
    ledger: Ledger,
}

impl Rig {
    fn new(stages: Stages, mode: Mode, released: usize) -> Self {
        let event = |n| (["ann", "bob", "zoë"][n as usize % 3].to_owned(), i64::from(n + n / 15 * 4), n);
        let (tap, read, ledger) = (Tap::new((0..EVENTS).map(event), released), Counter::default(), Ledger::default());
        let counted = read.clone();
        let events = source(tap.clone()).uid("events").inspect(move |_| counted.add(1));
        let all = stages(events).into_iter().reduce(|all, next| all.union([next])).unwrap();
        let job = Job::new().add(all.sink(ledger.clone()).uid("ledger")).mode(mode);
        Self { job: job.checkpoint_interval(Millis::hours(1)), tap, read, ledger }
    }

    /// Runs the job to its end, and gives all its output and the number of events that this run read.
    fn finish(self, set: impl FnOnce(Job) -> Job) -> (Vec<String>, usize) {
        let report = execute(set(self.job)).unwrap();
        assert_eq!((report.late_records, report.warnings), (0, Vec::new()));
        (sorted(self.ledger.lines.lock().unwrap().clone()), self.read.get())
    }
}

fn spawn_on(processes: usize, job: Job) -> Vec<JobHandle> {
    if processes == 1 {
        return vec![job.spawn().unwrap()];
    }
    let hosts = hosts(processes);
    let member = |process| job.clone().cluster(Cluster::new(&hosts, process).secret("sesame".repeat(6)));
    (0..processes).map(|process| member(process).spawn().unwrap()).collect()
}

fn stop_in_mid_stream(rig: Rig, processes: usize, folder: &Path) {
    let mut running = spawn_on(processes, rig.job.parallelism(2).checkpoint_dir(folder).keep_checkpoints(2));
    rig.read.wait_for(SAVED_AFTER[0]);
    // A savepoint is also a checkpoint in the folder.
    running[0].savepoint(folder.with_file_name("savepoint")).unwrap();
    rig.tap.release(SAVED_AFTER[1]);
    rig.read.wait_for(SAVED_AFTER[1]);
    let first = running.remove(0);
    within_deadline(|| first.stop()).unwrap();
    running.into_iter().for_each(|other| drop(within_deadline(|| other.wait()).unwrap()));
}

fn assert_resumes(name: &str, stages: Stages, mode: Mode, processes: usize) {
    let scratch = tempfile::tempdir().unwrap();
    let today = scratch.path().join("today");
    stop_in_mid_stream(Rig::new(stages, mode, SAVED_AFTER[0]), processes, &today);
    let (undisturbed, _) = Rig::new(stages, mode, ALL).finish(|job| job.parallelism(1));
    assert!(undisturbed.len() > 10);
    for (sample, parallelism) in samples(name, &today).iter().flat_map(|sample| [(sample, 1), (sample, 3)]) {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(sample, folder.path());
        let (resumed, read) = Rig::new(stages, mode, ALL)
            .finish(|job| job.parallelism(parallelism).checkpoint_dir(folder.path()).keep_checkpoints(1));
        let left = names_in(folder.path());
        let is_pruned =
            matches!(&left[..], [claim, _, segments] if claim.starts_with(".attempt") && segments == "segments");
        assert!(is_pruned, "{} has {left:?}", sample.display());
        let difference = resumed.iter().zip(&undisturbed).find(|(resumed, undisturbed)| resumed != undisturbed);
        let expected = (None, undisturbed.len(), EVENTS as usize - SAVED_AFTER[1]);
        assert_eq!((difference, resumed.len(), read), expected, "{} at parallelism {parallelism}", sample.display());
    }
}

#[test]
fn a_streaming_job_resumes() {
    assert_resumes("streaming-folder", many_kinds, Mode::Streaming, 1);
}

#[test]
fn a_batch_job_resumes() {
    assert_resumes("batch-folder", few_kinds, Mode::Batch, 1);
}

#[test]
fn one_process_resumes_what_two_saved() {
    assert_resumes("cluster-folder", few_kinds, Mode::Streaming, 2);
}

#[cfg(feature = "time-zones")]
#[test]
fn windows_in_a_time_zone_resume() {
    /// The events are four hours apart, and Berlin's clocks go forward on the day of the last checkpoint.
    fn days(events: DataStream<Event>) -> Vec<DataStream<String>> {
        const MARCH_26_2024: i64 = 1_711_411_200_000;
        let day = tumbling(Millis::hours(24)).time_zone("Europe/Berlin");
        let keyed = stream! {
            events
                |> map(|(key, time, value)| (key, MARCH_26_2024 + (time + 6) * 4 * 3_600_000, value))
                |> watermarks(.1, bounded(2ms)).uid("watermarks")
                |> key_by(0)
        };
        vec![
            lines("count", stream! { keyed |> window(day.clone()) |> count() }),
            lines("process", stream! { keyed |> window(day) |> process(|all, ctx| ctx.emit(values(all))) }),
        ]
    }
    assert_resumes("time-zone-folder", days, Mode::Streaming, 1);
}

#[test]
fn a_finished_job_repeats_nothing() {
    let today = tempfile::tempdir().unwrap();
    let rig = || Rig::new(few_kinds, Mode::Streaming, ALL);
    rig().finish(|job| job.parallelism(2).checkpoint_dir(today.path()).keep_checkpoints(1));
    for sample in samples("finished-folder", today.path()) {
        let (folder, Rig { job, read, .. }) = (tempfile::tempdir().unwrap(), rig());
        copy_folder(&sample, folder.path());
        let report = execute(job.parallelism(3).checkpoint_dir(folder.path())).unwrap();
        assert_eq!((report.outcome, read.get()), (JobOutcome::AlreadyFinished, 0), "{}", sample.display());
    }
}
