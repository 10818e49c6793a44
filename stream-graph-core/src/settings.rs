//! What is said about a whole job, and the values that options take.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use stream_operators::Millis;

/// The settings of a job, as its graph carries them.
#[derive(Clone)]
#[non_exhaustive]
pub struct JobSettings {
    /// The job's name.
    pub name: String,
    /// The parallelism of stages that give none.
    pub parallelism: usize,
    /// The maximum parallelism of stages that give none.
    pub max_parallelism: Option<usize>,
    /// The mode that was asked for. [`StreamGraph::mode`](crate::StreamGraph::mode) says what it came to.
    pub mode: Mode,
    /// The buffer timeout of stages that give none, in streaming mode.
    pub buffer_timeout: Millis,
    /// Whether stages may share a chain.
    pub chaining: bool,
    /// Whether every stage must have a `uid`.
    pub require_uids: bool,
    /// Whether a late record is dropped, where it would otherwise fail the job.
    pub drop_late: bool,
    /// Whether a stop ends the input, so that open windows fire and the job finishes.
    pub drain_on_stop: bool,
    /// Names and values for whoever reads the graph. They have no effect on the job.
    pub parameters: BTreeMap<String, String>,
    /// How long an input may hold event time back before the job warns of it.
    pub stall_warning: Millis,
    /// Checkpoints, restore and restarts.
    pub checkpoints: CheckpointSettings,
    /// How many bytes of state this process keeps in memory, if that was given.
    pub state_memory: Option<usize>,
    /// Where this process puts the rest, if that was given.
    pub state_dir: Option<PathBuf>,
}

/// It shows only the names of the parameters, whose values may be secret.
impl fmt::Debug for JobSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobSettings")
            .field("name", &self.name)
            .field("parallelism", &self.parallelism)
            .field("max_parallelism", &self.max_parallelism)
            .field("mode", &self.mode)
            .field("buffer_timeout", &self.buffer_timeout)
            .field("chaining", &self.chaining)
            .field("require_uids", &self.require_uids)
            .field("drop_late", &self.drop_late)
            .field("drain_on_stop", &self.drain_on_stop)
            .field("parameters", &self.parameters.keys())
            .field("stall_warning", &self.stall_warning)
            .field("checkpoints", &self.checkpoints)
            .field("state_memory", &self.state_memory)
            .field("state_dir", &self.state_dir)
            .finish()
    }
}

impl Default for JobSettings {
    fn default() -> Self {
        Self {
            name: "Stream Job".to_owned(),
            parallelism: std::thread::available_parallelism().map_or(1, usize::from),
            max_parallelism: None,
            mode: Mode::Streaming,
            buffer_timeout: Millis::new(100),
            chaining: true,
            require_uids: false,
            drop_late: false,
            drain_on_stop: false,
            parameters: BTreeMap::new(),
            stall_warning: Millis::seconds(10),
            checkpoints: CheckpointSettings {
                dir: None,
                interval: Millis::seconds(10),
                keep: 3,
                restore: None,
                drop_state: Vec::new(),
                restart: RestartPolicy::attempts(0),
            },
            state_memory: None,
            state_dir: None,
        }
    }
}

/// How a job saves its state and comes back from it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckpointSettings {
    /// The folder for checkpoints. Without one, none are taken.
    pub dir: Option<PathBuf>,
    /// The time from the end of one checkpoint to the start of the next.
    pub interval: Millis,
    /// How many checkpoints stay in the folder.
    pub keep: usize,
    /// The checkpoint or savepoint to start from, in place of the latest in the folder.
    pub restore: Option<PathBuf>,
    /// The stages whose saved state is not to be restored.
    pub drop_state: Vec<String>,
    /// What happens after a failure.
    pub restart: RestartPolicy,
}

/// How often, and how soon, a job that fails resumes from its last checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RestartPolicy {
    /// How many restarts in a row may fail to complete a checkpoint before the job gives up.
    pub attempts: u32,
    /// The wait before the first of them. It doubles with each, up to 32 times as long.
    pub back_off: Millis,
}

impl RestartPolicy {
    /// Restarts up to this many times in a row, the first after one second.
    pub const fn attempts(attempts: u32) -> Self {
        Self { attempts, back_off: Millis::seconds(1) }
    }

    /// Sets the wait before the first restart.
    #[must_use]
    pub fn back_off(self, back_off: impl Into<Millis>) -> Self {
        Self { back_off: back_off.into(), ..self }
    }
}

/// Whether a job gives results as it goes or once its input has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// An aggregation gives a result for every record.
    Streaming,
    /// An aggregation gives one result for each key, and nothing is late. Every source must be bounded.
    Batch,
    /// Batch if every source is bounded, and streaming otherwise.
    Automatic,
}

/// Processor and memory that a stage or a slot declares. Plans carry it; nothing enforces it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resources {
    /// Processor cores.
    pub cpu_cores: f64,
    /// Heap memory in MiB.
    pub heap_mb: u64,
}

impl Resources {
    /// So many cores and MiB of heap.
    pub const fn new(cpu_cores: f64, heap_mb: u64) -> Self {
        Self { cpu_cores, heap_mb }
    }

    pub(crate) fn is_valid(self) -> bool {
        self.cpu_cores.is_finite() && self.cpu_cores >= 0.0
    }

    pub(crate) fn fits_in(self, other: Self) -> bool {
        self.cpu_cores <= other.cpu_cores && self.heap_mb <= other.heap_mb
    }
}

/// Stages that share threads. A name converts to it.
#[derive(Clone, Debug, PartialEq)]
pub struct SlotSharingGroup {
    pub(crate) name: String,
    pub(crate) resources: Option<Resources>,
}

impl SlotSharingGroup {
    /// The group of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), resources: None }
    }

    /// Declares what each of its slots needs.
    #[must_use]
    pub fn resources(self, resources: Resources) -> Self {
        Self { resources: Some(resources), ..self }
    }
}

impl From<&str> for SlotSharingGroup {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for SlotSharingGroup {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

/// Refuses a URL that is not of S3. As a path, `gs://bucket` would make a local folder `gs:`, and could never come to
/// mean anything else.
pub fn check_checkpoint_place(place: &Path) -> Result<(), String> {
    let text = place.to_string_lossy();
    let Some((scheme, rest)) = text.split_once("://") else {
        if place.starts_with("s3:") {
            return Err(format!("{place:?} would be a local folder; for S3, write s3://bucket/prefix"));
        }
        return Ok(());
    };
    // This error leaves the URL out, since it holds a secret. A secret key may have a `/` in it.
    if rest.contains('@') && rest.split('/').next().is_some_and(|host| host.contains([':', '@'])) {
        return Err("a URL for checkpoints cannot hold a login; S3 takes that from the AWS_* variables".to_owned());
    }
    if scheme != "s3" {
        return Err(format!(
            "{place:?} is a URL of a kind that cannot hold checkpoints; give a folder, or s3://bucket/prefix"
        ));
    }
    Ok(())
}
