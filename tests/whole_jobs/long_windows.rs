//! Windows that are many or long, which take other ways than a few short ones do.

use stream_dsl::prelude::*;

use crate::support::*;

#[test]
fn thousands_of_sessions_of_one_key_merge_in_any_order() {
    let mut random = fastrand::Rng::with_seed(2);
    let times = Vec::from_iter((0..60_000).map(|_| random.i64(0..1_000_000)));
    let mut expected = Vec::<(i64, i64, u64)>::new();
    for time in sorted(times.clone()) {
        match expected.last_mut().filter(|(_, end, _)| time <= *end) {
            Some((_, end, count)) => (*end, *count) = (time + 20, *count + 1),
            None => expected.push((time, time + 20, 1)),
        }
    }
    let runs = in_several_runs(5000, |share| {
        stream! {
            source(elements(times.clone())).uid("times")
                |> inspect(share.count())
                |> watermarks(|time| *time, bounded(1h)).uid("time")
                |> window_all(session(20ms))
                |> count().uid("sessions")
                |> map(|row| (row.start, row.end, row.value))
        }
    });
    assert!(expected.len() > 10_000);
    assert!(sorted(runs.concat()) == expected);
}

#[test]
fn a_long_count_window_slides_through_stops() {
    const COUNT: usize = 700;
    let mut random = fastrand::Rng::with_seed(3);
    let records = Vec::from_iter((0..40_000u32).map(|number| (number % 2, random.u32(..300), number)));
    for step in [1, 7] {
        let mut expected = Vec::new();
        for key in 0..2 {
            let own = Vec::from_iter(records.iter().copied().filter(|record| record.0 == key));
            for end in (step..=own.len()).step_by(step) {
                let window = &own[end.saturating_sub(COUNT)..end];
                expected.push((key, window.iter().map(|record| record.1).sum(), window[0].2));
                expected.extend(window.iter().min_by_key(|record| record.1));
            }
        }
        let runs = in_several_runs(5000, |share| {
            stream! {
                let keyed = source(elements(records.clone())).uid("records") |> inspect(share.count()).parallelism(1) |> key_by(0);
                let least = keyed |> count_window(COUNT).slide(step) |> min_by(1).uid("least");
                keyed |> count_window(COUNT).slide(step) |> sum(1).uid("sums") |> union(least)
            }
        });
        assert!(sorted(runs.concat()) == sorted(expected), "by {step}");
    }
}

#[test]
fn too_many_windows_for_each_record_are_refused_at_the_start() {
    let windows = || stream!(source(elements([(1, 0)])) |> watermarks(.1, bounded(0s)) |> key_by(0) |> window(sliding(100001ms, 1ms)));
    let error = execute(at(1).add(windows().reduce(|first, _| first).discard())).unwrap_err().to_string();
    assert!(error.contains("kept in 100001 windows, and the limit is 100,000") && error.contains("`sum`"), "{error}");
    assert_eq!(results(1, windows().count().map(|row| row.value)).len(), 100_001);
}
