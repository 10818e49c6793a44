//! Chaining: nodes that hand records to each other by a function call.

use super::{NodeKind, Partitioning, StreamEdge, StreamGraph, StreamNode};
use crate::NodeId;

/// A [`StreamGraph`] with its nodes grouped into chains.
#[derive(Clone, Debug)]
pub struct JobGraph {
    graph: StreamGraph,
    chains: Vec<Chain>,
}

/// Nodes that run as one task, with no exchange between them. They form a tree.
#[derive(Clone, Debug)]
pub struct Chain {
    name: String,
    nodes: Vec<NodeId>,
}

impl StreamGraph {
    /// Groups the nodes into chains, each of which runs as one task.
    ///
    /// In batch mode, a keyed node always starts a chain.
    pub fn job_graph(&self) -> JobGraph {
        JobGraph::new(self.clone())
    }
}

impl JobGraph {
    fn new(graph: StreamGraph) -> Self {
        let mut heads: Vec<_> = graph.nodes().filter(|node| chained_input(&graph, node).is_none()).collect();
        // A node's inputs have lower ids, but for the nodes of loops.
        heads.sort_by_key(|node| node.kind() == NodeKind::IterationSink);
        let chains = heads.into_iter().map(|head| Chain::grow(&graph, head.id)).collect();
        Self { graph, chains }
    }

    /// The graph that was chained.
    pub fn stream_graph(&self) -> &StreamGraph {
        &self.graph
    }

    /// The chains, each after all that it reads from.
    pub fn chains(&self) -> &[Chain] {
        &self.chains
    }
}

impl Chain {
    fn grow(graph: &StreamGraph, head: NodeId) -> Self {
        enum Part {
            Node(NodeId),
            Text(&'static str),
        }

        let (mut name, mut nodes, mut parts) = (String::new(), Vec::new(), vec![Part::Node(head)]);
        while let Some(part) = parts.pop() {
            let id = match part {
                Part::Node(id) => id,
                Part::Text(text) => {
                    name.push_str(text);
                    continue;
                }
            };
            nodes.push(id);
            name.push_str(graph[id].name());
            let targets = graph.out_edges(id).map(|edge| &graph[edge.target]);
            let next: Vec<_> = targets.filter(|target| chained_input(graph, target).is_some()).collect();
            let (open, close) = if next.len() > 1 { (" -> (", ")") } else { (" -> ", "") };
            parts.push(Part::Text(close));
            for (index, node) in next.iter().enumerate().rev() {
                parts.extend([Part::Node(node.id), Part::Text(if index == 0 { open } else { ", " })]);
            }
        }
        Self { name, nodes }
    }

    /// Flink's name for it, such as `Source: Collection Source -> Flat Map`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its nodes, depth first from its head.
    pub fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }
}

/// The edge by which `node` hangs in the chain of its input, if it does.
fn chained_input<'g>(graph: &'g StreamGraph, node: &StreamNode) -> Option<&'g StreamEdge> {
    // Two are enough to tell, and a union may bring thousands.
    let mut edges = graph.graph.edges_directed(graph.indices[&node.id], petgraph::Direction::Incoming);
    let (edge, None) = (edges.next()?.weight(), edges.next()) else { return None };
    let input = &graph[edge.source];
    let chains = graph.settings().chaining
        && edge.partitioning == Partitioning::Forward
        && input.slot_sharing_group() == node.slot_sharing_group()
        && !(input.options.never_chains || node.options.never_chains || node.options.starts_chain);
    chains.then_some(edge)
}
