//! One process's numbers in Prometheus's text format. A sum over all processes counts nothing twice.

use std::fmt::{self, Formatter};
use std::time::UNIX_EPOCH;

use stream_runtime::{Monitor, StateSize};

use super::health::Health;
use crate::{CheckpointReport, Cluster, JobReport, Mode, NodeId, Readings, StageMetrics, StreamGraph};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A metric's name, its help, and how to read it. One whose name ends in `_total` is a counter.
type Family<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_SUBTASK: [Family<Readings>; 15] = [
    ("records_in_total", "Records that a subtask was given.", |it| Some(it.records_in as f64)),
    ("records_out_total", "Records that a subtask passed on.", |it| Some(it.records_out as f64)),
    ("late_records_total", "Records that came too late.", |it| Some(it.late_records as f64)),
    ("rejected_records_total", "Records that were set aside as bad.", |it| Some(it.rejected_records as f64)),
    ("busy_seconds_total", "Time in a subtask's own work.", |it| Some(it.busy.as_secs_f64())),
    ("back_pressured_seconds_total", "Time spent waiting for later stages.", |it| {
        Some(it.back_pressured.as_secs_f64())
    }),
    ("watermark_timestamp_seconds", "How far event time has come.", |it| Some(it.watermark? as f64 / 1e3)),
    ("watermark_lag_seconds", "How far the watermark is behind the clock.", |it| {
        Some(it.watermark_lag?.get() as f64 / 1e3)
    }),
    ("keys", "Keys with state. A window counts one for each slice of time.", |it| Some(it.keys? as f64)),
    ("timers", "Timers that are waiting.", |it| Some(it.timers? as f64)),
    ("saved_state_bytes", "A subtask's state in the last checkpoint.", |it| Some(it.saved_bytes? as f64)),
    ("lag_records", "Records that a source has yet to read.", |it| Some(it.lag_records? as f64)),
    ("progress_ratio", "The share of its input that a source has read.", |it| it.progress),
    ("idle", "Whether event time has stopped waiting for a subtask.", |it| Some(it.is_idle.into())),
    ("ended", "Whether a subtask's input has ended.", |it| Some(it.has_ended.into())),
];

const OF_JOB: [Family<JobReport>; 4] = [
    ("uptime_seconds", "How long the job has run.", |it| Some(it.elapsed.as_secs_f64())),
    ("warnings_total", "Warnings that the job gave.", |it| Some(it.warnings.len() as f64 + it.omitted_warnings as f64)),
    ("checkpoints_total", "Complete checkpoints.", |it| Some(it.checkpoints as f64)),
    ("failed_checkpoints_total", "Checkpoints that could not be written.", |it| {
        Some(it.metrics.failed_checkpoints as f64)
    }),
];

const OF_CHECKPOINT: [Family<CheckpointReport>; 3] = [
    ("last_checkpoint_size_bytes", "The bytes that the last checkpoint wrote.", |it| Some(it.bytes as f64)),
    ("last_checkpoint_duration_seconds", "How long the last checkpoint took.", |it| Some(it.duration.as_secs_f64())),
    ("last_checkpoint_pause_seconds", "The longest that a subtask paused for it.", |it| Some(it.pause.as_secs_f64())),
];

const OF_STATE: [Family<StateSize>; 3] = [
    ("state_memory_bytes", "An estimate of the state in memory.", |it| Some(it.in_memory as f64)),
    ("state_memory_limit_bytes", "The size at which state spills to disk.", |it| Some(it.memory_limit as f64)),
    ("state_disk_bytes", "The files that state has spilled to.", |it| Some(it.on_disk as f64)),
];

pub(super) struct Exporter {
    job_name: String,
    process: usize,
    has_checkpoint_folder: bool,
    watermark_makers: Vec<NodeId>,
}

impl Exporter {
    pub(super) fn new(graph: &StreamGraph, cluster: Option<&Cluster>) -> Self {
        let (settings, process) = (graph.settings(), cluster.map_or(0, Cluster::process));
        let makers = graph.nodes().filter(|node| node.work().timing.makes_watermarks && graph.mode() != Mode::Batch);
        Self {
            job_name: settings.name.clone(),
            process,
            has_checkpoint_folder: settings.checkpoints.dir.is_some(),
            watermark_makers: makers.map(|node| node.id()).collect(),
        }
    }

    pub(super) fn text(&self, monitor: &Monitor) -> String {
        fmt::from_fn(|out| self.write(out, monitor)).to_string()
    }

    fn write(&self, out: &mut Formatter<'_>, monitor: &Monitor) -> fmt::Result {
        let (report, overview) = (monitor.report(), monitor.overview());
        family(out, "job_info", "The job's name.", [(format!("name={}", quoted(&self.job_name)), 1.0)])?;
        let is_healthy = Health::of(&overview.condition).is_good;
        family(out, "healthy", "Whether /health answers 200.", [("", is_healthy.into())])?;
        unlabelled(out, &OF_JOB, Some(&report))?;
        let own = overview.shares[self.process].as_ref();
        // All processes restart together, so only one of them counts.
        let restarts = own.filter(|_| self.process == 0).map_or(0, |own| own.restarts);
        family(out, "restarts_total", "The job's restarts after a failure.", [("", restarts.into())])?;
        unlabelled(out, &OF_STATE, own.and_then(|own| own.state.as_ref()))?;
        let last = report.metrics.checkpoint_history.last();
        unlabelled(out, &OF_CHECKPOINT, last)?;
        // An alert on the last checkpoint's age must also fire if none ever succeeds.
        let time = last.map(|it| it.completed_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64());
        let time = time.or((self.has_checkpoint_folder && self.process == 0).then_some(0.0));
        let help = "When the last checkpoint was complete, or 0 until this run has one.";
        family(out, "last_checkpoint_timestamp_seconds", help, time.map(|time| ("", time)))?;
        self.write_awaited_watermarks(out, &report)?;
        write_subtasks(out, &report)
    }

    /// An alert cannot go by every stage's watermark: an input that was silent from the start has none, and the stages
    /// after an idle input stand still without being idle themselves.
    fn write_awaited_watermarks(&self, out: &mut Formatter<'_>, report: &JobReport) -> fmt::Result {
        let makers = report.metrics.stages.iter().filter(|stage| self.watermark_makers.contains(&stage.id));
        let awaited = makers.flat_map(labelled_subtasks).filter(|(_, it)| !it.is_idle && !it.has_ended);
        let times = awaited.map(|(labels, it)| (labels, it.watermark.unwrap_or(0) as f64 / 1e3));
        let help = "The watermark of an input that event time waits for, or 0 until it has one.";
        family(out, "awaited_watermark_timestamp_seconds", help, times)
    }
}

fn unlabelled<T>(out: &mut Formatter<'_>, families: &[Family<T>], of: Option<&T>) -> fmt::Result {
    families.iter().try_for_each(|&(name, help, read)| family(out, name, help, of.and_then(read).map(|it| ("", it))))
}

fn labelled_subtasks(stage: &StageMetrics) -> impl Iterator<Item = (String, &Readings)> {
    // Two stages may have the same name, so the id is a label too.
    let labels = format!("stage={},id=\"{}\"", quoted(stage.stage.name()), stage.id);
    stage.subtasks.iter().map(move |(index, it)| (format!("{labels},subtask=\"{index}\""), it))
}

fn write_subtasks(out: &mut Formatter<'_>, report: &JobReport) -> fmt::Result {
    let subtasks = Vec::from_iter(report.metrics.stages.iter().flat_map(labelled_subtasks));
    for (name, help, read) in OF_SUBTASK {
        family(out, name, help, subtasks.iter().filter_map(|(labels, readings)| Some((labels, read(readings)?))))?;
    }
    let counters = subtasks.iter().flat_map(|(labels, readings)| {
        readings.counters.iter().map(move |(name, &count)| (format!("{labels},name={}", quoted(name)), count as f64))
    });
    family(out, "user_total", "What the job's own code has counted.", counters)
}

fn family(
    out: &mut Formatter<'_>,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
) -> fmt::Result {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(out, "# HELP stream_dsl_{name} {help}\n# TYPE stream_dsl_{name} {kind}")?;
    samples.into_iter().try_for_each(|(labels, value)| match labels.as_ref() {
        "" => writeln!(out, "stream_dsl_{name} {value}"),
        labels => writeln!(out, "stream_dsl_{name}{{{labels}}} {value}"),
    })
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
