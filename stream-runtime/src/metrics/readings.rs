//! The numbers that users see.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use stream_graph_core::{NodeId, Stage};
use stream_operators::Millis;

/// One complete checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// Its folder.
    pub path: PathBuf,
    /// How many bytes it wrote: what has changed since the one before, or all state.
    pub bytes: u64,
    /// The longest that one subtask stood still to copy its state.
    pub pause: Duration,
    /// The time from its start until it was on disk.
    pub duration: Duration,
    /// When it was on disk.
    pub completed_at: SystemTime,
}

/// What a job's stages have done in this run and this process. Counts go on across restarts.
///
/// ```
/// use stream_dsl::prelude::*;
///
/// let job = stream_job! {
///     source(sequence(1..=100u32))
///         |> process(|n, ctx| if n % 10 == 0 { ctx.emit(n) } else { ctx.count("skipped", 1) }).name("Tens")
///         |> discard()
/// };
/// let metrics = job.parallelism(2).execute()?.metrics;
/// assert_eq!(metrics.counter("skipped"), 90);
///
/// let tens = metrics.stage("Tens").expect("the job has that stage");
/// assert_eq!((tens.total.records_in, tens.total.records_out), (100, 10));
/// assert_eq!(tens.subtasks[&1].records_in, 50);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Metrics {
    /// Every stage of the plan, each after those that it reads.
    pub stages: Vec<StageMetrics>,
    /// The last 100 complete checkpoints, oldest first. In a cluster only process 0 has any.
    pub checkpoint_history: Vec<CheckpointReport>,
    /// How many checkpoints could not be written.
    pub failed_checkpoints: u64,
}

impl Metrics {
    /// The first stage with this name in the plan. If there is none, `"Numbers"` also finds `"Source: Numbers"`, and
    /// then `"Sink: Numbers"`.
    pub fn stage(&self, name: &str) -> Option<&StageMetrics> {
        let find = |prefix: &str| self.stages.iter().find(|it| it.stage.name().strip_prefix(prefix) == Some(name));
        ["", "Source: ", "Sink: "].into_iter().find_map(find)
    }

    /// What `ctx.count` has counted under this name, in all stages.
    pub fn counter(&self, name: &str) -> u64 {
        self.stages.iter().filter_map(|it| it.total.counters.get(name).copied()).fold(0, u64::saturating_add)
    }
}

/// The numbers of one stage. [`Metrics`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageMetrics {
    /// Its id in the plan.
    pub id: NodeId,
    /// Its name and its place in the code.
    pub stage: Stage,
    /// Its subtasks together: counts and times are sums, and the watermark is the one that later stages wait for.
    pub total: Readings,
    /// Its subtasks in this process, by their index.
    pub subtasks: BTreeMap<usize, Readings>,
}

/// The numbers of one subtask, or of several together. [`Metrics`] has an example.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Readings {
    /// Records that it was given, on all inputs.
    pub records_in: u64,
    /// Records that it passed on, side outputs included.
    pub records_out: u64,
    /// Records that came too late for it.
    pub late_records: u64,
    /// Records that were dated too far after the clock to move its watermark.
    pub future_records: u64,
    /// Records that it set aside through `rejects_to` or `try_map_to`.
    pub rejected_records: u64,
    /// Time in its own code, or with requests of `map_async` under way. It is sampled, about every 10 ms.
    pub busy: Duration,
    /// Time in which there was more to read, and it waited for a later stage. It is sampled too.
    pub back_pressured: Duration,
    /// The last watermark that it passed on, or for a sink the last that it got. The end of the input does not count.
    pub watermark: Option<i64>,
    /// How far that is behind the clock, until it has ended.
    pub watermark_lag: Option<Millis>,
    /// A description of the split or input that its watermark waits for, if the job has several.
    pub slowest_input: Option<String>,
    /// Whether event time has stopped waiting for it, as after `idle_after`.
    pub is_idle: bool,
    /// Whether its input has ended.
    pub has_ended: bool,
    /// How many keys have state, if it is keyed.
    pub keys: Option<u64>,
    /// How many timers are waiting, yours or the stage's own, if it is a stage that has timers.
    pub timers: Option<u64>,
    /// The bytes of its state in the last checkpoint, which a restore would read.
    pub saved_bytes: Option<u64>,
    /// How many records are waiting to be read, if it is a source that knows, as Kafka's does.
    pub lag_records: Option<u64>,
    /// How much of this run's input it has read, from 0 to 1, if it is a source that knows its size.
    pub progress: Option<f64>,
    /// What `ctx.count` has counted, by name.
    pub counters: BTreeMap<String, u64>,
    /// What `progress` is a share of.
    pub(super) input_size: f64,
}

impl Readings {
    pub(super) fn total(subtasks: &BTreeMap<usize, Self>) -> Self {
        let all = || subtasks.values();
        let awaited = || all().filter(|it| !it.is_idle && !it.has_ended);
        let least = awaited().min_by_key(|it| it.watermark);
        let pace = least.or_else(|| all().max_by_key(|it| (it.watermark, !it.has_ended)));
        let has_ended = !subtasks.is_empty() && all().all(|it| it.has_ended);
        let input_size: f64 = all().map(|it| it.input_size).sum();
        let read: Option<f64> = all().map(|it| Some(it.progress? * it.input_size)).sum();
        let mut counters = BTreeMap::<String, u64>::new();
        for (name, &count) in all().flat_map(|it| &it.counters) {
            let sum = counters.entry(name.clone()).or_default();
            *sum = sum.saturating_add(count);
        }
        Self {
            records_in: all().map(|it| it.records_in).sum(),
            records_out: all().map(|it| it.records_out).sum(),
            late_records: all().map(|it| it.late_records).sum(),
            future_records: all().map(|it| it.future_records).sum(),
            rejected_records: all().map(|it| it.rejected_records).sum(),
            busy: all().map(|it| it.busy).sum(),
            back_pressured: all().map(|it| it.back_pressured).sum(),
            watermark: pace.and_then(|it| it.watermark),
            watermark_lag: None,
            slowest_input: pace.and_then(|it| it.slowest_input.clone()),
            is_idle: !subtasks.is_empty() && !has_ended && awaited().next().is_none(),
            has_ended,
            keys: all().filter_map(|it| it.keys).reduce(|a, b| a + b),
            timers: all().filter_map(|it| it.timers).reduce(|a, b| a + b),
            saved_bytes: all().filter_map(|it| it.saved_bytes).reduce(|a, b| a + b),
            lag_records: all().filter_map(|it| it.lag_records).reduce(u64::saturating_add),
            progress: read.filter(|_| !subtasks.is_empty()).map(|read| share(read, input_size)),
            counters,
            input_size,
        }
    }

    pub(super) fn with_lag(self, now: i64) -> Self {
        let lag = self.watermark.filter(|_| !self.has_ended).map(|time| Millis::new(now.saturating_sub(time)));
        Self { watermark_lag: lag, ..self }
    }
}

/// An empty input counts as fully read.
pub(super) fn share(read: f64, size: f64) -> f64 {
    if size > 0.0 { (read / size).clamp(0.0, 1.0) } else { 1.0 }
}
