//! A late record fails the job, unless the job has said what becomes of it.

use stream_dsl::RestartPolicy;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::WindowSpec;

use crate::rig::{Rig, assert_mentions, assert_one_warning, count_times, in_order, ms};

const LATE: OutputTag<i64> = OutputTag::new("late");
/// The last is 18 s behind the one before.
const TIMES: [i64; 3] = [1_000, 20_000, 2_000];

fn times(bound: Millis) -> DataStream<i64> {
    source(elements(TIMES)).watermarks(|time| *time, bounded(bound))
}

fn job_of<T: stream_dsl::Record>(stream: DataStream<T>) -> Job {
    Job::new().parallelism(1).add(stream.discard())
}

fn failure(job: &Job) -> String {
    job.execute().unwrap_err().to_string()
}

#[test]
fn the_error_names_the_stage_the_delay_and_the_ways_out() {
    let error = failure(&job_of(count_times(times(ms(5_000)))));
    assert_mentions(&error, &["tumbling(10s)", "rig.rs", "timestamp 2000", "13s late", "`bounded(18s)`"]);
    assert_mentions(&error, &[".allowed_lateness(13s)", ".late_to(", "--mode batch", "job.drop_late()", "--drop-late"]);
}

#[test]
fn each_way_out_works() {
    let windows = |bound| times(ms(bound)).window_all(tumbling(ms(10_000)));
    let late_records = |job: Job| job.execute().unwrap().late_records;
    assert_eq!(late_records(job_of(windows(18_000).count())), 0);
    assert_eq!(late_records(job_of(windows(5_000).allowed_lateness(ms(13_000)).count())), 0);
    assert_eq!(late_records(job_of(windows(5_000).count()).mode(Mode::Batch)), 0);
    assert_eq!(late_records(job_of(windows(5_000).late_to(LATE).count().side_output(LATE))), 1);
    assert_eq!(late_records(job_of(windows(5_000).count()).drop_late()), 1);
}

#[test]
fn a_join_is_offered_no_allowed_lateness() {
    type Times = KeyedStream<(), i64>;
    type Join = fn(Times, Times) -> DataStream<(i64, i64)>;
    let joins: [Join; 2] = [|a, b| a.join(b, tumbling(ms(10_000))), |a, b| a.interval_join(b, ms(0)..=ms(1))];
    for join in joins {
        let mut rig = Rig::new(|times| {
            let keyed = stream!(times |> watermarks(|time: &i64| *time, bounded(5s)) |> key_by(|_| ()));
            join(keyed.clone(), keyed)
        });
        rig.send([1_000, 20_000]);
        let error = rig.harness.send(&rig.input, 2_000).unwrap_err().to_string();
        assert_mentions(&error, &["13s late", "`bounded(18s)`", "late_to", "--drop-late"]);
        assert!(!error.contains("allowed_lateness"), "{error}");
    }
}

#[test]
fn batch_mode_is_not_offered_to_an_endless_job_or_a_loop() {
    let (sender, endless) = channel_source();
    TIMES.into_iter().for_each(|time| sender.send(time).unwrap());
    let looping = stream_job! {
        let head = source(elements([1])) |> iterate();
        head |> filter(|_| false) |> close_with(head);
        count_times(times(ms(0))) |> discard()
    };
    for job in [job_of(count_times(in_order(source(endless)))), looping.parallelism(1)] {
        let error = failure(&job);
        assert!(error.contains("`bounded(18s)`") && !error.contains("batch"), "{error}");
    }
}

#[test]
fn a_window_is_not_told_to_fire_again_into_another() {
    let error = failure(&job_of(count_times(times(ms(0))).window_all(tumbling(ms(20_000))).count()));
    assert!(error.contains(".late_to(") && !error.contains("allowed_lateness"), "{error}");
}

#[test]
fn a_restart_policy_does_not_retry_and_the_job_resumes_as_the_error_says() {
    let folder = tempfile::tempdir().unwrap();
    let job = job_of(count_times(times(ms(5_000)))).checkpoint_dir(folder.path());
    let running = job.clone().restart_policy(RestartPolicy::attempts(3).back_off(ms(0))).spawn().unwrap();
    while !running.has_ended() {
        std::thread::yield_now();
    }
    assert_eq!(running.report().restarts, 0);
    let error = running.wait().unwrap_err().to_string();
    let (on_resuming, afresh) = error.split_once("start afresh").unwrap();
    assert_mentions(on_resuming, &["To resume", ".late_to(", "--drop-late"]);
    assert_mentions(afresh, &["`bounded(18s)`", "allowed_lateness", "--mode batch"]);
    assert_eq!(job.drop_late().execute().unwrap().late_records, 1);
}

/// One piece for each kind of operator that can run these windows.
fn counts(spec: &WindowSpec, harness: fn() -> Harness) -> [Rig<i64, u64>; 2] {
    let windows = |times| in_order(times).window_all(spec.clone());
    [
        Rig::within(harness(), |_, times| windows(times).count().map(|row| row.value)),
        Rig::within(harness(), |_, times| windows(times).fold(0, |count, _| count + 1).map(|row| row.value)),
    ]
}

#[test]
fn a_record_that_misses_only_some_of_its_windows_is_late_too() {
    for (spec, rows) in [(sliding(ms(20), ms(10)), &[1, 3, 1][..]), (session(ms(10)), &[1, 2])] {
        for mut rig in counts(&spec, Harness::new) {
            let error = rig.harness.send_all(&rig.input, [1, 15, 9]).unwrap_err().to_string();
            assert_mentions(&error, &["timestamp 9 ", "`bounded(6ms)`"]);
        }
        for mut rig in counts(&spec, || Harness::new().drop_late()) {
            assert_eq!([rig.send([1, 15, 9]), rig.end()].concat(), rows);
            assert_one_warning(&rig.warnings(), &["only in the windows that are left"]);
        }
    }
}

#[test]
fn a_record_behind_the_watermark_is_not_late_while_all_its_windows_are_open() {
    for spec in [tumbling(ms(20)), sliding(ms(20), ms(10)), session(ms(10))] {
        for mut rig in counts(&spec, Harness::new) {
            assert_eq!((rig.send([11, 18, 12]), rig.end()[0], rig.warnings()), (vec![], 3, vec![]));
        }
    }
}
