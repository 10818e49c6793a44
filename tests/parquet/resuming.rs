//! Jobs that watch a folder, or are stopped and go on.

use std::fs;
use std::path::Path;

use stream_dsl::connectors::write_parquet;
use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobReport, Record};

use crate::support::{Folder, Live, Said, assert_fails, read, write};

fn parquet(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    let folder = Folder::new();
    write(numbers, write_parquet(folder.path("file"))).unwrap();
    fs::read(folder.path("file")).unwrap()
}

#[test]
fn a_watched_file_is_read_once_when_it_is_whole_whatever_it_is_renamed_to() {
    let (folder, said) = (Folder::new(), Said::listen());
    folder.file("in/a", parquet([1]));
    let start = || {
        let watched = parquet_files::<u32>(folder.path("in")).watch(Millis::new(5));
        Live::start(watched, |job| job.checkpoint_dir(folder.path("saved")))
    };
    let mut job = start();
    assert_eq!(job.next(1), [1]);
    folder.file("in/b.tmp", &parquet([2])[..30]);
    said.wait_for(&["b.tmp", "cut short"]);
    folder.file("in/b.tmp", parquet([2]));
    assert_eq!(job.next(1), [2]);
    fs::rename(folder.file("next", parquet([3])), folder.path("in/a")).unwrap();
    assert_eq!(job.next(1), [3]);
    job.stop();

    fs::rename(folder.path("in/b.tmp"), folder.path("in/b")).unwrap();
    folder.file("in/a", parquet([3]));
    folder.file("in/c", parquet([4]));
    let mut job = start();
    assert_eq!(job.next(1), [4]);
    fs::rename(folder.path("in/c"), folder.path("in/d")).unwrap();
    folder.file("in/e", parquet([5]));
    assert_eq!(job.next(1), [5]);
    job.stop();
}

#[test]
fn the_same_bytes_in_another_partition_are_other_rows() {
    let folder = Folder::new();
    let start = || {
        let watched = parquet_files::<serde_json::Value>(folder.path("in")).watch(Millis::new(5));
        Live::start(watched, |job| job.checkpoint_dir(folder.path("saved")))
    };
    for shop in ["a", "NULL"] {
        let file = folder.file(&format!("in/shop={shop}/part"), parquet([1]));
        let mut job = start();
        assert_eq!(job.next(1), [serde_json::json!({"value": 1, "shop": shop})]);
        job.stop();
        fs::remove_file(file).unwrap();
    }
}

#[test]
fn a_run_without_checkpoints_removes_the_draft_that_a_killed_one_has_left() {
    use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

    let folder = Folder::new();
    let sink = write_parquet(folder.path("out"));
    Sink::<u32>::recover(&sink, &Vec::from_iter(Sink::<u32>::begin(&sink).unwrap().map(Promise::unsaved))).unwrap();
    let mut killed = Sink::<u32>::open(&sink, Subtask::new(0, 1)).unwrap();
    killed.write(vec![1u32; 100_000]).unwrap();
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    write([2u32], write_parquet(folder.path("out"))).unwrap();
    assert_eq!(read(parquet_files::<u32>(folder.path("out"))), [2]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn from_the_end_only_new_files_are_read() {
    let folder = Folder::new();
    folder.file("in/a", parquet([1]));
    let mut job =
        Live::start(parquet_files::<u32>(folder.path("in")).watch(Millis::new(5)).from_end(), |job| job).started();
    folder.file("in/b", parquet([2]));
    assert_eq!(job.next(1), [2]);
    job.stop();
}

#[test]
fn a_file_that_has_changed_since_the_checkpoint_is_refused() {
    let folder = Folder::new();
    let run = || {
        let job = stream_job! { source(parquet_files::<u32>(folder.path("in"))) |> discard() };
        job.checkpoint_dir(folder.path("saved")).execute()
    };
    folder.file("in", parquet([1]));
    run().unwrap();
    folder.file("in", parquet([2]));
    assert_fails(run(), &["/in`", "has changed"]);
}

/// Sends the records to one file, and then stops the job or ends its input.
fn send<T: Record + std::fmt::Debug>(
    record: T,
    to: &Path,
    saved: Option<&Path>,
    ends: bool,
) -> Result<JobReport, JobError> {
    let (sender, input) = channel_source::<T>();
    let job = stream_job! { source(input) |> write_parquet(to) };
    let running = saved.into_iter().fold(job, Job::checkpoint_dir).spawn()?;
    let _ = sender.send(record);
    if ends {
        drop(sender);
        return running.wait();
    }
    running.stop()
}

#[test]
fn one_file_shows_when_the_input_has_ended_with_the_rows_of_every_run() {
    let folder = Folder::new();
    let (out, saved) = (folder.path("out"), folder.path("saved"));
    for number in [1u32, 2] {
        send(number, &out, Some(&saved), false).unwrap();
        assert!(!out.exists());
    }
    assert_fails(send("three".to_owned(), &out, Some(&saved), true), &["old columns"]);
    assert_fails(send(3u32, &folder.path("other"), Some(&saved), true), &["output so far is in"]);
    send(3u32, &out, Some(&saved), true).unwrap();
    assert_eq!(read(parquet_files::<u32>(&out)), [1, 2, 3]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn a_job_without_checkpoints_that_is_stopped_leaves_what_it_had() {
    let folder = Folder::new();
    send(1u32, &folder.path("out"), None, false).unwrap();
    assert_eq!(read(parquet_files::<u32>(folder.path("out"))), [1]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}
