//! The Kafka source: its options, and what it does for the job as a whole.

mod consumer;
mod message;
mod options;
mod position;
mod reader;
mod survey;
mod witness;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Duration;

pub use message::KafkaMessage;
pub use options::KafkaOffset;
use stream_operators::source::SplitFacts;
use stream_operators::{BoxError, Millis, OutputTag, Record, Rejected, Source, Split};

use self::consumer::SharedConsumer;
use self::message::Decode;
use self::options::Options;
use self::position::KafkaPosition;
use self::reader::KafkaReader;
use self::survey::Survey;
use super::KafkaCluster;
use super::lookup::Lookup;
use crate::lock;

/// Reads Kafka topics, with their partitions spread over the workers. It needs the cargo feature `kafka`.
///
/// The records are [`KafkaMessage`]s with bytes for a value, until [`json`](KafkaSource::json) says otherwise.
///
/// After a restore, a topic that was added to the list starts at [`start_at`](KafkaSource::start_at). The lag in the
/// job's metrics counts offsets, up to an end that is looked up every 5 s. `idle_after` does not apply to a partition
/// whose backlog is still being fetched.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
/// # let mock = rdkafka::mocking::MockCluster::new(1)?;
/// # mock.create_topic("orders", 1, 1)?;
/// # let brokers = mock.bootstrap_servers();
/// # stream_job! { source(elements([1, 2])) |> sink(kafka_sink(&brokers, "orders")) }.parallelism(1).execute()?;
/// let orders = kafka(&brokers, ["orders"])
///     .json::<u32>()
///     .group("billing")
///     .start_at(KafkaOffset::Committed)
///     .end_at(KafkaOffset::Latest);
/// let out = Collected::new();
/// let job = stream_job! { source(orders) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [1, 2]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn kafka(cluster: impl Into<KafkaCluster>, topics: impl IntoIterator<Item = impl Into<String>>) -> KafkaSource {
    let topics: BTreeSet<String> = topics.into_iter().map(Into::into).collect();
    let options = Options {
        cluster: cluster.into(),
        topics: topics.into_iter().collect(),
        start: KafkaOffset::Earliest,
        end: None,
        discovery_period: Duration::from_secs(30),
        rejects: None,
    };
    KafkaSource::new(options, message::bytes_message)
}

/// The source that [`kafka`] makes.
#[must_use]
pub struct KafkaSource<R = KafkaMessage> {
    options: Options,
    decode: Decode<R>,
    consumers: Mutex<HashMap<ThreadId, Weak<SharedConsumer>>>,
}

impl<R> fmt::Debug for KafkaSource<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { cluster, topics, .. } = &self.options;
        f.debug_struct("KafkaSource").field("cluster", cluster).field("topics", topics).finish_non_exhaustive()
    }
}

impl KafkaSource {
    /// Gives each message's value, read as JSON. A tombstone reads as `null`. See the example of [`kafka`].
    pub fn json<T: Record>(self) -> KafkaSource<T> {
        KafkaSource::new(self.options, message::json_value)
    }

    /// As [`json`](Self::json), but with the key, headers, timestamp and offset around each value.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// # stream_job! { source(elements([7, 8])) |> sink(kafka_sink(&brokers, "orders")) }.parallelism(1).execute()?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).json_messages::<u32>().end_at(KafkaOffset::Latest))
    ///         |> map(|message| (message.offset, message.value))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(0, 7), (1, 8)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn json_messages<T: Record>(self) -> KafkaSource<KafkaMessage<T>> {
        KafkaSource::new(self.options, message::json_message)
    }
}

impl<R> KafkaSource<R> {
    fn new(options: Options, decode: Decode<R>) -> Self {
        Self { options, decode, consumers: Mutex::default() }
    }

    /// Copies the offsets to this consumer group after each checkpoint and at the end of the job.
    ///
    /// The job does not join the group, and a restored job goes by its checkpoint alone. See the example of [`kafka`].
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.options.cluster = self.options.cluster.set("group.id", group);
        self
    }

    /// Where a job without a checkpoint starts: [`KafkaOffset::Earliest`] unless set. See the example of [`kafka`].
    pub fn start_at(mut self, start: KafkaOffset) -> Self {
        self.options.start = start;
        self
    }

    /// Gives the source an end, which makes it fit for batch mode. See the example of [`kafka`].
    pub fn end_at(mut self, end: KafkaOffset) -> Self {
        self.options.end = Some(end);
        self
    }

    /// How often a source without an end looks for new partitions: every 30 seconds unless set, at most every 100 ms.
    ///
    /// It finds one within two periods, and reads it from its beginning.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// # stream_job! { source(elements([7])) |> sink(kafka_sink(&brokers, "orders")) }.parallelism(1).execute()?;
    /// let (sender, orders) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).json::<u32>().discover_every(5s))
    ///         |> for_each(move |order| sender.send(order).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// assert_eq!(orders.recv()?, 7);
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn discover_every(mut self, period: impl Into<Millis>) -> Self {
        self.options.discovery_period = period.into().max(Millis::new(100)).into();
        self
    }

    /// Sends the messages that cannot be read to this side output. Without it, the first one fails the job.
    ///
    /// The reject has the topic, the partition, the offset and the first 1,024 bytes of the value.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// # stream_job! { source(elements([1, -2])) |> sink(kafka_sink(&brokers, "orders")) }.parallelism(1).execute()?;
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(kafka(&brokers, ["orders"]).json::<u32>().end_at(KafkaOffset::Latest).rejects_to(BAD))
    ///         |> side_output(BAD)
    ///         |> map(|bad| bad.text)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ["-2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(mut self, tag: OutputTag<Rejected>) -> Self {
        self.options.rejects = Some(tag);
        self
    }
}

impl<R: Record> Source for KafkaSource<R> {
    type Record = R;
    type Position = KafkaPosition;
    type Reader = KafkaReader<R>;

    fn name(&self) -> String {
        format!("Kafka {}", self.options.topics.join(", "))
    }

    fn is_bounded(&self) -> bool {
        self.options.end.is_some()
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<KafkaPosition>>, BoxError> {
        Survey::take(&self.options)?.fresh()
    }

    fn rediscover_every(&self) -> Option<Duration> {
        self.options.end.is_none().then_some(self.options.discovery_period)
    }

    /// All that a new partition holds came after the job started, so it is read from its beginning.
    fn rediscover(&self, _: usize) -> Result<Vec<Split<KafkaPosition>>, BoxError> {
        // The readers report a cluster that stays out of reach.
        let lookup = Lookup::new(&self.options.cluster, None);
        let partitions = lookup.and_then(|lookup| lookup.partitions(&self.options.topics)).unwrap_or_default();
        let from_zero = |partition| KafkaPosition { partition, next: Some(0), end: None, witness: None }.into_split();
        Ok(partitions.into_iter().map(from_zero).collect())
    }

    fn resume(&self, saved: Vec<Split<KafkaPosition>>, _: usize) -> Result<Vec<Split<KafkaPosition>>, BoxError> {
        survey::resume(&self.options, &saved)
    }

    fn remaining(&self, position: &KafkaPosition) -> Option<u64> {
        position.end.map(|end| position.distance_to(end))
    }

    fn facts(&self, _: &KafkaPosition) -> SplitFacts {
        SplitFacts { phase: 0, ends: self.is_bounded(), shares_connection: true, stripe: None }
    }

    fn open(&self, split: Split<KafkaPosition>, waker: Waker) -> Result<KafkaReader<R>, BoxError> {
        let mut consumers = lock(&self.consumers);
        consumers.retain(|_, consumer| consumer.strong_count() > 0);
        let slot = consumers.entry(thread::current().id()).or_default();
        let consumer =
            slot.upgrade().map_or_else(|| SharedConsumer::connect(&self.options.cluster).map(Arc::new), Ok)?;
        *slot = Arc::downgrade(&consumer);
        drop(consumers);
        KafkaReader::open(consumer, split.position, self.decode, self.options.group().is_some(), waker)
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.options.rejects
    }
}
