//! `join_unique`.

use stream_dsl::prelude::*;
use stream_dsl::testing::{Harness, TestInput};

use crate::rig::{Pair, Rig, assert_mentions, by_key, ms, sorted};

type Keyed = KeyedStream<char, Pair>;

/// The rig takes left records, and the input right ones.
fn joined(prepare: impl FnOnce(Keyed) -> Keyed) -> (Rig<Pair, (Pair, Pair)>, TestInput<Pair>) {
    let mut harness = Harness::new();
    let (input, rights) = harness.input();
    (Rig::within(harness, |_, lefts| prepare(by_key(lefts)).join_unique(by_key(rights))), input)
}

#[test]
fn left_records_wait_for_the_right_one_and_a_pair_has_the_later_time() {
    let (mut rig, rights) = joined(|lefts| lefts);
    assert_eq!([rig.at(10, ('a', 1)), rig.at(30, ('a', 2)), rig.at(10, ('b', 3))].concat(), []);
    rig.restart();
    rig.harness.send_at(&rights, 20, ('a', 0)).unwrap();
    assert_eq!(rig.output.take_timed(), [(Some(20), (('a', 1), ('a', 0))), (Some(30), (('a', 2), ('a', 0)))]);
    rig.restart();
    rig.harness.send_at(&rig.input, 15, ('a', 4)).unwrap();
    assert_eq!(rig.output.take_timed(), [(Some(20), (('a', 4), ('a', 0)))]);
    assert_eq!(rig.end(), []);
}

#[test]
fn a_second_right_record_fails_the_job() {
    let (mut rig, rights) = joined(|lefts| lefts);
    rig.harness.send_all(&rights, [('a', 1), ('b', 2)]).unwrap();
    let error = rig.harness.send(&rights, ('a', 3)).unwrap_err();
    assert_mentions(&error.to_string(), &["Unique Join", "the same key", "`join_as_of`"]);
}

#[test]
fn a_key_is_forgotten_after_its_time_to_live() {
    let (mut rig, rights) = joined(|lefts| lefts.state_ttl(ms(10_000)));
    rig.harness.send(&rights, ('a', 0)).unwrap();
    rig.wait(5_000);
    assert_eq!(rig.send([('a', 1)]), [(('a', 1), ('a', 0))]);
    rig.wait(20_000);
    assert_eq!(rig.send([('a', 2)]), []);
}

#[test]
fn the_pairs_are_the_same_at_any_parallelism_and_in_batch_mode() {
    let expected = Vec::from_iter((0..20_000_u64).filter(|n| n % 500 < 300).map(|n| (n, n % 500)));
    for (parallelism, mode) in [(1, Mode::Streaming), (3, Mode::Streaming), (2, Mode::Batch)] {
        let pairs = Collected::new();
        let job = stream_job! {
            source(sequence(0..20_000_u64))
                |> key_by(|n| n % 500)
                |> join_unique(source(sequence(0..300_u64)) |> key_by(|n| *n))
                |> collect_into(&pairs)
        };
        job.parallelism(parallelism).mode(mode).execute().unwrap();
        assert_eq!(sorted(pairs.take()), expected, "at parallelism {parallelism}");
    }
}
