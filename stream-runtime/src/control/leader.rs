//! What only the first process does: decides on each boundary, and publishes checkpoints.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use super::loops::Loops;
use super::protocol::{Boundary, Done, Message, Out, Plan, Published, Purpose, Request, SaveTo};
use super::reading::Reading;
use super::rounds::{Round, mark_committed};
use super::sinks::Sinks;
use crate::JobError;
use crate::checkpoint::{About, RunStatus};
use crate::metrics::{Cause, SLOW_CHECKPOINT};
use crate::start::{Preparation, Start};
use crate::task::{Command, Pause};

pub(crate) struct Leader {
    plan: Arc<Plan>,
    about: About,
    reading: Reading,
    loops: Loops,
    sinks: Sinks,
    /// How many processes have opened their tasks.
    opened: usize,
    requests: VecDeque<Request>,
    round: Option<Round>,
    next_checkpoint: Option<i64>,
    /// The test harness can still be asked things once its inputs have ended.
    never_finishes: bool,
    /// The warning for the last checkpoint, if that failed.
    last_failure: Option<String>,
    /// Whether the next checkpoint cannot build on the last.
    needs_whole: bool,
    closing: Option<Closing>,
}

/// What follows the last epoch.
#[derive(Default)]
struct Closing {
    /// Its checkpoint, if that is of a finished job.
    finished: Option<PathBuf>,
    committed: usize,
    closed: Vec<usize>,
}

impl Leader {
    /// Does all that comes before any record moves. There is no leader if the job had finished.
    pub(crate) fn prepare(plan: &Arc<Plan>) -> Result<Option<(Self, Start)>, JobError> {
        let Plan { layout, owners, environment, store, reporter, .. } = &**plan;
        let prepared = Preparation { layout, owners, environment, store: store.as_ref(), reporter }.run()?;
        prepared.start.map(|mut start| Ok((Self::new(plan, &mut start, prepared.about)?, start))).transpose()
    }

    /// Takes the splits out of `start`. This runs the sources' code.
    pub(crate) fn new(plan: &Arc<Plan>, start: &mut Start, about: About) -> Result<Self, JobError> {
        let mut reading = Reading::new(plan, start)?;
        // Some windows have had their last firing, so any further record would be late.
        if about.progress == RunStatus::Draining {
            reading.drain();
        }
        Ok(Self {
            plan: plan.clone(),
            about,
            reading,
            loops: Loops::new(plan),
            sinks: Sinks::new(&plan.layout),
            opened: 0,
            requests: VecDeque::new(),
            round: None,
            next_checkpoint: None,
            never_finishes: false,
            last_failure: None,
            needs_whole: true,
            closing: None,
        })
    }

    pub(crate) fn never_finishing(self) -> Self {
        Self { never_finishes: true, ..self }
    }

    fn now(&self) -> i64 {
        self.plan.environment.clock.ticks()
    }

    fn drains_on_stop(&self) -> bool {
        self.plan.layout.graph.settings().drain_on_stop || self.reading.is_draining()
    }

    fn schedule_checkpoint(&mut self) {
        let interval = self.plan.layout.graph.settings().checkpoints.interval;
        self.next_checkpoint = self.plan.store.as_ref().map(|_| self.now() + interval);
    }

    fn checkpoint_due(&self) -> Option<i64> {
        self.next_checkpoint.into_iter().chain(self.sinks.next_checkpoint()).min()
    }

    fn is_between_epochs(&self) -> bool {
        self.opened == self.plan.layout.processes && self.round.is_none() && self.closing.is_none()
    }

    pub(super) fn next_due(&self) -> Option<i64> {
        let boundary = self.checkpoint_due().into_iter().chain(self.loops.next_probe()).min();
        let reading = self.reading.next_due().filter(|_| !self.sinks.are_settling_for_stop());
        boundary.filter(|_| self.is_between_epochs()).into_iter().chain(reading).min()
    }

    pub(super) fn has_closed(&self, process: usize) -> bool {
        self.closing.as_ref().is_some_and(|closing| closing.closed.contains(&process))
    }

    pub(super) fn request(&mut self, request: Request) {
        self.requests.push_back(request);
    }

    /// Does whatever is due, now that an event has been taken in.
    pub(super) fn act(&mut self, out: &mut Out<'_>) -> Result<(), JobError> {
        let now = self.now();
        if self.drains_on_stop() && self.is_between_epochs() && self.reading.may_stop() && self.reading.is_at_rest() {
            self.reading.drain();
        }
        // Event time must stand still, or a window would give the sinks new records after they have settled.
        if !self.sinks.are_settling_for_stop() && self.reading.act(now, out)? {
            self.loops.note_news();
        }
        let sinks = &self.plan.layout.settling_sinks;
        self.loops
            .note_ended(|it| if sinks.contains(&it) { self.sinks.has_settled(it) } else { self.reading.has_ended(it) });
        if !self.is_between_epochs() {
            self.warn_if_overdue();
            return Ok(());
        }
        let (purpose, savepoint, save_to) = match self.requests.pop_front_if(|_| !self.sinks.are_settling_for_stop()) {
            Some(Request::Savepoint(savepoint)) => (Purpose::Checkpoint, Some(savepoint), SaveTo::Nowhere),
            Some(Request::Snapshot { keeps_state: true }) => (Purpose::Checkpoint, None, SaveTo::Memory),
            Some(_) => (Purpose::Checkpoint, None, SaveTo::Nowhere),
            None => match self.own_purpose(now) {
                Some(purpose) => (purpose, None, SaveTo::Nowhere),
                None => return Ok(()),
            },
        };
        let round = self.round.insert(Round::new(purpose, savepoint, self.plan.environment.clock.uptime()));
        if round.writes_state(&self.plan) {
            self.plan.reporter.begin_checkpoint();
            round.begin_draft(&self.plan, out);
        } else {
            self.pause(purpose, save_to, out);
        }
        Ok(())
    }

    fn own_purpose(&mut self, now: i64) -> Option<Purpose> {
        let is_at_end = self.reading.all_have_ended() && self.loops.are_at_rest();
        let is_stopping = self.sinks.are_settling_for_stop();
        if is_at_end && self.sinks.all_have_settled() && !self.never_finishes && !is_stopping {
            Some(Purpose::Finish)
        } else if is_stopping || (self.reading.may_stop() && !self.drains_on_stop()) {
            Some(if self.sinks.settle_for_stop() { Purpose::SettleForStop } else { Purpose::Stop })
        } else if is_at_end && !self.sinks.all_have_settled() {
            Some(Purpose::SettleForFinish)
        } else if self.checkpoint_due().is_some_and(|due| due <= now) {
            Some(Purpose::Checkpoint)
        } else {
            self.loops.next_probe().filter(|&due| due <= now).map(|_| Purpose::Probe)
        }
    }

    fn warn_if_overdue(&self) {
        let Some(round) = self.round.as_ref().filter(|round| round.writes_state(&self.plan)) else { return };
        if self.plan.environment.clock.uptime() - round.began > SLOW_CHECKPOINT {
            self.plan.reporter.warn_once_of(Cause::Checkpoint, "overdue".to_owned(), || {
                format!(
                    "a checkpoint has taken over {} s; it waits until what was read before it has reached the sinks, \
                     so a stage or sink may be slow or stuck. If the job is killed, it resumes from the last complete one",
                    SLOW_CHECKPOINT.as_secs()
                )
            });
        }
    }

    fn pause(&mut self, purpose: Purpose, save_to: SaveTo, out: &mut Out<'_>) {
        let has_sequel = self.plan.store.is_some() && matches!(save_to, SaveTo::Storage(_));
        let is_whole = if has_sequel { std::mem::take(&mut self.needs_whole) } else { save_to != SaveTo::Nowhere };
        let boundary = Boundary { purpose, save_to, is_whole, has_sequel };
        out.send_to_all(|| Message::Boundary(boundary.clone()));
        self.loops.begin_boundary();
        self.reading.set_paused(true);
        let (prepares_sinks, saves_state) = (boundary.purpose != Purpose::Probe, boundary.save_to != SaveTo::Nowhere);
        for task in self.plan.layout.tasks() {
            let last_block = self.reading.last_block(self.plan.layout.head(task.chain).id());
            out.command(task, Command::Pause(Pause { prepares_sinks, saves_state, is_whole, has_sequel, last_block }));
        }
    }

    pub(super) fn hear(&mut self, from: usize, message: Message, out: &mut Out<'_>) -> Result<(), JobError> {
        let (processes, now) = (self.plan.layout.processes, self.now());
        match (message, &mut self.round, &mut self.closing) {
            (Message::Opened, ..) => {
                self.opened += 1;
                self.schedule_checkpoint();
            }
            (Message::News(task, news), ..) => {
                news.into_iter().for_each(|news| self.reading.hear(task, news, now));
                self.loops.note_news();
            }
            (Message::StopRequested, ..) => {
                // A sink that hears of a stop leaves work to the next run, which a drained job does not have.
                if !self.drains_on_stop() {
                    out.send_to_all(|| Message::Stopping);
                }
                self.reading.stop(out);
            }
            (Message::WantsCheckpoint(need), ..) => self.sinks.note_need(need),
            (Message::Crossed(crossings), Some(round), _) => {
                round.crossed += 1;
                for crossing in crossings {
                    round.pause = round.pause.max(crossing.pause);
                    self.loops.observe(crossing.in_loop);
                    self.sinks.observe(crossing.unsettled);
                    self.reading.note_positions(crossing.positions);
                }
                if round.crossed == processes {
                    let purpose = round.purpose;
                    self.all_have_crossed(purpose, out)?;
                }
            }
            (Message::WantsWhole, ..) => self.needs_whole = true,
            (Message::Written(contribution), Some(round), _) => {
                round.add(contribution);
                if round.written == processes {
                    self.about.progress = match round.purpose {
                        Purpose::Finish => RunStatus::Finished,
                        _ if self.reading.is_draining() => RunStatus::Draining,
                        _ => RunStatus::Running,
                    };
                    match round.draft.take() {
                        Some(draft) => round.publish(draft, self.about.clone(), &self.plan, out),
                        None => self.commit(None, out),
                    }
                }
            }
            (Message::Committed, _, Some(closing)) => {
                closing.committed += 1;
                if closing.committed == processes {
                    out.send_to_all(|| Message::Close);
                }
            }
            (Message::Closed, _, Some(closing)) => {
                closing.closed.push(from);
                if closing.closed.len() == processes {
                    match closing.finished.take() {
                        Some(checkpoint) => mark_committed(checkpoint, &self.plan, out),
                        None => say_goodbye(out),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn all_have_crossed(&mut self, purpose: Purpose, out: &mut Out<'_>) -> Result<(), JobError> {
        if purpose == Purpose::Probe {
            self.round = None;
        } else {
            self.sinks.note_prepared();
            out.send(0, Message::Save(self.reading.snapshot(&self.plan)?));
            (1..self.plan.layout.processes).for_each(|process| out.send(process, Message::Save(Vec::new())));
        }
        if !purpose.is_last() && purpose != Purpose::SettleForStop {
            let step = self.loops.end_boundary(self.now());
            self.plan.layout.tasks().for_each(|task| out.command(task, Command::Resume(step)));
            self.loops.send_watermarks(out);
            self.reading.set_paused(false);
        }
        Ok(())
    }

    pub(super) fn take_result(&mut self, done: Done, out: &mut Out<'_>) -> Result<(), JobError> {
        match done {
            Done::Found(source, findings) => self.reading.take_findings(source, findings?, self.now())?,
            Done::Sealed(sources) => self.reading.empty(sources?),
            Done::Begun(Ok(draft)) => {
                let Some(round) = &mut self.round else { return Ok(()) };
                let (purpose, save_to) = (round.purpose, SaveTo::Storage(draft.target.clone()));
                round.draft = Some(draft);
                self.pause(purpose, save_to, out);
            }
            Done::Published(Ok(published)) => self.commit(Some(published), out),
            // No table has handed over its changes yet.
            Done::Begun(Err(problem)) => self.give_up_round(problem)?,
            Done::Published(Err(problem)) => {
                self.needs_whole = true;
                out.send_to_all(|| Message::Unpublished);
                self.give_up_round(problem)?;
            }
            Done::MarkedCommitted(marked) => {
                marked.map_err(JobError::checkpoint)?;
                say_goodbye(out);
            }
        }
        Ok(())
    }

    fn commit(&mut self, published: Option<Published>, out: &mut Out<'_>) {
        let Some(round) = self.round.take() else { return };
        out.send_to_all(|| Message::Commit);
        self.sinks.note_commit(round.pause, self.now());
        self.schedule_checkpoint();
        if round.purpose.is_last() {
            let finished = published.as_ref().filter(|_| round.purpose == Purpose::Finish).map(|it| it.path.clone());
            self.closing = Some(Closing { finished, ..Closing::default() });
        }
        if let Some(published) = published {
            self.last_failure = None;
            round.report(published, &self.plan);
        }
    }

    /// Nothing is committed. The job goes on and tries again, unless this was its last chance or it is fenced.
    fn give_up_round(&mut self, problem: String) -> Result<(), JobError> {
        let Some(round) = self.round.take() else { return Ok(()) };
        self.schedule_checkpoint();
        self.sinks.note_failure(self.now());
        self.plan.reporter.fail_checkpoint(self.plan.store.is_some().then_some(&problem));
        let text = format!("cannot write a checkpoint, so nothing since the last one is committed: {problem}");
        match round.savepoint {
            Some(savepoint) => savepoint.answer(Err(problem)),
            None if self.plan.fencing().is_some() => {}
            None if round.purpose.is_part_of_end() => return Err(JobError::checkpoint(text)),
            None if self.last_failure.replace(text.clone()).as_ref() != Some(&text) => {
                self.plan.reporter.warn_of(Cause::Checkpoint, text)
            }
            None => {}
        }
        self.plan.fencing().map_or(Ok(()), Err)
    }
}

/// The others first, as this process is done once it has heard so itself.
fn say_goodbye(out: &mut Out<'_>) {
    (0..out.layout.processes).rev().for_each(|process| out.send(process, Message::Goodbye));
}
