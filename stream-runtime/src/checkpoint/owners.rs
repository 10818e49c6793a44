//! The names by which saved state finds its stage again.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use stream_graph_core::{NodeId, NodeKind, StreamGraph, StreamNode};

use crate::JobError;
use crate::layout::upstream;

/// The kinds of state that the runtime keeps itself. Checkpoints hold these names.
pub(crate) const SOURCE_STATE: &str = "source";
pub(crate) const LOOP_STATE: &str = "loop";
pub(crate) const WATERMARKS_STATE: &str = "watermarks";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub(crate) uid: Option<String>,
    pub(crate) name: String,
}

impl Owner {
    /// What messages and `--drop-state` call it.
    pub(crate) fn label(&self) -> &str {
        self.uid.as_deref().unwrap_or(&self.name)
    }
}

/// The stages of a job that have state.
pub(crate) struct Owners(BTreeMap<NodeId, Owner>);

impl Owners {
    pub(crate) fn new(graph: &StreamGraph) -> Self {
        let uid = |node: &StreamNode| node.uid().or(node.uid_hash()).map(str::to_owned);
        // Loops and `watermarks` stages go by their source, as a job often has several and nobody names them.
        let source_of = |node: &StreamNode| {
            let sources =
                upstream(graph, node.id()).into_iter().map(|id| &graph[id]).filter(|it| it.kind() == NodeKind::Source);
            sources.map(|source| uid(source).unwrap_or_else(|| source.name().to_owned())).min().unwrap_or_default()
        };
        let (mut owners, mut loops) = (BTreeMap::new(), HashMap::new());
        let mut nodes: Vec<_> = graph.nodes().filter(|node| has_state(node)).collect();
        nodes.sort_by_key(|node| node.id().abs());
        for node in nodes {
            let name = match node.kind() {
                NodeKind::IterationSink => {
                    let source = source_of(node);
                    let number = loops.entry(source.clone()).and_modify(|count| *count += 1).or_insert(1);
                    format!("Loop {number} of {source}")
                }
                NodeKind::Operator if node.work().timing.makes_watermarks => {
                    format!("{} of {}", node.name(), source_of(node))
                }
                _ => node.name().to_owned(),
            };
            owners.insert(node.id(), Owner { uid: uid(node), name });
        }
        Self(owners)
    }

    /// Refuses two stages whose state could not be told apart.
    pub(crate) fn check(&self, graph: &StreamGraph) -> Result<(), JobError> {
        let mut named = HashMap::new();
        for (&id, owner) in self.0.iter().filter(|(_, owner)| owner.uid.is_none()) {
            if let Some(first) = named.insert(&owner.name, id) {
                return Err(JobError::setup(format!(
                    "{} and {} both have state and the same name, so a checkpoint could not tell them apart; \
                     give each its own `.uid(\"..\")`",
                    graph[first].stage(),
                    graph[id].stage()
                )));
            }
        }
        Ok(())
    }

    pub(super) fn node_of(&self, owner: &Owner) -> Option<NodeId> {
        self.0.iter().find(|(_, it)| *it == owner).map(|(&node, _)| node)
    }

    pub(crate) fn of(&self, node: NodeId) -> &Owner {
        &self.0[&node]
    }

    /// The stages that could own what `saved` saved, in a checkpoint that also has state of `others`.
    pub(crate) fn candidates(&self, saved: &Owner, others: &[Owner]) -> Vec<NodeId> {
        let matching = |fits: &dyn Fn(&Owner) -> bool| -> Vec<_> {
            self.0.iter().filter(|(_, owner)| fits(owner)).map(|(id, _)| *id).collect()
        };
        let has_label = |owner: &Owner| owner.uid.as_deref() == Some(saved.label());
        if saved.uid.is_some() {
            return matching(&has_label);
        }
        // A uid that equals a saved name claims that state, and the stage of that name may have gained a uid since.
        // Neither holds for a uid that has state of its own.
        let had_state = |owner: &Owner| owner.uid.is_some() && others.iter().any(|other| other.uid == owner.uid);
        let by_uid = matching(&|owner| has_label(owner) && !had_state(owner));
        if !by_uid.is_empty() {
            return by_uid;
        }
        matching(&|owner| owner.name == saved.name && !had_state(owner))
    }
}

pub(crate) fn has_state(node: &StreamNode) -> bool {
    state_kinds(node).next().is_some()
}

/// The kinds of state that a node keeps.
pub(crate) fn state_kinds(node: &StreamNode) -> impl Iterator<Item = &str> {
    let own = match node.kind() {
        NodeKind::Source => Some(SOURCE_STATE),
        NodeKind::IterationSink => Some(LOOP_STATE),
        _ => node.work().timing.strategy.map(|_| WATERMARKS_STATE),
    };
    own.into_iter().chain(node.work().steps.iter().filter_map(|step| step.state_kind()))
}
