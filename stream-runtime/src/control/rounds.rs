//! The work on storage that goes with a checkpoint, and what the user hears of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use stream_operators::log::tell;

use super::protocol::{Done, Event, Out, Plan, Published, Purpose, Savepoint};
use crate::checkpoint::{About, Pending, StateFile, Store};
use crate::{CheckpointReport, JobError};

/// A boundary that is under way, from the making of its folder to its commit.
pub(super) struct Round {
    pub(super) purpose: Purpose,
    pub(super) began: Duration,
    pub(super) savepoint: Option<Savepoint>,
    pub(super) pending: Option<Pending>,
    /// Counts of processes.
    pub(super) crossed: usize,
    pub(super) written: usize,
    pub(super) files: Result<Vec<StateFile>, String>,
    pub(super) pause: Duration,
    pub(super) bytes: u64,
}

impl Round {
    pub(super) fn new(purpose: Purpose, savepoint: Option<Savepoint>, began: Duration) -> Self {
        let (files, pause) = (Ok(Vec::new()), Duration::ZERO);
        Self { purpose, began, savepoint, pending: None, crossed: 0, written: 0, files, pause, bytes: 0 }
    }

    pub(super) fn writes_state(&self, plan: &Plan) -> bool {
        self.purpose != Purpose::Probe && (plan.store.is_some() || self.savepoint.is_some())
    }

    pub(super) fn make_folder(&self, plan: &Arc<Plan>, out: &mut Out<'_>) {
        let (plan, path) = (plan.clone(), self.savepoint.as_ref().map(|it| it.path.clone()).unwrap_or_default());
        let begin = move || match &plan.store {
            Some(store) => store.begin(),
            None => {
                plan.owners.check(&plan.layout.graph).map_err(|error| error.to_string())?;
                Pending::new(plan.environment.storage.clone(), path)
            }
        };
        out.chore(true, move || Event::Done(Done::Begun(begin())));
    }

    pub(super) fn add_file(&mut self, file: Result<Option<StateFile>, String>) {
        self.written += 1;
        self.bytes += file.iter().flatten().map(|file| file.bytes).sum::<u64>();
        match (&mut self.files, file) {
            (Ok(files), Ok(file)) => files.extend(file),
            (files, Err(problem)) => *files = Err(problem),
            (Err(_), Ok(_)) => {}
        }
    }

    pub(super) fn publish(&mut self, pending: Pending, about: About, plan: &Arc<Plan>, out: &mut Out<'_>) {
        let (plan, files) = (plan.clone(), std::mem::replace(&mut self.files, Ok(Vec::new())));
        // Sinks commit on a savepoint, so it must also be the checkpoint that the same command would resume from.
        let copy = self.savepoint.as_ref().filter(|_| plan.store.is_some()).map(|it| it.path.clone());
        let publish = move || {
            let path = pending.publish(&about, files?)?;
            let copy_to = |to| Pending::new(plan.environment.storage.clone(), to)?.publish_copy_of(&path).map(drop);
            let copied = copy.map_or(Ok(()), copy_to);
            Ok(Published { pruned: plan.store.as_ref().map_or(Ok(()), Store::prune), copied, path })
        };
        out.chore(true, move || Event::Done(Done::Published(publish())));
    }

    pub(super) fn report(self, Published { path, pruned, copied }: Published, plan: &Plan) {
        let clock = &plan.environment.clock;
        if self.purpose == Purpose::Stop {
            tell(&format!("stopped at {}; the same command goes on from there", path.display()));
        }
        let completed_at = std::time::UNIX_EPOCH + Duration::from(stream_operators::Millis::new(clock.now()));
        let (bytes, pause, duration) = (self.bytes, self.pause, clock.uptime() - self.began);
        plan.reporter.add_checkpoint(CheckpointReport { path, bytes, pause, duration, completed_at });
        if let Err(problem) = pruned {
            plan.reporter.warn_once("prune".to_owned(), || format!("cannot delete an old checkpoint: {problem}"));
        }
        self.savepoint.into_iter().for_each(|savepoint| savepoint.answer(copied.clone()));
    }
}

impl Savepoint {
    pub(super) fn answer(self, result: Result<(), String>) {
        // Whoever asked may have stopped waiting.
        let _ = self
            .reply
            .send(result.map_err(|problem| JobError::checkpoint(format!("cannot take a savepoint: {problem}"))));
    }
}

pub(super) fn mark_committed(checkpoint: PathBuf, plan: &Arc<Plan>, out: &mut Out<'_>) {
    let storage = plan.environment.storage.clone();
    out.chore(true, move || {
        Event::Done(Done::MarkedCommitted(Store::mark_committed(&*storage, Path::new(&checkpoint))))
    });
}
