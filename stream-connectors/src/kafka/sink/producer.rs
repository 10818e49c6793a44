//! Hands messages to the brokers and learns whether they arrived.

use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::Header;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde::{Deserialize, Serialize};
use stream_operators::codec::Bytes;
use stream_operators::{BoxError, StateMismatch};

use crate::kafka::KafkaCluster;
use crate::kafka::cluster::Reports;

/// rdkafka's `poll` always takes its whole time, and its `flush` polls for 100 ms.
const POLL_TIME: Duration = Duration::from_millis(1);
/// The most that Kafka's format adds to a record, and to each of its headers.
const RECORD_OVERHEAD: usize = 36;
const HEADER_OVERHEAD: usize = 10;

const NEVER_ACCEPTED: [RDKafkaErrorCode; 4] = [
    RDKafkaErrorCode::MessageSizeTooLarge,
    RDKafkaErrorCode::MessageBatchTooLarge,
    RDKafkaErrorCode::InvalidTimestamp,
    RDKafkaErrorCode::InvalidRecord,
];

/// A message that is ready to be sent, in the form that checkpoints hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outgoing {
    pub value: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, Option<Bytes>)>,
}

impl Outgoing {
    /// Its size on the wire, at most.
    pub fn size(&self) -> usize {
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, |bytes| bytes.0.len());
        let headers = self.headers.iter().map(|(name, value)| HEADER_OVERHEAD + name.len() + length(value));
        RECORD_OVERHEAD + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

/// A producer for one topic.
pub(super) struct TopicProducer {
    pub client: BaseProducer<Reports>,
    cluster: KafkaCluster,
    topic: String,
}

impl TopicProducer {
    pub fn connect(cluster: &KafkaCluster, topic: &str, transactional_id: Option<&str>) -> Result<Self, BoxError> {
        let timeout = cluster.patience().as_millis().to_string();
        let is_set = |names: &[&str]| names.iter().any(|name| cluster.property(name).is_some());
        // A key goes to the partition that Java's clients would choose.
        let mut defaults = vec![("partitioner", "murmur2_random"), ("queue.buffering.max.kbytes", "65536")];
        if !is_set(&["delivery.timeout.ms", "transaction.timeout.ms"]) {
            defaults.push(("message.timeout.ms", &timeout));
        }
        if !is_set(&["acks", "request.required.acks"]) {
            defaults.push(("enable.idempotence", "true"));
        }
        if cluster.patience() > Duration::from_secs(60) {
            // librdkafka wants it no shorter than a message's timeout.
            defaults.push(("transaction.timeout.ms", &timeout));
        }
        let mut config = cluster.config(&defaults)?;
        if let Some(id) = transactional_id {
            config.set("transactional.id", id);
        }
        Ok(Self { client: cluster.client(&config)?, cluster: cluster.clone(), topic: topic.to_owned() })
    }

    /// Queues a message, and waits while the queue is full.
    pub fn send(&self, message: &Outgoing) -> Result<(), BoxError> {
        fn slice(bytes: &Option<Bytes>) -> Option<&[u8]> {
            bytes.as_ref().map(|bytes| bytes.0.as_slice())
        }
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.topic);
        (record.key, record.payload, record.timestamp) =
            (slice(&message.key), slice(&message.value), message.timestamp);
        for (name, value) in &message.headers {
            let headers = record.headers.take().unwrap_or_default();
            record.headers = Some(headers.insert(Header { key: name, value: slice(value) }));
        }
        loop {
            match self.client.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent))
                    if self.client.in_flight_count() > 0 =>
                {
                    record = unsent;
                    self.check_deliveries(POLL_TIME)?;
                }
                Err((error, _)) => return Err(self.error("write to", &error)),
            }
        }
    }

    /// Waits until the brokers have every message. The wait ends, as each message has a timeout.
    pub fn flush(&self) -> Result<(), BoxError> {
        while self.client.in_flight_count() > 0 {
            self.check_deliveries(POLL_TIME)?;
        }
        self.client.context().clear();
        Ok(())
    }

    /// Fails if a message could not be delivered.
    pub fn check_deliveries(&self, wait: Duration) -> Result<(), BoxError> {
        self.client.poll(wait);
        self.client.context().undelivered().map_or(Ok(()), |error| Err(self.error("write to", &error)))
    }

    pub fn error(&self, task: &str, error: &KafkaError) -> BoxError {
        self.client.poll(POLL_TIME);
        let reason = self.client.context().explain(error);
        let codes = [error.rdkafka_error_code(), self.client.client().fatal_error().map(|(code, _)| code)];
        let fenced = codes.contains(&Some(RDKafkaErrorCode::Fenced));
        let help = if fenced { "; another job or sink has the same `exactly_once` id, and has taken over" } else { "" };
        let error = self.cluster.error(format_args!("cannot {task} the topic {:?}: {reason}{help}", self.topic));
        // Such a message in a checkpoint fails every restart, so `--drop-state` may give it up.
        if codes.iter().flatten().any(|code| NEVER_ACCEPTED.contains(code)) {
            StateMismatch::new(error).into()
        } else {
            error
        }
    }
}
