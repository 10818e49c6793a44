//! Sessions that touch merge, and no result of records that were on time is late for the next stage.

use proptest::prelude::*;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::{Trigger, TriggerAction, TriggerContext};

use crate::live::{Live, at_parallelism};
use crate::rig::{Pair, Rig, by_key, ms, row, seeded, sorted};

/// Every millisecond is a window, so anything at or behind the watermark fails the piece.
fn on_time<T: stream_dsl::Record>(results: DataStream<T>) -> DataStream<T> {
    results.window_all(tumbling(ms(1))).process(|results, ctx| results.into_iter().for_each(|it| ctx.emit(it)))
}

#[test]
fn a_session_waits_for_a_record_at_its_very_end() {
    let mut rig = Rig::keyed(|pairs| on_time(pairs.window(session(ms(10))).count()));
    rig.at(0, ('a', 0));
    rig.at(0, ('b', 0));
    assert_eq!(rig.watermark(9), []);
    rig.restart();
    rig.at(10, ('a', 0));
    assert_eq!(rig.watermark(10), [row('b', 0, 10, 1)]);
    assert_eq!(rig.watermark(20), [row('a', 0, 20, 2)]);
}

#[test]
fn a_record_every_gap_is_one_session_at_any_parallelism() {
    for parallelism in [1, 4] {
        let sessions = stream! {
            source(sequence(0..100_000i64))
                |> watermarks(|n| n / 100 * 10_000, bounded(0s))
                |> key_by(|n| n % 100)
                |> window(session(10s))
                |> count()
                |> map(|row| row.value)
        };
        assert_eq!(Live::start(at_parallelism(parallelism), sessions).finish().0, [1_000; 100]);
    }
}

/// Fires 5 ms after the window's end.
struct Afterwards;

impl Trigger<Pair> for Afterwards {
    type State = ();

    fn on_record(&self, _: &Pair, (): &mut (), _: &mut TriggerContext<'_>) -> TriggerAction {
        TriggerAction::Continue
    }

    fn on_end(&self, (): &mut (), ctx: &mut TriggerContext<'_>) -> TriggerAction {
        ctx.set_timer(ctx.window().end + 5);
        TriggerAction::Continue
    }

    fn on_timer(&self, _: i64, (): &mut (), _: &mut TriggerContext<'_>) -> TriggerAction {
        TriggerAction::Fire
    }
}

#[test]
fn a_window_by_the_clock_holds_back_event_time_that_is_ahead_of_it() {
    for spec in [tumbling(ms(100)), session(ms(100))] {
        let mut rig = Rig::keyed(|pairs| on_time(pairs.window(spec.processing_time()).count()));
        rig.at(0, ('a', 0));
        assert_eq!(rig.watermark(5_000), []);
        assert_eq!(rig.wait(100), [row('a', 0, 100, 1)]);
    }
}

type Piece = fn(KeyedStream<char, Pair>) -> DataStream<Pair>;

const PIECES: [Piece; 10] = [
    |pairs| stream!(pairs |> window(tumbling(4ms)) |> sum(1)),
    |pairs| stream!(pairs |> window(sliding(6ms, 2ms)) |> sum(1)),
    |pairs| stream!(pairs |> window(session(1ms)) |> sum(1)),
    |pairs| stream!(pairs |> window(session(3ms)).allowed_lateness(4ms) |> sum(1)),
    |pairs| stream!(pairs |> window(session(3ms)).trigger(purging(end_of_window())) |> sum(1)),
    |pairs| stream!(pairs |> window(tumbling(4ms)).allowed_lateness(9ms).trigger(Afterwards) |> sum(1)),
    |pairs| stream!(pairs |> window(session(3ms)).allowed_lateness(9ms).trigger(Afterwards) |> sum(1)),
    |pairs| stream!(pairs |> join(pairs, session(3ms)) |> map(|(a, b)| (a.0, a.1 - b.1))),
    |pairs| stream!(pairs |> interval_join(pairs, -3ms..=2ms) |> map(|(a, b)| (a.0, a.1 - b.1))),
    |pairs| {
        pairs.process_with_timers(
            |_, _: &mut Option<()>, ctx| ctx.set_timer(ctx.timestamp() / 4 * 4 + 3),
            |time, _, ctx| ctx.emit((*ctx.key(), time)),
        )
    },
];

proptest! {
    #![proptest_config(seeded(60))]

    /// Each step is a key, a pause, a delay within the bound, and whether a restart follows.
    #[test]
    fn results_are_on_time_and_those_of_batch_mode(
        steps in proptest::collection::vec((proptest::char::range('a', 'b'), 0..5i64, 0..3i64, proptest::bool::weighted(0.1)), 1..30),
    ) {
        for (number, piece) in PIECES.into_iter().enumerate() {
            let [streaming, batch] = [Mode::Streaming, Mode::Batch].map(|mode| {
                let mut rig = Rig::within(Harness::new().mode(mode), |_, pairs| on_time(piece(by_key(pairs))));
                let (mut clock, mut results) = (10, Vec::new());
                for (index, &(key, pause, delay, restarts)) in steps.iter().enumerate() {
                    clock += pause;
                    results.extend(rig.watermark(clock - 3));
                    results.extend(rig.at(clock - delay, (key, 1 << index)));
                    if restarts {
                        rig.restart();
                    }
                }
                sorted([results, rig.end()].concat())
            });
            prop_assert_eq!(streaming, batch, "piece {}", number);
        }
    }
}
