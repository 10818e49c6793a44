//! The Kafka sink.

mod attempt;
mod encoding;
mod exactly_once;
mod holder;
mod limits;
mod message;
#[cfg(test)]
mod model_tests;
mod options;
mod pace;
mod producer;
mod transactions;
mod writer;

pub use options::{KafkaSink, kafka_sink};
