//! The sources and sinks of stream-dsl.
//!
//! This crate is a part of `stream-dsl`, which re-exports what users need; the rest may change in any release.

mod channel;
mod collection;
mod column_names;
mod csv;
mod digest;
mod hive;
#[cfg(feature = "http")]
pub mod http;
mod in_process;
mod input;
mod json;
mod json_text;
#[cfg(feature = "kafka")]
mod kafka;
mod opaque_debug;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "s3")]
pub mod s3;
mod sequence;
mod serializing;
pub mod shape;
mod storage;
mod text;
mod timestamp;
mod window_row;

#[cfg(feature = "parquet")]
pub use self::parquet::{ParquetOutput, ParquetSource, parquet_files, write_parquet};
pub use channel::{ChannelSender, ChannelSource, JobEnded, channel_source};
pub use collection::{Elements, elements, text_lines};
pub use csv::{Csv, CsvOutput, IsCsv, csv_files, write_csv};
pub use in_process::{Collected, Discard, collect_into, for_each, try_for_each};
pub use input::{FileSource, Origin, Paths, StdinLines, WithOrigin, stdin_lines, text_files};
pub use input::{SocketLines, socket_lines};
pub use json::{JsonLines, JsonLinesOutput, json_lines, write_json_lines};
#[cfg(feature = "kafka")]
pub use kafka::{KafkaCluster, KafkaMessage, KafkaOffset, KafkaSink, KafkaSource, kafka, kafka_sink};
pub use output::{Destination, FileSink, OneFile, PartFiles, Print, file, part_files, write_text};
pub use sequence::{Integer, Sequence, sequence};
use stream_operators::lock;
pub use text::Text;
pub use timestamp::{InvalidTimestamp, Timestamp};
pub use window_row::WindowRow;

/// A number that tells one job's output from another's. It is never 0, and fits a JSON number of any reader.
fn new_owner() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    (RandomState::new().hash_one(()) >> 11).max(1)
}

/// Writes JSON that reads back as the same value, or fails.
pub fn write_exact_json<T: serde::Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
) -> Result<(), stream_operators::BoxError> {
    Ok(json_text::write_exactly(value, out)?)
}
