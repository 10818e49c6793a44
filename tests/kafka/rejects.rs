//! Records that Kafka does not take.

use std::time::{SystemTime, UNIX_EPOCH};

use stream_dsl::connectors::KafkaSink;
use stream_dsl::prelude::*;

use crate::broker::{Broker, unique};
use crate::jobs::{assert_mentions, leave_parcel, resume_parcel, tap, writing};
use crate::samples::copy_folder;

const BAD: OutputTag<Rejected> = OutputTag::new("bad");

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

/// 3 is two hours ahead, and 5 is padded to 5,000 bytes. The others have 500.
fn output(broker: &Broker, topic: &str) -> KafkaSink<i64> {
    kafka_sink(&broker.address, topic)
        .bytes(|number: &i64| format!("{number:0$}", if *number == 5 { 5000 } else { 500 }).into_bytes())
        .timestamp(|number: &i64| now() + if *number == 3 { 7_200_000 } else { 0 })
}

fn rejects_of(sink: StreamSink, settings: impl FnOnce(Job) -> Job) -> Vec<Rejected> {
    let (seen, rejects) = tap(sink.side_output(BAD));
    settings(Job::new().add(seen).parallelism(1)).execute().unwrap();
    rejects.try_iter().collect()
}

fn numbers_in(rejects: &[Rejected]) -> Vec<&str> {
    rejects.iter().map(|rejected| rejected.text.trim()).collect()
}

#[test]
fn what_the_topic_does_not_take_fails_the_job_or_is_set_aside() {
    let Some(broker) = Broker::real() else { return };
    for is_exactly_once in [false, true] {
        // The good records do not fit into one batch.
        let topic = broker.create(&unique("small"), 1, &[("max.message.bytes", "2000")]);
        let output =
            || if is_exactly_once { output(&broker, &topic).exactly_once(&topic) } else { output(&broker, &topic) };
        for (number, setting) in [(3, "message.timestamp.after.max.ms"), (5, "max.message.bytes")] {
            assert_mentions(
                &writing([number], output()).execute().unwrap_err().to_string(),
                &[setting, ".rejects_to("],
            );
        }
        let rejects = rejects_of(source(sequence(1..=9)).sink(output().rejects_to(BAD)), |job| job);
        assert_eq!(numbers_in(&rejects), ["3", "5"]);
        assert_eq!(broker.read_numbers(&topic), [1, 2, 4, 6, 7, 8, 9]);
    }
}

#[test]
fn a_parcel_that_the_topic_no_longer_takes_is_written_without_its_bad_records() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.create(&unique("lax"), 1, &[("message.timestamp.after.max.ms", "86400000")]);
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let output = || output(&broker, &topic).exactly_once(&topic);
    leave_parcel(1..=9, output(), folder.path());
    // This also sets the limit on timestamps back to Kafka's hour.
    broker.configure(&topic, "max.message.bytes", "2000");

    let error = Job::new().add(resume_parcel(output())).checkpoint_dir(folder.path()).execute().unwrap_err();
    assert_mentions(&error.to_string(), &["timestamp", ".rejects_to("]);
    copy_folder(folder.path(), copy.path());
    // The second run is one that was killed after its commits, and before its next checkpoint.
    for folder in [&folder, &copy] {
        let rejects = rejects_of(resume_parcel(output().rejects_to(BAD)), |job| job.checkpoint_dir(folder.path()));
        assert_eq!(numbers_in(&rejects), ["3", "5"]);
        assert_eq!(broker.read_numbers(&topic), [1, 2, 4, 6, 7, 8, 9]);
    }
}

#[test]
fn a_compacted_topic_needs_keys() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.create(&unique("compacted"), 1, &[("cleanup.policy", "compact")]);
    let error = writing([1], kafka_sink(&broker.address, &topic)).execute().unwrap_err();
    assert_mentions(&error.to_string(), &["compacted", ".key("]);
}

#[test]
fn a_time_in_another_unit_is_refused() {
    let broker = Broker::mock();
    let topic = broker.topic(1);
    for (time, unit) in [(1_700_000_000, "is seconds"), (1_700_000_000_000_000, "is microseconds")] {
        let error = writing([time], kafka_sink(&broker.address, &topic).timestamp(|time: &i64| *time)).execute();
        assert_mentions(&error.unwrap_err().to_string(), &["does not look like milliseconds since the epoch", unit]);
    }
    assert!(broker.read(&topic).is_empty());
}

#[test]
fn a_backfill_that_retention_would_delete_is_warned_about_once() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.create(&unique("brief"), 1, &[("retention.ms", "3600000")]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    let job = writing([1000, 2000], kafka_sink(&broker.address, &topic).timestamp(|time: &i64| *time)).parallelism(1);
    tracing::subscriber::with_default(subscriber, || job.execute()).unwrap();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert_eq!(log.matches("as soon as they are written").count(), 1, "{log}");
}
