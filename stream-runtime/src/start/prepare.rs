//! All that the first process does before any record moves. Every check comes before the first change to an output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use stream_graph_core::{NodeId, StreamGraph};
use stream_operators::codec::{Bytes, to_bytes};
use stream_operators::log::tell;
use stream_operators::sink::SINK_STATE;
use stream_operators::state::{Changes, tag};
use stream_operators::{Promise, ResumedFrom};

use super::ends::{sinks, sources};
use super::outputs::{begin_sinks, refuse_reading_checkpoints};
use super::resume::{Parse, Resume};
use super::state::{SourceState, Start};
use crate::JobError;
use crate::checkpoint::{
    About, Checkpoint, CheckpointStore, FieldPaths, Listing, Owners, Part, RunStatus, SOURCE_STATE, absolute,
    has_state, keep_in_memory,
};
use crate::environment::Environment;
use crate::error::in_stage;
use crate::layout::{Layout, is_endless};
use crate::report::Reporter;

/// How often failed checks are repeated because a running job has published another checkpoint meanwhile.
const SECOND_LOOKS: usize = 3;

pub(crate) struct Prepared {
    /// `None` if the job had finished.
    pub(crate) start: Option<Start>,
    /// What this attempt's checkpoints say about themselves.
    pub(crate) about: About,
}

pub(crate) struct Preparation<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) owners: &'a Owners,
    pub(crate) environment: &'a Environment,
    pub(crate) store: Option<&'a CheckpointStore>,
    pub(crate) reporter: &'a Reporter,
}

/// A start that has passed every check, and has changed nothing yet.
struct Checked<'a> {
    resume: Resume<'a>,
    about: About,
    is_named: bool,
    course: Course,
}

enum Course {
    Finished { path: PathBuf, is_committed: bool, unchanged: Result<(), JobError> },
    Run { sources: HashMap<NodeId, SourceState>, fresh: HashMap<NodeId, Vec<Promise>> },
}

impl<'a> Preparation<'a> {
    pub(crate) fn run(&self) -> Result<Prepared, JobError> {
        let graph = &self.layout.graph;
        refuse_reading_checkpoints(graph)?;
        let Checked { mut resume, about, is_named, course } = match self.store {
            Some(store) => self.check_and_take_over(store)?,
            None => self.check(None)?,
        };
        let (sources, fresh) = match course {
            Course::Run { sources, fresh } => (sources, fresh),
            Course::Finished { path, is_committed, unchanged } => {
                // What the finished job has yet to publish is not held up by a change of input.
                if !is_committed {
                    resume.recover_sinks()?;
                    release_outputs(graph, self.reporter);
                    if let Some(store) = self.store.filter(|_| !is_named) {
                        // Only space is at stake.
                        let _ = store.sweep();
                        if unchanged.is_ok() {
                            CheckpointStore::mark_committed(&*self.environment.storage, &path)
                                .map_err(JobError::checkpoint)?;
                        }
                    }
                }
                unchanged?;
                tell(&format!(
                    "the job has already finished, as {} says; to run it again, give it an empty checkpoint folder and a new output",
                    path.display()
                ));
                return Ok(Prepared { start: None, about });
            }
        };
        // Before a new checkpoint, so that a `--restore` which a sink refuses leaves the folder's latest as it was.
        resume.recover_sinks()?;
        match self.store {
            Some(store) => {
                let sighted = first_sightings(graph, &resume, &sources)?;
                if is_named || resume.is_fresh() || !fresh.is_empty() || !sighted.is_empty() {
                    self.write_first(store, &about, &mut resume, &fresh, sighted)?;
                }
                // The next checkpoint tries again, and warns.
                let _ = store.sweep();
            }
            None => warn_of_withheld_output(graph, self.reporter),
        }
        match (&resume.start.resumed_from, about.progress) {
            (Some(_), RunStatus::Starting) => tell("starting over, as the last run did not get as far as a checkpoint"),
            (Some(path), _) => tell(&format!("resuming from {}", path.display())),
            (None, _) => {}
        }
        Ok(Prepared { start: Some(finish(resume, sources, &fresh, graph)?), about })
    }

    /// The checks come first, so that a job which is refused does not fence one that is running well.
    fn check_and_take_over(&self, store: &CheckpointStore) -> Result<Checked<'a>, JobError> {
        let (mut seen, mut looks_left) = (store.look()?, SECOND_LOOKS);
        let mut checked = loop {
            let error = match self.check(Some(&seen)) {
                Ok(checked) => break checked,
                Err(error) => error,
            };
            match store.look() {
                Ok(now) if looks_left > 0 && now.latest() != seen.latest() => {
                    (seen, looks_left) = (now, looks_left - 1)
                }
                _ => return Err(error),
            }
        };
        if matches!(checked.course, Course::Finished { is_committed: true, .. }) {
            return Ok(checked);
        }
        let now = store.take_over()?;
        if now.latest() != seen.latest() {
            drop(checked);
            checked = self.check(Some(&now))?;
        }
        if let Some(latest) = now.latest().filter(|_| now.is_unsettled() && !checked.is_named) {
            let repeated = store.repeat(&latest)?;
            if let Course::Finished { path, .. } = &mut checked.course {
                *path = repeated;
            }
        }
        Ok(checked)
    }

    fn check(&self, listing: Option<&Listing>) -> Result<Checked<'a>, JobError> {
        let Self { layout, owners, environment, store, reporter } = *self;
        let (graph, named) = (&layout.graph, layout.graph.settings().checkpoints.restore.as_deref());
        let (path, is_named) = self.choose(named, listing)?;
        let mut checkpoint = path.map(|path| Checkpoint::open(environment, &path)).transpose()?;
        let mut about = About { job: graph.settings().name.clone(), ..About::default() };
        about.field_paths = FieldPaths::new(graph, owners);
        if let Some(checkpoint) = &mut checkpoint {
            // As it is named today, since the job's folder may have moved.
            about.restored_from = named.map(absolute).or_else(|| checkpoint.about.restored_from.clone());
            about.progress = checkpoint.about.progress;
            if store.is_none() && layout.processes > 1 {
                checkpoint.carry_if_small()?;
            }
        }
        let finished = checkpoint.as_ref().filter(|_| about.progress == RunStatus::Finished).map(|it| it.path.clone());
        let has_something_to_lose =
            sinks(graph).any(|(node, _)| has_state(node)) || listing.is_some_and(|listing| listing.latest().is_some());
        let parse = if is_named && has_something_to_lose {
            Parse::All
        } else if store.is_some() && finished.is_none() {
            Parse::Sample
        } else {
            Parse::Nothing
        };
        let mut resume = Resume::new(layout, owners, reporter, checkpoint, parse)?;
        let course = if let Some(path) = finished {
            let (unchanged, is_committed) =
                (resume.check_finished(), CheckpointStore::is_committed(&*environment.storage, &path)?);
            if !is_committed {
                resume.check_sinks(ResumedFrom::Latest)?;
            }
            Course::Finished { path, is_committed, unchanged }
        } else {
            let sources = resume.sources()?;
            resume.check_sinks(if is_named { ResumedFrom::Named } else { ResumedFrom::Latest })?;
            Course::Run { sources, fresh: begin_sinks(graph, store.is_some(), |node| resume.has_promises(node))? }
        };
        Ok(Checked { resume, about, is_named, course })
    }

    /// The checkpoint to start from, and whether the user named it.
    fn choose(&self, named: Option<&Path>, listing: Option<&Listing>) -> Result<(Option<PathBuf>, bool), JobError> {
        Ok(match (named, listing) {
            // The same command, run again after a crash, must go on and not go back.
            (Some(path), Some(it)) if it.continues(&*self.environment.storage, path)? => (it.latest(), false),
            (Some(path), _) => (Some(path.to_owned()), true),
            (None, listing) => (listing.and_then(Listing::latest), false),
        })
    }

    /// From here on the outputs are ours, and the next run must know that even if this one is killed at once.
    fn write_first(
        &self,
        store: &CheckpointStore,
        about: &About,
        resume: &mut Resume<'_>,
        fresh: &HashMap<NodeId, Vec<Promise>>,
        sighted: Vec<(NodeId, Bytes)>,
    ) -> Result<(), JobError> {
        let key = |node, kind: &str| (self.owners.of(node).clone(), kind.to_owned());
        let mut singles = Vec::new();
        for (&node, promises) in fresh {
            let bytes = to_bytes(promises).map_err(|error| JobError::checkpoint(error.to_string()))?;
            singles.push((key(node, SINK_STATE), Changes::single(tag::VALUE, &bytes)));
        }
        singles.extend(sighted.iter().map(|(node, it)| (key(*node, SOURCE_STATE), Changes::single(tag::VALUE, &it.0))));
        singles.sort_by(|(one, _), (other, _)| one.cmp(other));
        let mut first = store.write(about, (resume.states(self.owners), &resume.start.segments), singles)?;
        // Workers read the folder's copy, since not every host need see what `--restore` names.
        for ((node, kind), state) in &mut resume.start.states {
            if let Some(copy) = first.states.remove(&key(*node, kind)) {
                *state = copy;
            }
        }
        resume.start.segments.move_to(first.segments);
        Ok(())
    }
}

/// Where the sources that follow their input start, if they have no saved state. It is saved before anything is read,
/// since a log may have grown or been rotated by the time that a killed job starts again.
fn first_sightings(
    graph: &StreamGraph,
    resume: &Resume<'_>,
    states: &HashMap<NodeId, SourceState>,
) -> Result<Vec<(NodeId, Bytes)>, JobError> {
    let mut sighted = Vec::new();
    for (node, source) in sources(graph).filter(|(node, _)| resume.start.parts(node, SOURCE_STATE).is_none()) {
        in_stage(node.stage(), || {
            if source.rediscover_every().is_some() && source.tracker(&[])?.is_some() {
                sighted.push((node.id(), Bytes(to_bytes(&states[&node.id()])?)));
            }
            Ok(())
        })?;
    }
    Ok(sighted)
}

/// Like [`Preparation::run`], with no folder: from what the same job's tasks have just saved, which may be nothing.
pub(crate) fn from_parts(
    layout: &Layout,
    environment: &Environment,
    parts: Vec<Part>,
    reporter: &Reporter,
) -> Result<Start, JobError> {
    let owners = Owners::new(&layout.graph);
    let mut resume = Resume::new(layout, &owners, reporter, None, Parse::Nothing)?;
    let (states, segments) = keep_in_memory(environment, parts).map_err(JobError::checkpoint)?;
    resume.start.segments = segments;
    for ((node, kind), state) in states {
        let values = resume.start.read_values(&kind, &state)?;
        resume.start.add(node, kind, state, values);
    }
    let sources = resume.sources()?;
    let fresh = begin_sinks(&layout.graph, false, |node| resume.has_promises(node))?;
    resume.recover_sinks()?;
    finish(resume, sources, &fresh, &layout.graph)
}

fn finish(
    resume: Resume<'_>,
    sources: HashMap<NodeId, SourceState>,
    fresh: &HashMap<NodeId, Vec<Promise>>,
    graph: &StreamGraph,
) -> Result<Start, JobError> {
    for (node, sink) in sinks(graph).filter(|(node, _)| fresh.contains_key(&node.id()) || !has_state(node)) {
        in_stage(node.stage(), || sink.recover(fresh.get(&node.id()).map_or(&[], Vec::as_slice)))?;
    }
    Ok(Start { sources, ..resume.start })
}

/// Tells the sinks that the job has finished.
pub(crate) fn release_outputs(graph: &StreamGraph, reporter: &Reporter) {
    for (node, sink) in sinks(graph) {
        if let Err(error) = in_stage(node.stage(), || sink.job_finished()) {
            reporter.warn(format!("the job's output is complete, but then {error}"));
        }
    }
}

fn warn_of_withheld_output(graph: &StreamGraph, reporter: &Reporter) {
    let has_no_end = graph.nodes().any(is_endless);
    for (node, _) in sinks(graph).filter(|(_, sink)| has_no_end && sink.withholds_output()) {
        reporter.warn(format!(
            "{} publishes only at checkpoints and at the end, and the job's input has no end; add `--checkpoint-dir`",
            node.stage()
        ));
    }
}
