//! A record within its bound is never late, whatever lies between its source and its window.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

use crate::support::*;

#[test]
fn the_last_window_of_the_shorter_file_is_joined() {
    let folder = Folder::new();
    let read = |name, seconds| in_order(source(json_lines(folder.file(name, 0..seconds))));
    for parallelism in PARALLELISMS {
        let rows = joined_by_minute(read("long", 600), read("short", 120));
        assert_eq!(results(parallelism, rows), [(0, 60, 60), (1, 60, 60)]);
    }
}

const SUMS: [(i64, u64); 4] = [(0, 120), (1, 120), (2, 60), (3, 60)];

fn sums_of_counts(short: DataStream<i64>, long: DataStream<i64>) -> DataStream<(i64, u64)> {
    stream!(by_minute(in_order(short)) |> union(by_minute(in_order(long))) |> key_by(0) |> window(tumbling(1min)) |> sum(1))
}

#[test]
fn the_last_window_of_the_shorter_input_is_summed_after_a_union() {
    for parallelism in PARALLELISMS {
        assert_eq!(results(parallelism, sums_of_counts(source(sequence(0..120)), source(elements(0..240)))), SUMS);
    }
}

#[test]
fn the_last_window_of_the_shorter_input_is_summed_in_the_harness() {
    let mut harness = Harness::new();
    let ((short, shorts), (long, longs)) = (harness.input(), harness.input());
    let sums = harness.output(sums_of_counts(shorts, longs));
    harness.send_all(&short, 0..120).unwrap();
    harness.send_all(&long, 0..240).unwrap();
    harness.end_input(&short).unwrap();
    harness.end().unwrap();
    assert_eq!(sorted(sums.take()), SUMS);
}

#[test]
fn a_sorted_file_may_be_rebalanced_ahead_of_watermarks() {
    let folder = Folder::new();
    let path = folder.file("seconds", (0..60_000).map(|second| format!("{second:<50}")));
    for parallelism in PARALLELISMS {
        let counts = by_minute(in_order(source(json_lines(&path)).rebalance()));
        assert!(results(parallelism, counts) == full_minutes(1000));
    }
}

#[test]
fn the_parallelism_may_change_twice_ahead_of_watermarks() {
    let folder = Folder::new();
    let path = folder.file("seconds", (0..60_000).map(|second| format!("{second:<50}")));
    for (reading, mapping, stamping) in [(1, 2, 4), (1, 4, 1), (4, 3, 2), (2, 1, 2)] {
        let seconds = source(json_lines::<i64>(&path)).parallelism(reading).map(|second| second).parallelism(mapping);
        assert!(results(stamping, by_minute(in_order(seconds))) == full_minutes(1000));
    }
}

#[test]
fn records_that_go_round_a_loop_are_all_counted() {
    for parallelism in PARALLELISMS {
        let seconds = stream! {
            let head = in_order(source(elements(0..12_000))) |> map(|second| (second, 0u8)) |> iterate();
            head |> filter(|r| r.1 < 3) |> map(|(second, rounds)| (second, rounds + 1)) |> close_with(head);
            head |> filter(|r| r.1 == 3) |> map(|r| r.0)
        };
        assert!(results(parallelism, by_minute(seconds)) == full_minutes(200));
    }
}
