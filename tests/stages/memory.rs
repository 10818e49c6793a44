//! Every stage frees its state as event time passes.

use stream_dsl::prelude::*;

use crate::rig::{Rig, in_order};

type Piece = fn(KeyedStream<i64, i64>) -> DataStream<()>;

const PIECES: [Piece; 9] = [
    |it| stream! { it |> join_as_of(it).max_age(20ms) |> map(drop) },
    |it| stream! { it |> window(sliding(20ms, 10ms)) |> summarize(count_distinct(|n| *n), quantile(|n| *n, 0.5)) |> map(drop) },
    |it| stream! { it |> window(tumbling(10ms)).fill_gaps(50ms) |> top(2, |n| *n) |> map(drop) },
    |it| stream! { it |> left_interval_join(it, 5ms..=20ms) |> map(drop) },
    |it| stream! { it |> outer_interval_join(it, 5ms..=20ms) |> map(drop) },
    |it| stream! { it |> distinct(50ms) |> map(drop) },
    |it| stream! { it |> sort_by_time() |> map(drop) },
    |it| stream! { it |> window(global()).trigger(purging(end_of_window().early_every(10ms))) |> count() |> map(drop) },
    |it| stream! { it |> pattern(|_| true).times(1..) |> followed_by(|n| n % 7 == 0) |> within(20ms) |> matches() |> map(drop) },
];

/// The keys, the timers and the size of a checkpoint after so many thousands of records.
fn state_after(piece: Piece, key: fn(&i64) -> i64, thousands: i64) -> [u64; 3] {
    let mut rig = Rig::new(|times| piece(in_order(times).key_by(key)));
    // All times take the same room in a checkpoint, and each run ends at the same one.
    assert!(!rig.send(100_000_000 - thousands * 1_000..100_000_000).is_empty());
    [rig.harness.keys(), rig.harness.timers(), rig.restart() as u64]
}

fn assert_levels_off(piece: Piece, key: fn(&i64) -> i64) {
    let (short, long) = (state_after(piece, key, 1), state_after(piece, key, 10));
    assert!(
        short[0] > 0 && short.iter().zip(long).all(|(short, long)| long <= short + short / 2),
        "{short:?} grew to {long:?}"
    );
}

#[test]
fn with_ever_new_keys() {
    PIECES.into_iter().for_each(|piece| assert_levels_off(piece, |time| time / 10));
}

#[test]
fn with_keys_that_stay() {
    let as_of: Piece = |it| stream! { it |> join_as_of(it) |> map(drop) };
    PIECES.into_iter().chain([as_of]).for_each(|piece| assert_levels_off(piece, |time| time % 2));
}
