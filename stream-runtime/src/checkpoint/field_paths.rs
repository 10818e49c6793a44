//! The field paths under which state was saved. Two keys or fields of one type leave no other sign of a change.

use serde::{Deserialize, Serialize};
use stream_graph_core::{NodeKind, StreamGraph, StreamNode};

use super::owners::{Owner, Owners, has_state};

/// Those of every stage that has state and was written with any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FieldPaths(Vec<OfStage>);

/// A path is missing where the job has a closure, which cannot be compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OfStage {
    owner: Owner,
    /// One for each input.
    keys: Vec<Option<String>>,
    field: Option<String>,
}

impl FieldPaths {
    pub(crate) fn new(graph: &StreamGraph, owners: &Owners) -> Self {
        let keeps_state = |node: &&StreamNode| node.kind() == NodeKind::Operator && has_state(node);
        let stages = graph.nodes().filter(keeps_state).map(|node| OfStage {
            owner: owners.of(node.id()).clone(),
            keys: node.key_paths().iter().map(|path| path.map(str::to_owned)).collect(),
            field: node.field_path().map(str::to_owned),
        });
        Self(stages.filter(|stage| stage.keys.iter().chain([&stage.field]).any(Option::is_some)).collect())
    }

    /// Why the state that `owner` saved does not suit `node`, if the paths show that.
    pub(crate) fn mismatch(&self, owner: &Owner, node: &StreamNode) -> Option<String> {
        let saved = self.0.iter().find(|stage| stage.owner == *owner)?;
        let keys = saved.keys.iter().zip(node.key_paths()).map(|(before, now)| ("key", before, *now));
        keys.chain([("field", &saved.field, node.field_path())]).find_map(|(role, before, now)| {
            let (before, now) = before.as_deref().zip(now).filter(|(before, now)| differ(before, now))?;
            Some(format!(
                "the state of {} was saved with the {role} `{before}`, and the {role} is now `{now}`; change it back, \
                 or write it as a closure for one run if it has only been renamed",
                node.stage()
            ))
        })
    }
}

/// A stage with several paths has `; ` between them, and `_` for a closure.
fn differ(before: &str, now: &str) -> bool {
    before.split("; ").zip(now.split("; ")).any(|(before, now)| before != now && before != "_" && now != "_")
}
