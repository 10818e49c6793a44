//! The report that users see.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::{Metrics, StageMetrics};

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
    /// Records that are in no result, because the input ended before a `count_window` or `every_records` had enough.
    pub leftover_records: u64,
    /// What the job warned of: the first 50 warnings and the last 50. Each also went to `tracing`, or to standard
    /// error if there is no subscriber.
    pub warnings: Vec<String>,
    /// How many warnings came between the first 50 and the last 50.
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
