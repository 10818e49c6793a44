//! `distinct` and `sort_by_time`.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions, by_key, ms};

const LATE: OutputTag<Pair> = OutputTag::new("late");

#[test]
fn distinct_counts_from_the_last_record_that_passed() {
    let mut rig = Rig::keyed(|pairs| pairs.distinct(ms(10)));
    for (time, key) in [(9, 'a'), (0, 'a'), (19, 'a'), (10, 'a'), (15, 'b'), (20, 'a')] {
        assert_eq!(rig.at(time, (key, time)), []);
    }
    assert_eq!(rig.watermark(14), [('a', 0), ('a', 10)]);
    rig.restart();
    assert_eq!(rig.watermark(19), [('b', 15)]);
    assert_eq!(rig.watermark(28), [('a', 20)]);
    assert_eq!(rig.harness.keys(), 1);
    rig.watermark(29);
    assert_eq!(rig.harness.keys(), 0);
}

#[test]
fn sorting_keeps_the_order_of_arrival_within_one_time_in_either_mode() {
    for mode in [Mode::Streaming, Mode::Batch] {
        let mut rig = Rig::within(Harness::new().mode(mode), |_, pairs: DataStream<Pair>| {
            stream! { pairs |> watermarks(|it| it.1 * 7_919 % 5_000, bounded(5s)) |> key_by(0) |> sort_by_time() |> map(|it| it.1) }
        });
        assert_eq!(rig.send((0..20_000).map(|n| ('a', n))), [0; 0]);
        let mut right = Vec::from_iter(0..20_000);
        right.sort_by_key(|n| n * 7_919 % 5_000);
        assert_eq!(rig.end(), right);
    }
}

#[test]
fn a_sorted_stream_is_still_keyed_and_its_stage_takes_options() {
    let mut late = None;
    let mut rig = Rig::within(Harness::new(), |harness, pairs| {
        let sorted = stream! { by_key(pairs) |> sort_by_time().name("in order").parallelism(2).late_to(LATE) };
        late = Some(harness.output(stream! { sorted |> side_output(LATE) }));
        stream! { sorted |> fold(0, |digits, pair| digits * 10 + pair.1).parallelism(3) }
    });
    for time in [3, 1, 2] {
        rig.at(time, ('a', time));
    }
    assert_eq!(rig.watermark(2), [('a', 1), ('a', 12)]);
    assert_eq!((rig.at(2, ('a', 9)), late.unwrap().take()), (vec![], vec![('a', 9)]));
    assert_eq!(rig.end(), [('a', 123)]);
    assert_eq!(rig.harness.report().metrics.stage("in order").unwrap().subtasks.len(), 2);
}

#[test]
fn what_cannot_work_is_refused() {
    assert_mentions(&refusal(|pairs| pairs.distinct(ms(0))), &["1ms or more"]);
    assert_mentions(&refusal(|pairs| pairs.state_ttl(ms(5)).distinct(ms(5))), &["state_ttl"]);
    assert_mentions(&refusal(|pairs| pairs.name("x").distinct(ms(5))), &["`key_by` makes no node"]);
    let untimed = source(elements([1])).key_by(|n| *n).sort_by_time().discard();
    assert_mentions(&Job::new().add(untimed).stream_graph().map(drop).unwrap_err().to_string(), &["event time"]);
}
