//! What a checkpoint holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;
use stream_operators::codec::Bytes;

use super::field_paths::FieldPaths;
use super::owners::Owner;

/// What one operator of one subtask saved.
pub(crate) struct Part {
    pub(crate) node: NodeId,
    pub(crate) kind: String,
    pub(crate) bytes: Bytes,
}

/// The parts of all subtasks, by owner and kind.
pub(crate) type States = BTreeMap<(Owner, String), Vec<Bytes>>;

/// What a checkpoint says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) job: String,
    pub(crate) progress: Progress,
    /// The checkpoint that `--restore` named when this line of runs began.
    pub(crate) restored_from: Option<PathBuf>,
    #[serde(default)]
    pub(crate) field_paths: FieldPaths,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    /// Nothing had been read. It only says which output is the job's own.
    #[default]
    Starting,
    Running,
    Finished,
}

pub(crate) struct Checkpoint {
    pub(crate) path: PathBuf,
    pub(crate) about: About,
    pub(crate) states: States,
}
