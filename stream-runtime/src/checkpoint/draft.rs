//! A checkpoint or savepoint that is being written, and what each process adds to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;

use super::contents::{States, Table, gather, segments_of};
use super::names::Target;
use super::owners::{Owner, Owners};
use super::paths::at;
use crate::environment::Storage;

pub(crate) struct Draft {
    /// Where it will be published.
    pub(crate) path: PathBuf,
    pub(crate) target: Target,
}

/// What one process, or all together, have in a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contribution {
    /// By owner and kind, and subtask.
    pub(super) parts: Vec<((Owner, String), usize, Vec<Table>)>,
    /// Of the segments that were written for it.
    pub(crate) bytes: u64,
    pub(super) merges: Merges,
}

/// What running merges need, though no checkpoint may.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Merges {
    pub(super) inputs: BTreeSet<String>,
    /// What the names of their outputs start with.
    pub(super) prefixes: Vec<String>,
}

impl Merges {
    pub(super) fn need(&self, segment: &str) -> bool {
        self.inputs.contains(segment) || self.prefixes.iter().any(|prefix| segment.starts_with(prefix))
    }
}

impl Contribution {
    pub(crate) fn add(&mut self, mut other: Self) {
        self.parts.append(&mut other.parts);
        self.bytes += other.bytes;
        self.merges.inputs.append(&mut other.merges.inputs);
        self.merges.prefixes.append(&mut other.merges.prefixes);
    }

    /// The bytes that a restore would read, by stage and subtask.
    pub(crate) fn sizes(&self, owners: &Owners) -> BTreeMap<(NodeId, usize), u64> {
        let mut sizes = BTreeMap::new();
        for ((owner, _), subtask, tables) in &self.parts {
            let Some(node) = owners.node_of(owner) else { continue };
            let bytes: u64 = tables.iter().flat_map(Table::extents).map(|extent| extent.bytes).sum();
            *sizes.entry((node, *subtask)).or_default() += bytes;
        }
        sizes
    }

    pub(super) fn take_states(&mut self) -> States {
        gather(std::mem::take(&mut self.parts))
    }
}

impl Draft {
    /// Refuses to publish what could not be restored.
    pub(super) fn check_segments(&self, storage: &dyn Storage, states: &States) -> Result<(), String> {
        let folder = &self.target.folder;
        let present = BTreeSet::from_iter(at(folder, storage.list(folder))?);
        let Some(missing) = segments_of(states.values()).into_iter().find(|name| !present.contains(name)) else {
            return Ok(());
        };
        let missing = folder.join(missing);
        Err(format!(
            "{} is missing; it was deleted, or the hosts of a cluster do not share the folder",
            missing.display()
        ))
    }

    /// Frees the space of one that will never be published.
    pub(super) fn delete_segments(&self, storage: &dyn Storage) -> std::io::Result<()> {
        let (mut names, prefix) = (storage.list(&self.target.folder)?, self.target.prefix());
        names.retain(|name| name.starts_with(&prefix));
        storage.delete(&self.target.folder, &names)
    }
}
