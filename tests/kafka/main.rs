//! The Kafka source and sink, against the brokers in `KAFKA_BROKERS` or else librdkafka's mock cluster.

mod broker;
mod errors;
mod exactly_once;
mod jobs;
#[path = "../live/running.rs"]
mod running;
#[path = "../runtime/samples.rs"]
mod samples;
mod sink;
mod source;
mod stored_promises;
