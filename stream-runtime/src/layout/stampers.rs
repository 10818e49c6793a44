//! Where each stamper's records come from, and whose time meets its own.

use std::collections::{BTreeMap, BTreeSet};

use stream_graph_core::{NodeId, NodeKind, Partitioning, StreamEdge, StreamGraph};

use super::flow::Flows;
use super::walk::{in_same_time, is_feedback, reach, record_edges};

pub(crate) struct StamperPlan {
    /// The sources whose splits it tells apart, and the nodes that each count as one split.
    pub(crate) origins: Vec<NodeId>,
    /// All sources above it, or itself.
    pub(crate) sources: Vec<NodeId>,
    /// Whether a split's records all reach one of its subtasks, in order, with no other origin's among them.
    pub(crate) sees_whole_splits: bool,
    /// Whether a keyed stage goes by its watermark.
    pub(crate) is_heeded: bool,
    /// For each stage in which its records meet those of other stampers, those others.
    pub(crate) partners: BTreeSet<Vec<NodeId>>,
}

pub(super) fn stampers(graph: &StreamGraph, flows: &Flows) -> BTreeMap<NodeId, StamperPlan> {
    let all = graph.nodes().map(|node| node.id()).filter(|&node| flows[node].is_stamper);
    let below: BTreeMap<_, _> = all.map(|node| (node, in_same_time(graph, node))).collect();
    let is_meeting = |node: &&NodeId| graph.in_edges(**node).nth(1).is_some() && graph[**node].kind() != NodeKind::Sink;
    let is_source = |node: &NodeId| graph[*node].kind() == NodeKind::Source;
    let inputs = |node| record_edges(graph, node).filter(|edge| !is_feedback(graph, edge)).map(StreamEdge::source);
    let plan = |stamper: NodeId| {
        let is_origin = |node: &NodeId| is_source(node) || (*node != stamper && flows[*node].is_origin);
        let way = reach(stamper, |node| inputs(node).filter(move |_| !is_origin(&node)));
        let keeps_order = |node: &NodeId| match record_edges(graph, *node).collect::<Vec<_>>()[..] {
            // Requests may be answered out of order.
            _ if graph[*node].work().timing.in_flight > 0 => false,
            [edge] => edge.partitioning() == Partitioning::Forward || graph[*node].parallelism() == 1,
            _ => false,
        };
        let others_at = |meeting: &NodeId| -> Vec<_> {
            let others = below
                .iter()
                .filter(|(other, nodes)| **other != stamper && *other != meeting && nodes.contains(meeting));
            others.map(|(other, _)| *other).collect()
        };
        StamperPlan {
            origins: way.iter().copied().filter(is_origin).collect(),
            sources: reach(stamper, inputs).into_iter().filter(is_source).collect(),
            sees_whole_splits: way.iter().filter(|node| !is_origin(node)).all(keeps_order),
            is_heeded: below[&stamper].iter().any(|&node| graph[node].work().timing.is_keyed),
            partners: below[&stamper].iter().filter(is_meeting).map(others_at).filter(|it| !it.is_empty()).collect(),
        }
    };
    below.keys().map(|&stamper| (stamper, plan(stamper))).collect()
}

/// A number for each source whose records wait for time somewhere. Sources whose records meet there share it.
pub(super) fn pace_groups(graph: &StreamGraph, stampers: &BTreeMap<NodeId, StamperPlan>) -> BTreeMap<NodeId, NodeId> {
    let mut fed_by = BTreeMap::<NodeId, BTreeSet<NodeId>>::new();
    for (&stamper, plan) in stampers {
        let sources = || plan.origins.iter().filter(|&&origin| graph[origin].kind() == NodeKind::Source);
        for node in in_same_time(graph, stamper).into_iter().filter(|&it| graph[it].work().timing.waits_for_time) {
            fed_by.entry(node).or_default().extend(sources());
        }
    }
    let neighbours = |source| fed_by.values().filter(move |all| all.contains(&source)).flatten().copied();
    let mut groups = BTreeMap::new();
    for &source in fed_by.values().flatten() {
        if !groups.contains_key(&source) {
            groups.extend(reach(source, neighbours).into_iter().map(|member| (member, source)));
        }
    }
    groups
}
