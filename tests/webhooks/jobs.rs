//! The jobs that the children run, in their working folder.

use std::path::Path;
use std::process::Command;

use stream_dsl::prelude::*;

use crate::child::command;

pub const JOB: &str = "STREAM_DSL_TEST_JOB";
const URL: &str = "STREAM_DSL_TEST_URL";
pub const REFUSED: OutputTag<Rejected> = OutputTag::new("refused");
const RECORDS: u32 = 6000;

/// Each three are equal, and far enough apart to be read by different subtasks.
pub fn record(number: u32) -> u32 {
    number % (RECORDS / 3)
}

pub fn records() -> Vec<u32> {
    crate::support::sorted((0..RECORDS).map(record).collect())
}

pub fn job_command(job: &str, url: &str, folder: &Path, flags: &str) -> Command {
    let mut command = command(job, folder, flags);
    command.env(URL, url);
    command
}

pub fn named(name: &str) -> Job {
    let hook = http_sink(std::env::var(URL).unwrap()).header("Authorization", "Bearer sesame").in_flight(4);
    let numbers = stream! { source(sequence(0..RECORDS)) |> map(record) |> shuffle() };
    match name {
        "one" => stream_job! { source(elements([1])) |> sink(hook) },
        "plain" => stream_job! { numbers |> map(|n| n) |> sink(hook) },
        "rejects" => stream_job! {
            numbers |> map(|n| n) |> sink(hook.rejects_to(REFUSED))
                |> side_output(REFUSED) |> map(|refused| refused.text) |> write_text("refused.txt")
        },
        _ => panic!("there is no job {name:?}"),
    }
}
