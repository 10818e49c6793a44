//! Two running jobs with one checkpoint folder.

use std::fs;
#[cfg(unix)]
use std::io::Write;
use std::path::Path;

use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobHandle, Record, RestartPolicy};
use tempfile::tempdir;

use crate::support::*;

const TAKEN_OVER: [&str; 2] = ["another job has taken over the checkpoint folder", "saved"];

type MakeJob = fn(&Tap<u32>, &Path) -> Job;

fn to_nowhere(tap: &Tap<u32>, folder: &Path) -> Job {
    in_folder(stream_job! { source(tap.clone()) |> discard() }, folder)
}

fn to_one_file(tap: &Tap<u32>, folder: &Path) -> Job {
    fs::create_dir_all(folder.join("out")).unwrap();
    in_folder(stream_job! { source(tap.clone()) |> write_text(folder.join("out/all.txt")) }, folder)
}

fn to_parts(tap: &Tap<u32>, folder: &Path) -> Job {
    in_folder(stream_job! { source(tap.clone()) |> write_text(part_files(folder.join("out"))) }, folder)
}

fn to_open_parts(tap: &Tap<u32>, folder: &Path) -> Job {
    in_folder(stream_job! { source(tap.clone()) |> write_text(part_files(folder.join("out")).keep_open()) }, folder)
}

/// It takes checkpoints only when it is asked to.
fn in_folder(job: Job, folder: &Path) -> Job {
    job.parallelism(1).checkpoint_dir(folder.join("saved")).checkpoint_interval(Millis::hours(1))
}

fn start(job: Job, tap: &Tap<u32>) -> JobHandle {
    let running = job.spawn().unwrap();
    wait_until(|| tap.dry.get() > 0 || running.has_ended());
    running
}

fn output(folder: &Path) -> Vec<u32> {
    let names = names_in(&folder.join("out")).into_iter().filter(|name| !name.starts_with('.'));
    let text: String = names.map(|name| fs::read_to_string(folder.join("out").join(name)).unwrap()).collect();
    sorted(text.lines().map(|line| line.parse().unwrap()).collect())
}

#[test]
fn the_older_job_commits_nothing_more_and_no_restart_takes_the_folder_back() {
    let (folder, older_tap, newer_tap) = (tempdir().unwrap(), Tap::new(0..100, 30), Tap::new(0..100, 60));
    let policy = RestartPolicy::attempts(5).back_off(Millis::new(1));
    let older = start(to_nowhere(&older_tap, folder.path()).restart_policy(policy), &older_tap);
    let newer = start(to_nowhere(&newer_tap, folder.path()), &newer_tap);
    let names = names_in(&folder.path().join("saved"));
    older_tap.release(ALL);
    let Err(JobError::Checkpoint { message, .. }) = within_deadline(|| older.wait()) else { panic!("it must fail") };
    assert_has(&message, &TAKEN_OVER);
    assert_eq!((older_tap.committed.get(), names_in(&folder.path().join("saved"))), (0, names));
    newer_tap.release(ALL);
    within_deadline(|| newer.wait()).unwrap();
    assert_eq!(newer_tap.committed.get(), 100);
}

#[test]
fn a_job_that_fails_after_another_has_taken_over_does_not_restart() {
    let (folder, older_tap, newer_tap) = (tempdir().unwrap(), Tap::new(0..100, 30), Tap::new(0..100, 60));
    let failing = stream_job! { source(older_tap.clone()) |> inspect(|n| assert!(*n < 50)) |> discard() };
    let policy = RestartPolicy::attempts(5).back_off(Millis::new(1));
    let older = start(in_folder(failing, folder.path()).restart_policy(policy), &older_tap);
    let newer = start(to_nowhere(&newer_tap, folder.path()), &newer_tap);
    older_tap.release(ALL);
    assert_has(&within_deadline(|| older.wait()).unwrap_err().to_string(), &TAKEN_OVER);
    within_deadline(|| newer.stop()).unwrap();
}

#[test]
fn a_fenced_job_takes_no_savepoint() {
    let (folder, older_tap, newer_tap) = (tempdir().unwrap(), Tap::new(0..100, 30), Tap::new(0..100, 60));
    let older = start(to_nowhere(&older_tap, folder.path()), &older_tap);
    let newer = start(to_nowhere(&newer_tap, folder.path()), &newer_tap);
    assert_has(&older.savepoint(folder.path().join("late")).unwrap_err().to_string(), &TAKEN_OVER);
    assert_has(&within_deadline(|| older.wait()).unwrap_err().to_string(), &TAKEN_OVER);
    within_deadline(|| newer.stop()).unwrap();
}

#[test]
fn the_newer_job_has_the_exact_output_though_the_older_goes_on_writing() {
    for job in [to_one_file as MakeJob, to_parts, to_open_parts] {
        let (folder, older_tap, newer_tap) = (tempdir().unwrap(), Tap::new(0..100, 30), Tap::new(0..100, 60));
        let older = start(job(&older_tap, folder.path()), &older_tap);
        older.savepoint(folder.path().join("first")).unwrap();
        let newer = start(job(&newer_tap, folder.path()), &newer_tap);
        newer.savepoint(folder.path().join("second")).unwrap();
        older_tap.release(ALL);
        assert_has(&within_deadline(|| older.wait()).unwrap_err().to_string(), &TAKEN_OVER);
        newer_tap.release(ALL);
        within_deadline(|| newer.wait()).unwrap();
        assert_eq!(output(folder.path()), Vec::from_iter(0..100));
    }
}

#[test]
fn the_older_job_adds_nothing_to_a_file_that_has_just_the_length_that_it_knows() {
    for (written_by_older, newer_has_finished) in [(30, false), (30, true), (60, false), (60, true)] {
        let (folder, older_tap) = (tempdir().unwrap(), Tap::new(0..100, 30));
        let newer_tap = Tap::new(0..written_by_older, written_by_older as usize);
        let lines = || fs::read_to_string(folder.path().join("out/all.txt")).unwrap().lines().count();
        let older = start(to_one_file(&older_tap, folder.path()), &older_tap);
        older.savepoint(folder.path().join("first")).unwrap();
        older_tap.release(written_by_older as usize);
        wait_until(|| lines() == written_by_older as usize);
        let newer = start(to_one_file(&newer_tap, folder.path()), &newer_tap);
        wait_until(|| lines() == written_by_older as usize);
        if newer_has_finished {
            newer_tap.release(ALL);
            wait_until(|| newer.has_ended());
        }
        older_tap.release(ALL);
        assert_has(&within_deadline(|| older.wait()).unwrap_err().to_string(), &TAKEN_OVER);
        newer_tap.release(ALL);
        within_deadline(|| newer.wait()).unwrap();
        assert_eq!(output(folder.path()), Vec::from_iter(0..written_by_older));
        assert_eq!(names_in(&folder.path().join("out")), ["all.txt"]);
    }
}

#[cfg(unix)]
#[test]
fn a_job_that_is_frozen_in_a_write_keeps_the_newer_one_from_that_file() {
    let check = |job: MakeJob, name: &str| {
        let (folder, tap) = (tempdir().unwrap(), Tap::new(0..100, 30));
        let older = start(job(&tap, folder.path()), &tap);
        within_deadline(|| older.stop()).unwrap();
        let mut frozen = fs::File::options().append(true).open(folder.path().join("out").join(name)).unwrap();
        frozen.lock().unwrap();
        tap.release(ALL);
        assert_has(&error_of(job(&tap, folder.path())), &[name, "another job is writing it"]);
        frozen.write_all(b"30\n").and_then(|()| frozen.unlock()).unwrap();
        execute(job(&tap, folder.path())).unwrap();
        assert_eq!(output(folder.path()), Vec::from_iter(0..100));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| check(to_one_file, "all.txt"));
        check(to_open_parts, ".part-001-000-000000.txt.pending");
    });
}

#[test]
fn a_program_that_seeds_its_random_numbers_is_fenced_too() {
    let folder = tempdir().unwrap();
    let [older, newer] = [30, 60].map(|released| {
        fastrand::seed(7);
        let tap = Tap::new(0..100, released);
        start(to_nowhere(&tap, folder.path()), &tap)
    });
    assert_has(&within_deadline(|| older.stop()).unwrap_err().to_string(), &TAKEN_OVER);
    within_deadline(|| newer.stop()).unwrap();
}

#[test]
fn a_job_whose_state_no_longer_parses_fences_nobody() {
    fn keeping<T: Record>(value: fn(u32) -> T, tap: &Tap<u32>, folder: &Path) -> Job {
        let job = stream_job! {
            source(tap.clone()) |> map(move |n| (n, value(n))) |> key_by(0) |> reduce(|_, last| last).uid("last") |> discard()
        };
        in_folder(job, folder)
    }
    let (folder, tap) = (tempdir().unwrap(), Tap::new(0..6_000, 5_000));
    let running = start(keeping(|n| n, &tap, folder.path()), &tap);
    running.savepoint(folder.path().join("first")).unwrap();
    let changed = keeping(|n| vec![n], &Tap::new(0..6_000, ALL), folder.path());
    assert_has(&error_of(changed), &["no longer parses"]);
    tap.release(ALL);
    within_deadline(|| running.wait()).unwrap();
}

#[test]
fn a_finished_job_that_was_killed_before_it_said_so_settles_in_one_run() {
    let (folder, tap) = (tempdir().unwrap(), Tap::new(0..100, ALL));
    let saved = folder.path().join("saved");
    let last = execute(to_parts(&tap, folder.path())).unwrap().metrics.checkpoint_history.pop().unwrap().path;
    fs::remove_file(last.join("committed")).unwrap();
    fs::write(saved.join(format!(".{}.pending", last.file_name().unwrap().display())), "").unwrap();
    execute(to_parts(&tap, folder.path())).unwrap();
    let names = names_in(&saved);
    execute(to_parts(&tap, folder.path())).unwrap();
    assert_eq!((names_in(&saved), output(folder.path())), (names, Vec::from_iter(0..100)));
}

#[test]
fn a_file_that_is_complete_has_no_hidden_file_beside_it_that_a_kill_could_leave() {
    let (folder, tap) = (tempdir().unwrap(), Tap::new(0..100, 30));
    let out = folder.path().join("out");
    fs::create_dir(&out).unwrap();
    let job = stream_job! {
        source(elements([1, 2])) |> write_text(out.join("all.txt"));
        source(tap.clone()) |> discard();
    };
    let running = start(in_folder(job, folder.path()).checkpoint_interval(Millis::new(10)), &tap);
    wait_until(|| output(folder.path()) == [1, 2] && names_in(&out) == ["all.txt"]);
    tap.release(ALL);
    within_deadline(|| running.wait()).unwrap();
    assert_eq!(output(folder.path()), [1, 2]);
}

#[test]
fn a_job_that_is_refused_fences_nobody() {
    let (folder, tap) = (tempdir().unwrap(), Tap::new(0..100, 30));
    let running = start(to_one_file(&tap, folder.path()), &tap);
    running.savepoint(folder.path().join("first")).unwrap();
    assert_has(&error_of(to_nowhere(&Tap::new(0..100, ALL), folder.path())), &["no stage takes the state"]);
    let lost = to_one_file(&Tap::new(0..100, ALL), folder.path()).restore(folder.path().join("nowhere"));
    assert_has(&error_of(lost), &["nowhere", "is missing"]);
    tap.release(ALL);
    within_deadline(|| running.wait()).unwrap();
    assert_eq!(output(folder.path()), Vec::from_iter(0..100));
}
