//! The page says only what it has measured. These tests need Chromium, so `.ci/dashboard` runs them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stream_dsl::prelude::*;

use crate::fixtures::{Behind, SlowToOpen, Unsaved, dawdle, free_addresses, pair, stop_all};
use crate::programs::program;
use crate::support::{Gate, total, wait_until};
use crate::webdriver::Browser;

/// All that is green, or names a stage.
const CLAIMS: &str = ".good, .flag";

fn spin(time: Duration) {
    let began = Instant::now();
    while began.elapsed() < time {}
}

#[test]
#[ignore = "needs Chromium"]
fn every_process_shows_the_whole_job() {
    let job = stream_job! {
        source(sequence(0..u64::MAX)) |> map(|n| n).name("Before") |> global() |> for_each(dawdle).name("Slow")
    };
    let processes = [0, 1].map(pair(job.parallelism(2)));
    let browser = Browser::open(&processes[1]);
    browser.wait_for("#bottleneck strong", "“Sink: Slow” is the bottleneck");
    let rows = ["Subtask 0 in process 0100% of the rate", "Subtask 1 in process 10% of the rate"];
    browser.wait_for(".subtask th", rows[0]);
    assert_eq!(browser.texts(".subtask th"), rows);
    // What it waits for is in the other process.
    wait_until(|| total(&processes[1].metrics(), "Before").back_pressured > Duration::from_secs(1));
    browser.screenshot("cluster");
    stop_all(processes);
}

#[test]
#[ignore = "needs Chromium"]
fn with_far_more_threads_than_cores_it_names_the_slow_stage() {
    for source_width in [1, 32] {
        let job = stream_job! {
            source(sequence(0..u64::MAX)).parallelism(source_width)
                |> key_by(|n| *n % 10_000)
                |> map(|n| n).name("Idle")
                |> watermarks(|_| 1_700_000_000_000i64, bounded(0s))
                |> map(|n| { (0..20_000).fold(n, |n, step| std::hint::black_box(n ^ step)) }).name("Slow")
                |> discard().parallelism(1)
        };
        let running = job.parallelism(32).ui("127.0.0.1:0").spawn().unwrap();
        let browser = Browser::open(&running);
        browser.wait_for("#bottleneck strong", "bottleneck");
        browser.wait_for_readings(5);
        browser.screenshot(&format!("crowded-{source_width}"));
        let mut verdicts = browser.history("#bottleneck strong");
        verdicts.retain(|it| !["No verdict", "Measuring", "“Slow” is the bottleneck"].contains(&it.as_str()));
        assert_eq!(verdicts, [""; 0]);
        running.stop().unwrap();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_header_says_that_a_job_is_starting() {
    let end = SlowToOpen::default();
    let closed = end.gate.close();
    let running = Job::new().add(source(Behind::default()).sink(end.clone())).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#state", "Starting");
    assert_eq!(browser.texts(CLAIMS), [""; 0]);
    drop(closed);
    browser.wait_for("#state.good", "Running");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn failing_checkpoints_are_in_every_header_and_their_warning_is_over_once_one_succeeds() {
    let job = Unsaved::start();
    let browser = Browser::open(&job.processes[1]);
    browser.wait_for("#state.bad", "Checkpoints fail");
    browser.wait_for("#warnings li:not(.over)", "cannot write a checkpoint");
    browser.wait_for("#warnings small", " UTC · ");
    browser.screenshot("checkpoints-fail");
    job.mend();
    browser.wait_for("#state.good", "Running");
    browser.wait_for("#warnings .over", "over since");
    browser.wait_for("#checkpoints tbody", "checkpoint-");
    assert_eq!(browser.texts("#warnings li:not(.over)"), [""; 0]);
    job.stop();
}

#[test]
#[ignore = "needs Chromium"]
fn the_warning_of_a_stall_is_over_when_time_moves_and_back_when_it_stands_again() {
    let ((left, lefts), (right, rights)) = (channel_source::<i64>(), channel_source::<i64>());
    let time = |seconds: &i64| 1_700_000_000_000 + seconds * 1_000;
    let job = stream_job! {
        source(lefts) |> watermarks(time, bounded(0s)).name("Left")
            |> union(source(rights) |> watermarks(time, bounded(0s)).name("Right"))
            |> window_all(tumbling(1s)) |> count() |> discard()
    };
    let running = job.parallelism(1).stall_warning(Millis::new(300)).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    right.send(100).unwrap();
    left.send(1).unwrap();
    browser.wait_for("#warnings li:not(.over)", "Left");
    left.send(100).unwrap();
    browser.wait_for("#warnings .over", "Left");
    right.send(200).unwrap();
    browser.wait_for("#warnings li:not(.over)", "Left");
    running.stop().unwrap();
}

/// A process that a test may freeze.
struct Process(Child);

impl Process {
    /// With the address of its dashboard.
    fn start(flags: &[&str]) -> (Self, String) {
        let mut command = program(&[&["crawl", "--ui=127.0.0.1:0"], flags].concat());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.split_once("http://")?.1.to_owned())).unwrap();
        (Self(child), address)
    }

    fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.0.id())]).status();
        assert!(sent.unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_job_that_is_frozen_or_gone_is_plainly_stale_and_is_measured_anew_after_a_stall() {
    let (process, address) = Process::start(&[]);
    let browser = Browser::at(&address);
    browser.wait_for("#bottleneck strong", "is the bottleneck");
    process.signal("STOP");
    browser.wait_for(".stale #state", "Not answering");
    browser.wait_for("#why", "frozen or out of reach. The numbers below are from");
    assert_eq!(browser.texts(CLAIMS), [""; 0]);
    assert_eq!(browser.texts("#throughput strong"), ["– records/s"]);
    browser.screenshot("frozen");
    browser.forget();
    process.signal("CONT");
    browser.wait_for("#bottleneck strong", "is the bottleneck");
    assert_eq!(browser.history("#bottleneck strong"), ["No verdict", "Measuring", "“Sink: Crawl” is the bottleneck"]);
    drop(process);
    browser.wait_for(".stale #state", "Ended or out of reach");
    assert_eq!(browser.texts(CLAIMS), [""; 0]);
    assert!(!browser.texts("header")[0].contains("Error"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_frozen_peer_shows_on_the_page_of_another_process() {
    let hosts = format!("--hosts={}", free_addresses::<2>().join(","));
    let [(first, _), (_second, address)] =
        ["--process=0", "--process=1"].map(|process| Process::start(&[&hosts, process, "--parallelism=2"]));
    let browser = Browser::at(&address);
    browser.wait_for("#state.good", "Running");
    first.signal("STOP");
    browser.wait_for("#state.warn", "No word from process 0");
    assert_eq!(browser.texts(CLAIMS), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn after_a_resume_it_names_the_checkpoint_keeps_the_readers_place_and_claims_nothing_early() {
    let (folder, [address]) = (tempfile::tempdir().unwrap(), free_addresses());
    let job = stream_job! {
        source(sequence(0..u64::MAX)) |> key_by(|n| *n) |> map(dawdle).name("Slow") |> discard()
    };
    let job = job.parallelism(2).checkpoint_dir(folder.path()).checkpoint_interval(Millis::seconds(3_600)).ui(&address);
    let running = job.clone().spawn().unwrap();
    let browser = Browser::open(&running);
    browser.evaluate("((button) => { button.focus(); button.click(); })(document.querySelector('.stage button'))");
    let last = running.stop().unwrap().metrics.checkpoint_history.pop().unwrap().path;
    browser.wait_for("#state", "Ended");
    browser.forget();

    // A process that another test is just starting has a copy of the old socket for a moment.
    wait_until(|| std::net::TcpListener::bind(&address).is_ok());
    let running = job.spawn().unwrap();
    browser.wait_for("#bottleneck strong", "is the bottleneck");
    assert_eq!(browser.history(".verdict.good, .flag.warn"), [""; 0]);
    assert_eq!(browser.history("#bottleneck strong"), ["No verdict", "Measuring", "“Slow” is the bottleneck"]);
    browser.wait_for("#checkpoints", &format!("Resumed from {}, written ", last.display()));
    assert!(!browser.texts("#checkpoints")[0].contains("None yet"));
    assert_eq!(browser.texts(":focus[aria-expanded=true]"), ["Source: Sequence Source"]);
    let elsewhere = tempfile::tempdir().unwrap();
    running.savepoint(elsewhere.path().join("point")).unwrap();
    browser.wait_for("#checkpoints tbody", " s ago");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn an_old_jobs_first_rates_are_not_those_of_its_life() {
    let job = stream_job! { source(sequence(0..1_234_567).then(Behind::default())) |> discard().name("End") };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    wait_until(|| total(&running.metrics(), "End").records_in == 1_234_567);
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck strong", "No bottleneck");
    assert_eq!(browser.history("#throughput strong"), ["– records/s", "0 records/s"]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_job_is_said_to_keep_up_only_while_records_arrive() {
    let (input, numbers) = channel_source::<u32>();
    let job = stream_job! { source(numbers) |> discard() };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    wait_until(|| {
        input.send(1).unwrap();
        browser.texts("#bottleneck.good strong") == ["No bottleneck: the job keeps up"]
    });
    browser.wait_for("#bottleneck strong", "no records arrive");
    assert_eq!(browser.texts("#bottleneck.good"), [""; 0]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_hot_key_shows_in_a_stage_that_is_not_the_bottleneck() {
    let job = stream_job! {
        source(sequence(0u64..)).parallelism(1)
            |> inspect(|_| spin(Duration::from_micros(200))).name("Slow").parallelism(1)
            |> key_by(|n| *n) |> map(|n| (if n % 10 == 0 { n } else { 7 }, 1u64)).name("Even")
            |> key_by(0) |> sum(1).name("Hot")
            |> discard()
    };
    let running = job.parallelism(2).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck p", "“Hot” is skewed: subtask ");
    assert_eq!(browser.texts("#bottleneck strong"), ["“Slow” is the bottleneck"]);
    assert_eq!(browser.texts(".card:has(.flag.warn) .head b"), ["Hot"]);
    browser.screenshot("hot-key");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_source_that_has_records_and_reads_none_is_not_keeping_up() {
    let running = stream_job! { source(Behind::by(600)) |> discard() }.ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck.warn strong", "“Source: Behind” is behind");
    browser.wait_for(".card", "1,200 unread");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_source_that_reads_slowly_from_far_behind_is_not_keeping_up() {
    let job = stream_job! { source(Behind::by(1_000_000).trickling()) |> discard() };
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck.warn strong", "“Source: Behind” is behind");
    assert_ne!(browser.texts("#throughput strong"), ["0 records/s"]);
    assert_eq!(browser.history("#bottleneck.good"), [""; 0]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_thread_that_two_stages_fill_together_is_not_keeping_up_though_the_source_is_quiet() {
    let (hurries, (sender, quiet)) = (Arc::new(AtomicBool::new(false)), channel_source::<u32>());
    let own_hurries = hurries.clone();
    let work = move |_: &u32| spin(Duration::from_micros(if own_hurries.load(Relaxed) { 0 } else { 100 }));
    let (first, second) = (work.clone(), work);
    let job = stream_job! {
        source(quiet) |> flat_map(|count| 0..count).slot_sharing_group("own")
            |> inspect(first).name("Slow A") |> inspect(second).name("Slow B") |> discard()
    };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    sender.send(500_000).unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck.bad strong", "“Slow ");
    assert_eq!(browser.history("#bottleneck.good"), [""; 0]);
    hurries.store(true, Relaxed);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn time_that_stands_still_shows_beside_older_time_that_moves() {
    let (sender, quiet) = channel_source::<i64>();
    let job = stream_job! {
        source(sequence(1_600_000_000_000i64..)) |> watermarks(|time| *time, bounded(0s)) |> for_each(dawdle);
        source(quiet).name("Quiet") |> watermarks(|time| *time, bounded(0s)).name("Quiet Time") |> discard()
    };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    sender.send(1_700_000_000_000).unwrap();
    wait_until(|| total(&running.metrics(), "Quiet Time").watermark.is_some());
    let browser = Browser::open(&running);
    browser.wait_for("#time.warn strong", "“Source: Quiet” holds time back");
    assert_eq!(browser.history("#time.good"), [""; 0]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_checkpoint_that_waits_for_a_stuck_stage_is_in_the_header() {
    let (folder, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let own_gate = gate.clone();
    let job = stream_job! { source(sequence(0u64..)) |> for_each(move |_| own_gate.pass()) };
    let closed = gate.close();
    let job = job.parallelism(1).checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(100));
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#state.warn", "A checkpoint is slow");
    drop(closed);
    browser.wait_for("#warnings .over", "a checkpoint has taken over");
    running.stop().unwrap();
}
