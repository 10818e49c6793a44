//! Jobs that run in the test's own process.

use std::fmt::Debug;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::{Change, ChangeKind, PostgresChanges, PostgresSink};
use stream_dsl::prelude::*;
use stream_dsl::{JobHandle, Record};

use crate::database::{Database, wait_until};

pub const ITEMS: &str =
    "CREATE TABLE items (id bigint PRIMARY KEY, name text NOT NULL); ALTER TABLE items REPLICA IDENTITY FULL;";
pub const BAD: OutputTag<Rejected> = OutputTag::new("bad");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: i64,
    pub name: String,
}

pub fn item(id: i64, name: &str) -> Item {
    Item { id, name: name.to_owned() }
}

pub fn writing<T: Record>(records: impl IntoIterator<Item = T>, table: PostgresSink) -> Job {
    let records = Vec::from_iter(records);
    stream_job! { source(elements(records)) |> sink(table) }.parallelism(2)
}

pub fn saving(job: Job, folder: &Path) -> Job {
    job.checkpoint_dir(folder).checkpoint_interval(Millis::new(20))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in: {text}"));
}

/// Also for an endless job.
#[track_caller]
pub fn assert_fails(job: &Job, parts: &[&str]) {
    assert_ends_with(job.spawn().unwrap(), parts);
}

#[track_caller]
pub fn assert_ends_with(running: JobHandle, parts: &[&str]) {
    wait_until("the job fails", || running.has_ended());
    assert_has(&running.wait().expect_err("the job has succeeded").to_string(), parts);
}

/// A job that collects a table's changes.
pub struct Follower<T> {
    pub job: Job,
    pub changes: Collected<Change<T>>,
}

pub type Brief<T> = (ChangeKind, Option<T>, Option<T>);

impl Follower<Item> {
    pub fn of_items(database: &Database) -> Self {
        Self::new(postgres_changes(&database.url, "items"))
    }
}

impl<T: Record + Debug> Follower<T> {
    pub fn new(table: PostgresChanges<T>) -> Self {
        let changes = Collected::new();
        Self { job: stream_job! { source(table) |> map(|it| it) |> collect_into(&changes) }.parallelism(2), changes }
    }

    pub fn saving(self, folder: &Path) -> Self {
        Self { job: saving(self.job, folder), ..self }
    }

    pub fn start(&self) -> JobHandle {
        self.job.spawn().unwrap()
    }

    /// Waits for at least so many.
    #[track_caller]
    pub fn next(&self, running: &mut Option<JobHandle>, count: usize) -> Vec<Brief<T>> {
        let changes = collect(&self.changes, running, count);
        changes.into_iter().map(|change| (change.kind, change.before, change.after)).collect()
    }
}

/// Waits for at least so many records, and shows the error of a job that ends first.
#[track_caller]
pub fn collect<T: Record>(collected: &Collected<T>, running: &mut Option<JobHandle>, count: usize) -> Vec<T> {
    let mut all = Vec::new();
    wait_until("all records have come", || {
        if let Some(ended) = running.take_if(|running| running.has_ended()) {
            panic!("the job has ended: {:?}", ended.wait().map(drop).map_err(|error| error.to_string()));
        }
        all.extend(collected.take());
        all.len() >= count
    });
    all
}

pub fn stop(running: Option<JobHandle>) {
    running.unwrap().stop().unwrap();
}
