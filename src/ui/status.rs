//! What the page fetches for each reading. It is not a public format: the page and this file change together.

use std::path::Path;

use serde_json::{Value, json};
use stream_runtime::{Checkpoints, Condition, Monitor, Overview, Share, Warning};

use super::health::Health;
use crate::{Cluster, Mode, Partitioning, Readings, StreamGraph, StreamNode};

/// The width and height of a stage in the page's graph.
const CARD: (f64, f64) = (236.0, 70.0);

pub(super) struct Status {
    /// What never changes, as JSON.
    job: String,
}

impl Status {
    pub(super) fn new(graph: &StreamGraph, cluster: Option<&Cluster>) -> Self {
        let settings = graph.settings();
        let job = json!({
            "name": settings.name,
            "batch": graph.mode() == Mode::Batch,
            "parallelism": settings.parallelism,
            "process": cluster.map_or(0, Cluster::process),
            "processes": cluster.map_or(1, Cluster::processes),
            "takesCheckpoints": settings.checkpoints.dir.is_some(),
            "settings": settings_in_words(graph),
            // Any value may be a secret.
            "parameters": Vec::from_iter(settings.parameters.keys()),
            "stages": Value::from_iter(graph.nodes().map(|node| stage(graph, node))),
            "diagram": stream_graph_core::diagram(graph, CARD),
        });
        Self { job: job.to_string() }
    }

    pub(super) fn to_json(&self, monitor: &Monitor) -> String {
        let (report, Overview { now, condition, shares, stages }) = (monitor.report(), monitor.overview());
        let stages = stages.iter().map(|stage| {
            let subtasks = stage.subtasks.iter().map(|(index, subtask)| json!([index, readings(subtask)]));
            json!({ "id": stage.id, "total": readings(&stage.total), "subtasks": Value::from_iter(subtasks) })
        });
        let Health { is_good, is_running, headline, detail } = Health::of(&condition);
        let tone = match condition {
            Condition::Running => "good",
            _ if is_running && !is_good => "bad",
            _ => "warn",
        };
        let live = json!({
            "now": now,
            "elapsed": report.elapsed.as_secs_f64(),
            "condition": { "tone": tone, "isRunning": is_running, "headline": headline, "detail": detail },
            "restarts": shares.iter().flatten().map(|share| share.restarts).max(),
            "resumedFrom": report.resumed_from.as_deref().map(Path::to_string_lossy),
            "checkpoints": shares[0].as_ref().map(|first| checkpoints(&first.checkpoints)),
            "processes": Value::from_iter(shares.iter().map(|share| share.as_ref().map(process))),
            "stages": Value::from_iter(stages),
        });
        format!(r#"{{"job":{},"live":{live}}}"#, self.job)
    }
}

fn process(share: &Share) -> Value {
    let warning = |it: &Warning| json!({ "text": it.text, "at": it.at, "overAt": it.over_at });
    json!({
        "uptime": share.uptime.as_secs_f64(),
        "runningSince": share.running_since,
        "cores": share.cores,
        "state": share.state.map(|it| json!({ "memory": it.in_memory, "limit": it.memory_limit, "disk": it.on_disk })),
        "warnings": Value::from_iter(share.warnings.iter().map(warning)),
        "warningCount": share.warning_count,
    })
}

fn stage(graph: &StreamGraph, node: &StreamNode) -> Value {
    let goes_by_record = |way| matches!(way, Partitioning::Hash | Partitioning::Custom | Partitioning::Global);
    let (place, timing) = (node.stage().location(), node.work().timing);
    json!({
        "id": node.id(),
        "name": node.name(),
        "kind": format!("{:?}", node.kind()),
        "place": format!("{}:{}", place.file(), place.line()),
        "parallelism": node.parallelism(),
        "slotGroup": node.slot_sharing_group(),
        "makesWatermarks": timing.makes_watermarks,
        "maySkew": graph.in_edges(node.id()).any(|edge| goes_by_record(edge.partitioning())),
        "isAsync": timing.in_flight > 0,
    })
}

fn readings(readings: &Readings) -> Value {
    json!({
        "in": readings.records_in,
        "out": readings.records_out,
        "late": readings.late_records,
        "rejected": readings.rejected_records,
        "busy": readings.busy.as_secs_f64(),
        "blocked": readings.back_pressured.as_secs_f64(),
        "watermark": readings.watermark,
        "lag": readings.watermark_lag.map(crate::Millis::get),
        "slowestInput": readings.slowest_input,
        "idle": readings.is_idle,
        "ended": readings.has_ended,
        "keys": readings.keys,
        "saved": readings.saved_bytes,
        "unread": readings.lag_records,
        "progress": readings.progress,
        "counters": Vec::from_iter(&readings.counters),
    })
}

fn checkpoints(checkpoints: &Checkpoints) -> Value {
    let history = checkpoints.history.iter().map(|it| {
        json!({
            "name": it.name,
            "completed": it.completed_at,
            "bytes": it.bytes,
            "duration": it.duration.as_secs_f64() * 1e3,
            "pause": it.pause.as_secs_f64() * 1e3,
        })
    });
    json!({
        "complete": checkpoints.complete,
        "failed": checkpoints.failed,
        "history": Value::from_iter(history),
        "resumedOneAt": checkpoints.resumed_one_at,
    })
}

fn settings_in_words(graph: &StreamGraph) -> Vec<(&'static str, String)> {
    let (settings, checkpoints) = (graph.settings(), &graph.settings().checkpoints);
    let (dir, restart) = (checkpoints.dir.as_ref(), checkpoints.restart);
    let restarts = match restart.attempts {
        0 => "never".to_owned(),
        attempts => format!("up to {attempts} times in a row, first after {}", restart.back_off),
    };
    let rows = [
        ("Mode", Some(format!("{:?}", graph.mode()).to_lowercase())),
        ("Parallelism", Some(settings.parallelism.to_string())),
        ("Maximum parallelism", settings.max_parallelism.map(|it| it.to_string())),
        ("Chaining", Some(if settings.chaining { "on" } else { "off" }.to_owned())),
        ("Uids", settings.require_uids.then(|| "required".to_owned())),
        ("Buffer timeout", Some(settings.buffer_timeout.to_string())),
        ("Stall warning", Some(settings.stall_warning.to_string())),
        ("Checkpoint folder", Some(dir.map_or("none".to_owned(), |dir| dir.display().to_string()))),
        ("Checkpoint interval", dir.map(|_| format!("{}, keeping {}", checkpoints.interval, checkpoints.keep))),
        ("Restore", checkpoints.restore.as_ref().map(|path| path.display().to_string())),
        ("Dropped state", Some(checkpoints.drop_state.join(", ")).filter(|stages| !stages.is_empty())),
        ("Restart", Some(restarts)),
    ];
    rows.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
