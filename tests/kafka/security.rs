//! TLS, SCRAM and ACLs.

use std::env;
use std::sync::Once;

use stream_dsl::prelude::*;

use crate::broker::{Broker, folder, unique};
use crate::jobs::{assert_mentions, read_all, read_error, writing};

const PASSWORD: &str = "never-show-this-secret";

/// The rights that the docs list, each for the names that start so.
const RIGHTS: [&str; 2] = [
    "--operation Read --topic read- --topic both- --group allowed- --group no-transactions-",
    "--operation Write --topic write- --topic both- --transactional-id allowed- --transactional-id no-groups-",
];

fn untrusting() -> KafkaCluster {
    let cluster = KafkaCluster::new(env::var("KAFKA_TLS_BROKERS").unwrap()).set("security.protocol", "SASL_SSL");
    cluster.set("sasl.mechanism", "SCRAM-SHA-256").set("sasl.username", "ada").set("sasl.password", PASSWORD)
}

fn as_ada(broker: &Broker) -> KafkaCluster {
    static GRANTED: Once = Once::new();
    GRANTED.call_once(|| {
        for rights in RIGHTS {
            let grant = format!("--add --allow-principal User:ada --resource-pattern-type prefixed {rights}");
            broker.tool("org.apache.kafka.tools.AclCommand", &grant);
        }
    });
    untrusting().set("ssl.ca.location", folder().join("ca.pem").to_str().unwrap())
}

#[test]
fn the_documented_rights_are_enough_over_tls_with_scram() {
    let Some(broker) = Broker::real() else { return };
    let (ada, group) = (as_ada(&broker), unique("allowed"));
    let [from, once, at_least_once] = ["read", "both", "write"].map(|rights| broker.create(&unique(rights), 1, &[]));
    broker.numbers(&from, 0, 1..=3);
    let numbers = read_all(kafka(ada.clone(), [&from]).json::<i64>().group(&group).end_at(KafkaOffset::Latest));
    writing(numbers.clone(), kafka_sink(ada.clone(), &once).exactly_once(unique("allowed"))).execute().unwrap();
    writing(numbers, kafka_sink(ada, &at_least_once)).execute().unwrap();
    assert_eq!([broker.read_numbers(&once), broker.read_numbers(&at_least_once)], [[1, 2, 3]; 2]);
    assert_eq!(broker.group_offsets(&group, &from), [rdkafka::Offset::Offset(3)]);
}

#[test]
fn a_missing_right_is_named() {
    let Some(broker) = Broker::real() else { return };
    let ada = as_ada(&broker);
    let [hidden, readable, writable, both] =
        ["none", "read", "write", "both"].map(|it| broker.create(&unique(it), 1, &[]));
    broker.numbers(&writable, 0, [1]);
    for topic in [&hidden, &writable] {
        assert_mentions(&read_error(kafka(ada.clone(), [topic])), &[topic, "access is refused", "right Read"]);
    }
    let error = |output| writing([1], output).parallelism(1).execute().unwrap_err().to_string();
    assert_mentions(&error(kafka_sink(ada.clone(), &readable)), &[&readable, "right Write on the topic"]);
    let exactly_once = |topic, id| error(kafka_sink(ada.clone(), topic).exactly_once(unique(id)));
    assert_mentions(&exactly_once(&writable, "allowed"), &["right Read on the topic", "`exactly_once` both"]);
    assert_mentions(&exactly_once(&both, "no-groups"), &["no-groups", "right Read on the group"]);
    assert_mentions(&exactly_once(&both, "no-transactions"), &["right Write on the transactional ids"]);
}

#[test]
fn a_wrong_password_and_an_unknown_certificate_are_told_apart() {
    let Some(broker) = Broker::real() else { return };
    let guess = read_error(kafka(as_ada(&broker).set("sasl.password", "a-bad-guess"), ["read-1"]));
    assert_mentions(&guess, &["access is refused", "invalid credentials"]);
    let stranger = read_error(kafka(untrusting().timeout(Millis::seconds(5)), ["read-1"]));
    assert_mentions(&stranger, &["certificate verify failed"]);
    assert!(!guess.contains("a-bad-guess") && !stranger.contains(PASSWORD));
}

#[test]
fn a_record_is_set_aside_exactly_once_though_the_topics_limits_cannot_be_read() {
    const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    let Some(broker) = Broker::real() else { return };
    let topic = broker.create(&unique("both"), 2, &[("max.message.bytes", "2000")]);
    let output = kafka_sink(as_ada(&broker), &topic).exactly_once(unique("allowed")).rejects_to(BAD);
    let output =
        output.bytes(|number: &i64| format!("{number:0$}", if *number == 7 { 5000 } else { 200 }).into_bytes());
    let (checkpoints, rejects) = (tempfile::tempdir().unwrap(), Collected::new());
    let job = stream_job! {
        source(sequence(0..40)) |> sink(output) |> side_output(BAD) |> map(|bad| bad.text.len()) |> collect_into(&rejects)
    };
    job.parallelism(1).checkpoint_dir(checkpoints.path()).execute().unwrap();
    assert_eq!(rejects.take(), [5000]);
    assert_eq!(broker.read_numbers(&topic), Vec::from_iter((0..40).filter(|number| *number != 7)));
}
