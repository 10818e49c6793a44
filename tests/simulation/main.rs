//! Generated jobs of several stateful stages, among faults and at changing parallelism, against a plain model.
//!
//! `SEEDS=0..100000` says which seeds to run, and `SEEDS=17` repeats one. Without it, a few hundred run.
//!
//! The limits are so small that a few hundred records reach them, and in half of the runs most state spills. To see
//! that the simulation can fail, put one of these faults in:
//!
//! | Fault | Where |
//! |---|---|
//! | The watermark follows the furthest split, not the slowest | `follow_splits` in `control/timekeeper.rs` |
//! | Records do not wait for a broadcast table | `waits_for_rules` in `layout/flow.rs` |
//! | Blocks of a file are not put back in order | `is_next` in `task/inbox.rs` |
//! | A restore forgets how far ended splits had come | `restore_furthest` in `control/timekeeper.rs` |
//! | Records in a loop do not hold time back | `loop_view` in `task/run.rs` |
//! | A session fires before a record that touches its end | `reach` in `window/timeline.rs` |

mod bouncer;
mod ends;
mod job;
mod log_folder;
mod model;
mod rotations;
mod shape;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobOutcome};
use stream_runtime::simulation::{Ending, Fault, Simulation};

use crate::ends::World;
use crate::job::job_of;
use crate::shape::{FAR, Row, Shape};

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

/// Runs the seeds on all cores, until one fails.
fn for_each_seed(seeds: Range<u64>, check: fn(u64) -> Result<(), String>) {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        // Jobs say where they resume from, which nobody needs to read here.
        let _quiet = tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(std::io::sink).finish());
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            if let Err(problem) =
                catch_unwind(AssertUnwindSafe(|| check(seed))).unwrap_or(Err("it panicked".to_owned()))
            {
                next.store(seeds.end, Relaxed);
                panic!("SEEDS={seed} fails: {problem}");
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
}

/// Where the output differs from the model's. A job with no end cannot fire the windows of its last row.
fn difference(shape: &Shape, world: &World, right: &[Vec<Row>]) -> Option<String> {
    let comparable = |mut rows: Vec<Row>| {
        rows.retain(|row| row.time < FAR / 2);
        rows.sort();
        rows
    };
    shape.outputs.iter().find_map(|&stage| {
        let (found, right) = (comparable(world.output(stage)), comparable(right[stage].clone()));
        let at = (0..found.len().max(right.len())).find(|&at| found.get(at) != right.get(at))?;
        let (counts, rows) = ((found.len(), right.len()), (found.get(at), right.get(at)));
        Some(format!("stage {stage} and the model have {counts:?} rows, and first differ in {rows:?}"))
    })
}

fn fault(random: &mut Rng) -> Fault {
    let moves = random.u64(..1 << random.clone().u32(6..13));
    match random.u8(..7) {
        0 | 1 => Fault::Kill(moves),
        2 => Fault::PowerCut(moves),
        3 => Fault::TornWrite(random.u64(..1 << random.clone().u32(5..10))),
        4 => Fault::LostPeer(moves),
        5 => Fault::Stop(moves),
        _ => Fault::FailingWrites,
    }
}

/// Returns the order in which rows came out, as proof of what the run did.
fn simulate(seed: u64) -> Result<Vec<Vec<Row>>, String> {
    let mut random = Rng::with_seed(seed);
    let shape = Shape::new(&mut random);
    let (world, right, mut simulation) = (World::new(&shape), model::rows_of(&shape), Simulation::new(random.u64(..)));
    let mode = if shape.suits_batch_mode() && seed.is_multiple_of(2) { Mode::Batch } else { Mode::Streaming };
    for faults_left in (0..=random.u8(..5)).rev() {
        let fault = if faults_left > 0 { fault(&mut random) } else { Fault::None };
        let job =
            job_of(&shape, &world, &mut random).checkpoint_dir("/jobs/saved").keep_checkpoints(random.usize(1..3));
        let graph = job
            .mode(mode)
            .checkpoint_interval(Millis::new(random.i64(1..40)))
            .stream_graph()
            .map_err(|it| it.to_string())?;
        let (processes, mut arrivals) = (random.usize(1..=3), random.fork());
        let is_done = || shape.is_endless() && difference(&shape, &world, &right).is_none();
        match simulation.run(&graph, processes, fault, &mut || world.go_on(&mut arrivals), &is_done) {
            Ending::Outcome(JobOutcome::Finished) => break,
            Ending::Outcome(_) | Ending::Crashed => {}
            Ending::Failed(JobError::Cluster { .. }) if matches!(fault, Fault::LostPeer(_)) => {}
            Ending::Failed(JobError::Checkpoint { .. }) if matches!(fault, Fault::FailingWrites) => {}
            // It had finished before the fault, and an endless source could have had more since.
            Ending::Failed(error) if error.to_string().contains("the job had finished there") => break,
            Ending::Failed(error) => return Err(error.to_string()),
            Ending::Stuck => return Err(format!("it is stuck; {:?}", difference(&shape, &world, &right))),
        }
    }
    difference(&shape, &world, &right)
        .map_or_else(|| Ok(shape.outputs.iter().map(|&it| world.output(it)).collect()), Err)
}

#[test]
fn simulated_jobs_give_the_models_rows() {
    for_each_seed(seeds(0..300), |seed| {
        simulate(seed).map(drop).map_err(|problem| {
            let Shape { inputs, stages, .. } = Shape::new(&mut Rng::with_seed(seed));
            let inputs: Vec<_> = inputs.iter().map(|input| (input.kind, input.stamping)).collect();
            format!("{problem}\n{inputs:?}\n{stages:?}")
        })
    });
}

#[test]
fn a_seed_repeats_its_run() {
    for_each_seed(
        0..40,
        |seed| if simulate(seed) == simulate(seed) { Ok(()) } else { Err("two runs differ".to_owned()) },
    );
}

#[test]
fn the_same_jobs_give_the_models_rows_on_real_threads() {
    for_each_seed(0..60, |seed| {
        let mut random = Rng::with_seed(seed);
        let (shape, folder) = (Shape::new(&mut random), tempfile::tempdir().unwrap());
        let (world, right) = (World::new(&shape), model::rows_of(&shape));
        let start = |random: &mut Rng| {
            job_of(&shape, &world, random)
                .checkpoint_dir(folder.path())
                .checkpoint_interval(Millis::new(5))
                .spawn()
                .unwrap()
        };
        let first = start(&mut random);
        (0..random.u8(..20)).for_each(|_| _ = world.go_on(&mut random));
        if first.stop().map_err(|error| error.to_string())?.outcome == JobOutcome::Stopped {
            let (second, began) = (start(&mut random), Instant::now());
            while world.go_on(&mut random) {}
            let is_done = || second.has_ended() || (shape.is_endless() && difference(&shape, &world, &right).is_none());
            while !is_done() && began.elapsed() < Duration::from_secs(60) {
                std::thread::sleep(Duration::from_millis(5));
            }
            second.stop().map_err(|error| error.to_string())?;
        }
        difference(&shape, &world, &right).map_or(Ok(()), Err)
    });
}
