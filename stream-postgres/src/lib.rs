//! The PostgreSQL source and sink of stream-dsl.
//!
//! This crate is a part of `stream-dsl`, which re-exports what users need; the rest may change in any release.
#![cfg(feature = "postgres")]

mod changes;
mod client;
mod sink;
mod table;

pub use changes::{Change, ChangeKind, PostgresChanges, postgres_changes};
pub use sink::{PostgresSink, postgres_sink};
