//! Keyed `process` and its timers.

use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::{KeyedContext, KeyedProcess};

use crate::rig::{Pair, Rig, assert_mentions, by_key};

/// Sets a timer for each value, or cancels it if it is negative. Gives each timer with its key.
#[derive(Clone, Copy)]
enum Alarms {
    EventTime,
    Clock,
}

impl KeyedProcess<char, Pair> for Alarms {
    type State = ();
    type Output = Pair;

    fn on_record(&mut self, (_, time): Pair, _: &mut Option<()>, ctx: &mut KeyedContext<'_, char, Pair>) {
        match (*self, time < 0) {
            (Self::EventTime, false) => ctx.set_timer(time),
            (Self::EventTime, true) => ctx.cancel_timer(-time),
            (Self::Clock, false) => ctx.set_clock_timer(time),
            (Self::Clock, true) => ctx.cancel_clock_timer(-time),
        }
    }

    fn on_timer(&mut self, time: i64, _: &mut Option<()>, ctx: &mut KeyedContext<'_, char, Pair>) {
        assert_eq!(ctx.is_clock_timer(), matches!(self, Self::Clock));
        assert_eq!(ctx.try_timestamp(), (!ctx.is_clock_timer()).then_some(time));
        ctx.emit((*ctx.key(), time));
    }
}

fn with_timers_set(alarms: Alarms) -> Rig<Pair, Pair> {
    let mut rig = Rig::keyed(|pairs| pairs.process_with(move || alarms));
    rig.send([('a', 30), ('b', 20), ('a', 10), ('a', 10), ('b', 5), ('b', -5), ('c', -10), ('c', 99)]);
    rig
}

#[test]
fn event_timers_fire_once_in_time_order_across_a_restart() {
    let mut rig = with_timers_set(Alarms::EventTime);
    assert_eq!([rig.wait(1_000), rig.watermark(9), rig.watermark(10)], [vec![], vec![], vec![('a', 10)]]);
    rig.restart();
    assert_eq!(rig.watermark(50), [('b', 20), ('a', 30)]);
    assert_eq!(rig.end(), [('c', 99)]);
}

#[test]
fn clock_timers_fire_once_in_time_order_across_a_restart() {
    let mut rig = with_timers_set(Alarms::Clock);
    assert_eq!([rig.watermark(1_000), rig.wait(9), rig.wait(1)], [vec![], vec![], vec![('a', 10)]]);
    rig.restart();
    assert_eq!(rig.wait(40), [('b', 20), ('a', 30)]);
    assert_eq!(rig.end(), [('c', 99)]);
}

#[test]
fn a_timer_behind_the_watermark_fires_when_it_next_moves() {
    let mut rig = Rig::keyed(|pairs| pairs.process_with(|| Alarms::EventTime));
    rig.watermark(50);
    assert_eq!([rig.send([('a', 10)]), rig.watermark(51)], [vec![], vec![('a', 10)]]);
}

#[test]
fn a_periodic_clock_timer_does_not_keep_a_finished_job_alive() {
    let mut rig = Rig::keyed(|pairs| {
        pairs.process_with_timers(
            |_, _: &mut Option<()>, ctx| ctx.set_clock_timer(ctx.clock() + 10),
            |time, _, ctx| {
                ctx.emit(time);
                ctx.set_clock_timer(time + 10);
            },
        )
    });
    rig.send([('a', 0)]);
    assert_eq!([rig.wait(25), rig.end()], [vec![10, 20], vec![30]]);
}

#[test]
fn two_inputs_share_state_and_their_timers_wait_for_both() {
    let mut harness = Harness::new();
    let ((credits, first), (debits, second)) = (harness.input(), harness.input());
    let balances = harness.output(by_key(first).connect(by_key(second)).process_with_timers(
        |change, balance: &mut Option<i64>, ctx| {
            *balance.get_or_insert(0) += match change {
                Either::Left((_, credit)) => credit,
                Either::Right((_, debit)) => -debit,
            };
            ctx.set_timer(100);
        },
        |_, balance, ctx| ctx.emit((*ctx.key(), balance.take())),
    ));
    harness.send(&credits, ('a', 10)).unwrap();
    harness.watermark(&credits, 100).unwrap();
    harness.restart().unwrap();
    harness.send(&debits, ('a', 3)).unwrap();
    assert_eq!(balances.take(), []);
    harness.watermark(&debits, 100).unwrap();
    assert_eq!(balances.take(), [('a', Some(7))]);
}

#[test]
fn a_timer_with_no_handler_fails_the_job() {
    let mut rig = Rig::<_, ()>::keyed(|pairs| pairs.process(|_, _: &mut Option<()>, ctx| ctx.set_timer(1)));
    rig.send([('a', 0)]);
    assert_mentions(&rig.harness.end().unwrap_err().to_string(), &["timers.rs", "process_with_timers"]);
}

#[test]
fn a_clock_timer_that_another_cancels_does_not_fire_at_the_end() {
    let mut rig: Rig<Pair, i64> = Rig::keyed(|pairs| {
        pairs.process_with_timers(
            |pair: Pair, _: &mut Option<()>, ctx| ctx.set_clock_timer(pair.1),
            |time, _, ctx| {
                ctx.cancel_clock_timer(200);
                ctx.emit(time);
            },
        )
    });
    [100, 200, 300].into_iter().for_each(|due| drop(rig.at(0, ('a', due))));
    assert_eq!(rig.end(), [100, 300]);
}

/// Each record sets a timer for 1, and `next` says which a timer sets in its turn. Gives the timers that set none.
fn series<const N: usize>(next: fn(i64) -> Option<[i64; N]>) -> Rig<Pair, i64> {
    Rig::keyed(|pairs| {
        pairs.process_with_timers(
            |_, _: &mut Option<()>, ctx| ctx.set_timer(1),
            move |time, _, ctx| match next(time) {
                Some(times) => times.into_iter().for_each(|time| ctx.set_timer(time)),
                None => ctx.emit(time),
            },
        )
    })
}

fn error_at_the_end(mut rig: Rig<Pair, i64>) -> String {
    rig.at(0, ('a', 0));
    rig.harness.end().unwrap_err().to_string()
}

#[test]
fn a_timer_that_always_sets_the_next_fails_the_job_once_the_input_has_ended() {
    let error = error_at_the_end(series(|time| Some([time + 1])));
    assert_mentions(&error, &["timers.rs", "never end", "the timer for 1000", "ctx.watermark() == i64::MAX"]);
}

#[test]
fn timers_that_multiply_fail_the_job_before_they_fill_the_memory() {
    let error = error_at_the_end(series(|time| Some([2 * time, 2 * time + 1])));
    assert_mentions(&error, &["timers.rs", "never end", "1000011 are waiting"]);
}

#[test]
fn a_timer_that_sets_itself_again_fails_the_job() {
    let mut rig = series(|time| Some([time]));
    rig.at(0, ('a', 0));
    assert_mentions(&rig.harness.watermark(&rig.input, 5).unwrap_err().to_string(), &["timer for 1 ", "already due"]);
}

#[test]
fn a_series_of_timers_may_be_as_long_as_the_input_and_go_on_far_beyond_it() {
    let mut rig = series(|time| (time < 10_600_000).then_some([time + 1]));
    rig.at(10_100_000, ('a', 0));
    assert_eq!(rig.end(), [10_600_000]);
}
