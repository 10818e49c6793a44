//! The Kafka source and sink, against the Apache Kafka that `.ci/kafka` starts.
//!
//! librdkafka's mock cluster serves the tests that inject errors, and those that it can where there is no Kafka.

mod broker;
mod errors;
mod exactly_once;
#[cfg(unix)]
mod faults;
mod jobs;
#[cfg(feature = "ui")]
mod lag;
mod lost_messages;
mod recipe;
mod rejects;
#[path = "../live/running.rs"]
mod running;
#[path = "../runtime/samples.rs"]
mod samples;
#[cfg(feature = "kafka-tls")]
mod security;
mod sink;
mod source;
mod stored_promises;
mod trouble;
