//! `window(global())` and `moved_by`.

use stream_dsl::prelude::*;

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions, ms};

fn values(values: &[i64]) -> Vec<Pair> {
    values.iter().map(|value| ('a', *value)).collect()
}

#[test]
fn a_move_is_measured_from_the_last_firing_even_after_a_purge_and_a_restart() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> window(global()).trigger(purging(moved_by(|pair: &Pair| pair.1, 10)))
                |> summarize(count(), last(.1))
                |> map(|row| row.value)
        }
    });
    assert_eq!(rig.send(values(&[100, 109, 91, 110])), [(4, 110)]);
    rig.restart();
    assert_eq!(rig.send(values(&[100, 101])), [(1, 100)]);
    assert_eq!(rig.end(), []);
}

#[test]
fn a_key_goes_when_its_window_is_purged_and_its_trigger_has_nothing_to_remember() {
    let mut rig = Rig::keyed(|pairs| {
        stream! { pairs |> window(global()).trigger(purging(end_of_window().early_every(10ms))) |> sum(1) }
    });
    rig.at(1, ('a', 1));
    rig.at(2, ('a', 2));
    assert_eq!((rig.harness.keys(), rig.harness.timers()), (1, 1));
    assert_eq!(rig.watermark(10), [('a', 3)]);
    assert_eq!((rig.harness.keys(), rig.harness.timers()), (0, 0));
    let mut rig = Rig::keyed(|pairs| {
        stream! { pairs |> window(global()).trigger(purging(end_of_window().early_by_clock(10ms))) |> sum(1) }
    });
    rig.send(values(&[1, 2]));
    assert_eq!((rig.wait(10), rig.harness.keys()), (vec![('a', 3)], 0));
}

#[test]
fn a_time_to_live_frees_a_window_that_is_never_purged() {
    let mut rig = Rig::keyed(|pairs| pairs.state_ttl(ms(50)).window(global()).trigger(every_records(1)).count());
    assert_eq!(rig.send(values(&[0, 0]))[1].value, 2);
    rig.wait(50);
    assert_eq!(rig.harness.keys(), 0);
    assert_eq!(rig.send(values(&[0]))[0].value, 1);
}

#[test]
fn the_end_of_the_input_is_the_end_of_the_window() {
    for trigger in [end_of_window(), end_of_window().early_by_clock(ms(10))] {
        let mut rig = Rig::keyed(|pairs| stream! { pairs |> window(global()).trigger(trigger) |> sum(1) });
        rig.send(values(&[1, 2]));
        rig.restart();
        assert_eq!((rig.end(), rig.harness.keys()), (vec![('a', 3)], 0));
    }
    let mut rig = Rig::keyed(|pairs| stream! { pairs |> window(global()).trigger(every_records(2)) |> sum(1) });
    rig.send(values(&[1, 2, 4]));
    assert_eq!((rig.end(), rig.harness.report().leftover_records), (vec![], 1));
}

#[test]
fn what_goes_by_time_fails_without_it() {
    let mut rig = Rig::keyed(|pairs| pairs.window(global()).trigger(end_of_window().early_every(ms(9))).count());
    assert_mentions(&rig.harness.send(&rig.input, ('a', 1)).unwrap_err().to_string(), &["no timestamp"]);
    let untimed = source(elements([1])).window_all(global()).trigger(every_records(1)).evictor(keep_recent(ms(9)));
    assert_mentions(&Job::new().add(untimed.count().discard()).execute().unwrap_err().to_string(), &["event time"]);
    let mut rig = Rig::keyed(|pairs| stream! { pairs |> count_window(1) |> sum(1) |> key_by(0) |> distinct(1h) });
    assert_mentions(
        &rig.harness.send_at(&rig.input, 5, ('a', 1)).unwrap_err().to_string(),
        &["add a `watermarks` stage"],
    );
}

#[test]
fn what_cannot_work_is_refused() {
    const LATE: OutputTag<Pair> = OutputTag::new("late");
    let windows = |pairs: KeyedStream<_, _>| pairs.window(global()).trigger(every_records(1));
    assert_mentions(&refusal(|pairs| windows(pairs).allowed_lateness(ms(1)).count()), &["no record is late"]);
    assert_mentions(&refusal(|pairs| windows(pairs).late_to(LATE).count().side_output(LATE)), &["no record is late"]);
    assert_mentions(&refusal(|pairs| pairs.window(global()).count()), &["only a trigger", "every_records"]);
    assert_mentions(&refusal(|pairs| pairs.clone().join(pairs, global())), &["no trigger"]);
    let shifted = refusal(|pairs| pairs.window(global().offset(ms(1))).trigger(every_records(1)).count());
    assert_mentions(&shifted, &["takes no settings"]);
    let flat = refusal(|pairs| pairs.window(global()).trigger(every_records(1)).flat_rows().count());
    assert_mentions(&flat, &["no start or end"]);
}
