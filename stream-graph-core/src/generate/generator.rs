//! What the translators share while a graph is being made.

use std::collections::HashMap;

use super::inventory::Inventory;
use crate::transformation::{Partitioner, Transformation};
use crate::{GraphError, Mode, NodeId, Stage, StreamGraph};

/// What a translated transformation offers to those that read it.
#[derive(Clone, Copy)]
pub(super) enum Upstream {
    Node(NodeId),
    Virtual(usize),
}

pub(super) type Translated = Result<Upstream, GraphError>;

/// A transformation that makes no node, but shapes the edges that pass through it.
pub(super) enum VirtualNode {
    Partition(Upstream, Partitioner, Stage),
    SideOutput(Upstream, &'static str),
    Union(Vec<Upstream>),
}

pub(super) struct Generator<'t> {
    pub(super) inventory: &'t Inventory<'t>,
    pub(super) graph: StreamGraph,
    /// By `Transformation::made`. This is why a transformation that is read twice is translated once.
    pub(super) translated: HashMap<u64, Upstream>,
    pub(super) virtual_nodes: Vec<VirtualNode>,
    pub(super) parallel_edges: HashMap<(NodeId, NodeId), usize>,
    pub(super) last_loop_id: NodeId,
}

/// One frame of the recursion, which is kept on the heap so that a long job cannot overflow the stack.
pub(super) enum Step<'t> {
    Visit(&'t Transformation),
    Translate(&'t Transformation),
    FeedBack { feedback: &'t Transformation, tail: NodeId },
    CloseLoop { head: &'t Transformation, tail: NodeId },
}

impl Generator<'_> {
    pub(super) fn is_batch(&self) -> bool {
        self.graph.mode() == Mode::Batch
    }

    pub(super) fn upstream(&self, translated: &Transformation) -> Upstream {
        self.translated[&translated.made]
    }
}
