//! What is measured, and the target for each figure.

mod checkpoints;
mod delays;
mod disk;
mod growth;
mod kafka;
mod lake;
mod live;
mod memory;
mod nexmark;
mod postgres;
mod readers;
mod rebuild;
mod released;
mod scaling;
mod stages;
mod throughput;
mod tutorial;
mod windows;

use anyhow::Result;

use crate::Bench;
use crate::programs::Program;

/// How many numbers the numbers job reads.
const NUMBERS: u64 = 50_000_000;

/// The Nexmark queries that keep state.
const STATEFUL_QUERIES: [u8; 6] = [3, 4, 5, 7, 8, 11];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Section {
    /// The tutorial's job over CSV and JSON Lines, beside DuckDB
    Tutorial,
    /// Nexmark's 23 queries, from memory and from a file, beside Flink, and nine of them beside Renoir
    Nexmark,
    /// A rolling word count, beside plain loops, timely, Renoir and Flink
    Words,
    /// A rolling sum over 100,000 keys, beside the same
    Numbers,
    /// Words, numbers and Nexmark, beside the last release
    Released,
    /// Jobs whose state fits in memory, with and without checkpoints, beside the last release
    ReleasedState,
    /// From the start of a process to its first result, beside Flink
    Start,
    /// One record through a keyed job, beside Flink
    Latency,
    /// Nexmark at ten times the events
    Events,
    /// Peak memory at ten times the input, and the time for ten times the files
    Memory,
    /// 10 thousand, 1 million and 10 million keys
    Keys,
    /// 8 workers beside 2
    Workers,
    /// A keyed sum at parallelism 2 to 128
    Parallelism,
    /// A window's sum where one key has half of all records
    HotKey,
    /// Shuffled sessions, long count windows and wide rows, at two sizes each
    Growth,
    /// The cost of a checkpoint each second
    Checkpoints,
    /// Saving and restoring 1 and 10 million keys, and a checkpoint after 1% of them changed
    State,
    /// Each kind of state at ten times a budget of 64 MB, beside Flink with RocksDB
    Disk,
    /// The peak memory of the same with a checkpoint each second
    DiskCheckpoints,
    /// Two processes beside two threads
    Processes,
    /// CSV and JSON Lines, beside plain loops and the last release
    Readers,
    /// Watched and followed files: 10,000 small ones, 1,000 silent ones, and the delay of a line
    Live,
    /// Sliding windows that overlap 2 and 100 times
    Windows,
    /// `summarize` and `lookup` beside the same written by hand, and a pattern beside Flink's
    Stages,
    /// Peak memory of the stages that wait for event time, at ten times the input
    StageMemory,
    /// The tutorial's job over Parquet, beside DuckDB
    Parquet,
    /// The tutorial's job over CSV in MinIO, beside a folder; run it under `.ci/s3`
    S3,
    /// A million rows appended to Postgres, beside `psql`; run it under `.ci/postgres`
    Postgres,
    /// Kafka from topic to topic, exactly once, beside Flink on the same broker
    Kafka,
    /// The default Kafka sink at a round trip of 80 ms, beside a plain producer
    KafkaDistant,
    /// The build after one edit of a 50-stage job, beside Renoir
    Rebuild,
}

impl Section {
    pub fn rounds(self) -> usize {
        match self {
            Self::Disk | Self::DiskCheckpoints => 1,
            Self::Kafka | Self::KafkaDistant => 3,
            _ => 7,
        }
    }

    pub fn programs(self) -> &'static [Program] {
        match self {
            Self::Nexmark | Self::Words | Self::Numbers => &[Program::Ours, Program::Peers, Program::Flink],
            Self::Tutorial => &[Program::Tutorial, Program::DuckDb],
            Self::Disk => &[Program::Spill, Program::Flink],
            Self::DiskCheckpoints => &[Program::Spill],
            Self::Released | Self::ReleasedState => &[Program::Ours, Program::Released],
            Self::Start | Self::Latency | Self::Stages => &[Program::Ours, Program::Flink],
            Self::Memory | Self::StageMemory => &[Program::Footprint],
            Self::Keys => &[Program::Ours, Program::Peers],
            Self::Readers => &[Program::Ours, Program::Peers, Program::Released],
            Self::Parquet => &[Program::Lake, Program::DuckDb],
            Self::S3 => &[Program::Lake],
            Self::Postgres => &[Program::Postgres],
            Self::Kafka => &[Program::Flink],
            Self::KafkaDistant => &[],
            _ => &[Program::Ours],
        }
    }

    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Tutorial => tutorial::run(bench),
            Self::Parallelism => scaling::parallelism(bench),
            Self::HotKey => scaling::hot_key(bench),
            Self::Growth => scaling::growth(bench),
            Self::Nexmark => nexmark::run(bench),
            Self::Words => throughput::words(bench),
            Self::Numbers => throughput::numbers(bench),
            Self::Released => released::run(bench),
            Self::ReleasedState => released::state_that_fits(bench),
            Self::Start => delays::start(bench),
            Self::Latency => delays::latency(bench),
            Self::Events => growth::events(bench),
            Self::Memory => memory::run(bench),
            Self::Keys => growth::keys(bench),
            Self::Workers => growth::workers(bench),
            Self::Checkpoints => checkpoints::cost(bench),
            Self::State => checkpoints::large_state(bench),
            Self::Disk => disk::beside_flink(bench),
            Self::DiskCheckpoints => disk::with_checkpoints(bench),
            Self::Processes => throughput::processes(bench),
            Self::Readers => readers::run(bench),
            Self::Live => live::run(bench),
            Self::Windows => windows::run(bench),
            Self::Stages => stages::run(bench),
            Self::StageMemory => memory::of_stages(bench),
            Self::Parquet => lake::parquet(bench),
            Self::S3 => lake::s3(bench),
            Self::Postgres => postgres::run(bench),
            Self::Kafka => kafka::topic_to_topic(bench),
            Self::KafkaDistant => kafka::distant(bench),
            Self::Rebuild => rebuild::run(bench),
        }
    }
}
