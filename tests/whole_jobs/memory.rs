//! Memory is flat if few records are read and not yet done with, which these tests count.

use stream_dsl::prelude::*;
use stream_dsl::windows::WindowSpec;

use crate::support::*;

const RECORDS: i64 = 600_000;

#[track_caller]
fn assert_flat(held: &Gauge, bound: i64) {
    assert!(held.most() < bound, "{} records were held at once", held.most());
}

/// Counts by key and window, and holds each record in a gauge from its reading until its window fires.
fn assert_windows_keep_up(ticks: DataStream<i64>, keys: fn(&i64) -> i64, windows: WindowSpec) {
    let held = Gauge::default();
    let fired = held.clone();
    let job = stream_job! {
        ticks
            |> inspect(held.change(1))
            |> watermarks(|tick| tick * 100, bounded(0s))
            |> key_by(keys)
            |> window(windows)
            |> count()
            |> for_each(move |row| fired.add(-(row.value as i64)))
    };
    let report = execute(job.parallelism(2)).unwrap();
    assert_eq!((report.metrics.stages[0].total.records_out, held.now()), (RECORDS as u64, 0));
    assert_flat(&held, RECORDS / 3);
}

#[test]
fn a_folder_of_consecutive_files_is_read_in_time_order() {
    let folder = Folder::new();
    let size = RECORDS / 20;
    (0..20).for_each(|file| _ = folder.file(&format!("in/{file}"), file * size..(file + 1) * size));
    assert_windows_keep_up(source(json_lines(folder.path("in"))), |_| 0, tumbling(Millis::seconds(1)));
}

#[test]
fn short_sessions_over_one_file_end_as_it_is_read() {
    let folder = Folder::new();
    let path = folder.file("ticks", (0..RECORDS).map(|tick| format!("{tick:<40}")));
    assert_windows_keep_up(source(json_lines(path)), |tick| tick / 10, session(Millis::seconds(1)));
}

#[test]
fn sessions_of_keys_that_are_seen_once_end_as_a_sequence_is_read() {
    assert_windows_keep_up(source(sequence(0..RECORDS)), |tick| *tick, session(Millis::seconds(1)));
}

/// Joins equal times. Only one in a hundred has a key that the other side has too.
fn interval_joined(left: DataStream<i64>, right: DataStream<i64>) -> DataStream<(i64, i64)> {
    stream! {
        let right = right |> watermarks(|time| *time, bounded(0s)) |> key_by(|time| -(time % 100));
        left |> watermarks(|time| *time, bounded(0s)) |> key_by(|time| time % 100) |> interval_join(right, 0s..=0s)
    }
}

#[test]
fn the_sparser_side_of_an_interval_join_does_not_run_ahead() {
    // In milliseconds. The dense side has a record in each, and the sparse side in every fourth.
    let lead = Gauge::default();
    let dense = source(sequence(0..RECORDS * 2)).inspect(lead.change(-1));
    let sparse = source(sequence(0..RECORDS / 2)).map(|n| n * 4).inspect(lead.change(4));
    assert_eq!(results(2, interval_joined(dense, sparse)).len() as i64, RECORDS * 2 / 100);
    assert_flat(&lead, 4 * RECORDS / 5);
}

#[test]
fn a_source_that_is_a_year_ahead_waits_for_the_other_side_of_its_join() {
    const YEAR: i64 = 365 * 86_400_000;
    let (behind_read, held) = (Gauge::default(), Gauge::default());
    let behind = source(sequence(0..RECORDS)).inspect(behind_read.change(1));
    let waiting = held.clone();
    let ahead =
        source(sequence(YEAR..YEAR + RECORDS)).inspect(move |_| waiting.add((behind_read.now() < RECORDS).into()));
    assert_eq!(results(2, interval_joined(behind, ahead)), []);
    assert_flat(&held, RECORDS / 4);
}

/// Sends a burst of a million numbers through `key_by`.
#[track_caller]
fn assert_burst_waits_for_its_receivers(burst: DataStream<i64>) {
    for parallelism in PARALLELISMS {
        let (under_way, consumed) = (Gauge::default(), Gauge::default());
        let job = stream_job! {
            burst |> inspect(under_way.change(1)) |> key_by(|n| *n)
                |> inspect(under_way.change(-1)) |> inspect(consumed.change(1)) |> discard()
        };
        execute(job.parallelism(parallelism)).unwrap();
        assert_eq!(consumed.now(), 1_000_000);
        assert_flat(&under_way, 150_000);
    }
}

#[test]
fn one_record_that_becomes_a_million_waits_for_its_receivers() {
    assert_burst_waits_for_its_receivers(stream!(source(elements([1_000_000i64])) |> flat_map(|count| 0..count)));
}

#[test]
fn one_window_with_a_million_pairs_waits_for_its_receivers() {
    assert_burst_waits_for_its_receivers(stream! {
        let side = source(elements(0..1000i64)) |> watermarks(|_| 0i64, bounded(0s));
        side |> key_by(|_| 0u8) |> join(side |> key_by(|_| 0u8), tumbling(1s)) |> map(|(left, right)| left * 1000 + right)
    });
}
