//! What the comparison with Flink leaves out: types, conditions, time-outs, limits and our own rules.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use stream_dsl::Record;
use stream_dsl::prelude::*;

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions, ms};

const STUCK: OutputTag<Vec<Pair>> = OutputTag::new("stuck");

fn is(letters: &'static str) -> impl Fn(&Pair) -> bool {
    |pair| letters.contains(pair.0)
}

/// Each letter has its position as its value and time.
fn play<U: Record>(letters: &str, piece: impl FnOnce(KeyedStream<(), Pair>) -> DataStream<U>) -> Vec<(i64, U)> {
    let mut rig =
        Rig::new(|pairs: DataStream<Pair>| piece(stream! { pairs |> watermarks(.1, bounded(0s)) |> key_by(|_| ()) }));
    rig.harness.send_all(&rig.input, letters.chars().zip(0..)).unwrap();
    rig.harness.end().unwrap();
    rig.output.take_timed().into_iter().map(|(time, found)| (time.unwrap(), found)).collect()
}

#[test]
fn a_match_has_a_typed_member_for_each_step_that_takes_records() {
    type Match = (Pair, Vec<Pair>, Option<Pair>, Pair);
    let found: Vec<(_, Match)> = play("abbcd", |pairs| {
        stream! {
            pairs
                |> pattern(is("a"))
                |> next(is("b")).times(2)
                |> not_next(is("x"))
                |> followed_by(is("c")).optional()
                |> followed_by(is("d")).given(|(a, bs, c), d| a.1 + bs[1].1 + c.map_or(2, |_| 2) == d.1)
                |> within(1s)
                |> matches()
        }
    });
    let with = |c| (4, (('a', 0), vec![('b', 1), ('b', 2)], c, ('d', 4)));
    assert_eq!(crate::rig::sorted(found), [with(None), with(Some(('c', 3)))]);
}

#[test]
fn a_repetition_sees_its_own_records_so_far() {
    let found = play("acbdaef", |pairs| {
        stream! {
            pairs
                |> pattern(|_| true).times(3).consecutive()
                    .given(|(rising,), next| rising.last().is_none_or(|last| last.0 < next.0))
                |> within(1s)
                |> matches()
                |> map(|(rising,)| String::from_iter(rising.iter().map(|pair| pair.0)))
        }
    });
    assert_eq!(found, [(6, "aef".to_owned())]);
}

#[test]
fn a_match_comes_with_the_watermark_and_records_of_one_time_count_in_their_order_of_arrival() {
    let mut rig = Rig::keyed(|pairs| {
        stream! { pairs |> pattern(|it| it.1 == 1) |> next(|it| it.1 == 2) |> within(10ms) |> matches() }
    });
    for value in [2, 1, 2] {
        assert_eq!(rig.at(5, ('a', value)), []);
    }
    assert_eq!(rig.watermark(5), [(('a', 1), ('a', 2))]);
    assert_eq!(rig.harness.keys(), 0);
}

#[test]
fn a_last_negative_step_matches_when_the_time_is_over() {
    let found = play("a.b.a", |pairs| {
        stream! { pairs |> pattern(is("a")) |> not_followed_by(is("b")) |> within(3ms) |> matches() }
    });
    assert_eq!(found, [(6, (('a', 4),))]);
}

#[test]
fn a_record_that_fits_a_negative_step_and_the_next_is_taken_unless_that_is_not_next() {
    let after = |letters, is_next: bool| {
        let found = play(letters, |pairs| {
            let first = pairs.pattern(is("a"));
            let negative = if is_next { first.not_next(is("b")) } else { first.not_followed_by(is("b")) };
            negative.followed_by_any(is("bc")).within(ms(99)).matches()
        });
        Vec::from_iter(found.into_iter().map(|(time, _)| time))
    };
    assert_eq!((after("abc", false), after("abc", true), after("acb", true)), (vec![1], vec![], vec![1, 2]));
}

#[test]
fn a_start_times_out_once_with_its_longest_partial_match_unless_it_has_matched_or_failed() {
    let stuck = play("abbc.abb..ax", |pairs| {
        stream! {
            pairs
                |> pattern(is("a"))
                |> next(is("b")).times(1..)
                |> followed_by(is("c"))
                |> within(5ms).timeouts_to(STUCK)
                |> matches()
                |> side_output(STUCK)
        }
    });
    assert_eq!(stuck, [(9, vec![('a', 5), ('b', 6), ('b', 7)])]);
}

#[test]
fn late_records_are_set_aside() {
    const LATE: OutputTag<Pair> = OutputTag::new("late");
    let mut rig = Rig::keyed(|pairs| {
        stream! { pairs |> pattern(is("a")) |> within(5ms).late_to(LATE) |> matches() |> side_output(LATE) }
    });
    rig.watermark(10);
    assert_eq!([rig.at(10, ('a', 1)), rig.at(11, ('a', 2)), rig.end()].concat(), [('a', 1)]);
}

#[test]
fn partial_matches_share_their_records() {
    thread_local!(static CLONES: Cell<usize> = const { Cell::new(0) });
    #[derive(Serialize, Deserialize)]
    struct Large(String);

    impl Clone for Large {
        fn clone(&self) -> Self {
            CLONES.set(CLONES.get() + 1);
            Self(self.0.clone())
        }
    }

    let mut rig = Rig::new(|records: DataStream<Large>| {
        stream! {
            records |> key_by(|_| ()) |> pattern(|_| true).times(1..) |> followed_by(|_| false) |> within(1h) |> matches() |> map(drop)
        }
    });
    (0..40).for_each(|time| _ = rig.at(time, Large("x".repeat(10_000))));
    rig.watermark(40);
    assert_eq!(CLONES.get(), 0);
    // With a copy for each of the 820 partial matches, it would be over 100 MB.
    assert!((400_000..500_000).contains(&rig.restart()));
}

#[test]
fn a_start_that_waits_does_not_keep_the_records_of_those_after_it() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> pattern(|order| order.1 > 0)
                |> followed_by(|_| true).given(|(order,), payment| payment.1 == -order.1)
                |> within(1h)
                |> matches()
        }
    });
    for id in 1..1_000 {
        rig.at(2 * id, ('a', id));
        rig.at(2 * id + 1, ('a', if id % 400 == 1 { 0 } else { -id }));
    }
    assert_eq!(rig.watermark(2_000).len(), 996);
    assert!(rig.restart() < 1_500);
    rig.at(3_000, ('a', -401));
    assert_eq!(rig.end(), [(('a', 401), ('a', -401))]);
}

#[test]
fn too_many_partial_matches_fail_the_job_and_name_the_pattern() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> pattern(is("a"))
                |> followed_by_any(is("a"))
                |> followed_by_any(is("a"))
                |> followed_by(is("b"))
                |> within(1h)
                |> matches().name("triples")
        }
    });
    // There are n + n(n-1)/2 + n(n-1)(n-2)/6 of them: 98,854 for 84 records.
    (0..85).for_each(|time| _ = rig.at(time, ('a', 0)));
    rig.watermark(83);
    let error = rig.harness.watermark(&rig.input, 84).unwrap_err().to_string();
    assert_mentions(
        &error,
        &["\"triples\"", "patterns.rs", "100,000 partial matches", "followed_by_any, followed_by`"],
    );
}

#[test]
fn what_cannot_work_is_refused() {
    let start = |pairs: KeyedStream<char, Pair>| pairs.pattern(is("a"));
    assert_mentions(&refusal(|it| start(it).optional().within(ms(1)).matches()), &["first step"]);
    assert_mentions(&refusal(|it| start(it).times(0..).within(ms(1)).matches()), &["first step"]);
    assert_mentions(&refusal(|it| start(it).times(0).within(ms(1)).matches()), &["allows no record"]);
    assert_mentions(&refusal(|it| start(it).within(ms(0)).matches()), &["1ms or more"]);
    assert_mentions(&refusal(|it| start(it).within(ms(1)).skip_to_next().skip_past_match().matches()), &["one way"]);
    assert_mentions(&refusal(|it| start(it).within(ms(1)).timeouts_to(STUCK).matches()), &["nobody reads"]);
    let long = |it| (0..63).fold(start(it).not_next(is("b")), |it, _| it.not_next(is("b"))).within(ms(1)).matches();
    assert_mentions(&refusal(long), &["at most 64 steps"]);
}
