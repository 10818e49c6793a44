//! Most of these call the `Sink` trait as a job does, so that a crash can come at any step.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use stream_dsl::connectors::{write_csv, write_text};
use stream_dsl::prelude::*;
use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

use crate::support::{Folder, assert_fails, read, sorted, text_of, write};

pub fn recover(sink: &impl Sink<u32>, promises: &[Promise]) -> Result<(), BoxError> {
    sink.recover(promises)
}

/// Starts from the beginning, and returns the promise of an empty output.
pub fn begin(sink: &impl Sink<u32>) -> Vec<Promise> {
    let promises = Vec::from_iter(sink.begin().unwrap());
    sink.recover(&promises).unwrap();
    promises
}

pub fn open<T>(sink: &impl Sink<T>, index: usize) -> Box<dyn SinkWriter<T>> {
    Box::new(sink.open(Subtask::new(index, 2)).unwrap())
}

pub fn promise<T: 'static>(writer: &mut Box<dyn SinkWriter<T>>, records: impl Into<Vec<T>>) -> Promise {
    writer.write(records.into()).unwrap();
    writer.flush().unwrap();
    writer.prepare().unwrap().unwrap()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    sorted(folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
}

#[test]
fn an_existing_file_is_refused_unless_it_may_be_overwritten() {
    let folder = Folder::new();
    let path = folder.file("out.txt", "precious\n");
    assert_fails(write([1], write_text(&path)), &["out.txt", "already exists", ".overwrite()"]);
    assert_eq!(text_of(&path), "precious\n");
    write([1], write_text(file(&path).overwrite())).unwrap();
    assert_eq!(text_of(&path), "1\n");
    assert_fails(write([1], write_text(folder.path(""))), &["is a folder"]);
    assert_fails(write([1], write_text(folder.path("no/out"))), &["there is no folder"]);
}

#[test]
fn one_file_with_the_name_of_a_compressed_one_is_refused() {
    let folder = Folder::new();
    let old = folder.file("old.txt.ZST", "precious\n");
    assert_fails(write([1], write_csv(folder.path("out.csv.gz"))), &["out.csv.gz", "drop `.gz`", ".gzip()"]);
    assert_fails(write([1], write_text(file(&old).overwrite())), &["compressed", "drop `.ZST`"]);
    #[cfg(feature = "parquet")]
    assert_fails(write([1], stream_dsl::connectors::write_parquet(folder.path("out.parquet.gz"))), &["drop `.gz`"]);
    assert_eq!(names_in(&folder.path("")), ["old.txt.ZST"]);
    assert_eq!(text_of(&old), "precious\n");

    write([1], write_text(folder.path("out.gz.txt"))).unwrap();
    assert_eq!(text_of(folder.path("out.gz.txt")), "1\n");
}

#[test]
fn a_job_does_not_overwrite_its_own_input() {
    let folder = Folder::new();
    let path = folder.file("both.txt", "precious\n");
    let job = stream_job! { source(text_files(folder.path(""))) |> write_text(file(&path).overwrite()) };
    assert_fails(job.execute(), &["both.txt"]);
    assert_eq!(text_of(&path), "precious\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_is_written_and_a_full_one_is_an_error() {
    write([1], write_text("/dev/null")).unwrap();
    assert_fails(write([1], write_text("/dev/full")), &["/dev/full", "No space left"]);
}

#[test]
fn a_restore_cuts_a_file_back_to_its_promise() {
    let folder = Folder::new();
    let sink = write_text(folder.path("out"));
    let empty = begin(&sink);
    let mut writer = open(&sink, 0);
    let promises = [promise(&mut writer, [1]), promise(&mut writer, [2])];
    promise(&mut writer, [3]);
    recover(&sink, &promises).unwrap();
    promise(&mut open(&sink, 0), [4]);
    assert_eq!(text_of(folder.path("out")), "1\n2\n4\n");
    recover(&sink, &empty).unwrap();
    assert_eq!(text_of(folder.path("out")), "");
}

#[test]
fn a_promise_never_cuts_another_file() {
    let folder = Folder::new();
    let sink = write_text(folder.path("out"));
    let empty = begin(&sink);
    let promises = [promise(&mut open(&sink, 0), [1, 2])];

    let other = write_text(folder.file("other", "unrelated\n"));
    assert_fails(recover(&other, &promises), &["other", "output so far is in"]);
    assert_fails(recover(&other, &empty), &["already exists"]);
    assert_eq!(text_of(folder.path("other")), "unrelated\n");
    assert_fails(recover(&write_text(part_files(folder.path("parts"))), &promises), &["another kind of output"]);

    for (content, reason) in [("1\n", "has only 2"), ("unrelated\n", "now holds others")] {
        folder.file("out", content);
        assert_fails(recover(&sink, &promises), &["had written 4 bytes", reason]);
        assert_eq!(text_of(folder.path("out")), content);
    }
    fs::remove_file(folder.path("out")).unwrap();
    assert_fails(recover(&sink, &promises), &["is gone"]);
}

#[test]
fn a_resumed_csv_file_keeps_its_one_header() {
    let folder = Folder::new();
    let (sink, row) = (write_csv(folder.path("out")), |name: char| BTreeMap::from([(name, 1)]));
    begin(&sink);
    let promises = [promise(&mut open(&sink, 0), [row('a')])];
    recover(&sink, &promises).unwrap();
    promise(&mut open(&sink, 0), [row('a')]);
    assert_eq!(text_of(folder.path("out")), "a\n1\n1\n");

    let mut writer = open(&sink, 0);
    assert_fails(writer.write(vec![row('b')]).and_then(|()| writer.flush()), &["header does not fit"]);
}

#[test]
fn a_reader_of_a_folder_sees_a_part_only_once_it_is_committed() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("parts")));
    begin(&sink);
    let mut writer = open(&sink, 0);
    let first = promise(&mut writer, [1, 2]);
    assert_eq!(read(text_files(folder.path("parts"))), [""; 0]);
    promise(&mut writer, [3]);
    writer.commit(first.clone()).unwrap();
    writer.commit(first).unwrap();
    assert_eq!(read(text_files(folder.path("parts"))), ["1", "2"]);
    assert_eq!(read(text_files(folder.path("parts/*"))), ["1", "2"]);
}

#[test]
fn a_restore_publishes_promised_parts_and_removes_later_ones_at_any_parallelism() {
    let folder = Folder::new();
    let (parts, sink) = (folder.path("parts"), write_text(part_files(folder.path("parts"))));
    let empty = begin(&sink);
    folder.file("parts/_notes", "mine");
    let mut writers = [open(&sink, 0), open(&sink, 1)];
    let of_two = [promise(&mut writers[0], [1]), promise(&mut writers[1], [2])];
    writers[0].commit(of_two[0].clone()).unwrap();
    promise(&mut writers[1], [99]);

    recover(&sink, &of_two).unwrap();
    let of_one = [promise(&mut open(&sink, 0), [3])];
    recover(&sink, &of_one).unwrap();
    recover(&sink, &of_one).unwrap();
    assert_eq!(read(text_files(&parts)), ["1", "2", "3"]);

    recover(&sink, &of_two).unwrap();
    assert_eq!(names_in(&parts), [".attempt", "_notes", "part-001-000-000000.txt", "part-001-001-000000.txt"]);
    recover(&sink, &empty).unwrap();
    assert_eq!(names_in(&parts), [".attempt", "_notes"]);

    assert_fails(recover(&write_text(part_files(folder.path("other"))), &of_two), &["output so far is in"]);
    fs::remove_dir_all(&parts).unwrap();
    assert_fails(recover(&sink, &of_two), &["removed or emptied"]);
}

#[test]
fn parts_roll_by_size_and_each_has_the_header() {
    let folder = Folder::new();
    let (parts, rows) = (folder.path("parts"), (10..15).map(|number| BTreeMap::from([('n', number)])));
    write(rows, write_csv(part_files(&parts).roll_at_size(8))).unwrap();
    let contents = Vec::from_iter(names_in(&parts)[1..].iter().map(|name| text_of(parts.join(name))));
    assert_eq!(contents, ["n\n10\n11\n", "n\n12\n13\n", "n\n14\n"]);

    assert_fails(write([1], write_text(part_files(&parts))), &["already holds parts", ".overwrite()"]);
    write([1], write_text(part_files(&parts).overwrite())).unwrap();
    assert_eq!(read(text_files(&parts)), ["1"]);
}

#[test]
fn parts_roll_by_age() {
    for (age, expected) in [(Millis::new(0), 3), (Millis::hours(1), 1)] {
        let folder = Folder::new();
        let sink = write_text(part_files(folder.path("")).roll_at_age(age));
        begin(&sink);
        let mut writer = open(&sink, 0);
        for number in 0..3 {
            writer.write(vec![number]).and_then(|()| writer.flush()).unwrap();
        }
        let closed = promise(&mut writer, []);
        writer.commit(closed).unwrap();
        assert_eq!(names_in(&folder.path(""))[1..].len(), expected);
    }
}

#[test]
fn all_subtasks_write_parts() {
    let folder = Folder::new();
    let job = stream_job! { source(sequence(0..3000)) |> write_json_lines(part_files(folder.path("a/b"))) };
    job.parallelism(3).execute().unwrap();
    assert_eq!(names_in(&folder.path("a/b"))[1..].len(), 3);
    assert_eq!(read(json_lines::<i32>(folder.path("a/b"))), Vec::from_iter(0..3000));
}
