//! The Kafka sink: its options, and how a record becomes a message.

mod exactly_once;
mod holder;
#[cfg(test)]
mod model_tests;
mod producer;
mod transactions;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, slice};

use serde::Serialize;
use stream_operators::codec::Bytes;
use stream_operators::{BoxError, Promise, ResumedFrom, Sink, SinkWriter, Subtask};

use self::exactly_once::{MARKER_RENEWAL, Owner, ParcelWriter};
use self::holder::{Holder, HolderGroup, Label};
use self::producer::{Outgoing, TopicProducer};
use self::transactions::KafkaTransactions;
use super::KafkaCluster;
use super::lookup::Lookup;
use crate::{lock, new_owner};

/// librdkafka's default for `message.max.bytes`.
const MAX_MESSAGE_BYTES: usize = 1_000_000;

/// Writes each record to a Kafka topic as JSON, at least once. It needs the cargo feature `kafka`.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
/// # let mock = rdkafka::mocking::MockCluster::new(1)?;
/// # mock.create_topic("orders", 1, 1)?;
/// # let brokers = mock.bootstrap_servers();
/// let orders = kafka_sink(&brokers, "orders").key(|(user, _): &(char, u32)| user.to_string());
/// stream_job! { source(elements([('a', 1)])) |> sink(orders) }.execute()?;
///
/// let out = Collected::new();
/// let job = stream_job! {
///     source(kafka(&brokers, ["orders"]).end_at(KafkaOffset::Latest))
///         |> map(|message| (message.key.unwrap(), message.value.unwrap()))
///         |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [(b"a".to_vec(), br#"["a",1]"#.to_vec())]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn kafka_sink<T: Serialize>(cluster: impl Into<KafkaCluster>, topic: impl Into<String>) -> KafkaSink<T> {
    KafkaSink {
        cluster: cluster.into(),
        topic: topic.into(),
        value: Arc::new(|record| {
            let mut json = Vec::new();
            crate::json::write_exactly(record, &mut json)?;
            Ok(Some(json))
        }),
        details: Vec::new(),
        id: None,
        max_pending_bytes: 256 << 20,
        resend_if_unsure: false,
        holder: Mutex::default(),
        resumed_job: Mutex::default(),
    }
}

type Value<T> = Arc<dyn Fn(&T) -> Result<Option<Vec<u8>>, BoxError> + Send + Sync>;
/// Adds a key, a timestamp or headers to a message.
type Detail<T> = Arc<dyn Fn(&T, &mut Outgoing) + Send + Sync>;

/// The sink that [`kafka_sink`] makes. Its closures need the type of their argument written out.
#[must_use]
pub struct KafkaSink<T> {
    cluster: KafkaCluster,
    topic: String,
    value: Value<T>,
    details: Vec<Detail<T>>,
    id: Option<String>,
    max_pending_bytes: usize,
    resend_if_unsure: bool,
    /// What `recover` has noted in Kafka. Only the first process has it, and that runs subtask 0.
    holder: Mutex<Option<Holder>>,
    /// The job whose promises are being checked. If they are dropped, it goes on as the same job.
    resumed_job: Mutex<Option<u64>>,
}

impl<T> fmt::Debug for KafkaSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaSink").field("cluster", &self.cluster).field("topic", &self.topic).finish_non_exhaustive()
    }
}

impl<T> KafkaSink<T> {
    /// Writes these bytes as the value, in place of JSON. `None` is a tombstone.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// let orders = kafka_sink(&brokers, "orders").bytes(|id: &u16| id.to_be_bytes().to_vec());
    /// stream_job! { source(elements([258])) |> sink(orders) }.execute()?;
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).end_at(KafkaOffset::Latest))
    ///         |> map(|message| message.value.unwrap())
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [[1, 2]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn bytes<V: Into<Option<Vec<u8>>>>(mut self, value: impl Fn(&T) -> V + Send + Sync + 'static) -> Self {
        self.value = Arc::new(move |record| Ok(value(record).into()));
        self
    }

    /// Gives each message a key, which chooses its partition as in Java's clients. See the example of [`kafka_sink`].
    pub fn key<K: Into<Vec<u8>>>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.detail(move |record, message| message.key = Some(Bytes(key(record).into())))
    }

    /// Gives each message a timestamp, in milliseconds since the epoch. Without it, that is the time of sending.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// let orders = kafka_sink(&brokers, "orders").timestamp(|time: &i64| *time);
    /// stream_job! { source(elements([1_700_000_000_000])) |> sink(orders) }.execute()?;
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).end_at(KafkaOffset::Latest))
    ///         |> map(|message| message.timestamp)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1_700_000_000_000]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn timestamp(self, time: impl Fn(&T) -> i64 + Send + Sync + 'static) -> Self {
        self.detail(move |record, message| message.timestamp = Some(time(record)))
    }

    /// Gives each message headers, in the form that [`KafkaMessage::headers`](super::KafkaMessage::headers) has.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// let orders = kafka_sink(&brokers, "orders").headers(|id: &u8| [("id".to_owned(), Some(vec![*id]))]);
    /// stream_job! { source(elements([7])) |> sink(orders) }.execute()?;
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).end_at(KafkaOffset::Latest))
    ///         |> map(|message| message.headers)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [[("id".to_owned(), Some(vec![7]))]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn headers<H>(self, headers: impl Fn(&T) -> H + Send + Sync + 'static) -> Self
    where
        H: IntoIterator<Item = (String, Option<Vec<u8>>)>,
    {
        self.detail(move |record, message| {
            message.headers.extend(headers(record).into_iter().map(|(name, value)| (name, value.map(Bytes))));
        })
    }

    /// Writes each record exactly once for readers with `read_committed`, when its checkpoint is complete.
    ///
    /// `id` must be this sink's alone in the whole cluster, and a job with checkpoints holds it until it has finished.
    /// Subtask `n` uses `{id}-{n}` as its transactional id and as the name of a consumer group.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::kafka_sink;
    /// use stream_dsl::Sink;
    ///
    /// let totals = kafka_sink::<u64>("kafka-1:9092", "totals")
    ///     .exactly_once("billing-totals")
    ///     .max_pending_bytes(64 << 20)
    ///     .resend_if_unsure();
    /// assert!(totals.withholds_output());
    /// ```
    pub fn exactly_once(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// With `exactly_once`, how much one subtask may hold between checkpoints before the job fails: 256 MiB unless set.
    /// See the example of [`exactly_once`](Self::exactly_once).
    pub fn max_pending_bytes(mut self, bytes: usize) -> Self {
        self.max_pending_bytes = bytes;
        self
    }

    /// With `exactly_once`, lets a job resume after Kafka has forgotten whether the records in the checkpoint were
    /// written, as it does after 7 days by default. They are then written, perhaps for the second time.
    /// See the example of [`exactly_once`](Self::exactly_once).
    pub fn resend_if_unsure(mut self) -> Self {
        self.resend_if_unsure = true;
        self
    }

    fn detail(mut self, detail: impl Fn(&T, &mut Outgoing) + Send + Sync + 'static) -> Self {
        self.details.push(Arc::new(detail));
        self
    }

    fn check(&self) -> Result<(), BoxError> {
        if self.id.as_deref() == Some("") {
            return Err("the id in `exactly_once` is empty; give one that no other sink uses".into());
        }
        let lookup = Lookup::new(&self.cluster, None)?;
        lookup.partitions(slice::from_ref(&self.topic)).map(drop)
    }

    fn holder_group(&self) -> Result<Option<HolderGroup>, BoxError> {
        self.id.as_ref().map(|id| HolderGroup::connect(&self.cluster, &self.topic, id)).transpose()
    }

    /// Refuses promises whose ids another job has, or has had. Returns the job that made them, and those with parcels.
    fn check_holders(&self, promises: &[Promise]) -> Result<(u64, Vec<Promise>), BoxError> {
        let labels = promises.iter().map(Promise::read).collect::<Result<Vec<Label>, _>>()?;
        let job = labels.iter().map(|label| label.job).max().unwrap_or(0);
        *lock(&self.resumed_job) = Some(job);
        self.holder_group()?.map_or(Ok(()), |group| group.check_free_for(job))?;
        let owners = labels.iter().filter_map(|label| label.owner.as_ref());
        for (topic, id) in BTreeSet::from_iter(owners.map(|owner| (&owner.topic, owner.sink_id()))) {
            HolderGroup::connect(&self.cluster, topic, id)?.check_unused_since(job)?;
        }
        let parcels = promises.iter().zip(&labels).filter(|(_, label)| label.owner.is_some());
        Ok((job, parcels.map(|(promise, _)| promise.clone()).collect()))
    }

    fn transactions(&self, owner: &Owner) -> Result<KafkaTransactions, BoxError> {
        KafkaTransactions::connect(&self.cluster, &owner.topic, &owner.transactional_id)
    }
}

impl<T: 'static> Sink<T> for KafkaSink<T> {
    type Writer = KafkaWriter<T>;

    fn name(&self) -> String {
        format!("Kafka {}", self.topic)
    }

    fn withholds_output(&self) -> bool {
        self.id.is_some()
    }

    fn makes_promises(&self) -> bool {
        self.id.is_some()
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.check()?;
        let Some(group) = self.holder_group()? else { return Ok(None) };
        let job = lock(&self.resumed_job).take().unwrap_or_else(new_owner);
        group.check_free_for(job)?;
        Label::without_parcel(job).map(Some)
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        if from != ResumedFrom::Finished {
            self.check()?;
            self.check_holders(promises)?;
            *lock(&self.resumed_job) = None;
        }
        Ok(())
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        self.check()?;
        let (job, parcels) = self.check_holders(promises)?;
        if let Some(group) = self.holder_group()? {
            let holder = Holder { job, may_resume: !promises.iter().any(Promise::is_unsaved) };
            group.set(holder)?;
            *lock(&self.holder) = Some(holder);
        }
        exactly_once::recover(&parcels, self.resend_if_unsure, |owner| self.transactions(owner))?;
        *lock(&self.resumed_job) = None;
        Ok(())
    }

    fn job_finished(&self) -> Result<(), BoxError> {
        let Some(holder) = lock(&self.holder).take().filter(|holder| holder.may_resume) else { return Ok(()) };
        self.holder_group()?.map_or(Ok(()), |group| group.renew(Holder { may_resume: false, ..holder }))
    }

    fn open(&self, subtask: Subtask) -> Result<KafkaWriter<T>, BoxError> {
        let holder = lock(&self.holder).filter(|_| subtask.index() == 0);
        let holding = match holder {
            Some(holder) => self.holder_group()?.map(|group| Holding { group, holder, renew_at: Instant::now() }),
            None => None,
        };
        let delivery = match &self.id {
            None => Delivery::AtLeastOnce(TopicProducer::connect(&self.cluster, &self.topic, None)?),
            Some(id) => {
                let owner = Owner { transactional_id: format!("{id}-{}", subtask.index()), topic: self.topic.clone() };
                let mut writer = ParcelWriter::open(self.transactions(&owner)?, owner, self.max_pending_bytes)?;
                writer.job = holder.map_or(0, |holder| holder.job);
                Delivery::ExactlyOnce(Box::new(writer))
            }
        };
        let max_message_bytes = self.cluster.property("message.max.bytes").and_then(|bytes| bytes.parse().ok());
        Ok(KafkaWriter {
            value: self.value.clone(),
            details: self.details.clone(),
            max_message_bytes: max_message_bytes.unwrap_or(MAX_MESSAGE_BYTES),
            delivery,
            holding,
        })
    }
}

/// The writer of a [`KafkaSink`].
pub struct KafkaWriter<T> {
    value: Value<T>,
    details: Vec<Detail<T>>,
    max_message_bytes: usize,
    delivery: Delivery,
    holding: Option<Holding>,
}

/// Subtask 0 keeps hold of the `exactly_once` id for all, and names the job in every checkpoint.
struct Holding {
    group: HolderGroup,
    holder: Holder,
    renew_at: Instant,
}

enum Delivery {
    AtLeastOnce(TopicProducer),
    ExactlyOnce(Box<ParcelWriter<KafkaTransactions>>),
}

impl<T> KafkaWriter<T> {
    /// Refuses now what Kafka would refuse later: in a checkpoint, such a message would fail every restart.
    fn message(&self, record: &T) -> Result<Outgoing, BoxError> {
        let value = (self.value)(record).map_err(|error| format!("a record cannot be written as JSON: {error}"))?;
        let mut message = Outgoing { value: value.map(Bytes), ..Outgoing::default() };
        self.details.iter().for_each(|detail| detail(record, &mut message));
        // librdkafka would put the time of day in the place of 0.
        if let Some(time @ ..=0) = message.timestamp {
            return Err(format!("a record has the timestamp {time}, and one for Kafka must be above 0").into());
        }
        let (size, limit) = (message.size(), self.max_message_bytes);
        if size > limit {
            return Err(format!("a message of {size} bytes is above the property `message.max.bytes`, {limit}").into());
        }
        Ok(message)
    }
}

impl<T: 'static> SinkWriter<T> for KafkaWriter<T> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        for record in records {
            let message = self.message(&record)?;
            match &mut self.delivery {
                Delivery::AtLeastOnce(producer) => producer.send(&message)?,
                Delivery::ExactlyOnce(writer) => writer.write(message)?,
            }
        }
        match &self.delivery {
            Delivery::AtLeastOnce(producer) => producer.check_deliveries(Duration::ZERO),
            Delivery::ExactlyOnce(_) => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        match &self.delivery {
            Delivery::AtLeastOnce(producer) => producer.flush(),
            Delivery::ExactlyOnce(_) => Ok(()),
        }
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(_) => Ok(None),
            Delivery::ExactlyOnce(writer) => {
                let Some(Holding { group, holder, renew_at }) = &mut self.holding else { return writer.prepare() };
                if Instant::now() >= *renew_at {
                    group.renew(*holder)?;
                    *renew_at = Instant::now() + MARKER_RENEWAL;
                }
                writer.prepare()?.map_or_else(|| Label::without_parcel(holder.job), Ok).map(Some)
            }
        }
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(_) => Ok(()),
            Delivery::ExactlyOnce(_) if promise.read::<Label>()?.owner.is_none() => Ok(()),
            Delivery::ExactlyOnce(writer) => writer.commit(&promise),
        }
    }
}
