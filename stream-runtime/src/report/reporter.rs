//! Gathers what the threads of a process, and the other processes, have to say.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, UNIX_EPOCH};

use stream_operators::state::Budget;
use stream_operators::window::LEFTOVER_RECORDS;
use stream_operators::{Millis, log};

use super::job::{JobReport, Phase};
use crate::environment::{Clock, Environment};
use crate::layout::Layout;
use crate::metrics::{Cause, Checkpoints, Condition, Gauges, Overview, Share, SharedCheckpoint, StateSize, Warnings};
use crate::{CheckpointReport, lock};

const CHECKPOINT_HISTORY: usize = 100;
/// How many of those the dashboard draws.
const CHECKPOINTS_SHARED: usize = 40;
/// The first half stay, as they often name the cause of the rest.
const WARNINGS_KEPT: usize = 100;

/// What the dashboard and `/health` need besides the report.
#[derive(Default)]
struct Vitals {
    process: usize,
    processes: usize,
    cores: usize,
    budget: Weak<Budget>,
    running_since: Option<i64>,
    /// The job's restarts from before this process joined it.
    missed_restarts: u32,
    is_stopping: bool,
    resumed_one_at: Option<i64>,
    checkpoint_problem: Option<String>,
    /// By the clock's uptime, as is when a share was heard.
    checkpoint_began: Option<Duration>,
    peers: BTreeMap<usize, (Duration, Share)>,
}

/// Gathers the report from all threads of a job.
pub(crate) struct Reporter {
    clock: Arc<dyn Clock>,
    report: Mutex<JobReport>,
    phase: Mutex<Phase>,
    warned: Mutex<HashSet<String>>,
    warnings: Mutex<Warnings>,
    vitals: Mutex<Vitals>,
    gauges: OnceLock<Arc<Gauges>>,
    log: fn(&str),
}

impl Reporter {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            report: Mutex::default(),
            phase: Mutex::default(),
            warned: Mutex::default(),
            warnings: Mutex::default(),
            vitals: Mutex::default(),
            gauges: OnceLock::new(),
            log: log::warn,
        }
    }

    /// Warns through `eprintln!`, which a test runner shows only if the test fails.
    pub(crate) fn for_tests(clock: Arc<dyn Clock>) -> Self {
        Self {
            log: |text| if log::has_subscriber() { log::warn(text) } else { eprintln!("warning: {text}") },
            ..Self::new(clock)
        }
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut JobReport)) {
        change(&mut lock(&self.report));
    }

    pub(crate) fn phase(&self) -> Phase {
        lock(&self.phase).clone()
    }

    pub(crate) fn enter(&self, phase: Phase) {
        lock(&self.vitals).running_since = matches!(phase, Phase::Running { .. }).then(|| self.clock.now());
        *lock(&self.phase) = phase;
    }

    pub(crate) fn running_since(&self) -> Option<i64> {
        lock(&self.vitals).running_since
    }

    /// Comes before any [`overview`](Self::overview).
    pub(crate) fn watch(&self, process: usize, processes: usize, environment: &Environment) {
        let mut vitals = lock(&self.vitals);
        (vitals.process, vitals.processes) = (process, processes);
        vitals.cores = environment.limits.cores;
        vitals.budget = environment.budget.as_ref().map(Arc::downgrade).unwrap_or_default();
    }

    /// Forgets what held only for the last one.
    pub(crate) fn begin_attempt(&self) {
        self.enter(Phase::Starting);
        let mut vitals = lock(&self.vitals);
        (vitals.is_stopping, vitals.checkpoint_began) = (false, None);
        vitals.peers.values_mut().for_each(|(_, share)| share.running_since = None);
    }

    pub(crate) fn note_stopping(&self) {
        lock(&self.vitals).is_stopping = true;
    }

    pub(crate) fn note_resumed_one(&self, written_at: Option<i64>) {
        lock(&self.vitals).resumed_one_at = written_at;
    }

    /// Every task of this process is ready, so long after the attempt began.
    pub(crate) fn note_running(&self, startup: Duration) {
        self.update(|report| report.startup = startup);
        lock(&self.warnings).settle(Cause::ends_with_new_attempt, self.clock.now());
        self.enter(Phase::Running { since: Instant::now(), before: self.report().metrics.stages });
    }

    /// The first call makes them, and later attempts go on with the same.
    pub(crate) fn gauges(&self, layout: &Layout, process: usize) -> Arc<Gauges> {
        self.gauges.get_or_init(|| Arc::new(Gauges::new(layout, process))).clone()
    }

    pub(crate) fn report(&self) -> JobReport {
        let mut report = lock(&self.report).clone();
        report.metrics.stages = self.gauges.get().map(|gauges| gauges.read(self.clock.now())).unwrap_or_default();
        let totals = || report.metrics.stages.iter().map(|stage| &stage.total);
        report.late_records = totals().map(|total| total.late_records).sum();
        report.future_records = totals().map(|total| total.future_records).sum();
        report.rejected_records = totals().map(|total| total.rejected_records).sum();
        report.leftover_records = report.metrics.counter(LEFTOVER_RECORDS);
        JobReport { elapsed: self.clock.uptime(), ..report }
    }

    /// What the other processes hear of this one.
    pub(crate) fn share(&self) -> Share {
        let budget = lock(&self.vitals).budget.upgrade();
        let state = budget.map(|budget| budget.usage());
        let stages = self.gauges.get().map(|gauges| gauges.share(self.clock.now())).unwrap_or_default();
        let (uptime, warnings) = (self.clock.uptime(), lock(&self.warnings).list());
        let (report, vitals) = (lock(&self.report), lock(&self.vitals));
        let history = &report.metrics.checkpoint_history;
        Share {
            uptime,
            running_since: vitals.running_since,
            restarts: report.restarts + vitals.missed_restarts,
            cores: vitals.cores,
            state: state.map(|[in_memory, memory_limit, on_disk]| StateSize { in_memory, memory_limit, on_disk }),
            warnings,
            warning_count: report.warnings.len() as u64 + report.omitted_warnings,
            checkpoints: Checkpoints {
                complete: report.checkpoints,
                failed: report.metrics.failed_checkpoints,
                history: history[history.len().saturating_sub(CHECKPOINTS_SHARED)..].iter().map(shared).collect(),
                resumed_one_at: vitals.resumed_one_at,
                problem: vitals.checkpoint_problem.clone(),
                under_way_for: vitals.checkpoint_began.map(|began| uptime.saturating_sub(began)),
            },
            stages,
        }
    }

    pub(crate) fn hear(&self, process: usize, share: Share) {
        if let Some(gauges) = self.gauges.get() {
            gauges.hear(process, &share.stages);
        }
        let missed = share.restarts.saturating_sub(lock(&self.report).restarts);
        let mut vitals = lock(&self.vitals);
        vitals.missed_restarts = vitals.missed_restarts.max(missed);
        vitals.peers.insert(process, (self.clock.uptime(), share));
    }

    pub(crate) fn overview(&self) -> Overview {
        let (phase, share, now) = (self.phase(), self.share(), self.clock.now());
        let stages = self.gauges.get().map(|gauges| gauges.read(now)).unwrap_or_default();
        let vitals = lock(&self.vitals);
        let condition = match phase {
            Phase::Starting => Some(Condition::Starting),
            Phase::Connecting(peers) => Some(Condition::Connecting(peers)),
            Phase::Restarting => Some(Condition::Restarting),
            Phase::Running { .. } => vitals.is_stopping.then_some(Condition::Stopping),
        };
        let with_age = |(heard, peer): &(Duration, Share)| (share.uptime.saturating_sub(*heard), peer.clone());
        let mut shares: Vec<_> =
            (0..vitals.processes).map(|process| vitals.peers.get(&process).map(with_age)).collect();
        shares[vitals.process] = Some((Duration::ZERO, share));
        drop(vitals);
        Overview::new(condition, shares, stages, now)
    }

    pub(crate) fn begin_checkpoint(&self) {
        lock(&self.vitals).checkpoint_began = Some(self.clock.uptime());
    }

    /// With no `problem`, it was the savepoint of a job that takes no checkpoints.
    pub(crate) fn fail_checkpoint(&self, problem: Option<&str>) {
        self.update(|report| report.metrics.failed_checkpoints += 1);
        let mut vitals = lock(&self.vitals);
        vitals.checkpoint_began = None;
        vitals.checkpoint_problem = problem.map(str::to_owned);
    }

    pub(crate) fn add_checkpoint(&self, checkpoint: CheckpointReport) {
        let mut vitals = lock(&self.vitals);
        (vitals.checkpoint_began, vitals.checkpoint_problem) = (None, None);
        drop(vitals);
        self.settle(Cause::Checkpoint);
        let CheckpointReport { path, bytes, duration, .. } = &checkpoint;
        log::detail(&format!("wrote {} with {bytes} new bytes in {duration:.1?}", path.display()));
        self.update(|report| {
            report.checkpoints += 1;
            let history = &mut report.metrics.checkpoint_history;
            history.push(checkpoint);
            history.drain(..history.len().saturating_sub(CHECKPOINT_HISTORY));
        });
    }

    /// Warns unless this `topic` has had a warning. Topics are kept for good, so they must be few.
    pub(crate) fn warn_once(&self, topic: String, text: impl FnOnce() -> String) {
        if lock(&self.warned).insert(topic) {
            self.warn(text());
        }
    }

    /// The same for something that lasts until it is [settled](Self::settle). If it comes back, it is listed again on
    /// the dashboard, but not logged.
    pub(crate) fn warn_once_of(&self, cause: Cause, topic: String, text: impl FnOnce() -> String) {
        if lock(&self.warned).insert(topic) {
            return self.warn_of(cause, text());
        }
        let mut warnings = lock(&self.warnings);
        if !warnings.has_open(cause) {
            warnings.add(Some(cause), text(), self.clock.now());
        }
    }

    pub(crate) fn warn_of(&self, cause: Cause, text: String) {
        self.record(Some(cause), text);
    }

    pub(crate) fn settle(&self, cause: Cause) {
        lock(&self.warnings).settle(|other| other == cause, self.clock.now());
    }

    pub(crate) fn warn(&self, text: String) {
        self.record(None, text);
    }

    fn record(&self, cause: Option<Cause>, text: String) {
        (self.log)(&text);
        lock(&self.warnings).add(cause, text.clone(), self.clock.now());
        self.update(|report| {
            if report.warnings.len() == WARNINGS_KEPT {
                report.warnings.remove(WARNINGS_KEPT / 2);
                report.omitted_warnings += 1;
            }
            report.warnings.push(text);
        });
    }
}

fn shared(checkpoint: &CheckpointReport) -> SharedCheckpoint {
    let &CheckpointReport { bytes, duration, pause, .. } = checkpoint;
    let name = checkpoint.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let completed_at = Millis::from(checkpoint.completed_at.duration_since(UNIX_EPOCH).unwrap_or_default()).get();
    SharedCheckpoint { name, completed_at, bytes, duration, pause }
}
