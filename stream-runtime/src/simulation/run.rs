//! The simulated machines on which a job is run again and again until it finishes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fastrand::Rng;
use stream_graph_core::StreamGraph;
use stream_operators::Millis;
use stream_operators::state::Budget;

use super::disk::SimulatedDisk;
use super::storage::FaultyStorage;
use crate::control::{Event, Leader, Plan, Request};
use crate::environment::{Clock, Environment, Folders, Limits, ManualClock, Sizes};
use crate::layout::Layout;
use crate::report::Reporter;
use crate::stepper::{Chooser, Move, Stepper};
use crate::{JobError, JobOutcome};

/// A run that takes more moves than this is taken to go round in a circle.
const MOST_MOVES: u64 = 2_000_000;
/// Checkpoints that take longer than their interval never let a job rest, so it is also asked this often if it is done.
const MOVES_BETWEEN_ASKING: u64 = 100_000;

/// The clock and the storage, which outlive each run.
pub struct Simulation {
    random: Rng,
    clock: Arc<ManualClock>,
    storage: Arc<FaultyStorage>,
}

impl std::fmt::Debug for Simulation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulation").finish_non_exhaustive()
    }
}

/// What cuts a run short.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The run goes undisturbed.
    None,
    /// All processes are killed after so many moves.
    Kill(u64),
    /// The power fails after so many moves.
    PowerCut(u64),
    /// The power fails in the middle of a change to storage, after so many others.
    TornWrite(u64),
    /// The last process is lost after so many moves.
    LostPeer(u64),
    /// The job is asked to stop after so many moves.
    Stop(u64),
    /// Now and then a change to storage fails.
    FailingWrites,
}

/// How a run ended.
#[derive(Debug)]
pub enum Ending {
    /// Without an error.
    Outcome(JobOutcome),
    /// With an error.
    Failed(JobError),
    /// By the fault.
    Crashed,
    /// It stopped making progress before its end.
    Stuck,
}

impl Simulation {
    /// Empty storage, and the clock at 0.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self { storage: Arc::new(FaultyStorage::new(random.fork())), clock: Arc::new(ManualClock::new()), random }
    }

    /// Runs a job from its latest checkpoint.
    ///
    /// `world` is called now and then to let live input arrive, and says whether it had any. A job with nothing left to
    /// do is stopped once it `is_done`.
    pub fn run(
        &mut self,
        graph: &StreamGraph,
        processes: usize,
        fault: Fault,
        world: &mut dyn FnMut() -> bool,
        is_done: &dyn Fn() -> bool,
    ) -> Ending {
        let failure_rate = if matches!(fault, Fault::FailingWrites) { 0.05 * self.random.f64().powi(2) } else { 0.0 };
        self.storage.switch_on(failure_rate, if let Fault::TornWrite(changes) = fault { Some(changes) } else { None });
        let stepper = self.start(graph, processes);
        let ending = stepper.as_ref().map(|stepper| self.drive(stepper, processes, fault, world, is_done));
        let has_died = self.storage.is_dead();
        // Before the job is dropped, since a process that is killed tidies nothing up.
        self.storage.die(matches!(fault, Fault::PowerCut(_) | Fault::TornWrite(_)));
        match ending {
            _ if has_died => Ending::Crashed,
            Ok(ending) => ending,
            Err(_) => stepper.err().map_or(Ending::Crashed, Ending::Failed),
        }
    }

    fn start(&mut self, graph: &StreamGraph, processes: usize) -> Result<std::rc::Rc<Stepper>, JobError> {
        let random = &mut self.random;
        let limits = Limits {
            turn: 1 << random.u32(1..7),
            under_way: 1 << random.u32(1..9),
            first_under_way: 1 << random.u32(..6),
            lead: 1 << random.u32(..7),
            open_readers: random.usize(..3),
            sizes: if random.u8(..4) == 0 { Limits::USUAL.sizes } else { Sizes::tiny(random) },
            ..Limits::USUAL
        };
        let storage = Arc::new(Folders(self.storage.clone()));
        let seed = random.u64(..);
        // From nothing at all to more than any of these jobs needs.
        let bytes = if random.bool() { random.usize(..1 << random.clone().u32(6..16)) } else { 1 << 30 };
        let budget = Some(Arc::new(Budget::new(bytes, Box::new(SimulatedDisk)).with_seed(seed)));
        let environment = Environment { clock: self.clock.clone(), storage, seed, limits, budget };
        let layout = Arc::new(Layout::new(&graph.job_graph(), processes)?);
        let names: Vec<_> = (0..processes).map(|process| format!("process {process}")).collect();
        let plan = |process| {
            let reporter = Arc::new(Reporter::new(self.clock.clone()));
            Plan::new(layout.clone(), (process, names.clone()), environment.clone(), reporter).map(Arc::new)
        };
        let plans = (0..processes).map(plan).collect::<Result<Vec<_>, _>>()?;
        Ok(Stepper::new(&plans, Leader::prepare(&plans[0])?, uneven_chooser(random.fork())))
    }

    fn drive(
        &mut self,
        stepper: &Stepper,
        processes: usize,
        fault: Fault,
        world: &mut dyn FnMut() -> bool,
        is_done: &dyn Fn() -> bool,
    ) -> Ending {
        let mut waits_in_vain = 0;
        for moves in 0..MOST_MOVES {
            match fault {
                Fault::Kill(at) | Fault::PowerCut(at) if at == moves => return Ending::Crashed,
                Fault::LostPeer(at) if at == moves => stepper.tell(0, Event::Lost(processes - 1, "is lost".to_owned())),
                Fault::Stop(at) if at == moves => {
                    stepper.tell(self.random.usize(..processes), Event::Request(Request::Stop))
                }
                _ if self.storage.is_dead() => return Ending::Crashed,
                _ => {}
            }
            match self.random.u32(..4096) {
                0..64 => _ = world(),
                64..96 => self.pass(stepper, Millis::new(5)),
                // As when a sink or a whole machine stalls.
                96 => self.pass(stepper, Millis::new(700)),
                _ => {}
            }
            if (moves + 1).is_multiple_of(MOVES_BETWEEN_ASKING) && !world() && is_done() {
                stepper.tell(0, Event::Request(Request::Stop));
            }
            match (stepper.advance(), stepper.outcome()) {
                (Err(error), _) => return Ending::Failed(error),
                (_, Some(outcome)) => return Ending::Outcome(outcome),
                (Ok(true), None) => continue,
                (Ok(false), None) => {}
            }
            // Checkpoints would go on for ever in a job that is stuck.
            waits_in_vain = if world() { 0 } else { waits_in_vain + 1 };
            if waits_in_vain > 0 && is_done() {
                stepper.tell(0, Event::Request(Request::Stop));
            }
            match stepper.next_due() {
                _ if waits_in_vain == 0 => {}
                Some(due) if waits_in_vain < 1000 => self.pass(stepper, Millis::new(due - self.clock.now())),
                _ => break,
            }
        }
        Ending::Stuck
    }

    fn pass(&self, stepper: &Stepper, time: Millis) {
        self.clock.advance(time);
        stepper.wake_all();
    }
}

/// For stretches of a run, some tasks and ways are far slower than others. Even odds would hardly ever let one get far
/// ahead.
fn uneven_chooser(mut random: Rng) -> Chooser {
    let (mut salt, slow_share) = (random.u64(..), random.u64(..5));
    Box::new(move |moves| {
        if random.u32(..2000) == 0 {
            salt = random.u64(..);
        }
        let is_slow = |way: &Move| {
            let mut hasher = DefaultHasher::new();
            (salt, way).hash(&mut hasher);
            hasher.finish() % 8 < slow_share
        };
        let mut choice = random.usize(..moves.len());
        for _ in 0..8 {
            if !is_slow(&moves[choice]) {
                break;
            }
            choice = random.usize(..moves.len());
        }
        choice
    })
}
