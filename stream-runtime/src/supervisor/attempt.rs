//! One attempt at running a job in one process: its connections, its worker threads, and control's ticks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

use stream_operators::Millis;
use timely::communication::Config;

use super::hub::{Cue, Hub};
use crate::control::{Event, Leader, Message, Plan, Request, Savepoint};
use crate::late::is_late_record;
use crate::report::Reporter;
use crate::start::Start;
use crate::task::{Command, Shared};
use crate::threads::spawn_thread;
use crate::worker::{self, Assignment};
use crate::{Cluster, JobError, JobOutcome, lock};

/// How often a flag that a signal handler sets is looked at.
pub(super) const STOP_POLL: Duration = Duration::from_millis(50);

/// Milliseconds between two shares that a process sends to the others.
const SHARE_PERIOD: i64 = 500;

/// Stages call each other, and a task that waits runs later ones, so a long job needs a deep stack.
const STACK: usize = 8 << 20;
const STACK_PER_STAGE: usize = 16 << 10;

/// How the job's handle reaches it.
pub(crate) struct Controls {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) savepoints: Receiver<Savepoint>,
    /// By which the handle wakes the running attempt.
    pub(crate) attempt: Arc<Mutex<Option<Sender<Cue>>>>,
}

pub(super) struct Attempt<'a> {
    plan: &'a Arc<Plan>,
    controls: &'a Controls,
    hub: Arc<Hub>,
    cues: Receiver<Cue>,
    shared: Arc<Shared>,
    /// For each worker, until it is started.
    commands: Vec<Receiver<(usize, Command)>>,
    threads: Vec<JoinHandle<()>>,
}

/// Trying again cannot mend a checkpoint or the job's set-up, and would meet the same late record. A folder that
/// another job has taken stays that job's.
pub(super) fn cannot_be_mended(plan: &Plan, error: &JobError) -> bool {
    matches!(error, JobError::Restore { .. } | JobError::Setup { .. })
        || is_late_record(error)
        || plan.fencing().is_some()
}

impl<'a> Attempt<'a> {
    pub(super) fn new(plan: &'a Arc<Plan>, controls: &'a Controls) -> Self {
        plan.reporter.begin_attempt();
        let (own, cues) = channel();
        *lock(&controls.attempt) = Some(own.clone());
        let (workers, commands) = (0..plan.layout.threads).map(|_| channel()).unzip();
        let hub = Hub::new(plan, controls.stop.clone(), own, workers);
        let (layout, environment) = (plan.layout.clone(), plan.environment.clone());
        let shared = Arc::new(Shared::new(layout, plan.process, environment, plan.reporter.clone(), hub.uplink()));
        Self { plan, controls, hub, cues, shared, commands, threads: Vec::new() }
    }

    pub(super) fn made_progress(&self) -> bool {
        self.hub.state().control.made_progress
    }

    pub(super) fn peer_gave_up(&self) -> bool {
        self.hub.state().control.peer_gave_up
    }

    pub(super) fn run(&mut self, cluster: Option<&Cluster>) -> Result<JobOutcome, JobError> {
        if !self.begin(cluster)? {
            return Ok(JobOutcome::Stopped);
        }
        let clock = &self.plan.environment.clock;
        let (mut next_share, mut shared_start) = (i64::MIN, None);
        loop {
            let running_since = self.plan.reporter.running_since();
            if cluster.is_some() && (clock.ticks() >= next_share || running_since != shared_start) {
                (next_share, shared_start) = (clock.ticks() + SHARE_PERIOD, running_since);
                self.hub.send_share();
            }
            let patience = {
                let (mut state, now) = (self.hub.state(), clock.ticks());
                state.next_tick = state.control.next_due().unwrap_or(i64::MAX).min(now + Millis::from(STOP_POLL));
                Millis::new(state.next_tick.saturating_sub(now))
            };
            match self.cues.recv_timeout(patience.into()) {
                Ok(Cue::Start(start)) => self.start_workers(&start)?,
                Ok(Cue::End(outcome)) => return outcome,
                Ok(Cue::Nudge) | Err(_) => {}
            }
            self.controls.savepoints.try_iter().for_each(|it| self.hub.handle(Event::Request(Request::Savepoint(it))));
            self.hub.handle(Event::Tick);
        }
    }

    /// Returns `false` if the job is told to stop before its cluster is complete.
    fn begin(&self, cluster: Option<&Cluster>) -> Result<bool, JobError> {
        // Control hears nothing until it can answer. Nothing here waits for a thread that wants to tell it something.
        let mut state = self.hub.state();
        if let Some(cluster) = cluster {
            let Controls { reporter, stop, .. } = self.controls;
            state.peers = cluster.connect(&self.plan.layout, reporter, stop, self.hub.listener())?;
            if state.peers.is_none() {
                return Ok(false);
            }
        }
        if self.plan.process == 0 {
            let run = Leader::prepare(self.plan)?;
            self.hub.run(&mut state, |control| control.lead(run));
        }
        Ok(true)
    }

    fn start_workers(&mut self, start: &Arc<Start>) -> Result<(), JobError> {
        let written = start.resumed_from.as_ref().and_then(|folder| folder.metadata().ok()?.modified().ok());
        let written = written.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        self.plan.reporter.note_resumed_one(written.map(|time| Millis::from(time).get()));
        let (layout, mut state) = (&self.plan.layout, self.hub.state());
        let allocators = match &state.peers {
            Some(peers) => peers.allocators(layout.threads)?,
            None if layout.threads == 1 => Config::Thread.try_build().map_err(JobError::setup)?.0,
            None => Config::Process(layout.threads).try_build().map_err(JobError::setup)?.0,
        };
        let stack = STACK + layout.graph.nodes().count() * STACK_PER_STAGE;
        for (index, (allocator, commands)) in allocators.into_iter().zip(self.commands.drain(..)).enumerate() {
            // A worker that is left behind must not keep the hub, and with it the checkpoint folder.
            let (hub, start) = (Arc::downgrade(&self.hub), start.clone());
            let fail = Box::new(move |error| hub.upgrade().map_or((), |hub| hub.fail(error)));
            let assignment = Assignment { shared: self.shared.clone(), allocator, commands, fail };
            let builder = Builder::new().name(format!("worker {index}")).stack_size(stack);
            let thread = spawn_thread(builder, move || worker::run(assignment, start))?;
            state.workers[index].1 = Some(thread.thread().clone());
            self.threads.push(thread);
        }
        Ok(())
    }

    /// Ends the attempt, and waits for its threads as long as `is_patient` about the time that this has taken. Returns
    /// whether all have exited.
    pub(super) fn halt(mut self, error: Option<&JobError>, is_patient: impl Fn(Duration) -> bool) -> bool {
        let mut state = self.hub.state();
        state.is_over = true;
        state.control.halt();
        if let Some(error) = error {
            let failed = Message::Failed { text: error.to_string(), is_final: cannot_be_mended(self.plan, error) };
            (0..self.plan.layout.processes).for_each(|process| self.hub.send(&state, process, &failed));
        }
        self.threads.append(&mut state.writers);
        let peers = state.peers.take();
        drop(state);
        self.shared.halted.store(true, Relaxed);
        self.threads.iter().for_each(|thread| thread.thread().unpark());
        let (began, have_exited) = (Instant::now(), || self.threads.iter().all(JoinHandle::is_finished));
        while !have_exited() && is_patient(began.elapsed()) {
            // Most are gone at once, but one that is in a slow restore may take a minute.
            std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_micros(100), STOP_POLL));
        }
        drop(peers);
        have_exited()
    }
}
