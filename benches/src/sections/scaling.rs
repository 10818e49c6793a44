//! Jobs whose cost could grow faster than their work.

use anyhow::{Result, ensure};
use workloads::growth::Growth;
use workloads::{Tally, Work};

use super::NUMBERS;
use crate::Bench;
use crate::contestants::Contestant::Ours;
use crate::figures::{Target, report};
use crate::race::{Entry, interleave, race};

pub fn growth(bench: &Bench) -> Result<()> {
    let compare = |title: &str, sizes: [(&'static str, Growth); 2], target| {
        let [small, large] = run_checked(bench, &format!("{title}, 1 worker"), sizes, 1)?;
        report("the second's time / the first's", &large.over(&small), target);
        anyhow::Ok(())
    };
    let sessions = |records| Growth::ShuffledSessions(bench.scaled(records));
    let sizes = [("100,000 records", sessions(100_000)), ("400,000 records", sessions(400_000))];
    compare("one key's sessions, from shuffled records", sizes, Target::AtMost(6.0))?;
    let sliding = |count| Growth::SlidingCount { records: bench.scaled(5_000_000), count };
    let sizes = [("100 records", sliding(100)), ("10,000 records", sliding(10_000))];
    compare("the sum of a count window that slides by 1", sizes, Target::AtMost(1.2))?;
    let wide = |columns| Growth::WideRows { rows: 100, columns: bench.scaled(columns), output: "wide.csv".into() };
    let sizes = [("2,000 columns", wide(2_000)), ("16,000 columns", wide(16_000))];
    compare("maps written as CSV", sizes, Target::AtMost(12.0))
}

pub fn hot_key(bench: &Bench) -> Result<()> {
    for keys in [1_000, 100_000] {
        let sum = |is_skewed| Growth::WindowSum { records: bench.scaled(NUMBERS), keys, is_skewed };
        let (title, jobs) = (
            format!("a window's sum over {keys} keys, 2 workers"),
            [("even keys", sum(false)), ("one has half", sum(true))],
        );
        let [even, skewed] = run_checked(bench, &title, jobs, 2)?;
        report("time with a hot key / with even keys", &skewed.over(&even), Target::AtMost(1.1));
    }
    Ok(())
}

pub fn parallelism(bench: &Bench) -> Result<()> {
    for (records, target) in [(1_000_000, Target::None), (NUMBERS, Target::AtMost(3.0))] {
        let work = Work::Keys { records: bench.scaled(records), keys: bench.scaled(100_000) };
        let entries = [("parallelism 2", 2), ("parallelism 32", 32), ("parallelism 64", 64), ("parallelism 128", 128)]
            .map(|(name, workers)| Entry::new(name, Ours, &work, workers));
        let [two, _, many, _] = race(bench, &format!("a keyed sum of {} records", bench.scaled(records)), entries)?;
        report("time at parallelism 64 / at 2", &many.over(&two), target);
    }
    Ok(())
}

fn run_checked(bench: &Bench, title: &str, jobs: [(&'static str, Growth); 2], workers: usize) -> Result<[Entry; 2]> {
    let entries = jobs.clone().map(|(name, growth)| Entry::new(name, Ours, &Work::Growth(growth), workers));
    let entries = interleave(bench, title, entries)?;
    for (entry, (name, growth)) in entries.iter().zip(&jobs) {
        ensure!(entry.tallies().all(|tally| is_right(growth, tally)), "{title}: {name} gave a wrong result");
    }
    Ok(entries)
}

fn is_right(growth: &Growth, tally: Tally) -> bool {
    match *growth {
        Growth::ShuffledSessions(records) => tally.checksum == records,
        // Each value counts in its own window and the later ones of its key, of which there are 10.
        Growth::SlidingCount { records, count } => {
            let share = |number: u64| number % 7 * (records - number).div_ceil(10).min(count as u64);
            (tally.records, tally.checksum) == (records, (0..records).map(share).sum())
        }
        Growth::WideRows { rows, .. } => tally.records == rows + 1,
        Growth::WindowSum { records, .. } => tally.checksum == (0..records).map(|number| number % 7).sum::<u64>(),
    }
}
