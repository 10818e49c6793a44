//! What is counted, and for which stage.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stream_dsl::RestartPolicy;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::{Trigger, TriggerAction, TriggerContext};

use crate::support::{Gate, failing, total, wait_until};

#[test]
fn each_stage_has_its_own_counts_whether_chained_or_not() {
    const ODD: OutputTag<String> = OutputTag::new("odd");
    let job = stream_job! {
        let even = source(sequence(0..10_000u64)).name("Numbers")
            |> try_map_to(ODD, |n| if n % 2 == 0 { Ok(n) } else { Err(n.to_string()) }).name("Even");
        even |> side_output(ODD) |> discard().name("Odd");
        even |> flat_map(|n| [(n % 14, 1u64); 3]).name("Thrice") |> key_by(0) |> sum(1).name("Sum") |> discard().name("End");
    };
    for job in [job.clone().parallelism(1), job.clone().parallelism(3), job.parallelism(2).disable_chaining()] {
        let report = job.execute().unwrap();
        let counts = |stage| {
            let total = total(&report.metrics, stage);
            assert!(total.has_ended, "{stage}");
            (total.records_in, total.records_out, total.rejected_records, total.keys)
        };
        assert_eq!(counts("Source: Numbers"), (0, 10_000, 0, None));
        assert_eq!(counts("Even"), (10_000, 10_000, 5_000, None));
        assert_eq!(counts("Sink: Odd"), (5_000, 0, 0, None));
        assert_eq!(counts("Thrice"), (5_000, 15_000, 0, None));
        assert_eq!(counts("Sum"), (15_000, 15_000, 0, Some(7)));
        assert_eq!(counts("Sink: End"), (15_000, 0, 0, None));
        assert_eq!(report.rejected_records, 5_000);
    }
}

#[test]
fn a_stage_is_found_by_the_name_that_it_was_given_and_the_plans_name_comes_first() {
    let job = stream_job! {
        source(sequence(0..8u8)).name("Numbers") |> discard().name("Out");
        source(sequence(0..8u8)).name("Twice") |> map(|n| n).name("Twice") |> discard()
    };
    let metrics = job.execute().unwrap().metrics;
    let found = ["Numbers", "Out", "Twice", "Source: Twice", "Num"].map(|name| Some(metrics.stage(name)?.stage.name()));
    assert_eq!(found, [Some("Source: Numbers"), Some("Sink: Out"), Some("Twice"), Some("Source: Twice"), None]);
}

#[test]
fn subtasks_show_skew() {
    let job = stream_job! {
        source(sequence(0..1_000u32)) |> partition_custom(|n, _| usize::from(*n < 900)) |> discard().name("End")
    };
    let metrics = job.parallelism(3).execute().unwrap().metrics;
    let rows = metrics.stage("Sink: End").unwrap().subtasks.iter().map(|(&index, row)| (index, row.records_in));
    assert_eq!(Vec::from_iter(rows), [(0, 100), (1, 900), (2, 0)]);
}

#[test]
fn in_batch_mode_an_aggregation_counts_what_is_left_after_combining() {
    let job = stream_job! {
        source(sequence(0..1_000u32)) |> map(|n| (n % 4, 1u32)).name("Pairs") |> key_by(0) |> sum(1).name("Sum") |> discard()
    };
    let metrics = job.parallelism(2).mode(Mode::Batch).execute().unwrap().metrics;
    let (pairs, sum) = (total(&metrics, "Pairs"), total(&metrics, "Sum"));
    assert_eq!((pairs.records_out, pairs.keys, sum.records_in, sum.records_out), (1_000, None, 8, 4));
}

#[test]
fn a_window_has_its_watermark_lag_keys_and_late_records() {
    let mut harness = Harness::new().drop_late();
    let (input, letters) = harness.input::<char>();
    harness.output(stream! { letters |> key_by(|letter| *letter) |> window(tumbling(10s)) |> count().name("Count") });
    let count = |harness: &Harness| total(&harness.report().metrics, "Count");

    harness.send_at(&input, 1_000, 'a').unwrap();
    harness.send_at(&input, 12_000, 'b').unwrap();
    assert_eq!((count(&harness).keys, count(&harness).watermark, count(&harness).watermark_lag), (Some(2), None, None));

    harness.watermark(&input, 11_000).unwrap();
    harness.send_at(&input, 2_000, 'c').unwrap();
    harness.advance_clock(Millis::seconds(15)).unwrap();
    let now = count(&harness);
    assert_eq!((now.keys, now.late_records, now.records_in, now.records_out), (Some(1), 1, 3, 1));
    assert_eq!((now.watermark, now.watermark_lag), (Some(11_000), Some(Millis::seconds(4))));

    harness.end().unwrap();
    let end = count(&harness);
    assert_eq!((end.keys, end.watermark, end.watermark_lag, end.has_ended), (Some(0), Some(11_000), None, true));
}

#[test]
fn a_stage_names_the_input_that_its_watermark_waits_for() {
    let mut harness = Harness::new();
    let ((left, lefts), (right, rights)) = (harness.input::<u8>(), harness.input::<u8>());
    harness.output(stream! { lefts |> union(rights) |> map(|n| n).name("Both") });
    let both = |harness: &Harness| {
        let total = total(&harness.report().metrics, "Both");
        (total.watermark.unwrap(), total.slowest_input.unwrap())
    };
    harness.watermark(&left, 5).unwrap();
    harness.watermark(&right, 9).unwrap();
    assert_eq!(both(&harness), (5, r#"the input from "Source: Test Input 1""#.to_owned()));
    harness.watermark(&left, 20).unwrap();
    assert_eq!(both(&harness), (9, r#"the input from "Source: Test Input 2""#.to_owned()));
}

#[test]
fn a_watermarks_stage_names_the_file_that_is_behind() {
    let folder = tempfile::tempdir().unwrap();
    for (name, time) in [("ahead.txt", "1700000009000\n"), ("behind.txt", "1700000005000\n")] {
        std::fs::write(folder.path().join(name), time).unwrap();
    }
    for parallelism in [1, 2] {
        let job = stream_job! {
            source(text_files([folder.path()]).follow())
                |> watermarks(|line| line.parse::<i64>().unwrap(), bounded(0s)).name("Time")
                |> discard()
        };
        let running = job.parallelism(parallelism).spawn().unwrap();
        wait_until(|| {
            let time = total(&running.metrics(), "Time");
            time.watermark == Some(1_700_000_004_999) && time.slowest_input.is_some_and(|it| it.contains("behind.txt"))
        });
        running.stop().unwrap();
    }
}

struct CountingTrigger;

impl<T> Trigger<T> for CountingTrigger {
    type State = ();

    fn on_record(&self, _: &T, _: &mut (), ctx: &mut TriggerContext<'_>) -> TriggerAction {
        ctx.count("trigger", 4);
        TriggerAction::Fire
    }
}

#[test]
fn every_context_counts() {
    let job = stream_job! {
        source(sequence(0..3_000i64))
            |> watermarks(|n| 1_700_000_000_000 + n, bounded(1h))
            |> process(|n, ctx| { ctx.count("plain", 1); ctx.count("shared", 1); ctx.emit(n) }).name("Plain")
            |> key_by(|n| *n)
            |> process(|n, _: &mut Option<()>, ctx| { ctx.count("keyed", 2); ctx.count("shared", 1); ctx.emit(n) })
            |> key_by(|n| *n)
            |> window(tumbling(1d)).trigger(CountingTrigger)
            |> process(|_, ctx| { ctx.count("window", 3); ctx.emit(()) })
            |> discard()
    };
    let metrics = job.parallelism(2).execute().unwrap().metrics;
    let counts = ["plain", "keyed", "window", "trigger", "shared", "other"].map(|name| metrics.counter(name));
    assert_eq!(counts, [3_000, 6_000, 9_000, 12_000, 6_000, 0]);
    assert_eq!(metrics.stage("Plain").unwrap().subtasks[&1].counters["shared"], 1_500);
}

#[test]
fn counts_go_on_across_a_restart() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let folder = tempfile::tempdir().unwrap();
    let job = stream_job! {
        source(elements([7u8]))
            |> try_for_each(|_| if HAS_FAILED.swap(true, Relaxed) { Ok(()) } else { Err("once".into()) }).name("Shaky")
    };
    let policy = RestartPolicy::attempts(1).back_off(Millis::new(1));
    let report = job.parallelism(1).checkpoint_dir(folder.path()).restart_policy(policy).execute().unwrap();
    assert_eq!((report.restarts, total(&report.metrics, "Sink: Shaky").records_in), (1, 2));
}

#[test]
fn the_first_and_the_last_warnings_are_kept_and_the_others_counted() {
    let folder = tempfile::tempdir().unwrap();
    let report = failing(105, folder.path()).execute().unwrap();
    assert_eq!((report.warnings.len(), report.omitted_warnings), (100, 5));
    for (at, restart) in [(0, 1), (49, 50), (50, 56), (99, 105)] {
        assert!(report.warnings[at].contains(&format!("restart {restart} of")), "{}", report.warnings[at]);
    }
}

#[test]
fn the_history_keeps_the_last_hundred_checkpoints() {
    let (folder, (_sender, numbers)) = (tempfile::tempdir().unwrap(), channel_source::<u8>());
    let job = stream_job! { source(numbers) |> discard() };
    let running = job.parallelism(1).checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(1)).spawn().unwrap();
    wait_until(|| running.report().checkpoints > 100);
    let report = running.stop().unwrap();
    let history = report.metrics.checkpoint_history;
    assert_eq!(history.len(), 100);
    assert!(history[99].path.is_dir() && !history[0].path.exists());
}

/// Runs `input`, which has 50,000 records, as far as the middle, and checks that it says so.
fn check_progress<T: stream_dsl::Record>(input: DataStream<T>) {
    let (gate, seen) = (Gate::default(), std::sync::atomic::AtomicU32::new(0));
    let own_gate = gate.clone();
    let write = move |_| match seen.fetch_add(1, Relaxed) {
        // Progress is measured a few times a second, so time has to pass.
        5_000 => std::thread::sleep(std::time::Duration::from_millis(150)),
        40_000 => own_gate.pass(),
        _ => {}
    };
    let closed = gate.close();
    let running = Job::new().add(input.name("Input").for_each(write).name("End")).parallelism(1).spawn().unwrap();
    wait_until(|| total(&running.metrics(), "Sink: End").records_in > 40_000);
    let progress = total(&running.metrics(), "Source: Input").progress.unwrap();
    assert!((0.1..=0.8).contains(&progress), "{progress}");
    drop(closed);
    assert_eq!(total(&running.wait().unwrap().metrics, "Source: Input").progress, Some(1.0));
}

#[test]
fn sources_that_know_their_size_show_their_progress() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "line\n".repeat(50_000)).unwrap();
    check_progress(source(text_files([file.path()])));
    check_progress(source(sequence(0..50_000)));
    check_progress(source(elements(vec![0; 50_000])));
}

#[test]
fn a_file_that_subtasks_share_shows_its_progress() {
    let (file, gate) = (tempfile::NamedTempFile::new().unwrap(), Gate::default());
    std::fs::write(&file, String::from_iter((0..600_000).map(|n| format!("{n:09}\n")))).unwrap();
    let own_gate = gate.clone();
    // The file has six blocks of about 105,000 lines, which the two subtasks take in turns.
    let write = move |line: String| match line.parse().unwrap() {
        220_000 | 320_000 => std::thread::sleep(std::time::Duration::from_millis(150)),
        300_000 | 400_000 => own_gate.pass(),
        _ => {}
    };
    let closed = gate.close();
    let job = stream_job! { source(text_files([file.path()])).name("Input") |> for_each(write) };
    let running = job.parallelism(2).spawn().unwrap();
    let progress = || total(&running.metrics(), "Source: Input").progress;
    wait_until(|| progress() > Some(0.2));
    assert!(progress() < Some(0.7), "{:?}", progress());
    drop(closed);
    assert_eq!(total(&running.wait().unwrap().metrics, "Source: Input").progress, Some(1.0));
}

#[test]
fn the_length_of_a_large_recoded_file_is_not_taken_for_that_of_its_text() {
    let (file, text) = (tempfile::NamedTempFile::new().unwrap(), format!("{}\n", "x".repeat(999)).repeat(2_200));
    std::fs::write(&file, Vec::from_iter([0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes)))
        .unwrap();
    let report = stream_job! { source(text_files([file.path()])).name("Input") |> discard() }.execute().unwrap();
    let input = total(&report.metrics, "Source: Input");
    assert_eq!((input.records_out, input.progress), (2_200, None));
}

#[test]
fn an_endless_source_has_no_progress() {
    let running = stream_job! { source(sequence(0u64..)).name("Input") |> discard() }.parallelism(1).spawn().unwrap();
    wait_until(|| total(&running.metrics(), "Source: Input").records_out > 0);
    assert_eq!(total(&running.stop().unwrap().metrics, "Source: Input").progress, None);
}
