//! What an earlier version stored must open. These are savepoints with every kind of state. See `samples.rs`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use stream_dsl::prelude::*;
use stream_dsl::{Promise, Record, Sink, SinkWriter, Subtask};

use crate::samples::{folder_of, new_format, stored};
use crate::support::*;

/// A key, a time and a value.
pub type Event = (u8, i64, u32);

const EVENTS: u32 = 40;
pub const SAVED_AFTER: usize = 23;
const DISTANT: i64 = i64::MAX / 2;

/// An exactly-once sink whose promises hold all that it was ever given, so that the savepoint holds the output too.
#[derive(Clone, Default)]
pub struct Ledger {
    pub lines: Arc<Mutex<Vec<String>>>,
}

impl Sink<String> for Ledger {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(self.clone())
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        *self.lines.lock().unwrap() = promises.last().map_or(Ok(Vec::new()), Promise::read)?;
        Ok(())
    }
}

impl SinkWriter<String> for Ledger {
    fn write(&mut self, mut lines: Vec<String>) -> Result<(), BoxError> {
        self.lines.lock().unwrap().append(&mut lines);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&*self.lines.lock().unwrap()).map(Some)
    }
}

pub fn lines<T: Record + std::fmt::Debug>(uid: &'static str, stream: DataStream<T>) -> DataStream<String> {
    stream.uid(uid).map(move |record| format!("{uid} {record:?}"))
}

/// `rules_in` counts rules as they are applied, and the loop lets its records go only if `loop_opens`.
fn job(tap: &Tap<Event>, mode: Mode, rules_in: &Counter, loop_opens: bool, ledger: &Ledger) -> Job {
    let events = stream! { source(tap.clone()).uid("events") |> watermarks(.1, bounded(2ms)).uid("watermarks") };
    let keyed = || stream! { events |> key_by(0) };
    let rules = source(elements([(0u8, 10u32), (1, 20)])).uid("rules");
    let rules_in = rules_in.clone();
    let update = move |(key, factor), table: &mut BTreeMap<u8, u32>| {
        table.insert(key, factor);
        rules_in.add(1);
    };
    // Only events after the savepoint look at the table, as earlier ones race with the rules.
    let later = |event: &Event| event.2 as usize >= SAVED_AFTER;
    let mut branches = vec![
        lines("sum", stream! { keyed() |> state_ttl(Millis::new(DISTANT)) |> sum(2) }),
        lines("min", stream! { keyed() |> min(2) }),
        lines("max", stream! { keyed() |> max(2) }),
        lines("min_by", stream! { keyed() |> min_by(2) }),
        lines("max_by", stream! { keyed() |> max_by(2) }),
        lines("reduce", stream! { keyed() |> reduce(|a, b| (a.0, a.1, a.2 ^ b.2)) }),
        lines("fold", stream! { keyed() |> fold(0, |total, event| total + event.2) }),
        lines("tumbling", stream! { keyed() |> window(tumbling(10ms)).allowed_lateness(5ms) |> sum(2) }),
        lines("sliding", stream! { keyed() |> window(sliding(12ms, 4ms).offset(1ms)) |> count() }),
        lines("session", stream! { keyed() |> window(session(4ms)) |> max(2) }),
        lines("trigger", stream! { keyed() |> window(tumbling(30ms)).trigger(every_records(3)) |> count() }),
        lines("evictor", stream! { keyed() |> window(tumbling(30ms)).evictor(keep_last(4)) |> sum(2) }),
        lines("clock window", stream! { keyed() |> window(tumbling(100_000d).processing_time()) |> count() }),
        lines("count window", stream! { keyed() |> count_window(5) |> sum(2) }),
        lines("join", stream! { keyed() |> join(keyed(), tumbling(5ms)) }),
        lines("interval join", stream! { keyed() |> interval_join(keyed(), 1ms..=7ms) }),
        lines(
            "timers",
            stream! {
                keyed() |> process_with_timers(
                    |event, total: &mut Option<u32>, ctx| {
                        *total.get_or_insert(0) += event.2;
                        if !(3..30).contains(&event.2) {
                            ctx.set_timer(event.1 + 100);
                            ctx.set_clock_timer(DISTANT + event.1);
                        }
                    },
                    |time, total, ctx| ctx.emit((time, *total)),
                )
            },
        ),
        lines(
            "broadcast",
            stream! {
                events |> with_broadcast(rules, update.clone()) |> process(move |event, table, ctx| ctx.emit(later(&event).then(|| table.get(&event.0).copied())))
            },
        ),
        lines(
            "keyed broadcast",
            stream! {
                keyed() |> with_broadcast(rules, update) |> process(move |event, table, seen: &mut Option<u32>, ctx| {
                    *seen.get_or_insert(0) += 1;
                    ctx.emit((*seen, later(&event).then_some(table.len())));
                })
            },
        ),
        lines("sequence", stream! { source(sequence(-2..2i8)) }),
    ];
    if mode == Mode::Streaming {
        branches.push(stream! {
            let head = events |> iterate();
            head |> filter(move |_| !loop_opens) |> close_with(head);
            head |> filter(move |_| loop_opens) |> map(|event| format!("loop {event:?}"))
        });
    }
    let all = branches.into_iter().reduce(|all, next| all.union([next])).unwrap();
    Job::new().add(all.sink(ledger.clone()).uid("ledger")).mode(mode)
}

pub fn events(released: usize) -> Tap<Event> {
    Tap::new((0..EVENTS).map(|n| ((n % 3) as u8, i64::from(n + n / 15 * 4), n)), released)
}

/// Runs the job to its end. The events after the savepoint wait until the rules are in.
fn output(mode: Mode, restore: Option<&Path>, parallelism: usize) -> Vec<String> {
    let (tap, rules_in, ledger) =
        (events(if restore.is_some() { ALL } else { 0 }), Counter::default(), Ledger::default());
    let job = restore.into_iter().fold(job(&tap, mode, &rules_in, true, &ledger), Job::restore);
    let running = job.parallelism(parallelism).spawn().unwrap();
    rules_in.wait_for(if restore.is_some() { 0 } else { 4 * parallelism });
    tap.release(ALL);
    let report = within_deadline(|| running.wait()).unwrap();
    assert_eq!((report.late_records, report.warnings), (0, Vec::new()));
    sorted(ledger.lines.lock().unwrap().clone())
}

fn save_at(path: &Path, mode: Mode) {
    let (tap, rules_in) = (events(SAVED_AFTER), Counter::default());
    let running = job(&tap, mode, &rules_in, false, &Ledger::default()).parallelism(2).spawn().unwrap();
    rules_in.wait_for(8);
    tap.dry.wait_for(1);
    running.savepoint(path).unwrap();
    within_deadline(|| running.stop()).unwrap();
}

/// The windows of format 1 kept the other fields of their latest record, not of their first. Here that is the time.
fn without_window_time(line: &str) -> String {
    let keeps_a_record =
        ["tumbling (", "session (", "evictor (", "count window ("].iter().any(|it| line.starts_with(it));
    match Vec::from_iter(line.split(", "))[..] {
        [stage_and_key, _, value] if keeps_a_record => format!("{stage_and_key}, {value}"),
        _ => line.to_owned(),
    }
}

#[test]
fn every_stored_format_and_todays_restore_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let today = new_format().unwrap_or(scratch.path().to_owned());
    for (mode, name) in [(Mode::Streaming, "streaming"), (Mode::Batch, "batch")] {
        save_at(&today.join(name), mode);
        let undisturbed = output(mode, None, 1);
        assert!(undisturbed.len() > 300);
        for (folder, parallelism) in stored().chain([today.clone()]).flat_map(|it| [(it.clone(), 1), (it, 3)]) {
            let comparable = |lines: &[String]| {
                let is_old = folder == folder_of("1");
                sorted(lines.iter().map(|line| if is_old { without_window_time(line) } else { line.clone() }).collect())
            };
            let restored = comparable(&output(mode, Some(&folder.join(name)), parallelism));
            let undisturbed = comparable(&undisturbed);
            let difference = restored.iter().zip(&undisturbed).find(|(restored, undisturbed)| restored != undisturbed);
            assert_eq!((difference, restored.len()), (None, undisturbed.len()), "{}/{name}", folder.display());
        }
    }
}
