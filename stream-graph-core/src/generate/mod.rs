//! From transformations to a [`StreamGraph`](crate::StreamGraph), step for step as Apache Flink 1.14 does it.

mod checks;
mod edges;
mod generator;
mod inventory;
mod translators;
mod traversal;

pub use traversal::generate;
