//! The sources and sinks of a job.

use stream_graph_core::work::Role;
use stream_graph_core::{StreamGraph, StreamNode};
use stream_operators::sink::AnySink;
use stream_operators::source::AnySource;

pub(super) fn sources(graph: &StreamGraph) -> impl Iterator<Item = (&StreamNode, &dyn AnySource)> {
    graph.nodes().filter_map(|node| if let Role::Source(it) = &node.work().role { Some((node, &**it)) } else { None })
}

/// The tables of its `lookup` stages.
pub(super) fn tables(graph: &StreamGraph) -> impl Iterator<Item = (&StreamNode, &dyn AnySource)> {
    graph.nodes().filter_map(|node| Some((node, node.work().table.as_deref()?)))
}

pub(super) fn sinks(graph: &StreamGraph) -> impl Iterator<Item = (&StreamNode, &dyn AnySink)> {
    graph.nodes().filter_map(|node| if let Role::Sink(sink) = &node.work().role { Some((node, &**sink)) } else { None })
}
