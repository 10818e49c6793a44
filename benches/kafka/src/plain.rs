//! What librdkafka does alone.

use std::mem::replace;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_lite::future::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use workloads::Order;

use crate::{PARTITIONS, order};

const DEADLINE: Duration = Duration::from_secs(60);
const POLL_TIME: Duration = Duration::from_millis(1);

fn config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers);
    config
}

pub fn create(brokers: &str, topic: &str) -> Result<()> {
    let admin: AdminClient<DefaultClientContext> = config(brokers).create()?;
    let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(1));
    let created = block_on(admin.create_topics([&new], &AdminOptions::new()))?.remove(0);
    created.map(drop).map_err(|(topic, code)| anyhow!("cannot create {topic}: {code}"))
}

pub fn delete(brokers: &str, topic: &str) -> Result<()> {
    let admin: AdminClient<DefaultClientContext> = config(brokers).create()?;
    let deleted = block_on(admin.delete_topics(&[topic], &AdminOptions::new()))?.remove(0);
    deleted.map(drop).map_err(|(topic, code)| anyhow!("cannot delete {topic}: {code}"))
}

/// Writes the messages that our sink would, on one thread.
pub fn write(brokers: &str, topic: &str, orders: u64, is_idempotent: bool) -> Result<()> {
    let producer: BaseProducer = config(brokers).set("enable.idempotence", is_idempotent.to_string()).create()?;
    let mut json = Vec::new();
    for order in (0..orders).map(order) {
        json.clear();
        serde_json::to_writer(&mut json, &order)?;
        while let Err((error, _)) = producer.send(BaseRecord::to(topic).key(&order.customer).payload(&json)) {
            ensure!(error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull), error);
            producer.poll(POLL_TIME);
        }
        if order.id.is_multiple_of(1000) {
            producer.poll(Duration::ZERO);
        }
    }
    // rdkafka's `flush` would add up to 100 ms.
    while producer.in_flight_count() > 0 {
        producer.poll(POLL_TIME);
    }
    Ok(())
}

/// How many offsets the topic has given out.
pub fn count(brokers: &str, topic: &str) -> Result<u64> {
    let consumer: BaseConsumer = config(brokers).create()?;
    (0..PARTITIONS).map(|partition| Ok(consumer.fetch_watermarks(topic, partition, DEADLINE)?.1 as u64)).sum()
}

pub fn check(brokers: &str, topic: &str, orders: u64) -> Result<()> {
    let mut config = config(brokers);
    config.set("group.id", "check").set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    let consumer: BaseConsumer =
        config.set("isolation.level", "read_committed").set("fetch.queue.backoff.ms", "10").create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&partitions)?;
    let (mut seen, mut missing, mut has_ended) = (vec![false; orders as usize], orders, [false; PARTITIONS as usize]);
    while missing > 0 || has_ended.contains(&false) {
        let message = match consumer.poll(DEADLINE).with_context(|| format!("{topic} lacks {missing} orders"))? {
            Err(KafkaError::PartitionEOF(partition)) => {
                has_ended[partition as usize] = true;
                continue;
            }
            message => message?,
        };
        has_ended[message.partition() as usize] = false;
        let found: Order = serde_json::from_slice(message.payload().unwrap_or_default())?;
        let is_right = serde_json::to_vec(&found)? == serde_json::to_vec(&order(found.id))?;
        ensure!(is_right && message.key() == Some(found.customer.as_bytes()), "{topic} has a changed order: {found:?}");
        ensure!(seen.get_mut(found.id as usize).is_some_and(|seen| !replace(seen, true)), "{topic} repeats {found:?}");
        missing -= 1;
    }
    Ok(())
}
