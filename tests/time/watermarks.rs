//! How watermarks are made and combined.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

use crate::rig::{Rig, assert_mentions, count_times, in_order, ms};
use crate::scripted::Partitions;

fn idle_after_a_minute(times: DataStream<i64>) -> DataStream<i64> {
    stream!(times |> watermarks(|time| *time, bounded(0s).idle_after(1min)))
}

#[test]
fn a_window_waits_for_exactly_the_allowed_disorder() {
    let mut rig = Rig::new(|times| count_times(stream!(times |> watermarks(|time: &i64| *time, bounded(5s)))));
    assert_eq!(rig.send([1_000, 14_999, 9_999]), []);
    assert_eq!(rig.send([15_000]), [(0, 2)]);
    assert_eq!(rig.end(), [(10_000, 2)]);
}

#[test]
fn the_data_alone_decides_what_is_late() {
    let times = [1_000, 12_000, 2_000, 11_000, 25_000, 19_000];
    for batch_size in 1..=times.len() {
        let mut rig = Rig::dropping_late(|times| count_times(in_order(times)));
        let counts: Vec<_> = times.chunks(batch_size).flat_map(|batch| rig.send(batch.to_vec())).collect();
        assert_eq!((counts, rig.late_records()), (vec![(0, 1), (10_000, 2)], 2));
    }
}

#[test]
fn a_stage_goes_by_the_least_watermark_of_its_unended_inputs() {
    let mut harness = Harness::new();
    let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| harness.input::<()>());
    let seen = harness.output(first.union([second, third]).process(|(), ctx| ctx.emit(ctx.watermark())));
    for (input, watermark) in [(&a, 30), (&b, 10), (&c, 20), (&b, 50), (&a, 5)] {
        harness.watermark(input, watermark).unwrap();
        harness.send(&a, ()).unwrap();
    }
    harness.end_input(&c).unwrap();
    harness.send(&a, ()).unwrap();
    assert_eq!(seen.take(), [i64::MIN, i64::MIN, 10, 20, 20, 30]);
}

#[test]
fn an_idle_input_is_waited_for_again_once_it_has_a_record() {
    let mut harness = Harness::new();
    let ((busy, first), (quiet, second)) = (harness.input(), harness.input());
    let counts = harness.output(count_times(in_order(first).union([idle_after_a_minute(second)])));
    harness.send_all(&busy, [1_000, 15_000]).unwrap();
    harness.advance_clock(ms(59_999)).unwrap();
    assert_eq!(counts.take(), []);
    harness.advance_clock(ms(1)).unwrap();
    assert_eq!(counts.take(), [(0, 1)]);

    harness.send(&quiet, 16_000).unwrap();
    harness.send(&busy, 45_000).unwrap();
    assert_eq!(counts.take(), []);
    harness.send(&quiet, 20_000).unwrap();
    assert_eq!(counts.take(), [(10_000, 2)]);
}

#[test]
fn an_input_at_the_end_of_time_does_not_make_an_idle_one_late() {
    let mut harness = Harness::new();
    let ((done, first), (quiet, second)) = (harness.input::<i64>(), harness.input());
    let counts = harness.output(count_times(first.union([idle_after_a_minute(second)])));
    harness.watermark(&done, i64::MAX).unwrap();
    harness.advance_clock(Millis::minutes(2)).unwrap();
    harness.send_all(&quiet, [1_000, 15_000]).unwrap();
    assert_eq!((counts.take(), harness.report().late_records), (vec![(0, 1)], 0));
}

#[test]
fn a_partition_whose_records_are_on_their_way_is_not_idle() {
    let (mut harness, partitions) = (Harness::new(), Partitions::new(2));
    let counts = harness.output(count_times(idle_after_a_minute(source(partitions.clone()))));
    partitions.push(0, [1_000, 15_000]);
    partitions.set_fetching(1, true);
    harness.advance_clock(Millis::hours(1)).unwrap();
    assert_eq!(counts.take(), []);
    partitions.push(1, [2_000]);
    partitions.set_fetching(1, false);
    harness.advance_clock(Millis::minutes(1)).unwrap();
    assert_eq!(counts.take(), [(0, 2)]);
}

#[test]
fn what_was_late_before_a_restart_is_late_after_it() {
    let mut rig = Rig::dropping_late(|times| count_times(in_order(times)));
    assert_eq!(rig.send([1_000, 15_000]), [(0, 1)]);
    rig.restart();
    assert_eq!(rig.send([2_000, 20_000]), [(10_000, 1)]);
    assert_eq!(rig.late_records(), 1);
}

#[test]
fn a_timestamp_that_does_not_fit_fails_the_job() {
    let mut rig = Rig::new(|times: DataStream<u64>| times.watermarks(|time| *time, bounded(ms(0))));
    let error = rig.harness.send(&rig.input, u64::MAX).unwrap_err();
    assert_mentions(&error.to_string(), &["Timestamps/Watermarks", "does not fit"]);
}
