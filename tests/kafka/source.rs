use std::collections::HashSet;
use std::task::Waker;
use std::thread;

use rdkafka::Offset;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use stream_dsl::connectors::KafkaSource;
use stream_dsl::prelude::*;
use stream_dsl::{Source, SplitReader, WatermarkStrategy};

use crate::broker::{Broker, record, send, unique};
use crate::jobs::{DEADLINE, assert_mentions, eventually, next, read_all, read_error, sorted, tap, tapped};

fn numbers(broker: &Broker, topic: &str) -> KafkaSource<i64> {
    kafka(&broker.address, [topic]).json()
}

/// A 0 comes first, once the job has settled where its partitions start.
fn announced(input: KafkaSource<i64>) -> DataStream<i64> {
    source(input).union([source(elements([0]))])
}

#[test]
fn the_partitions_of_several_topics_are_spread_over_the_workers() {
    let broker = Broker::new();
    let (first, second) = (broker.topic(3), broker.topic(2));
    (0..3).for_each(|partition| broker.numbers(&first, partition, (1..=300).filter(|n| *n as i32 % 3 == partition)));
    broker.numbers(&second, 1, 301..=310);
    let input = kafka(&broker.address, [&first, &second, &first]).json::<i64>().end_at(KafkaOffset::Latest);
    let (job, records) = tapped(source(input).map(|number| (number, format!("{:?}", thread::current().id()))), 3);
    job.mode(Mode::Batch).execute().unwrap();
    let (numbers, workers): (Vec<_>, HashSet<_>) = records.try_iter().unzip();
    assert_eq!(sorted(numbers), Vec::from_iter(1..=310));
    assert_eq!(workers.len(), 3);
}

#[test]
fn a_message_comes_with_its_key_headers_timestamp_and_place() {
    let broker = Broker::new();
    let topic = broker.topic(2);
    let headers = OwnedHeaders::new()
        .insert(Header { key: "trace", value: Some("a1") })
        .insert(Header { key: "trace", value: None::<&str> });
    broker.produce([
        record(&topic, b"\xff\x00").key(&b"k"[..]).timestamp(1234).headers(headers).partition(1),
        BaseRecord::to(&topic).partition(1),
    ]);
    let [full, tombstone] = &read_all(kafka(&broker.address, [&topic]).end_at(KafkaOffset::Latest))[..] else {
        panic!("two messages were written");
    };
    assert_eq!((&full.topic, full.partition, full.offset, full.timestamp), (&topic, 1, 0, 1234));
    assert_eq!((full.key.as_deref(), full.value.as_deref()), (Some(&b"k"[..]), Some(&b"\xff\x00"[..])));
    assert_eq!(full.headers, [("trace".to_owned(), Some(b"a1".to_vec())), ("trace".to_owned(), None)]);
    assert_eq!((tombstone.offset, &tombstone.key, &tombstone.value), (1, &None, &None));
}

#[test]
fn a_bad_message_fails_the_job_with_its_place_or_goes_to_the_rejects() {
    const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    let broker = Broker::new();
    let topic = broker.topic(1);
    let values = [&b"1"[..], b"{\"cut", b"\xff", b"\xef\xbb\xbf2"];
    broker.produce(values.map(|value| record(&topic, value)).into_iter().chain([BaseRecord::to(&topic)]));
    let input = || numbers(&broker, &topic).end_at(KafkaOffset::Latest);
    assert_mentions(&read_error(input()), &[&format!("topic {topic} partition 0 offset 1"), "cut"]);

    let stream = source(input().rejects_to(BAD));
    let ((job, good), (rejects, bad)) = (tapped(stream.clone(), 1), tap(stream.side_output(BAD)));
    job.add(rejects).execute().unwrap();
    assert_eq!(Vec::from_iter(good.try_iter()), [1, 2]);
    let bad = Vec::from_iter(bad.try_iter());
    assert_eq!(Vec::from_iter(bad.iter().map(|bad| bad.place.rsplit(' ').next().unwrap())), ["1", "2", "4"]);
    assert_mentions(&bad[2].reason, &["tombstone", "Option"]);
}

#[test]
fn a_tombstone_is_none_in_an_optional_value() {
    let broker = Broker::new();
    let topic = broker.topic(1);
    broker.produce([record(&topic, "5"), BaseRecord::to(&topic)]);
    let messages = read_all(kafka(&broker.address, [&topic]).json_messages::<Option<u8>>().end_at(KafkaOffset::Latest));
    assert_eq!(Vec::from_iter(messages.iter().map(|message| message.value)), [Some(5), None]);
}

#[test]
fn latest_gives_only_what_comes_after_the_start() {
    let broker = Broker::new();
    let topic = broker.topic(1);
    broker.numbers(&topic, 0, 1..=5);
    let (job, records) = tapped(announced(numbers(&broker, &topic).start_at(KafkaOffset::Latest)), 2);
    let running = job.spawn().unwrap();
    assert_eq!(next(&records, 1), [0]);
    broker.numbers(&topic, 0, 6..=8);
    assert_eq!(next(&records, 3), [6, 7, 8]);
    running.stop().unwrap();
}

#[test]
fn each_batch_run_goes_on_from_the_offsets_that_the_last_left_in_the_group() {
    let broker = Broker::new();
    let (topic, group) = (broker.topic(2), unique("group"));
    let input = || numbers(&broker, &topic).group(&group).start_at(KafkaOffset::Committed).end_at(KafkaOffset::Latest);
    broker.numbers(&topic, 0, 1..=3);
    assert_eq!(read_all(input()), [1, 2, 3]);
    broker.numbers(&topic, 0, 4..=5);
    broker.numbers(&topic, 1, [6]);
    assert_eq!(sorted(read_all(input())), [4, 5, 6]);
    assert_eq!(broker.group_offsets(&group, &topic), [Offset::Offset(5), Offset::Offset(1)]);
    assert!(read_all(input()).is_empty());
}

#[test]
fn the_new_group_protocol_changes_nothing() {
    let broker = Broker::new();
    let (topic, group) = (broker.topic(1), unique("group"));
    let cluster = KafkaCluster::new(&broker.address).set("group.protocol", "consumer");
    broker.numbers(&topic, 0, 1..=3);
    assert_eq!(read_all(kafka(cluster, [&topic]).json::<i64>().group(&group).end_at(KafkaOffset::Latest)), [1, 2, 3]);
    assert_eq!(broker.group_offsets(&group, &topic), [Offset::Offset(3)]);
}

#[test]
fn the_lag_follows_the_end_of_a_partition_that_is_not_being_read() {
    let broker = Broker::new();
    let (topic, group) = (broker.topic(1), unique("group"));
    broker.numbers(&topic, 0, 1..=5);
    broker.set_group_offset(&group, &topic, 2);
    let input = numbers(&broker, &topic).group(&group).start_at(KafkaOffset::Committed);
    let reader = input.open(input.splits(1).unwrap().remove(0), Waker::noop().clone()).unwrap();
    eventually("the lag is known", || reader.lag() == Some(3));
    broker.numbers(&topic, 0, 6..=9);
    eventually("the lag has grown", || reader.lag() == Some(7));
}

#[test]
fn times_bound_a_run_at_both_ends() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.topic(3);
    (1..=5).for_each(|second| broker.numbers(&topic, 0, [second * 1000]));
    broker.numbers(&topic, 1, [500]);
    broker.numbers(&topic, 2, [2500]);
    let input = numbers(&broker, &topic).start_at(KafkaOffset::Time(2000)).end_at(KafkaOffset::Time(4000));
    assert_eq!(sorted(read_all(input)), [2000, 2500, 3000]);
}

#[test]
fn a_restored_job_goes_by_its_checkpoint_at_any_parallelism_and_mirrors_it_to_the_group() {
    let broker = Broker::new();
    let (topic, group, folder) = (broker.topic(2), unique("group"), tempfile::tempdir().unwrap());
    let start = |parallelism, at| {
        let (job, records) = tapped(source(numbers(&broker, &topic).group(&group).start_at(at)), parallelism);
        (job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(50)).spawn().unwrap(), records)
    };
    broker.numbers(&topic, 0, 1..=3);
    broker.numbers(&topic, 1, 4..=5);
    let (running, records) = start(1, KafkaOffset::Earliest);
    assert_eq!(sorted(next(&records, 5)), [1, 2, 3, 4, 5]);
    let mirrored = [Offset::Offset(3), Offset::Offset(2)];
    eventually("the group has the offsets", || broker.group_offsets(&group, &topic) == mirrored);
    running.stop().unwrap();

    broker.set_group_offset(&group, &topic, 1);
    broker.numbers(&topic, 0, [6]);
    broker.numbers(&topic, 1, [7]);
    let (running, records) = start(3, KafkaOffset::Latest);
    assert_eq!(sorted(next(&records, 2)), [6, 7]);
    running.stop().unwrap();
    assert_eq!(records.try_iter().count(), 0);
    assert_eq!(broker.group_offsets(&group, &topic), [Offset::Offset(4), Offset::Offset(3)]);
}

#[test]
fn a_restored_job_takes_on_an_added_topic_and_refuses_to_forget_one() {
    let broker = Broker::new();
    let (old, new, folder) = (broker.topic(1), broker.topic(1), tempfile::tempdir().unwrap());
    let job = |topics: &[&String]| {
        let (job, records) = tapped(source(kafka(&broker.address, topics.iter().copied()).json::<i64>()).uid("in"), 2);
        (job.checkpoint_dir(folder.path()), records)
    };
    broker.numbers(&old, 0, [1]);
    broker.numbers(&new, 0, [2]);
    for (topics, number) in [(&[&old][..], 1), (&[&old, &new], 2)] {
        let (job, records) = job(topics);
        let running = job.spawn().unwrap();
        assert_eq!(next(&records, 1), [number]);
        running.stop().unwrap();
        assert_eq!(records.try_iter().count(), 0);
    }
    assert_mentions(&job(&[&new]).0.execute().unwrap_err().to_string(), &[&old, "is gone"]);
}

#[test]
fn a_new_partition_is_read_from_its_beginning_while_running_and_after_a_restore() {
    let Some(broker) = Broker::real() else { return };
    let (topic, folder) = (broker.topic(1), tempfile::tempdir().unwrap());
    let start = || {
        let input = numbers(&broker, &topic).start_at(KafkaOffset::Latest).discover_every(Millis::new(200));
        let (job, records) = tapped(announced(input), 2);
        (job.checkpoint_dir(folder.path()).spawn().unwrap(), records)
    };
    let (running, records) = start();
    assert_eq!(next(&records, 1), [0]);
    broker.grow(&topic, 3);
    broker.numbers(&topic, 1, [1, 2]);
    broker.numbers(&topic, 2, [3]);
    assert_eq!(sorted(next(&records, 3)), [1, 2, 3]);
    running.stop().unwrap();

    broker.grow(&topic, 4);
    broker.numbers(&topic, 3, [4]);
    let (running, later) = start();
    assert_eq!(next(&later, 1), [4]);
    running.stop().unwrap();
    assert_eq!(records.try_iter().chain(later.try_iter()).count(), 0);
}

#[test]
fn of_an_aborted_and_a_committed_transaction_only_the_second_is_read() {
    let Some(broker) = Broker::real() else { return };
    let topic = broker.topic(1);
    let producer: BaseProducer = broker.config().set("transactional.id", unique("writer")).create().unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    let begin_with = |value| {
        producer.begin_transaction().unwrap();
        send(&producer, [record(&topic, value)]);
    };
    begin_with("1");
    producer.abort_transaction(DEADLINE).unwrap();
    begin_with("2");
    producer.commit_transaction(DEADLINE).unwrap();
    begin_with("3");
    assert_eq!(read_all(numbers(&broker, &topic).end_at(KafkaOffset::Latest)), [2]);

    let cluster = KafkaCluster::new(&broker.address).set("isolation.level", "read_uncommitted");
    assert_eq!(read_all(kafka(cluster, [&topic]).json::<i64>().end_at(KafkaOffset::Latest)), [1, 2, 3]);
}

/// How many numbers, taken as times, fall into each second.
fn counts_by_second(input: KafkaSource<i64>, strategy: WatermarkStrategy) -> DataStream<(i64, u64)> {
    stream! {
        source(input)
            |> watermarks(|time| *time, strategy)
            |> window_all(tumbling(1s))
            |> count()
            |> map(|window| (window.start, window.value))
    }
}

#[test]
fn one_open_partition_fires_windows_at_parallelism_4() {
    let broker = Broker::new();
    let topic = broker.topic(1);
    broker.numbers(&topic, 0, [1, 2, 1500]);
    let (job, windows) = tapped(counts_by_second(numbers(&broker, &topic), bounded(Millis::new(0))), 4);
    let running = job.spawn().unwrap();
    assert_eq!(next(&windows, 1), [(0, 2)]);
    running.stop().unwrap();
}

#[test]
fn each_partition_has_its_own_watermark() {
    let broker = Broker::new();
    let topic = broker.topic(2);
    broker.numbers(&topic, 0, [1, 5000]);
    let (job, windows) = tapped(counts_by_second(numbers(&broker, &topic), bounded(Millis::new(0))), 1);
    let running = job.spawn().unwrap();
    broker.numbers(&topic, 1, [2, 3]);
    broker.numbers(&topic, 1, [4, 5000]);
    assert_eq!(next(&windows, 1), [(0, 4)]);
    running.stop().unwrap();
}

#[test]
fn a_silent_partition_goes_idle() {
    let broker = Broker::new();
    let topic = broker.topic(2);
    broker.numbers(&topic, 0, [1, 2, 1500]);
    let strategy = bounded(Millis::new(0)).idle_after(Millis::new(100));
    let (job, windows) = tapped(counts_by_second(numbers(&broker, &topic), strategy), 2);
    let running = job.spawn().unwrap();
    assert_eq!(next(&windows, 1), [(0, 2)]);
    running.stop().unwrap();
}

#[test]
fn a_partition_with_a_backlog_on_a_slow_broker_is_not_idle() {
    let mock = rdkafka::mocking::MockCluster::new(2).unwrap();
    let (topic, broker) = (unique("topic"), Broker { address: mock.bootstrap_servers(), mock: None });
    mock.create_topic(&topic, 2, 1).unwrap();
    for partition in 0..2 {
        mock.partition_leader(&topic, partition, Some(partition + 1)).unwrap();
        broker.numbers(&topic, partition, [1, 2, 1500]);
    }
    mock.broker_round_trip_time(2, Millis::new(300).into()).unwrap();
    let strategy = bounded(Millis::new(0)).idle_after(Millis::new(20));
    let (job, windows) = tapped(counts_by_second(numbers(&broker, &topic), strategy), 1);
    let running = job.spawn().unwrap();
    assert_eq!(next(&windows, 1), [(0, 4)]);
    running.stop().unwrap();
}
