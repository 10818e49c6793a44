//! A contestant's `main`.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::nexmark::{Nexmark, hold};
use crate::{Outcome, Recovery, Tally, Task, Work, latency};

/// Times `run`, whose results go to [`Counter`](crate::Counter)s, and prints the outcome. The task is the last
/// argument; if that is `-`, each line of standard input is one.
pub fn compete(run: impl Fn(Task) -> Result<Recovery>) -> Result<()> {
    match std::env::args().next_back().unwrap_or_default().as_str() {
        "-" => std::io::stdin().lines().try_for_each(|task| time(&task?, &run)),
        task => time(task, &run),
    }
}

fn time(task: &str, run: impl Fn(Task) -> Result<Recovery>) -> Result<()> {
    let task: Task = serde_json::from_str(task).context("expected a task in JSON")?;
    let mut bytes_before = 0;
    if let Work::Nexmark(Nexmark { file, held: Some(count), .. }) = &task.work {
        hold(file, *count)?;
        // Linux then forgets the peak so far.
        let _ = std::fs::write("/proc/self/clear_refs", "5");
        bytes_before = peak_bytes().unwrap_or(0);
    }
    let started = Instant::now();
    let recovery = run(task)?;
    let (elapsed, peak_bytes) = (started.elapsed(), peak_bytes().map(|peak| peak.saturating_sub(bytes_before)));
    let outcome =
        Outcome { elapsed, tally: Tally::take_published(), peak_bytes, latency: latency::take_figures(), recovery };
    println!("{}", serde_json::to_string(&outcome)?);
    Ok(())
}

fn peak_bytes() -> Option<u64> {
    peak_bytes_of(std::process::id())
}

/// A process's resident memory at its highest; known on Linux only.
pub fn peak_bytes_of(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
