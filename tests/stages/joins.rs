//! Outer joins, `join_as_of`, and the late records of all joins.

use stream_dsl::Record;
use stream_dsl::prelude::*;
use stream_dsl::testing::{Harness, TestInput};

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions, by_key, ms, sorted};

type Keyed = KeyedStream<char, Pair>;
const LATE: OutputTag<Either<Pair, Pair>> = OutputTag::new("late");

/// Each record's value is its time.
struct Sides<U>(Rig<Pair, U>, TestInput<Pair>);

impl<U: Record> Sides<U> {
    fn new(join: impl FnOnce(Keyed, Keyed) -> DataStream<U>) -> Self {
        let mut harness = Harness::new();
        let (input, rights) = harness.input();
        Self(Rig::within(harness, |_, lefts| join(by_key(lefts), by_key(rights))), input)
    }

    fn left(&mut self, time: i64) -> Vec<U> {
        self.0.at(time, ('a', time))
    }

    fn right(&mut self, time: i64) -> Vec<U> {
        self.0.harness.send_at(&self.1, time, ('a', time)).unwrap();
        self.0.output.take()
    }

    fn watermark(&mut self, time: i64) -> Vec<(Option<i64>, U)> {
        self.0.harness.watermark(&self.1, time).unwrap();
        self.0.harness.watermark(&self.0.input, time).unwrap();
        self.0.output.take_timed()
    }
}

#[test]
fn a_left_record_is_given_alone_just_when_nothing_can_match_it_any_more() {
    let mut sides = Sides::new(|left, right| left.left_interval_join(right, ms(0)..=ms(10)));
    sides.left(5);
    sides.left(20);
    assert_eq!(sides.right(30), [(('a', 20), Some(('a', 30)))]);
    sides.0.restart();
    assert_eq!(sides.watermark(14), []);
    assert_eq!(sides.watermark(15), [(Some(15), (('a', 5), None))]);
    assert_eq!(sides.watermark(30), []);
    assert_eq!((sides.0.harness.keys(), sides.0.harness.timers()), (0, 0));
}

#[test]
fn a_row_alone_is_never_behind_the_watermark_even_if_its_range_is() {
    let mut sides = Sides::new(|left, right| left.outer_interval_join(right, ms(5)..=ms(10)));
    sides.watermark(98);
    sides.right(100);
    assert_eq!(sides.watermark(99), [(Some(100), (None, Some(('a', 100))))]);
}

#[test]
fn long_lists_of_one_key_keep_their_marks() {
    let mut sides = Sides::new(|left, right| left.outer_interval_join(right, ms(0)..=ms(0)));
    sides.0.restart();
    let (mut pairs, mut alone) = (0, Vec::new());
    for step in 0..3_000 {
        let time = step * 7 % 3_000;
        pairs += sides.left(time).len() + if time % 3 == 0 { 0 } else { sides.right(time).len() };
    }
    sides.0.restart();
    for time in (0..=3_000).step_by(100) {
        alone.extend(sides.watermark(time).into_iter().map(|(_, row)| row));
        assert_eq!(alone.len() as i64, (time / 3 + 1).min(1_000));
    }
    let right = Vec::from_iter((0..3_000).step_by(3).map(|time| (Some(('a', time)), None)));
    assert_eq!((pairs, sorted(alone)), (2_000, right));
}

#[test]
fn as_of_waits_for_the_watermark_and_keeps_only_the_latest_version() {
    let mut sides =
        Sides::new(|left, right| left.join_as_of(right).map(|(left, right)| (left.1, right.map(|it| it.1))));
    for time in [30, 5, 20] {
        assert_eq!(sides.left(time), []);
    }
    for time in [21, 10, 20] {
        assert_eq!(sides.right(time), []);
    }
    assert_eq!(sides.watermark(20), [(Some(5), (5, None)), (Some(20), (20, Some(20)))]);
    sides.0.restart();
    assert_eq!(sides.watermark(1_000), [(Some(30), (30, Some(21)))]);
    assert_eq!((sides.0.harness.keys(), sides.0.harness.timers()), (1, 0));
    sides.0.restart();
    sides.left(2_000);
    assert_eq!(sides.0.end(), [(2_000, Some(21))]);
}

#[test]
fn as_of_forgets_a_version_at_its_max_age() {
    let mut sides = Sides::new(|left, right| left.join_as_of(right).max_age(ms(10)).map(|(_, right)| right.is_some()));
    sides.right(5);
    sides.left(15);
    sides.left(16);
    assert_eq!(sides.watermark(14), []);
    sides.0.restart();
    assert_eq!(sides.watermark(16), [(Some(15), true), (Some(16), false)]);
    assert_eq!((sides.0.harness.keys(), sides.0.harness.timers()), (0, 0));
}

#[test]
fn a_range_that_is_narrowed_while_the_job_is_down_gives_no_row_behind_the_watermark() {
    let (folder, out) = (tempfile::tempdir().unwrap(), Collected::new());
    let run = |reach: i64, times: &[i64], stops: bool| {
        let (sender, channel) = channel_source::<i64>();
        let job = stream_job! {
            let keyed = source(channel) |> watermarks(|time| *time, bounded(0s)) |> key_by(|time| *time);
            keyed
                |> left_interval_join(keyed, 1ms..=ms(reach))
                |> window_all(tumbling(10ms))
                |> count()
                |> map(|row| (row.start, row.value))
                |> collect_into(&out)
        };
        let running = job.parallelism(1).checkpoint_dir(folder.path()).spawn().unwrap();
        times.iter().for_each(|time| sender.send(*time).unwrap());
        if stops { running.stop() } else { (drop(sender), running.wait()).1 }.unwrap();
    };
    run(1_000, &[0, 505], true);
    run(5, &[], false);
    assert_eq!(out.take(), [(500, 1), (510, 1)]);
}

#[test]
fn every_join_sets_late_records_aside_or_fails_and_says_how() {
    type Join = fn(Keyed, Keyed, bool) -> DataStream<Either<Pair, Pair>>;
    fn late<U: Record>(joined: DataStream<U>, sets_aside: bool) -> DataStream<Either<Pair, Pair>> {
        if sets_aside { joined.late_to(LATE).side_output(LATE) } else { joined.filter_map(|_| None) }
    }
    let joins: [Join; 6] = [
        |left, right, aside| late(left.join(right, tumbling(ms(10))), aside),
        |left, right, aside| late(left.co_group(right, tumbling(ms(10))), aside),
        |left, right, aside| late(left.interval_join(right, ms(0)..=ms(5)), aside),
        |left, right, aside| late(left.left_interval_join(right, ms(0)..=ms(5)), aside),
        |left, right, aside| late(left.outer_interval_join(right, ms(0)..=ms(5)), aside),
        |left, right, aside| late(left.join_as_of(right), aside),
    ];
    for join in joins {
        let mut sides = Sides::new(|left, right| join(left, right, true));
        sides.watermark(50);
        assert_eq!(
            [sides.left(7), sides.right(8), sides.left(51)].concat(),
            [Either::Left(('a', 7)), Either::Right(('a', 8))]
        );
        assert_eq!((sides.0.late_records(), sides.0.warnings()), (2, Vec::new()));
        let mut sides = Sides::new(|left, right| join(left, right, false));
        sides.watermark(50);
        let error = sides.0.harness.send_at(&sides.1, 8, ('a', 8)).unwrap_err().to_string();
        assert_mentions(&error, &["43ms late", "`.late_to(TAG)` on the stage"]);
    }
}

#[test]
fn a_record_at_the_very_watermark_is_late_where_a_row_may_have_denied_it() {
    let mut sides =
        Sides::new(|left, right| left.left_interval_join(right, ms(0)..=ms(5)).late_to(LATE).side_output(LATE));
    sides.watermark(50);
    assert_eq!(sides.right(50), [Either::Right(('a', 50))]);
}

#[test]
fn what_cannot_work_is_refused() {
    const PLAIN: OutputTag<Pair> = OutputTag::new("late");
    assert_mentions(&refusal(|it| it.clone().left_interval_join(it, ms(0)..)), &["give both ends"]);
    assert_mentions(&refusal(|it| it.clone().outer_interval_join(it, ..ms(0))), &["give both ends"]);
    assert_mentions(&refusal(|it| it.clone().state_ttl(ms(9)).join_as_of(it)), &["max_age"]);
    assert_mentions(&refusal(|it| it.distinct(ms(1)).max_age(ms(1))), &["option of `join_as_of`"]);
    assert_mentions(&refusal(|it| it.clone().join_as_of(it).late_to(LATE)), &["nobody reads", "late"]);
    assert_mentions(
        &refusal(|it| it.clone().join_as_of(it).late_to(PLAIN).side_output(PLAIN)),
        &["Either<", "tag's type"],
    );
    assert_mentions(&refusal(|it| it.map(|it| it).late_to(PLAIN).side_output(PLAIN)), &["no record is late for `map`"]);
}
