//! The jobs that children run.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::{Change, ChangeKind};
use stream_dsl::prelude::*;

use crate::running::{BAD, Item, item};

pub const JOB: &str = "STREAM_DSL_TEST_JOB";
const URL: &str = "STREAM_DSL_TEST_URL";
pub const NUMBERS: i64 = 30_000;
pub const WIDE_ROWS: i64 = 100_000;

#[derive(Clone, Serialize, Deserialize)]
struct Sum {
    key: i64,
    sum: i64,
}

/// A change as a row of the table `history`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub kind: ChangeKind,
    pub before: Option<Item>,
    pub after: Option<Item>,
}

pub fn command(job: &str, folder: &Path, flags: &str, url: &str) -> Command {
    let mut command = crate::child::command(job, folder, flags);
    command.env(URL, url);
    command
}

/// So that there are many checkpoints, even in a release build. After `brisk` records the run slows down, so that
/// a kill finds it not much further, even on a busy machine.
fn dawdle(brisk: u32) {
    static RECORDS: AtomicU32 = AtomicU32::new(0);
    let count = RECORDS.fetch_add(1, Relaxed);
    if count.is_multiple_of(if count < brisk { 16 } else { 2 }) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn run(name: &str) -> ExitCode {
    let url = std::env::var(URL).unwrap();
    let (table, changes) = (|name| postgres_sink(&url, name), postgres_changes::<Item>(&url, "items"));
    let brisk = if name == "slow history" { 1000 } else { u32::MAX };
    let job = match name {
        "numbers" => stream_job! {
            let numbers = source(sequence(0..NUMBERS)) |> inspect(|_| dawdle(u32::MAX));
            numbers |> map(|id| item(id, "a")) |> sink(table("items").rejects_to(BAD)) |> side_output(BAD) |> sink(table("refused"));
            numbers |> map(|n| Sum { key: n % 100, sum: 1 }) |> key_by(.key) |> sum(.sum) |> sink(table("sums").upsert_on(["key"]));
        },
        "history" | "slow history" => stream_job! {
            source(changes) |> inspect(move |_| dawdle(brisk)) |> map(|Change { kind, before, after, .. }| Entry { kind, before, after })
                |> sink(table("history"))
        },
        "copy" => stream_job! { source(changes) |> flat_map(|change| change.after) |> sink(table("copy")) },
        "print" => stream_job! { source(changes) |> print() },
        _ => panic!("there is no job {name}"),
    };
    job.main()
}
