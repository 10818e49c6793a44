//! A followed log gives every line once, whatever is done to its files while the job is down.
#![cfg(unix)]

use std::fs::{self, File};

use stream_dsl::connectors::{FileSource, Text};
use stream_dsl::prelude::*;

use crate::rotations::{Row, compress, copy_and_truncate, follow, rename, start};
use crate::support::{Folder, Live, Said, append, assert_fails, gzip, sorted, utf16};

#[test]
fn rotations_while_the_job_is_down_are_read_in_order() {
    for (truncates, compresses, to) in
        [(false, false, ""), (false, true, ""), (true, false, ""), (true, true, ""), (false, true, "old/")]
    {
        let folder = Folder::new();
        folder.file(&format!("logs/{to}app.log.9"), "from before the job\n");
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1000);
        File::open(folder.path(&format!("logs/{to}app.log.9"))).unwrap().set_modified(long_ago).unwrap();
        let path = folder.file("logs/app.log", "a\n");
        let mut job = follow(&folder);
        assert_eq!(job.next(1), ["a"]);
        job.stop();

        for (number, line) in [(3, "b\n"), (2, "c\n"), (1, "d\n")] {
            let name = format!("{to}app.log.{number}");
            append(&path, line);
            if truncates {
                copy_and_truncate(&folder, &name);
            } else {
                rename(&folder, "app.log", &name);
                folder.file("logs/app.log", "");
            }
            if compresses {
                compress(&folder.path("logs").join(name));
            }
        }
        let mut job = follow(&folder);
        assert_eq!(job.next(3), ["b", "c", "d"], "{truncates} {compresses} {to}");
        job.stop();

        append(&path, "e\n");
        let mut job = follow(&folder);
        assert_eq!(job.next(1), ["e"]);
        job.stop();
    }
}

#[test]
fn a_followed_folder_reads_its_rotated_files_first_and_never_again() {
    let folder = Folder::new();
    folder.file("logs/app.log.2.gz", gzip("a\n"));
    folder.file("logs/app.log.1", "b\n");
    let path = folder.file("logs/app.log", "c\n");
    let start = || start(&folder, text_files(folder.path("logs")).follow());
    let mut job = start();
    assert_eq!(job.next(3), ["a", "b", "c"]);
    let rotate = |last: u32, line: &str| {
        (2..=last)
            .rev()
            .for_each(|number| rename(&folder, &format!("app.log.{number}.gz"), &format!("app.log.{}.gz", number + 1)));
        rename(&folder, "app.log.1", "app.log.2");
        compress(&folder.path("logs/app.log.2"));
        rename(&folder, "app.log", "app.log.1");
        fs::write(&path, line).unwrap();
    };
    rotate(2, "d\n");
    assert_eq!(job.next(1), ["d"]);
    job.stop();

    rotate(3, "e\n");
    let mut job = start();
    assert_eq!(job.next(1), ["e"]);
    job.stop();
}

#[cfg(target_os = "linux")]
#[test]
fn a_deleted_log_is_let_go_of_and_does_not_stand_in_the_way_of_a_restart() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "a\n");
    let mut job = follow(&folder);
    append(&path, "b\nlast, with no end");
    assert_eq!(job.next(2), ["a", "b"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(job.next(1), ["last, with no end"]);
    crate::support::eventually(|| crate::support::open_files_in(&folder.path("logs")) == 0);
    job.stop();

    let mut job = follow(&folder);
    folder.file("logs/app.log", "c\n");
    assert_eq!(job.next(1), ["c"]);
    job.stop();

    let said = Said::listen();
    fs::remove_file(&path).unwrap();
    let mut job = follow(&folder);
    said.wait_for(&["app.log`", "removed", "beyond 2 bytes"]);
    folder.file("logs/app.log", "d\n");
    assert_eq!(job.next(1), ["d"]);
    job.stop();
}

#[test]
fn lines_that_are_gone_for_good_fail_the_job_until_they_are_put_back_or_given_up() {
    for gives_up in [false, true] {
        let folder = Folder::new();
        let path = folder.file("logs/app.log", "read\nnot re");
        let mut job = follow(&folder);
        assert_eq!(job.next(1), ["read"]);
        job.stop();

        fs::write(&path, "new\n").unwrap();
        assert_fails(follow(&folder).wait(), &["app.log`", "6 of its 11 bytes are gone", ".allow_gaps()"]);
        if gives_up {
            let said = Said::listen();
            let mut job = start(&folder, text_files(&path).follow().allow_gaps());
            assert_eq!(job.next(1), ["new"]);
            said.wait_for(&["app.log`", "6 of its 11 bytes are gone"]);
            job.stop();
        } else {
            folder.file("logs/app.log.1", "read\nnot really lost\n");
            let mut job = follow(&folder);
            assert_eq!(job.next(2), ["not really lost", "new"]);
            job.stop();
        }
    }
}

#[test]
fn from_end_passes_over_what_is_there_only_in_a_job_that_starts_from_nothing() {
    let folder = Folder::new();
    folder.file("logs/app.log.1.gz", gzip("x;id\nx;0\n"));
    let path = folder.file("logs/app.log", format!("x;id\n{}x;1", "x;0\n".repeat(50_000)));
    let wide = folder.file("logs/wide.log", utf16("id\n0\n", u16::to_le_bytes));
    let start = || {
        let rows = csv_files::<Row>(folder.path("logs")).follow().from_end().with_origin();
        Live::start(rows, |job| job.checkpoint_dir(folder.path("saved")))
    };
    let next = |job: &mut Live<(stream_dsl::connectors::Origin, Row)>| {
        job.next(1).pop().map(|(origin, row)| (origin.line, row.id))
    };
    let mut job = start().started();
    append(&path, "2\n");
    assert_eq!(next(&mut job), Some((50_002, 12)));
    append(&wide, &utf16("5\n", u16::to_le_bytes)[2..]);
    assert_eq!(next(&mut job), Some((3, 5)));
    job.stop();

    append(&path, "x;3\n");
    let mut job = start();
    assert_eq!(next(&mut job), Some((50_003, 3)));
    job.stop();
    assert_fails(crate::support::read_at(1, text_files(&path).from_end()), &["`.from_end()`", "`.follow()`"]);
}

#[test]
fn a_job_may_gain_or_lose_follow_between_runs() {
    let (folder, lines) = (Folder::new(), crate::support::numbered_lines(20_000));
    let path = folder.file("logs/app.log", lines[..19_998].join("\n") + "\n");
    assert!(crate::resuming::copy_some(&folder, text_files(&path), 3000, 2).unwrap());
    append(&path, format!("{}\n", lines[19_998]));

    let copy = |files: FileSource<Text>| {
        let job = stream_job! { source(files).uid("Source: Custom Source") |> write_json_lines(folder.path("out")) };
        job.parallelism(2).checkpoint_dir(folder.path("checkpoints")).spawn().unwrap()
    };
    let running = copy(text_files(&path).follow());
    crate::support::eventually(|| crate::support::text_of(folder.path("out")).lines().count() >= 19_999);
    running.stop().unwrap();

    append(&path, &lines[19_999]);
    rename(&folder, "app.log", "app.log.1");
    folder.file("logs/app.log", "");
    copy(text_files(&path)).wait().unwrap();
    assert!(sorted(crate::support::read(json_lines::<String>(folder.path("out")))) == lines);
}

#[test]
fn a_job_that_dies_before_its_first_checkpoint_has_the_same_start_again() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "old\n");
    let files = || text_files(&path).follow().from_end();
    let job = stream_job! { source(files()) |> try_for_each(|_| Err("it dies".into())) };
    let running = job.checkpoint_dir(folder.path("saved")).spawn().unwrap();
    crate::support::eventually(|| folder.path("saved/checkpoint-0").exists());
    append(&path, "a\n");
    assert_fails(running.wait(), &["it dies"]);

    rename(&folder, "app.log", "app.log.1");
    folder.file("logs/app.log", "b\n");
    let mut job = start(&folder, files());
    assert_eq!(job.next(2), ["a", "b"]);
    job.stop();
}

#[test]
fn a_log_that_begins_and_is_rotated_while_the_job_is_down_is_read_whole() {
    let folder = Folder::new();
    folder.file("logs/a.log", "a\n");
    // A header alone, with which later files start too.
    folder.file("logs/a.log.7", "head\n");
    let start = || start(&folder, text_files(folder.path("logs/*.log")).follow().watch(Millis::new(5)));
    let mut job = start();
    assert_eq!(job.next(1), ["a"]);
    job.stop();

    fs::remove_file(folder.path("logs/a.log.7")).unwrap();
    rename(&folder, "a.log", "a.log.2");
    for (name, text) in [("a.log.1", "head\nb\n"), ("a.log", ""), ("b.log.1", "c\n"), ("b.log", "d\n")] {
        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(1);
        File::open(folder.file(&format!("logs/{name}"), text)).unwrap().set_modified(later).unwrap();
    }
    let mut job = start();
    assert_eq!(sorted(job.next(4)), ["b", "c", "d", "head"]);
    job.stop();
}

#[test]
fn a_log_that_was_put_out_of_sight_long_ago_is_read_to_its_end_once() {
    let folder = Folder::new();
    let path = folder.file("logs/app.log", "first\n");
    let mut job = follow(&folder).started();
    rename(&folder, "app.log", "kept");
    folder.file("logs/app.log", "new\n");
    assert_eq!(job.next(2), ["first", "new"]);
    job.stop();

    append(&folder.path("logs/kept"), "last\n");
    File::open(folder.path("logs/kept")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let mut job = follow(&folder);
    assert_eq!(job.next(1), ["last"]);
    append(&path, "more\n");
    assert_eq!(job.next(1), ["more"]);
    job.stop();
}
