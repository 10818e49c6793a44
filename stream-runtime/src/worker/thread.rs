//! The loop of one worker thread: it gives its tasks their mail and commands, and a step each in turn.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::task::Waker;
use std::time::Duration;

use stream_operators::Millis;
use timely::communication::AllocatorBuilder;

use super::dataflow::Dataflow;
use super::envelope::Envelope;
use crate::JobError;
use crate::error::panic_message;
use crate::layout::TaskId;
use crate::start::Start;
use crate::task::{Command, Mail, Mailbox, Post, Shared, Task};
use crate::threads::unparking;

/// Timers go by the wall clock, which may be set while a worker sleeps.
const LONGEST_SLEEP: Millis = Millis::seconds(10);

/// What a worker thread is given. Whoever sends it a command, or halts the attempt, unparks it.
pub(crate) struct Assignment {
    pub(crate) shared: Arc<Shared>,
    pub(crate) allocator: AllocatorBuilder,
    /// Each for its task of this chain.
    pub(crate) commands: Receiver<(usize, Command)>,
    pub(crate) fail: Box<dyn Fn(JobError) + Send>,
}

struct Worker {
    shared: Arc<Shared>,
    index: usize,
    dataflow: RefCell<Dataflow>,
    commands: Receiver<(usize, Command)>,
    fail: Box<dyn Fn(JobError) + Send>,
    /// By chain. A task is borrowed while it works or waits.
    seats: BTreeMap<usize, (Rc<Mailbox>, RefCell<Option<Task>>)>,
    /// By worker.
    unsent: RefCell<BTreeMap<usize, Vec<(usize, Mail)>>>,
}

/// The body of a worker thread. It returns once the attempt is halted.
pub(crate) fn run(Assignment { shared, allocator, commands, fail }: Assignment, start: Arc<Start>) {
    let dataflow = Dataflow::new(allocator, shared.layout.threads > shared.environment.limits.cores);
    let (index, layout) = (dataflow.index(), shared.layout.clone());
    let tasks: Vec<_> = layout.tasks().filter(|&task| layout.worker_of(task) == index).collect();
    let seats = tasks.iter().map(|task| (task.chain, Default::default())).collect();
    let worker =
        Rc::new(Worker { shared, index, dataflow: dataflow.into(), commands, fail, seats, unsent: RefCell::default() });
    let work = || {
        worker.open(&tasks, &start, Rc::downgrade(&worker) as Weak<dyn Post>)?;
        drop(start);
        while !worker.shared.halted.load(Relaxed) {
            worker.work_from(0);
        }
        Ok(())
    };
    let panicked = |panic: Box<_>| Err(JobError::setup(format!("a worker panicked: {}", panic_message(&*panic))));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked).unwrap_or_else(|error| worker.fail(error));
}

impl Worker {
    fn open(&self, tasks: &[TaskId], start: &Start, post: Weak<dyn Post>) -> Result<(), JobError> {
        let waker: Waker = unparking();
        for &id in tasks {
            let (mailbox, seat) = &self.seats[&id.chain];
            seat.replace(Some(Task::new(&self.shared, start, id, (post.clone(), mailbox.clone()), &waker)?));
        }
        Ok(())
    }

    fn fail(&self, error: JobError) {
        (self.fail)(error);
        self.shared.halted.store(true, Relaxed);
    }

    /// Gives a step to each task from this chain on, and sleeps if none had anything to do.
    fn work_from(&self, first: usize) {
        let (mut did_work, mut next_wake) = (self.exchange(Duration::ZERO), None);
        for (_, (_, seat)) in self.seats.range(first..) {
            let Some(task) = &mut *seat.borrow_mut() else { continue };
            match task.step() {
                Ok(false) => next_wake = next_wake.into_iter().chain(task.next_wake()).min(),
                Ok(true) => {
                    did_work = true;
                    self.exchange(Duration::ZERO);
                }
                Err(error) => return self.fail(error),
            }
        }
        if !did_work && !self.shared.halted.load(Relaxed) {
            let until_wake = next_wake.map(|due: i64| Millis::new(due.saturating_sub(self.shared.now())));
            self.exchange(until_wake.map_or(LONGEST_SLEEP, |delay| delay.min(LONGEST_SLEEP)).into());
        }
    }

    /// Sends what the tasks have posted, and delivers what has come for them. Returns whether there was any of that.
    fn exchange(&self, patience: Duration) -> bool {
        let threads = self.shared.layout.threads;
        let seal = |(worker, mail)| Envelope::new(worker, mail, worker / threads != self.index / threads);
        let envelopes = self.dataflow.borrow_mut().exchange(self.unsent.take().into_iter().map(seal), patience);
        let mut has_any = !envelopes.is_empty();
        for envelope in envelopes {
            match envelope.open() {
                Ok(all) => all.into_iter().for_each(|(chain, mail)| self.seats[&chain].0.deliver(mail)),
                Err(problem) => self.fail(JobError::cluster(problem)),
            }
        }
        for (chain, command) in self.commands.try_iter() {
            self.seats[&chain].0.command(command);
            has_any = true;
        }
        has_any
    }
}

impl Post for Worker {
    fn send(&self, to: TaskId, mail: Mail) {
        match self.shared.layout.worker_of(to) {
            worker if worker == self.index => self.seats[&to.chain].0.deliver(mail),
            worker => self.unsent.borrow_mut().entry(worker).or_default().push((to.chain, mail)),
        }
    }

    fn wait(&self, chain: usize) -> bool {
        self.work_from(chain + 1);
        true
    }
}
