//! A job that is running in the background.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};

use stream_graph_core::JobGraph;

use crate::control::Savepoint;
use crate::environment::Environment;
use crate::error::panic_message;
use crate::report::Reporter;
use crate::supervisor::{Controls, Cue, Supervisor};
use crate::threads::spawn_thread;
use crate::{Cluster, JobError, JobOutcome, JobReport, Metrics, Overview, Phase, lock};

/// A running job. Dropping the handle leaves it running.
///
/// ```
/// use stream_dsl::JobOutcome;
/// use stream_dsl::prelude::*;
///
/// let job = stream_job! { source(sequence(1u64..)).name("Numbers") |> discard() };
/// let running = job.spawn()?;
/// while running.metrics().stage("Numbers").is_some_and(|it| it.total.records_out < 1000) {
///     std::thread::yield_now();
/// }
/// assert_eq!(running.stop()?.outcome, JobOutcome::Stopped);
/// # Ok::<(), BoxError>(())
/// ```
#[must_use = "without its handle, nobody hears if the job fails"]
pub struct JobHandle {
    supervisor: JoinHandle<Result<JobReport, JobError>>,
    reporter: Arc<Reporter>,
    stop: Arc<AtomicBool>,
    savepoints: Sender<Savepoint>,
    attempt: Arc<Mutex<Option<Sender<Cue>>>>,
    ui_address: Option<SocketAddr>,
}

impl std::fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JobHandle").field("has_ended", &self.has_ended()).finish_non_exhaustive()
    }
}

/// A job that has been checked and is about to start.
pub struct Launch {
    supervisor: Supervisor,
    reporter: Arc<Reporter>,
    stop: Arc<AtomicBool>,
    savepoints: Sender<Savepoint>,
    attempt: Arc<Mutex<Option<Sender<Cue>>>>,
    ui: Option<(SocketAddr, Box<dyn Send>)>,
}

impl std::fmt::Debug for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Launch").finish_non_exhaustive()
    }
}

/// Reads a job's report from any thread.
#[derive(Clone)]
pub struct Monitor(Arc<Reporter>);

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

impl Monitor {
    /// See [`JobHandle::report`].
    pub fn report(&self) -> JobReport {
        self.0.report()
    }

    /// Where the current attempt is.
    pub fn phase(&self) -> Phase {
        self.0.phase()
    }

    /// The whole job, as far as this process has heard.
    pub fn overview(&self) -> Overview {
        self.0.overview()
    }
}

impl Launch {
    /// Setting `stop`, as a signal handler may, is the same as [`JobHandle::stop`].
    pub fn new(job: &JobGraph, cluster: Option<Cluster>, stop: Arc<AtomicBool>) -> Result<Self, JobError> {
        let environment = Environment::real();
        let reporter = Arc::new(Reporter::new(environment.clock.clone()));
        let (attempt, (savepoints, requests)) = (Arc::default(), channel());
        let controls = Controls {
            reporter: reporter.clone(),
            stop: stop.clone(),
            savepoints: requests,
            attempt: Arc::clone(&attempt),
        };
        Ok(Self {
            supervisor: Supervisor::new(job, cluster, environment, controls)?,
            reporter,
            stop,
            savepoints,
            attempt,
            ui: None,
        })
    }

    /// A way to watch the job.
    pub fn monitor(&self) -> Monitor {
        Monitor(self.reporter.clone())
    }

    /// Keeps the dashboard's server until the job has ended, and drops it before `wait` returns.
    pub fn keep_ui(&mut self, address: SocketAddr, server: Box<dyn Send>) {
        self.ui = Some((address, server));
    }

    /// Starts the job.
    pub fn start(self) -> Result<JobHandle, JobError> {
        let Self { supervisor, reporter, stop, savepoints, attempt, ui } = self;
        let ((ui_address, server), own_reporter) = (ui.unzip(), reporter.clone());
        let supervise = move || {
            let outcome = supervisor.run();
            drop(server);
            let outcome = outcome?;
            own_reporter.update(|report| report.outcome = outcome);
            Ok(own_reporter.report())
        };
        let supervisor = spawn_thread(Builder::new().name("supervisor".to_owned()), supervise)?;
        Ok(JobHandle { supervisor, reporter, stop, savepoints, attempt, ui_address })
    }
}

impl JobHandle {
    /// Waits until the job has ended.
    pub fn wait(self) -> Result<JobReport, JobError> {
        let panicked =
            |panic: Box<_>| Err(JobError::setup(format!("the job's supervisor panicked: {}", panic_message(&*panic))));
        self.supervisor.join().unwrap_or_else(panicked)
    }

    /// Stops the job and waits until it has ended. What it has read still reaches the sinks, which commit it, and a job
    /// with checkpoints takes a last one. No window or timer fires early, unless the job has `drain_on_stop`.
    pub fn stop(self) -> Result<JobReport, JobError> {
        self.stop.store(true, Relaxed);
        self.nudge();
        self.wait()
    }

    /// Saves the job's state in a new folder, which `--restore` can name, and waits until it is there. The job goes
    /// on. A path that exists is refused, unless it holds only what an interrupted savepoint left.
    ///
    /// In a cluster, only process 0 takes savepoints. If the job has a checkpoint folder, no other process needs to see
    /// `path`. Without one, every process writes there, and all must see a savepoint of over 32 MB to restore it.
    pub fn savepoint(&self, path: impl AsRef<Path>) -> Result<(), JobError> {
        stream_graph_core::check_checkpoint_place(path.as_ref()).map_err(JobError::savepoint)?;
        let (reply, answer) = channel();
        // Either end is dropped if the job ends or restarts first.
        let _ = self.savepoints.send(Savepoint { path: path.as_ref().to_owned(), reply });
        self.nudge();
        answer.recv().unwrap_or_else(|_| Err(JobError::savepoint("the job ended or failed first")))
    }

    /// How the job is doing so far.
    pub fn report(&self) -> JobReport {
        self.reporter.report()
    }

    /// The numbers of each stage so far, as in the [`report`](Self::report).
    pub fn metrics(&self) -> Metrics {
        self.report().metrics
    }

    /// Where the dashboard listens, if the job has one. This tells the port that was chosen for port 0.
    pub fn ui_address(&self) -> Option<SocketAddr> {
        self.ui_address
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.supervisor.is_finished() || self.report().outcome != JobOutcome::Running
    }

    fn nudge(&self) {
        if let Some(cues) = &*lock(&self.attempt) {
            // The attempt may just have ended.
            let _ = cues.send(Cue::Nudge);
        }
    }
}
