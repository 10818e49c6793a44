//! The real file source over logs that are rotated in each of logrotate's ways, while the job runs and while it is down.

use std::cell::RefCell;
use std::collections::HashSet;

use fastrand::Rng;
use stream_dsl::JobError;
use stream_dsl::prelude::*;
use stream_runtime::simulation::{Ending, Fault, Simulation};

use crate::ends::World;
use crate::log_folder::Log;
use crate::shape::Row;
use crate::{fault, for_each_seed, seeds};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    FollowsNames,
    FollowsFolder,
    FollowsAndWatches,
    Watches,
}

fn simulate(seed: u64) -> Result<(), String> {
    let (mut random, folder, world) = (Rng::with_seed(seed), tempfile::tempdir().unwrap(), World::default());
    let way = random.choice([Way::FollowsNames, Way::FollowsFolder, Way::FollowsAndWatches, Way::Watches]).unwrap();
    let logs = (0..random.u8(1..4)).map(|key| Log::new(folder.path(), key, way != Way::Watches, &mut random));
    let logs = RefCell::new(Vec::from_iter(logs));
    let job = |random: &mut Rng| {
        let names = Vec::from_iter(logs.borrow().iter().map(|log| log.path.clone()));
        let interval = Millis::new(random.i64(10..200));
        let rows = source(match way {
            Way::FollowsNames => json_lines::<Row>(names).follow(),
            Way::FollowsFolder => json_lines(folder.path()).follow(),
            Way::FollowsAndWatches => json_lines(folder.path().join("*.log")).follow().watch(interval),
            Way::Watches => json_lines(folder.path()).watch(interval),
        });
        let mut job = Job::new().add(rows.clone().sink(world.sink(0)));
        // The windows fail the job if a rotation lets time pass a row. Other logs may count as not yet found.
        if way == Way::FollowsNames {
            job = job.add(stream!(rows |> watermarks(.time, bounded(0ms)) |> key_by(.key) |> window(tumbling(3ms)) |> count() |> discard()));
        }
        job.parallelism(random.usize(1..4))
            .checkpoint_dir("/jobs/saved")
            .checkpoint_interval(Millis::new(random.i64(10..60)))
    };
    let is_committed = |rows: &[Row]| {
        let committed: HashSet<_> = world.output(0).into_iter().map(|row| (row.key, row.time)).collect();
        rows.iter().all(|row| committed.contains(&(row.key, row.time)))
    };
    let step = |random: &mut Rng| {
        let mut logs = logs.borrow_mut();
        let at = random.usize(..logs.len());
        logs[at].go_on(is_committed)
    };
    let is_done = || logs.borrow().iter().all(|log| log.is_over() && is_committed(&log.rows));

    let mut simulation = Simulation::new(random.u64(..));
    let faults = [Fault::Stop(0)].into_iter().chain(Vec::from_iter((0..random.u8(..6)).map(|_| fault(&mut random))));
    for fault in faults.chain([Fault::None]) {
        let graph = job(&mut random).stream_graph().map_err(|error| error.to_string())?;
        let (processes, pace, mut arrivals) = (random.usize(1..=3), random.u8(1..9), random.fork());
        // The clock moves only while nothing happens.
        let mut go_on = || !matches!(fault, Fault::Stop(0)) && arrivals.u8(..10) < pace && step(&mut arrivals);
        match simulation.run(&graph, processes, fault, &mut go_on, &is_done) {
            Ending::Outcome(_) | Ending::Crashed => {}
            Ending::Failed(JobError::Cluster { .. }) if matches!(fault, Fault::LostPeer(_)) => {}
            Ending::Failed(JobError::Checkpoint { .. }) if matches!(fault, Fault::FailingWrites) => {}
            Ending::Failed(error) => return Err(format!("{way:?}: {error}")),
            Ending::Stuck => {
                let lacking = logs.borrow().iter().flat_map(|log| log.rows.clone()).find(|row| !is_committed(&[*row]));
                return Err(format!("{way:?}: it is stuck, and lacks {lacking:?}"));
            }
        }
        (0..random.u8(..40)).for_each(|_| _ = step(&mut random));
    }
    for (key, log) in (0..).zip(logs.borrow().iter()) {
        let mut rows = Vec::from_iter(world.output(0).into_iter().filter(|row| row.key == key));
        if way != Way::FollowsNames {
            rows.sort();
        }
        if let Some(at) = (0..rows.len().max(log.rows.len())).find(|&at| rows.get(at) != log.rows.get(at)) {
            return Err(format!("{way:?}: log {key} has {:?} where the job gave {:?}", log.rows.get(at), rows.get(at)));
        }
    }
    Ok(())
}

#[test]
fn rotated_logs_give_every_row_once() {
    for_each_seed(seeds(0..100), simulate);
}

#[test]
fn a_copy_that_has_just_begun_is_not_taken_for_a_deleted_archive() {
    for_each_seed(5972..5973, simulate);
}
