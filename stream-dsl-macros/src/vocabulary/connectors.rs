//! What the macro knows of the sources and sinks that come with the library.

/// A source of the prelude. None of them gives its records a time.
#[derive(Clone, Copy, PartialEq)]
pub struct BuiltInSource {
    pub is_parallel: bool,
}

pub fn built_in_source(function: &str, arguments: usize) -> Option<BuiltInSource> {
    match (function, arguments) {
        ("elements" | "text_lines" | "socket_lines", 1) | ("stdin_lines", 0) => {
            Some(BuiltInSource { is_parallel: false })
        }
        ("sequence" | "text_files" | "csv_files" | "json_lines" | "parquet_files", 1) | ("postgres_changes", 2) => {
            Some(BuiltInSource { is_parallel: true })
        }
        _ => None,
    }
}

/// The methods of the built-in sources.
pub const SOURCE_SETTINGS: &[&str] = &[
    "allow_gaps",
    "columns",
    "day_first",
    "decimal_comma",
    "decimal_point",
    "delimiter",
    "discover_every",
    "encoding",
    "end_at",
    "follow",
    "from_end",
    "max_depth",
    "max_record_size",
    "month_first",
    "null_words",
    "quoting",
    "raw_text",
    "rejects_to",
    "skip_lines",
    "slot",
    "start_at",
    "time_format",
    "time_zone",
    "timeout",
    "watch",
    "with_origin",
];

/// The methods of a file sink's destination.
pub const DESTINATION_SETTINGS: &[&str] =
    &["gzip", "keep_open", "overwrite", "partition_by", "partition_by_time", "roll_at_age", "roll_at_size"];

/// The methods of `postgres_sink` and `http_sink`, which go inside `sink(..)`.
pub const SINK_SETTINGS: &[&str] = &["header", "in_flight", "rejects_to", "retry_for", "timeout", "upsert_on"];
