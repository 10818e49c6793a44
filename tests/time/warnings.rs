//! Nothing goes missing in silence.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

use crate::live::{Live, at_parallelism};
use crate::rig::{Rig, assert_mentions, assert_one_warning, count_times, in_order, ms};
use crate::scripted::Partitions;

fn impatient(parallelism: usize) -> Job {
    at_parallelism(parallelism).stall_warning(ms(100))
}

#[test]
fn dropped_late_records_are_counted_and_warned_about_once() {
    let times = (0..3_000).map(|index| if index % 3 == 2 { 5 } else { 20_000 + index });
    let counts = stream! {
        source(elements(times)) |> pipe(in_order) |> key_by(|time| time % 7) |> window(tumbling(10s)) |> count()
    };
    let (counts, report) = Live::start(at_parallelism(4).drop_late(), counts).finish();
    assert_eq!((counts.iter().map(|row| row.value).sum::<u64>(), report.late_records), (2_000, 1_000));
    assert_one_warning(&report.warnings, &["tumbling(10s)", "warnings.rs", "late records", "timestamp 5 "]);
}

#[test]
fn times_in_seconds_give_one_window_and_one_warning() {
    let times = source(sequence(1_700_000_000..=1_700_000_059i64));
    let (counts, report) = Live::start(at_parallelism(4), count_times(in_order(times))).finish();
    assert_eq!(counts, [(1_700_000_000, 60)]);
    assert_one_warning(&report.warnings, &["look like seconds", "multiply by 1000"]);
}

#[test]
fn a_sources_own_times_in_seconds_are_warned_about_and_milliseconds_are_not() {
    let mut rig = Rig::new(count_times);
    rig.at(1_700_000_000_000, 0);
    assert_eq!(rig.warnings(), [""; 0]);
    rig.at(1_700_000_000, 0);
    assert_one_warning(&rig.warnings(), &["look like seconds"]);
}

#[test]
fn the_job_names_the_partition_that_it_waits_for() {
    for (parallelism, own_time) in [(1, false), (4, false), (2, true)] {
        let partitions = if own_time { Partitions::new(2).with_event_time() } else { Partitions::new(2) };
        partitions.push(0, [1_000, 15_000]);
        partitions.push(1, [3_000]);
        let times = source(partitions);
        let job = Live::start(impatient(parallelism), count_times(if own_time { times } else { in_order(times) }));
        assert_one_warning(&job.warnings(), &["\"p1\"", "silent for", "back at 2999", "idle_after"]);
        assert!(!job.has_results());
        job.stop();
    }
}

#[test]
fn the_job_names_the_source_that_it_waits_for() {
    for parallelism in [1, 4] {
        let ((busy, first), (_quiet, second)) = (channel_source(), channel_source());
        let second = in_order(source(second).name("payments").map(|time: i64| time));
        let job = Live::start(impatient(parallelism), count_times(in_order(source(first)).union([second])));
        busy.send(15_000).unwrap();
        assert_one_warning(&job.warnings(), &["payments", "silent for", "back at its start"]);
        job.stop();
    }
}

#[test]
fn the_warning_says_for_how_long_and_comes_once() {
    let mut harness = Harness::new();
    let ((ahead, first), (behind, second)) = (harness.input(), harness.input());
    harness.output(count_times(in_order(first).union([in_order(second)])));
    harness.send(&ahead, 15_000).unwrap();
    harness.send(&behind, 3_000).unwrap();
    harness.advance_clock(ms(9_999)).unwrap();
    assert_eq!(harness.report().warnings, [""; 0]);
    harness.advance_clock(ms(2_001)).unwrap();
    harness.advance_clock(Millis::hours(1)).unwrap();
    assert_one_warning(&harness.report().warnings, &["Test Input 2", "silent for 12.0 s", "back at 2999"]);
}

#[test]
fn a_subtask_that_two_spread_splits_leave_without_records_holds_nobody_back() {
    let mut harness = Harness::new();
    let [(a, first), (b, second)] = [(); 2].map(|()| harness.input());
    let spread = |times: DataStream<i64>| times.map(|time| time).parallelism(4);
    let both = in_order(spread(first)).union([in_order(spread(second))]);
    let counts = harness.output(count_times(spread(both)));
    [a, b].iter().for_each(|input| harness.send_all(input, [1_000, 15_000]).unwrap());
    harness.advance_clock(Millis::seconds(10)).unwrap();
    assert_eq!(counts.take(), [(0, 2)]);
    assert_eq!(harness.report().warnings, [""; 0]);
}

#[test]
fn a_quiet_input_that_holds_nobody_back_is_no_cause_for_a_warning() {
    let mut rig = Rig::new(|times| count_times(in_order(times.map(|time: i64| time).parallelism(4))));
    assert_eq!(rig.send([1_000, 15_000]), [(0, 1)]);
    rig.wait(3_600_000);
    assert_eq!(rig.warnings(), [""; 0]);
}

#[test]
fn the_job_names_an_input_that_has_no_watermarks() {
    let ((timed, first), (_untimed, second)) = (channel_source(), channel_source());
    let both = in_order(source(first)).union([source(second).name("prices")]);
    let job = Live::start(impatient(2), count_times(both));
    timed.send(15_000).unwrap();
    assert_one_warning(&job.warnings(), &["prices", "give that input a `watermarks` stage"]);
    job.stop();
}

#[test]
fn a_window_with_no_event_time_above_it_is_refused() {
    let error = Job::new().add(count_times(source(elements([1]))).discard()).execute().unwrap_err();
    assert_mentions(&error.to_string(), &["tumbling(10s)", "add `watermarks("]);
}
