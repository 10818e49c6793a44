//! What goes into control and what comes out.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;
use stream_operators::operator::CheckpointNeed;

use super::finder::Findings;
use crate::checkpoint::{CheckpointStore, Contribution, Draft, Merged, Owners, Part, Target, Written};
use crate::environment::Environment;
use crate::layout::{Layout, TaskId};
use crate::report::Reporter;
use crate::start::Start;
use crate::task::{Command, Crossing, News, Report};
use crate::{JobError, JobOutcome};

/// What stays the same for all attempts of a job in one process.
pub(crate) struct Plan {
    pub(crate) layout: Arc<Layout>,
    pub(crate) owners: Owners,
    pub(crate) process: usize,
    /// What messages call each process.
    pub(crate) process_names: Vec<String>,
    /// Only the first process has one.
    pub(crate) store: Option<CheckpointStore>,
    pub(crate) environment: Environment,
    pub(crate) reporter: Arc<Reporter>,
}

impl Plan {
    /// Opens the checkpoint folder, if this is the first process and the job has one.
    pub(crate) fn new(
        layout: Arc<Layout>,
        (process, process_names): (usize, Vec<String>),
        environment: Environment,
        reporter: Arc<Reporter>,
    ) -> Result<Self, JobError> {
        let (owners, settings) = (Owners::new(&layout.graph), &layout.graph.settings().checkpoints);
        if settings.dir.is_some() || settings.restore.is_some() {
            owners.check(&layout.graph)?;
        }
        let dir = settings.dir.as_ref().filter(|_| process == 0);
        let store = dir.map(|dir| CheckpointStore::open(&environment, dir, settings.keep)).transpose()?;
        Ok(Self { layout, owners, process, process_names, store, environment, reporter })
    }

    /// The error that ends the job for good, if it has found that another has taken its checkpoint folder.
    pub(crate) fn fencing(&self) -> Option<JobError> {
        self.store.as_ref().and_then(CheckpointStore::fencing)
    }
}

pub(crate) enum Event {
    Report(TaskId, Report),
    Message(usize, Message),
    /// The connection to this process has broken, for this reason.
    Lost(usize, String),
    Request(Request),
    /// This process's state is in storage, or is not.
    Written(Result<Written, String>),
    Merged(Merged),
    Done(Done),
    /// Time has passed.
    Tick,
}

/// What the job's user asks for.
pub(crate) enum Request {
    Stop,
    Savepoint(Savepoint),
    /// Commit, and with `keeps_state` hand the state over as [`Action::Keep`]. The test harness asks for this.
    Snapshot {
        keeps_state: bool,
    },
}

pub(crate) struct Savepoint {
    pub(crate) path: PathBuf,
    pub(crate) reply: Sender<Result<(), JobError>>,
}

/// The result of one of the leader's chores.
pub(crate) enum Done {
    Found(NodeId, Result<Findings, JobError>),
    /// These sources must be read dry before the job stops.
    Sealed(Result<Vec<NodeId>, JobError>),
    Begun(Result<Draft, String>),
    Published(Result<Published, String>),
    MarkedCommitted(Result<(), String>),
}

pub(crate) struct Published {
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    pub(crate) pruned: Result<(), String>,
    pub(crate) copied: Result<(), String>,
}

pub(crate) enum Action {
    /// Open this process's tasks.
    Start(Arc<Start>),
    /// For a task of this process.
    Command(TaskId, Command),
    /// For another process.
    Send(usize, Message),
    Chore(Chore),
    Keep(Vec<Part>),
    End(Result<JobOutcome, JobError>),
}

/// Work that may wait.
pub(crate) struct Chore {
    pub(crate) run: Box<dyn FnOnce() -> Event + Send>,
    /// Whether it changes the checkpoint folder, so that the next attempt must not begin before it is over.
    pub(crate) writes: bool,
}

/// What the processes say to each other. One process alone says the same to itself.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    // From the first process.
    /// `None` if the job had finished.
    Start(Option<Arc<Start>>),
    Command(TaskId, Command),
    /// Some process has been told to stop.
    Stopping,
    /// It comes before the commands to pause.
    Boundary(Boundary),
    /// All have crossed. These parts are control's own, and go with the first process's.
    Save(#[serde(skip)] Vec<Part>),
    Commit,
    /// The checkpoint has failed, so nothing can build on it.
    Unpublished,
    /// After the last epoch, every sink has committed.
    Close,
    Goodbye,
    // To the first process.
    Opened,
    News(TaskId, Vec<News>),
    StopRequested,
    WantsCheckpoint(CheckpointNeed),
    Crossed(Vec<Crossing>),
    Written(Result<Contribution, String>),
    /// The next checkpoint should not build on the last.
    WantsWhole,
    /// After the last epoch, this process's sinks have.
    Committed,
    Closed,
    // From any to all.
    Failed {
        text: String,
        /// Whether a restart cannot mend it.
        is_final: bool,
    },
}

/// The end of an epoch. There every task has handled all that came before and nothing that came after.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Boundary {
    pub(crate) purpose: Purpose,
    pub(crate) save_to: SaveTo,
    /// See [`Pause`](crate::task::Pause).
    pub(crate) is_whole: bool,
    pub(crate) has_sequel: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// Only to look into the loops.
    Probe,
    Checkpoint,
    /// A checkpoint once the input has ended, so that sinks commit while their rejects can still be handled.
    SettleForFinish,
    /// The same ahead of a stop. Tasks go straight on to the next boundary, so that no more is read.
    SettleForStop,
    /// A checkpoint after which nothing more happens, though there is more to do.
    Stop,
    /// A checkpoint after which there is nothing more to do.
    Finish,
}

/// Where the state goes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum SaveTo {
    Nowhere,
    Memory,
    Storage(Target),
}

impl Purpose {
    pub(crate) fn is_last(self) -> bool {
        matches!(self, Self::Stop | Self::Finish)
    }

    /// Whether the job cannot end without it.
    pub(super) fn is_part_of_end(self) -> bool {
        !matches!(self, Self::Probe | Self::Checkpoint)
    }
}

/// Gathers what comes of one event, in order.
pub(super) struct Out<'a> {
    pub(super) layout: &'a Layout,
    pub(super) actions: Vec<Action>,
}

impl Out<'_> {
    pub(super) fn send(&mut self, process: usize, message: Message) {
        self.actions.push(Action::Send(process, message));
    }

    pub(super) fn send_to_all(&mut self, message: impl Fn() -> Message) {
        (0..self.layout.processes).for_each(|process| self.send(process, message()));
    }

    /// To a task of any process.
    pub(super) fn command(&mut self, task: TaskId, command: Command) {
        self.send(self.layout.process_of(task.subtask), Message::Command(task, command));
    }

    pub(super) fn chore(&mut self, writes: bool, run: impl FnOnce() -> Event + Send + 'static) {
        self.actions.push(Action::Chore(Chore { run: Box::new(run), writes }));
    }
}
