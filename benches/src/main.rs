//! Builds the contestants, runs them in turn and compares them. `docs/performance.md` has the method.

mod chart;
mod contestants;
mod duckdb;
mod figures;
mod flink;
mod inputs;
mod options;
mod programs;
mod race;
mod release;
mod resident;
mod sections;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use contestants::Contestants;
use options::Options;
use sections::Section;
use tempfile::TempDir;

/// What every section works with.
struct Bench {
    options: Options,
    contestants: Contestants,
    /// For checkpoints, and for inputs that are not kept.
    scratch: TempDir,
    /// Of the section that is running.
    rounds: usize,
}

impl Bench {
    /// The size of an input, given that of a full run.
    fn scaled(&self, full: u64) -> u64 {
        if self.options.quick { full / 500 } else { full }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let sections = if options.sections.is_empty() { Section::value_variants() } else { &options.sections }.to_vec();
    let needed = Vec::from_iter(sections.iter().flat_map(|section| section.programs()).copied());
    let contestants = Contestants::build(&needed, &options)?;
    let (Options { allocator, strings, .. }, cores) = (&options, std::thread::available_parallelism()?);
    println!("Allocator: {allocator:?}. Strings: {strings:?}. Cores: {cores}.");
    println!("Each figure is a median, with the least and the greatest in brackets.");
    println!("A peak is a process's resident memory; for Flink, only the heap in use after a collection.");
    // Not in the system's temporary folder, which may be in memory, where syncing a checkpoint costs nothing.
    let scratch = TempDir::with_prefix_in("scratch", programs::target())?;
    let mut bench = Bench { options, contestants, scratch, rounds: 0 };
    for section in sections {
        bench.rounds = bench.options.rounds.map_or(section.rounds(), usize::from);
        section.run(&bench)?;
        bench.contestants.end_residents();
    }
    Ok(())
}
