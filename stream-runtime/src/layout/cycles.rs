//! The parts of a graph in which records can go round.

use std::collections::BTreeSet;

use stream_graph_core::{NodeId, StreamGraph};

use super::walk::{reach, upstream};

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

/// The index of the cycle that a node is in.
pub(super) fn cycle_of(cycles: &[Cycle], node: NodeId) -> Option<usize> {
    cycles.iter().position(|cycle| cycle.members.contains(&node))
}
