//! The thread that looks after a job in one process: it starts attempts, restarts them, and has the last word.

mod attempt;
mod leader;
mod loops;
mod protocol;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

pub(crate) use protocol::{Crossing, Epoch, Event, Message, Purpose, SavepointRequest};
use stream_graph_core::JobGraph;
use stream_graph_core::work::Role;
use stream_operators::{Millis, log};

use self::attempt::Attempt;
use crate::checkpoint::{Owners, Store};
use crate::closed_output::is_quiet_end;
use crate::layout::Layout;
use crate::metrics::Sampler;
use crate::report::Reporter;
use crate::{Cluster, JobError, JobOutcome, Phase, late};

/// How often a flag that a signal handler sets is looked at.
pub(crate) const STOP_POLL: Duration = Duration::from_millis(50);

/// After a failure, how long to wait for a worker that is stuck in the user's code before leaving it behind.
const GRACE: Duration = Duration::from_millis(500);
const RESTART_GRACE: Duration = Duration::from_secs(60);

/// What lasts for all attempts of a job.
pub(crate) struct Supervisor {
    layout: Arc<Layout>,
    owners: Arc<Owners>,
    cluster: Option<Cluster>,
    /// Only the first process has one.
    store: Option<Store>,
    controls: Controls,
    _sampler: Sampler,
}

/// How the job's handle reaches it.
pub(crate) struct Controls {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) savepoints: Receiver<SavepointRequest>,
    /// The running attempt's events, by which the handle wakes it.
    pub(crate) attempt: Arc<std::sync::Mutex<Option<Sender<Event>>>>,
}

impl Supervisor {
    pub(crate) fn new(job: &JobGraph, cluster: Option<Cluster>, controls: Controls) -> Result<Self, JobError> {
        cluster.as_ref().map_or(Ok(()), Cluster::check)?;
        let layout = Layout::new(job, cluster.as_ref().map_or(1, Cluster::processes))?;
        let (owners, settings) = (Owners::new(&layout.graph), &layout.graph.settings().checkpoints);
        if settings.dir.is_some() || settings.restore.is_some() {
            owners.check(&layout.graph)?;
        }
        let process = cluster.as_ref().map_or(0, Cluster::process);
        let dir = settings.dir.as_ref().filter(|_| process == 0);
        let store = dir.map(|dir| Store::open(dir, settings.keep)).transpose()?;
        let sampler = Sampler::start(controls.reporter.gauges(&layout, process))?;
        Ok(Self { layout: Arc::new(layout), owners: Arc::new(owners), cluster, store, controls, _sampler: sampler })
    }

    pub(crate) fn run(&self) -> Result<JobOutcome, JobError> {
        let (policy, reporter) = (self.layout.graph.settings().checkpoints.restart, &self.controls.reporter);
        late::notice_at_start(&self.layout.graph).iter().for_each(|text| log::tell(text));
        let mut failures = 0;
        loop {
            let mut attempt = Attempt::new(self);
            let error = match attempt.run() {
                Err(error) if is_quiet_end(&self.layout.graph, &error) => {
                    attempt.halt(Some(&error), |waited| waited < GRACE);
                    return Ok(JobOutcome::Stopped);
                }
                Err(error) => error,
                Ok(outcome) => {
                    attempt.halt(None, |_| true);
                    if outcome == JobOutcome::Finished {
                        crate::start::release_outputs(&self.layout.graph, reporter);
                    }
                    return Ok(outcome);
                }
            };
            failures = if attempt.made_progress { 1 } else { failures + 1 };
            // Trying again cannot mend a checkpoint or the job's set-up.
            let restarts = failures <= policy.attempts
                && !matches!(error, JobError::Restore { .. } | JobError::Setup { .. })
                && !late::is_late_record(&error)
                && !self.controls.stop.load(Relaxed);
            if !restarts {
                attempt.halt(Some(&error), |waited| waited < GRACE);
                return Err(error);
            }
            reporter.enter(Phase::Restarting);
            let pause = Millis::new(policy.back_off.get().saturating_mul(1 << (failures - 1).min(5)));
            reporter.warn(format!("{error}; restart {failures} of {} follows in {pause}", policy.attempts));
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
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        for node in self.layout.graph.nodes() {
            if let Role::Source(source) = &node.work().role {
                source.close();
            }
        }
    }
}
