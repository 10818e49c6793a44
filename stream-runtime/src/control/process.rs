//! Control as each process has it: its own tasks' share of every epoch. The first process has the leader too.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use stream_operators::log::tell;
use stream_operators::sink::JobView;

use super::leader::Leader;
use super::protocol::{Action, Boundary, Event, Message, Out, Plan, Purpose, Request, SaveTo};
use crate::checkpoint::{Contribution, Lineages, Part, Written};
use crate::layout::TaskId;
use crate::metrics::Cause;
use crate::start::Start;
use crate::task::{Command, Crossing, Report};
use crate::{JobError, JobOutcome};

pub(crate) struct Control {
    plan: Arc<Plan>,
    leader: Option<Leader>,
    began: Duration,
    tasks: Vec<TaskId>,
    /// Counts of tasks that have yet to answer.
    unopened: usize,
    committing_sinks: usize,
    committing_sources: usize,
    /// The last boundary, and what this process's tasks have brought from it.
    boundary: Option<Boundary>,
    crossings: Vec<Crossing>,
    parts: Vec<Part>,
    lineages: Lineages,
    job: JobView,
    /// What to tell the leader once the tasks have committed all that they were told to.
    when_committed: Option<Message>,
    has_started: bool,
    /// Whether the last epoch is over. No process leaves before all have heard so.
    is_closing: bool,
    /// The loss of another before the start. If the first process then leaves without a word, this was why.
    early_loss: Option<String>,
    has_ended: bool,
    /// Whether the attempt has completed a checkpoint.
    pub(crate) made_progress: bool,
    /// Whether another process has failed in a way that no restart can mend.
    pub(crate) peer_gave_up: bool,
}

impl Control {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        plan.reporter.gauges(&plan.layout, plan.process).begin_attempt();
        let tasks: Vec<_> = plan.layout.tasks_in(plan.process).collect();
        Self {
            began: plan.environment.clock.uptime(),
            lineages: Lineages::new(plan.process, plan.environment.limits.sizes),
            plan,
            leader: None,
            unopened: tasks.len(),
            tasks,
            committing_sinks: 0,
            committing_sources: 0,
            boundary: None,
            crossings: Vec::new(),
            parts: Vec::new(),
            job: JobView::default(),
            when_committed: None,
            has_started: false,
            is_closing: false,
            early_loss: None,
            has_ended: false,
            made_progress: false,
            peer_gave_up: false,
        }
    }

    /// Makes this the first process, and starts all. There is nothing to start if the job had finished.
    pub(crate) fn lead(&mut self, run: Option<(Leader, Start)>) -> Vec<Action> {
        let (leader, start) = run.unzip();
        let start = start.map(Arc::new);
        self.leader = leader;
        self.run(|_, out| {
            // The others first: with nothing to start, this process is done once it has heard so itself.
            (0..out.layout.processes).rev().for_each(|process| out.send(process, Message::Start(start.clone())));
            Ok(())
        })
    }

    pub(crate) fn handle(&mut self, event: Event) -> Vec<Action> {
        self.run(|control, out| control.take(event, out))
    }

    /// The attempt is over, and must not wait for a merge or a writer.
    pub(crate) fn halt(&self) {
        self.job.note_over();
        self.lineages.cancel_merge();
    }

    /// When, in the clock's ticks, it wants an [`Event::Tick`].
    pub(crate) fn next_due(&self) -> Option<i64> {
        self.leader.as_ref().and_then(Leader::next_due).filter(|_| !self.has_ended)
    }

    /// Does `first`, and then all that follows from what this process says to itself.
    fn run(&mut self, first: impl FnOnce(&mut Self, &mut Out<'_>) -> Result<(), JobError>) -> Vec<Action> {
        if self.has_ended {
            return Vec::new();
        }
        let plan = self.plan.clone();
        let mut out = Out { layout: &plan.layout, actions: Vec::new() };
        let (mut result, mut open, mut actions) = (first(self, &mut out), VecDeque::new(), Vec::new());
        while result.is_ok() && !self.has_ended {
            // What a message sets off takes its place, so that all stays in the order in which it was decided.
            out.actions.drain(..).rev().for_each(|action| open.push_front(action));
            match open.pop_front() {
                Some(Action::Send(process, message)) if process == plan.process => {
                    result = self.hear(process, message, &mut out);
                }
                Some(action) => {
                    self.has_ended = matches!(action, Action::End(_));
                    actions.push(action);
                }
                None => {
                    result = self.leader.iter_mut().try_for_each(|leader| leader.act(&mut out));
                    if out.actions.is_empty() {
                        break;
                    }
                }
            }
        }
        if let Err(error) = result {
            self.has_ended = true;
            actions.push(Action::End(Err(error)));
        }
        actions
    }

    fn take(&mut self, event: Event, out: &mut Out<'_>) -> Result<(), JobError> {
        match (event, &mut self.leader) {
            (Event::Report(task, report), _) => self.take_report(task, report, out),
            (Event::Message(from, message), _) => return self.hear(from, message, out),
            (Event::Lost(process, reason), leader) => {
                // The others leave one by one once they have committed. Only the first waits for all.
                let may_leave =
                    leader.as_ref().map_or(process != 0 && self.is_closing, |leader| leader.has_closed(process));
                // With nothing to start, another may leave before this one has heard so.
                let is_early = !self.has_started && leader.is_none() && process != 0;
                let loss = format!("{} {reason}", self.plan.process_names[process]);
                if is_early {
                    self.early_loss.get_or_insert(loss);
                } else if !(may_leave && self.is_in_last_epoch()) {
                    return Err(JobError::cluster(self.early_loss.take().unwrap_or(loss)));
                }
            }
            (Event::Request(Request::Stop), _) => out.send(0, Message::StopRequested),
            (Event::Request(request), Some(leader)) => leader.request(request),
            (Event::Request(Request::Savepoint(savepoint)), None) => {
                let refusal = JobError::checkpoint("only process 0 of a cluster takes savepoints".to_owned());
                let _ = savepoint.reply.send(Err(refusal));
            }
            (Event::Written(written), _) => {
                let contribution = written.and_then(|written| self.lineages.add(written));
                if let Ok(contribution) = &contribution {
                    let Plan { layout, owners, process, reporter, .. } = &*self.plan;
                    reporter.gauges(layout, *process).set_saved_bytes(&contribution.sizes(owners));
                }
                self.ask_for_whole_if_wanted(out);
                out.send(0, Message::Written(contribution));
            }
            (Event::Merged(merged), _) => {
                if let Err(problem) = self.lineages.end_merge(merged) {
                    let text = || format!("cannot merge the changes in the checkpoint folder: {problem}");
                    self.plan.reporter.warn_once_of(Cause::Merging, "merge".to_owned(), text);
                    self.ask_for_whole_if_wanted(out);
                } else {
                    self.plan.reporter.settle(Cause::Merging);
                }
            }
            (Event::Done(done), Some(leader)) => return leader.take_result(done, out),
            (Event::Tick | Event::Done(_) | Event::Request(_), _) => {}
        }
        Ok(())
    }

    fn ask_for_whole_if_wanted(&self, out: &mut Out<'_>) {
        if self.lineages.wants_whole() {
            out.send(0, Message::WantsWhole);
        }
    }

    fn merge_if_due(&mut self, out: &mut Out<'_>) {
        let has_sequel = self.boundary.as_ref().is_some_and(|boundary| boundary.has_sequel);
        if has_sequel && let Some(merge) = self.lineages.begin_merge() {
            let environment = self.plan.environment.clone();
            out.chore(true, move || Event::Merged(merge.run(&environment)));
        }
    }

    fn is_in_last_epoch(&self) -> bool {
        self.boundary.as_ref().is_some_and(|boundary| boundary.purpose.is_last())
    }

    fn take_report(&mut self, task: TaskId, report: Report, out: &mut Out<'_>) {
        match report {
            Report::Opened => {
                self.unopened -= 1;
                self.report_if_all_opened(out);
            }
            Report::News(news) => out.send(0, Message::News(task, news)),
            Report::WantsCheckpoint(need) => out.send(0, Message::WantsCheckpoint(need)),
            Report::Crossed(crossing, mut parts) => {
                self.crossings.push(crossing);
                self.parts.append(&mut parts);
                self.report_if_all_crossed(out);
            }
            Report::SinksCommitted => self.committing_sinks -= 1,
            Report::SourcesCommitted => self.committing_sources -= 1,
        }
        self.report_if_all_committed(out);
    }

    fn report_if_all_opened(&self, out: &mut Out<'_>) {
        if self.unopened == 0 {
            self.plan.reporter.note_running(self.plan.environment.clock.uptime() - self.began);
            out.send(0, Message::Opened);
        }
    }

    fn report_if_all_crossed(&mut self, out: &mut Out<'_>) {
        if self.crossings.len() == self.tasks.len() {
            out.send(0, Message::Crossed(std::mem::take(&mut self.crossings)));
        }
    }

    fn report_if_all_committed(&mut self, out: &mut Out<'_>) {
        if let Some(message) = self.when_committed.take_if(|_| self.committing_sinks + self.committing_sources == 0) {
            out.send(0, message);
        }
    }

    fn hear(&mut self, from: usize, message: Message, out: &mut Out<'_>) -> Result<(), JobError> {
        match message {
            Message::Start(Some(start)) => {
                (self.has_started, self.job) = (true, start.job.clone());
                start.attach(&self.plan.environment);
                self.plan.reporter.update(|report| report.resumed_from.clone_from(&start.resumed_from));
                out.actions.push(Action::Start(start));
                self.report_if_all_opened(out);
            }
            Message::Start(None) => {
                if self.plan.process != 0 {
                    tell("the job has already finished");
                }
                out.actions.push(Action::End(Ok(JobOutcome::AlreadyFinished)));
            }
            Message::Command(task, command) => out.actions.push(Action::Command(task, command)),
            Message::Boundary(boundary) => {
                if boundary.is_whole {
                    self.lineages.start_over();
                } else if boundary.purpose.is_last() {
                    self.lineages.cancel_merge();
                }
                self.boundary = Some(boundary);
                self.report_if_all_crossed(out);
            }
            Message::Stopping => {
                self.job.note_stopping();
                self.plan.reporter.note_stopping();
            }
            Message::Unpublished => self.lineages.start_over(),
            Message::Save(parts) => self.save(parts, out),
            Message::Commit => {
                self.made_progress = true;
                self.committing_sinks +=
                    self.command_all(Command::CommitSinks { is_last: self.is_in_last_epoch() }, out);
                // The last epoch may have no checkpoint to make up for a commit that fails, so its sources wait.
                if self.is_in_last_epoch() {
                    self.when_committed = Some(Message::Committed);
                } else {
                    self.committing_sources += self.command_all(Command::CommitSources, out);
                    self.merge_if_due(out);
                }
                self.report_if_all_committed(out);
            }
            Message::Close => {
                self.is_closing = true;
                self.committing_sources += self.command_all(Command::CommitSources, out);
                self.when_committed = Some(Message::Closed);
                self.report_if_all_committed(out);
            }
            Message::Goodbye => {
                let finished = self.boundary.as_ref().is_some_and(|boundary| boundary.purpose == Purpose::Finish);
                out.actions.push(Action::End(Ok(if finished { JobOutcome::Finished } else { JobOutcome::Stopped })));
            }
            Message::Failed { text, is_final } => {
                self.peer_gave_up = is_final;
                return Err(JobError::cluster(format!("{} failed: {text}", self.plan.process_names[from])));
            }
            message => return self.leader.as_mut().map_or(Ok(()), |leader| leader.hear(from, message, out)),
        }
        Ok(())
    }

    /// Returns how many tasks that is.
    fn command_all(&self, command: Command, out: &mut Out<'_>) -> usize {
        out.actions.extend(self.tasks.iter().map(|&task| Action::Command(task, command.clone())));
        self.tasks.len()
    }

    fn save(&mut self, mut parts: Vec<Part>, out: &mut Out<'_>) {
        parts.append(&mut self.parts);
        match self.boundary.as_ref().map(|boundary| boundary.save_to.clone()) {
            Some(SaveTo::Storage(target)) => {
                let plan = self.plan.clone();
                return out.chore(true, move || {
                    let named =
                        |part: Part| (((plan.owners.of(part.node).clone(), part.kind), part.subtask), part.tables);
                    Event::Written(Written::write(
                        &plan.environment,
                        target,
                        plan.process,
                        parts.into_iter().map(named),
                    ))
                });
            }
            Some(SaveTo::Memory) => out.actions.push(Action::Keep(parts)),
            Some(SaveTo::Nowhere) | None => {}
        }
        out.send(0, Message::Written(Ok(Contribution::default())));
    }
}
