//! The parts of a graph in which records can go round.

use std::collections::BTreeSet;

use stream_graph_core::work::Role;
use stream_graph_core::{NodeId, StreamGraph, StreamNode};

use super::walk::{reach, upstream};
use crate::JobError;

/// Nodes that can all reach each other: one loop, or several that feed each other.
pub(crate) struct Cycle {
    pub(crate) members: BTreeSet<NodeId>,
    /// Its members, and the nodes whose records can reach them.
    pub(crate) upstream: BTreeSet<NodeId>,
}

/// The cycles of a graph, each after those that feed it.
pub(super) fn cycles(graph: &StreamGraph) -> Vec<Cycle> {
    let feedback: Vec<_> = graph.feedback_edges().collect();
    let mut cycles = Vec::<Cycle>::new();
    for &(tail, _) in &feedback {
        if cycles.iter().any(|cycle| cycle.members.contains(&tail)) {
            continue;
        }
        let upstream = upstream(graph, tail);
        let members = reach(tail, |node| {
            let heads = feedback.iter().filter(move |(tail, _)| *tail == node).map(|(_, head)| *head);
            graph.out_edges(node).map(|edge| edge.target()).chain(heads).filter(|next| upstream.contains(next))
        });
        cycles.push(Cycle { members, upstream });
    }
    cycles.sort_by_key(|cycle| cycle.upstream.len());
    cycles
}

/// The sinks that settle. One in a cycle would wait for the cycle's end, and the cycle for its last commit.
pub(super) fn settling_sinks(graph: &StreamGraph, cycles: &[Cycle]) -> Result<BTreeSet<NodeId>, JobError> {
    let settles = |node: &&StreamNode| matches!(&node.work().role, Role::Sink(sink) if sink.settles());
    let sinks: BTreeSet<_> = graph.nodes().filter(settles).map(StreamNode::id).collect();
    match sinks.iter().find(|&&sink| cycle_of(cycles, sink).is_some()) {
        Some(&sink) => Err(JobError::setup(format!(
            "{} finds its rejects only when it commits, so they cannot go round a loop back to it; lead them to \
             another sink",
            graph[sink].stage()
        ))),
        None => Ok(sinks),
    }
}

/// The index of the cycle that a node is in.
pub(super) fn cycle_of(cycles: &[Cycle], node: NodeId) -> Option<usize> {
    cycles.iter().position(|cycle| cycle.members.contains(&node))
}
