//! Partitions that lose or change messages: the source reports each loss, and nothing else.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::{fs, thread};

use rdkafka::Offset;
use rdkafka::producer::{BaseProducer, Producer};
use stream_dsl::connectors::KafkaSource;
use stream_dsl::prelude::*;

use crate::broker::{Broker, folder, record, send, unique};
use crate::jobs::{DEADLINE, assert_mentions, eventually, impatient, next, read_error, tapped};

fn numbers(cluster: impl Into<KafkaCluster>, topic: &str) -> KafkaSource<i64> {
    kafka(cluster, [topic]).json()
}

/// A log that is too short is waited for until the timeout.
fn brief(broker: &Broker) -> KafkaCluster {
    KafkaCluster::new(&broker.address).timeout(Millis::seconds(8))
}

/// Reads so many numbers, and stops with a checkpoint.
fn read(input: KafkaSource<i64>, count: usize, checkpoints: &Path) -> Vec<i64> {
    let (job, records) = tapped(source(input).uid("in"), 1);
    let running = job.checkpoint_dir(checkpoints).spawn().unwrap();
    let read = next(&records, count);
    running.stop().unwrap();
    read
}

/// A job that notices nothing ends without an error.
fn resume_error(input: KafkaSource<i64>, checkpoints: &Path) -> String {
    let job = Job::new().add(source(input.end_at(KafkaOffset::Latest)).uid("in").discard());
    job.checkpoint_dir(checkpoints).execute().unwrap_err().to_string()
}

fn commit_each(broker: &Broker, topic: &str, transactions: &[&[&str]]) {
    let producer: BaseProducer = broker.config().set("transactional.id", unique("writer")).create().unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    for values in transactions {
        producer.begin_transaction().unwrap();
        send(&producer, values.iter().map(|value| record(topic, value)));
        producer.commit_transaction(DEADLINE).unwrap();
    }
    eventually("all is committed", || broker.read(topic).len() == transactions.concat().len());
}

#[test]
fn a_partition_that_ended_in_a_commit_mark_resumes_after_retention_took_all_of_it() {
    let Some(broker) = Broker::real() else { return };
    let (topic, checkpoints) = (broker.topic(1), tempfile::tempdir().unwrap());
    commit_each(&broker, &topic, &[&["1", "2"]]);
    assert_eq!(read(numbers(&broker.address, &topic), 2, checkpoints.path()), [1, 2]);
    broker.delete_before(&topic, Offset::End);
    broker.numbers(&topic, 0, [3]);
    assert_eq!(read(numbers(&broker.address, &topic), 1, checkpoints.path()), [3]);
}

#[test]
fn a_gap_is_reported_in_a_partition_that_had_no_message_at_the_checkpoint() {
    let Some(broker) = Broker::real() else { return };
    let (topic, checkpoints) = (broker.topic(2), tempfile::tempdir().unwrap());
    broker.numbers(&topic, 1, [1]);
    read(numbers(&broker.address, &topic), 1, checkpoints.path());
    broker.numbers(&topic, 0, 2..=4);
    broker.delete_before(&topic, Offset::Offset(2));
    let error = resume_error(numbers(&broker.address, &topic), checkpoints.path());
    assert_mentions(&error, &["partition 0 no longer has offset 0", "deleted before they were read"]);
}

#[test]
fn a_topic_that_was_made_again_is_refused_unless_the_user_chooses_a_reset() {
    let Some(broker) = Broker::real() else { return };
    // The job may have read nothing, and the new topic may be shorter or longer.
    for (start, count, last) in
        [(KafkaOffset::Earliest, 3, 12), (KafkaOffset::Earliest, 3, 19), (KafkaOffset::Latest, 0, 19)]
    {
        let (topic, checkpoints) = (broker.topic(1), tempfile::tempdir().unwrap());
        broker.numbers(&topic, 0, 1..=3);
        read(numbers(&broker.address, &topic).start_at(start), count, checkpoints.path());
        broker.remake(&topic);
        broker.numbers(&topic, 0, 11..=last);
        let error = resume_error(numbers(brief(&broker), &topic), checkpoints.path());
        assert_mentions(&error, &[&topic, "deleted and made again", "auto.offset.reset"]);
        let resetting = brief(&broker).set("auto.offset.reset", "earliest");
        assert_eq!(read(numbers(resetting, &topic), 2, checkpoints.path()), [11, 12]);
    }
}

#[test]
fn a_topic_that_was_made_again_is_noticed_where_a_mark_has_taken_the_last_offset() {
    let Some(broker) = Broker::real() else { return };
    let (topic, checkpoints) = (broker.topic(1), tempfile::tempdir().unwrap());
    broker.numbers(&topic, 0, 1..=3);
    read(numbers(&broker.address, &topic), 3, checkpoints.path());
    broker.remake(&topic);
    commit_each(&broker, &topic, &[&["11", "12"], &["13"]]);
    assert_mentions(&resume_error(numbers(brief(&broker), &topic), checkpoints.path()), &["deleted and made again"]);
}

#[test]
fn a_log_that_was_cut_off_and_has_grown_again_is_refused() {
    let (checkpoints, [old_leader, new_leader]) = (tempfile::tempdir().unwrap(), [Broker::mock(), Broker::mock()]);
    old_leader.numbers(&old_leader.create("in", 1, &[]), 0, [1, 2, 3]);
    new_leader.numbers(&new_leader.create("in", 1, &[]), 0, [1, 2, 4, 5]);
    read(numbers(&old_leader.address, "in"), 3, checkpoints.path());
    assert_mentions(&resume_error(numbers(&new_leader.address, "in"), checkpoints.path()), &["offset 3", "cut off"]);
}

#[test]
fn a_restore_waits_for_a_leader_that_is_behind() {
    let (checkpoints, [leader, stale]) = (tempfile::tempdir().unwrap(), [Broker::mock(), Broker::mock()]);
    leader.numbers(&leader.create("in", 1, &[]), 0, [1, 2, 3]);
    stale.numbers(&stale.create("in", 1, &[]), 0, [1]);
    read(numbers(&leader.address, "in"), 3, checkpoints.path());
    let (log, input) = (tempfile::NamedTempFile::new().unwrap(), numbers(&stale.address, "in"));
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    let resuming =
        thread::spawn(move || tracing::subscriber::with_default(subscriber, || read(input, 1, checkpoints.path())));
    eventually("the job waits", || fs::read_to_string(log.path()).unwrap().contains("for its leader"));
    stale.numbers("in", 0, [2, 3, 4]);
    assert_eq!(resuming.join().unwrap(), [4]);
}

#[test]
fn a_bounded_read_that_meets_the_end_of_a_partition_too_early_waits_for_the_rest() {
    let broker = Broker::new();
    let (topic, group) = (broker.topic(1), unique("group"));
    broker.numbers(&topic, 0, 1..=2);
    broker.set_group_offset(&group, &topic, 4);
    let input = |cluster| numbers(cluster, &topic).group(&group).end_at(KafkaOffset::Committed);
    let (job, records) = tapped(source(input(KafkaCluster::new(&broker.address))), 1);
    let running = job.spawn().unwrap();
    assert_eq!(next(&records, 2), [1, 2]);
    assert_mentions(&read_error(input(impatient(&broker.address))), &["ends at offset 2", "up to 4"]);
    broker.numbers(&topic, 0, 3..=5);
    running.wait().unwrap();
    assert_eq!(Vec::from_iter(records.try_iter()), [3, 4]);
}

#[test]
fn a_damaged_message_fails_the_job() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.topic(1);
    broker.numbers(&topic, 0, [7_777_777]);
    let log = folder().join(format!("1/data/{topic}-0/{:020}.log", 0));
    let place = fs::read(&log).unwrap().windows(7).position(|bytes| bytes == b"7777777").unwrap();
    let mut log = fs::File::options().write(true).open(log).unwrap();
    log.seek(SeekFrom::Start(place as u64)).and_then(|_| log.write_all(b"8")).unwrap();
    let error = read_error(numbers(&broker.address, &topic).end_at(KafkaOffset::Latest));
    assert_mentions(&error, &[&topic, "damaged message", "CRC"]);
}
