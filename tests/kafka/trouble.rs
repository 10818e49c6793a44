//! Brokers that are slow, that throttle, that answer with errors or that go away.

use std::sync::mpsc::channel;
use std::thread;

use rdkafka::types::RDKafkaApiKey as Request;
use rdkafka::types::RDKafkaRespErr::*;
use stream_dsl::prelude::*;

use crate::broker::{Broker, unique};
use crate::jobs::{DEADLINE, assert_mentions, eventually, impatient, next, read_all, read_error, tap, writing};

fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, outcome) = channel();
    thread::spawn(move || sender.send(work()));
    outcome.recv_timeout(DEADLINE).expect("the job hangs")
}

#[test]
fn an_exactly_once_job_whose_broker_goes_away_ends_whether_it_is_stopped_or_not() {
    for is_stopped in [false, true] {
        let (broker, folder) = (Broker::mock(), tempfile::tempdir().unwrap());
        let (topic, (sender, input)) = (broker.topic(1), channel_source::<i64>());
        let job = Job::new().add(source(input).sink(kafka_sink(impatient(&broker.address), &topic).exactly_once("id")));
        let running =
            job.parallelism(1).checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(50)).spawn().unwrap();
        sender.send(1).unwrap();
        eventually("the job has written", || broker.read_numbers(&topic) == [1]);
        broker.mock.as_ref().unwrap().broker_down(1).unwrap();
        sender.send(2).unwrap();
        let outcome = within_deadline(move || if is_stopped { running.stop() } else { running.wait() });
        assert_mentions(&outcome.unwrap_err().to_string(), &[&broker.address, &topic]);
    }
}

#[test]
fn a_transaction_waits_for_the_one_before_it() {
    let broker = Broker::mock();
    let (topic, busy) = (broker.topic(1), [RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS; 12]);
    broker.mock.as_ref().unwrap().request_errors(Request::AddOffsetsToTxn, &busy);
    writing([1], kafka_sink(&broker.address, &topic).exactly_once("id")).parallelism(1).execute().unwrap();
    assert_eq!(broker.read_numbers(&topic), [1]);
}

#[test]
fn a_fetch_that_fails_is_tried_again_until_the_timeout() {
    let broker = Broker::mock();
    let (topic, mock) = (broker.topic(1), broker.mock.as_ref().unwrap());
    broker.numbers(&topic, 0, 1..=3);
    let input = |cluster| kafka(cluster, [&topic]).json::<i64>().end_at(KafkaOffset::Latest);
    let passing = [RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT, RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION, RD_KAFKA_RESP_ERR_UNKNOWN];
    mock.request_errors(Request::Fetch, &passing);
    assert_eq!(read_all(input(KafkaCluster::new(&broker.address))), [1, 2, 3]);
    mock.request_errors(Request::Fetch, &[RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION; 100]);
    assert_mentions(&read_error(input(impatient(&broker.address))), &[&topic, "within 2s"]);
}

#[test]
fn the_producer_is_idempotent_unless_acks_rules_that_out() {
    for (acks, is_idempotent) in [("all", true), ("-1", true), ("1", false)] {
        let broker = Broker::mock();
        // Only an idempotent producer asks for an id.
        let refusal = [RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED];
        broker.mock.as_ref().unwrap().request_errors(Request::InitProducerId, &refusal);
        let output = kafka_sink(KafkaCluster::new(&broker.address).set("acks", acks), broker.topic(1));
        assert_eq!(writing([1], output).parallelism(1).execute().is_err(), is_idempotent, "acks={acks}");
    }
}

#[test]
fn the_default_sink_gets_through_to_a_distant_broker() {
    let broker = Broker::mock();
    let (topic, mock) = (broker.topic(2), broker.mock.as_ref().unwrap());
    mock.broker_round_trip_time(1, Millis::new(80).into()).unwrap();
    let job = Job::new().add(source(sequence(0..60_000)).sink(kafka_sink(&broker.address, &topic)));
    within_deadline(move || job.execute()).unwrap();
    assert_eq!(broker.read_numbers(&topic), Vec::from_iter(0..60_000));
}

#[test]
fn the_default_sink_takes_records_while_earlier_ones_are_on_their_way() {
    let broker = Broker::mock();
    let (topic, mock, (sender, input)) = (broker.topic(1), broker.mock.as_ref().unwrap(), channel_source::<i64>());
    let stream = source(input);
    let (seen, records) = tap(stream.clone());
    let job = Job::new().add(stream.sink(kafka_sink(&broker.address, &topic))).add(seen);
    let running = job.parallelism(1).buffer_timeout(Millis::new(0)).spawn().unwrap();
    for number in 0..100 {
        sender.send(number).unwrap();
        assert_eq!(next(&records, 1), [number]);
        mock.broker_down(1).unwrap();
    }
    mock.broker_up(1).unwrap();
    drop(sender);
    running.wait().unwrap();
    assert_eq!(broker.read_numbers(&topic), Vec::from_iter(0..100));
}

#[test]
fn a_throttled_sink_slows_down() {
    let Some(broker) = Broker::real() else { return };
    let (clients, class) = ([unique("once"), unique("default")], "org.apache.kafka.tools.ConfigCommand");
    thread::scope(|scope| {
        for (client, is_exactly_once) in clients.iter().zip([true, false]) {
            let quota = format!("--entity-type clients --entity-name {client} --add-config producer_byte_rate=200000");
            broker.tool(class, &format!("--alter {quota}"));
            // The 4 MB take about 20 s, which is longer than a transaction or a wait for the broker may.
            let cluster = KafkaCluster::new(&broker.address).timeout(Millis::seconds(10)).set("client.id", client);
            let output = kafka_sink(cluster.set("transaction.timeout.ms", "12000"), broker.create(client, 1, &[]));
            let output = output.bytes(|number: &i64| format!("{number:1000}").into_bytes());
            let output = if is_exactly_once { output.exactly_once(client) } else { output };
            scope.spawn(|| writing(0..4000, output).parallelism(1).execute().unwrap());
        }
    });
    clients.iter().for_each(|topic| assert_eq!(broker.read_numbers(topic), Vec::from_iter(0..4000)));
    // A transaction that has grown old leaves its mark among the messages, and that takes an offset.
    assert!(broker.read(&clients[0]).last().map(rdkafka::Message::offset) >= Some(4000), "it was not throttled");
}
