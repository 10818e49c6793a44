//! The sink as a user sets it up.

use std::fmt;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use stream_operators::codec::Bytes;
use stream_operators::{OutputTag, Rejected};

use super::encoding::{Encoding, Value};
use super::holder::Handover;
use super::message::{Outgoing, emptied};
use crate::kafka::KafkaCluster;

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
    let value: Value<T> = Arc::new(|record, value| {
        crate::json_text::write_exactly(record, emptied(value))
            .map_err(|error| format!("it cannot be written as JSON: {error}"))
    });
    KafkaSink {
        cluster: cluster.into(),
        topic: topic.into(),
        encoding: Encoding { value, details: Vec::new() },
        id: None,
        max_pending_bytes: 256 << 20,
        resend_if_unsure: false,
        rejects: None,
        handover: Mutex::default(),
    }
}

/// The sink that [`kafka_sink`] makes. Its closures need the type of their argument written out.
#[must_use]
pub struct KafkaSink<T> {
    pub(super) cluster: KafkaCluster,
    pub(super) topic: String,
    pub(super) encoding: Encoding<T>,
    pub(super) id: Option<String>,
    pub(super) max_pending_bytes: usize,
    pub(super) resend_if_unsure: bool,
    pub(super) rejects: Option<OutputTag<Rejected>>,
    pub(super) handover: Mutex<Handover>,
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
        self.encoding.value = Arc::new(move |record, bytes| {
            *bytes = value(record).into().map(Bytes);
            Ok(())
        });
        self
    }

    /// Gives each message a key, which chooses its partition as in Java's clients. See the example of [`kafka_sink`].
    pub fn key<K: Into<Vec<u8>>>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.detail(move |record, message| message.key = Some(Bytes(key(record).into())))
    }

    /// Gives each message a timestamp, in milliseconds since the epoch. Without it, that is the time of sending.
    ///
    /// Retention goes by this time, so Kafka may delete old records as soon as they are written.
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

    /// Gives each message headers, in the form that [`KafkaMessage::headers`](crate::KafkaMessage::headers) has.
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
    /// It asks for an early checkpoint at a 64th of that. See the example of [`exactly_once`](Self::exactly_once).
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

    /// Sends the records that Kafka does not take, as for their size or timestamp, to this side output. Without it, the
    /// first one fails the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_connectors::kafka_sink;
    /// # let mock = rdkafka::mocking::MockCluster::new(1)?;
    /// # mock.create_topic("orders", 1, 1)?;
    /// # let brokers = mock.bootstrap_servers();
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// let orders = kafka_sink(&brokers, "orders").timestamp(|time: &i64| *time).rejects_to(BAD);
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1_700_000_000_000, -1]))
    ///         |> sink(orders)
    ///         |> side_output(BAD)
    ///         |> map(|bad| bad.text)
    ///         |> collect_into(&out)
    /// };
    /// job.execute()?;
    /// assert_eq!(out.take(), ["-1"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(mut self, tag: OutputTag<Rejected>) -> Self {
        self.rejects = Some(tag);
        self
    }

    fn detail(mut self, detail: impl Fn(&T, &mut Outgoing) + Send + Sync + 'static) -> Self {
        self.encoding.details.push(Arc::new(detail));
        self
    }
}
