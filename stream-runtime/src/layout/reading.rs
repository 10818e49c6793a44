//! What the graph below a source means for how it is read.

use std::collections::{BTreeMap, BTreeSet};

use stream_graph_core::{NodeId, NodeKind, Partitioning, StreamEdge, StreamGraph};

use super::flow::Flows;
use super::walk::{is_rules, reach, record_edges, upstream};

pub(crate) struct SourcePlan {
    /// The sources that are kept abreast in event time share this number.
    pub(crate) pace_group: Option<NodeId>,
    /// The broadcast tables that must have their rules before it is read.
    pub(crate) waits_for: BTreeSet<NodeId>,
    /// Whether records wait for the rules that come from it.
    pub(crate) gives_rules: bool,
    pub(crate) stripes: Stripes,
}

/// How the stripes of one file are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stripes {
    /// Each for itself, as nothing below can tell.
    Freely,
    /// Side by side. Whoever receives from several subtasks puts their blocks back in order.
    InStep,
    /// By one subtask, block after block, as the order could not be restored on the way to a keyed stage.
    ByOneSubtask,
}

pub(crate) struct ReadingPlan {
    pub(crate) sources: BTreeMap<NodeId, SourcePlan>,
    /// The two ends of each edge that needs to hear of blocks.
    block_edges: BTreeSet<(NodeId, NodeId)>,
}

impl ReadingPlan {
    pub(super) fn new(graph: &StreamGraph, flows: &Flows, pace_groups: &BTreeMap<NodeId, NodeId>) -> Self {
        let tables = || graph.nodes().map(|node| node.id()).filter(|&node| flows[node].waits_for_rules);
        let rules = tables().flat_map(|table| graph.in_edges(table)).filter(|edge| is_rules(graph, edge));
        let above_rules: BTreeSet<_> = rules.flat_map(|edge| upstream(graph, edge.source())).collect();
        let above_tables: Vec<_> = tables().map(|table| (table, upstream(graph, table))).collect();
        let mut reading = Self { sources: BTreeMap::new(), block_edges: BTreeSet::new() };
        for source in graph.sources().filter(|node| node.kind() == NodeKind::Source).map(|node| node.id()) {
            // To hold back a source that gives rules could be to wait for ever. Its records wait at the table.
            let gives_rules = above_rules.contains(&source);
            let below = above_tables.iter().filter(|(_, above)| !gives_rules && above.contains(&source));
            let plan = SourcePlan {
                pace_group: pace_groups.get(&source).copied(),
                waits_for: below.map(|(table, _)| *table).collect(),
                gives_rules,
                stripes: reading.plan_stripes(graph, source, gives_rules),
            };
            reading.sources.insert(source, plan);
        }
        reading
    }

    fn plan_stripes(&mut self, graph: &StreamGraph, source: NodeId, gives_rules: bool) -> Stripes {
        let is_plain = |edge: &StreamEdge| {
            let may_wait_at_table = gives_rules && graph[edge.target()].work().timing.has_rules;
            let is_only_input = record_edges(graph, edge.target()).count() == 1;
            edge.partitioning() == Partitioning::Forward && is_only_input && !may_wait_at_table
        };
        // A sink's rejects are in no order.
        let onward = |node: NodeId| graph.out_edges(node).filter(move |_| graph[node].kind() != NodeKind::Sink);
        let near = reach(source, |node| onward(node).filter(|edge| is_plain(edge)).map(StreamEdge::target));
        let leads_to_keys = |node| {
            let below = reach(node, |node| graph.out_edges(node).map(StreamEdge::target));
            below.into_iter().any(|node| graph[node].work().timing.is_keyed)
        };
        let mut ordered = Vec::new();
        for edge in near.iter().flat_map(|&node| onward(node)).filter(|edge| !is_plain(edge)) {
            let target = &graph[edge.target()];
            match edge.partitioning() {
                Partitioning::Forward | Partitioning::Rescale if leads_to_keys(target.id()) => {
                    return Stripes::ByOneSubtask;
                }
                Partitioning::Forward | Partitioning::Rescale => {}
                Partitioning::Rebalance | Partitioning::Shuffle if target.parallelism() > 1 => {}
                _ if target.work().combiner.as_ref().is_some_and(|combiner| combiner.partials.is_none()) => {}
                _ => ordered.push(edge),
            }
        }
        for edge in &ordered {
            self.block_edges.insert((edge.source(), edge.target()));
            let way = reach(edge.source(), |node| record_edges(graph, node).map(StreamEdge::source));
            let edges = way.into_iter().flat_map(|node| record_edges(graph, node));
            self.block_edges.extend(edges.map(|edge| (edge.source(), edge.target())));
        }
        if ordered.is_empty() { Stripes::Freely } else { Stripes::InStep }
    }

    pub(crate) fn carries_blocks(&self, edge: &StreamEdge) -> bool {
        let is_pointwise = matches!(edge.partitioning(), Partitioning::Rescale);
        !is_pointwise && self.block_edges.contains(&(edge.source(), edge.target()))
    }
}
