//! The reader of an output goes away, as `head` does.
#![cfg(target_os = "linux")]

use std::io::{PipeWriter, Read, pipe};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use stream_dsl::JobOutcome;
use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails};

/// The path of a pipe whose reader leaves after so many bytes. It is there as long as the writer is.
fn head(bytes: u64) -> (PathBuf, PipeWriter) {
    let (reader, writer) = pipe().unwrap();
    std::thread::spawn(move || std::io::copy(&mut reader.take(bytes), &mut std::io::sink()));
    (format!("/dev/fd/{}", writer.as_raw_fd()).into(), writer)
}

fn write_both(one: PathBuf, other: PathBuf) -> Job {
    stream_job! {
        let numbers = source(sequence(0u64..));
        numbers |> write_csv(one);
        numbers |> write_csv(other);
    }
}

#[test]
fn a_job_fails_if_that_leaves_a_file_or_another_pipe_short() {
    let (folder, (patient, _open)) = (Folder::new(), head(u64::MAX));
    for other in [folder.path("out.csv"), patient] {
        let (path, _open) = head(1_000_000);
        assert_fails(write_both(path, other).execute(), &["has gone away", "other outputs are incomplete"]);
    }
}

#[test]
fn a_job_ends_quietly_if_all_its_sinks_wrote_there() {
    let (path, _open) = head(1_000_000);
    let job = stream_job! {
        let numbers = source(sequence(0u64..));
        numbers |> write_csv(&path);
        numbers |> write_text(&path);
    };
    assert_eq!(job.execute().unwrap().outcome, JobOutcome::Stopped);
}
