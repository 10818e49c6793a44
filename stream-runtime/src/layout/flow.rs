//! Which notes and watermarks travel on which edges.

use std::collections::{BTreeSet, HashMap};

use stream_graph_core::{Mode, NodeId, NodeKind, StreamEdge, StreamGraph, StreamNode};
use stream_operators::note::Topic;

use super::cycles::{Cycle, cycle_of};
use super::walk::{in_order, in_same_time, is_endless, is_feedback, is_rules, record_edges, upstream};

#[derive(Clone, Default)]
pub(crate) struct Flow {
    /// Something above, or the node itself, makes watermarks.
    pub(crate) has_event_time: bool,
    /// It makes watermarks in this run: a `watermarks` stage, or a source with time of its own.
    pub(crate) is_stamper: bool,
    /// What it emits is not in the order of any split, and counts as a split of its own.
    pub(crate) is_origin: bool,
    /// It has a broadcast table, and takes no record before the rules from bounded sources.
    pub(crate) waits_for_rules: bool,
    /// It is in a loop whose records have event time, on which a stage in or after the loop depends.
    pub(crate) is_in_timed_loop: bool,
    /// It must know which split each record is of, for itself or for a stamper below.
    wants_splits: bool,
    /// What the nodes below it want relayed.
    pub(crate) topics: BTreeSet<Topic>,
}

pub(crate) struct Flows(HashMap<NodeId, Flow>);

impl std::ops::Index<NodeId> for Flows {
    type Output = Flow;

    fn index(&self, node: NodeId) -> &Flow {
        &self.0[&node]
    }
}

impl Flows {
    pub(super) fn new(graph: &StreamGraph, cycles: &[Cycle]) -> Self {
        let (nodes, mut flows) = (in_order(graph), Self(HashMap::new()));
        for node in &nodes {
            let (timing, is_in_loop) = (node.work().timing, cycle_of(cycles, node.id()).is_some());
            let from_above = graph.in_edges(node.id()).any(|edge| flows[edge.source()].has_event_time);
            let flow = Flow {
                has_event_time: timing.makes_watermarks || from_above,
                is_stamper: timing.makes_watermarks && graph.mode() == Mode::Streaming,
                is_origin: timing.waits_for_time
                    || is_in_loop
                    || graph.in_edges(node.id()).any(|it| is_feedback(graph, it)),
                // In a loop, the rules may be made of the very records that would wait for them.
                waits_for_rules: timing.has_rules && !is_in_loop,
                ..Flow::default()
            };
            flows.0.insert(node.id(), flow);
        }
        for node in nodes.iter().rev() {
            let mut flow = flows[node.id()].clone();
            flow.wants_splits = flow.is_stamper;
            for edge in graph.out_edges(node.id()) {
                flow.wants_splits |= !flow.is_origin && flows.carries_splits(graph, edge);
                flow.topics.extend(flows.topics_on(graph, edge));
            }
            flows.0.insert(node.id(), flow);
        }
        for Cycle { members, .. } in cycles {
            let mut entries = members.iter().flat_map(|&member| record_edges(graph, member));
            let is_timed = entries.any(|edge| !members.contains(&edge.source()) && flows[edge.source()].has_event_time);
            let mut below = members.iter().flat_map(|&member| in_same_time(graph, member));
            if is_timed && below.any(|node| graph[node].work().timing.waits_for_time) {
                flows
                    .0
                    .iter_mut()
                    .filter(|(id, _)| members.contains(id))
                    .for_each(|(_, it)| it.is_in_timed_loop = true);
            }
        }
        flows
    }

    /// What a stamper itself wants relayed.
    pub(crate) fn own_topics(&self, node: &StreamNode) -> Vec<Topic> {
        if !self[node.id()].is_stamper {
            return Vec::new();
        }
        let minds_silence =
            node.work().timing.strategy.is_some_and(|it| it.idle_after.is_some() || it.advance_by_clock.is_some());
        let mut topics = vec![Topic::Watermark(node.id())];
        if minds_silence {
            topics.push(Topic::Echo(node.id()));
        }
        topics
    }

    pub(crate) fn topics_on(&self, graph: &StreamGraph, edge: &StreamEdge) -> Vec<Topic> {
        let target = &self[edge.target()];
        // Nothing is relayed round a loop. Rules that come round one are all in at its end, if it has one.
        if is_feedback(graph, edge)
            && (!is_rules(graph, edge)
                || upstream(graph, edge.source()).into_iter().any(|node| is_endless(&graph[node])))
        {
            return Vec::new();
        }
        if is_rules(graph, edge) {
            return Vec::from_iter(target.waits_for_rules.then_some(Topic::Rules(edge.target())));
        }
        target.topics.iter().copied().chain(self.own_topics(&graph[edge.target()])).collect()
    }

    pub(crate) fn carries_splits(&self, graph: &StreamGraph, edge: &StreamEdge) -> bool {
        self[edge.target()].wants_splits && !is_rules(graph, edge)
    }

    /// Whether event time waits for an edge. It does not for rules that have no time, nor for an untimed loop.
    pub(crate) fn holds_time(&self, graph: &StreamGraph, edge: &StreamEdge) -> bool {
        let source = &self[edge.source()];
        if graph[edge.source()].kind() == NodeKind::IterationSource {
            return source.is_in_timed_loop;
        }
        source.has_event_time || !is_rules(graph, edge)
    }
}
