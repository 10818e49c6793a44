use std::collections::{BTreeMap, HashMap};

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{NodeKind, StreamEdge, StreamNode};
use crate::work::Role;
use crate::{JobSettings, Mode, NodeId, Resources};

/// A job as Apache Flink 1.14 would plan it. It has no cycles: a loop is an iteration sink and an iteration source.
///
/// `union`, `side_output` and the partitionings take an id but make no node. Of several partitionings in a row, the one
/// nearest the reader wins. The two nodes of a loop have ids from -1 down.
#[derive(Clone)]
pub struct StreamGraph {
    pub(super) graph: DiGraph<StreamNode, StreamEdge>,
    pub(super) indices: HashMap<NodeId, NodeIndex>,
    settings: JobSettings,
    mode: Mode,
    pub(crate) group_resources: BTreeMap<String, Resources>,
}

impl StreamGraph {
    pub(crate) fn new(settings: JobSettings, mode: Mode) -> Self {
        Self { graph: DiGraph::new(), indices: HashMap::new(), settings, mode, group_resources: BTreeMap::new() }
    }

    pub(crate) fn add_node(&mut self, node: StreamNode) {
        self.indices.insert(node.id, self.graph.add_node(node));
    }

    pub(crate) fn add_edge(&mut self, edge: StreamEdge) {
        self.graph.add_edge(self.indices[&edge.source], self.indices[&edge.target], edge);
    }

    pub(crate) fn node_mut(&mut self, id: NodeId) -> &mut StreamNode {
        &mut self.graph[self.indices[&id]]
    }

    pub(crate) fn edges_mut(&mut self) -> impl Iterator<Item = &mut StreamEdge> {
        self.graph.edge_weights_mut()
    }

    /// The job's name, parameters, checkpoint and other settings.
    pub fn settings(&self) -> &JobSettings {
        &self.settings
    }

    /// [`Mode::Streaming`] or [`Mode::Batch`].
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The node with this id.
    pub fn node(&self, id: NodeId) -> Option<&StreamNode> {
        self.indices.get(&id).map(|&index| &self.graph[index])
    }

    /// All nodes, by id.
    pub fn nodes(&self) -> impl Iterator<Item = &StreamNode> {
        let mut nodes: Vec<_> = self.graph.node_weights().collect();
        nodes.sort_by_key(|node| node.id);
        nodes.into_iter()
    }

    /// The nodes that have no input, by id. Iteration sources are among them.
    pub fn sources(&self) -> impl Iterator<Item = &StreamNode> {
        self.nodes().filter(|node| matches!(node.kind(), NodeKind::Source | NodeKind::IterationSource))
    }

    /// The nodes that have no output, by id. Iteration sinks are among them.
    pub fn sinks(&self) -> impl Iterator<Item = &StreamNode> {
        self.nodes().filter(|node| matches!(node.kind(), NodeKind::Sink | NodeKind::IterationSink))
    }

    /// All edges, in the order in which they were added.
    pub fn edges(&self) -> impl Iterator<Item = &StreamEdge> {
        self.graph.edge_weights()
    }

    /// The edges into a node, in the order in which they were added.
    pub fn in_edges(&self, id: NodeId) -> impl Iterator<Item = &StreamEdge> {
        self.edges_at(id, Direction::Incoming)
    }

    /// The edges out of a node, in the order in which they were added.
    pub fn out_edges(&self, id: NodeId) -> impl Iterator<Item = &StreamEdge> {
        self.edges_at(id, Direction::Outgoing)
    }

    fn edges_at(&self, id: NodeId, direction: Direction) -> impl Iterator<Item = &StreamEdge> {
        let newest_first = self.indices.get(&id).into_iter().flat_map(|&at| self.graph.edges_directed(at, direction));
        newest_first.map(|edge| edge.weight()).collect::<Vec<_>>().into_iter().rev()
    }

    /// For each loop, its iteration sink and the iteration source to which that hands its records.
    pub fn feedback_edges(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        self.nodes()
            .filter_map(|node| if let Role::LoopTail(head) = node.work.role { Some((node.id, head)) } else { None })
    }

    /// What each slot of a slot sharing group declares.
    pub fn group_resources(&self, group: &str) -> Option<Resources> {
        self.group_resources.get(group).copied()
    }
}

/// The node with this id.
///
/// # Panics
///
/// If the id is not from this graph.
impl std::ops::Index<NodeId> for StreamGraph {
    type Output = StreamNode;

    fn index(&self, id: NodeId) -> &StreamNode {
        &self.graph[self.indices[&id]]
    }
}

impl std::fmt::Debug for StreamGraph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.nodes().map(|node| (node.id, node.name())).collect();
        let edges: Vec<_> = self.edges().map(StreamEdge::id).collect();
        f.debug_struct("StreamGraph").field("nodes", &names).field("edges", &edges).finish_non_exhaustive()
    }
}
