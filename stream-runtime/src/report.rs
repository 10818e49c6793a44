//! What a job has to say about its run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use stream_operators::log;
use stream_operators::window::LEFTOVER_RECORDS;

use crate::environment::Clock;
use crate::layout::Layout;
use crate::metrics::Gauges;
use crate::{CheckpointReport, Metrics, StageMetrics, lock};

const CHECKPOINT_HISTORY: usize = 100;
/// The first half stay, as they often name the cause of the rest.
const WARNINGS_KEPT: usize = 100;

/// How a job's run went. In a cluster, each process reports on its own share.
///
/// ```
/// use stream_dsl::JobOutcome;
/// use stream_dsl::prelude::*;
///
/// const BAD: OutputTag<String> = OutputTag::new("bad");
/// let job = stream_job! {
///     let numbers = source(text_lines("1\ntwo\n3")) |> try_map_to(BAD, |line| line.parse::<u32>().map_err(|_| line));
///     numbers |> print();
///     numbers |> side_output(BAD) |> discard()
/// };
/// let report = job.execute()?;
/// assert_eq!((report.outcome, report.rejected_records), (JobOutcome::Finished, 1));
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobReport {
    /// Whether and how it ended.
    pub outcome: JobOutcome,
    /// How long it has run.
    pub elapsed: Duration,
    /// Records that came too late for a window or join in this run, whether dropped or sent to `late_to`.
    pub late_records: u64,
    /// Records of this run that were dated too far after the clock to move the watermark.
    pub future_records: u64,
    /// Records that `rejects_to` or `try_map_to` set aside in this run.
    pub rejected_records: u64,
    /// Records that are in no result because a `count_window`, or a window with `every_records`, ended short of its count.
    pub leftover_records: u64,
    /// What the job warned of: the first 50 warnings and the last 50. Each also went to `tracing`, or to standard
    /// error if there is no subscriber.
    pub warnings: Vec<String>,
    /// How many more came between those.
    pub omitted_warnings: u64,
    /// The checkpoint or savepoint that it last resumed from.
    pub resumed_from: Option<PathBuf>,
    /// The time from its last start until every stage had its state and was ready.
    pub startup: Duration,
    /// How often it restarted after a failure.
    pub restarts: u32,
    /// How many checkpoints it completed. [`Metrics::checkpoint_history`] has the last of them.
    pub checkpoints: u64,
    /// The numbers of each stage.
    pub metrics: Metrics,
}

/// Whether and how a job ended without failing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobOutcome {
    /// It has not ended.
    #[default]
    Running,
    /// It read all its input.
    Finished,
    /// It was asked to stop, or the reader of its standard output went away.
    Stopped,
    /// Its checkpoint says that an earlier run finished, so it did nothing.
    AlreadyFinished,
}

/// Where a job's current attempt is.
#[derive(Clone, Debug, Default)]
pub enum Phase {
    /// Its stages are getting ready.
    #[default]
    Starting,
    /// It waits for these processes of its cluster.
    Connecting(Vec<String>),
    /// Every stage is ready.
    Running {
        /// Since when.
        since: Instant,
        /// The numbers at that time, which include those of earlier attempts.
        before: Vec<StageMetrics>,
    },
    /// It has failed, and another follows.
    Restarting,
}

/// Gathers the report from all threads of a job.
pub(crate) struct Reporter {
    clock: Arc<dyn Clock>,
    report: Mutex<JobReport>,
    phase: Mutex<Phase>,
    warned: Mutex<HashSet<String>>,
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
        *lock(&self.phase) = phase;
    }

    /// Every task of this process is ready, so long after the attempt began.
    pub(crate) fn note_running(&self, startup: Duration) {
        self.update(|report| report.startup = startup);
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

    pub(crate) fn add_checkpoint(&self, checkpoint: CheckpointReport) {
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

    pub(crate) fn warn(&self, text: String) {
        (self.log)(&text);
        self.update(|report| {
            if report.warnings.len() == WARNINGS_KEPT {
                report.warnings.remove(WARNINGS_KEPT / 2);
                report.omitted_warnings += 1;
            }
            report.warnings.push(text);
        });
    }
}
