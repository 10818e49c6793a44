//! The contract between an operator and whatever runs it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::task::Waker;

use serde::{Deserialize, Serialize};

use crate::batch::AnyBatch;
use crate::codec::Encoder;
use crate::counters::Counters;
use crate::record::BoxError;
use crate::saved::Saved;
use crate::sink::Subtask;
use crate::time::Millis;
use crate::window::LateRecords;

/// The result of a call that fails the job when it fails.
pub type Outcome = Result<(), BoxError>;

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

    /// The least tick of any input that is still being worked on in the background.
    fn held_tick(&self) -> Option<u64> {
        None
    }

    /// How many keys it has state for, if it is keyed.
    fn keys(&self) -> Option<usize> {
        None
    }

    /// The name of the lane that its watermark waits for, if it makes watermarks.
    fn slowest_lane(&self) -> Option<&str> {
        None
    }

    /// Passes on what it would rather not keep in a checkpoint.
    fn before_snapshot(&mut self, _out: &mut dyn Output) -> Outcome {
        Ok(())
    }

    /// Writes the state. Also called at the end of every job, so that a sink can prepare its last commit.
    fn snapshot(&mut self, _state: &mut Encoder) -> Outcome {
        Ok(())
    }

    /// Takes its share of what all subtasks wrote in [`snapshot`](Self::snapshot).
    fn restore(&mut self, _saved: &mut Saved<'_>) -> Outcome {
        Ok(())
    }

    /// The last snapshot is now part of a complete checkpoint.
    fn commit(&mut self) -> Outcome {
        Ok(())
    }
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
    /// The tick at which output goes out.
    fn tick(&self) -> u64;
    /// Goes back to a tick that [`Operator::held_tick`] has kept open.
    fn set_tick(&mut self, tick: u64);
    /// Reports records that came too late for this stage. It fails unless the job has said what becomes of them.
    fn late(&mut self, late: LateRecords) -> Outcome;
    /// The user's own counters of this stage.
    fn counters(&self) -> &Counters;
    /// Tells the user, once per stage and `topic`.
    fn warn(&mut self, topic: &'static str, text: String);
}

/// What travels in line with the records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// No later record should have this timestamp or less. It also ends idleness, so it may repeat a value.
    Watermark(i64),
    /// Do not wait for this stream's watermark until it sends one again.
    Idle,
    /// The input has ended. It comes again after any record that a loop brings later still.
    End,
    /// News of one lane. A lane is a run of records with an order of its own, such as a split of a source.
    /// Every stream starts with lane 0 open and being read.
    Lane(u32, LaneEvent),
    /// At this time by the clock, no source above had anything to read.
    CaughtUp(i64),
}

/// See [`Signal::Lane`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LaneEvent {
    /// The lane exists, under this name. Lanes are numbered in the order in which they open.
    Opened(String),
    /// The records that follow are this lane's.
    Reading,
    /// At this time by the clock the lane was asked for records and had none. Back-pressure never causes this.
    Drained(i64),
    /// The lane has no more records.
    Ended,
}

/// What an operator is told when it is made.
pub struct Setup {
    /// Which of the stage's subtasks this is.
    pub subtask: Subtask,
    /// How long a sink may keep output to itself.
    pub buffer_timeout: Option<Millis>,
    /// Makes the host call [`Operator::wake`], from any thread.
    pub waker: Waker,
    /// How long an input may hold event time back before the user is told.
    pub stall_warning: Millis,
    /// Whether the subtasks share the records of one split, so that one with no records holds nobody back.
    pub shares_progress: bool,
    /// The highest watermark that any stage of the job has made in this process.
    pub furthest_watermark: Arc<AtomicI64>,
    /// The same as [`Output::counters`].
    pub counters: Rc<Counters>,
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
