//! A watched folder gives every line once, however its files come, change and go.

use std::fs::{self, File};
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::SystemTime;

use stream_dsl::prelude::*;

use crate::support::{DEADLINE, Folder, Live, Said, append, assert_fails, eventually, gzip, numbered_lines, sorted};

fn watch(folder: &Folder) -> Live<String> {
    fs::create_dir_all(folder.path("in")).unwrap();
    let files = text_files(folder.path("in")).watch(Millis::new(5));
    Live::start(files, |job| job.checkpoint_dir(folder.path("saved")).keep_checkpoints(1))
}

fn move_in(folder: &Folder, name: &str, content: impl AsRef<[u8]>) {
    fs::rename(folder.file("draft", content), folder.path("in").join(name)).unwrap();
}

fn age(path: &std::path::Path) {
    File::options().write(true).open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

/// Shows that the job has looked at the folder since the last change, and has found nothing else to read.
fn nothing_more(folder: &Folder, job: &mut Live<String>, name: &str) {
    move_in(folder, name, format!("{name}\n"));
    assert_eq!(job.next(1), [name]);
}

#[test]
fn a_file_that_takes_the_name_of_one_that_was_read_is_read() {
    let folder = Folder::new();
    let mut job = watch(&folder);
    for text in ["monday", "tuesday", "friday"] {
        move_in(&folder, "export.txt", format!("{text}\n"));
        assert_eq!(job.next(1), [text]);
    }
    folder.file("in/export.txt", "in place\n");
    assert_eq!(job.next(1), ["in place"]);
    job.stop();

    move_in(&folder, "export.txt", "while it was down\n");
    let mut job = watch(&folder);
    assert_eq!(job.next(1), ["while it was down"]);
    move_in(&folder, "export.txt", "while it was down\nand more\n");
    assert_eq!(job.next(1), ["and more"]);
    job.stop();
}

#[test]
fn an_export_that_differs_only_in_its_middle_is_read_again() {
    let (folder, mut lines) = (Folder::new(), numbered_lines(1000));
    let mut job = watch(&folder);
    for _ in 0..2 {
        move_in(&folder, "export.txt", lines.join("\n") + "\n");
        assert!(job.next(1000) == lines);
        lines[500] = lines[500].to_uppercase().replace('É', "é");
    }
    job.stop();
}

#[test]
fn a_file_that_is_renamed_copied_for_rotation_compressed_or_unpacked_is_not_read_again() {
    let folder = Folder::new();
    let path = |name: &str| folder.path("in").join(name);
    let mut job = watch(&folder);
    move_in(&folder, "a.part", "one\n");
    assert_eq!(job.next(1), ["one"]);
    fs::rename(path("a.part"), path("a.txt")).unwrap();
    nothing_more(&folder, &mut job, "renamed");

    fs::copy(path("a.txt"), path("a.txt.1")).unwrap();
    nothing_more(&folder, &mut job, "copied");
    fs::write(path("a.txt"), "two\n").unwrap();
    assert_eq!(job.next(1), ["two"]);

    move_in(&folder, "a.txt.1.gz", gzip("one\n"));
    nothing_more(&folder, &mut job, "being compressed");
    fs::remove_file(path("a.txt.1")).unwrap();
    move_in(&folder, "b.gz", gzip("three\n"));
    assert_eq!(job.next(1), ["three"]);
    job.stop();

    move_in(&folder, "b", "three\n");
    fs::remove_file(path("b.gz")).unwrap();
    let mut job = watch(&folder);
    nothing_more(&folder, &mut job, "unpacked");
    job.stop();
}

#[test]
fn files_with_the_same_content_are_each_read() {
    let folder = Folder::new();
    let mut job = watch(&folder);
    for name in ["batch-20240301.txt", "batch-20240302.txt", "other.txt"] {
        _ = fs::remove_file(folder.path("in/batch-20240301.txt"));
        move_in(&folder, name, "ok\n");
        assert_eq!(job.next(1), ["ok"]);
    }
    job.stop();
}

#[test]
fn a_slow_upload_gives_whole_lines() {
    let folder = Folder::new();
    let mut job = watch(&folder);
    let path = folder.file("in/upload", "1\n12");
    assert_eq!(job.next(1), ["1"]);
    nothing_more(&folder, &mut job, "pause");
    append(&path, "345\n");
    assert_eq!(job.next(1), ["12345"]);

    let (lines, packed) = (numbered_lines(20_000), gzip(numbered_lines(20_000).join("\n")));
    let path = folder.file("in/upload.gz", &packed[..packed.len() / 2]);
    let first = job.next(100);
    append(&path, &packed[packed.len() / 2..]);
    assert!([first, job.next(19_900)].concat() == lines);
    job.stop();
}

#[test]
fn a_last_line_without_an_end_is_read_once_the_file_is_quiet_and_the_job_says_if_it_grows() {
    let (folder, said) = (Folder::new(), Said::listen());
    let mut job = watch(&folder);
    let path = folder.file("in/upload", "12");
    assert_eq!(job.next(1), ["12"]);
    append(&path, "345\n");
    assert_eq!(job.next(1), ["345"]);
    said.wait_for(&["last line of", "upload`", "has grown"]);
    job.stop();
}

#[test]
fn a_quiet_file_that_is_cut_short_or_has_no_header_is_named() {
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
    struct Row {
        id: u32,
    }
    let (folder, said, packed) = (Folder::new(), Said::listen(), gzip("a\nb"));
    let mut job = watch(&folder);
    let path = folder.file("in/stalled.gz", &packed[..packed.len() - 5]);
    said.wait_for(&["stalled.gz`", "cut short after 1 lines"]);
    append(&path, &packed[packed.len() - 5..]);
    assert_eq!(job.next(2), ["a", "b"]);
    job.stop();

    age(&folder.file("csv/file", "other\n1\n"));
    assert_fails(
        Live::start(csv_files::<Row>(folder.path("csv")).watch(Millis::new(5)), |job| job).wait(),
        &["no header"],
    );
}

#[test]
fn an_export_that_is_slowly_written_anew_gives_only_its_new_rows() {
    let folder = Folder::new();
    let mut job = watch(&folder);
    let path = folder.file("in/all", "a\nb\n");
    assert_eq!(job.next(2), ["a", "b"]);
    for (step, text) in ["", "a\n"].into_iter().enumerate() {
        fs::write(&path, text).unwrap();
        nothing_more(&folder, &mut job, &format!("step {step}"));
    }
    append(&path, "b\nc\n");
    assert_eq!(job.next(1), ["c"]);
    job.stop();
}

#[test]
fn a_new_file_beside_its_compressed_forerunner_is_read_though_their_headers_are_the_same() {
    let (folder, header) = (Folder::new(), "wide".repeat(100));
    let mut job = watch(&folder);
    move_in(&folder, "data.gz", gzip(format!("{header}\nold\n")));
    assert_eq!(job.next(2), [&header, "old"]);
    move_in(&folder, "data", format!("{header}\nnew\n"));
    assert_eq!(job.next(2), [&header, "new"]);
    job.stop();
}

#[test]
fn a_folder_that_is_away_for_a_while_is_not_read_again() {
    let (folder, said) = (Folder::new(), Said::listen());
    let mut job = watch(&folder);
    nothing_more(&folder, &mut job, "before");
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    said.wait_for(&["in`", "waits for it"]);
    fs::rename(folder.path("away"), folder.path("in")).unwrap();
    nothing_more(&folder, &mut job, "after");
    job.stop();
}

#[test]
fn from_end_passes_over_old_files_whole() {
    let folder = Folder::new();
    for (name, text) in [("in/one", "old".to_owned()), ("in/many", numbered_lines(5000).join("\n"))] {
        age(&folder.file(name, text));
    }
    let mut job = Live::start(text_files(folder.path("in")).watch(Millis::new(5)).from_end(), |job| job).started();
    nothing_more(&folder, &mut job, "new");
    job.stop();
}

#[test]
fn a_file_that_is_removed_before_its_turn_is_named_and_the_job_goes_on() {
    let (folder, said) = (Folder::new(), Said::listen());
    folder.file("in/a", "a\n".repeat(100_000));
    for name in ["b", "c"] {
        folder.file(&format!("in/{name}"), format!("{name}\n"));
    }
    ["in/a", "in/b", "in/c"].into_iter().for_each(|name| age(&folder.path(name)));
    let ((sender, lines), doomed) = (channel(), Mutex::new(Some(folder.path("in/b"))));
    let job = stream_job! {
        source(text_files(folder.path("in")).watch(5ms)) |> for_each(move |line| {
            doomed.lock().unwrap().take().into_iter().for_each(|path| fs::remove_file(path).unwrap());
            sender.send(line).unwrap()
        })
    };
    let running = job.parallelism(1).spawn().unwrap();
    said.wait_for(&["b`", "before its turn", "2 bytes"]);
    assert_eq!((0..100_001).filter(|_| lines.recv_timeout(DEADLINE).unwrap() == "c").count(), 1);
    running.stop().unwrap();
}

#[test]
fn saved_state_does_not_grow_with_the_files_that_have_come_and_gone() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("in/_done")).unwrap();
    let files = json_lines::<u32>(folder.path("in")).watch(Millis::new(5));
    let (sender, numbers) = channel();
    let job = stream_job! { source(files) |> for_each(move |number| sender.send(number).unwrap()) };
    let running = job.parallelism(2).spawn().unwrap();
    (0..500).for_each(|number| move_in(&folder, &number.to_string(), format!("{number}\n")));
    assert!(sorted(Vec::from_iter((0..500).map(|_| numbers.recv_timeout(DEADLINE).unwrap()))).into_iter().eq(0..500));
    let saved_bytes = || {
        _ = fs::remove_dir_all(folder.path("savepoint"));
        running.savepoint(folder.path("savepoint")).unwrap();
        let segments = folder.path("savepoint/segments").read_dir().unwrap().map(|file| file.unwrap().path());
        segments.chain([folder.path("savepoint/manifest")]).map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    assert!(saved_bytes() > 50_000);
    for number in 0..500 {
        let path = folder.path(&format!("in/{number}"));
        if number % 2 == 0 {
            fs::remove_file(path)
        } else {
            fs::rename(path, folder.path(&format!("in/_done/{number}")))
        }
        .unwrap();
    }
    eventually(|| saved_bytes() < 1000);
    running.stop().unwrap();
    assert_eq!(numbers.try_iter().count(), 0);
}
