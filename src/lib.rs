//! Stream jobs, written inline and run on all cores, with event time and exactly-once checkpoints.
//!
//! ```
//! use stream_dsl::prelude::*;
//!
//! let job = stream_job! {
//!     source(text_lines("to be or not to be"))
//!         |> flat_map(|line| line.split_whitespace().map(|word| (word.to_lowercase(), 1u64)))
//!         |> key_by(0)
//!         |> sum(1)
//!         |> print()
//! };
//! job.execute()?;
//! # Ok::<(), stream_dsl::JobError>(())
//! ```
//!
//! [`stream_job!`] has the language, [`DataStream`] and [`KeyedStream`] the stages, [`connectors`] the sources and
//! sinks, and [`Job`] the ways to run.

mod flags;
mod flat_rows;
mod job;
mod macros;
mod manual;
mod program;
mod progress;
mod sink_stages;
#[cfg(feature = "ui")]
mod ui;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use flags::Flags;
pub use job::Job;
pub use sink_stages::SinkStages;
pub use stream_connectors::Collected;
pub use stream_graph_core::api::{
    BroadcastInputs, DataStream, Inputs, KeyedBroadcastInputs, KeyedBy, KeyedInputs, KeyedStream, LoopHead, StreamSink,
    WindowedStream, source,
};
pub use stream_graph_core::{
    Chain, CheckpointSettings, GraphError, GraphErrorKind, JobGraph, JobSettings, Mode, NodeId, NodeKind, Partitioning,
    PlanFormat, Resources, RestartPolicy, SlotSharingGroup, Stage, StreamEdge, StreamGraph, StreamNode,
    UnknownPlanFormat,
};
#[cfg(feature = "async")]
pub use stream_operators::async_map::{AsyncOptions, in_flight};
pub use stream_operators::context::ProcessContext;
pub use stream_operators::emitter::Emitter;
pub use stream_operators::keyed::{KeyedContext, KeyedProcess};
pub use stream_operators::record::Either;
pub use stream_operators::reducers::Summable;
pub use stream_operators::time::{EventTime, InvalidDuration, WatermarkStrategy, bounded};
pub use stream_operators::{
    BoxError, Key, Millis, OutputClosed, OutputTag, Promise, ReadStatus, Record, Rejected, ResumedFrom, Sink,
    SinkWriter, Source, SourceExt, SourceOutput, Split, SplitReader, StateMismatch, Subtask,
};
pub use stream_runtime::{
    CheckpointReport, Cluster, JobError, JobHandle, JobOutcome, JobReport, Metrics, Readings, StageMetrics,
};

/// The sources and sinks that come with the library.
///
/// The stage `write_csv(to)` is short for `sink(write_csv(to))`, and so for its relatives. Write it out to give the
/// format an option, or to hold the sink as a value.
pub mod connectors {
    #[cfg(feature = "http")]
    pub use stream_connectors::http::{HttpSink, http_sink};
    pub use stream_connectors::{
        ChannelSender, ChannelSource, Csv, CsvOutput, Destination, Elements, FileSink, FileSource, Integer,
        InvalidTimestamp, IsCsv, JobEnded, JsonLines, JsonLinesOutput, OneFile, Origin, PartFiles, Paths, Sequence,
        SocketLines, StdinLines, Text, Timestamp, WithOrigin, channel_source, csv_files, elements, file, json_lines,
        part_files, sequence, socket_lines, stdin_lines, text_files, text_lines, write_csv, write_json_lines,
        write_text,
    };
    #[cfg(feature = "kafka")]
    pub use stream_connectors::{KafkaCluster, KafkaMessage, KafkaOffset, KafkaSink, KafkaSource, kafka, kafka_sink};
    #[cfg(feature = "parquet")]
    pub use stream_connectors::{ParquetOutput, ParquetSource, parquet_files, write_parquet};
    pub use stream_operators::source::Then;
    #[cfg(feature = "postgres")]
    pub use stream_postgres::{Change, ChangeKind, PostgresChanges, PostgresSink, postgres_changes, postgres_sink};
}

/// What `summarize` computes.
pub mod measures {
    pub use stream_operators::measures::{
        ApproxDistinct, CountDistinct, Earliest, Flatten, Greatest, Latest, Least, Mean, Measurable, Measure, Measures,
        Pick, Quantile, Sum, Summarizer, Summary,
    };
}

/// Patterns, and the types that work out those of their matches.
pub mod patterns {
    pub use stream_graph_core::api::{PatternStream, TimedPattern, Times};
    pub use stream_operators::pattern::{Many, Maybe, Member, Members, Nothing, One, StepKind};
}

/// Windows, and the triggers, evictors and aggregates that shape them.
pub mod windows {
    pub use stream_connectors::WindowRow;
    pub use stream_graph_core::api::{ByCount, ByTime, Nested, RowStyle, WindowKind};
    pub use stream_operators::measures::{Emptiness, Filled, Unfilled};
    pub use stream_operators::window::{
        Aggregate, EndOfWindow, EveryRecords, Evictor, Firing, KeepLast, KeepRecent, MovedBy, Purging, Trigger,
        TriggerAction, TriggerContext, Window, WindowContext, WindowSpec, Windowed, end_of_window, every_records,
        global, keep_last, keep_recent, moved_by, purging, session, sliding, tumbling,
    };

    pub use crate::flat_rows::{Flat, FlatRows};
}

/// Tests a piece of a job without threads or sleeps.
pub mod testing {
    pub use stream_runtime::{Harness, TestInput, TestOutput};
}

/// What most jobs need. Names that programs tend to have themselves, such as `Source` and `Record`, stay out.
pub mod prelude {
    #[cfg(feature = "http")]
    pub use crate::connectors::http_sink;
    #[cfg(feature = "parquet")]
    pub use crate::connectors::parquet_files;
    #[cfg(feature = "kafka")]
    pub use crate::connectors::{KafkaCluster, KafkaOffset, kafka, kafka_sink};
    pub use crate::connectors::{
        Timestamp, channel_source, csv_files, elements, file, json_lines, part_files, sequence, socket_lines,
        stdin_lines, text_files, text_lines,
    };
    #[cfg(feature = "postgres")]
    pub use crate::connectors::{postgres_changes, postgres_sink};
    #[cfg(feature = "async")]
    pub use crate::in_flight;
    pub use crate::windows::{
        FlatRows as _, Windowed, end_of_window, every_records, global, keep_last, keep_recent, moved_by, purging,
        session, sliding, tumbling,
    };
    pub use crate::{
        BoxError, Collected, DataStream, Either, Job, KeyedStream, Millis, Mode, OutputTag, Rejected, SinkStages,
        SourceExt as _, StreamSink, bounded, source, stream, stream_job,
    };
}
