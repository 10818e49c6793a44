//! Starts attempts until one succeeds, or the restart policy gives up.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use stream_graph_core::work::Role;
use stream_graph_core::{CheckpointSettings, JobGraph};
use stream_operators::is_url;
use stream_operators::{Millis, log};

use super::attempt::{Attempt, Controls, STOP_POLL, cannot_be_mended};
use crate::checkpoint::CheckpointStore;
use crate::closed_output::is_quiet_end;
use crate::control::Plan;
use crate::environment::{Environment, Storage, budget};
use crate::layout::Layout;
use crate::metrics::{Cause, Sampler};
use crate::{Cluster, JobError, JobOutcome, Phase, late};

/// After a failure, how long to wait for a worker that is stuck in the user's code before leaving it behind.
const GRACE: Duration = Duration::from_millis(500);
const RESTART_GRACE: Duration = Duration::from_secs(60);

/// What lasts for all attempts of a job.
pub(crate) struct Supervisor {
    plan: Arc<Plan>,
    cluster: Option<Cluster>,
    controls: Controls,
    _sampler: Sampler,
}

impl Supervisor {
    pub(crate) fn new(
        job: &JobGraph,
        cluster: Option<Cluster>,
        environment: Environment,
        controls: Controls,
    ) -> Result<Self, JobError> {
        cluster.as_ref().map_or(Ok(()), Cluster::check)?;
        let layout = Arc::new(Layout::new(job, cluster.as_ref().map_or(1, Cluster::processes))?);
        let process = cluster.as_ref().map_or(0, Cluster::process);
        let names = cluster.iter().flat_map(|cluster| (0..cluster.processes()).map(|it| cluster.name_of(it))).collect();
        let environment = Environment { budget: budget(layout.graph.settings(), layout.threads)?, ..environment };
        try_buckets(&layout.graph.settings().checkpoints, &*environment.storage, process)?;
        controls.reporter.watch(process, layout.processes, &environment);
        let plan = Arc::new(Plan::new(layout, (process, names), environment, controls.reporter.clone())?);
        let sampler = Sampler::start(plan.reporter.gauges(&plan.layout, process))?;
        Ok(Self { plan, cluster, controls, _sampler: sampler })
    }

    pub(crate) fn run(&self) -> Result<JobOutcome, JobError> {
        let (policy, reporter) = (self.plan.layout.graph.settings().checkpoints.restart, &self.controls.reporter);
        if let Some(text) = late::notice_at_start(&self.plan.layout.graph) {
            log::tell(&text);
        }
        let mut failures = 0;
        loop {
            let mut attempt = Attempt::new(&self.plan, &self.controls);
            let error = match attempt.run(self.cluster.as_ref()) {
                Err(error) if is_quiet_end(&self.plan.layout.graph, &error) => {
                    attempt.halt(Some(&error), |waited| waited < GRACE);
                    return Ok(JobOutcome::Stopped);
                }
                Err(error) => self.true_cause(error),
                Ok(outcome) => {
                    attempt.halt(None, |_| true);
                    if outcome == JobOutcome::Finished {
                        crate::start::release_outputs(&self.plan.layout.graph, reporter);
                    }
                    return Ok(outcome);
                }
            };
            failures = if attempt.made_progress() { 1 } else { failures + 1 };
            let restarts = failures <= policy.attempts
                && !cannot_be_mended(&self.plan, &error)
                && !attempt.peer_gave_up()
                && !self.controls.stop.load(Relaxed);
            if !restarts {
                attempt.halt(Some(&error), |waited| waited < GRACE);
                return Err(error);
            }
            reporter.enter(Phase::Restarting);
            let pause = Millis::new(policy.back_off.get().saturating_mul(1 << (failures - 1).min(5)));
            let text = format!("{error}; restart {failures} of {} follows in {pause}", policy.attempts);
            reporter.warn_of(Cause::NotRunning, text);
            // An old sink must not be able to write after a new one has opened.
            if !attempt.halt(Some(&error), |waited| waited < RESTART_GRACE && !self.controls.stop.load(Relaxed)) {
                reporter.warn("there is no restart after all, as a worker is still stuck in a stage".to_owned());
                return Err(error);
            }
            let began = Instant::now();
            while let Some(left) = Duration::from(pause).checked_sub(began.elapsed()) {
                if self.controls.stop.load(Relaxed) {
                    return Err(error);
                }
                std::thread::sleep(left.min(STOP_POLL));
            }
            reporter.update(|report| report.restarts += 1);
        }
    }

    /// A sink is often the first to notice that another job has taken over, and cannot say so.
    fn true_cause(&self, error: JobError) -> JobError {
        let (Some(store), JobError::Stage { .. } | JobError::Cluster { .. }) = (&self.plan.store, &error) else {
            return error;
        };
        // All that matters here is whether it finds itself fenced.
        let _ = store.look();
        store
            .fencing()
            .map(|fencing| JobError::checkpoint(format!("{fencing} (it noticed when {error})")))
            .unwrap_or(error)
    }
}

/// Each process has credentials of its own, and would otherwise first use them in mid-run.
fn try_buckets(settings: &CheckpointSettings, storage: &dyn Storage, process: usize) -> Result<(), JobError> {
    // The first process checks the folder as it opens it.
    if let Some(dir) = settings.dir.as_ref().filter(|dir| process > 0 && is_url(dir)) {
        CheckpointStore::check_folder(storage, dir)?;
    }
    // With a folder, only the first process reads it, and only until the folder has a copy.
    if let Some(path) = settings.restore.as_ref().filter(|path| settings.dir.is_none() && is_url(path)) {
        storage.list(path).map_err(|error| JobError::Restore { path: path.clone(), problem: error.to_string() })?;
    }
    Ok(())
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        for node in self.plan.layout.graph.nodes() {
            if let Role::Source(source) = &node.work().role {
                source.close();
            }
            if let Some(table) = &node.work().table {
                table.close();
            }
        }
        // A thread that listens to a peer may still hold the budget when the process exits.
        if let Some(budget) = &self.plan.environment.budget {
            budget.close();
        }
    }
}
