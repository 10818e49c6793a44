//! What a checkpoint holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;
use stream_operators::state::{Changes, tag};

use super::extent::Extent;
use super::field_paths::FieldPaths;
use super::owners::Owner;

/// What one operator of one subtask hands to a checkpoint. A table that it leaves out is empty.
pub(crate) struct Part {
    pub(crate) node: NodeId,
    pub(crate) kind: String,
    pub(crate) subtask: usize,
    pub(crate) tables: Vec<Changes>,
}

impl Part {
    /// A part that is one encoded value.
    pub(crate) fn single(node: NodeId, kind: &str, subtask: usize, value: &[u8]) -> Self {
        Self { node, kind: kind.to_owned(), subtask, tables: vec![Changes::single(tag::VALUE, value)] }
    }
}

/// By owner and kind.
pub(crate) type States = BTreeMap<(Owner, String), State>;

/// Where the tables of all subtasks of one operator lie.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    /// State that came from format 1 or 2 has none.
    pub(crate) has_groups: bool,
    /// By subtask.
    pub(crate) parts: Vec<Vec<Table>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table {
    pub(crate) name: String,
    /// Entries with a time below this are gone.
    #[serde(default = "no_floor", skip_serializing_if = "is_no_floor")]
    pub(super) floor: i64,
    /// Every row at one moment, each once.
    pub(super) base: Vec<Extent>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<Extent>,
}

fn no_floor() -> i64 {
    i64::MIN
}

fn is_no_floor(floor: &i64) -> bool {
    *floor == no_floor()
}

impl Table {
    pub(super) fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.base.iter().chain(&self.changes)
    }
}

impl State {
    pub(super) fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.parts.iter().flatten().flat_map(Table::extents)
    }

    pub(super) fn extents_mut(&mut self) -> impl Iterator<Item = &mut Extent> {
        self.parts.iter_mut().flatten().flat_map(|table| table.base.iter_mut().chain(&mut table.changes))
    }
}

/// Puts together the parts that have one key, in the order of their subtasks.
pub(super) fn gather<K: Ord>(parts: impl IntoIterator<Item = (K, usize, Vec<Table>)>) -> BTreeMap<K, State> {
    let (mut parts, mut states) = (Vec::from_iter(parts), BTreeMap::new());
    parts.sort_by_key(|(_, subtask, _)| *subtask);
    for (key, _, tables) in parts {
        states.entry(key).or_insert(State { has_groups: true, parts: Vec::new() }).parts.push(tables);
    }
    states
}

pub(super) fn segments_of<'s>(states: impl IntoIterator<Item = &'s State>) -> BTreeSet<String> {
    states.into_iter().flat_map(State::extents).map(|extent| extent.segment.clone()).collect()
}

/// What a checkpoint says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) job: String,
    pub(crate) progress: RunStatus,
    /// The checkpoint that `--restore` named when this line of runs began.
    pub(crate) restored_from: Option<PathBuf>,
    #[serde(default)]
    pub(crate) field_paths: FieldPaths,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    /// Nothing had been read. It only says which output is the job's own.
    #[default]
    Starting,
    Running,
    /// A stop had ended its input, and it had yet to finish.
    Draining,
    Finished,
}
