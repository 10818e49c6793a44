//! Endless jobs with a sum for each of many keys, so that a checkpoint can be taken with all of them in the state.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stream_dsl::prelude::*;
use stream_dsl::{JobHandle, JobReport};
use workloads::{Tally, Task, with_key_below};

use crate::configure;
use crate::counting::counting;

static NEW_KEYS: AtomicU64 = AtomicU64::new(0);

pub fn save(task: &Task, keys: u64) -> Result<JobReport> {
    run_until(task, keys, || NEW_KEYS.load(Relaxed) == keys)
}

pub fn restore(task: &Task, keys: u64) -> Result<JobReport> {
    let report = run_until(task, keys, || Tally::published().records >= keys)?;
    let lost = NEW_KEYS.load(Relaxed);
    ensure!(lost == 0, "{lost} keys had no state after the restore");
    Ok(report)
}

/// Gives the report as it is after the checkpoint that follows the change.
pub fn change(task: &Task, keys: u64) -> Result<JobReport> {
    let interval = task.checkpoints.as_ref().context("it needs checkpoints")?.interval;
    let (visit, counts) = channel_source::<u64>();
    let job = stream_job! {
        source(counts)
            |> flat_map(move |count| (0..count).map(move |number| (with_key_below(keys, number).0, 1u64)))
            |> key_by(0)
            |> sum(1)
            |> sink(counting(|(_, visits): &(u64, u64)| *visits))
    };
    let running = configure(job, task).spawn()?;
    let await_checkpoints = |count| {
        let so_far = running.report().checkpoints;
        wait_until(&running, || running.report().checkpoints >= so_far + count);
    };
    visit.send(keys)?;
    wait_until(&running, || Tally::published().records == keys);
    // The first may have begun before the last key was in.
    await_checkpoints(2);
    let began = Instant::now();
    visit.send(keys / 100)?;
    wait_until(&running, || Tally::published().records == keys + keys / 100);
    ensure!(began.elapsed() < interval / 2, "the change took so long that two checkpoints may share it");
    await_checkpoints(1);
    let report = running.report();
    running.stop()?;
    Ok(report)
}

fn wait_until(running: &JobHandle, is_enough: impl Fn() -> bool) {
    while !is_enough() && !running.has_ended() {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn run_until(task: &Task, keys: u64, is_enough: impl Fn() -> bool) -> Result<JobReport> {
    let job = stream_job! {
        source(sequence(0u64..))
            |> map(move |number| (number % keys, 1u64))
            |> key_by(0)
            |> sum(1)
            |> inspect(note_result)
            |> sink(counting(|(_, visits): &(u64, u64)| *visits))
    };
    let running = configure(job, task).spawn()?;
    wait_until(&running, is_enough);
    Ok(running.stop()?)
}

fn note_result(&(_, visits): &(u64, u64)) {
    // The benchmark times this line, to measure a restart.
    static FIRST: Once = Once::new();
    FIRST.call_once(|| eprintln!("first result"));
    if visits == 1 {
        NEW_KEYS.fetch_add(1, Relaxed);
    }
}
