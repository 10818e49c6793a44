//! When windows fire, and which records they drop.

use stream_dsl::prelude::*;
use stream_dsl::windows::{Evictor, Trigger, TriggerAction, TriggerContext, Window};

use crate::rig::{Pair, Rig, ms};

fn summing(trigger: impl Trigger<Pair>) -> Rig<Pair, i64> {
    Rig::keyed(|pairs| stream!(pairs |> window(tumbling(100ms)).trigger(trigger) |> sum(1) |> map(|pair| pair.1)))
}

fn feed(rig: &mut Rig<Pair, i64>, timed_values: &[(i64, i64)]) -> Vec<i64> {
    timed_values.iter().flat_map(|&(time, value)| rig.at(time, ('a', value))).collect()
}

const FIVE: [(i64, i64); 5] = [(10, 1), (20, 2), (30, 4), (40, 8), (50, 16)];

#[test]
fn a_count_trigger_replaces_the_firing_at_the_end() {
    let mut rig = summing(every_records(2));
    assert_eq!(feed(&mut rig, &FIVE[..3]), [3]);
    rig.restart();
    assert_eq!(feed(&mut rig, &FIVE[3..]), [15]);
    assert_eq!((rig.end(), rig.harness.report().leftover_records), (vec![], 1));
}

#[test]
fn purging_puts_each_record_in_one_result() {
    assert_eq!(feed(&mut summing(purging(every_records(2))), &FIVE), [3, 12]);
}

#[test]
fn early_firings_follow_event_time_when_there_is_news() {
    let mut rig = summing(end_of_window().early_every(ms(25)));
    feed(&mut rig, &FIVE[..2]);
    assert_eq!([24, 25, 75].map(|time| rig.watermark(time)), [vec![], vec![3], vec![]]);
    feed(&mut rig, &[(80, 4)]);
    assert_eq!(rig.watermark(200), [7]);
}

#[test]
fn early_firings_follow_the_clock_across_a_restart() {
    let mut rig = summing(end_of_window().early_by_clock(ms(1_000)));
    feed(&mut rig, &FIVE[..2]);
    rig.restart();
    assert_eq!([999, 1, 5_000].map(|time| rig.wait(time)), [vec![], vec![3], vec![]]);
    assert_eq!(rig.watermark(99), [3]);
}

/// Fires and empties a window when its values reach a limit, and gives the rest at its end.
struct OverLimit(i64);

impl Trigger<Pair> for OverLimit {
    type State = i64;

    fn on_record(&self, pair: &Pair, total: &mut i64, _: &mut TriggerContext<'_>) -> TriggerAction {
        *total += pair.1;
        if *total < self.0 {
            return TriggerAction::Continue;
        }
        *total = 0;
        TriggerAction::FireAndPurge
    }

    fn on_end(&self, _: &mut i64, _: &mut TriggerContext<'_>) -> TriggerAction {
        TriggerAction::Fire
    }
}

#[test]
fn a_trigger_of_your_own_keeps_its_state() {
    let mut rig = summing(OverLimit(10));
    assert_eq!(feed(&mut rig, &[(1, 6)]), [0; 0]);
    rig.restart();
    assert_eq!(feed(&mut rig, &[(2, 5), (3, 2)]), [11]);
    assert_eq!(rig.watermark(99), [2]);
}

fn sum_after(evictor: impl Evictor<Pair>) -> Vec<Pair> {
    let mut rig = Rig::keyed(|pairs| stream!(pairs |> window(tumbling(100ms)).evictor(evictor) |> sum(1)));
    FIVE.into_iter().for_each(|(time, value)| drop(rig.at(time, ('a', value))));
    rig.restart();
    rig.end()
}

struct FirstQuarter;

impl Evictor<Pair> for FirstQuarter {
    fn evict(&self, records: &mut Vec<(i64, Pair)>, window: Window) {
        records.retain(|(time, _)| 4 * (time - window.start) < window.end - window.start);
    }
}

#[test]
fn evictors_drop_records_before_the_window_fires() {
    assert_eq!(sum_after(keep_last(2)), [('a', 24)]);
    assert_eq!(sum_after(keep_recent(ms(30))), [('a', 28)]);
    assert_eq!(sum_after(FirstQuarter), [('a', 3)]);
    assert_eq!(sum_after(keep_last(0)), []);
}

#[test]
fn one_watermark_that_passes_several_periods_fires_early_once() {
    let mut rig = summing(end_of_window().early_every(ms(10)));
    feed(&mut rig, &FIVE);
    assert_eq!([rig.watermark(70), rig.watermark(99)], [[31], [31]]);
}
