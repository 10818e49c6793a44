//! Control among real threads. Whichever thread has an event takes it to control and carries out what comes of it, so
//! a source gets its next turn without waking another thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{Builder, JoinHandle, Thread};

use serde::Serialize;
use stream_operators::codec::{from_bytes, to_bytes};

use crate::cluster::{Listener, Peers};
use crate::control::{Action, Chore, Control, Event, Message, Plan, Request};
use crate::start::Start;
use crate::task::{Command, Uplink};
use crate::threads::spawn_thread;
use crate::{JobError, JobOutcome, lock};

/// What the supervisor's thread waits for.
pub(crate) enum Cue {
    /// The handle has a request, or control wants its tick sooner.
    Nudge,
    Start(Arc<Start>),
    End(Result<JobOutcome, JobError>),
}

/// The last byte of what goes to another process says what it is.
const MESSAGE: u8 = 0;
const SHARE: u8 = 1;

/// The way to one worker. Each command is for its task of that chain.
type Commands = Sender<(usize, Command)>;

pub(super) struct Hub {
    plan: Arc<Plan>,
    stop: Arc<AtomicBool>,
    cues: Sender<Cue>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) control: Control,
    pub(super) peers: Option<Peers>,
    /// By thread. Commands wait in the channel until the thread is there.
    pub(super) workers: Vec<(Commands, Option<Thread>)>,
    /// The threads of chores that write.
    pub(super) writers: Vec<JoinHandle<()>>,
    /// When the supervisor will look again by itself.
    pub(super) next_tick: i64,
    pub(super) is_over: bool,
    has_heard_stop: bool,
}

impl Hub {
    pub(super) fn new(plan: &Arc<Plan>, stop: Arc<AtomicBool>, cues: Sender<Cue>, workers: Vec<Commands>) -> Arc<Self> {
        let state = State {
            control: Control::new(plan.clone()),
            peers: None,
            workers: workers.into_iter().map(|commands| (commands, None)).collect(),
            writers: Vec::new(),
            next_tick: i64::MIN,
            is_over: false,
            has_heard_stop: false,
        };
        Arc::new(Self { plan: plan.clone(), stop, cues, state: Mutex::new(state) })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn fail(&self, error: JobError) {
        self.cue(Cue::End(Err(error)));
    }

    fn cue(&self, cue: Cue) {
        // The supervisor stops listening once the attempt is over.
        let _ = self.cues.send(cue);
    }

    pub(super) fn handle(self: &Arc<Self>, event: Event) {
        let mut state = self.state();
        if state.is_over {
            return;
        }
        // Before any other event, since the end of a pipe may be the work of the same signal.
        if self.stop.load(Relaxed) && !std::mem::replace(&mut state.has_heard_stop, true) {
            self.run(&mut state, |control| control.handle(Event::Request(Request::Stop)));
        }
        self.run(&mut state, |control| control.handle(event));
    }

    pub(super) fn run(self: &Arc<Self>, state: &mut State, call: impl FnOnce(&mut Control) -> Vec<Action>) {
        for action in call(&mut state.control) {
            match action {
                Action::Start(start) => self.cue(Cue::Start(start)),
                Action::Command(task, command) => {
                    let (commands, thread) =
                        &state.workers[self.plan.layout.worker_of(task) % self.plan.layout.threads];
                    // A worker that has gone has said why.
                    let _ = commands.send((task.chain, command));
                    thread.iter().for_each(Thread::unpark);
                }
                Action::Send(process, message) => self.send(state, process, &message),
                Action::Chore(chore) => self.begin_chore(state, chore),
                Action::Keep(_) => {}
                Action::End(outcome) => self.cue(Cue::End(outcome)),
            }
        }
        if let Some(due) = state.control.next_due().filter(|&due| due < state.next_tick) {
            state.next_tick = due;
            self.cue(Cue::Nudge);
        }
    }

    pub(super) fn send(&self, state: &State, process: usize, message: &Message) {
        if let (Some(bytes), Some(peers)) = (self.encode(message, MESSAGE), &state.peers) {
            peers.send(process, bytes);
        }
    }

    /// Tells the other processes how this one is doing. Control has no part in that.
    pub(super) fn send_share(&self) {
        if let (Some(bytes), Some(peers)) = (self.encode(&self.plan.reporter.share(), SHARE), &self.state().peers) {
            (0..self.plan.layout.processes).for_each(|process| peers.send(process, bytes.clone()));
        }
    }

    fn encode(&self, content: &impl Serialize, kind: u8) -> Option<Vec<u8>> {
        let fail = |error| self.fail(JobError::cluster(format!("cannot encode a message: {error}")));
        let mut bytes = to_bytes(content).map_err(fail).ok()?;
        bytes.push(kind);
        Some(bytes)
    }

    fn hear(self: &Arc<Self>, process: usize, mut bytes: Vec<u8>) -> Result<(), String> {
        let rubbish = |error| format!("has sent rubbish: {error}");
        if bytes.pop() == Some(SHARE) {
            let (share, state) = (from_bytes(&bytes).map_err(rubbish)?, self.state());
            if !state.is_over {
                self.plan.reporter.hear(process, share);
            }
        } else {
            self.handle(Event::Message(process, from_bytes(&bytes).map_err(rubbish)?));
        }
        Ok(())
    }

    fn begin_chore(self: &Arc<Self>, state: &mut State, Chore { run, writes }: Chore) {
        let hub = Arc::downgrade(self);
        match spawn_thread(Builder::new().name("chore".to_owned()), move || tell(&hub, run())) {
            Ok(thread) if writes => {
                state.writers.retain(|writer| !writer.is_finished());
                state.writers.push(thread);
            }
            Ok(_) => {}
            Err(error) => self.fail(error),
        }
    }

    pub(super) fn uplink(self: &Arc<Self>) -> Uplink {
        let hub = Arc::downgrade(self);
        Arc::new(move |task, report| tell(&hub, Event::Report(task, report)))
    }

    pub(super) fn listener(self: &Arc<Self>) -> Listener {
        let hub = Arc::downgrade(self);
        Arc::new(move |process, heard| {
            let Some(hub) = hub.upgrade() else { return };
            if let Err(reason) = heard.and_then(|bytes| hub.hear(process, bytes)) {
                hub.handle(Event::Lost(process, reason));
            }
        })
    }
}

/// Wakers, sockets and chores may outlive their attempt.
fn tell(hub: &Weak<Hub>, event: Event) {
    if let Some(hub) = hub.upgrade() {
        hub.handle(event);
    }
}
