//! Two running jobs with one checkpoint folder.

use std::fs;
use std::path::Path;

use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobHandle, RestartPolicy};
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
fn a_line_that_the_older_job_slips_into_the_file_fails_the_newer_and_is_undone() {
    let (folder, older_tap, newer_tap) = (tempdir().unwrap(), Tap::new(0..100, 30), Tap::new(0..100, 30));
    let older = start(to_one_file(&older_tap, folder.path()), &older_tap);
    older.savepoint(folder.path().join("first")).unwrap();
    let newer = start(to_one_file(&newer_tap, folder.path()), &newer_tap);
    older_tap.release(ALL);
    assert_has(&within_deadline(|| older.wait()).unwrap_err().to_string(), &TAKEN_OVER);
    newer_tap.release(ALL);
    assert_has(&within_deadline(|| newer.wait()).unwrap_err().to_string(), &["something else has changed it"]);
    execute(to_one_file(&newer_tap, folder.path())).unwrap();
    assert_eq!(output(folder.path()), Vec::from_iter(0..100));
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
