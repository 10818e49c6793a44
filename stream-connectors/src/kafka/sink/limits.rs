//! Finds the messages that Kafka would refuse or change, before they are sent or get into a checkpoint.

use std::time::{SystemTime, UNIX_EPOCH};

use stream_operators::{Millis, log};

use super::message::Outgoing;
use crate::kafka::KafkaCluster;
use crate::kafka::topic_settings::TopicSettings;

/// librdkafka's default for `message.max.bytes`.
const MAX_MESSAGE_BYTES: usize = 1_000_000;
/// What Kafka's format adds to a batch. A topic's limit is for whole batches.
const BATCH_OVERHEAD: usize = 61;

/// A limit that the topic lacks, or that is not known, is `i64::MAX`.
pub(super) struct Limits {
    topic: String,
    max_message_bytes: usize,
    max_batch_bytes: Option<usize>,
    needs_key: bool,
    max_ahead: i64,
    max_behind: i64,
    /// Until it has been warned about.
    retention: i64,
}

impl Limits {
    pub fn new(cluster: &KafkaCluster, topic: &str, settings: &TopicSettings) -> Self {
        let keeps_times = settings.text("message.timestamp.type") == Some("CreateTime");
        let span = |name| settings.number(name).filter(|span| keeps_times && *span >= 0).unwrap_or(i64::MAX);
        let codec = cluster.either_property("compression.type", "compression.codec");
        let max_message_bytes = cluster.property("message.max.bytes").and_then(|bytes| bytes.parse().ok());
        Self {
            topic: topic.to_owned(),
            max_message_bytes: max_message_bytes.unwrap_or(MAX_MESSAGE_BYTES),
            // The topic's limit is for the compressed size, which only the broker gets to see.
            max_batch_bytes: max_batch_bytes(settings).filter(|_| codec.is_none_or(|codec| codec == "none")),
            needs_key: settings.cleans_by("compact") == Some(true),
            max_ahead: span("message.timestamp.after.max.ms"),
            max_behind: span("message.timestamp.before.max.ms"),
            retention: if settings.cleans_by("delete") == Some(true) { span("retention.ms") } else { i64::MAX },
        }
    }

    pub fn check(&mut self, message: &Outgoing) -> Result<(), String> {
        let size = message.size();
        if size > self.max_message_bytes {
            let limit = self.max_message_bytes;
            return Err(format!("a message of {size} bytes is above the property `message.max.bytes`, {limit}"));
        }
        if let Some(limit) = self.max_batch_bytes.filter(|limit| size + BATCH_OVERHEAD > *limit) {
            let size = size + BATCH_OVERHEAD;
            return Err(format!("a message of {size} bytes is above the topic's `max.message.bytes`, {limit}"));
        }
        if self.needs_key && message.key.is_none() {
            return Err("the topic is compacted, so each message needs a key; add `.key(..)` to the sink".to_owned());
        }
        message.timestamp.map_or(Ok(()), |time| self.check_time(time))
    }

    fn check_time(&mut self, time: i64) -> Result<(), String> {
        // librdkafka would put the time of day in the place of 0.
        if time <= 0 {
            return Err(format!("a record has the timestamp {time}, and one for Kafka must be above 0"));
        }
        if let Some((unit, remedy)) = likely_unit(time) {
            return Err(format!(
                "{time} does not look like milliseconds since the epoch; if it is {unit} since the epoch, {remedy} in \
                 the sink's `.timestamp(..)`"
            ));
        }
        let now = Millis::from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()).get();
        let beyond = |span: i64, side: &str, setting: &str| {
            let span = Millis::new(span);
            format!("the timestamp {time} is more than {span} {side} the clock, which is the topic's `{setting}`")
        };
        if time - now > self.max_ahead {
            return Err(beyond(self.max_ahead, "ahead of", "message.timestamp.after.max.ms"));
        }
        if now - time > self.max_behind {
            return Err(beyond(self.max_behind, "behind", "message.timestamp.before.max.ms"));
        }
        if now - time > self.retention {
            let (topic, age) = (&self.topic, beyond(self.retention, "behind", "retention.ms"));
            log::warn(&format!("Kafka may delete records of the topic {topic:?} as soon as they are written: {age}"));
            self.retention = i64::MAX;
        }
        Ok(())
    }
}

pub(super) fn max_batch_bytes(settings: &TopicSettings) -> Option<usize> {
    settings.number("max.message.bytes")?.try_into().ok()
}

/// The unit in which a number with so many digits is a time of our era, as the file sources judge it.
fn likely_unit(time: i64) -> Option<(&'static str, &'static str)> {
    match time.ilog10() + 1 {
        9 | 10 => Some(("seconds", "multiply it by 1000")),
        15 | 16 => Some(("microseconds", "divide it by 1000")),
        18 | 19 => Some(("nanoseconds", "divide it by 1,000,000")),
        _ => None,
    }
}
