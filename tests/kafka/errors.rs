use std::net::TcpListener;

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use stream_dsl::PlanFormat;
use stream_dsl::prelude::*;

use crate::broker::{Broker, unique};
use crate::jobs::{assert_mentions, eventually, impatient, next, read_all, read_error, tapped, writing};

fn write_error(cluster: KafkaCluster, topic: &str) -> String {
    writing([1], kafka_sink(cluster, topic)).execute().unwrap_err().to_string()
}

#[test]
fn a_broker_that_refuses_or_never_answers_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    assert_mentions(&read_error(kafka(impatient(&closed), ["in"])), &[&closed, "within 2s", "Connection refused"]);
    let silent = silent.local_addr().unwrap().to_string();
    assert_mentions(&write_error(impatient(&silent), "out"), &[&silent, "\"out\"", "within 2s"]);
}

#[test]
fn a_missing_topic_is_named_and_not_created() {
    let (broker, topic) = (Broker::new(), unique("missing"));
    assert_mentions(&write_error(impatient(&broker.address), &topic), &[&topic, "no such topic"]);
    assert_mentions(&read_error(kafka(impatient(&broker.address), [&topic])), &[&topic, "no such topic"]);
}

#[test]
fn a_broker_that_goes_away_fails_a_running_source() {
    let broker = Broker::mock();
    let topic = broker.topic(1);
    broker.numbers(&topic, 0, [1]);
    let (job, records) = tapped(source(kafka(impatient(&broker.address), [&topic])), 1);
    let running = job.spawn().unwrap();
    next(&records, 1);
    broker.mock.as_ref().unwrap().broker_down(1).unwrap();
    assert_mentions(&running.wait().unwrap_err().to_string(), &[&broker.address, "within 2s"]);
}

#[test]
fn a_broker_that_comes_back_in_time_costs_no_record() {
    let broker = Broker::mock();
    let (topic, mock) = (broker.topic(1), broker.mock.as_ref().unwrap());
    broker.numbers(&topic, 0, [1]);
    let (job, records) = tapped(source(kafka(&broker.address, [&topic]).json::<i64>()), 1);
    let running = job.spawn().unwrap();
    assert_eq!(next(&records, 1), [1]);
    mock.broker_down(1).and_then(|()| mock.broker_up(1)).unwrap();
    broker.numbers(&topic, 0, [2]);
    assert_eq!(next(&records, 1), [2]);
    running.stop().unwrap();
}

#[test]
fn a_broker_that_goes_away_fails_a_running_sink() {
    let broker = Broker::mock();
    let (topic, (sender, input)) = (broker.topic(1), channel_source::<i64>());
    let job = Job::new().add(source(input).sink(kafka_sink(impatient(&broker.address), &topic)));
    let running = job.spawn().unwrap();
    sender.send(1).unwrap();
    eventually("the job has written", || broker.read_numbers(&topic) == [1]);
    broker.mock.as_ref().unwrap().broker_down(1).unwrap();
    sender.send(2).unwrap();
    assert_mentions(&running.wait().unwrap_err().to_string(), &[&broker.address, &topic, "timed out"]);
}

#[test]
fn a_write_that_the_broker_refuses_fails_the_job() {
    let broker = Broker::mock();
    let topic = broker.topic(1);
    let refusal = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED];
    broker.mock.as_ref().unwrap().request_errors(RDKafkaApiKey::Produce, &refusal);
    assert_mentions(&write_error(KafkaCluster::new(&broker.address), &topic), &[&topic, "authorization failed"]);
}

#[test]
fn an_offset_that_is_gone_is_an_error_unless_the_user_chooses_a_reset() {
    let broker = Broker::mock();
    let (topic, group) = (broker.topic(1), unique("group"));
    // The mock keeps the last 5 MB of a partition.
    let value = format!("\"{}\"", "x".repeat(900_000));
    broker.produce((0..8).map(|_| crate::broker::record(&topic, &value)));
    broker.set_group_offset(&group, &topic, 1);
    let input =
        |cluster| kafka(cluster, [&topic]).group(&group).start_at(KafkaOffset::Committed).end_at(KafkaOffset::Latest);
    let cluster = KafkaCluster::new(&broker.address);
    assert_mentions(&read_error(input(cluster.clone())), &["no longer has offset 1", "auto.offset.reset"]);
    assert_eq!(read_all(input(cluster.set("auto.offset.reset", "earliest"))).last().unwrap().offset, 7);
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let broker = Broker::mock();
    let cluster = || KafkaCluster::new(&broker.address);
    assert_mentions(&read_error(kafka(" ", ["in"])), &["brokers is empty"]);
    assert_mentions(&read_error(kafka(cluster(), [""; 0])), &["topics is empty"]);
    assert_mentions(&read_error(kafka(cluster(), ["a,b\0"])), &["cannot be a Kafka topic"]);
    assert_mentions(&read_error(kafka(cluster(), ["in"]).start_at(KafkaOffset::Committed)), &[".group("]);
    assert_mentions(&read_error(kafka(cluster().set("fetch.sped", "1"), ["in"])), &["fetch.sped", "No such"]);
    assert_mentions(&read_error(kafka(cluster().set("enable.auto.commit", "true"), ["in"])), &["enable.auto.commit"]);
    assert_mentions(&write_error(cluster().set("transactional.id", "a"), "out"), &["exactly_once"]);
}

#[test]
fn a_login_mechanism_that_is_not_built_in_is_refused_by_name() {
    let broker = Broker::mock();
    for (property, mechanism) in [("sasl.mechanism", "OAUTHBEARER"), ("sasl.mechanisms", "GSSAPI")] {
        let login = impatient(&broker.address).set("security.protocol", "SASL_PLAINTEXT").set(property, mechanism);
        assert_mentions(&read_error(kafka(login.clone(), ["in"])), &[mechanism, "is not supported", "SCRAM"]);
        assert_mentions(&write_error(login, "out"), &[mechanism, "is not supported"]);
    }
}

#[test]
fn a_secret_is_in_no_plan_error_or_debug_text() {
    const SECRET: &str = "correct-horse";
    let broker = Broker::mock();
    let login = impatient(&broker.address).set("security.protocol", "SASL_PLAINTEXT").set("sasl.mechanism", "PLAIN");
    let login = login.set("sasl.username", "ada").set("sasl.password", SECRET);
    let job = Job::new().add(source(kafka(login.clone(), ["in"])).sink(kafka_sink(login.clone(), "out")));
    let plan = job.stream_graph().unwrap().plan(PlanFormat::Json);
    assert_mentions(&plan, &["Kafka in", "Kafka out"]);
    let texts = [
        plan,
        format!("{login:?}"),
        format!("{:?}", job.execute().unwrap_err()),
        // rdkafka puts the value of a misspelt property into its error, and librdkafka quotes a bad choice.
        read_error(kafka(login.clone().set("sasl.pasword", SECRET), ["in"])),
        read_error(kafka(login.set("security.protocol", SECRET), ["in"])),
    ];
    texts.iter().for_each(|text| assert!(!text.contains(SECRET), "{text}"));
}

#[cfg(not(feature = "kafka-tls"))]
#[test]
fn tls_without_its_feature_names_the_feature() {
    let broker = Broker::mock();
    let cluster = KafkaCluster::new(&broker.address).set("security.protocol", "SASL_SSL");
    assert_mentions(&read_error(kafka(cluster, ["in"])), &["kafka-tls"]);
}
