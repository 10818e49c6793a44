//! Hands messages to the brokers and learns whether they arrived.

use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Header;
use rdkafka::producer::{BaseRecord, Producer};
use stream_operators::{BoxError, Millis, StateMismatch};

use super::limits::max_batch_bytes;
use super::message::{Outgoing, slice};
use super::pace::Pace;
use crate::kafka::KafkaCluster;
use crate::kafka::client::ProducerClient;
use crate::kafka::topic_settings::TopicSettings;

/// rdkafka's `poll` always takes its whole time, and its `flush` polls for 100 ms.
const POLL_TIME: Duration = Duration::from_millis(1);
const DRAIN_TIME: Duration = Duration::from_millis(100);
/// How long a failed call waits for the report that gives the cause.
const REPORT_TIME: Duration = Duration::from_secs(2);

/// librdkafka's defaults.
const BATCH_BYTES: usize = 1_000_000;
const MESSAGE_TIME: Duration = Duration::from_secs(300);
const TRANSACTION_TIME: Duration = Duration::from_secs(60);
/// The most that brokers allow by default.
const MAX_TRANSACTION_TIME: Duration = Duration::from_secs(900);

const NEVER_ACCEPTED: [Code; 5] = [
    Code::MessageSizeTooLarge,
    Code::MessageBatchTooLarge,
    Code::InvalidTimestamp,
    Code::InvalidRecord,
    Code::InvalidDifferentRecord,
];

/// After this long, the brokers abort a transaction.
pub(super) fn transaction_time(cluster: &KafkaCluster) -> Duration {
    let default = patience(cluster).clamp(TRANSACTION_TIME, MAX_TRANSACTION_TIME);
    duration(cluster.property("transaction.timeout.ms")).unwrap_or(default)
}

/// How long messages may wait with none of them delivered.
fn patience(cluster: &KafkaCluster) -> Duration {
    let chosen = duration(cluster.either_property("message.timeout.ms", "delivery.timeout.ms"));
    cluster.patience().max(chosen.unwrap_or_default())
}

fn duration(millis: Option<&str>) -> Option<Duration> {
    millis?.parse().ok().map(Duration::from_millis)
}

/// The transaction has not gone through, and another may once it is aborted. The one after a refused message fails so,
/// as that has left a gap in the producer's sequence numbers.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Abortable(BoxError);

/// A producer for one topic.
pub(super) struct TopicProducer {
    pub client: ProducerClient,
    cluster: KafkaCluster,
    topic: String,
    pace: Pace,
    patience: Duration,
}

impl TopicProducer {
    pub fn connect(
        cluster: &KafkaCluster,
        topic: &str,
        settings: &TopicSettings,
        transactional_id: Option<&str>,
    ) -> Result<Self, BoxError> {
        let batch_bytes = max_batch_bytes(settings).unwrap_or(BATCH_BYTES).clamp(1, BATCH_BYTES).to_string();
        let message_time = cluster.patience().max(MESSAGE_TIME).as_millis().to_string();
        let transaction_time = transaction_time(cluster).as_millis().to_string();
        let mut defaults = vec![
            // A key goes to the partition that Java's clients would choose.
            ("partitioner", "murmur2_random"),
            ("queue.buffering.max.kbytes", "65536"),
            ("batch.size", &batch_bytes),
            ("delivery.report.only.error", "true"),
        ];
        if cluster.either_property("acks", "request.required.acks").is_none_or(|acks| matches!(acks, "all" | "-1")) {
            defaults.push(("enable.idempotence", "true"));
        }
        match transactional_id {
            Some(id) => defaults.extend([("transactional.id", id), ("transaction.timeout.ms", &transaction_time)]),
            None if cluster.property("delivery.timeout.ms").is_some() => {}
            None => defaults.push(("message.timeout.ms", &message_time)),
        }
        let client = cluster.client(&cluster.config(&defaults)?)?;
        Ok(Self {
            client,
            cluster: cluster.clone(),
            topic: topic.to_owned(),
            pace: Pace::new(),
            patience: patience(cluster),
        })
    }

    /// Queues a message, and waits while the brokers are behind.
    pub fn send(&mut self, message: &Outgoing) -> Result<(), BoxError> {
        while let Err(error) = self.queue(message) {
            if error.rdkafka_error_code() != Some(Code::QueueFull) || self.pace.is_idle() {
                return Err(self.error("write to", &error));
            }
            self.check_deliveries(POLL_TIME)?;
        }
        if self.pace.note_sent(message.size()) {
            self.check_deliveries(Duration::ZERO)?;
            while self.pace.is_too_far_ahead() {
                self.check_deliveries(POLL_TIME)?;
            }
        }
        Ok(())
    }

    fn queue(&self, message: &Outgoing) -> Result<(), KafkaError> {
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.topic);
        (record.key, record.payload, record.timestamp) =
            (slice(&message.key), slice(&message.value), message.timestamp);
        for (name, value) in &message.headers {
            let headers = record.headers.take().unwrap_or_default();
            record.headers = Some(headers.insert(Header { key: name, value: slice(value) }));
        }
        self.client.send(record).map_err(|(error, _)| error)
    }

    /// Whether the brokers had every message at the last check.
    pub fn is_idle(&self) -> bool {
        self.pace.is_idle()
    }

    /// Waits until the brokers have every message.
    pub fn flush(&mut self) -> Result<(), BoxError> {
        while !self.is_idle() {
            self.check_deliveries(POLL_TIME)?;
        }
        self.client.context().clear();
        Ok(())
    }

    /// Fails if a message could not be delivered, or if none has been for too long.
    pub fn check_deliveries(&mut self, wait: Duration) -> Result<(), BoxError> {
        // Log lines that have piled up count as undelivered, so they go before a stall is believed.
        self.client.poll(if self.pace.has_stalled_for(self.patience) { DRAIN_TIME } else { wait });
        if let Some(error) = self.client.context().undelivered() {
            return Err(self.error("write to", &error));
        }
        // A failed message is in this count until its report has been polled.
        self.pace.take_stock(self.client.in_flight_count().try_into().unwrap_or(0));
        if self.pace.has_stalled_for(self.patience) {
            return Err(self.error("write to", &KafkaError::MessageProduction(Code::MessageTimedOut)));
        }
        Ok(())
    }

    /// Waits until each message is delivered or has failed, but for `limit` at most.
    pub fn settle(&self, limit: Duration) {
        let began = Instant::now();
        self.client.poll(POLL_TIME);
        while self.client.in_flight_count() > 0 && began.elapsed() < limit {
            self.client.poll(POLL_TIME);
        }
    }

    /// A transaction that has failed drops its messages, and gives the cause only to the next call about it.
    fn behind(&self, error: KafkaError) -> KafkaError {
        if !matches!(error.rdkafka_error_code(), Some(Code::PurgeQueue | Code::OutOfOrderSequenceNumber)) {
            return error;
        }
        match self.client.within(REPORT_TIME, |client| client.begin_transaction()) {
            Err(KafkaError::Transaction(cause)) if cause.txn_requires_abort() => KafkaError::Transaction(cause),
            _ => error,
        }
    }

    /// It is a [`StateMismatch`] if the brokers will never take one of the messages. In a checkpoint, that one would
    /// fail every restart, so `--drop-state` may give it up.
    pub fn error(&self, task: &str, error: &KafkaError) -> BoxError {
        let is_late = matches!(error.rdkafka_error_code(), Some(Code::MessageTimedOut | Code::OperationTimedOut));
        self.settle(if is_late { Duration::ZERO } else { REPORT_TIME });
        let reports = self.client.context();
        let undelivered = reports.undelivered().map(|error| self.behind(error));
        let is_abortable =
            matches!(undelivered.as_ref().unwrap_or(error), KafkaError::Transaction(it) if it.txn_requires_abort());
        let fatal = self.client.client().fatal_error().map(|(code, _)| code);
        let codes = [fatal, undelivered.as_ref().and_then(KafkaError::rdkafka_error_code), error.rdkafka_error_code()];
        let help = codes.into_iter().flatten().find_map(help_for).unwrap_or_default();
        let time = if is_late { format!(" within {}", Millis::from(self.patience)) } else { String::new() };
        let (topic, reason) = (&self.topic, reports.explain(undelivered.as_ref().unwrap_or(error)));
        let error = self.cluster.error(format_args!("cannot {task} the topic {topic:?}{time}: {reason}{help}"));
        if codes.iter().flatten().any(|code| NEVER_ACCEPTED.contains(code)) {
            return StateMismatch::new(error).into();
        }
        if is_abortable {
            return Abortable(error).into();
        }
        error
    }
}

fn help_for(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => {
            "; another job or sink has the same `exactly_once` id, and has taken over, or the transaction has taken \
             longer than `transaction.timeout.ms`"
        }
        Code::InvalidTransactionTimeout => {
            "; set the property `transaction.timeout.ms`, which follows the cluster's `.timeout(..)`, to no more than \
             the brokers' `transaction.max.timeout.ms`"
        }
        Code::TopicAuthorizationFailed => {
            "; the job needs the right Write on the topic, and with `exactly_once` also Read"
        }
        Code::TransactionalIdAuthorizationFailed => {
            "; the job needs the right Write on the transactional ids that start with its `exactly_once` id"
        }
        Code::GroupAuthorizationFailed => {
            "; the job needs the right Read on the groups that start with its `exactly_once` id"
        }
        code if NEVER_ACCEPTED.contains(&code) => {
            "; raise the topic's limit, or set such records aside with the sink's `.rejects_to(..)`, which without \
             `exactly_once` needs the right DescribeConfigs on the topic"
        }
        _ => return None,
    })
}
