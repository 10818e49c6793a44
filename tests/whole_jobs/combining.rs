//! Windows add records up ahead of the exchange, and nobody can tell from the results.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stream_dsl::prelude::*;
use stream_dsl::windows::WindowSpec;

use crate::support::*;

/// A key, a time, a value, and its number in the input.
type Reading = (String, i64, u32, u32);

const LATE: OutputTag<Reading> = OutputTag::new("late");
const READINGS: u32 = 60_000;

/// Up to 300 ms out of order, with pauses, and with many ties among the values.
fn readings() -> impl Iterator<Item = Reading> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..READINGS).map(move |number| {
        let time = time_of(&0) + i64::from(number + number / 7000 * 900 + random.u32(..300));
        (format!("meter {}", random.u32(..20)), time, random.u32(1..5), number)
    })
}

fn file_of(folder: &Folder) -> PathBuf {
    folder.file("readings.csv", readings().map(|(key, time, value, number)| format!("{key},{time},{value},{number}")))
}

fn shapes() -> [WindowSpec; 4] {
    let (second, pause) = (Millis::seconds(1), Millis::new(400));
    [tumbling(Millis::seconds(5)), sliding(Millis::seconds(3), second), sliding(pause, second), session(pause)]
}

fn keyed(readings: DataStream<Reading>) -> KeyedStream<String, Reading> {
    stream!(readings |> watermarks(.1, bounded(300ms)) |> key_by(0))
}

#[test]
fn sums_and_ties_keep_the_first_record_of_the_file_at_any_parallelism() {
    let folder = Folder::new();
    let path = file_of(&folder);
    for shape in shapes() {
        let windows = || keyed(source(csv_files(&path))).window(shape.clone());
        let both = || stream!(windows() |> sum(2) |> union(windows() |> max_by(2)));
        let alone = results(1, both());
        assert!(alone.len() > 200);
        for parallelism in [2, 5] {
            assert!(results(parallelism, both()) == alone, "{shape:?} at {parallelism}");
        }
    }
}

#[test]
fn a_sum_of_floats_has_the_same_digits_at_any_parallelism() {
    let folder = Folder::new();
    let path = file_of(&folder);
    let sums = || {
        stream! {
            source(csv_files::<Reading>(&path))
                |> watermarks(.1, bounded(300ms))
                |> map(|(key, _, value, _)| (key, f64::from(value) / 10.0))
                |> key_by(0)
                |> window(tumbling(1min))
                |> sum(1)
                |> map(|(key, sum)| (key, sum.to_bits()))
        }
    };
    assert_eq!(results(4, sums()), results(1, sums()));
}

#[test]
fn the_same_records_are_late_and_all_are_counted_as_input() {
    // Now and then one is far behind, so that most batches have no late record.
    let delayed =
        |(key, time, value, number): Reading| (key, time - i64::from(number % 2500 == 2499) * 9000, value, number);
    for shape in shapes() {
        let run = |parallelism| {
            let (sums, late) = (Collected::new(), Collected::new());
            let job = stream_job! {
                let sums_by_window = source(elements(readings().map(delayed)))
                    |> watermarks(.1, bounded(300ms)).parallelism(1)
                    |> key_by(0)
                    |> window(shape.clone()).late_to(LATE)
                    |> sum(2).name("sums");
                sums_by_window |> collect_into(&sums);
                sums_by_window |> side_output(LATE) |> collect_into(&late);
            };
            let report = execute(job.parallelism(parallelism).drop_late()).unwrap();
            let stage = report.metrics.stages.iter().find(|stage| stage.stage.name() == "sums").unwrap();
            assert_eq!(stage.total.records_in, u64::from(READINGS));
            (sorted(sums.take()), sorted(late.take()))
        };
        let alone = run(1);
        assert!(alone.1.len() > 10, "{shape:?}");
        assert!(run(3) == alone, "{shape:?}");
    }
}

#[test]
fn a_record_is_late_after_a_restore_that_has_lost_the_senders_watermark() {
    for shape in [tumbling(Millis::seconds(1)), session(Millis::seconds(1))] {
        let (folder, late) = (Folder::new(), Collected::new());
        let sums = |input: DataStream<Reading>, stamper: &str| stream!(input |> watermarks(.1, bounded(0s)).uid(stamper) |> key_by(0) |> window(shape.clone()).late_to(LATE) |> sum(2).uid("sums"));
        let start = |job: Job, stamper| {
            let (sender, input) = channel_source();
            let sums = sums(source(input).uid("input"), stamper);
            (sender, Live::start(job.add(sums.clone().side_output(LATE).collect_into(&late)), sums))
        };
        let at = |second| ("meter".to_owned(), time_of(&second), 1, 0);

        let (sender, job) = start(folder.job(2), "first");
        // Each subtask of the `watermarks` stage gets some.
        [0, 0, 100, 100].into_iter().for_each(|second| sender.send(at(second)).unwrap());
        assert_eq!(job.next(1).len(), 1);
        job.stop();

        let (sender, job) = start(folder.job(2).drop_state("first"), "second");
        sender.send(at(50)).unwrap();
        assert_eq!(job.stop().0, []);
        assert_eq!(late.take(), [at(50)]);
    }
}

#[test]
fn counts_are_right_through_stops() {
    let folder = Folder::new();
    let path = file_of(&folder);
    let runs = in_several_runs(7000, |share| {
        let readings = source(csv_files(&path)).uid("file").inspect(share.count());
        stream!(keyed(readings) |> window(tumbling(1s)) |> count().uid("counts") |> map(|row| ((row.key, row.start), row.value)))
    });
    let mut expected = BTreeMap::new();
    readings().for_each(|(key, time, ..)| *expected.entry((key, time / 1000 * 1000)).or_default() += 1);
    assert!(sorted(runs.concat()) == Vec::from_iter(expected));
}

#[test]
fn counts_are_right_where_combining_pays_only_at_times() {
    // Stretches of one key and of keys that never repeat.
    let key_of = |number: &i64| if number / 30_000 % 2 == 0 { 0 } else { *number };
    let counts = stream! {
        source(sequence(0..200_000i64))
            |> watermarks(|number| time_of(&0) + number, bounded(0s))
            |> key_by(key_of)
            |> window(tumbling(1d))
            |> count()
            |> map(|row| (row.key, row.value))
    };
    let mut expected = BTreeMap::new();
    (0..200_000).for_each(|number| *expected.entry(key_of(&number)).or_default() += 1);
    assert!(results(3, counts) == Vec::from_iter(expected));
}

#[test]
fn a_small_signed_sum_overflows_only_if_it_would_in_order() {
    let swings = (0..50_000).map(|number| [-100i8, 100, 100, -100][number % 4]);
    let sums = stream! {
        source(elements(swings))
            |> watermarks(|_| time_of(&0), bounded(1s)).parallelism(1)
            |> key_by(|_| 0u8)
            |> window(tumbling(1d))
            |> sum(|swing| swing)
    };
    assert_eq!(results(2, sums), [0]);
}
