//! The work on storage that goes with a checkpoint, and what the user hears of it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stream_operators::log::tell;

use super::protocol::{Done, Event, Out, Plan, Published, Purpose, Savepoint};
use crate::checkpoint::{About, CheckpointStore, Contribution, Draft, savepoint};
use crate::metrics::Cause;
use crate::{CheckpointReport, JobError};

/// A boundary that is under way, from its first write to its commit.
pub(super) struct Round {
    pub(super) purpose: Purpose,
    pub(super) began: Duration,
    pub(super) savepoint: Option<Savepoint>,
    pub(super) draft: Option<Draft>,
    /// Counts of processes.
    pub(super) crossed: usize,
    pub(super) written: usize,
    pub(super) contributions: Result<Contribution, String>,
    pub(super) pause: Duration,
}

impl Round {
    pub(super) fn new(purpose: Purpose, savepoint: Option<Savepoint>, began: Duration) -> Self {
        let (contributions, pause) = (Ok(Contribution::default()), Duration::ZERO);
        Self { purpose, began, savepoint, draft: None, crossed: 0, written: 0, contributions, pause }
    }

    pub(super) fn writes_state(&self, plan: &Plan) -> bool {
        self.purpose != Purpose::Probe && (plan.store.is_some() || self.savepoint.is_some())
    }

    pub(super) fn begin_draft(&self, plan: &Arc<Plan>, out: &mut Out<'_>) {
        let (plan, path) = (plan.clone(), self.savepoint.as_ref().map(|it| it.path.clone()).unwrap_or_default());
        let begin = move || match &plan.store {
            Some(store) => store.begin(),
            None => {
                plan.owners.check(&plan.layout.graph).map_err(|error| error.to_string())?;
                savepoint::begin(&*plan.environment.storage, &path)
            }
        };
        out.chore(true, move || Event::Done(Done::Begun(begin())));
    }

    pub(super) fn add(&mut self, contribution: Result<Contribution, String>) {
        self.written += 1;
        match (&mut self.contributions, contribution) {
            (Ok(all), Ok(contribution)) => all.add(contribution),
            (all, Err(problem)) => *all = Err(problem),
            (Err(_), Ok(_)) => {}
        }
    }

    pub(super) fn publish(&mut self, draft: Draft, about: About, plan: &Arc<Plan>, out: &mut Out<'_>) {
        let (plan, written) = (plan.clone(), std::mem::replace(&mut self.contributions, Ok(Contribution::default())));
        let savepoint = self.savepoint.as_ref().map(|it| it.path.clone());
        let publish = move || {
            let Some(store) = &plan.store else {
                let bytes = savepoint::publish(&*plan.environment.storage, &draft, &about, written)?;
                return Ok(Published { path: draft.path, bytes, pruned: Ok(()), copied: Ok(()) });
            };
            // Sinks commit on a savepoint, so it must also be the checkpoint that the same command would resume from.
            let publication = store.publish(&draft, &about, written)?;
            let copied = savepoint.map_or(Ok(()), |to| savepoint::copy(&plan.environment, &draft.path, &to));
            Ok(Published { path: draft.path, bytes: publication.bytes, pruned: store.prune(&publication), copied })
        };
        out.chore(true, move || Event::Done(Done::Published(publish())));
    }

    pub(super) fn report(self, Published { path, bytes, pruned, copied }: Published, plan: &Plan) {
        let clock = &plan.environment.clock;
        if self.purpose == Purpose::Stop {
            tell(&format!("stopped at {}; the same command goes on from there", path.display()));
        }
        let completed_at = std::time::UNIX_EPOCH + Duration::from(stream_operators::Millis::new(clock.now()));
        let (pause, duration) = (self.pause, clock.uptime() - self.began);
        plan.reporter.add_checkpoint(CheckpointReport { path, bytes, pause, duration, completed_at });
        if let Err(problem) = pruned {
            let text = || format!("cannot delete an old checkpoint: {problem}");
            plan.reporter.warn_once_of(Cause::Pruning, "prune".to_owned(), text);
        } else {
            plan.reporter.settle(Cause::Pruning);
        }
        if let Some(savepoint) = self.savepoint {
            savepoint.answer(copied);
        }
    }
}

impl Savepoint {
    pub(super) fn answer(self, result: Result<(), String>) {
        // Whoever asked may have stopped waiting.
        let _ = self.reply.send(result.map_err(JobError::savepoint));
    }
}

pub(super) fn mark_committed(checkpoint: PathBuf, plan: &Arc<Plan>, out: &mut Out<'_>) {
    let storage = plan.environment.storage.clone();
    out.chore(true, move || {
        Event::Done(Done::MarkedCommitted(CheckpointStore::mark_committed(&*storage, &checkpoint)))
    });
}
