//! Each kind of state at ten times its budget.

mod answers;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use workloads::Work;
use workloads::spill::{Input, Kind, Spill, TEXT_BYTES};

use crate::Bench;
use crate::contestants::Contestant::{Flink, OursOnDisk};
use crate::figures::{Target, report};
use crate::race::{Entry, interleave};

const BUDGET: u64 = 64_000_000;
const PEAK_MEGABYTES: Target = Target::AtMost(200.0);

pub fn beside_flink(bench: &Bench) -> Result<()> {
    for spill in chosen(bench) {
        let work = Work::Spill(spill.clone());
        let entries = [Entry::new("stream-dsl", OursOnDisk, &work, 2), Entry::new("Flink", Flink, &work, 2)];
        let [ours, flink] = run_checked(bench, &spill, entries)?;
        report("our peak MB", &ours.peak_megabytes(), PEAK_MEGABYTES);
        report("Flink's time / ours", &flink.over(&ours), Target::AtLeast(3.0));
    }
    Ok(())
}

pub fn with_checkpoints(bench: &Bench) -> Result<()> {
    for spill in chosen(bench) {
        let entry = Entry::new("a checkpoint each second", OursOnDisk, &Work::Spill(spill.clone()), 2);
        let [ours] = run_checked(bench, &spill, [entry.checkpoint_every(Duration::from_secs(1))])?;
        report("checkpoints in a run", &ours.samples(|outcome| outcome.recovery.checkpoints as f64), Target::None);
        report("our peak MB", &ours.peak_megabytes(), PEAK_MEGABYTES);
    }
    Ok(())
}

fn chosen(bench: &Bench) -> impl Iterator<Item = Spill> {
    let (kinds, budget) = (&bench.options.kinds, bench.scaled(BUDGET));
    let kinds = if kinds.is_empty() { Kind::value_variants() } else { kinds };
    kinds.iter().map(move |&kind| Spill {
        // The texts alone make up ten budgets. Keys, times and the tables come on top.
        input: Input { kind, texts: 10 * budget / TEXT_BYTES },
        budget: budget as usize,
        folder: bench.scratch.path().into(),
    })
}

fn run_checked<const N: usize>(bench: &Bench, spill: &Spill, entries: [Entry; N]) -> Result<[Entry; N]> {
    let (input, budget) = (spill.input, spill.budget as f64 / 1e6);
    let (kind, megabytes, records) = (input.kind, (input.texts * TEXT_BYTES) as f64 / 1e6, input.records());
    let title = format!("{kind:?}: {megabytes} MB of state from {records} records, a budget of {budget} MB, 2 workers");
    let (entries, answer) = (interleave(bench, &title, entries)?, answers::of(input));
    for entry in &entries {
        for tally in entry.tallies() {
            ensure!(tally == answer, "{kind:?}: {} gave {tally:?}, but the right result is {answer:?}", entry.name);
        }
    }
    println!("  the {} results are right", answer.records);
    Ok(entries)
}
