//! Watched and followed files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use workloads::{Task, Work};

use crate::contestants::Contestant::Ours;
use crate::figures::{Samples, Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

const WORKERS: usize = 2;
const LINES_IN_FILE: u64 = 10;

pub fn run(bench: &Bench) -> Result<()> {
    watched(bench)?;
    silent(bench)?;
    appended(bench)
}

fn watched(bench: &Bench) -> Result<()> {
    let files = bench.scaled(10_000);
    let folder = inputs::small_files(bench, files, LINES_IN_FILE)?;
    let entries = [("without .watch", false), ("with .watch(100ms)", true)].map(|(name, is_watched)| {
        let work = Work::Folder { path: folder.path().into(), lines: files * LINES_IN_FILE, is_watched };
        Entry::new(name, Ours, &work, WORKERS)
    });
    let title =
        format!("{files} files of {LINES_IN_FILE} lines, until the job has stopped after the last, {WORKERS} workers");
    let [fixed, watched] = race(bench, &title, entries)?;
    report("the time with .watch / without", &watched.over(&fixed), Target::AtMost(2.0));
    Ok(())
}

fn silent(bench: &Bench) -> Result<()> {
    let (files, span) = (bench.scaled(1000), Duration::from_millis(bench.scaled(5000)));
    println!("\n{files} followed files that are silent for {span:?}, after as long to settle, {WORKERS} workers");
    let folder = inputs::small_files(bench, files, 1)?;
    let mut shares = Vec::new();
    for _ in 0..bench.rounds {
        let follower = Follower::start(bench, folder.path())?;
        (0..files).try_for_each(|_| follower.next_line().map(drop))?;
        sleep(span);
        let (before, started) = (follower.processor_time(), Instant::now());
        sleep(span);
        let used = follower.processor_time().zip(before).map(|(after, before)| after.saturating_sub(before));
        shares.extend(used.map(|used| 100.0 * used.div_duration_f64(started.elapsed())));
        follower.finish()?;
    }
    report("% of a core", &Samples::from_iter(shares), Target::AtMost(2.0));
    Ok(())
}

fn appended(bench: &Bench) -> Result<()> {
    let count = bench.scaled(50).max(2);
    println!("\n{count} lines appended to a followed log, until `print` has each, no buffering, {WORKERS} workers");
    let (mut random, mut medians, mut all) = (Rng::with_seed(1), Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        let folder = inputs::small_files(bench, 1, 1)?;
        let path = folder.path().join("0.log");
        let (follower, mut log) = (Follower::start(bench, &path)?, File::options().append(true).open(&path)?);
        follower.next_line()?;
        let mut delays = Vec::new();
        for number in 0..count {
            // Irregular, or the lines would keep step with the job's looks at the file.
            sleep(Duration::from_micros(random.u64(..400_000)));
            let (line, written) = (format!("appended {number}"), Instant::now());
            log.write_all(format!("{line}\n").as_bytes())?;
            let (printed, arrived) = follower.next_line()?;
            ensure!(printed.ends_with(&line), "the job printed {printed:?} for {line:?}");
            delays.push((arrived - written).as_secs_f64() * 1e3);
        }
        follower.finish()?;
        all.extend(&delays);
        medians.extend(Samples::from_iter(delays).median());
    }
    report("each line, ms", &Samples::from_iter(all), Target::None);
    report("a round's median, ms", &Samples::from_iter(medians), Target::AtMost(50.0));
    Ok(())
}

/// A process that follows files and prints their lines. It ends when its standard input does.
struct Follower {
    process: Child,
    /// With the time at which each came out.
    lines: Receiver<(String, Instant)>,
}

impl Follower {
    fn start(bench: &Bench, path: &Path) -> Result<Self> {
        let task = Task { work: Work::Follow(path.into()), workers: WORKERS, checkpoints: None, cluster: None };
        let mut command = bench.contestants.command(Ours, &task.work)?;
        let mut process =
            command.arg(serde_json::to_string(&task)?).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (output, (sender, lines)) = (BufReader::new(process.stdout.take().context("it has no output")?), channel());
        spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send((line, Instant::now()))));
        Ok(Self { process, lines })
    }

    fn next_line(&self) -> Result<(String, Instant)> {
        self.lines.recv_timeout(Duration::from_secs(60)).context("the job has not printed a line that it should")
    }

    /// Of all its threads, in the kernel too; known on Linux only.
    fn processor_time(&self) -> Option<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        let status = fs::read_to_string(format!("/proc/{}/stat", self.process.id())).ok()?;
        let user_and_system = status.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
    }

    fn finish(mut self) -> Result<()> {
        // This closes its input.
        let status = self.process.wait()?;
        ensure!(status.success(), "the job that follows files ended with {status}");
        Ok(())
    }
}
