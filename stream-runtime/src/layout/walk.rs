//! Walks through a graph.

use std::collections::{BTreeSet, HashMap};

use stream_graph_core::work::Role;
use stream_graph_core::{NodeId, NodeKind, StreamEdge, StreamGraph, StreamNode};

/// All that `next` leads to from `first`, which is among them.
pub(super) fn reach<I: IntoIterator<Item = NodeId>>(first: NodeId, next: impl Fn(NodeId) -> I) -> BTreeSet<NodeId> {
    let (mut found, mut open) = (BTreeSet::new(), vec![first]);
    while let Some(node) = open.pop() {
        if found.insert(node) {
            open.extend(next(node));
        }
    }
    found
}

/// The nodes whose records can reach `node`, round loops too, and itself.
pub(crate) fn upstream(graph: &StreamGraph, node: NodeId) -> BTreeSet<NodeId> {
    let tails: HashMap<_, _> = graph.feedback_edges().map(|(tail, head)| (head, tail)).collect();
    reach(node, |node| graph.in_edges(node).map(StreamEdge::source).chain(tails.get(&node).copied()))
}

/// Each node after those that it reads.
pub(crate) fn in_order(graph: &StreamGraph) -> Vec<&StreamNode> {
    let mut nodes: Vec<_> = graph.nodes().collect();
    nodes.sort_by_key(|node| node.kind() == NodeKind::IterationSink);
    nodes
}

/// Whether a node is a source whose input has no end.
pub(crate) fn is_endless(node: &StreamNode) -> bool {
    matches!(&node.work().role, Role::Source(source) if !source.is_bounded())
}

/// Whether an edge brings the rules of a broadcast table, which give no records.
pub(crate) fn is_rules(graph: &StreamGraph, edge: &StreamEdge) -> bool {
    graph[edge.target()].work().timing.has_rules && edge.type_number() == 2
}

/// Whether an edge brings what has gone round a loop.
pub(crate) fn is_feedback(graph: &StreamGraph, edge: &StreamEdge) -> bool {
    graph[edge.source()].kind() == NodeKind::IterationSource
}

/// The edges into a node but those of rules.
pub(super) fn record_edges(graph: &StreamGraph, node: NodeId) -> impl Iterator<Item = &StreamEdge> {
    graph.in_edges(node).filter(|edge| !is_rules(graph, edge))
}

/// The nodes that go by this node's watermark, and itself.
pub(super) fn in_same_time(graph: &StreamGraph, node: NodeId) -> BTreeSet<NodeId> {
    let keeps_time = |&node: &NodeId| !graph[node].work().timing.makes_watermarks;
    reach(node, |node| graph.out_edges(node).map(StreamEdge::target).filter(keeps_time))
}
