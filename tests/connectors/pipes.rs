//! A job that reads a pipe is stopped, and resumed with the same input or with new input.
#![cfg(target_os = "linux")]

use std::io::{Write, pipe};
use std::os::fd::AsRawFd;
use std::sync::mpsc::channel;

use serde::{Deserialize, Serialize};
use stream_dsl::JobError;
use stream_dsl::prelude::*;

use crate::support::{DEADLINE, Folder, assert_fails, read};

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    id: u32,
}

fn rows(header: &str, ids: std::ops::Range<u32>) -> String {
    let row = |id: u32| header.replace("id", &id.to_string()) + "\n";
    format!("{header}\n{}", String::from_iter(ids.map(row)))
}

/// Pipes `text` into a job. With `stop_after`, the pipe stays open and the job is stopped once it has seen that id.
fn copy(folder: &Folder, text: String, stop_after: Option<u32>) -> Result<Vec<u32>, JobError> {
    let ((reader, mut writer), (seen, has_seen), path) = (pipe().unwrap(), channel(), folder.path("in"));
    _ = std::fs::remove_file(&path);
    std::os::unix::fs::symlink(format!("/dev/fd/{}", reader.as_raw_fd()), &path).unwrap();
    let job = stream_job! {
        source(csv_files::<Row>(path)) |> map(|row| row.id) |> inspect(move |id| _ = seen.send(*id)) |> write_text(folder.path("out"))
    };
    let running = job.parallelism(1).checkpoint_dir(folder.path("saved")).spawn()?;
    let feeder = std::thread::spawn(move || writer.write_all(text.as_bytes()).ok().and(stop_after).map(|_| writer));
    match stop_after {
        Some(last) => {
            while has_seen.recv_timeout(DEADLINE).unwrap() != last {}
            running.stop()?;
            drop(feeder.join());
        }
        None => drop(running.wait()?),
    }
    Ok(read(json_lines(folder.path("out"))))
}

#[test]
fn the_same_input_is_read_on_from_where_the_job_was() {
    let folder = Folder::new();
    for count in [3, 40_000] {
        copy(&folder, rows("x;id", 0..count), Some(count - 1)).unwrap();
    }
    assert!(copy(&folder, rows("x;id", 0..50_000), None).unwrap() == Vec::from_iter(0..50_000));
}

#[test]
fn new_input_is_read_whole_with_its_own_header() {
    let folder = Folder::new();
    copy(&folder, rows("x;id", 0..10), Some(9)).unwrap();
    copy(&folder, rows("x;id", 10..20), Some(19)).unwrap();
    assert_eq!(copy(&folder, rows("id,x", 20..30), None).unwrap(), Vec::from_iter(0..30));
}

#[test]
fn input_that_starts_the_same_and_is_not_is_refused() {
    let (folder, text) = (Folder::new(), rows("x;id", 0..5000));
    copy(&folder, text.clone(), Some(4999)).unwrap();
    assert_fails(
        copy(&folder, text.replace("4000", "4001"), None),
        &["differs within the 5001 lines", "only what is new"],
    );
    assert_fails(copy(&folder, rows("x;id", 0..3000), None), &["ends before the 5001 lines"]);
    assert!(copy(&folder, text, None).unwrap() == Vec::from_iter(0..5000));
}

#[test]
fn a_job_that_has_stopped_takes_nothing_from_the_next_one() {
    let folder = Folder::new();
    let path = folder.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    // Open for reading too, so that it can be written between the jobs.
    let mut writer = std::fs::File::options().read(true).write(true).open(&path).unwrap();
    for round in 0..20 {
        writeln!(writer, "before {round}").unwrap();
        let mut job = crate::support::Live::start(text_files(&path), |job| job);
        writeln!(writer, "during {round}").unwrap();
        assert_eq!(job.next(2), [format!("before {round}"), format!("during {round}")]);
        job.stop();
    }
}
