//! Joins by window and by interval.

use std::ops::Bound::{Excluded, Included, Unbounded};

use stream_dsl::Record;
use stream_dsl::prelude::*;
use stream_dsl::testing::{Harness, TestInput, TestOutput};

use crate::rig::{Pair, assert_mentions, assert_one_warning, by_key, ms, row, sorted};

type Keyed = KeyedStream<char, Pair>;

/// Two inputs of pairs whose values are their timestamps.
struct Join<U> {
    harness: Harness,
    inputs: [TestInput<Pair>; 2],
    output: TestOutput<U>,
}

impl<U: Record> Join<U> {
    fn new(join: impl FnOnce(Keyed, Keyed) -> DataStream<U>) -> Self {
        Self::within(Harness::new(), join)
    }

    fn within(mut harness: Harness, join: impl FnOnce(Keyed, Keyed) -> DataStream<U>) -> Self {
        let ((left, first), (right, second)) = (harness.input(), harness.input());
        Self { output: harness.output(join(by_key(first), by_key(second))), inputs: [left, right], harness }
    }

    fn feed(&mut self, left: &[Pair], right: &[Pair]) -> Vec<U> {
        for (input, pairs) in self.inputs.iter().zip([left, right]) {
            pairs.iter().for_each(|&pair| self.harness.send_at(input, pair.1, pair).unwrap());
        }
        self.output.take()
    }

    fn watermark(&mut self, time: i64) -> Vec<U> {
        self.inputs.iter().for_each(|input| self.harness.watermark(input, time).unwrap());
        self.output.take()
    }
}

fn times(pairs: DataStream<(Pair, Pair)>) -> DataStream<(i64, i64)> {
    pairs.map(|(left, right)| (left.1, right.1))
}

#[test]
fn a_window_join_pairs_the_records_of_one_key_and_window() {
    let mut join = Join::new(|left, right| times(left.join(right, tumbling(ms(10)))));
    assert_eq!(join.feed(&[('a', 1), ('a', 2), ('b', 3)], &[('a', 4), ('c', 5)]), []);
    join.harness.restart().unwrap();
    join.feed(&[], &[('a', 9), ('b', 10)]);
    assert_eq!(join.watermark(100), [(1, 4), (1, 9), (2, 4), (2, 9)]);
}

#[test]
fn co_group_also_gives_keys_that_one_side_lacks() {
    let mut join = Join::new(|left, right| left.co_group(right, tumbling(ms(10))));
    join.feed(&[('a', 1), ('b', 2)], &[('a', 3), ('c', 4)]);
    let expected = [
        row('a', 0, 10, (vec![('a', 1)], vec![('a', 3)])),
        row('b', 0, 10, (vec![('b', 2)], vec![])),
        row('c', 0, 10, (vec![], vec![('c', 4)])),
    ];
    assert_eq!(sorted(join.watermark(9)), expected);
}

#[test]
fn an_interval_includes_or_excludes_each_end() {
    let right = [97, 98, 99, 102, 103, 104].map(|time| ('a', time));
    for (distance, expected) in [
        ((Included(ms(-2)), Included(ms(3))), &[98, 99, 102, 103][..]),
        ((Included(ms(-2)), Excluded(ms(3))), &[98, 99, 102]),
        ((Excluded(ms(-2)), Included(ms(3))), &[99, 102, 103]),
        ((Excluded(ms(-2)), Unbounded), &[99, 102, 103, 104]),
        ((Unbounded, Excluded(ms(-1))), &[97, 98]),
    ] {
        let matched = || Join::new(|left, right| left.interval_join::<_, Millis>(right, distance).map(|pair| pair.1.1));
        assert_eq!(matched().feed(&[('a', 100), ('b', 100)], &right), expected);
        let mut right_first = matched();
        right_first.feed(&[], &right);
        assert_eq!(right_first.feed(&[('a', 100)], &[]), expected);
    }
}

#[test]
fn an_interval_join_keeps_a_record_for_as_long_as_it_can_match() {
    let mut join =
        Join::within(Harness::new().drop_late(), |left, right| times(left.interval_join(right, ms(0)..=ms(10))));
    join.feed(&[('a', 100)], &[]);
    join.watermark(110);
    join.harness.restart().unwrap();
    join.harness.send_at(&join.inputs[1], 110, ('a', 110)).unwrap();
    assert_eq!(join.output.take_timed(), [(Some(110), (100, 110))]);
    assert_eq!(join.feed(&[], &[('a', 109)]), []);
    assert_eq!(join.harness.report().late_records, 1);
    assert_one_warning(&join.harness.report().warnings, &["Interval Join", "late records"]);
}

#[test]
fn every_join_drops_its_state_as_time_passes() {
    let joins: [fn(Keyed, Keyed) -> DataStream<()>; 3] = [
        |left, right| left.join(right, tumbling(ms(10))).map(drop),
        |left, right| left.co_group(right, session(ms(10))).map(drop),
        |left, right| left.interval_join(right, ms(-10)..=ms(10)).map(drop),
    ];
    for mut join in joins.map(Join::new) {
        join.watermark(1_000);
        let empty = join.harness.restart().unwrap();
        let pairs: Vec<_> = ('a'..='z').zip(1_001..).collect();
        join.feed(&pairs, &pairs[5..]);
        assert!(join.harness.restart().unwrap() > empty + 200);
        join.watermark(1_037);
        assert_eq!(join.harness.restart().unwrap(), empty);
    }
}

#[test]
fn an_empty_interval_is_refused() {
    let mut join = Join::new(|left, right| left.interval_join(right, ms(5)..ms(5)));
    assert_mentions(&join.harness.end().unwrap_err().to_string(), &["the range is empty"]);
}
