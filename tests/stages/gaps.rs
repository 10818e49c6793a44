//! `.fill_gaps`.

use std::collections::BTreeMap;

use proptest::prelude::*;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::Firing;

use crate::refusal;
use crate::rig::{Rig, assert_mentions, by_key, ms, row, seeded, sorted};

#[test]
fn silence_gives_rows_as_time_passes_and_then_the_key_is_forgotten() {
    let mut rig = Rig::keyed(|pairs| stream! { pairs |> window(tumbling(10ms)).fill_gaps(25ms) |> count() });
    rig.at(5, ('a', 1));
    assert_eq!(rig.watermark(18), [row('a', 0, 10, 1)]);
    assert_eq!(rig.watermark(19), [row('a', 10, 20, 0)]);
    rig.restart();
    assert_eq!((rig.harness.keys(), rig.harness.timers()), (1, 1));
    assert_eq!(rig.watermark(1_000), [row('a', 20, 30, 0)]);
    assert_eq!((rig.harness.keys(), rig.harness.timers()), (0, 0));
    assert_eq!(rig.output.take_watermarks(), [18, 19, 1_000]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn rows_are_those_of_a_plain_loop_and_come_in_order(
        steps in prop::collection::vec((0..40i64, 0..10i64, prop::char::range('a', 'b')), 1..25),
        (size, slide) in prop::sample::select(&[(10, 10), (10, 5), (12, 8), (4, 10)][..]),
        limit in 1..50i64,
        has_trigger: bool,
        mode in prop::sample::select(&[Mode::Streaming, Mode::Batch][..]),
    ) {
        let mut rig = Rig::within(Harness::new().mode(mode), |_, pairs| {
            let pairs = pairs.watermarks(|pair: &(char, i64)| pair.1, bounded(ms(10)));
            let windows = by_key(pairs).window(sliding(ms(size), ms(slide))).fill_gaps(ms(limit));
            if has_trigger { windows.trigger(end_of_window()) } else { windows }.count()
        });
        let (mut now, mut rows, mut right) = (0, Vec::new(), BTreeMap::new());
        for (index, (pause, delay, key)) in steps.into_iter().enumerate() {
            now += pause;
            let time = now - delay;
            rows.extend(rig.send([(key, time)]));
            if index % 7 == 6 {
                rig.restart();
            }
            for start in (time - size + 1..time + limit).filter(|start| start % slide == 0) {
                *right.entry((key, start)).or_insert(0) += u64::from(start <= time);
            }
        }
        rows.extend(rig.end());
        prop_assert!(rows.is_sorted_by_key(|row| row.start));
        let right = right.into_iter().map(|((key, start), count)| row(key, start, start + size, count));
        prop_assert_eq!(sorted(rows), Vec::from_iter(right));
        prop_assert_eq!((rig.harness.keys(), rig.harness.timers()), (0, 0));
    }
}

#[test]
fn an_empty_window_has_the_empty_value_of_each_function() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            let windows = pairs |> window(tumbling(10ms)).fill_gaps(10ms);
            let measures = windows |> summarize(sum(.1), max(.1), mean(.1)) |> map(|row| format!("{:?}", row.value));
            let best = windows |> top(1, .1) |> map(|row| format!("top {:?}", row.value));
            let folded = windows |> fold(100, |all, pair| all + pair.1) |> map(|row| format!("fold {}", row.value));
            let listed = windows |> process(|pairs, ctx| ctx.emit(format!("process {}", pairs.len())));
            measures |> union(best, folded, listed)
        }
    });
    rig.at(5, ('a', 7));
    assert_eq!(sorted(rig.watermark(9)), ["(7, Some(7), 7.0)", "fold 107", "process 1", "top [('a', 7)]"]);
    assert_eq!(sorted(rig.watermark(19)), ["(0, None, NaN)", "fold 100", "process 0", "top []"]);
}

#[test]
fn a_record_within_the_lateness_corrects_an_empty_row_and_one_beyond_it_changes_nothing() {
    let mut rig = Rig::dropping_late(|pairs| {
        stream! {
            by_key(pairs)
                |> window(tumbling(10ms)).fill_gaps(20ms).allowed_lateness(10ms).flat_rows()
                |> count()
                |> map(|row| (row.key, row.start.millis(), row.firing, row.value))
        }
    });
    rig.at(1, ('a', 0));
    assert_eq!(rig.watermark(25), [('a', 0, Firing::OnTime, 1), ('a', 10, Firing::OnTime, 0)]);
    assert_eq!(rig.at(15, ('a', 0)), [('a', 10, Firing::Corrected, 1)]);
    assert_eq!(rig.at(9, ('b', 0)), []);
    assert_eq!(rig.end(), [('a', 20, Firing::OnTime, 0), ('a', 30, Firing::OnTime, 0)]);
}

#[cfg(feature = "time-zones")]
#[test]
fn empty_days_follow_the_calendar() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> window(tumbling(1d).time_zone("Europe/Berlin")).fill_gaps(2d)
                |> count()
                |> map(|row| ((row.end - row.start) / 3_600_000, row.value))
        }
    });
    rig.at("2024-03-30T12:00:00Z".parse::<Timestamp>().unwrap().millis(), ('a', 0));
    assert_eq!(rig.end(), [(24, 1), (23, 0), (24, 0)]);
}

#[test]
fn what_cannot_work_is_refused() {
    for windows in [session(ms(5)), tumbling(ms(5)).processing_time()] {
        let refusal = refusal(|pairs| pairs.window(windows).fill_gaps(ms(9)).count());
        assert_mentions(&refusal, &["tumbling and sliding windows in event time"]);
    }
    let sum = refusal(|pairs| stream! { pairs |> window(tumbling(5ms)).fill_gaps(9ms) |> sum(1) });
    assert_mentions(&sum, &["an empty window has none", "summarize"]);
    assert_mentions(&refusal(|pairs| pairs.window(tumbling(ms(5))).fill_gaps(ms(0)).count()), &["such as `1h`"]);
}
