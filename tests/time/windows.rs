//! Which records share a window, and what it gives.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::WindowSpec;

use crate::rig::{Pair, Rig, assert_mentions, by_key, count_times, in_order, ms, row, sorted};

fn counting(spec: WindowSpec) -> Rig<Pair, Windowed<char, u64>> {
    Rig::keyed(|pairs| pairs.window(spec).count())
}

#[test]
fn a_tumbling_window_fires_at_its_last_millisecond_with_that_timestamp() {
    let mut rig = Rig::keyed(|pairs| stream!(pairs |> window(tumbling(10ms)) |> sum(1)));
    for (time, pair) in [(0, ('a', 1)), (9, ('a', 2)), (10, ('a', 4)), (5, ('b', 8))] {
        rig.at(time, pair);
    }
    assert_eq!(rig.watermark(8), []);
    rig.restart();
    rig.harness.watermark(&rig.input, 9).unwrap();
    assert_eq!(sorted(rig.output.take_timed()), [(Some(9), ('a', 3)), (Some(9), ('b', 8))]);
    assert_eq!(rig.end(), [('a', 4)]);
}

#[test]
fn negative_timestamps_round_down() {
    let mut rig = Rig::new(|times| count_times(in_order(times)));
    let counts = [rig.send([-10_001, -10_000, -1, 0]), rig.end()].concat();
    assert_eq!(counts, [(-20_000, 1), (-10_000, 2), (0, 1)]);
}

#[test]
fn an_offset_gives_the_days_of_another_zone() {
    const HOUR: i64 = Millis::hours(1).get();
    let mut rig = counting(tumbling(Millis::days(1)).offset(Millis::hours(-8)));
    rig.at(16 * HOUR - 1, ('a', 0));
    rig.at(16 * HOUR, ('a', 0));
    assert_eq!(rig.end(), [row('a', -8 * HOUR, 16 * HOUR, 1), row('a', 16 * HOUR, 40 * HOUR, 1)]);
}

#[test]
fn a_record_between_two_sessions_merges_them() {
    let mut rig = Rig::keyed(|pairs| pairs.window(session(ms(10))).fold(0, |sum, pair| sum + pair.1));
    for (time, value) in [(0, 1), (18, 2), (40, 4)] {
        rig.at(time, ('a', value));
    }
    rig.restart();
    rig.at(9, ('a', 8));
    assert_eq!(rig.watermark(27), []);
    assert_eq!(rig.watermark(28), [row('a', 0, 28, 11)]);
    assert_eq!(rig.end(), [row('a', 40, 50, 4)]);
}

#[test]
fn a_count_window_fires_when_it_is_full_and_not_at_the_end() {
    let mut rig = Rig::keyed(|pairs| stream!(pairs |> count_window(2) |> sum(1)));
    assert_eq!(rig.send([('a', 1), ('b', 2), ('a', 4), ('a', 8)]), [('a', 5)]);
    rig.restart();
    assert_eq!(rig.send([('b', 16)]), [('b', 18)]);
    assert_eq!(rig.end(), []);
}

#[test]
fn the_report_counts_what_is_left_in_count_windows() {
    for parallelism in [1, 3] {
        let job =
            stream_job! { source(sequence(0..500)) |> key_by(|n| n % 2) |> count_window(100) |> count() |> discard() };
        assert_eq!(job.parallelism(parallelism).execute().unwrap().leftover_records, 2 * 50);
    }
    let mut rig = Rig::keyed(|pairs| stream!(pairs |> count_window(3).slide(2) |> sum(1)));
    rig.send([('a', 1); 5]);
    rig.end();
    assert_eq!(rig.harness.report().leftover_records, 1);
}

#[test]
fn a_sliding_count_window_covers_the_latest_records() {
    let mut rig = Rig::keyed(|pairs| stream!(pairs |> count_window(3).slide(2) |> sum(1)));
    assert_eq!(rig.send([1, 2, 4, 8, 16, 32].map(|value| ('a', value))), [('a', 3), ('a', 14), ('a', 56)]);
}

#[test]
fn processing_time_windows_go_by_the_clock_across_a_restart() {
    for (spec, first_end) in [(tumbling(ms(100)), 100), (sliding(ms(100), ms(50)), 50), (session(ms(70)), 70)] {
        let mut rig = Rig::keyed(|pairs| pairs.window(spec.processing_time()).count().map(|row| (row.end, row.value)));
        rig.send([('a', 0), ('a', 0)]);
        assert_eq!(rig.watermark(1_000_000), []);
        assert_eq!(rig.wait(first_end - 1), []);
        rig.restart();
        assert_eq!(rig.wait(1), [(first_end, 2)]);
    }
}

#[test]
fn the_end_of_the_input_fires_processing_time_windows() {
    let mut rig = counting(tumbling(ms(100)).processing_time());
    rig.wait(250);
    rig.send([('a', 0)]);
    assert_eq!(rig.end(), [row('a', 200, 300, 1)]);
}

#[test]
fn a_late_record_fires_its_window_again_until_the_lateness_is_over() {
    const LATE: OutputTag<Pair> = OutputTag::new("late");
    let mut rig = Rig::within(Harness::new(), |_, pairs| {
        stream! {
            let sums = by_key(pairs) |> window(tumbling(10ms)).allowed_lateness(5ms).late_to(LATE) |> sum(1);
            sums |> map(Either::Left) |> union(sums |> side_output(LATE) |> map(Either::Right))
        }
    });
    rig.at(1, ('a', 1));
    assert_eq!(rig.watermark(13), [Either::Left(('a', 1))]);
    rig.restart();
    assert_eq!(rig.at(2, ('a', 2)), [Either::Left(('a', 3))]);
    assert_eq!(rig.watermark(14), []);
    assert_eq!(rig.at(3, ('a', 4)), [Either::Right(('a', 4))]);
    assert_eq!((rig.late_records(), rig.warnings()), (1, vec![]));
}

#[test]
fn each_aggregation_gives_what_it_says() {
    type Numbered = (u8, i64);
    let mut harness = Harness::new();
    let (input, records) = harness.input::<Numbered>();
    let windows = records.window_all(tumbling(ms(10)));
    let results = [
        stream!(windows.clone() |> min(1)),
        stream!(windows.clone() |> max(1)),
        stream!(windows.clone() |> min_by(1)),
        stream!(windows.clone() |> max_by(1)),
        stream!(windows.clone() |> reduce(|a, b| (a.0, a.1 * b.1))),
        stream!(windows |> process(|records, ctx| ctx.emit((records.len() as u8, ctx.window().end)))),
    ]
    .map(|stream| harness.output(stream));
    for record in [(1, 2), (2, 7), (3, 2), (4, 7), (5, 3)] {
        harness.send_at(&input, 0, record).unwrap();
    }
    harness.end().unwrap();
    assert_eq!(results.map(|output| output.take()), [[(1, 2)], [(1, 7)], [(1, 2)], [(2, 7)], [(1, 588)], [(5, 10)]]);
}

#[test]
fn the_results_of_windows_are_on_time_for_the_next_window() {
    let mut rig = Rig::keyed(
        |pairs| stream!(pairs |> window(tumbling(10ms)) |> sum(1) |> window_all(tumbling(20ms)) |> max_by(1)),
    );
    for (time, pair) in [(1, ('a', 3)), (11, ('b', 2)), (19, ('b', 2)), (20, ('c', 9))] {
        rig.at(time, pair);
    }
    assert_eq!((rig.watermark(19), rig.late_records()), (vec![('b', 4)], 0));
}

#[test]
fn aggregations_keep_no_records() {
    for spec in [tumbling(ms(1_000)), sliding(ms(1_000), ms(500)), session(ms(10))] {
        let mut rig = Rig::keyed(|pairs| stream!(pairs |> window(spec) |> sum(1)));
        rig.at(0, ('a', 1));
        let with_one = rig.restart();
        (0..400).for_each(|time| drop(rig.at(time, ('a', 1))));
        assert!(rig.restart() < with_one + 16);
    }
}

#[test]
fn impossible_windows_and_timestamps_are_errors() {
    for (spec, time, problem) in [
        (tumbling(ms(0)), 0, "above zero"),
        (sliding(ms(10), ms(-1)), 0, "above zero"),
        (session(ms(10)).offset(ms(1)), 0, "no offset"),
        (tumbling(ms(10)), i64::MAX, "too far from 1970"),
        (session(ms(10)), i64::MIN + 1, "too far from 1970"),
    ] {
        let mut rig = counting(spec);
        let error = rig.harness.send_at(&rig.input, time, ('a', 0)).unwrap_err();
        assert_mentions(&error.to_string(), &[problem, "windows.rs"]);
    }
}
