use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use stream_dsl::prelude::*;

use crate::support::{Folder, Live, append, assert_fails, sorted};

fn set_modified(path: &std::path::Path, time: SystemTime) {
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_watched_folder_gives_each_line_once_whatever_the_modification_times() {
    let folder = Folder::new();
    let move_in = |name: &str| {
        let path = folder.file(name, name);
        set_modified(&path, SystemTime::UNIX_EPOCH + Duration::from_secs(1000));
        fs::rename(path, folder.path("inbox").join(name)).unwrap();
    };
    let start = |parallelism| {
        let files = text_files(folder.path("inbox")).watch(Millis::new(5));
        Live::start(files, |job| job.checkpoint_dir(folder.path("checkpoints")).parallelism(parallelism))
    };
    fs::create_dir(folder.path("inbox")).unwrap();

    // One subtask takes its files in turn, so it has seen the end of the first before it is through the last.
    let mut job = start(1);
    for name in ["x", "c", "b"] {
        move_in(name);
        assert_eq!(job.next(1), [name]);
    }
    job.stop();

    set_modified(&folder.path("inbox/c"), SystemTime::now() - Duration::from_secs(5));
    fs::remove_file(folder.path("inbox/x")).unwrap();
    move_in("a");
    let mut job = start(3);
    move_in("d");
    assert_eq!(sorted(job.next(2)), ["a", "d"]);
    set_modified(&folder.path("inbox/b"), SystemTime::now() - Duration::from_secs(5));
    move_in("e");
    assert_eq!(job.next(1), ["e"]);
    job.stop();
}

#[test]
fn a_watched_folder_may_be_spelt_another_way_after_a_restart() {
    let folder = Folder::new();
    for (spelling, name) in [("inbox", "first"), ("inbox/../inbox", "second")] {
        folder.file(&format!("inbox/{name}"), format!("{name}\n"));
        let files = text_files(folder.path(spelling)).watch(Millis::new(5));
        let mut job = Live::start(files, |job| job.checkpoint_dir(folder.path("checkpoints")).parallelism(1));
        assert_eq!(job.next(1), [name]);
        folder.file(&format!("inbox/{name} too"), "too\n");
        assert_eq!(job.next(1), ["too"]);
        job.stop();
    }
}

#[test]
fn a_backlog_of_more_files_than_may_be_open_at_once_is_read() {
    let folder = Folder::new();
    for number in 0..150 {
        folder.file(&number.to_string(), format!("{number}\n").repeat(1500));
    }
    let mut job = Live::start(json_lines::<u32>(folder.path("")).watch(Millis::new(50)), |job| job);
    assert!(sorted(job.next(150 * 1500)) == Vec::from_iter((0..150).flat_map(|number| [number; 1500])));
    job.stop();
}

#[test]
fn follow_never_gives_half_a_line_even_across_a_restart() {
    let folder = Folder::new();
    let path = folder.file("log", "");
    let start = || Live::start(text_files(&path).follow(), |job| job.checkpoint_dir(folder.path("checkpoints")));

    let mut job = start();
    append(&path, b"\xef\xbb\xbfone\ncaf\xc3");
    assert_eq!(job.next(1), ["one"]);
    append(&path, b"\xa9\r\n");
    assert_eq!(job.next(1), ["café"]);
    job.stop();

    append(&path, "three\nfo");
    let mut job = start();
    assert_eq!(job.next(1), ["three"]);
    job.stop();

    append(&path, "ur\n");
    let mut job = start();
    assert_eq!(job.next(1), ["four"]);
    job.stop();
}

#[test]
fn follow_waits_for_the_end_of_a_quoted_cell() {
    let folder = Folder::new();
    let path = folder.file("log", "1,a\n2,\"b\r");
    let mut job = Live::start(csv_files::<(u8, String)>(&path).follow(), |job| job);
    assert_eq!(job.next(1), [(1, "a".to_owned())]);
    append(&path, "\nc\"\nx\n");
    assert_fails(job.wait(), &["log:4:2"]);
}

#[cfg(unix)]
#[test]
fn named_pipes_are_read_as_lines_come_and_can_be_written() {
    use std::io::Write;
    let folder = Folder::new();
    let pipe = folder.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());

    let mut job = Live::start(text_files(&pipe), |job| job);
    let mut held_open = File::options().write(true).open(&pipe).unwrap();
    held_open.write_all(b"a\n").unwrap();
    assert_eq!(job.next(1), ["a"]);
    crate::support::write([1, 2], stream_dsl::connectors::write_text(&pipe)).unwrap();
    assert_eq!(job.next(2), ["1", "2"]);
    drop(held_open);
    job.wait().unwrap();
}

#[test]
fn follow_gives_a_short_first_line_at_once() {
    let folder = Folder::new();
    let mut job = Live::start(text_files(folder.file("log", "a\nb")).follow(), |job| job);
    assert_eq!(job.next(1), ["a"]);
    job.stop();
}

#[test]
fn watched_folders_and_folders_of_parts_are_named_to_the_job() {
    use stream_dsl::connectors::{part_files, write_text};
    use stream_dsl::{Sink, Source};
    let folder = Folder::new();
    let (file, inbox) = (folder.file("in/a.log", "a"), folder.path("in"));
    let watched = |path| text_files(folder.path(path)).watch(Millis::new(5)).files();
    for path in ["in", "in/*", "in/**/*", "i?"] {
        assert_eq!(watched(path), [file.as_path(), inbox.as_path()], "{path}");
    }
    assert_eq!(watched("in/*.log"), [file.as_path()]);
    assert_eq!(text_files(&inbox).files(), [file]);
    assert_eq!(Sink::<u8>::files(&write_text(part_files(folder.path("out")))), [folder.path("out")]);
}
