//! A followed log gives every line once, whatever is done to its files while the job runs.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::task::Waker;

use serde::{Deserialize, Serialize};
use stream_dsl::ReadStatus;
use stream_dsl::connectors::{FileSource, Text};
use stream_dsl::prelude::*;
use stream_operators::source::{AnySource, Polled};

use crate::support::{Folder, Live, Said, append, gzip, sorted};

pub fn start(folder: &Folder, files: FileSource<Text>) -> Live<String> {
    Live::start(files, |job| job.checkpoint_dir(folder.path("saved")))
}

pub fn follow(folder: &Folder) -> Live<String> {
    start(folder, text_files(folder.path("logs/app.log")).follow())
}

pub fn rename(folder: &Folder, from: &str, to: &str) {
    fs::rename(folder.path("logs").join(from), folder.path("logs").join(to)).unwrap();
}

pub fn compress(path: &Path) {
    let mut packed = File::create(path.with_added_extension("gz")).unwrap();
    packed.write_all(&gzip(fs::read(path).unwrap())).unwrap();
    packed.set_modified(path.metadata().unwrap().modified().unwrap()).unwrap();
    fs::remove_file(path).unwrap();
}

pub fn copy_and_truncate(folder: &Folder, to: &str) {
    fs::copy(folder.path("logs/app.log"), folder.path("logs").join(to)).unwrap();
    folder.file("logs/app.log", "");
}

#[test]
fn lines_that_the_writer_adds_to_a_renamed_log_are_read() {
    let folder = Folder::new();
    let mut old = File::options().append(true).open(folder.file("logs/app.log", "old\n")).unwrap();
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["old"]);
    rename(&folder, "app.log", "app.log.1");
    old.write_all(b"last\n").unwrap();
    folder.file("logs/app.log", "new\n");
    assert_eq!(job.next(2), ["last", "new"]);
    old.write_all(b"late\n").unwrap();
    assert_eq!(job.next(1), ["late"]);

    compress(&folder.path("logs/app.log.1"));
    old.write_all(b"in no copy\n").unwrap();
    assert_eq!(job.next(1), ["in no copy"]);
    job.stop();

    append(&folder.path("logs/app.log"), "end\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["end"]);
    job.stop();
}

#[test]
fn a_log_that_is_moved_far_away_is_read_to_its_end() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "old\n");
    let mut job = follow(&folder);
    append(&path, "seen\n");
    assert_eq!(job.next(2), ["old", "seen"]);
    fs::rename(&path, folder.path("away")).unwrap();
    append(&folder.path("away"), "last\n");
    folder.file("logs/app.log", "new\n");
    assert_eq!(job.next(2), ["last", "new"]);
    job.stop();
}

/// Without a job, as only so can the log be moved before the lookout's first look.
#[test]
fn a_log_that_is_moved_far_away_as_the_job_starts_is_read_to_its_end() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "old\n");
    let log: &dyn AnySource = &text_files(&path).follow();
    let splits = log.splits(1).unwrap();
    let mut reader = log.open(&splits[0], Waker::noop().clone()).unwrap();
    fs::rename(&path, folder.path("away")).unwrap();
    append(&folder.path("away"), "last\n");
    for news in log.tracker(&splits).unwrap().unwrap().look(0).unwrap().splits {
        reader.amend(&news.position).unwrap();
    }
    let mut polled = Vec::new();
    while reader.poll(10, &mut polled).unwrap() == ReadStatus::More {}
    let lines = polled.iter().flat_map(|polled| match polled {
        Polled::Records(batch) => batch.records::<String>().unwrap(),
        _ => &[],
    });
    assert_eq!(Vec::from_iter(lines), ["old", "last"]);
}

#[test]
fn a_log_that_is_copied_and_truncated_goes_on_in_the_copy() {
    let (folder, said) = (Folder::new(), Said::listen());
    let path = folder.file("logs/app.log", "0 first\n");
    let mut job = follow(&folder);
    for round in 0..3 {
        assert_eq!(job.next(1), [format!("{round} first")]);
        append(&path, format!("{round} last\n"));
        copy_and_truncate(&folder, &format!("app.log-2024030{round}"));
        append(&path, format!("{} first\n", round + 1));
        assert_eq!(job.next(1), [format!("{round} last")]);
    }
    assert_eq!(job.next(1), ["3 first"]);
    said.wait_for(&["app.log`", "copying and truncating"]);
    job.stop();
}

#[test]
fn the_zeros_before_a_writer_that_does_not_append_are_no_text() {
    let folder = Folder::new();
    let mut writer = File::create(folder.file("logs/app.log", "")).unwrap();
    let mut job = follow(&folder);
    for round in 0..3 {
        writeln!(writer, "line {round}").unwrap();
        assert_eq!(job.next(1), [format!("line {round}")]);
        copy_and_truncate(&folder, &format!("app.log-2024030{round}"));
    }
    job.stop();
}

#[test]
fn the_name_may_be_missing_for_a_while() {
    let folder = Folder::new();
    folder.file("logs/app.log", "a\n");
    let start = || start(&folder, text_files(folder.path("logs/app.log")).follow().watch(Millis::new(5)));
    let mut job = start().started();
    rename(&folder, "app.log", "app.log.1");
    append(&folder.path("logs/app.log.1"), "b\n");
    assert_eq!(job.next(2), ["a", "b"]);
    job.stop();

    let mut job = start();
    folder.file("logs/app.log", "c\n");
    assert_eq!(job.next(1), ["c"]);
    job.stop();
}

#[test]
fn a_log_that_is_written_anew_is_read_from_its_start() {
    let (folder, said) = (Folder::new(), Said::listen());
    let path = folder.file("logs/app.log", "old\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["old"]);
    // Without truncating, so that the reader cannot catch the file while it is short.
    File::options().write(true).open(&path).unwrap().write_all(b"a longer line\n").unwrap();
    assert_eq!(job.next(1), ["a longer line"]);
    said.wait_for(&["app.log`", "truncated or rewritten", "beyond 4 bytes"]);
    job.stop();
}

#[test]
fn a_link_is_followed_to_each_file_that_it_comes_to_lead_to() {
    let folder = Folder::new();
    let point_at = |name: &str, text: &str| {
        std::os::unix::fs::symlink(folder.file(name, text), folder.path("link")).unwrap();
        fs::rename(folder.path("link"), folder.path("logs/app.log")).unwrap();
    };
    fs::create_dir(folder.path("logs")).unwrap();
    point_at("days/monday", "a\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["a"]);
    job.stop();

    append(&folder.path("days/monday"), "b\n");
    point_at("days/tuesday", "c\n");
    let mut job = follow(&folder);
    assert_eq!(job.next(2), ["b", "c"]);
    point_at("days/wednesday", "d\n");
    assert_eq!(job.next(1), ["d"]);
    job.stop();
}

#[test]
fn other_logs_beside_it_are_left_alone() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "a\n");
    let mut job = follow(&folder).started();
    for other in ["app-2.log", "app.log.bak", "app.login", "error.log.1"] {
        folder.file(&format!("logs/{other}"), "other\n");
    }
    rename(&folder, "app.log", "app.log.1");
    fs::write(path, "b\n").unwrap();
    assert_eq!(job.next(2), ["a", "b"]);
    job.stop();
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: u32,
}

#[test]
fn files_with_the_same_header_are_told_apart() {
    let folder = Folder::new();
    let header = format!("{};id\n", "wide".repeat(100));
    let path = folder.file("logs/app.log", format!("{header}x;1\n"));
    let start = || Live::start(csv_files::<Row>(&path).follow(), |job| job.checkpoint_dir(folder.path("saved")));
    let mut job = start();
    assert_eq!(job.next(1), [Row { id: 1 }]);
    job.stop();

    for (number, id) in [(2, 2), (1, 3)] {
        copy_and_truncate(&folder, &format!("app.log.{number}"));
        append(&path, format!("{header}x;{id}\n"));
    }
    let mut job = start();
    assert_eq!(job.next(2), [Row { id: 2 }, Row { id: 3 }]);
    job.stop();
}

#[cfg(target_os = "linux")]
#[test]
fn thousands_of_followed_files_are_not_all_open() {
    let folder = Folder::new();
    let paths =
        Vec::from_iter((0..2000).map(|number| folder.file(&format!("logs/{number}.log"), format!("{number}\n"))));
    let mut job = Live::start(json_lines::<u32>(folder.path("logs")).follow(), |job| job);
    assert!(sorted(job.next(2000)).into_iter().eq(0..2000));
    paths.iter().zip(2000..).for_each(|(path, number)| append(path, format!("{number}\n")));
    assert!(sorted(job.next(2000)).into_iter().eq(2000..4000));
    assert!(crate::support::open_files_in(&folder.path("logs")) < 150);
    job.stop();
}
