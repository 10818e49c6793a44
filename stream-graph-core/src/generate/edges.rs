//! Virtual nodes, and the edges that they resolve to.

use std::collections::HashSet;

use super::generator::{Generator, Upstream, VirtualNode};
use crate::graph::DEFAULT_GROUP;
use crate::transformation::{Partitioner, Transformation};
use crate::work::Routing;
use crate::{GraphError, GraphErrorKind, NodeId, Partitioning, Stage, StreamEdge, StreamGraph};

/// A real node, and what the virtual nodes on the way to it have said.
#[derive(Clone, Copy)]
struct Origin<'v> {
    node: NodeId,
    partition: Option<(&'v Partitioner, &'v Stage)>,
    tag: Option<&'static str>,
}

/// The real nodes behind `upstream`, in order. Of nested partitionings, the one nearest the reader wins.
fn origins(virtual_nodes: &[VirtualNode], upstream: Upstream) -> Vec<Origin<'_>> {
    let (mut found, mut open) = (Vec::new(), vec![(upstream, None, None)]);
    while let Some((upstream, partition, tag)) = open.pop() {
        match upstream {
            Upstream::Node(node) => found.push(Origin { node, partition, tag }),
            Upstream::Virtual(index) => match &virtual_nodes[index] {
                VirtualNode::Partition(input, own, stage) => open.push((*input, partition.or(Some((own, stage))), tag)),
                VirtualNode::SideOutput(input, own) => open.push((*input, partition, tag.or(Some(*own)))),
                VirtualNode::Union(inputs) => open.extend(inputs.iter().rev().map(|input| (*input, partition, tag))),
            },
        }
    }
    found
}

impl Generator<'_> {
    /// Skips what could have no effect, so that finding a reader's edges takes time by their number, not by the depth
    /// of the nesting.
    pub(super) fn add_virtual(&mut self, mut node: VirtualNode) -> Upstream {
        match &mut node {
            VirtualNode::Union(inputs) if inputs.len() == 1 => return inputs[0],
            VirtualNode::Partition(input, ..) => {
                if let Upstream::Virtual(index) = *input
                    && let VirtualNode::Partition(overruled, ..) = self.virtual_nodes[index]
                {
                    *input = overruled;
                }
            }
            _ => {}
        }
        self.virtual_nodes.push(node);
        Upstream::Virtual(self.virtual_nodes.len() - 1)
    }

    /// Adds an edge to `target` from each real node behind `input`.
    pub(super) fn connect(
        &mut self,
        input: &Transformation,
        target: NodeId,
        type_number: usize,
    ) -> Result<(), GraphError> {
        let Some(record_type) = input.output_type else { return Ok(()) };
        for origin in origins(&self.virtual_nodes, self.upstream(input)) {
            let (sender, receiver) = (&self.graph[origin.node], &self.graph[target]);
            let (from, to) = (sender.parallelism, receiver.parallelism);
            let partitioning = match origin.partition {
                Some((Partitioner { partitioning: Partitioning::Forward, .. }, _)) if from != to => {
                    let refusal = GraphErrorKind::ForwardChangesParallelism { from, to };
                    return Err(GraphError::at(receiver.stage.clone(), refusal));
                }
                Some((partitioner, _)) => partitioner.partitioning,
                None if from == to => Partitioning::Forward,
                None => Partitioning::Rebalance,
            };
            let earlier = self.parallel_edges.entry((origin.node, target)).or_default();
            let (sender, receiver) = (sender.name(), receiver.name());
            let id = format!("{sender}-{}_{receiver}-{target}_{type_number}_{partitioning}_{earlier}", origin.node);
            *earlier += 1;
            let routing = origin.partition.and_then(|(partitioner, stage)| {
                Some(Routing { router: partitioner.router.clone()?, stage: stage.clone() })
            });
            self.graph.add_edge(StreamEdge {
                id,
                source: origin.node,
                target,
                type_number,
                partitioning,
                output_tag: origin.tag,
                unaligned_checkpoints: true,
                record_type,
                routing,
            });
        }
        Ok(())
    }

    /// The slot sharing group of all these inputs if they have the same, or else the default one.
    pub(super) fn inherited_group<'i>(&self, inputs: impl Iterator<Item = &'i Transformation>) -> String {
        let origins = inputs.flat_map(|input| origins(&self.virtual_nodes, self.upstream(input)));
        // A loop that is still open has no group. Flink passes over that only while it has seen no other.
        let mut groups = origins.map(|origin| &self.graph[origin.node].slot_sharing_group).skip_while(|g| g.is_none());
        let common = groups.next().filter(|first| groups.all(|group| group == *first));
        common.cloned().flatten().unwrap_or_else(|| DEFAULT_GROUP.to_owned())
    }
}

/// One edge that ties a record to its subtask rules unaligned checkpoints out for all inputs of its target.
pub(super) fn flag_unaligned_checkpoints(graph: &mut StreamGraph) {
    use Partitioning::{Broadcast, Forward, Rescale};
    let tied = graph.edges().filter(|edge| matches!(edge.partitioning, Forward | Rescale | Broadcast));
    let targets: HashSet<_> = tied.map(|edge| edge.target).collect();
    graph.edges_mut().for_each(|edge| edge.unaligned_checkpoints = !targets.contains(&edge.target));
}
