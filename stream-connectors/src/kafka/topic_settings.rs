//! The settings that the brokers have for a topic.

use std::collections::HashMap;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use stream_operators::BoxError;

use super::KafkaCluster;
use super::client::Client;
use super::reports::Reports;

/// A job can do without the answer.
const ANSWER_TIME: Duration = Duration::from_secs(10);

/// It is empty where the brokers do not tell, as without the right `DescribeConfigs`.
pub(super) struct TopicSettings(HashMap<String, String>);

impl TopicSettings {
    pub fn ask(cluster: &KafkaCluster, topic: &str) -> Result<Self, BoxError> {
        let admin: Client<AdminClient<Reports>> = cluster.client(&cluster.config(&[])?)?;
        let (limit, began) = (ANSWER_TIME.min(cluster.patience()), Instant::now());
        // Left to itself, librdkafka waits for a controller, which not every cluster names.
        let metadata = admin.inner().fetch_metadata(Some(topic), limit).ok();
        let leader = metadata.and_then(|metadata| Some(metadata.topics().first()?.partitions().first()?.leader()));
        let options = AdminOptions::new().request_timeout(Some(limit)).broker_id(leader.filter(|id| *id >= 0));
        let question = ResourceSpecifier::Topic(topic);
        let mut asking = pin!(admin.describe_configs([&question], &options));
        let answer = loop {
            match asking.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(answer) => break answer.unwrap_or_default(),
                Poll::Pending if began.elapsed() > limit => break Vec::new(),
                Poll::Pending => sleep(Duration::from_millis(2)),
            }
        };
        let entries = answer.into_iter().flatten().flat_map(|resource| resource.entries);
        Ok(Self(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect()))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.text(name)?.parse().ok()
    }

    /// Whether old messages are cleaned up in this way, which is `compact` or `delete`.
    pub fn cleans_by(&self, way: &str) -> Option<bool> {
        self.text("cleanup.policy").map(|policy| policy.contains(way))
    }
}
