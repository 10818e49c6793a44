//! Questions to the brokers, asked again until they are answered or the time is up.

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Millis};

use super::KafkaCluster;
use super::client::ConsumerClient;

/// A topic that was made a moment ago may not be known to every broker yet.
const NEW_TOPIC_DELAY: Duration = Duration::from_secs(2);
const SHORT_TRY: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// librdkafka would stay with a frozen coordinator for 10 minutes.
pub(super) const COORDINATOR_QUERY: (&str, &str) = ("coordinator.query.interval.ms", "3000");

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Partition {
    pub topic: String,
    pub index: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {} partition {}", self.topic, self.index)
    }
}

/// The list that librdkafka's calls take.
pub(super) fn offset_list<'a>(
    offsets: impl IntoIterator<Item = (&'a Partition, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(&partition.topic, partition.index).set_offset(offset)?;
    }
    Ok(list)
}

/// Asks through a consumer.
pub(super) struct Lookup {
    pub cluster: KafkaCluster,
    pub consumer: ConsumerClient,
    /// A running job sits out a missing topic or a refused login, which a restarting broker can cause.
    pub job_is_running: bool,
}

impl Lookup {
    /// Connects. `group` is the one whose offsets [`committed`](Self::committed) gives.
    pub fn new(cluster: &KafkaCluster, group: Option<&str>) -> Result<Self, BoxError> {
        let mut config = cluster.config(&[COORDINATOR_QUERY])?;
        match group {
            // With `read_committed`, the answer waits for offsets that are in an open transaction.
            Some(group) => config.set("group.id", group).set("isolation.level", "read_committed"),
            None => config.remove("group.id"),
        };
        let consumer = cluster.client(config.set("enable.auto.commit", "false"))?;
        let cluster = group.into_iter().fold(cluster.clone(), |cluster, group| cluster.set("group.id", group));
        Ok(Self { cluster, consumer, job_is_running: false })
    }

    /// Every partition of `topics`. A missing topic is an error.
    pub fn partitions(&self, topics: &[String]) -> Result<Vec<Partition>, BoxError> {
        let mut partitions = Vec::new();
        for topic in topics {
            check_topic_name(topic)?;
            let count = self.ask(&format!("look up the topic {topic:?}"), |timeout| {
                let metadata = self.consumer.fetch_metadata(Some(topic), timeout)?;
                match metadata.topics().first().map(|found| (found.error(), found.partitions().len())) {
                    Some((Some(error), _)) => Err(KafkaError::MetadataFetch(error.into())),
                    Some((None, count @ 1..)) => Ok(count),
                    _ => Err(KafkaError::MetadataFetch(Code::UnknownTopicOrPartition)),
                }
            })?;
            partitions.extend((0..).take(count).map(|index| Partition { topic: topic.clone(), index }));
        }
        Ok(partitions)
    }

    /// For each partition, the oldest offset that it still has.
    pub fn starts(&self, partitions: &[Partition]) -> Result<Vec<i64>, BoxError> {
        self.edges(partitions, Offset::Beginning)
    }

    /// For each partition, the offset after its last readable message. Only its leader can say.
    pub fn ends(&self, partitions: &[Partition]) -> Result<Vec<i64>, BoxError> {
        self.edges(partitions, Offset::End)
    }

    fn edges(&self, partitions: &[Partition], edge: Offset) -> Result<Vec<i64>, BoxError> {
        let known = |(offset, partition): (Option<i64>, _)| {
            offset.ok_or_else(|| self.cluster.error(format_args!("the broker did not give the offsets of {partition}")))
        };
        self.offsets_for(partitions, edge)?.into_iter().zip(partitions).map(known).collect()
    }

    /// For each partition, the offset of its first message with a timestamp of `time` or later, if there is one.
    pub fn first_at(&self, partitions: &[Partition], time: i64) -> Result<Vec<Option<i64>>, BoxError> {
        // Negative times are the protocol's codes for other questions.
        self.offsets_for(partitions, Offset::Offset(time.max(0)))
    }

    /// For each partition, the group's offset, if it has one.
    pub fn committed(&self, partitions: &[Partition]) -> Result<Vec<Option<i64>>, BoxError> {
        Ok(offsets_in(&self.group_offsets(partitions)?)?)
    }

    /// The group's offset, with the text that was committed beside it.
    pub fn committed_with_note(&self, partition: &Partition) -> Result<Option<(i64, String)>, BoxError> {
        let answer = self.group_offsets(std::slice::from_ref(partition))?;
        let note = answer.elements().first().map(|element| element.metadata().to_owned());
        Ok(offsets_in(&answer)?.pop().flatten().zip(note))
    }

    fn group_offsets(&self, partitions: &[Partition]) -> Result<TopicPartitionList, BoxError> {
        self.ask(&format!("read the offsets of the group {:?}", self.group()), |timeout| {
            let question = offset_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?;
            match self.consumer.committed_offsets(question.clone(), timeout) {
                // Some brokers answer so for a group that has never committed.
                Err(KafkaError::MetadataFetch(Code::GroupIdNotFound)) => Ok(question),
                answer => answer.and_then(|answer| offsets_in(&answer).map(|_| answer)),
            }
        })
    }

    /// Sets the group's offset.
    pub fn commit(&self, partition: &Partition, offset: i64) -> Result<(), BoxError> {
        self.ask(&format!("set the offset of the group {:?}", self.group()), |_| {
            self.commit_once(offset_list([(partition, Offset::Offset(offset))])?)
        })
    }

    pub fn commit_once(&self, offsets: TopicPartitionList) -> KafkaResult<()> {
        self.consumer.within(self.cluster.patience(), move |consumer| consumer.commit(&offsets, CommitMode::Sync))
    }

    pub fn group(&self) -> &str {
        self.cluster.property("group.id").unwrap_or_default()
    }

    fn offsets_for(&self, partitions: &[Partition], time: Offset) -> Result<Vec<Option<i64>>, BoxError> {
        self.ask("get offsets from the partitions' leaders", |timeout| {
            let question = offset_list(partitions.iter().map(|partition| (partition, time)))?;
            let answer = self.consumer.offsets_for_times(question, timeout);
            if answer.is_err() {
                // librdkafka would ask the same leader again, though a frozen one is replaced within seconds.
                for same_topic in partitions.chunk_by(|one, other| one.topic == other.topic) {
                    self.consumer.fetch_metadata(Some(&same_topic[0].topic), timeout.min(SHORT_TRY))?;
                }
            }
            offsets_in(&answer?)
        })
    }

    /// Takes in what the client has reported in the background.
    pub fn read_reports(&self) {
        // A log line also gives `None`, so only a poll that waits is sure to empty the queue.
        while self.consumer.poll(Duration::from_millis(1)).is_some() {}
    }

    fn ask<T>(&self, task: &str, question: impl Fn(Duration) -> KafkaResult<T>) -> Result<T, BoxError> {
        let (start, timeout, reports) = (Instant::now(), self.cluster.patience(), self.consumer.context());
        loop {
            // Short tries at first, so that a refused login is noticed early.
            let waited = start.elapsed();
            let error = match question(waited.max(SHORT_TRY).min(timeout.saturating_sub(waited))) {
                Ok(answer) => {
                    reports.clear();
                    return Ok(answer);
                }
                Err(error) => error,
            };
            self.read_reports();
            let code = reports.refusal().or(error.rdkafka_error_code());
            let missing = matches!(code, Some(Code::UnknownTopicOrPartition | Code::UnknownTopic));
            let refused = matches!(
                code,
                Some(Code::Authentication | Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed)
            );
            let hopeless = !self.job_is_running && (refused || (missing && start.elapsed() >= NEW_TOPIC_DELAY));
            if !hopeless && start.elapsed() + 2 * RETRY_PAUSE < timeout {
                sleep(RETRY_PAUSE);
                continue;
            }
            return Err(self.cluster.error(match (missing, refused) {
                (true, _) => format!("cannot {task}: there is no such topic; create it first"),
                (_, true) => {
                    format!("cannot {task}: access is refused: {}{}", reports.explain(&error), needed_right(code))
                }
                _ => format!("cannot {task} within {}: {}", Millis::from(timeout), reports.explain(&error)),
            }));
        }
    }
}

fn needed_right(code: Option<Code>) -> &'static str {
    match code {
        Some(Code::TopicAuthorizationFailed) => {
            "; a source needs the right Read on the topic, a sink Write, and one with `exactly_once` both"
        }
        Some(Code::GroupAuthorizationFailed) => "; the job needs the right Read on the group",
        _ => "",
    }
}

fn offsets_in(answer: &TopicPartitionList) -> KafkaResult<Vec<Option<i64>>> {
    let elements = answer.elements();
    let offsets = elements.iter().map(|element| {
        element.error()?;
        Ok(element.offset().to_raw().filter(|offset| *offset >= 0))
    });
    offsets.collect()
}

fn check_topic_name(topic: &str) -> Result<(), BoxError> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=249).contains(&topic.len()) && topic.bytes().all(allowed) {
        return Ok(());
    }
    Err(format!("{topic:?} cannot be a Kafka topic: a name has 1 to 249 ASCII letters, digits, `.`, `_` or `-`").into())
}
