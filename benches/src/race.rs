//! Runs several contestants in turn, round after round.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use workloads::{Checkpoints, Outcome, Tally, Task, Work};

use crate::Bench;
use crate::contestants::{Contestant, Contestants};
use crate::figures::Samples;

/// A contestant with its task and, after a race, its outcome in each round.
pub struct Entry {
    pub name: &'static str,
    contestant: Contestant,
    task: Task,
    checkpoint_interval: Option<Duration>,
    resident: bool,
    outcomes: Vec<Outcome>,
}

impl Entry {
    pub fn new(name: &'static str, contestant: Contestant, work: &Work, workers: usize) -> Self {
        let task = Task { work: work.clone(), workers, checkpoints: None, cluster: None };
        Self { name, contestant, task, checkpoint_interval: None, resident: false, outcomes: Vec::new() }
    }

    pub fn checkpoint_every(self, interval: Duration) -> Self {
        Self { checkpoint_interval: Some(interval), ..self }
    }

    /// Whether it runs in the contestant's long-lived process.
    pub fn resident(self, resident: bool) -> Self {
        Self { resident, ..self }
    }

    pub fn has_results(&self) -> bool {
        self.outcomes.iter().all(|outcome| outcome.tally.records > 0)
    }

    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.outcomes.iter().map(|outcome| outcome.tally)
    }

    pub fn samples<F: Into<Option<f64>>>(&self, figure: impl Fn(&Outcome) -> F) -> Samples {
        self.outcomes.iter().filter_map(|outcome| figure(outcome).into()).collect()
    }

    pub fn seconds(&self) -> Samples {
        self.samples(|outcome| outcome.elapsed.as_secs_f64())
    }

    /// This entry's time as a multiple of another's.
    pub fn over(&self, other: &Self) -> Samples {
        self.seconds().over(&other.seconds())
    }

    pub fn peak_megabytes(&self) -> Samples {
        self.samples(|outcome| outcome.peak_bytes.map(|bytes| bytes as f64 / 1e6))
    }

    fn run(&mut self, bench: &Bench) -> Result<()> {
        // A new folder, or the job would resume from the round before.
        let folder = TempDir::new_in(&bench.scratch)?;
        let checkpoints =
            self.checkpoint_interval.map(|interval| Checkpoints { folder: folder.path().into(), interval });
        let (mut task, is_flink) = (Task { checkpoints, ..self.task.clone() }, self.contestant == Contestant::Flink);
        let output = task.work.output().map(|name| {
            *name = folder.path().join(&*name);
            name.clone()
        });
        if is_flink && bench.contestants.flink.is_none() {
            return Ok(());
        }
        let run = if self.resident || is_flink { Contestants::run_resident } else { Contestants::run };
        let mut outcome = run(&bench.contestants, self.contestant, &task)?;
        if let Some(output) = output {
            outcome.tally = tally_of_files(&output, "")?;
        }
        self.outcomes.push(outcome);
        Ok(())
    }
}

/// Of a file, or of all under a folder that are not hidden. It does not matter how one folder's lines are split.
fn tally_of_files(path: &Path, folders: &str) -> Result<Tally> {
    if !path.is_dir() {
        return Ok(tally_of_lines(&std::fs::read_to_string(path)?, folders));
    }
    let mut tally = Tally::default();
    for entry in path.read_dir()? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if !name.starts_with('.') {
            let folders = if path.is_dir() { format!("{folders}/{name}") } else { folders.to_owned() };
            tally.merge(tally_of_files(&path, &folders)?);
        }
    }
    Ok(tally)
}

/// The same for the same lines in any order.
fn tally_of_lines(text: &str, folders: &str) -> Tally {
    let hash = |line| BuildHasherDefault::<DefaultHasher>::default().hash_one((folders, line));
    let checksum = text.lines().map(hash).fold(0, u64::wrapping_add);
    Tally { records: text.lines().count() as u64, checksum, ..Tally::default() }
}

/// Times entries that must all give the same result.
pub fn race<const N: usize>(bench: &Bench, title: &str, entries: [Entry; N]) -> Result<[Entry; N]> {
    let entries = interleave(bench, title, entries)?;
    // The rolling sums of different numbers depend on the order in which workers' records meet.
    let is_ordered =
        |Entry { task, .. }: &Entry| task.workers == 1 || !matches!(task.work, Work::Numbers(_) | Work::Keys { .. });
    let has_checksum = entries.iter().all(is_ordered);
    let compared =
        |Outcome { tally, .. }: &Outcome| if has_checksum { *tally } else { Tally { checksum: 0, ..*tally } };
    let expected = compared(&entries[0].outcomes[0]);
    for Entry { name, outcomes, .. } in &entries {
        for tally in outcomes.iter().map(compared) {
            ensure!(tally == expected, "{title}: {name} gave {tally:?}, but {} gave {expected:?}", entries[0].name);
        }
    }
    println!("  all agree on {} records", expected.records);
    Ok(entries)
}

/// Times the entries and prints a line for each.
pub fn interleave<const N: usize>(bench: &Bench, title: &str, mut entries: [Entry; N]) -> Result<[Entry; N]> {
    println!("\n{title}");
    for round in 0..bench.rounds {
        // Each round starts one further on, so that nobody is always first.
        (0..N).try_for_each(|turn| entries[(round + turn) % N].run(bench))?;
    }
    for entry in entries.iter().filter(|entry| !entry.outcomes.is_empty()) {
        let peak = entry.peak_megabytes();
        let memory = peak.median().map(|_| format!("   peak {peak:.0} MB")).unwrap_or_default();
        println!("  {:<48}{:.3} s{memory}", entry.name, entry.seconds());
    }
    Ok(entries)
}
