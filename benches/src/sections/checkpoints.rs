use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use workloads::{Checkpoints, Recovery, Task, Work};

use super::NUMBERS;
use crate::contestants::Contestant::Ours;
use crate::figures::{Samples, Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

/// The two jobs on longer inputs, so that a run holds several checkpoints.
pub fn cost(bench: &Bench) -> Result<()> {
    let words = ("words 4 times over", Work::Words(inputs::long_text(bench, 4)?));
    let numbers = ("10 times as many numbers", Work::Numbers(10 * bench.scaled(NUMBERS)));
    for (job, work) in [words, numbers] {
        let entries = [
            Entry::new("no checkpoints", Ours, &work, 2),
            Entry::new("a checkpoint each second", Ours, &work, 2).checkpoint_every(Duration::from_secs(1)),
        ];
        let [without, with] = race(bench, &format!("{job}, 2 workers"), entries)?;
        report("checkpoints in a run", &with.samples(|outcome| outcome.recovery.checkpoints as f64), Target::None);
        report("time with / without", &with.over(&without), Target::AtMost(1.05));
    }
    Ok(())
}

/// What one round measured of one size of state.
struct Round {
    saved: Recovery,
    restored: Recovery,
}

pub fn large_state(bench: &Bench) -> Result<()> {
    let (few, many) = (bench.scaled(1_000_000), bench.scaled(10_000_000));
    let (mut small, mut large, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        small.push(save_and_restore(bench, few)?);
        large.push(save_and_restore(bench, many)?);
        changed.push(change(bench, many)?);
    }
    println!("\nlarge state, 2 workers");
    let compare = |name: &str, figure: fn(&Round) -> f64, growth| {
        let [small, large] = [&small, &large].map(|rounds| rounds.iter().map(figure).collect::<Samples>());
        report(&format!("{name}, {few} keys"), &small, Target::None);
        report(&format!("{name}, {many} keys"), &large, Target::None);
        report("  growth for 10 times the keys", &large.over(&small), growth);
    };
    compare("size in MB", |round| round.saved.last_bytes as f64 / 1e6, Target::None);
    compare("pause in ms", |round| round.saved.last_pause.as_secs_f64() * 1e3, Target::None);
    compare("checkpoint in ms", |round| round.saved.last_duration.as_secs_f64() * 1e3, Target::None);
    compare("restore in ms", |round| round.restored.startup.as_secs_f64() * 1e3, Target::AtMost(11.0));

    println!("\n1% of {many} keys change between two checkpoints, 2 workers");
    let of_change = |figure: fn(&Recovery) -> f64| changed.iter().map(figure).collect::<Samples>();
    let full = large.iter().map(|round| round.saved.last_bytes as f64).collect();
    report(
        "bytes, in % of a full one's",
        &of_change(|it| 100.0 * it.last_bytes as f64).over(&full),
        Target::AtMost(3.0),
    );
    report("pause in ms", &of_change(|it| it.last_pause.as_secs_f64() * 1e3), Target::AtMost(10.0));
    report("checkpoint in ms", &of_change(|it| it.last_duration.as_secs_f64() * 1e3), Target::None);

    println!("\nfrom a restarted process to its first result, {few} keys, 2 workers");
    let restarts = (0..bench.rounds).map(|_| seconds_to_restart(bench, few)).collect::<Result<Vec<_>>>()?;
    report("seconds", &Samples::from_iter(restarts), Target::AtMost(2.0));
    Ok(())
}

/// The job fails if it finds a key without its state.
fn seconds_to_restart(bench: &Bench, keys: u64) -> Result<f64> {
    let folder = TempDir::new_in(&bench.scratch)?;
    bench.contestants.run(Ours, &saved_at_its_stop(&folder, Work::Save(keys)))?;
    let task = saved_at_its_stop(&folder, Work::Restore(keys));
    let mut command = bench.contestants.command(Ours, &task.work)?;
    command.arg(serde_json::to_string(&task)?).stdout(Stdio::null()).stderr(Stdio::piped());
    let started = Instant::now();
    let mut process = command.spawn()?;
    let lines = BufReader::new(process.stderr.take().context("it has no standard error")?).lines();
    let said: Vec<_> = lines.map_while(Result::ok).map(|line| (started.elapsed(), line)).collect();
    ensure!(process.wait()?.success(), "{command:?} failed: {said:?}");
    let (elapsed, _) = said.iter().find(|(_, line)| line == "first result").context("it gave no result")?;
    Ok(elapsed.as_secs_f64())
}

fn saved_at_its_stop(folder: &TempDir, work: Work) -> Task {
    // So long that the only checkpoint is the one that stopping takes.
    let checkpoints = Some(Checkpoints { folder: folder.path().into(), interval: Duration::from_secs(3600) });
    Task { work, workers: 2, checkpoints, cluster: None }
}

fn change(bench: &Bench, keys: u64) -> Result<Recovery> {
    let folder = TempDir::new_in(&bench.scratch)?;
    let checkpoints = Some(Checkpoints { folder: folder.path().into(), interval: Duration::from_secs(1) });
    let task = Task { work: Work::Change(keys), workers: 2, checkpoints, cluster: None };
    Ok(bench.contestants.run(Ours, &task)?.recovery)
}

fn save_and_restore(bench: &Bench, keys: u64) -> Result<Round> {
    let folder = TempDir::new_in(&bench.scratch)?;
    let run = |work| bench.contestants.run(Ours, &saved_at_its_stop(&folder, work));
    Ok(Round { saved: run(Work::Save(keys))?.recovery, restored: run(Work::Restore(keys))?.recovery })
}
