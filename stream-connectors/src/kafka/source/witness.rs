//! Tells whether a partition is still the one that a checkpoint was reading.
//!
//! An offset means something else once its topic is made anew, or a new leader has cut off the log's end. Kafka's topic
//! ids and leader epochs would show that, but rdkafka gives neither. So a position keeps the checksum of a message that
//! lies before it, and a restore fetches that message again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset};
use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Millis};

use super::consumer::{connect, is_passing};
use crate::kafka::KafkaCluster;
use crate::kafka::client::ConsumerClient;
use crate::kafka::lookup::{Partition, offset_list};

/// How long a fetch may bring nothing before the leaders are looked up again.
const QUIET_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Witness {
    pub offset: i64,
    checksum: u32,
}

impl Witness {
    pub fn of(message: &impl Message) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&message.timestamp().to_millis().unwrap_or(-1).to_le_bytes());
        hasher.update(message.key().unwrap_or_default());
        hasher.update(message.payload().unwrap_or_default());
        Self { offset: message.offset(), checksum: hasher.finalize() }
    }
}

/// The first message at or after each of these offsets, where there is one.
pub(super) fn fetch(
    cluster: &KafkaCluster,
    offsets: &BTreeMap<Partition, i64>,
) -> Result<BTreeMap<Partition, Witness>, BoxError> {
    let mut found = BTreeMap::new();
    if offsets.is_empty() {
        return Ok(found);
    }
    // Retention may remove a message meanwhile.
    let consumer = connect(cluster, &[("auto.offset.reset", "earliest"), ("fetch.wait.max.ms", "10")])?;
    // The end of a partition is reported without its topic.
    for same_topic in Vec::from_iter(offsets).chunk_by(|(one, _), (other, _)| one.topic == other.topic) {
        found.extend(fetch_from_topic(cluster, &consumer, same_topic)?);
    }
    Ok(found)
}

fn fetch_from_topic(
    cluster: &KafkaCluster,
    consumer: &ConsumerClient,
    offsets: &[(&Partition, &i64)],
) -> Result<Vec<(Partition, Witness)>, BoxError> {
    consumer
        .incremental_assign(&offset_list(offsets.iter().map(|&(partition, at)| (partition, Offset::Offset(*at))))?)?;
    let mut waiting = BTreeMap::from_iter(offsets.iter().map(|&(partition, _)| (partition.index, partition)));
    let (mut found, mut last_answer) = (Vec::new(), Instant::now());
    while let Some(&first) = waiting.values().next() {
        let fail = |reason: String| Err(cluster.error(format_args!("cannot read {first}{reason}")));
        if last_answer.elapsed() > cluster.patience() {
            return fail(format!(" within {}", Millis::from(cluster.patience())));
        }
        let (index, witness) = match consumer.poll(QUIET_TIME) {
            Some(Ok(message)) => (message.partition(), Some(Witness::of(&message))),
            Some(Err(KafkaError::PartitionEOF(index))) => (index, None),
            Some(Err(error)) if is_passing(&error) => continue,
            Some(Err(error)) => return fail(format!(": {}", consumer.context().explain(&error))),
            None => {
                let _ = consumer.fetch_metadata(Some(&first.topic), QUIET_TIME);
                continue;
            }
        };
        if let Some(partition) = waiting.remove(&index) {
            consumer.incremental_unassign(&offset_list([(partition, Offset::Invalid)])?)?;
            found.extend(witness.map(|witness| (partition.clone(), witness)));
            last_answer = Instant::now();
        }
    }
    Ok(found)
}
