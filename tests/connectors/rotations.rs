//! A followed log gives every line once, whatever is done to its files.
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

use crate::support::{Folder, Live, Said, append, assert_fails, gzip, sorted, utf16};

fn start(folder: &Folder, files: FileSource<Text>) -> Live<String> {
    Live::start(files, |job| job.checkpoint_dir(folder.path("saved")))
}

fn follow(folder: &Folder) -> Live<String> {
    start(folder, text_files(folder.path("logs/app.log")).follow())
}

fn rename(folder: &Folder, from: &str, to: &str) {
    fs::rename(folder.path("logs").join(from), folder.path("logs").join(to)).unwrap();
}

fn compress(path: &Path) {
    let mut packed = File::create(path.with_added_extension("gz")).unwrap();
    packed.write_all(&gzip(fs::read(path).unwrap())).unwrap();
    packed.set_modified(path.metadata().unwrap().modified().unwrap()).unwrap();
    fs::remove_file(path).unwrap();
}

fn copy_and_truncate(folder: &Folder, to: &str) {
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
struct Row {
    id: u32,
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
