use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::Duration;

use stream_dsl::prelude::*;

use crate::broker::{Broker, unique};
use crate::jobs::{assert_mentions, leave_parcel, next, resume_parcel, tap, writing};

#[test]
fn two_runs_with_one_id_both_write_all_their_records() {
    let Some(broker) = Broker::real() else { return };
    let (topic, id) = (broker.topic(3), unique("sink"));
    for numbers in [1..=500, 501..=600] {
        writing(numbers, kafka_sink(&broker.address, &topic).exactly_once(&id)).execute().unwrap();
    }
    assert_eq!(broker.read_numbers(&topic), Vec::from_iter(1..=600));
}

#[test]
fn a_record_shows_only_after_its_checkpoint_and_a_restore_does_not_repeat_it() {
    let Some(broker) = Broker::real() else { return };
    let (topic, id, folder) = (broker.topic(2), unique("sink"), tempfile::tempdir().unwrap());
    for (run, number) in [1, 2].into_iter().enumerate() {
        let (sender, input) = channel_source::<i64>();
        let stream = source(input);
        let (seen, records) = tap(stream.clone());
        let job = Job::new().add(stream.sink(kafka_sink(&broker.address, &topic).exactly_once(&id))).add(seen);
        let running = job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::hours(1)).spawn().unwrap();
        sender.send(number).unwrap();
        next(&records, 1);
        assert_eq!(broker.read_numbers(&topic).len(), run);
        running.stop().unwrap();
    }
    assert_eq!(broker.read_numbers(&topic), [1, 2]);
}

#[test]
fn a_second_job_with_the_same_id_shuts_out_one_that_has_no_checkpoints() {
    [Broker::mock()].into_iter().chain(Broker::real()).for_each(shut_out_the_first);
}

fn shut_out_the_first(broker: Broker) {
    let (topic, id) = (broker.topic(1), unique("sink"));
    let output = || kafka_sink(&broker.address, &topic).exactly_once(&id);
    let (sender, input) = channel_source::<i64>();
    let stream = source(input);
    let (seen, records) = tap(stream.clone());
    let first = Job::new().add(stream.sink(output())).add(seen).parallelism(1).spawn().unwrap();
    sender.send(1).unwrap();
    next(&records, 1);
    writing([2], output()).execute().unwrap();
    drop(sender);
    assert_mentions(&first.wait().unwrap_err().to_string(), &["same `exactly_once` id"]);
    assert_eq!(broker.read_numbers(&topic), [2]);
}

#[test]
fn a_job_with_checkpoints_holds_its_id_until_it_has_finished() {
    // The mock does not keep markers, so the first job has no parcel when it stops.
    let broker = Broker::mock();
    let (topic, folder) = (broker.topic(1), tempfile::tempdir().unwrap());
    let output = || kafka_sink(&broker.address, &topic).exactly_once("sink");
    let start_first = || {
        let (sender, input) = channel_source::<i64>();
        let stream = source(input);
        let (seen, records) = tap(stream.clone());
        let job = Job::new().add(stream.filter(|number| *number > 0).sink(output())).add(seen);
        let running = job.parallelism(2).checkpoint_dir(folder.path().join("first")).spawn().unwrap();
        sender.send(0).unwrap();
        next(&records, 1);
        (sender, running, records)
    };
    let assert_second_is_refused = || {
        for job in [writing([2], output()), writing([2], output()).checkpoint_dir(folder.path().join("second"))] {
            assert_mentions(&job.execute().unwrap_err().to_string(), &["belongs to another job", "\"sink-holder\""]);
        }
    };

    let (_open, first, _records) = start_first();
    assert_second_is_refused();
    first.stop().unwrap();
    assert_second_is_refused();

    let (sender, first, _records) = start_first();
    sender.send(1).unwrap();
    drop(sender);
    first.wait().unwrap();
    writing([3], output()).checkpoint_dir(folder.path().join("second")).execute().unwrap();
    assert_eq!(broker.read_numbers(&topic), [1, 3]);
}

#[test]
fn a_parcel_is_not_judged_by_the_markers_of_another_job() {
    let broker = Broker::mock();
    let (topic, folder) = (broker.topic(1), tempfile::tempdir().unwrap());
    let output = || kafka_sink(&broker.address, &topic).exactly_once("sink");
    let (sender, input) = channel_source::<i64>();
    let stream = source(input).uid("in");
    let (seen, records) = tap(stream.clone());
    let first = Job::new().add(stream.sink(output()).uid("out")).add(seen).parallelism(1).spawn().unwrap();
    sender.send(1).unwrap();
    next(&records, 1);
    first.savepoint(folder.path().join("saved")).unwrap();
    first.stop().unwrap();
    writing([2], output()).execute().unwrap();

    let restored = || {
        let job = Job::new().add(source(channel_source::<i64>().1).uid("in").sink(output()).uid("out"));
        job.restore(folder.path().join("saved"))
    };
    assert_mentions(&restored().execute().unwrap_err().to_string(), &["another job has used", "--drop-state \"out\""]);
    restored().drop_state("out").execute().unwrap();
    assert_eq!(broker.read_numbers(&topic), [1, 2]);
}

#[test]
fn a_second_job_cannot_move_the_marker_of_a_parcel_that_is_not_written_yet() {
    let Some(broker) = Broker::real() else { return };
    let (topic, folder) = (broker.topic(1), tempfile::tempdir().unwrap());
    let output = || kafka_sink(&broker.address, &topic).exactly_once(&topic);
    leave_parcel([1, 2], output(), folder.path());
    assert_mentions(&writing([7, 8, 9], output()).execute().unwrap_err().to_string(), &["belongs to another job"]);
    Job::new().add(resume_parcel(output())).checkpoint_dir(folder.path()).execute().unwrap();
    assert_eq!(broker.read_numbers(&topic), [1, 2]);
}

#[test]
fn a_message_keeps_all_its_parts_in_a_parcel() {
    let broker = Broker::new();
    let topic = broker.topic(1);
    let output = kafka_sink(&broker.address, &topic)
        .key(|size: &usize| vec![b'k'; *size])
        .bytes(|size: &usize| (*size != 127).then(|| vec![0x80; *size]))
        .timestamp(|size: &usize| *size as i64 + 1)
        .headers(|size: &usize| [(String::new(), Some(vec![0; *size])), ("é".to_owned(), None)]);
    let sizes = [0, 126, 127, 128, 20_000];
    writing(sizes, output.exactly_once(&topic)).parallelism(1).execute().unwrap();
    let read = crate::jobs::read_all(kafka(&broker.address, [&topic]).end_at(KafkaOffset::Latest));
    assert_eq!(read.len(), sizes.len());
    for (message, size) in read.into_iter().zip(sizes) {
        assert_eq!((message.key, message.timestamp), (Some(vec![b'k'; size]), size as i64 + 1));
        assert_eq!(message.value, (size != 127).then(|| vec![0x80; size]));
        assert_eq!(message.headers, [(String::new(), Some(vec![0; size])), ("é".to_owned(), None)]);
    }
}

#[test]
fn much_output_brings_the_checkpoint_forward() {
    let Some(broker) = Broker::real() else { return };
    let (topic, folder) = (broker.topic(2), tempfile::tempdir().unwrap());
    let output = kafka_sink(&broker.address, &topic).exactly_once(&topic).max_pending_bytes(400_000);
    let job = Job::new().add(source(sequence(0..200_000)).sink(output)).parallelism(1);
    job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::hours(1)).execute().unwrap();
    assert_eq!(broker.read_numbers(&topic), Vec::from_iter(0..200_000));
}

#[test]
fn a_timeout_above_the_brokers_limit_for_transactions_starts_or_names_the_setting() {
    let Some(broker) = Broker::real() else { return };
    let (topic, patient) = (broker.topic(1), KafkaCluster::new(&broker.address).timeout(Millis::hours(1)));
    let run = |cluster| writing([1], kafka_sink(cluster, &topic).exactly_once(&topic)).execute();
    let error = run(patient.clone().set("transaction.timeout.ms", "3600000")).unwrap_err().to_string();
    assert_mentions(&error, &["`transaction.timeout.ms`", "`transaction.max.timeout.ms`"]);
    run(patient).unwrap();
    assert_eq!(broker.read_numbers(&topic), [1]);
}

#[test]
fn too_much_output_between_checkpoints_is_an_error() {
    let broker = Broker::mock();
    let output = kafka_sink(&broker.address, broker.topic(1)).exactly_once("sink").max_pending_bytes(1000);
    let error = writing(0..1000, output).execute().unwrap_err().to_string();
    assert_mentions(&error, &["1000 bytes", "--checkpoint-dir", "max_pending_bytes"]);
}

const KILLED_TEST: &str = "exactly_once::a_job_that_is_killed_and_resumed_writes_each_record_once";
const CHILD_SETTINGS: &str = "STREAM_DSL_TEST_KAFKA_JOB";

/// Copies one topic to another, slowly enough to be killed on the way. It says when it is well under way.
fn copy(settings: &str) {
    let (address, from, to, folder, parallelism): (String, String, String, String, usize) =
        serde_json::from_str(settings).unwrap();
    let copied = AtomicU32::new(0);
    let job = stream_job! {
        source(kafka(&address, [from]).json::<i64>().end_at(KafkaOffset::Latest))
            |> inspect(move |_| {
                if copied.fetch_add(1, Ordering::Relaxed) == 100 {
                    println!("under way");
                }
                sleep(Duration::from_millis(1));
            })
            |> rebalance()
            |> sink(kafka_sink(&address, &to).exactly_once(&to))
    };
    job.parallelism(parallelism).checkpoint_dir(folder).checkpoint_interval(Millis::new(20)).execute().unwrap();
}

#[test]
fn a_job_that_is_killed_and_resumed_writes_each_record_once() {
    if let Ok(settings) = env::var(CHILD_SETTINGS) {
        return copy(&settings);
    }
    let Some(broker) = Broker::real() else { return };
    let kills: u64 = env::var("KAFKA_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let (from, to, folder, count) =
        (broker.topic(3), broker.topic(2), tempfile::tempdir().unwrap(), kills as i64 * 400);
    (0..3).for_each(|partition| broker.numbers(&from, partition, (1..=count).filter(|n| *n as i32 % 3 == partition)));
    let run = |parallelism: u64| {
        let settings = serde_json::to_string(&(&broker.address, &from, &to, folder.path(), parallelism)).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", KILLED_TEST, "--nocapture"]).env(CHILD_SETTINGS, settings);
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    for kill in 0..kills {
        let mut child = run(kill % 3 + 1);
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        // Every fourth run dies while it recovers.
        if kill % 4 != 3 {
            assert!(lines.any(|line| line.unwrap().contains("under way")), "run {kill} had nothing left to do");
        }
        sleep(Duration::from_millis(kill * 7919 % 100));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(run(2).wait_with_output().unwrap().status.success());
    assert_eq!(broker.read_numbers(&to), Vec::from_iter(1..=count));
}
