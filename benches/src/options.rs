//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum};
use workloads::spill::Kind;

use crate::sections::Section;

const QUERIES: [&str; 23] = [
    "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15", "16", "17", "18", "19", "20",
    "21", "22",
];

/// Times stream-dsl beside plain loops, hand-written timely, Renoir, Flink, DuckDB and its own last release.
///
/// It fails if contestants disagree on a result. A missed target is only reported.
#[derive(Parser)]
pub struct Options {
    /// What to run [default: all]
    pub sections: Vec<Section>,
    /// Check that everything runs and agrees, on small inputs and without optimization; the times mean nothing
    #[arg(long)]
    pub quick: bool,
    /// How often each contestant runs [default: 1 for the disk sections, else 7]
    #[arg(long, value_name = "N", default_value_if("quick", "true", "1"))]
    pub rounds: Option<NonZeroUsize>,
    /// The allocator of every contestant in Rust
    #[arg(long, value_enum, default_value = "mimalloc")]
    pub allocator: Allocator,
    /// The type of a word in every contestant in Rust
    #[arg(long, value_enum, default_value = "compact")]
    pub strings: Strings,
    /// Build all our jobs with the feature `disk-state`, and not only those that need it
    #[arg(long)]
    pub disk_state: bool,
    /// A UTF-8 file to count words in [default: 100 MB of generated English]
    #[arg(long, value_name = "FILE")]
    pub text: Option<PathBuf>,
    /// Keep the generated text, orders and events in this folder, and use those that are there
    #[arg(long, value_name = "DIR")]
    pub inputs: Option<PathBuf>,
    /// Leave Flink out, as happens where there is no Java
    #[arg(long)]
    pub no_flink: bool,
    /// How many Nexmark events there are; 10 million need about 21 GB of memory
    #[arg(long, value_name = "N", default_value = "10000000", default_value_if("quick", "true", "20000"))]
    pub events: NonZeroUsize,
    /// Which Nexmark queries to run
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_values = QUERIES)]
    #[arg(value_parser = PossibleValuesParser::new(QUERIES).try_map(|number| number.parse::<u8>()))]
    pub queries: Vec<u8>,
    /// In the section `nexmark`, run queries 0, 1, 4, 5, 7 and 8 as its SQL has them, not Apache Beam. Renoir lacks those
    #[arg(long)]
    pub sql: bool,
    /// Where Nexmark's events come from
    #[arg(long, value_name = "WAY,WAY", value_delimiter = ',', default_values = ["memory", "file"])]
    pub ways: Vec<Way>,
    /// Which kinds of state the disk sections run [default: all]
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',')]
    pub kinds: Vec<Kind>,
    /// Where to write the chart of Nexmark [default: nexmark.svg in cargo's target folder]
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Allocator {
    Mimalloc,
    System,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Strings {
    /// `compact_str`, which keeps up to 24 bytes in place
    Compact,
    /// `String`
    Std,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Way {
    /// Loaded before the clock starts, which times the engine alone
    Memory,
    /// Read from JSON Lines by the job
    File,
}

impl Way {
    pub fn title(self) -> &'static str {
        match self {
            Self::Memory => "From memory",
            Self::File => "From JSON Lines",
        }
    }

    /// How many of the events a contestant loads beforehand.
    pub fn held(self, events: usize) -> Option<usize> {
        matches!(self, Self::Memory).then_some(events)
    }
}
