//! The jobs that the children run, in their working folder. Each gives the same lines however records interleave.

use std::time::Duration;

use stream_dsl::connectors::PartFiles;
use stream_dsl::prelude::*;
use stream_dsl::{Record, RestartPolicy};

use crate::fuse::{Id, Moment, Tripwire, pass};
use crate::operating::{Nested, SlowKey};

pub const JOB: &str = "STREAM_DSL_TEST_JOB";

pub const KILLED: [&str; 10] =
    ["sum", "windows", "contents", "join", "summaries", "in order", "timers", "batch", "loop", "numbers"];

pub fn records_of(job: &str) -> u64 {
    if job == "numbers" { 1_000_000 } else { 20_000 }
}

/// Slow enough for several checkpoints, even in a release build.
fn numbers(job: &str) -> DataStream<u64> {
    let count = records_of(job);
    source(sequence(1..=count)).inspect(move |n| {
        pass(Moment::Record);
        if n % (count / 400) == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    })
}

fn timed(job: &str) -> DataStream<u64> {
    stream! { numbers(job) |> watermarks(|n| *n, bounded(0s)) }
}

fn written<T: Record>(stream: DataStream<T>) -> Job {
    written_to(part_files("parts"), stream)
}

fn written_to<T: Record>(parts: PartFiles, stream: DataStream<T>) -> Job {
    stream_job! {
        stream |> write_text("out.txt").uid("file");
        stream |> sink(Tripwire);
        stream |> write_text(parts).uid("parts");
    }
}

fn get_stuck() {
    println!("stuck");
    std::thread::sleep(Duration::from_secs(3600));
}

pub fn named(job: &str) -> Job {
    match job {
        "follow" => stream_job! { source(text_files("logs/app.log").follow()) |> write_text("out.txt") },
        // Lines that logrotate drops between its copy and its truncation may have been seen.
        "follow with gaps" => stream_job! { source(text_files("logs").follow().allow_gaps()) |> write_text("out.txt") },
        "numbers" => stream_job! { numbers(job) |> write_text("out.txt") },
        "sum" => written_to(
            part_files("parts").keep_open().roll_at_size(20_000),
            stream! { numbers(job) |> map(|n| (n % 97, 1u64)) |> key_by(|r| Id(r.0)) |> sum(1) },
        ),
        "windows" => written(stream! {
            let keyed = timed(job) |> filter(|n| n % 500 < 450) |> key_by(|n| Id(n % 13));
            let sliding = keyed |> window(sliding(300ms, 100ms)) |> count();
            let sessions = keyed |> window(session(40ms)) |> fold(0, |total, n| total + n);
            sliding |> union(sessions) |> map(|row| (row.key.0, row.start, row.end, row.value))
        }),
        // These windows keep their records.
        "contents" => written(stream! {
            let keyed = timed(job) |> filter(|n| n % 500 < 450) |> key_by(|n| Id(n % 13));
            let sliding = keyed |> window(sliding(600ms, 200ms)) |> process(|records, ctx| {
                ctx.emit((ctx.key().0, ctx.window().start, records.iter().sum::<u64>()))
            });
            let sessions = keyed |> window(session(40ms)) |> process(|records, ctx| {
                ctx.emit((ctx.key().0, ctx.window().start, records.iter().sum::<u64>()))
            });
            let counted = keyed |> count_window(30).slide(10) |> count() |> map(|(key, count)| (key.0, -1, count));
            sliding |> union(sessions, counted)
        }),
        "join" => written(stream! {
            let all = timed(job);
            let left = all |> filter(|n| n % 2 == 0) |> key_by(|n| Id(n % 31));
            let right = all |> filter(|n| n % 3 == 0) |> key_by(|n| Id(n % 31));
            left |> interval_join(right, -100ms..=100ms) |> union(left |> join(right, tumbling(200ms)))
        }),
        "summaries" => written(stream! {
            let named = timed(job)
                |> filter(|n| n % 2_000 < 1_200)
                |> lookup(|n| n % 13, sequence(0..9u64), |row| *row).reload_every(5ms)
                |> key_by(|(n, _)| Id(n % 13));
            let measured = named
                |> window(sliding(300ms, 100ms)).fill_gaps(500ms)
                |> summarize(count(), sum(.1), first(.0), quantile(.0, 0.9), approx_distinct(.0), count_distinct(.0).only(|it| it.0 % 3 == 0), count_distinct(.0))
                |> map(|row| format!("{} {} {:?}", row.key.0, row.start, row.value));
            let best = named |> window(tumbling(500ms)) |> top(3, .0) |> map(|row| format!("{:?}", row.value));
            let rolling = named |> summarize(count()) |> map(|(key, count)| format!("{} {count}", key.0));
            measured |> union(best, rolling)
        }),
        "in order" => written(stream! {
            // Five stages read these, and under the least budget each use of a key goes to the disk.
            let all = timed(job) |> filter(|n| n % 3_000 < 700);
            let keyed = all |> key_by(|n| Id(n % 31));
            let thirds = all |> filter(|n| n % 3 == 0 && n % 1_000 < 500) |> key_by(|n| Id(n % 31));
            let unmatched = keyed |> outer_interval_join(thirds, -40ms..=100ms);
            let latest = keyed |> join_as_of(thirds) |> map(|(n, third)| (Some(n), third));
            let spaced = keyed |> distinct(100ms) |> map(|n| (Some(n), Some(0)));
            let moves = keyed
                |> sort_by_time()
                |> window(global()).trigger(purging(moved_by(|n: &u64| *n, 200)))
                |> summarize(last(|n| *n), count())
                |> map(|row| (Some(row.value.0), Some(row.value.1)));
            let matches = keyed
                |> pattern(|n| n % 5 == 0).times(2..=3)
                |> followed_by(|n| n % 7 == 0)
                |> within(600ms).skip_past_match()
                |> matches()
                |> map(|(fifths, seventh)| (Some(fifths.iter().sum()), Some(seventh)));
            unmatched |> union(latest, spaced, moves, matches)
        }),
        "timers" => written(stream! {
            timed(job) |> key_by(|n| Id(n / 7)) |> process_with_timers(
                |n, total: &mut Option<u64>, ctx| {
                    *total.get_or_insert(0) += n;
                    ctx.set_timer((n / 7 * 7 + 900) as i64);
                },
                |time, total, ctx| ctx.emit((time, total.take())),
            )
        }),
        "batch" => written(stream! {
            let all = timed(job);
            let sums = all |> map(|n| (n % 997, n)) |> key_by(|r| Id(r.0)) |> sum(1);
            // Each record gives its key's previous one, which shows that they were sorted.
            let steps = all |> key_by(|n| Id(n % 97)) |> process(|n, last: &mut Option<u64>, ctx| {
                ctx.emit((n, last.replace(n).unwrap_or(0)))
            });
            let summaries = all |> key_by(|n| Id(n % 89)) |> summarize(count(), last(|n| *n)) |> map(|it| it.1);
            sums |> union(steps, summaries)
        })
        .mode(Mode::Batch),
        // Ten megabytes of state, and little output.
        "large" => written(stream! {
            numbers(job) |> key_by(|n| Id(n % 10_000)) |> process(|n, seen: &mut Option<(u64, String)>, ctx| {
                if let Some((first, padding)) = seen.replace((n, "x".repeat(1_000))) {
                    ctx.emit((first + n, padding.len()));
                }
            })
        }),
        "loop" => written(stream! {
            let head = numbers(job) |> map(|n| (Id(n), n % 23, 0u64)) |> iterate();
            let stepped = head |> key_by(1) |> map(|(id, left, total)| (id, left, total + left));
            stepped |> filter_map(|(id, left, total)| Some((id, left.checked_sub(1)?, total))) |> close_with(head);
            stepped |> filter_map(|(id, left, total)| (left == 0).then_some((id.0, total)))
        }),
        "endless" => {
            stream_job! { source(sequence(0..u64::MAX)) |> rebalance() |> filter(|n| n % 100_000 == 0) |> print() }
        }
        "piped" => stream_job! {
            let lines = source(stdin_lines());
            lines |> watermarks(|_| 0i64, bounded(0s)) |> window_all(tumbling(1h)) |> count() |> write_text("out.txt");
            lines |> print();
        },
        "stuck" => stream_job! { source(elements([0u8])) |> for_each(|_| get_stuck()) },
        "stuck with state" => stream_job! {
            source(sequence(1..=10_000u64))
                |> key_by(|n| *n)
                |> reduce(|a, b| a + b)
                |> filter(|n| *n == 10_000)
                |> for_each(|_| get_stuck())
        },
        "nothing" => stream_job! { source(elements([0u8])) |> discard() },
        "copy" => stream_job! { source(text_files("input")) |> write_text("out.txt") },
        "counts" | "new counts" => {
            let mark = if job == "counts" { "" } else { " new" };
            stream_job! {
                source(text_files("input").follow())
                    |> map(|word| (word, 1u64))
                    |> key_by(0)
                    |> sum(1)
                    |> map(move |(word, count)| format!("{word} {count}{mark}"))
                    |> write_text("out.txt")
            }
        }
        "slow restore" => stream_job! {
            source(text_files("input").follow())
                |> watermarks(|_| 0i64, bounded(0s).idle_after(10ms))
                |> key_by(|line| SlowKey(line.clone()))
                |> reduce(|first, _| first)
                |> write_text("out.txt")
        }
        .restart_policy(RestartPolicy::attempts(1)),
        "nested" => {
            stream_job! { source(elements([200_000])) |> map(Nested) |> key_by(|_| 0) |> reduce(|a, _| a) |> discard() }
        }
        "deep folders" => stream_job! { source(sequence(0..10u8)) |> write_text(part_files("one/two/parts")) },
        _ => panic!("there is no job {job}"),
    }
}
