//! Whether a job may end quietly when the reader of an output goes away, as `head` does.

use stream_graph_core::StreamGraph;
use stream_graph_core::work::Role;
use stream_operators::OutputClosed;

use crate::JobError;

/// Whether `error` says that a reader has gone, and every sink writes to that reader. Any other would be left short.
pub(crate) fn is_quiet_end(graph: &StreamGraph, error: &JobError) -> bool {
    if !matches!(error, JobError::Stage { error, .. } if error.is::<OutputClosed>()) {
        return false;
    }
    let mut streams = graph.nodes().filter_map(|node| match &node.work().role {
        Role::Sink(sink) => Some(sink.stream_path()),
        _ => None,
    });
    let first = streams.next().flatten();
    streams.all(|stream| stream.is_some() && stream == first)
}
