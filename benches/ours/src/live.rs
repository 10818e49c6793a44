//! Jobs on watched and followed files.

use std::io::{copy, sink, stdin};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use stream_dsl::JobReport;
use stream_dsl::prelude::*;
use workloads::{Tally, Task};

use crate::configure;
use crate::counting::counting;

const LOOK_EVERY: Duration = Duration::from_millis(1);

pub fn read_folder(task: &Task, path: &Path, lines: u64, is_watched: bool) -> Result<JobReport> {
    let files = if is_watched { text_files(path).watch(Duration::from_millis(100)) } else { text_files(path) };
    let job = stream_job! { source(files) |> sink(counting(|line: &String| line.len() as u64)) };
    let running = configure(job, task).spawn()?;
    while Tally::published().records < lines && !running.has_ended() {
        sleep(LOOK_EVERY);
    }
    Ok(running.stop()?)
}

pub fn follow(task: &Task, path: &Path) -> Result<JobReport> {
    let job = stream_job! { source(text_files(path).follow()) |> print() };
    let running = configure(job, task).buffer_timeout(Duration::ZERO).spawn()?;
    copy(&mut stdin(), &mut sink())?;
    Ok(running.stop()?)
}
