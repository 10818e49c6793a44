//! Savepoints of the stages that format 3 was the first to have. See `samples.rs`.

use std::path::Path;

use stream_dsl::prelude::*;

use crate::samples::{new_format, stored};
use crate::stored_formats::{Event, Ledger, SAVED_AFTER, events, lines};
use crate::support::*;

fn job(tap: &Tap<Event>, mode: Mode, ledger: &Ledger) -> Job {
    let events = stream! { source(tap.clone()).uid("events") |> watermarks(.1, bounded(6ms)).uid("watermarks") };
    let keyed = || stream! { events |> key_by(0) };
    let sparse = || stream! { events |> filter(|event| event.2 % 20 < 4) |> key_by(0) };
    let branches = [
        lines("rolling", stream! { keyed() |> summarize(count(), sum(.2), mean(.2), min(.2), max(.2)) }),
        lines(
            "summary",
            stream! {
                keyed() |> window(sliding(12ms, 4ms)) |> summarize(
                    first(.2), last(.2), count_distinct(.2), approx_distinct(.2), quantile(.2, 0.5), mean(|it| it.2 as f64),
                )
            },
        ),
        lines("top", stream! { keyed() |> window(tumbling(30ms)) |> top(2, .2) }),
        lines("gaps", stream! { sparse() |> window(tumbling(4ms)).fill_gaps(40ms).flat_rows() |> count() }),
        lines(
            "moves",
            stream! { keyed() |> window(global()).trigger(purging(moved_by(|it: &Event| it.2, 7))) |> count() },
        ),
        lines("left join", stream! { keyed() |> left_interval_join(sparse(), 1ms..=7ms) }),
        lines("outer join", stream! { sparse() |> outer_interval_join(keyed(), 1ms..=7ms) }),
        lines("as of", stream! { keyed() |> join_as_of(sparse()) }),
        lines("distinct", stream! { keyed() |> distinct(10ms) }),
        lines("sorted", stream! { keyed() |> sort_by_time().uid("sort") |> fold(0, |all, event| all * 2 + event.2) }),
        lines(
            "pattern",
            stream! {
                keyed()
                    |> pattern(|event| event.2 % 2 == 0).times(1..)
                    |> followed_by(|event| event.2 % 5 == 0)
                    |> within(30ms).skip_past_match()
                    |> matches()
            },
        ),
    ];
    let all = branches.into_iter().reduce(|all, next| all.union([next])).unwrap();
    Job::new().add(all.sink(ledger.clone()).uid("ledger")).mode(mode)
}

fn output(mode: Mode, restore: Option<&Path>, parallelism: usize) -> Vec<String> {
    let ledger = Ledger::default();
    let job = restore.into_iter().fold(job(&events(ALL), mode, &ledger), Job::restore);
    assert_eq!(execute(job.parallelism(parallelism)).unwrap().warnings, [""; 0]);
    sorted(ledger.lines.lock().unwrap().clone())
}

#[test]
fn every_stored_format_and_todays_restore_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let today = new_format().unwrap_or(scratch.path().to_owned());
    for (mode, name) in [(Mode::Streaming, "stages"), (Mode::Batch, "batch-stages")] {
        let tap = events(SAVED_AFTER);
        save(job(&tap, mode, &Ledger::default()).parallelism(2), &tap, &today.join(name));
        let undisturbed = output(mode, None, 1);
        assert!(undisturbed.len() > 200);
        for (folder, parallelism) in stored().skip(2).chain([today.clone()]).flat_map(|it| [(it.clone(), 1), (it, 3)]) {
            assert_eq!(output(mode, Some(&folder.join(name)), parallelism), undisturbed, "{}/{name}", folder.display());
        }
    }
}
