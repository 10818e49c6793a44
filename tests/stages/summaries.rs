//! `summarize` and `top`.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::WindowSpec;

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions, by_key, ms, row, seeded};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct All {
    count: u64,
    odd: u64,
    sum: i64,
    mean: f64,
    least: i64,
    greatest_odd: Option<i64>,
    first: i64,
    last: i64,
    different: u64,
    different_odd: u64,
    different_above_two: u64,
    estimate: u64,
}

fn all_measures(pairs: KeyedStream<char, Pair>, windows: WindowSpec) -> DataStream<Windowed<char, All>> {
    stream! {
        pairs |> window(windows) |> summarize(All {
            count: count(),
            odd: count().only(|pair| pair.1 % 2 != 0),
            sum: sum(.1),
            mean: mean(1),
            least: min(.1),
            greatest_odd: max(|pair| pair.1).only(|pair| pair.1 % 2 != 0),
            first: first(.1),
            last: last(.1),
            different: count_distinct(.1),
            different_odd: count_distinct(.1).only(|pair| pair.1 % 2 != 0),
            different_above_two: count_distinct(.1).only(|pair| pair.1 > 2),
            estimate: approx_distinct(.1),
        })
    }
}

/// The values are in the order of their time.
fn plainly(values: &[i64]) -> All {
    let (odd, sum) = (Vec::from_iter(values.iter().copied().filter(|n| n % 2 != 0)), values.iter().sum::<i64>());
    let different = BTreeSet::from_iter(values).len() as u64;
    All {
        count: values.len() as u64,
        odd: odd.len() as u64,
        sum,
        mean: sum as f64 / values.len() as f64,
        least: *values.iter().min().unwrap(),
        different_odd: BTreeSet::from_iter(&odd).len() as u64,
        different_above_two: BTreeSet::from_iter(values.iter().filter(|n| **n > 2)).len() as u64,
        greatest_odd: odd.into_iter().max(),
        first: values[0],
        last: values[values.len() - 1],
        different,
        estimate: different,
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_measure_is_that_of_a_plain_loop(
        records in prop::collection::vec((0..60i64, prop::char::range('a', 'b'), -9..9i64), 1..50),
        slide in prop::sample::select(&[5, 10, 20][..]),
        mode in prop::sample::select(&[Mode::Streaming, Mode::Batch][..]),
    ) {
        let mut rig = Rig::within(Harness::new().mode(mode), |_, pairs| all_measures(by_key(pairs), sliding(ms(20), ms(slide))));
        for (index, &(time, key, value)) in records.iter().enumerate() {
            rig.at(time, (key, value));
            if index % 16 == 15 {
                rig.restart();
            }
        }
        let (mut records, mut windows) = (records, BTreeMap::<_, Vec<i64>>::new());
        records.sort_by_key(|record| record.0);
        for (time, key, value) in records {
            let starts = (0..20 / slide).map(|back| time / slide * slide - back * slide);
            starts.for_each(|start| windows.entry((start, key)).or_default().push(value));
        }
        let mut rows = rig.end();
        rows.sort_by_key(|row| (row.start, row.key));
        let right = windows.into_iter().map(|((start, key), values)| row(key, start, start + 20, plainly(&values)));
        prop_assert_eq!(rows, Vec::from_iter(right));
    }
}

#[test]
fn sessions_that_merge_keep_their_first_and_last() {
    let mut rig = Rig::keyed(|pairs| all_measures(pairs, session(ms(10))));
    for (time, value) in [(20, 3), (1, 4), (10, 8)] {
        rig.at(time, ('a', value));
    }
    assert_eq!(rig.end(), [row('a', 1, 30, plainly(&[4, 8, 3]))]);
}

#[test]
fn first_and_last_go_by_time_when_all_cores_add_up_one_key() {
    let out = Collected::new();
    let job = stream_job! {
        source(sequence(0..50_000i64))
            |> watermarks(|n| n * 7 % 50_000, bounded(1min))
            |> window_all(tumbling(1min))
            |> summarize(first(|n| n * 7 % 50_000), last(|n| n * 7 % 50_000))
            |> map(|row| row.value)
            |> collect_into(&out)
    };
    job.parallelism(2).execute().unwrap();
    assert_eq!(out.take(), [(0, 49_999)]);
}

#[test]
fn it_rolls_after_a_bare_key_and_gives_only_the_last_result_in_batch_mode() {
    for (mode, right) in
        [(Mode::Streaming, &[('a', (1, 5)), ('a', (2, 5)), ('a', (3, 1))][..]), (Mode::Batch, &[('a', (3, 1))])]
    {
        let mut rig = Rig::within(Harness::new().mode(mode), |_, pairs| {
            stream! { by_key(pairs) |> summarize(count(), last(.1)) }
        });
        let mut rows = [rig.at(20, ('a', 5)), rig.at(10, ('a', 7))].concat();
        rig.restart();
        rows.extend([rig.at(20, ('a', 1)), rig.end()].concat());
        assert_eq!(rows, right);
    }
}

#[test]
fn a_count_window_that_slides_has_measures_too() {
    let mut rig = Rig::keyed(|pairs| stream! { pairs |> count_window(9).slide(1) |> summarize(first(.1), sum(.1)) });
    let right = (1..=30).map(|n: i64| ('a', ((n - 8).max(1), ((n - 8).max(1)..=n).sum())));
    assert_eq!(rig.send((1..=30).map(|n| ('a', n))), Vec::from_iter(right));
}

#[test]
fn missing_values_are_passed_over() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        sum: u8,
        mean: Option<f64>,
        median: Option<f64>,
        least: Option<u8>,
        different: u64,
        estimate: u64,
        share: f64,
    }

    let mut rig = Rig::new(|values: DataStream<(Option<u8>,)>| {
        stream! {
            values |> key_by(|_| ()) |> summarize(Sparse {
                sum: sum(.0),
                mean: mean(.0),
                median: quantile(.0, 0.5),
                least: min(.0),
                different: count_distinct(.0),
                estimate: approx_distinct(.0),
                share: mean(|value| value.0.is_some()),
            })
            |> map(|(_, sparse)| sparse)
        }
    });
    let nothing = Sparse { sum: 0, mean: None, median: None, least: None, different: 0, estimate: 0, share: 0.0 };
    assert_eq!(rig.send([(None,)]), [nothing]);
    let four =
        Sparse { sum: 4, mean: Some(4.0), median: Some(4.0), least: Some(4), different: 1, estimate: 1, share: 0.5 };
    assert_eq!(rig.send([(Some(4),)]), [four]);
}

#[test]
fn any_number_of_distinct_counts_of_one_field_count_each_on_its_own() {
    let out = Collected::new();
    let rows = Vec::from_iter((0..60u32).map(|n| ((n > 0).then_some(n % 30), n)));
    let job = stream_job! {
        source(elements(rows)) |> key_by(|_| 'a') |> summarize(
            count_distinct(.0).only(|it| it.1 < 1),
            count_distinct(.0).only(|it| it.1 < 2),
            count_distinct(.0).only(|it| it.1 < 3),
            count_distinct(.0).only(|it| it.1 < 4),
            count_distinct(.0).only(|it| it.1 < 5),
            count_distinct(.0).only(|it| it.1 < 6),
            count_distinct(.0).only(|it| it.1 < 7),
            count_distinct(.0).only(|it| it.1 > 50),
            count_distinct(.0).only(|it| it.1 < 9),
            count_distinct(.0),
            count_distinct(.0).only(|it| it.1 < 40).only(|it| it.1 > 35),
            count_distinct(.1),
        ) |> collect_into(&out)
    };
    job.mode(Mode::Batch).execute().unwrap();
    assert_eq!(out.take(), [('a', (0, 1, 2, 3, 4, 5, 6, 9, 8, 30, 4, 60))]);
}

#[test]
fn a_sum_fails_only_if_the_result_does_not_fit() {
    let mut rig = Rig::keyed(|pairs| stream! { pairs |> count_window(3) |> summarize(sum(.1), mean(.1)) });
    let rows = rig.send([('a', i64::MAX), ('a', i64::MAX), ('a', i64::MIN)]);
    assert_eq!(rows, [('a', (i64::MAX - 1, i64::MAX as f64 / 3.0))]);
    let error = rig.harness.send_all(&rig.input, [('a', i64::MAX), ('a', 1), ('a', 0)]).unwrap_err();
    assert_mentions(&error.to_string(), &["summarize(sum, mean)", "overflows `i64`", "wider type"]);
}

#[test]
fn estimates_keep_to_their_stated_error_whatever_the_parallelism() {
    let estimates = [1, 3].map(|parallelism| {
        let out = Collected::new();
        let job = stream_job! {
            source(sequence(1..=200_000i64))
                |> watermarks(|n| n % 100, bounded(1s))
                |> window_all(tumbling(1s))
                |> summarize(approx_distinct(|n| n / 2), quantile(|n| n * n, 0.5), quantile(|n| -n, 0.99))
                |> map(|row| row.value)
                |> collect_into(&out)
        };
        job.parallelism(parallelism).execute().unwrap();
        out.take()[0]
    });
    let is_within = |share: f64, found: f64, right: f64| (found / right - 1.0).abs() <= share;
    let (different, median, high) = estimates[0];
    assert!(is_within(3.0 * 0.016, different as f64, 100_001.0), "{different}");
    assert!(is_within(0.01, median, 1e10) && is_within(0.01, high, -2_001.0), "{median} {high}");
    assert_eq!(estimates[0], estimates[1]);
}

#[test]
fn a_quantile_of_few_values_is_one_of_them_as_in_sql() {
    let mut rig = Rig::keyed(|pairs| {
        stream! { pairs |> summarize(quantile(.1, 0.0), quantile(.1, 0.5), quantile(.1, 0.95), quantile(.1, 1.0)) }
    });
    assert_eq!(rig.send([('a', 1), ('a', 100)])[1].1, (1.0, 1.0, 100.0, 100.0));
    let (_, (_, median, high, _)) = rig.send([('a', 10)])[0];
    assert!((median - 10.0).abs() <= 0.1 && high == 100.0, "{median} {high}");
}

#[test]
fn top_gives_the_greatest_first_and_ties_do_not_depend_on_arrival() {
    let records =
        [(1, 'p', 5.0), (2, 'q', f64::NAN), (3, 'r', 9.0), (4, 't', 5.0), (4, 's', 5.0), (5, 'u', 1.0), (6, 'v', 2.0)];
    for turn in 0..records.len() {
        let mut rig = Rig::new(|records: DataStream<(i64, char, f64)>| {
            stream! {
                records
                    |> watermarks(.0, bounded(1s))
                    |> window_all(tumbling(10ms))
                    |> top(3, .2)
                    |> map(|row| String::from_iter(row.value.iter().map(|record| record.1)))
            }
        });
        rig.send(records.into_iter().cycle().skip(turn).take(records.len()));
        assert_eq!(rig.end(), ["rps"]);
    }
}

#[test]
fn top_keeps_few_records_and_shares_work_among_sliding_windows() {
    let mut rig = Rig::new(|times: DataStream<i64>| {
        stream! {
            times |> watermarks(|n| *n, bounded(0s)) |> window_all(sliding(20s, 10s)) |> top(2, |n| n % 9_999) |> map(|row| row.value)
        }
    });
    assert_eq!(rig.send(0..19_000), [[9_998, 9_997]]);
    assert!(rig.restart() < 600);
    assert_eq!(rig.end(), [[9_998, 9_997], [18_999, 18_998]]);
}

#[test]
fn top_after_key_by_gives_each_keys_greatest_so_far() {
    let mut rig = Rig::new(|records: DataStream<(char, Option<u8>, char)>| {
        stream! {
            records |> key_by(0) |> top(2, .1) |> map(|(key, best)| (key, String::from_iter(best.iter().map(|it| it.2))))
        }
    });
    let mut best = |time, key, value, name| rig.at(time, (key, value, name)).remove(0);
    assert_eq!(best(1, 'a', None, 'p'), ('a', "".into()));
    assert_eq!(best(5, 'a', Some(5), 'q'), ('a', "q".into()));
    assert_eq!(best(6, 'b', Some(9), 'r'), ('b', "r".into()));
    assert_eq!(best(7, 'a', Some(3), 's'), ('a', "qs".into()));
    assert_eq!(best(8, 'a', Some(3), 't'), ('a', "qs".into()));
    assert_eq!(best(2, 'a', Some(5), 'u'), ('a', "uq".into()));
    rig.restart();
    assert_eq!(rig.at(9, ('a', Some(7), 'v')), [('a', "vu".into())]);
}

#[test]
fn what_cannot_work_is_refused() {
    assert_mentions(&refusal(|pairs| stream! { pairs |> summarize(quantile(.1, 95.0)) }), &["no quantile 95", "0.95"]);
    assert_mentions(&refusal(|pairs| stream! { pairs |> count_window(2) |> top(0, .1) }), &["give 1 or more"]);
    assert_mentions(&refusal(|pairs| stream! { pairs |> top(0, .1) }), &["give 1 or more"]);
}

#[test]
fn state_is_not_restored_into_other_measures_or_fields() {
    let folder = tempfile::tempdir().unwrap();
    type Piece = fn(KeyedStream<char, (char, u32, u32)>) -> DataStream<(char, (u64, u32))>;
    let run = |piece: Piece| {
        let keyed = stream! { source(elements([('a', 1, 2)])) |> key_by(0) };
        Job::new().add(piece(keyed).uid("it").discard()).checkpoint_dir(folder.path()).execute()
    };
    run(|keyed| stream! { keyed |> summarize(count(), min(.1)) }).unwrap();
    let error = run(|keyed| stream! { keyed |> summarize(count(), min(.2)) }).unwrap_err();
    assert_mentions(&error.to_string(), &["`.1`", "`.2`"]);
    let error = run(|keyed| stream! { keyed |> summarize(count(), max(.1)) }).unwrap_err();
    assert_mentions(&error.to_string(), &["count, min", "count, max"]);
    let error = run(|keyed| stream! { keyed |> summarize(count().only(|it| it.2 > 0), min(.1)) }).unwrap_err();
    assert_mentions(&error.to_string(), &["count, min", "count.only, min"]);
    run(|keyed| stream! { keyed |> summarize(count(), min(|it| it.1)) }).unwrap();
}

#[test]
fn distinct_counts_of_one_field_are_restored_into_closures_but_not_into_another_order() {
    let folder = tempfile::tempdir().unwrap();
    type Piece = fn(KeyedStream<char, Pair>) -> DataStream<(char, (u64, u64))>;
    let run = |piece: Piece| {
        let keyed = stream! { source(elements([('a', 1)])) |> key_by(0) };
        Job::new().add(piece(keyed).uid("it").discard()).checkpoint_dir(folder.path()).execute()
    };
    fn is_odd(pair: &Pair) -> bool {
        pair.1 % 2 != 0
    }
    run(|keyed| stream! { keyed |> summarize(count_distinct(.1), count_distinct(.1).only(is_odd)) }).unwrap();
    let swapped = run(|keyed| stream! { keyed |> summarize(count_distinct(.1).only(is_odd), count_distinct(.1)) });
    assert_mentions(&swapped.unwrap_err().to_string(), &["summarize(count_distinct.only, count_distinct again)"]);
    run(|keyed| stream! { keyed |> summarize(count_distinct(|it| it.1), count_distinct(|it| it.1).only(is_odd)) })
        .unwrap();
}
