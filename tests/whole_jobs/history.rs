//! `history.then(live)`.

use std::sync::{Arc, Mutex};

use stream_dsl::prelude::*;

use crate::support::*;

/// Three files of a minute each, in `in`.
fn three_minutes() -> Folder {
    let folder = Folder::new();
    (0..3).for_each(|minute| _ = folder.file(&format!("in/{minute}"), minute * 60..(minute + 1) * 60));
    folder
}

#[test]
fn a_followed_file_goes_on_in_the_window_that_history_left_open() {
    for parallelism in PARALLELISMS {
        let folder = three_minutes();
        let log = folder.file("log", [179]);
        let seconds = source(json_lines(folder.path("in")).then(json_lines(&log).follow()));
        let job = Live::start(at(parallelism), by_minute(in_order(seconds)));
        assert_eq!(job.next(2), full_minutes(2));
        append(&log, [179, 180]);
        assert_eq!(job.next(1), [(2, 62)]);
        job.stop();
    }
}

#[test]
fn a_channel_goes_on_in_the_window_that_history_left_open() {
    for parallelism in PARALLELISMS {
        let (folder, (sender, live)) = (three_minutes(), channel_source());
        let seconds = source(json_lines(folder.path("in")).then(live));
        let job = Live::start(at(parallelism), by_minute(in_order(seconds)));
        assert_eq!(job.next(2), full_minutes(2));
        [179, 180].into_iter().for_each(|second| sender.send(second).unwrap());
        drop(sender);
        assert_eq!(job.next(2), [(2, 61), (3, 1)]);
        job.stop();
    }
}

#[test]
fn each_of_three_parts_is_read_only_after_the_one_before() {
    const PART: i64 = 30_000;
    let folder = Folder::new();
    let (second, third) = (folder.file("second", PART..2 * PART), folder.file("third", 2 * PART..3 * PART));
    for parallelism in PARALLELISMS {
        let parts = Arc::new(Mutex::new(Vec::new()));
        let seen = parts.clone();
        let numbers = source(sequence(0..PART).then(json_lines(&second)).then(json_lines(&third)))
            .inspect(move |n| seen.lock().unwrap().push(n / PART));
        assert!(results(parallelism, numbers) == Vec::from_iter(0..3 * PART));
        assert!(parts.lock().unwrap().is_sorted(), "at parallelism {parallelism}");
    }
}

#[test]
fn the_live_part_is_not_read_and_holds_no_time_back_while_history_lasts() {
    const FIRST_MINUTE: i64 = -20_000_000;
    let folder = Folder::new();
    let log = folder.file("log", [0]);
    for parallelism in PARALLELISMS {
        let seconds = source(sequence(FIRST_MINUTE * 60..0).then(json_lines(&log).follow()))
            .inspect(|second| assert!(*second < 0, "the live part was read"));
        let job = Live::start(at(parallelism), by_minute(in_order(seconds)));
        let first = job.next(1);
        assert!(!first.is_empty());
        assert!([first, job.stop().0].concat().contains(&(FIRST_MINUTE, 60)));
    }
}

#[test]
fn a_job_resumes_in_any_of_three_parts() {
    const PART: i64 = 90_000;
    let folder = Folder::new();
    let part =
        |index: i64| folder.file(&index.to_string(), (index * PART..(index + 1) * PART).map(|n| format!("{n:<30}")));
    let parts = [part(0), part(1), part(2)];
    let runs = in_several_runs(20_000, |share| {
        let seconds = source(json_lines(&parts[0]).then(json_lines(&parts[1])).then(json_lines(&parts[2])));
        by_minute(in_order(seconds.uid("parts").inspect(share.count())).uid("time"))
    });
    assert!(runs.len() > 3, "only {} runs", runs.len());
    assert!(sorted(runs.concat()) == full_minutes(3 * PART / 60));
}

#[test]
fn a_job_that_resumes_in_the_live_part_keeps_its_state_and_repeats_no_history() {
    let folder = three_minutes();
    let log = folder.file("log", [180]);
    let start = |parallelism| {
        let seconds = source(json_lines(folder.path("in")).then(json_lines(&log).follow())).uid("seconds");
        Live::start(folder.job(parallelism), by_minute(in_order(seconds).uid("time")))
    };
    let job = start(2);
    assert_eq!(job.next(3), full_minutes(3));
    assert_eq!(job.stop().0, []);
    for (minute, parallelism) in [(3, 4), (4, 1)] {
        append(&log, [minute * 60 + 1, minute * 60 + 60]);
        let job = start(parallelism);
        assert_eq!(job.next(1), [(minute, 2)]);
        assert_eq!(job.stop().0, []);
    }
}

#[test]
fn a_stop_during_history_loses_nothing_that_a_channel_has_accepted() {
    let (sender, live) = channel_source();
    sender.send(-1).unwrap();
    let read = Gauge::default();
    let job = Live::start(at(2), source(sequence(0..500_000).then(live)).inspect(read.change(1)).filter(|n| *n < 0));
    wait_until(|| read.now() > 0);
    assert_eq!(job.stop().0, [-1]);
}

#[test]
fn a_stop_does_not_read_all_of_history_for_an_empty_channel() {
    const HISTORY: i64 = 20_000_000;
    let ((_sender, live), read) = (channel_source(), Gauge::default());
    let job = Live::start(at(2), source(sequence(0..HISTORY).then(live)).inspect(read.change(1)).filter(|_| false));
    wait_until(|| read.now() > 0);
    job.stop();
    assert!(read.now() < HISTORY, "the stop waited for all of history");
}

#[test]
fn a_part_that_never_ends_must_come_last() {
    let folder = three_minutes();
    let endless = || json_lines::<i64>(folder.path("in")).follow();
    for seconds in [source(endless().then(elements([1]))), source(elements([1]).then(endless()).then(elements([2])))] {
        let error = execute(at(2).add(seconds.discard())).unwrap_err().to_string();
        assert!(error.contains("has no end; put it last"), "{error}");
    }
}

#[test]
fn a_stop_that_waits_for_history_ends_no_other_channel() {
    let ((waiting, live), (other, seconds)) = (channel_source::<i64>(), channel_source::<i64>());
    waiting.send(0).unwrap();
    other.send(0).unwrap();
    let job = at(2).add(source(sequence(0..500_000).then(live)).discard());
    let (rows, report) = Live::start(job, by_minute(in_order(source(seconds)))).stop();
    assert_eq!((rows, report.outcome), (Vec::new(), stream_dsl::JobOutcome::Stopped));
}
