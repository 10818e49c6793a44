//! The shape of a job: what is read, what ends in a sink, and what the literal options allow. rustc checks the types.
//!
//! A valid job is never refused. Whatever comes from or goes to code that the macro cannot read is taken on trust,
//! and left to `stream_graph()`.

mod borrowed_text;
mod checker;
mod doubts;
mod durations;
mod graph;
mod keys;
mod options;
mod parameters;
mod scope;
mod stages;
mod stream;
mod whole_job;

pub use self::checker::body;
