//! The jobs that most of these tests run.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use stream_dsl::connectors::KafkaSink;
use stream_dsl::prelude::*;
use stream_dsl::{Record, Source};

pub use crate::running::*;
use crate::samples::Commits;

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "waited in vain until {what}");
        sleep(Duration::from_millis(20));
    }
}

pub fn impatient(address: &str) -> KafkaCluster {
    KafkaCluster::new(address).timeout(Millis::seconds(2))
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// All the records of a source that ends.
pub fn read_all<S: Source>(input: S) -> Vec<S::Record> {
    let (job, records) = tapped(source(input), 2);
    job.execute().unwrap();
    records.try_iter().collect()
}

/// A job that writes `records`.
pub fn writing<T: Record + Sync>(records: impl IntoIterator<Item = T>, output: KafkaSink<T>) -> Job {
    Job::new().add(source(elements(Vec::from_iter(records))).rebalance().sink(output)).parallelism(2)
}

/// Leaves what a kill leaves between a checkpoint with these records and their commit.
pub fn leave_parcel<T: Record + Sync>(records: impl IntoIterator<Item = T>, output: KafkaSink<T>, folder: &Path) {
    let (sender, input) = channel_source::<T>();
    let stream = source(input).uid("in");
    let (seen, taken) = tap(stream.clone());
    let job = Job::new().add(Commits::AreLost.sink(&stream, output).uid("out")).add(seen).parallelism(1);
    let running = job.checkpoint_dir(folder).checkpoint_interval(Millis::hours(1)).spawn().unwrap();
    next(&taken, records.into_iter().map(|record| sender.send(record).unwrap()).count());
    running.stop().unwrap();
}

/// Goes on from [`leave_parcel`], with no more records.
pub fn resume_parcel<T: Record + Sync>(output: KafkaSink<T>) -> StreamSink {
    source(channel_source::<T>().1).uid("in").sink(output).uid("out")
}
