//! Every kind of state gives the same rows under any budget, also through checkpoints and changes of parallelism.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use stream_dsl::Record;
use stream_dsl::prelude::*;

use crate::support::*;

/// A key that is as awkward as a key may be: equal ones differ in their bytes, and many have one hash.
#[derive(Clone, Serialize, Deserialize)]
struct Name(String);

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0[1..self.0.len() - 1].hash(state);
    }
}

impl Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.to_lowercase())
    }
}

/// A key, a time and a value.
type Event = (Name, i64, u64);

const EVENTS: usize = 2400;

/// A third have one key, and times are up to 40 out of order.
fn events() -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(14);
    let event = |n: usize| {
        let key = if random.u8(..3) == 0 { 0 } else { random.u8(..60) };
        (Name(format!("{}{key:02}", if random.bool() { 'k' } else { 'K' })), n as i64 + random.i64(0..40), n as u64)
    };
    (0..EVENTS).map(event).collect()
}

fn lines<T: Record + Debug>(uid: &'static str, stream: DataStream<T>) -> DataStream<String> {
    stream.uid(uid).map(move |record| format!("{uid} {record:?}"))
}

/// Depends on the order.
fn digest(so_far: u64, event: Event) -> u64 {
    so_far.wrapping_mul(31).wrapping_add(event.2)
}

fn job(tap: &Tap<Event>, mode: Mode, out: &Collected<String>) -> Job {
    let events = stream! { source(tap.clone()).parallelism(1) |> watermarks(.1, bounded(40ms)).parallelism(1) };
    let keyed = || stream! { events |> key_by(0) };
    let few = || stream! { events |> filter(|event| event.2 % 50 == 0).parallelism(1) |> key_by(0) };
    let rules = stream! { source(elements([3u64])).uid("rules") };
    let branches = [
        lines("sum", stream! { keyed() |> state_ttl(1d) |> sum(2) }),
        lines("fold", stream! { keyed() |> fold(0, digest) }),
        lines("tumbling", stream! { keyed() |> window(tumbling(700ms)).allowed_lateness(300ms) |> fold(0, digest) }),
        lines("sliding", stream! { keyed() |> window(sliding(900ms, 300ms)) |> count() }),
        lines("listed", stream! { keyed() |> window(tumbling(1s)) |> process(|all, ctx| ctx.emit(all)) }),
        lines("overlaps", stream! { keyed() |> window(sliding(1s, 500ms)) |> process(|all, ctx| ctx.emit(all)) }),
        lines("session", stream! { keyed() |> window(session(12ms)) |> fold(0, |sum, event| sum + event.2) }),
        lines("trigger", stream! { keyed() |> window(tumbling(1s)).trigger(every_records(40)) |> fold(0, digest) }),
        lines("count window", stream! { keyed() |> count_window(30).slide(7) |> fold(0, digest) }),
        lines("join", stream! { keyed() |> join(few(), tumbling(1s)) }),
        lines("interval join", stream! { few() |> interval_join(keyed(), -500ms..=20ms) }),
        lines(
            "timers",
            stream! {
                keyed() |> process_with_timers(
                    |event, count: &mut Option<u64>, ctx| {
                        *count.get_or_insert(0) += 1;
                        let end = 10_000 + event.1 / 100;
                        if event.2 % 3 == 0 { ctx.cancel_timer(end - 4) } else { ctx.set_timer(end) }
                    },
                    |time, count, ctx| ctx.emit((ctx.key().clone(), time, count.take())),
                )
            },
        ),
        lines(
            "broadcast",
            stream! {
                keyed()
                    |> with_broadcast(rules, |rule, factor: &mut u64| *factor = rule)
                    |> process(|event, factor, last: &mut Option<u64>, ctx| ctx.emit(last.replace(event.2 * factor)))
            },
        ),
    ];
    let all = branches.into_iter().reduce(|all, next| all.union([next])).unwrap();
    Job::new().add(all.collect_into(out)).mode(mode)
}

fn assert_same(found: Vec<String>, right: &[String], case: &str) {
    let found = sorted(found);
    let difference = found.iter().zip(right).find(|(found, right)| found != right);
    assert_eq!((difference, found.len()), (None, right.len()), "{case}");
}

fn undisturbed(mode: Mode) -> Vec<String> {
    let out = Collected::new();
    execute(job(&Tap::new(events(), ALL), mode, &out).parallelism(1)).unwrap();
    sorted(out.take())
}

/// Three runs, each with several checkpoints that build on each other.
fn with_stops(mode: Mode, budget: impl Fn(Job, usize) -> Job) -> Vec<String> {
    let (folder, out) = (tempfile::tempdir().unwrap(), Collected::new());
    for (run, parallelism) in [2, 3, 1].into_iter().enumerate() {
        let tap = Tap::new(events(), run * EVENTS / 3);
        let job = job(&tap, mode, &out).parallelism(parallelism).checkpoint_dir(folder.path().join("saved"));
        let running = budget(job, run).spawn().unwrap();
        for released in [700, 740, 780, 800].map(|count| run * EVENTS / 3 + count) {
            tap.release(released);
            tap.read.wait_for(released - run * EVENTS / 3);
            running.savepoint(folder.path().join(released.to_string())).unwrap();
        }
        if run == 2 {
            tap.release(ALL);
        }
        within_deadline(move || if run == 2 { running.wait() } else { running.stop() }).unwrap();
    }
    out.take()
}

#[test]
fn changes_add_up_to_the_whole_state() {
    for mode in [Mode::Streaming, Mode::Batch] {
        assert_same(with_stops(mode, |job, _| job), &undisturbed(mode), &format!("{mode:?}"));
    }
}

#[cfg(feature = "disk-state")]
#[test]
fn any_budget_gives_the_same_rows() {
    for mode in [Mode::Streaming, Mode::Batch] {
        let right = undisturbed(mode);
        for budgets in [[2 << 10; 3], [200 << 10, 1 << 30, 30 << 10]] {
            let found = with_stops(mode, |job, run| job.state_memory(budgets[run]));
            assert_same(found, &right, &format!("{mode:?} with {budgets:?}"));
        }
    }
}

/// A key that is written differently each time that it has been read.
#[cfg(feature = "disk-state")]
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Members(std::collections::HashSet<u32>);

#[cfg(feature = "disk-state")]
impl Hash for Members {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().min().hash(state);
    }
}

#[cfg(feature = "disk-state")]
#[test]
fn a_key_whose_bytes_change_on_disk_has_one_state_after_a_restore() {
    let (folder, out) = (tempfile::tempdir().unwrap(), Collected::new());
    let numbers = || (0..400u32).chain(0..50).chain(0..400);
    let job = |tap: &Tap<u32>| {
        let job = stream_job! {
            source(tap.clone())
                |> key_by(|n| Members((*n..n + 8).collect()))
                |> fold(0, |count, _| count + 1)
                |> map(|(_, count)| count)
                |> collect_into(&out)
        };
        job.parallelism(1).state_memory(4096).checkpoint_dir(folder.path().join("saved"))
    };
    let tap = Tap::new(numbers(), 400);
    let running = job(&tap).spawn().unwrap();
    tap.read.wait_for(400);
    running.savepoint(folder.path().join("base")).unwrap();
    tap.release(450);
    tap.read.wait_for(450);
    within_deadline(|| running.stop()).unwrap();
    execute(job(&Tap::new(numbers(), ALL))).unwrap();
    assert_eq!(out.take(), [vec![1; 400], vec![2; 50], vec![3; 50], vec![2; 350]].concat());
}
