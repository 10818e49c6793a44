//! Where the clock bears on event time: silent inputs, and records from the future.

use std::time::UNIX_EPOCH;

use stream_dsl::WatermarkStrategy;
use stream_dsl::prelude::*;
use stream_dsl::testing::{Harness, TestInput, TestOutput};

use crate::support::*;

const HOUR: i64 = 3_600_000;

/// Counts times by ten seconds: the start and the count of each window. The clock starts at 0.
fn counting(strategy: WatermarkStrategy) -> (Harness, TestInput<i64>, TestOutput<(i64, u64)>) {
    let mut harness = Harness::new();
    let (input, times) = harness.input::<i64>();
    let counts = harness.output(stream! {
        times |> watermarks(|time| *time, strategy) |> window_all(tumbling(10s)) |> count() |> map(|row| (row.start, row.value))
    });
    (harness, input, counts)
}

#[test]
fn the_clock_moves_event_time_only_after_an_unbroken_silence() {
    let (mut harness, input, counts) = counting(bounded(Millis::seconds(5)).advance_by_clock(Millis::seconds(30)));
    for time in [1_000, 2_000, 3_000] {
        harness.send(&input, time).unwrap();
        harness.advance_clock(Millis::seconds(29)).unwrap();
        assert_eq!(counts.take(), []);
    }
    harness.advance_clock(Millis::seconds(1)).unwrap();
    assert_eq!(counts.take(), [(0, 3)]);

    harness.send(&input, 41_000).unwrap();
    harness.advance_clock(Millis::seconds(29)).unwrap();
    assert_eq!(counts.take(), [], "a record ends the silence");
}

#[test]
fn event_time_keeps_pace_with_the_clock_less_the_bound() {
    let (mut harness, input, counts) = counting(bounded(Millis::seconds(5)).advance_by_clock(Millis::seconds(2)));
    harness.send(&input, 1_000).unwrap();
    (0..13).for_each(|_| harness.advance_clock(Millis::seconds(1)).unwrap());
    assert_eq!(counts.take(), []);
    harness.advance_clock(Millis::seconds(2)).unwrap();
    assert_eq!(counts.take(), [(0, 1)]);
}

#[test]
fn the_clock_moves_event_time_after_a_restart_with_no_new_record() {
    let (mut harness, input, counts) = counting(bounded(Millis::seconds(5)).advance_by_clock(Millis::seconds(30)));
    harness.send(&input, 1_000).unwrap();
    harness.restart().unwrap();
    harness.advance_clock(Millis::seconds(30)).unwrap();
    assert_eq!(counts.take(), [(0, 1)]);
}

#[test]
fn the_last_window_of_silent_files_fires_by_the_clock() {
    let folder = Folder::new();
    folder.file("in/behind", [1]);
    folder.file("in/ahead", [2, 59]);
    for parallelism in PARALLELISMS {
        let seconds = stream! {
            source(json_lines(folder.path("in")).follow()) |> watermarks(time_of, bounded(0s).advance_by_clock(100ms))
        };
        let job = Live::start(at(parallelism), by_minute(seconds));
        assert_eq!(job.next(1), [(0, 3)]);
        job.stop();
    }
}

#[test]
fn a_record_is_from_the_future_once_it_is_more_than_the_limit_after_the_clock() {
    let (mut harness, input, counts) = counting(bounded(Millis::new(0)).max_ahead(Millis::hours(1)));
    harness.advance_clock(Millis::seconds(5)).unwrap();
    harness.send_all(&input, [1_000, HOUR + 5_001]).unwrap();
    harness.send(&input, 2_000).unwrap();
    assert_eq!((counts.take(), harness.report().future_records), (vec![], 1));
    harness.send(&input, HOUR + 5_000).unwrap();
    assert_eq!((counts.take(), harness.report().future_records), (vec![(0, 2)], 1));
    harness.end().unwrap();
    assert_eq!(counts.take(), [(HOUR, 2)]);
}

#[test]
fn the_limit_is_a_day_unless_it_is_set() {
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let usual = bounded(Millis::new(0));
    for (strategy, future_records) in [(usual, 1), (usual.max_ahead(Millis::hours(1)), 2)] {
        let job = stream_job! {
            source(elements([now + 25 * HOUR, now, now + 23 * HOUR])) |> watermarks(|time| *time, strategy)
                |> window_all(tumbling(1min)) |> count() |> discard()
        };
        assert_eq!(execute(job.parallelism(2)).unwrap().future_records, future_records);
    }
}

#[test]
fn a_lone_input_that_falls_silent_is_not_said_to_hold_time_back() {
    let (mut harness, input, _counts) = counting(bounded(Millis::new(0)));
    harness.send(&input, 1_000).unwrap();
    harness.advance_clock(Millis::seconds(30)).unwrap();
    assert_eq!(harness.report().warnings, [""; 0]);
}

#[test]
fn a_row_dated_2100_is_named_and_makes_none_late_also_after_resuming() {
    let in_2100 = (4_102_444_800_000 - time_of(&0)) / 1000;
    for parallelism in PARALLELISMS {
        let folder = Folder::new();
        let log = folder.file("log", (0..30).chain([in_2100]).chain(30..=60));
        let start = || Live::start(folder.job(parallelism), by_minute(in_order(source(json_lines(&log).follow()))));

        let job = start();
        assert_eq!(job.next(1), [(0, 60)]);
        let (_, report) = job.stop();
        assert_eq!((report.future_records, report.late_records), (1, 0));
        let names_it = |warning: &String| warning.contains("2100-01-01") || warning.contains("4102444800000");
        assert!(report.warnings.iter().any(names_it), "{:?}", report.warnings);

        append(&log, 61..=120);
        let job = start();
        assert_eq!(job.next(1), [(1, 60)]);
        assert_eq!(job.stop().1.future_records, 0);
    }
}

fn joined_with_idle(quiet: DataStream<i64>, busy: DataStream<i64>) -> DataStream<(i64, u64, u64)> {
    joined_by_minute(stream!(quiet |> watermarks(time_of, bounded(0s).idle_after(50ms))), in_order(busy))
}

#[test]
fn the_open_window_of_an_idle_input_fires_in_time_for_its_join_in_the_harness() {
    let mut harness = Harness::new();
    let ((quiet, quiets), (busy, busies)) = (harness.input(), harness.input());
    let rows = harness.output(joined_with_idle(quiets, busies));
    harness.send_all(&quiet, [1, 2]).unwrap();
    harness.advance_clock(Millis::seconds(1)).unwrap();
    harness.send_all(&busy, 0..=180).unwrap();
    assert_eq!(rows.take(), [(0, 2, 60)]);

    harness.send(&quiet, 200).unwrap();
    harness.end().unwrap();
    assert_eq!(rows.take(), [(3, 1, 1)]);
}

#[test]
fn the_open_window_of_an_idle_input_fires_in_time_for_its_join() {
    for parallelism in PARALLELISMS {
        let ((quiet, quiets), (busy, busies)) = (channel_source(), channel_source());
        [1, 2].into_iter().for_each(|second| quiet.send(second).unwrap());
        (0..=180).for_each(|second| busy.send(second).unwrap());
        let job = Live::start(at(parallelism), joined_with_idle(source(quiets), source(busies)));
        assert_eq!(job.next(1), [(0, 2, 60)]);
        assert_eq!(job.stop().1.late_records, 0);
    }
}

#[test]
fn an_idle_input_does_not_wait_at_one_union_for_a_silent_input_of_another() {
    let mut harness = Harness::new();
    let [(_, idle), (_, silent), (busy, numbers)] = [(); 3].map(|()| harness.input::<i64>());
    let idle = stream!(idle |> watermarks(time_of, bounded(0s).idle_after(1min)));
    harness.output(by_minute(idle.clone().union([in_order(silent)])));
    let counts = harness.output(by_minute(idle.union([in_order(numbers)])));
    harness.send_all(&busy, 0..=60).unwrap();
    harness.advance_clock(Millis::minutes(1)).unwrap();
    assert_eq!(counts.take(), full_minutes(1));
}
