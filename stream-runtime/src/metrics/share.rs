//! What each process of a cluster tells the others about itself, so that any of them can show the whole job.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::readings::Readings;
use super::warnings::Warning;

/// One process at one moment. Points in time are milliseconds since the epoch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    /// The time of the readings by the process's own clock, which their rates must go by.
    pub uptime: Duration,
    /// When all its stages were ready, if they are.
    pub running_since: Option<i64>,
    /// How often the job has restarted, also before this process joined it.
    pub restarts: u32,
    /// How many of its threads can run at once.
    pub cores: usize,
    /// Only a process that has a budget weighs its state.
    pub state: Option<StateSize>,
    /// The latest, oldest first.
    pub warnings: Vec<Warning>,
    /// How many there were in all.
    pub warning_count: u64,
    /// Only process 0 knows of any.
    pub checkpoints: Checkpoints,
    pub(crate) stages: Vec<StageShare>,
}

/// The state of one process, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StateSize {
    /// An estimate from samples.
    pub in_memory: u64,
    /// Past this, it spills.
    pub memory_limit: u64,
    /// The size of the files that it has spilled to.
    pub on_disk: u64,
}

/// How a job's checkpoints go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoints {
    /// How many were completed in this run.
    pub complete: u64,
    /// How many could not be written.
    pub failed: u64,
    /// The latest, oldest first.
    pub history: Vec<SharedCheckpoint>,
    /// When the one that the job resumed from was written, if its folder tells.
    pub resumed_one_at: Option<i64>,
    /// Why the last one failed, if it did.
    pub problem: Option<String>,
    /// How long the current one has taken.
    pub under_way_for: Option<Duration>,
}

/// A [`CheckpointReport`](crate::CheckpointReport) as it travels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedCheckpoint {
    /// Of its folder.
    pub name: String,
    /// When it was on disk.
    pub completed_at: i64,
    /// What it wrote.
    pub bytes: u64,
    /// From its start until it was on disk.
    pub duration: Duration,
    /// The longest that a subtask stood still.
    pub pause: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StageShare {
    pub(super) subtasks: BTreeMap<usize, Readings>,
    pub(super) activity: Activity,
    pub(super) waiting: Waiting,
}

/// What any subtask of a stage is doing. It tells whether those of other processes are back-pressured.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Activity {
    pub(super) is_busy: bool,
    pub(super) has_backlog: bool,
}

/// What the first process has decided for a stage that makes watermarks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub(super) is_idle: bool,
    pub(super) slowest: Option<String>,
}
