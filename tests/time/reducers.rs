//! What `sum`, `min` and `max` and their relatives give, in every kind of window.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::{Record, WindowedStream};

use crate::rig::{Rig, ms};

type Windowing<T> = fn(DataStream<T>) -> WindowedStream<(), T>;

/// Each has a window that holds all times from 10 to 29, and runs on another kind of operator.
fn windows<T: Record>() -> [Windowing<T>; 6] {
    [
        |records| records.window_all(tumbling(ms(100))),
        |records| records.window_all(sliding(ms(20), ms(5))),
        |records| records.window_all(sliding(ms(20), ms(5))).trigger(end_of_window()),
        |records| records.window_all(tumbling(ms(100))).evictor(keep_last(100)),
        |records| records.window_all(tumbling(ms(100))).allowed_lateness(ms(5)),
        |records| records.window_all(session(ms(10))),
    ]
}

/// The results for these timed records, with a restart after each.
fn results<T: Record>(mode: Mode, records: &[(i64, T)], piece: impl FnOnce(DataStream<T>) -> DataStream<T>) -> Vec<T> {
    let mut rig = Rig::within(Harness::new().mode(mode), |_, records| piece(records));
    let mut results = Vec::new();
    for (time, record) in records {
        results.extend(rig.at(*time, record.clone()));
        rig.restart();
    }
    [results, rig.end()].concat()
}

type Labelled = (char, i64);
type Function = fn(WindowedStream<(), Labelled>) -> DataStream<Labelled>;

#[test]
fn a_window_keeps_the_record_that_arrived_first() {
    let functions: [(Function, i64); 3] = [
        (|windows| stream!(windows |> sum(1)), 15),
        (|windows| stream!(windows |> min(1)), 1),
        (|windows| stream!(windows |> max(1)), 8),
    ];
    let in_order = [(10, ('a', 2)), (19, ('b', 1)), (19, ('c', 4)), (29, ('d', 8))];
    let shuffled = [(29, ('a', 2)), (10, ('b', 1)), (28, ('c', 4)), (19, ('d', 8))];
    for (mode, records) in [(Mode::Streaming, in_order), (Mode::Streaming, shuffled), (Mode::Batch, in_order)] {
        for (number, window) in windows().into_iter().enumerate() {
            for (function, value) in functions {
                let rows = results(mode, &records, |records| function(window(records)));
                assert!(rows.contains(&('a', value)), "window {number} in {mode:?}: {rows:?}");
            }
        }
    }
    let counted =
        results(Mode::Streaming, &in_order, |all| stream!(all |> key_by(|_| ()) |> count_window(4) |> sum(1)));
    assert_eq!(counted, [('a', 15)]);
}

#[test]
fn the_record_that_arrived_first_wins_a_tie() {
    let records = [(10, ('a', 1)), (29, ('b', 5)), (11, ('c', 5)), (20, ('d', 2))];
    let greatest = |spec| results(Mode::Streaming, &records, |all| stream!(all |> window_all(spec) |> max_by(1)));
    assert_eq!(greatest(session(ms(10))), [('b', 5)]);
    assert_eq!(greatest(sliding(ms(20), ms(10))), [('c', 5), ('b', 5), ('b', 5)]);
}

#[test]
fn missing_values_are_passed_over() {
    type Reading = (char, Option<f64>);
    let records =
        [(10, ('a', None)), (11, ('b', Some(4.5))), (19, ('c', None)), (28, ('d', Some(2.5))), (29, ('e', None))];
    for mode in [Mode::Streaming, Mode::Batch] {
        let last = |piece: fn(KeyedStream<(), Reading>) -> DataStream<Reading>| {
            results(mode, &records, |all| piece(all.key_by(|_| ()))).pop().unwrap()
        };
        assert_eq!(last(|keyed| stream!(keyed |> min(1))), ('e', Some(2.5)));
        assert_eq!(last(|keyed| stream!(keyed |> max(1))), ('e', Some(4.5)));
        assert_eq!(last(|keyed| stream!(keyed |> min_by(1))), ('d', Some(2.5)));
        assert_eq!(last(|keyed| stream!(keyed |> max_by(1))), ('b', Some(4.5)));
        for window in windows::<Reading>() {
            assert!(results(mode, &records, |all| stream!(window(all) |> min(1))).contains(&('a', Some(2.5))));
            assert!(results(mode, &records, |all| stream!(window(all) |> min_by(1))).contains(&('d', Some(2.5))));
        }
        let nothing = [(0, ('a', None::<u8>)), (1, ('b', None))];
        assert_eq!(results(mode, &nothing, |all| stream!(all |> key_by(|_| ()) |> min_by(1))).pop(), Some(('a', None)));
    }
}

#[test]
fn what_an_f32_sum_rounds_off_survives_merges_and_restarts() {
    // From here on, an `f32` has no odd numbers.
    const LARGE: f32 = 16_777_216.0;
    let records =
        Vec::from_iter((10..30).map(|time| (time, (if time == 10 { LARGE } else { 1.0 },))).chain([(29, (1.0,))]));
    for mode in [Mode::Streaming, Mode::Batch] {
        assert_eq!(
            results(mode, &records, |all| stream!(all |> key_by(|_| ()) |> sum(0))).pop(),
            Some((LARGE + 20.0,))
        );
        for window in windows() {
            assert!(results(mode, &records, |all| stream!(window(all) |> sum(0))).contains(&(LARGE + 20.0,)));
        }
    }
}

#[test]
fn twenty_million_ones_add_up_in_an_f32() {
    let greatest = Collected::new();
    let job = stream_job! {
        source(sequence(0..20_000_000u32)) |> map(|_| (1f32,)) |> key_by(|_| ()) |> sum(0)
            |> filter(|(total,)| *total >= 2e7) |> collect_into(&greatest)
    };
    job.parallelism(1).execute().unwrap();
    assert_eq!(greatest.take().pop(), Some((20_000_000.0,)));
}
