//! Kafka's transactions, as far as the exactly-once sink needs them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer, PurgeConfig};
use stream_operators::BoxError;

use super::message::Outgoing;
use super::producer::{TopicProducer, transaction_time};
use crate::kafka::KafkaCluster;
use crate::kafka::lookup::{Lookup, Partition, offset_list};
use crate::kafka::reports::Reports;
use crate::kafka::topic_settings::TopicSettings;

const ABORT_TIME: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// Lets a call that keeps its timeout give its own error.
const GRACE: Duration = Duration::from_secs(1);

/// What a transaction leaves behind to say that it went through.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Marker {
    /// The number of the last message that is dealt with.
    pub number: i64,
    /// The numbers of the latest messages that the brokers refused, and that were set aside.
    pub refused: Vec<i64>,
}

/// One producer with a transactional id, and that id's marker. The tests put a model of Kafka behind it.
pub(super) trait Transactions {
    /// Shuts out every earlier producer with this id, and settles the transaction that it left.
    fn fence(&mut self) -> Result<(), BoxError>;
    /// The marker of the last transaction that went through.
    fn read_marker(&mut self) -> Result<Option<Marker>, BoxError>;
    fn begin(&mut self) -> Result<(), BoxError>;
    fn send(&mut self, message: &Outgoing) -> Result<(), BoxError>;
    /// Whether the transaction has been open so long that it should take no more messages.
    fn is_old(&self) -> bool;
    fn send_marker(&mut self, marker: &Marker) -> Result<(), BoxError>;
    /// After an error, the transaction may or may not have gone through. But a `StateMismatch` from any step says that
    /// the brokers refuse one of its messages, and then it has not.
    fn commit(&mut self) -> Result<(), BoxError>;
    fn abort(&mut self) -> Result<(), BoxError>;
}

/// The marker is an offset of the consumer group that is named as the id is. It needs no topic of its own, and the
/// topic's readers never see it.
pub(super) struct KafkaTransactions {
    producer: TopicProducer,
    group: Lookup,
    marker_partition: Partition,
    /// When the open transaction is old, if one is open.
    old_at: Option<Instant>,
}

impl KafkaTransactions {
    pub fn connect(cluster: &KafkaCluster, topic: &str, settings: &TopicSettings, id: &str) -> Result<Self, BoxError> {
        Ok(Self {
            producer: TopicProducer::connect(cluster, topic, settings, Some(id))?,
            group: Lookup::new(cluster, Some(id))?,
            marker_partition: Partition { topic: topic.to_owned(), index: 0 },
            old_at: None,
        })
    }

    /// Tries again where librdkafka says that it may, as while the transaction before is still being completed.
    fn step(
        &self,
        task: &str,
        step: impl Fn(&BaseProducer<Reports>, Duration) -> KafkaResult<()> + Send + 'static,
    ) -> Result<(), BoxError> {
        let timeout = self.group.cluster.patience();
        let end = Instant::now() + timeout;
        let outcome = self.producer.client.within(timeout + GRACE, move |client| {
            loop {
                match step(client, end.saturating_duration_since(Instant::now())) {
                    Err(KafkaError::Transaction(error))
                        if error.is_retriable() && Instant::now() + 2 * RETRY_PAUSE < end =>
                    {
                        sleep(RETRY_PAUSE);
                    }
                    outcome => return outcome,
                }
            }
        });
        outcome.map_err(|error| self.producer.error(task, &error))
    }
}

impl Transactions for KafkaTransactions {
    fn fence(&mut self) -> Result<(), BoxError> {
        self.step("set up transactions for", |client, timeout| client.init_transactions(timeout))
    }

    fn read_marker(&mut self) -> Result<Option<Marker>, BoxError> {
        let Some((number, note)) = self.group.committed_with_note(&self.marker_partition)? else { return Ok(None) };
        Ok(Some(Marker { number, refused: note.split(',').filter_map(|number| number.parse().ok()).collect() }))
    }

    fn begin(&mut self) -> Result<(), BoxError> {
        // The rest of its time is for the messages that are on their way by then, and for a change of leaders.
        self.old_at = Some(Instant::now() + transaction_time(&self.group.cluster) / 6);
        self.step("begin a transaction on", |client, _| client.begin_transaction())
    }

    fn send(&mut self, message: &Outgoing) -> Result<(), BoxError> {
        self.producer.send(message)
    }

    fn is_old(&self) -> bool {
        self.old_at.is_some_and(|old_at| Instant::now() >= old_at)
    }

    fn send_marker(&mut self, marker: &Marker) -> Result<(), BoxError> {
        let group = self.group.consumer.group_metadata().ok_or("the marker's consumer has no group")?;
        let offsets = offset_list([(&self.marker_partition, Offset::Offset(marker.number))])?;
        if !marker.refused.is_empty() {
            let note = Vec::from_iter(marker.refused.iter().map(i64::to_string)).join(",");
            offsets.elements().iter_mut().for_each(|offset| offset.set_metadata(&note));
        }
        self.step("mark a transaction on", move |client, timeout| {
            client.send_offsets_to_transaction(&offsets, &group, timeout)
        })
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        self.producer.flush()?;
        self.step("commit a transaction on", |client, timeout| client.commit_transaction(timeout))?;
        self.old_at = None;
        self.group.read_reports();
        Ok(())
    }

    fn abort(&mut self) -> Result<(), BoxError> {
        self.producer.client.purge(PurgeConfig::default().queue());
        self.producer.settle(self.group.cluster.patience());
        self.producer.client.context().forget_undelivered();
        self.step("abort a transaction on", |client, timeout| client.abort_transaction(timeout))?;
        self.old_at = None;
        self.producer.flush()
    }
}

impl Drop for KafkaTransactions {
    /// An open transaction holds up the topic's readers. If this fails, the next run or the broker's timeout ends it.
    fn drop(&mut self) {
        if self.old_at.is_some() {
            let _ = self.producer.client.within(ABORT_TIME, |client| {
                client.purge(PurgeConfig::default().queue());
                client.flush(ABORT_TIME).and_then(|()| client.abort_transaction(ABORT_TIME))
            });
        }
    }
}
