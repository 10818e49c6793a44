//! Jobs that should need no more memory for ten times the input.

mod answers;
mod cases;

use std::path::Path;

use anyhow::{Result, ensure};
use cases::Prepare;
use tempfile::TempDir;
use workloads::footprint::{Footprint, Stage};
use workloads::{Tally, Work};

use crate::Bench;
use crate::contestants::Contestant::OursWithSystemAllocator;
use crate::figures::{Target, report};
use crate::race::{Entry, interleave};

/// What each case is, what its size counts, and the smaller size.
const CASES: [(&str, &str, u64, Prepare); 7] = [
    ("consecutive files, counted by the second", "files", 20, cases::consecutive_files),
    ("short sessions over one file", "records", 250_000, cases::short_sessions),
    ("an interval join", "records on the left", 40_000, cases::interval_join),
    ("an interval join with one source a year ahead", "records a side", 20_000, cases::interval_join_a_year_apart),
    ("one record through `flat_map`", "records out", 2_000_000, cases::fan_out),
    ("a join in one window", "pairs", 2_000_000, cases::window_join),
    ("sessions of keys that are seen once", "keys", 1_000_000, cases::keys_seen_once),
];

pub fn run(bench: &Bench) -> Result<()> {
    for (job, unit, size, prepare) in CASES {
        report_growth(at_two_sizes(bench, job, unit, size, prepare)?);
    }
    let [few, many] = at_two_sizes(bench, "small files, counted by the second", "files", 10_000, cases::small_files)?;
    report("growth in time", &many.over(&few), Target::AtMost(12.0));
    Ok(())
}

pub fn of_stages(bench: &Bench) -> Result<()> {
    use Stage::{AsOfJoin, Distinct, FillGaps, Global, LeftJoin, Lookup, OuterJoin, Pattern, Sort, Summarize, Top};
    for stage in [Lookup, Summarize, Top, FillGaps, LeftJoin, OuterJoin, AsOfJoin, Distinct, Sort, Global, Pattern] {
        let prepare = |_: &Path, count| Ok((Footprint::Stage(stage, count), answers::of_stage(stage, count)));
        report_growth(at_two_sizes(bench, &format!("{stage:?}"), "records", 500_000, prepare)?);
    }
    Ok(())
}

fn report_growth([small, large]: [Entry; 2]) {
    let limit = small.peak_megabytes().median().map(|peak| (10.0 * (1.5 * peak + 10.0)).floor() / 10.0);
    report("peak MB at ten times the input", &large.peak_megabytes(), limit.map_or(Target::None, Target::AtMost));
}

fn at_two_sizes(
    bench: &Bench,
    job: &str,
    unit: &str,
    size: u64,
    prepare: impl Fn(&Path, u64) -> Result<(Footprint, Tally)>,
) -> Result<[Entry; 2]> {
    let size = bench.scaled(size).max(1);
    let folders = [TempDir::new_in(&bench.scratch)?, TempDir::new_in(&bench.scratch)?];
    let (small, small_answer) = prepare(folders[0].path(), size)?;
    let (large, large_answer) = prepare(folders[1].path(), 10 * size)?;
    let entries = [("the input", small), ("ten times as much", large)]
        .map(|(name, footprint)| Entry::new(name, OursWithSystemAllocator, &Work::Footprint(footprint), 2));
    let entries = interleave(bench, &format!("{job}: {size} {unit}, 2 workers"), entries)?;
    for (entry, answer) in entries.iter().zip([small_answer, large_answer]) {
        ensure!(answer.records > 0, "{job}: there is no result to check");
        for tally in entry.tallies() {
            ensure!(tally == answer, "{job}: the job gave {tally:?}, but the right result is {answer:?}");
        }
    }
    println!("  the {} and {} results are right", small_answer.records, large_answer.records);
    Ok(entries)
}
