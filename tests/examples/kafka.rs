//! Always on librdkafka's mock, as the example's topics have fixed names.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::example::{DEADLINE, Example, same_at_1_and_4, sorted};

/// The start of a minute.
const START: i64 = 1_700_000_040_000;

#[test]
fn kafka_totals_adds_up_each_customers_minutes() {
    let totals = same_at_1_and_4(|parallelism| {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("orders", 3, 1).unwrap();
        mock.create_topic("totals", 1, 1).unwrap();
        let brokers = mock.bootstrap_servers();
        write_orders(&brokers);
        Example("kafka_totals").start_at(parallelism, &["--brokers", &brokers, "--once"]).finish();
        sorted(read_totals(&brokers))
    });
    let minutes = |customer: &str| {
        [(0, 3_000), (1, 3_000), (2, 1_500)]
            .map(|(minute, cents)| (customer.to_owned(), START + minute * 60_000, cents))
    };
    assert_eq!(totals, ["ada", "bo"].map(minutes).concat());
}

/// One order of 100 cents each second for two and a half minutes, by two customers in turn.
fn write_orders(brokers: &str) {
    let producer: BaseProducer = ClientConfig::new().set("bootstrap.servers", brokers).create().unwrap();
    for second in 0..150 {
        let customer = if second % 2 == 0 { "ada" } else { "bo" };
        let order = json!({ "customer": customer, "cents": 100 }).to_string();
        let record = BaseRecord::<(), str>::to("orders").payload(order.as_str()).partition(second % 3);
        producer.send(record.timestamp(START + i64::from(second) * 1_000)).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(DEADLINE).unwrap();
}

/// Each total's customer, minute and cents.
fn read_totals(brokers: &str) -> Vec<(String, i64, u64)> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("group.id", "reader").set("enable.auto.commit", "false");
    let consumer: BaseConsumer = config.set("enable.partition.eof", "true").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset("totals", 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let mut totals = Vec::new();
    loop {
        let total: Value = match consumer.poll(DEADLINE).expect("no message and no end") {
            Err(KafkaError::PartitionEOF(_)) => return totals,
            message => serde_json::from_slice(message.unwrap().payload().unwrap()).unwrap(),
        };
        let customer = total["key"].as_str().unwrap().to_owned();
        totals.push((customer, total["start"].as_i64().unwrap(), total["value"].as_u64().unwrap()));
    }
}
