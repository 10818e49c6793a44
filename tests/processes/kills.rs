//! A job is killed again and again, with other parallelisms, numbers of processes and budgets, until it finishes.
//!
//! SIGKILL comes in mid-stream, while state is copied or spills, while files are written, while sinks commit, and during
//! a restore. The output must equal that of an undisturbed run.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use libtest_mimic::Trial;

use crate::child::{Child, command, entries, output, undisturbed};
use crate::fuse::{FUSE, Moment};
use crate::jobs::{KILLED, records_of};
use crate::ports::hosts;

/// The processes and the parallelism of a job's runs, in turn. Each round starts at another.
const SHAPES: [(usize, usize); 5] = [(1, 1), (1, 4), (1, 3), (3, 3), (2, 4)];
/// The `--state-memory` of a job's runs in turn, and of the processes of one run: all fits, next to nothing, or some.
const BUDGETS: &[Option<&str>] =
    if cfg!(feature = "disk-state") { &[None, Some("1KB"), Some("30KB")] } else { &[None] };
const KILLS_IN_A_ROUND: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Kill {
    /// By the job itself, at this passing of the moment.
    At(Moment, u64),
    /// From outside, once this many checkpoints have been seen unpublished.
    Writing(u32),
    After(Duration),
}

#[derive(Clone, Copy, Debug)]
struct Run {
    processes: usize,
    parallelism: usize,
    /// Where in `BUDGETS` the first process's is.
    first_budget: usize,
    victim: usize,
    kill: Option<Kill>,
}

impl Run {
    fn budget(self, process: usize) -> Option<&'static str> {
        BUDGETS[(self.first_budget + process) % BUDGETS.len()]
    }
}

pub fn trials() -> impl Iterator<Item = Trial> {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let (kills, seed) = (setting("KILLS", 60).div_ceil(KILLED.len() as u64), setting("SEED", 1));
    KILLED.into_iter().zip(seed * 100..).map(move |(job, seed)| {
        Trial::test(format!("kills::{job}"), move || {
            survives(job, kills as usize, &mut Rng::with_seed(seed));
            Ok(())
        })
    })
}

fn survives(job: &str, wanted: usize, random: &mut Rng) {
    let expected = undisturbed(job);
    let (mut kills, mut resumes, mut spills) = (BTreeMap::<String, usize>::new(), 0, 0);
    let can_spill = cfg!(feature = "disk-state") && !["loop", "numbers"].contains(&job);
    for round in 0.. {
        let folder = tempfile::tempdir().unwrap();
        let mut history = Vec::new();
        for (processes, parallelism) in SHAPES.into_iter().cycle().skip(round) {
            let (first_budget, victim) = (2 * round + history.len(), random.usize(..processes));
            let mut next = Run { processes, parallelism, first_budget, victim, kill: None };
            if history.len() < KILLS_IN_A_ROUND {
                next.kill = Some(choose(job, next, random));
            }
            history.push(next);
            let (was_killed, log) = run(job, folder.path(), next);
            // A killed process leaves its spilled state behind.
            spills += usize::from(was_killed && has_spilled(folder.path()));
            resumes += usize::from(log.contains("resuming from"));
            match next.kill.filter(|_| was_killed) {
                Some(Kill::At(moment, _)) => *kills.entry(format!("{moment:?}")).or_default() += 1,
                Some(Kill::Writing(_)) => *kills.entry("Writing".to_owned()).or_default() += 1,
                Some(Kill::After(_)) => *kills.entry("Delay".to_owned()).or_default() += 1,
                None => break,
            }
        }
        assert!(output(folder.path()) == expected, "the output differs from an undisturbed run's after {history:?}");
        assert!(entries(&folder.path().join("scratch")).is_empty(), "spilled state is left after {history:?}");
        if kills.values().sum::<usize>() >= wanted && resumes > 0 && (spills > 0 || !can_spill) {
            break;
        }
        assert!(round < wanted + 20, "after {kills:?}, {resumes} runs have resumed and {spills} have spilled");
    }
    eprintln!(
        "{job}: {} kills {kills:?}, {spills} with state on disk, {resumes} resumed runs",
        kills.values().sum::<usize>()
    );
}

fn has_spilled(folder: &Path) -> bool {
    entries(&folder.join("scratch")).iter().any(|private| entries(private).len() > 1)
}

fn choose(job: &str, run: Run, random: &mut Rng) -> Kill {
    let (has_state, processes) = (job != "numbers", run.processes);
    // Spilling passes these moments all the time, so a low count would never let a checkpoint come first.
    let passes = if run.budget(run.victim).is_some() && random.bool() { 20 } else { 1 };
    match random.u8(..10) {
        0 | 1 if has_state => Kill::At(Moment::Snapshot, random.u64(..150 * passes)),
        2 if has_state => Kill::At(Moment::Commit, random.u64(..4)),
        3 if has_state => Kill::At(Moment::Restore, random.u64(..10 * passes)),
        4 if has_state && processes == 1 => Kill::At(Moment::Recover, 0),
        5 => Kill::Writing(random.u32(1..4)),
        6 => Kill::After(Duration::from_micros(random.u64(..100_000))),
        _ => Kill::At(Moment::Record, random.u64(..records_of(job) / 4 / processes as u64)),
    }
}

/// Returns whether the kill came before the job's end, and what its first process said.
fn run(job: &str, folder: &Path, run: Run) -> (bool, String) {
    let Run { processes, parallelism, victim, kill, .. } = run;
    let hosts = hosts(processes).join(",");
    let flags = format!("--parallelism {parallelism} --checkpoint-dir saved --checkpoint-interval 10ms");
    let start = |process: usize| {
        let mut command = command(job, folder, &flags);
        if cfg!(feature = "disk-state") {
            command.args(["--state-dir", "scratch"]);
        }
        if let Some(budget) = run.budget(process) {
            command.args(["--state-memory", budget]);
        }
        if processes > 1 {
            // A victim may die before the others have found it.
            let patience = if matches!(kill, Some(Kill::After(_))) { "3s" } else { "60s" };
            command.args(["--hosts", &hosts, "--process", &process.to_string(), "--connect-timeout", patience]);
        }
        if let Some(Kill::At(moment, count)) = kill.filter(|_| process == victim) {
            command.env(FUSE, format!("{moment:?} {count}"));
        }
        Child::spawn(&mut command, process)
    };
    let (mut children, began) = ((0..processes).map(start).collect::<Vec<_>>(), Instant::now());
    let (mut seen, mut was_writing) = (0, true);
    let is_time = || match kill {
        Some(Kill::After(delay)) => began.elapsed() >= delay,
        Some(Kill::Writing(count)) => {
            let names = std::fs::read_dir(folder.join("saved/segments")).into_iter().flatten().flatten();
            let is_writing = names.into_iter().any(|entry| {
                let name = entry.file_name().into_string().unwrap();
                folder.join(format!("saved/.checkpoint-{}.pending", name.split('-').nth(1).unwrap())).exists()
            });
            seen += u32::from(is_writing && !std::mem::replace(&mut was_writing, is_writing));
            was_writing = is_writing;
            seen >= count
        }
        _ => false,
    };
    if children[victim].wait_unless(is_time).is_none() {
        children[victim].kill();
    }
    let was_killed = children[victim].wait().signal() == Some(9);
    for (process, child) in children.iter_mut().enumerate().filter(|(process, _)| *process != victim || !was_killed) {
        let (status, log) = (child.wait(), child.log());
        // A victim that dies after its last commit is missed by nobody.
        let names_victim =
            was_killed && status.code() == Some(1) && log.contains(&format!("process {victim} (127.0.0.1"));
        assert!(
            (status.success() || names_victim) && !log.contains("panicked"),
            "process {process}, {run:?}, {status}: {log}"
        );
    }
    (was_killed, children[0].log())
}
