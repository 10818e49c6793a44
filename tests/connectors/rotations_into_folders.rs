//! A followed log whose older files go to a folder below gives every line once, and none of another log.
#![cfg(unix)]

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use stream_dsl::prelude::*;

use crate::rotations::{follow, rename, start};
use crate::support::{Folder, Said, append, eventually};

/// Dates it so many seconds from now, since a file system's clock is coarse.
fn put(folder: &Folder, name: &str, text: &str, seconds: u64) {
    let time = SystemTime::now() + Duration::from_secs(seconds);
    File::open(folder.file(&format!("logs/{name}"), text)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_log_that_was_empty_is_read_whole() {
    let folder = Folder::new();
    folder.file("logs/app.log", "");
    follow(&folder).started().stop();

    let earlier = File::open(folder.file("logs/old/app.log.2", "from before the job\n")).unwrap();
    earlier.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    put(&folder, "other/app.log", "another log\n", 1);
    put(&folder, "other/app.log.1", "its older file\n", 1);
    put(&folder, "dated/app.2024-03-01.log", "another program's\n", 1);
    put(&folder, "old/app.log.1", "one\n", 1);
    put(&folder, "app.log", "two\n", 2);
    let said = Said::listen();
    let mut job = follow(&folder);
    assert_eq!(job.next(2), ["one", "two"]);
    said.wait_for(&["old` for older files of `app.log`", "`app.log.1`"]);
    job.stop();
}

#[test]
fn a_log_is_read_on_when_the_last_file_that_was_read_has_been_deleted() {
    for newest in ["", "four\n"] {
        let folder = Folder::new();
        let path = folder.file("logs/app.log", "zero\n");
        let mut job = follow(&folder);
        assert_eq!(job.next(1), ["zero"]);
        // This one stays, and says nothing of where later ones go.
        rename(&folder, "app.log", "app.log.1");
        folder.file("logs/app.log", "one\n");
        assert_eq!(job.next(1), ["one"]);
        job.stop();

        fs::remove_file(path).unwrap();
        put(&folder, "old/app.log.2", "two\n", 1);
        put(&folder, "old/app.log.1", "three\n", 2);
        put(&folder, "app.log", newest, 3);
        let expected = Vec::from_iter(["two", "three"].into_iter().chain(newest.lines()));
        let mut job = follow(&folder);
        assert_eq!(job.next(expected.len()), expected);
        job.stop();
    }
}

#[test]
fn a_log_that_begins_and_is_rotated_while_the_job_is_down_is_read_whole() {
    let folder = Folder::new();
    folder.file("logs/a.log", "a\n");
    let start = || start(&folder, text_files(folder.path("logs/*.log")).follow().watch(Millis::new(5)));
    let mut job = start();
    assert_eq!(job.next(1), ["a"]);
    job.stop();

    for name in ["b.log", "php8.2.log"] {
        put(&folder, &format!("old/{name}.1"), "one\n", 1);
        put(&folder, name, "two\n", 2);
        let mut job = start();
        assert_eq!(job.next(2), ["one", "two"]);
        job.stop();
    }
}

#[test]
fn another_log_of_the_same_name_keeps_its_files_while_it_is_rotated() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "");
    put(&folder, "other/app.log", "another log\n", 1);
    let mut job = start(&folder, text_files(folder.path("logs/*.log")).follow().watch(Millis::new(5))).started();
    // Its line shows that the running job has looked around.
    folder.file("logs/new.log", "new\n");
    assert_eq!(job.next(1), ["new"]);

    fs::rename(folder.path("logs/other/app.log"), folder.path("logs/other/app.log.1")).unwrap();
    append(&path, "one\n");
    assert_eq!(job.next(1), ["one"]);
    job.stop();
}

#[test]
fn another_log_of_the_same_name_is_remembered_while_the_job_is_down() {
    for first in ["", "one\n"] {
        let folder = Folder::new();
        let path = folder.file("logs/app.log", first);
        put(&folder, "other/app.log", "another log\n", 1);
        let mut job = follow(&folder).started();
        assert_eq!(job.next(first.lines().count()), Vec::from_iter(first.lines()));
        job.stop();

        fs::rename(folder.path("logs/other/app.log"), folder.path("logs/other/app.log.1")).unwrap();
        fs::remove_file(path).unwrap();
        put(&folder, "app.log", "two\n", 2);
        let mut job = follow(&folder);
        assert_eq!(job.next(1), ["two"]);
        job.stop();
    }
}

#[test]
fn a_log_that_is_rotated_in_its_own_folder_takes_nothing_from_below() {
    let folder = Folder::new();
    folder.file("logs/app.log", "");
    follow(&folder).started().stop();

    put(&folder, "app.log.1", "one\n", 1);
    put(&folder, "backup/app.log.1", "one\n", 2);
    put(&folder, "app.log", "two\n", 3);
    let mut job = follow(&folder);
    assert_eq!(job.next(2), ["one", "two"]);
    job.stop();
}

#[test]
fn the_folder_may_be_a_link() {
    let folder = Folder::new();
    folder.file("logs/app.log", "");
    follow(&folder).started().stop();

    put(&folder, "../archive/app.log.1", "one\n", 1);
    std::os::unix::fs::symlink("../archive", folder.path("logs/old")).unwrap();
    put(&folder, "app.log", "two\n", 2);
    let mut job = follow(&folder);
    assert_eq!(job.next(2), ["one", "two"]);
    job.stop();
}

#[test]
fn old_files_in_a_folder_below_do_not_tie_it_to_the_log() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "");
    let earlier = File::open(folder.file("logs/other/app.log.1", "from before the job\n")).unwrap();
    earlier.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    follow(&folder).started().stop();
    append(&path, "one\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["one"]);
    job.stop();

    put(&folder, "other/app.log.2", "another log's older file\n", 1);
    append(&path, "two\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["two"]);
    job.stop();
}

#[test]
fn a_log_that_only_grows_takes_nothing_that_was_there_while_it_was_empty() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "");
    File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    put(&folder, "dated/app.log.2024-03-01", "another program's\n", 100);
    let made = folder.path("logs/dated/app.log.2024-03-01").metadata().unwrap().created().unwrap();
    eventually(|| made.elapsed().is_ok_and(|age| age > Duration::from_secs(1)));
    let mut job = start(&folder, text_files(folder.path("logs/*.log")).follow().watch(Millis::new(5))).started();
    folder.file("logs/new.log", "new\n");
    assert_eq!(job.next(1), ["new"]);

    append(&path, "one\n");
    assert_eq!(job.next(1), ["one"]);
    job.stop();
}

#[test]
fn a_file_that_was_read_and_given_up_is_not_read_again_from_below() {
    let folder = Folder::new();
    folder.file("logs/app.log", "");
    follow(&folder).started().stop();
    put(&folder, "app.log", "one\n", 1);
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["one"]);
    job.stop();

    rename(&folder, "app.log", "../away");
    let said = Said::listen();
    let mut job = follow(&folder);
    said.wait_for(&["app.log`", "removed"]);
    put(&folder, "app.log", "two\n", 2);
    assert_eq!(job.next(1), ["two"]);
    job.stop();

    fs::create_dir(folder.path("logs/old")).unwrap();
    rename(&folder, "../away", "old/app.log.1");
    fs::remove_file(folder.path("logs/app.log")).unwrap();
    put(&folder, "app.log", "three\n", 3);
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["three"]);
    job.stop();
}
