//! Reads Parquet. A `plan` matches a file's columns to the record's type, a `decoder` reads those in blocks of rows,
//! and `cell` makes a record of each row.
//!
//! Subtasks share a file as they do a text: each takes every nth block. Row groups would be simpler splits, but
//! records would lose their order, and in a file in time order all groups but the first would wait.

mod cell;
mod chunks;
mod column;
mod decoder;
mod footer;
mod plan;
mod reader;
mod source;

pub use source::{ParquetSource, parquet_files};
