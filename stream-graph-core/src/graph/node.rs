use std::fmt;

use stream_operators::Millis;
use stream_operators::batch::RecordType;

use crate::options::Options;
use crate::work::{Role, Work};
use crate::{NodeId, Resources, Stage};

/// What part a node has in a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// It reads a source.
    Source,
    /// It has inputs and outputs.
    Operator,
    /// It writes to a sink.
    Sink,
    /// It gives a loop what was fed back.
    IterationSource,
    /// It takes what a loop feeds back.
    IterationSink,
}

/// A stage that does work, with every default resolved.
#[derive(Clone)]
pub struct StreamNode {
    pub(crate) id: NodeId,
    pub(crate) stage: Stage,
    pub(crate) parallelism: usize,
    pub(crate) max_parallelism: Option<usize>,
    /// Missing only while its loop is being translated.
    pub(crate) slot_sharing_group: Option<String>,
    pub(crate) buffer_timeout: Option<Millis>,
    pub(crate) state_key: Option<&'static str>,
    pub(crate) key_paths: Vec<Option<&'static str>>,
    pub(crate) input_types: Vec<RecordType>,
    pub(crate) output_type: Option<RecordType>,
    /// The options that have no default to resolve.
    pub(crate) options: Options,
    pub(crate) work: Work,
}

pub(crate) const DEFAULT_GROUP: &str = "default";

impl fmt::Debug for StreamNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamNode").field("id", &self.id).field("name", &self.name()).finish_non_exhaustive()
    }
}

impl StreamNode {
    /// Its id.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// Its name, such as `Flat Map` or `Sink: Print to Std. Out`.
    pub fn name(&self) -> &str {
        self.stage.name()
    }

    /// Its name and its place in the user's code.
    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// What part it has in the job.
    pub fn kind(&self) -> NodeKind {
        match self.work.role {
            Role::Source(_) => NodeKind::Source,
            Role::Operator => NodeKind::Operator,
            Role::Sink(_) => NodeKind::Sink,
            Role::LoopHead => NodeKind::IterationSource,
            Role::LoopTail(_) => NodeKind::IterationSink,
        }
    }

    /// How many subtasks run it.
    pub fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// The most subtasks that it may have, if that is limited.
    pub fn max_parallelism(&self) -> Option<usize> {
        self.max_parallelism
    }

    /// The group whose threads run it.
    pub fn slot_sharing_group(&self) -> &str {
        self.slot_sharing_group.as_deref().unwrap_or(DEFAULT_GROUP)
    }

    /// The group whose subtasks of one index share a thread.
    pub fn co_location_group(&self) -> Option<&str> {
        self.options.co_location_group.as_deref()
    }

    /// The name that its state goes by in checkpoints.
    pub fn uid(&self) -> Option<&str> {
        self.options.uid.as_deref()
    }

    /// The user's own node hash.
    pub fn uid_hash(&self) -> Option<&str> {
        self.options.uid_hash.as_deref()
    }

    /// How long it may keep output in a buffer. In batch mode there is no limit by default.
    pub fn buffer_timeout(&self) -> Option<Millis> {
        self.buffer_timeout
    }

    /// The type of its key, if it is keyed.
    pub fn state_key(&self) -> Option<&'static str> {
        self.state_key
    }

    /// The record type of each input.
    pub fn input_types(&self) -> impl Iterator<Item = &'static str> {
        self.input_types.iter().map(|input| input.name)
    }

    /// The record type of its main output. A sink has none.
    pub fn output_type(&self) -> Option<&'static str> {
        self.output_type.map(|output| output.name)
    }

    /// The least resources that it declares.
    pub fn min_resources(&self) -> Option<Resources> {
        self.options.resources.map(|(minimum, _)| minimum)
    }

    /// The resources that it would like.
    pub fn preferred_resources(&self) -> Option<Resources> {
        self.options.resources.map(|(_, preferred)| preferred)
    }

    /// Its share of its slot's managed memory.
    pub fn managed_memory_weight(&self) -> Option<u32> {
        self.options.managed_memory
    }

    /// For each input, the path that its `key_by` was given.
    #[doc(hidden)]
    pub fn key_paths(&self) -> &[Option<&'static str>] {
        &self.key_paths
    }

    /// The path that the stage itself was given.
    #[doc(hidden)]
    pub fn field_path(&self) -> Option<&'static str> {
        self.options.field_path
    }

    #[doc(hidden)]
    pub fn work(&self) -> &Work {
        &self.work
    }
}
