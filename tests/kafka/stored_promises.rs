//! A source's position and a sink's uncommitted parcels, as each format stored them. See `runtime/samples.rs`.

use std::path::Path;

use stream_dsl::prelude::*;

use crate::broker::Broker;
use crate::jobs::{next, tap};
use crate::samples::{Commits, copy_folder, samples};

/// A new cluster, with the numbers up to `last` in the two partitions of the topic "in".
fn cluster(last: i64) -> Broker {
    let broker = Broker::mock();
    for topic in ["in", "out"] {
        broker.mock.as_ref().unwrap().create_topic(topic, 2, 1).unwrap();
    }
    (0..2).for_each(|partition| broker.numbers("in", partition, (1..=last).filter(|n| *n as i32 % 2 == partition)));
    broker
}

/// Copies so many numbers, and stops with a checkpoint.
fn copy(broker: &Broker, count: usize, folder: &Path, parallelism: usize, commits: Commits) {
    let numbers = source(kafka(&broker.address, ["in"]).json::<i64>()).uid("in");
    let output = commits.sink(&numbers, kafka_sink(&broker.address, "out").exactly_once("copy")).uid("out");
    let (seen, records) = tap(numbers);
    let job = Job::new().add(output).add(seen).parallelism(parallelism);
    let running = job.checkpoint_dir(folder).checkpoint_interval(Millis::hours(1)).keep_checkpoints(1).spawn().unwrap();
    next(&records, count);
    running.stop().unwrap();
}

#[test]
fn outstanding_parcels_are_written_and_the_source_reads_on() {
    let (broker, today) = (cluster(5), tempfile::tempdir().unwrap());
    copy(&broker, 5, today.path(), 2, Commits::AreLost);
    assert_eq!(broker.read_numbers("out"), [0; 0]);

    for (sample, parallelism) in samples("kafka", today.path()).iter().flat_map(|it| [(it, 1), (it, 3)]) {
        let (broker, folder) = (cluster(9), tempfile::tempdir().unwrap());
        // The markers that the stopped job's two writers had set when they opened.
        ["copy-0", "copy-1"].iter().for_each(|group| broker.set_group_offset(group, "out", 0));
        copy_folder(sample, folder.path());
        copy(&broker, 4, folder.path(), parallelism, Commits::Arrive);
        assert_eq!(broker.read_numbers("out"), Vec::from_iter(1..=9), "{}", sample.display());
    }
}
