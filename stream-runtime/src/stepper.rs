//! Runs control and all tasks of a job on one thread, and carries all that they say to each other itself.
//!
//! Each way between two of them is a queue. A *move* takes the first of one queue, or gives one task a step. The caller
//! decides which.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

use crate::checkpoint::Part;
use crate::control::{Action, Chore, Control, Event, Leader, Plan};
use crate::layout::TaskId;
use crate::start::Start;
use crate::task::{Command, Mail, Mailbox, Post, Shared, Task};
use crate::threads::unparking;
use crate::{JobError, JobOutcome, lock};

/// In the order in which the test harness makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Move {
    /// To a process: from another, or from its own tasks and chores.
    Event {
        to: usize,
        from: usize,
    },
    Chore(u64),
    Command(TaskId),
    Mail {
        to: TaskId,
        route: (usize, usize),
    },
    Step(TaskId),
}

enum Item {
    Event(Event),
    Chore(usize, Chore),
    Command(Command),
    Mail(Mail),
}

/// Picks the index of one of the moves that can be made.
pub(crate) type Chooser = Box<dyn FnMut(&[Move]) -> usize>;

pub(crate) struct Stepper {
    own: Weak<Self>,
    /// By process.
    controls: Vec<RefCell<Control>>,
    shared: Vec<Arc<Shared>>,
    outcomes: RefCell<Vec<Option<JobOutcome>>>,
    /// A task is borrowed while it works or waits.
    seats: BTreeMap<TaskId, (Rc<Mailbox>, RefCell<Option<Task>>)>,
    /// A step has no item, and is here while its task may have something to do.
    moves: RefCell<BTreeMap<Move, VecDeque<Item>>>,
    /// With their process. A waker may add to these from any thread.
    reports: Arc<Mutex<Vec<(usize, Event)>>>,
    next_chore: Cell<u64>,
    choose: RefCell<Chooser>,
    failure: RefCell<Option<JobError>>,
    pub(crate) kept: RefCell<Vec<Part>>,
}

impl Stepper {
    /// With a plan for each process.
    pub(crate) fn new(plans: &[Arc<Plan>], run: Option<(Leader, Start)>, choose: Chooser) -> Rc<Self> {
        let reports = Arc::<Mutex<Vec<_>>>::default();
        let share = |plan: &Arc<Plan>| {
            let (reports, process) = (reports.clone(), plan.process);
            let uplink = Arc::new(move |task, report| lock(&reports).push((process, Event::Report(task, report))));
            Arc::new(Shared::new(plan.layout.clone(), process, plan.environment.clone(), plan.reporter.clone(), uplink))
        };
        let stepper = Rc::new_cyclic(|own| Self {
            own: own.clone(),
            controls: plans.iter().map(|plan| Control::new(plan.clone()).into()).collect(),
            shared: plans.iter().map(share).collect(),
            outcomes: vec![None; plans.len()].into(),
            seats: plans[0].layout.tasks().map(|task| (task, Default::default())).collect(),
            moves: RefCell::default(),
            reports: reports.clone(),
            next_chore: Cell::new(0),
            choose: choose.into(),
            failure: RefCell::default(),
            kept: RefCell::default(),
        });
        let actions = stepper.controls[0].borrow_mut().lead(run);
        stepper.carry_out(0, actions);
        stepper
    }

    /// Has a process hear of something from outside the job.
    pub(crate) fn tell(&self, process: usize, event: Event) {
        lock(&self.reports).push((process, event));
    }

    /// The clock has moved, or something else that any task or control may be waiting for.
    pub(crate) fn wake_all(&self) {
        self.tell(0, Event::Tick);
        self.seats.keys().for_each(|&task| self.wake(task));
    }

    fn wake(&self, task: TaskId) {
        self.moves.borrow_mut().entry(Move::Step(task)).or_default();
    }

    fn queue(&self, way: Move, item: Item) {
        self.moves.borrow_mut().entry(way).or_default().push_back(item);
    }

    fn each_task<T>(&self, ask: impl Fn(&Task) -> T) -> impl Iterator<Item = T> {
        self.seats.values().filter_map(move |(_, seat)| seat.borrow().as_ref().map(&ask))
    }

    /// Whether a task waits for work in the background, which will unpark this thread.
    pub(crate) fn has_requests(&self) -> bool {
        self.each_task(Task::has_requests).any(|has_any| has_any)
    }

    /// The earliest time at which something is due.
    #[cfg(feature = "simulation")]
    pub(crate) fn next_due(&self) -> Option<i64> {
        self.each_task(Task::next_wake).flatten().chain(self.controls[0].borrow().next_due()).min()
    }

    /// How the job has ended, once it has in every process.
    #[cfg(feature = "simulation")]
    pub(crate) fn outcome(&self) -> Option<JobOutcome> {
        self.outcomes.borrow().iter().copied().min_by_key(Option::is_some).flatten()
    }

    /// Makes one move. Returns whether there was any to make.
    pub(crate) fn advance(&self) -> Result<bool, JobError> {
        let has_moved = self.make_move(0);
        self.failure.take().map_or(Ok(has_moved), Err)
    }

    /// Only tasks of this chain and later ones take steps.
    fn make_move(&self, first_chain: usize) -> bool {
        for (process, event) in std::mem::take(&mut *lock(&self.reports)) {
            self.queue(Move::Event { to: process, from: process }, Item::Event(event));
        }
        let is_allowed = |way: &Move| !matches!(way, Move::Step(task) if task.chain < first_chain);
        let possible: Vec<_> = self.moves.borrow().keys().copied().filter(is_allowed).collect();
        if possible.is_empty() || self.failure.borrow().is_some() {
            return false;
        }
        let way = possible[self.choose.borrow_mut()(&possible)];
        match (way, self.take(way)) {
            (Move::Step(task), _) => self.step(task),
            (Move::Event { to, .. }, Some(Item::Event(event))) => {
                let actions = self.controls[to].borrow_mut().handle(event);
                self.carry_out(to, actions);
            }
            (_, Some(Item::Chore(process, chore))) => self.tell(process, (chore.run)()),
            (Move::Command(task), Some(Item::Command(command))) => {
                self.seats[&task].0.command(command);
                self.wake(task);
            }
            (Move::Mail { to, .. }, Some(Item::Mail(mail))) => {
                self.seats[&to].0.deliver(mail);
                self.wake(to);
            }
            _ => unreachable!("each way has items of its own kind"),
        }
        true
    }

    fn take(&self, way: Move) -> Option<Item> {
        let mut moves = self.moves.borrow_mut();
        let queue = moves.get_mut(&way)?;
        let item = queue.pop_front();
        if queue.is_empty() {
            moves.remove(&way);
        }
        item
    }

    fn step(&self, id: TaskId) {
        match self.seats[&id].1.borrow_mut().as_mut().map_or(Ok(false), Task::step) {
            Ok(true) => self.wake(id),
            Ok(false) => {}
            Err(error) => self.fail(error),
        }
    }

    fn fail(&self, error: JobError) {
        self.failure.borrow_mut().get_or_insert(error);
    }

    fn carry_out(&self, process: usize, actions: Vec<Action>) {
        for action in actions {
            match action {
                Action::Start(start) => self.open(process, &start).unwrap_or_else(|error| self.fail(error)),
                Action::Command(task, command) => self.queue(Move::Command(task), Item::Command(command)),
                Action::Send(to, message) => {
                    self.queue(Move::Event { to, from: process }, Item::Event(Event::Message(process, message)));
                }
                Action::Chore(chore) => {
                    let number = self.next_chore.replace(self.next_chore.get() + 1);
                    self.queue(Move::Chore(number), Item::Chore(process, chore));
                }
                Action::Keep(parts) => self.kept.borrow_mut().extend(parts),
                Action::End(Ok(outcome)) => self.outcomes.borrow_mut()[process] = Some(outcome),
                Action::End(Err(error)) => self.fail(error),
            }
        }
    }

    fn open(&self, process: usize, start: &Start) -> Result<(), JobError> {
        let (shared, waker) = (&self.shared[process], unparking());
        for id in shared.layout.tasks_in(process) {
            let (mailbox, seat) = &self.seats[&id];
            seat.replace(Some(Task::new(shared, start, id, (self.own.clone(), mailbox.clone()), &waker)?));
            self.wake(id);
        }
        Ok(())
    }
}

impl Post for Stepper {
    fn send(&self, to: TaskId, mail: Mail) {
        self.queue(Move::Mail { to, route: mail.route() }, Item::Mail(mail));
    }

    // With one thread, a burst may have to go on although its receivers wait for another subtask of its own chain.
    fn wait(&self, chain: usize) -> bool {
        self.make_move(chain + 1)
    }
}
