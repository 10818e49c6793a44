use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobOutcome, RestartPolicy};
use tempfile::{TempDir, tempdir};

use crate::support::*;

/// Counts `0..100` by their last digit into `out.txt`, with checkpoints in `saved`.
struct Counting(TempDir);

impl Counting {
    fn new() -> Self {
        Self(tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn job_of(&self, numbers: DataStream<u32>) -> Job {
        let job = stream_job! { numbers |> map(|n| (n % 10, 1u32)) |> key_by(0) |> sum(1) |> write_text(self.path("out.txt")) };
        job.parallelism(2).checkpoint_dir(self.path("saved"))
    }

    fn job(&self) -> Job {
        self.job_of(source(Tap::new(0..100, ALL)))
    }

    /// Reads up to `count` and stops. Returns the checkpoint of that.
    fn stop_at(&self, count: usize) -> PathBuf {
        let tap = Tap::new(0..100, count);
        let running = self.job_of(source(tap.clone())).spawn().unwrap();
        tap.dry.wait_for(1);
        let report = within_deadline(|| running.stop()).unwrap();
        assert_eq!((report.outcome, self.lines().len()), (JobOutcome::Stopped, count));
        report.metrics.checkpoint_history.last().unwrap().path.clone()
    }

    fn lines(&self) -> Vec<String> {
        sorted(fs::read_to_string(self.path("out.txt")).unwrap().lines().map(str::to_owned).collect())
    }

    fn assert_complete(&self) {
        assert_eq!(self.lines(), sorted((0..100).map(|n| format!("({},{})", n % 10, n / 10 + 1)).collect()));
    }

    fn checkpoints(&self) -> Vec<String> {
        names_in(&self.path("saved")).into_iter().filter(|name| name.starts_with("checkpoint-")).collect()
    }
}

#[test]
fn the_same_job_resumes_and_then_knows_that_it_has_finished() {
    let counting = Counting::new();
    let stopped_at = counting.stop_at(37);
    let report = execute(counting.job().parallelism(5)).unwrap();
    assert_eq!((report.outcome, report.resumed_from), (JobOutcome::Finished, Some(stopped_at)));
    counting.assert_complete();
    fs::remove_file(counting.path("out.txt")).unwrap();
    assert_eq!(execute(counting.job()).unwrap().outcome, JobOutcome::AlreadyFinished);
    assert!(!counting.path("out.txt").exists());
}

#[test]
fn a_job_that_died_before_its_first_checkpoint_knows_its_own_output() {
    let counting = Counting::new();
    let (tap, out) = (Tap::new(0..100, 90), counting.path("out.txt"));
    let job = counting.job_of(stream! { source(tap.clone()) |> inspect(|n| assert!(*n < 90)) });
    let running = job.checkpoint_interval(Millis::hours(1)).spawn().unwrap();
    wait_until(|| out.exists() && counting.lines().len() == 90);
    tap.release(ALL);
    within_deadline(|| running.wait()).unwrap_err();
    // As if it had died in the middle of its second line.
    fs::write(&out, &fs::read(&out).unwrap()[..9]).unwrap();
    execute(counting.job()).unwrap();
    counting.assert_complete();
}

#[test]
fn a_file_that_was_in_the_way_is_never_taken_for_the_jobs_own() {
    let counting = Counting::new();
    fs::write(counting.path("out.txt"), "precious\n").unwrap();
    for _ in 0..2 {
        assert_has(&error_of(counting.job()), &["out.txt"]);
    }
    assert_eq!(counting.lines(), ["precious"]);
}

#[test]
fn only_the_last_few_are_kept_and_a_half_written_one_is_ignored() {
    let counting = Counting::new();
    for count in [10, 20, 30, 40] {
        counting.stop_at(count);
    }
    assert_eq!(counting.checkpoints(), ["checkpoint-2", "checkpoint-3", "checkpoint-4"]);
    fs::create_dir(counting.path("saved/checkpoint-5")).unwrap();
    for half in
        [".checkpoint-5.pending", "checkpoint-5/manifest.tmp", "segments/4-5-0-0.seg", "segments/4-5-1-0.seg.tmp"]
    {
        fs::write(counting.path("saved").join(half), "half").unwrap();
    }
    let report = execute(counting.job().keep_checkpoints(1)).unwrap();
    counting.assert_complete();
    assert_eq!(report.resumed_from, Some(counting.path("saved/checkpoint-4")));
    assert_eq!(names_in(&counting.path("saved")), [".attempt-5", "checkpoint-7", "segments"]);
    assert_eq!(names_in(&counting.path("saved/segments")), ["5-7-0-0.seg"]);
}

#[test]
fn damage_is_an_error_that_names_the_file_and_an_older_checkpoint() {
    let damages: [fn(&Path, Vec<u8>); 3] = [
        |path, _| fs::remove_file(path).unwrap(),
        |path, bytes| fs::write(path, &bytes[..bytes.len() / 2]).unwrap(),
        |path, mut bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            fs::write(path, bytes).unwrap();
        },
    ];
    for (damage, is_manifest) in damages.into_iter().flat_map(|damage| [(damage, true), (damage, false)]) {
        let counting = Counting::new();
        let (older, latest) = (counting.stop_at(20), counting.stop_at(50));
        let file = if is_manifest { latest.join("manifest") } else { segments_of(&latest).remove(0) };
        damage(&file, fs::read(&file).unwrap());
        let named = file.display().to_string();
        assert_has(&error_of(counting.job()), &[&named, &format!("--restore {}", older.display())]);
        assert_has(&error_of(counting.job().restore(&latest)), &[&named]);
        assert_eq!(counting.lines().len(), 50);
        execute(counting.job().restore(&older)).unwrap();
        counting.assert_complete();
    }
}

#[test]
fn a_checkpoint_of_a_later_format_is_refused_as_that() {
    let counting = Counting::new();
    let manifest = counting.stop_at(5).join("manifest");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replacen("checkpoint 3", "checkpoint 99", 1)).unwrap();
    assert_has(&error_of(counting.job()), &["format 99", "use a newer"]);
}

#[test]
fn a_command_with_restore_goes_on_from_its_own_checkpoints_when_run_again() {
    let counting = Counting::new();
    let tap = Tap::new(0..100, 10);
    save(counting.job_of(source(tap.clone())), &tap, &counting.path("savepoint"));
    let tap = Tap::new(0..100, 60);
    save(counting.job_of(source(tap.clone())).restore(counting.path("savepoint")), &tap, &counting.path("later"));
    let report = execute(counting.job().restore(counting.path("savepoint"))).unwrap();
    assert!(report.resumed_from.unwrap().starts_with(counting.path("saved")));
    counting.assert_complete();
}

#[test]
fn checkpoints_go_on_with_an_ended_an_idle_and_a_held_back_source() {
    let folder = tempdir().unwrap();
    let job = stream_job! {
        source(elements([1u64])) |> union(source(Tap::new([2], 0)), source(sequence(0..u64::MAX)))
            |> rebalance() |> for_each(|_| std::thread::sleep(std::time::Duration::from_micros(100)))
    };
    let running =
        job.parallelism(2).checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(10)).spawn().unwrap();
    wait_until(|| running.report().checkpoints >= 5);
    within_deadline(|| running.stop()).unwrap();
}

#[test]
fn a_stop_fires_no_window_and_no_timer_early() {
    let folder = tempdir().unwrap();
    let rows = Collected::new();
    let job = |tap: &Tap<i64>| {
        let job = stream_job! {
            let keyed = source(tap.clone()) |> watermarks(|time| *time, bounded(0s)) |> key_by(|_| 0u8);
            keyed |> window(tumbling(10s)) |> count() |> map(|row| row.value) |> collect_into(&rows);
            keyed |> process_with_timers(|_, _: &mut Option<()>, ctx| ctx.set_timer(5000), |_, _, ctx| ctx.emit(99)) |> collect_into(&rows);
        };
        job.checkpoint_dir(folder.path())
    };
    let tap = Tap::new([1, 2, 3], 2);
    let running = job(&tap).spawn().unwrap();
    tap.dry.wait_for(1);
    within_deadline(|| running.stop()).unwrap();
    assert_eq!(rows.take(), [0u64; 0]);
    execute(job(&Tap::new([1, 2, 3], ALL))).unwrap();
    assert_eq!(sorted(rows.take()), [3, 99]);
}

#[test]
fn a_checkpoint_that_cannot_be_written_commits_nothing_and_is_reported() {
    let folder = tempdir().unwrap();
    let (saved, parts, tap) = (folder.path().join("saved"), folder.path().join("parts"), Tap::new(0..10u32, 0));
    let published = || -> usize {
        let files = fs::read_dir(&parts).unwrap().map(|entry| entry.unwrap());
        let visible = files.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
        visible.map(|file| fs::read_to_string(file.path()).unwrap().lines().count()).sum()
    };
    let job = stream_job! { source(tap.clone()) |> write_text(part_files(&parts)) };
    let running = job.checkpoint_dir(&saved).checkpoint_interval(Millis::new(5)).spawn().unwrap();
    tap.dry.wait_for(1);
    fs::rename(&saved, folder.path().join("away")).unwrap();
    fs::write(&saved, "a file is in the way")
        .or_else(|_| fs::remove_dir_all(&saved).and_then(|()| fs::write(&saved, "")))
        .unwrap();
    wait_until(|| !running.report().warnings.is_empty());
    assert_has(&running.report().warnings[0], &["cannot write a checkpoint", "saved"]);
    tap.release(ALL);
    let Err(JobError::Checkpoint { message, .. }) = within_deadline(|| running.wait()) else { panic!("it must fail") };
    assert_has(&message, &["cannot write a checkpoint"]);
    assert_eq!(published(), 0);
    fs::remove_file(&saved).unwrap();
    fs::rename(folder.path().join("away"), &saved).unwrap();
    execute(stream_job! { source(tap) |> write_text(part_files(&parts)) }.checkpoint_dir(&saved)).unwrap();
    assert_eq!(published(), 10);
}

#[test]
fn a_savepoint_does_not_replace_what_is_there() {
    let (folder, tap) = (tempdir().unwrap(), Tap::new([1u8], 0));
    let running = stream_job! { source(tap.clone()) |> discard() }.spawn().unwrap();
    assert_has(&running.savepoint(folder.path()).unwrap_err().to_string(), &["already exists"]);
    tap.release(ALL);
    wait_until(|| running.has_ended());
    assert_has(&running.savepoint(folder.path().join("late")).unwrap_err().to_string(), &["ended"]);
    running.wait().unwrap();
}

fn failing(times: usize) -> DataStream<u32> {
    let failures = Arc::new(AtomicUsize::new(0));
    stream! { source(Tap::new(0..100, ALL)) |> inspect(move |n| assert!(*n != 70 || failures.fetch_add(1, SeqCst) >= times)) }
}

#[test]
fn a_restart_policy_resumes_a_failed_job_until_its_attempts_are_used() {
    let policy = RestartPolicy::attempts(2).back_off(Millis::new(1));
    let counting = Counting::new();
    let stopped_at = counting.stop_at(30);
    let report = execute(counting.job_of(failing(2)).restart_policy(policy)).unwrap();
    assert_eq!((report.restarts, report.warnings.len(), report.resumed_from), (2, 2, Some(stopped_at)));
    counting.assert_complete();
    assert_has(&error_of(Counting::new().job_of(failing(3)).restart_policy(policy)), &["Inspect", "panicked"]);
    assert_has(&error_of(stream_job! { failing(0) |> discard() }.restart_policy(policy)), &["--checkpoint-dir"]);
}

#[cfg(feature = "async")]
#[test]
fn requests_in_flight_at_a_checkpoint_are_answered_once() {
    let (counting, asked) = (Counting::new(), Counter::default());
    let slow = |asked: Counter| {
        source(Tap::new(0..100, ALL)).map_async(4, async move |n| {
            asked.add(1);
            std::thread::sleep(std::time::Duration::from_millis(2));
            Ok(n)
        })
    };
    let running = counting.job_of(slow(asked.clone())).spawn().unwrap();
    asked.wait_for(10);
    within_deadline(|| running.stop()).unwrap();
    execute(counting.job_of(slow(asked))).unwrap();
    counting.assert_complete();
}

#[test]
fn damage_does_not_send_a_command_with_restore_back_to_its_savepoint() {
    let (counting, tap) = (Counting::new(), Tap::new(0..100, 10));
    save(counting.job_of(source(tap.clone())), &tap, &counting.path("savepoint"));
    fs::write(counting.stop_at(60).join("manifest"), "").unwrap();
    assert_has(&error_of(counting.job().restore(counting.path("savepoint"))), &["manifest is damaged"]);
    assert_eq!(counting.lines().len(), 60);
}

#[test]
fn a_restore_that_is_refused_leaves_the_folder_as_it_was() {
    let (counting, other) = (Counting::new(), Counting::new());
    counting.stop_at(30);
    assert_has(&error_of(counting.job().restore(other.stop_at(50))), &["out.txt"]);
    execute(counting.job()).unwrap();
    counting.assert_complete();
}

#[test]
fn a_restart_gets_past_a_sink_that_cannot_recover_for_a_while() {
    let counting = Counting::new();
    counting.stop_at(30);
    fs::rename(counting.path("out.txt"), counting.path("away")).unwrap();
    let running = counting.job().restart_policy(RestartPolicy::attempts(100).back_off(Millis::new(5))).spawn().unwrap();
    wait_until(|| running.has_ended() || running.report().restarts > 0);
    fs::rename(counting.path("away"), counting.path("out.txt")).unwrap();
    within_deadline(|| running.wait()).unwrap();
    counting.assert_complete();
}

#[test]
fn a_source_hears_of_the_end_only_if_every_sink_has_committed() {
    #[derive(Clone)]
    struct Flaky(bool);

    impl stream_dsl::Sink<u32> for Flaky {
        type Writer = Self;

        fn open(&self, _: stream_dsl::Subtask) -> Result<Self, BoxError> {
            Ok(self.clone())
        }

        fn makes_promises(&self) -> bool {
            true
        }
    }

    impl stream_dsl::SinkWriter<u32> for Flaky {
        fn write(&mut self, _: Vec<u32>) -> Result<(), BoxError> {
            Ok(())
        }

        fn prepare(&mut self) -> Result<Option<stream_dsl::Promise>, BoxError> {
            stream_dsl::Promise::new(&()).map(Some)
        }

        fn commit(&mut self, _: stream_dsl::Promise) -> Result<(), BoxError> {
            if self.0 { Ok(()) } else { Err("refused".into()) }
        }
    }

    for commits in [false, true] {
        let tap = Tap::new(0..10, ALL);
        let job = stream_job! { source(tap.clone()) |> sink(Flaky(commits)).slot_sharing_group("apart") };
        assert_eq!((execute(job).is_ok(), tap.committed.get()), (commits, if commits { 10 } else { 0 }));
    }
}

#[test]
fn an_endless_job_that_would_never_publish_says_so() {
    let (folder, (sender, input)) = (tempdir().unwrap(), channel_source::<u8>());
    drop(sender);
    let job = stream_job! { source(input) |> write_text(part_files(folder.path())) };
    assert_has(&execute(job).unwrap().warnings.concat(), &["publishes only at checkpoints", "--checkpoint-dir"]);
}

#[test]
fn a_path_of_the_wrong_kind_says_what_to_give() {
    let counting = Counting::new();
    let latest = counting.stop_at(30);
    let way_out = format!("--restore {}", latest.display());
    assert_has(&error_of(Counting::new().job().restore(counting.path("saved"))), &["folder of checkpoints", &way_out]);
    assert_has(&error_of(counting.job().checkpoint_dir(counting.path("out.txt"))), &["out.txt", "not a folder"]);
    let write_to = |url| stream_job! { source(elements([1])) |> write_text(part_files(url)) };
    assert_has(&error_of(write_to("gs://bucket/out")), &["the only kind of URL"]);
    // With the feature, the client would go looking for credentials.
    #[cfg(not(feature = "s3"))]
    assert_has(&error_of(write_to("s3://bucket/out")), &["turn on the `s3` feature"]);
}
