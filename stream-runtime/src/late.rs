//! What becomes of late records, and what the user is told. None is lost unless the job's author asked for that.

use std::collections::HashSet;

use stream_graph_core::work::Lateness;
use stream_graph_core::{NodeId, StreamGraph, StreamNode};
use stream_operators::window::LateRecords;
use stream_operators::{BoxError, Millis};

use crate::JobError;
use crate::layout::is_endless;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct TooLate(String);

/// Fails, or lets the job go on, perhaps with a warning that the stage should give once.
///
/// `seen_disorder` gives the greatest disorder that a `watermarks` stage has seen.
pub(crate) fn judge(
    graph: &StreamGraph,
    node: NodeId,
    late: LateRecords,
    seen_disorder: &dyn Fn(NodeId) -> Millis,
) -> Result<Option<String>, BoxError> {
    let is_set_aside = graph[node].work().timing.lateness == Lateness::SetAside;
    if !is_set_aside && !graph.settings().drop_late {
        return Err(TooLate(format!("{}. {}", what_happened(late), ways_out(graph, node, late, seen_disorder))).into());
    }
    if late.unused == 0 {
        return Ok(Some(format!("it uses late records only in the windows that are left: {}", what_happened(late))));
    }
    if is_set_aside {
        return Ok(None);
    }
    Ok(Some(format!("it drops late records, as the job asks: {}", what_happened(late))))
}

/// What an endless job says when it starts, if a late record would end it.
pub(crate) fn notice_at_start(graph: &StreamGraph) -> Option<String> {
    if graph.settings().drop_late {
        return None;
    }
    let would_fail = |node: &&StreamNode| matches!(node.work().timing.lateness, Lateness::Window | Lateness::Strict);
    let has_endless_input = |node: &&StreamNode| above(graph, node.id(), |_| false).into_iter().any(is_endless);
    let at_risk: Vec<_> = graph.nodes().filter(would_fail).filter(has_endless_input).collect();
    if at_risk.is_empty() {
        return None;
    }
    let stages: Vec<_> = at_risk.iter().map(|node| node.stage().to_string()).collect();
    let ways = ways_to_go_on(at_risk.iter().all(|node| node.work().timing.lateness == Lateness::Window));
    Some(format!("the job's input has no end, and one late record at {} will fail it; {ways}", stages.join(" or ")))
}

/// Whether a restart would only meet the same record again.
pub(crate) fn is_late_record(error: &JobError) -> bool {
    matches!(error, JobError::Stage { error, .. } if error.is::<TooLate>())
}

/// How much further behind the watermark would have had to be. There is no such span once the input has ended.
fn late_by(late: LateRecords) -> Option<Millis> {
    (late.watermark < i64::MAX).then(|| Millis::new(late.watermark.saturating_sub(late.earliest).saturating_add(1)))
}

fn what_happened(late: LateRecords) -> String {
    let LateRecords { earliest, watermark, unused } = late;
    let Some(late_by) = late_by(late) else {
        return format!(
            "a record with timestamp {earliest} is late, since it came after the stage's input had ended, as one does \
             that is added to a file which a resumed job had finished"
        );
    };
    let loss = if unused == 0 { ", so a result that has gone out may lack it" } else { "" };
    format!("a record with timestamp {earliest} came {late_by} late, when the watermark was {watermark}{loss}")
}

fn ways_to_go_on(is_window: bool) -> String {
    format!(
        "set late records aside with `.late_to(TAG)` on the {}, or drop late records with `job.drop_late()` or \
         `--drop-late`",
        if is_window { "window" } else { "stage" }
    )
}

fn ways_out(graph: &StreamGraph, node: NodeId, late: LateRecords, seen_disorder: &dyn Fn(NodeId) -> Millis) -> String {
    let is_window = graph[node].work().timing.lateness == Lateness::Window;
    let mut to_keep = Vec::new();
    if let Some(late_by) = late_by(late) {
        to_keep.extend(slower_watermarks(graph, node, late_by, seen_disorder));
        // A window that fires again would be late in its turn for the next.
        if is_window && !feeds_window_or_join(graph, node) {
            to_keep.push(format!("let the window fire again with `.allowed_lateness({late_by})`"));
        }
    }
    if !graph.nodes().any(is_endless) && graph.feedback_edges().next().is_none() {
        to_keep.push("run with `--mode batch`".to_owned());
    }
    let to_go_on = ways_to_go_on(is_window);
    let checkpoints = &graph.settings().checkpoints;
    // A checkpoint holds the watermark that made the record late, and has lost the windows that fired before it.
    if checkpoints.dir.is_some() || checkpoints.restore.is_some() {
        let changes = if to_keep.is_empty() { String::new() } else { format!(", and {}", to_keep.join(", or ")) };
        return format!("To resume, {to_go_on}. To use the record, start afresh without the checkpoints{changes}");
    }
    if to_keep.is_empty() {
        return format!("To go on without it, {to_go_on}");
    }
    format!("To use it, {}. To go on without it, {to_go_on}", to_keep.join(", or "))
}

/// How the stages that make the watermarks of `node` would have kept the record.
fn slower_watermarks(
    graph: &StreamGraph,
    node: NodeId,
    late_by: Millis,
    seen_disorder: &dyn Fn(NodeId) -> Millis,
) -> Option<String> {
    let makes_watermarks = |node: &StreamNode| node.work().timing.makes_watermarks;
    let (mut widest, mut changes, mut gives_up_on_splits) = (None, Vec::new(), false);
    for maker in above(graph, node, makes_watermarks).into_iter().filter(|node| makes_watermarks(node)) {
        let timing = maker.work().timing;
        gives_up_on_splits |= timing.strategy.is_some_and(|it| it.idle_after.or(it.advance_by_clock).is_some());
        match timing.strategy {
            Some(strategy) => widest = widest.max(Some((strategy.disorder + late_by).max(seen_disorder(maker.id())))),
            None => changes.push(format!("keep the watermarks of {} {late_by} further behind", maker.stage())),
        }
    }
    if let Some(needed) = widest {
        let idleness = if gives_up_on_splits {
            " (or lengthen `idle_after` or `advance_by_clock`, if its split was silent)"
        } else {
            ""
        };
        changes.push(format!("widen the bound to `bounded({needed})` or more{idleness}"));
    }
    (!changes.is_empty()).then(|| changes.join(" and "))
}

fn feeds_window_or_join(graph: &StreamGraph, node: NodeId) -> bool {
    let mut readers = graph.nodes().filter(|reader| reader.work().timing.lateness != Lateness::Impossible);
    readers.any(|reader| {
        above(graph, reader.id(), |it| it.work().timing.makes_watermarks).iter().any(|it| it.id() == node)
    })
}

/// The nodes that feed `node`, as far up as the first on each path that `is_last`.
fn above(graph: &StreamGraph, node: NodeId, is_last: impl Fn(&StreamNode) -> bool) -> Vec<&StreamNode> {
    let (mut seen, mut found, mut open) = (HashSet::new(), Vec::new(), vec![node]);
    while let Some(node) = open.pop() {
        for input in graph.in_edges(node).map(|edge| &graph[edge.source()]).filter(|input| seen.insert(input.id())) {
            found.push(input);
            if !is_last(input) {
                open.push(input.id());
            }
        }
    }
    found
}
