//! Apache Kafka, through librdkafka.

mod client;
mod cluster;
mod lookup;
mod reports;
mod sink;
mod source;
mod topic_settings;

pub use cluster::KafkaCluster;
pub use sink::{KafkaSink, kafka_sink};
pub use source::{KafkaMessage, KafkaOffset, KafkaSource, kafka};
