//! The contract between an operator and whatever runs it.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use serde::{Deserialize, Serialize};

use crate::batch::AnyBatch;
use crate::counters::Counters;
use crate::job_view::JobView;
use crate::late::LateRecords;
use crate::millis::Millis;
use crate::note::Note;
use crate::record::BoxError;
pub use crate::record::Outcome;
use crate::state::{Store, Tables};
use crate::subtask::Subtask;

/// One step of one subtask. It sees batches and signals in order, on one thread.
pub trait Operator {
    /// Handles records of the input with this index.
    fn records(&mut self, input: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome;

    /// Handles a signal, and passes it on after whatever it sets off.
    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        out.signal(signal);
        Ok(())
    }

    /// When, by [`Output::now`], [`wake`](Self::wake) has work to do.
    fn next_wake(&self) -> Option<i64> {
        None
    }

    /// Does what is due by the clock, or what [`Setup::waker`] announced.
    fn wake(&mut self, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }

    /// How many records it has taken to work on in the background, and how many it is done with.
    fn requests(&self) -> Requests {
        Requests::default()
    }

    /// How many keys it has state for, if it is keyed.
    fn keys(&self) -> Option<usize> {
        None
    }

    /// How many timers are waiting, if it has any kind.
    fn timers(&self) -> Option<usize> {
        None
    }

    /// Has a combiner pass on what it holds, as its task is about to send.
    fn end_step(&mut self, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }

    /// Passes on what it would rather not keep in a checkpoint.
    fn before_snapshot(&mut self, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }

    /// How badly a sink wants a checkpoint.
    fn checkpoint_need(&self) -> CheckpointNeed {
        CheckpointNeed::None
    }

    /// Whether it is a sink that settles, and has yet to commit its last records.
    fn is_unsettled(&self) -> bool {
        false
    }

    /// Has a sink with a side output prepare while its rejects can still be sent. This may come more than once.
    fn prepare_early(&mut self, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }

    /// Has a sink prepare its commit, ahead of each snapshot and at the end of every job.
    fn prepare(&mut self) -> Outcome {
        Ok(())
    }

    /// Names all that it keeps across calls. The tables see to saving, restoring and spilling.
    fn tables(&mut self, _tables: &mut Tables<'_>) -> Outcome {
        Ok(())
    }

    /// The last snapshot is now part of a complete checkpoint. After the last commit, no stage takes any more records.
    fn commit(&mut self, _is_last: bool, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }
}

/// See [`Operator::checkpoint_need`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CheckpointNeed {
    /// The interval will do.
    #[default]
    None,
    /// It wants one, and takes records meanwhile.
    Soon,
    /// It is full.
    Now,
}

/// Where an operator's results go, and what it may ask of its host.
pub trait Output {
    /// Sends records to the main output.
    fn records(&mut self, batch: AnyBatch);
    /// Sends records to a side output.
    fn side_records(&mut self, tag: &'static str, batch: AnyBatch);
    /// Sends a signal to every output.
    fn signal(&mut self, signal: Signal);
    /// The clock, in milliseconds since the epoch.
    fn now(&self) -> i64;
    /// Whether the job has failed, so that further output is pointless.
    fn halted(&self) -> bool;
    /// Reports records that came too late for this stage. It fails unless the job has said what becomes of them.
    fn late(&mut self, late: LateRecords) -> Outcome;
    /// Counts so many more records as having come in, since a combiner has sent fewer than it took.
    fn count_combined(&mut self, records: u64);
    /// The user's own counters of this stage.
    fn counters(&self) -> &Counters;
    /// Tells the user, once per stage and `topic`.
    fn warn(&mut self, topic: &str, text: String);
}

/// What travels in line with the records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// No later record should have this timestamp or less.
    Watermark(i64),
    /// The input has ended. It comes again after any record that a loop brings later still.
    End,
    /// A broadcast table has had all its rules from bounded sources. It goes no further than that table.
    RulesAreIn,
    /// Something that the runtime tells itself.
    Note(Note),
}

/// See [`Operator::requests`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Requests {
    /// How many it has taken.
    pub taken: u64,
    /// How many it is done with.
    pub done: u64,
}

/// What an operator is told when it is made.
pub struct Setup {
    /// Which of the stage's subtasks this is.
    pub subtask: Subtask,
    /// How long a sink may keep output to itself.
    pub buffer_timeout: Option<Millis>,
    /// Makes the host call [`Operator::wake`], from any thread.
    pub waker: Waker,
    /// The same as [`Output::counters`].
    pub counters: Rc<Counters>,
    /// What it makes its tables with.
    pub store: Store,
    /// Its stage's options.
    pub options: StageOptions,
    /// What a sink's writer can see of the job.
    pub job: JobView,
}

/// The options that follow a stage, and so are not known when its factory is made.
#[derive(Clone, Copy, Default)]
pub struct StageOptions {
    /// The side output for late records.
    pub late_to: Option<&'static str>,
    /// How often a `lookup` reads its table again.
    pub reload_every: Option<Millis>,
    /// How long a right record of `join_as_of` holds.
    pub max_age: Option<Millis>,
}

type Make = dyn Fn(&Setup) -> Result<Box<dyn Operator>, BoxError> + Send + Sync;

/// Makes an operator, once per subtask and attempt.
#[derive(Clone)]
pub struct OperatorFactory {
    make: Arc<Make>,
    state_kind: Option<String>,
}

impl OperatorFactory {
    /// A factory of operators that keep no state.
    pub fn new(make: impl Fn(&Setup) -> Result<Box<dyn Operator>, BoxError> + Send + Sync + 'static) -> Self {
        Self { make: Arc::new(make), state_kind: None }
    }

    /// Declares state. It is restored only into the same `kind`, which is stored in checkpoints and must not change.
    #[must_use]
    pub fn with_state(mut self, kind: impl Into<String>) -> Self {
        self.state_kind = Some(kind.into());
        self
    }

    /// See [`with_state`](Self::with_state).
    pub fn state_kind(&self) -> Option<&str> {
        self.state_kind.as_deref()
    }

    /// Makes one operator.
    pub fn make(&self, setup: &Setup) -> Result<Box<dyn Operator>, BoxError> {
        (self.make)(setup)
    }
}
