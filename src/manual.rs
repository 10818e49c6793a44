//! Makes doctests of the Rust in the manual. `tests/manual.rs` fails if a page is missing here.
#![cfg(doctest)]

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../CONTRIBUTING.md")]
struct Contributing;

#[doc = include_str!("../docs/checkpoints.md")]
struct Checkpoints;

#[doc = include_str!("../docs/graph.md")]
struct Graph;

#[doc = include_str!("../docs/monitoring.md")]
struct Monitoring;

#[doc = include_str!("../docs/patterns.md")]
struct Patterns;

#[cfg(all(feature = "http", feature = "kafka", feature = "parquet", feature = "postgres"))]
#[doc = include_str!("../docs/recipes.md")]
struct Recipes;

#[doc = include_str!("../docs/running.md")]
struct Running;

#[doc = include_str!("../docs/s3.md")]
struct S3;

#[doc = include_str!("../docs/state.md")]
struct State;

#[doc = include_str!("../docs/summaries.md")]
struct Summaries;

#[doc = include_str!("../docs/testing.md")]
struct Testing;

#[doc = include_str!("../docs/time.md")]
struct Time;

#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../docs/connectors/channel.md")]
struct Channel;

#[doc = include_str!("../docs/connectors/csv.md")]
struct Csv;

#[cfg(feature = "http")]
#[doc = include_str!("../docs/connectors/http.md")]
struct Http;

#[doc = include_str!("../docs/connectors/in-memory.md")]
struct InMemory;

#[cfg(feature = "kafka")]
#[doc = include_str!("../docs/connectors/kafka.md")]
struct Kafka;

#[cfg(feature = "parquet")]
#[doc = include_str!("../docs/connectors/parquet.md")]
struct Parquet;

#[cfg(feature = "postgres")]
#[doc = include_str!("../docs/connectors/postgres.md")]
struct Postgres;

#[doc = include_str!("../docs/connectors/reading-files.md")]
struct ReadingFiles;

#[doc = include_str!("../docs/connectors/socket.md")]
struct Socket;

#[doc = include_str!("../docs/connectors/writing-files.md")]
struct WritingFiles;
