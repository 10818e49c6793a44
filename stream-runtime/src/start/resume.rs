//! Matches the state in a checkpoint to the stages of today's job. Nothing is guessed, and nothing dropped unasked.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::task::Waker;

use stream_graph_core::work::Role;
use stream_graph_core::{Mode, NodeId, StreamNode};
use stream_operators::codec::{Bytes, CodecError, from_bytes};
use stream_operators::operator::Setup;
use stream_operators::sink::SINK_STATE;
use stream_operators::source::AnySource;
use stream_operators::state::SavedTables;
use stream_operators::{BoxError, Promise, ResumedFrom, StateMismatch, Subtask};

use super::ends::{sinks, sources};
use super::state::{SourceState, Start};
use crate::JobError;
use crate::checkpoint::{
    Checkpoint, LOOP_STATE, Owners, SOURCE_STATE, Sample, State, States, WATERMARKS_STATE, absolute, has_state,
    state_kinds,
};
use crate::error::in_stage;
use crate::layout::Layout;
use crate::report::Reporter;

pub(super) struct Resume<'a> {
    layout: &'a Layout,
    owners: &'a Owners,
    reporter: &'a Reporter,
    pub(super) start: Start,
}

/// How much of the state is parsed at once. The workers find what is wrong with the rest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parse {
    Nothing,
    /// Enough to notice a changed type before a running job is fenced.
    Sample,
    /// This takes as long again, and is worth it where going on would first cut outputs back to an older checkpoint.
    All,
}

impl<'a> Resume<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        owners: &'a Owners,
        reporter: &'a Reporter,
        checkpoint: Option<Checkpoint>,
        parse: Parse,
    ) -> Result<Self, JobError> {
        let mut resume = Self { layout, owners, reporter, start: Start::default() };
        let Some(Checkpoint { path, states, about, segments }) = checkpoint else { return Ok(resume) };
        (resume.start.resumed_from, resume.start.segments) = (Some(path), segments);
        let saved_owners: Vec<_> = states.keys().map(|(owner, _)| owner.clone()).collect();
        for ((owner, kind), state) in states {
            let (label, values) = (owner.label(), resume.start.read_values(&kind, &state)?);
            let candidates = owners.candidates(&owner, &saved_owners);
            let [node] = candidates[..] else {
                // A loop that was empty has nothing to lose.
                if values.is_none_or(|parts| parts.iter().any(|part| !part.0.is_empty())) {
                    let takers =
                        if candidates.is_empty() { "no stage takes" } else { "more than one stage could take" };
                    let problem = if layout.graph.mode() == Mode::Batch && kind == WATERMARKS_STATE {
                        format!("the state of {label:?} was saved in streaming mode; resume in that mode")
                    } else {
                        format!("{takers} the state of {label:?}; give its stage `.uid({label:?})`")
                    };
                    resume.drop_or_refuse(&[label], problem)?;
                }
                continue;
            };
            let node = &layout.graph[node];
            let kinds: Vec<_> = state_kinds(node).collect();
            if !kinds.contains(&&*kind) {
                let problem = format!(
                    "the state of {} is that of `{kind}`, and the stage is now `{}`; change the stage back",
                    node.stage(),
                    kinds.join("`, `")
                );
                resume.drop_or_refuse(&[label, node.name()], problem)?;
            } else if let Some(problem) = about.field_paths.mismatch(&owner, node) {
                resume.drop_or_refuse(&[label, node.name()], problem)?;
            } else if !resume.start.add(node.id(), kind, state, values) {
                let problem = format!("two saved states fit {}; give it a uid or a name of its own", node.stage());
                return Err(resume.refusal(problem));
            }
        }
        for node in layout.graph.nodes().filter(|node| has_state(node)) {
            let parse = if resume.may_drop(&resume.labels(node)) { Parse::All } else { parse };
            if parse != Parse::Nothing {
                resume.parse(node, parse).or_else(|error| resume.drop_if_asked(node, error))?;
            }
        }
        Ok(resume)
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.start.resumed_from.is_none()
    }

    pub(super) fn has_promises(&self, sink: &StreamNode) -> bool {
        self.start.parts(sink, SINK_STATE).is_some()
    }

    /// The state that found its stage, under today's names.
    pub(super) fn states(&self, owners: &Owners) -> States {
        let named = |((node, kind), state): (&(NodeId, String), &State)| {
            ((owners.of(*node).clone(), kind.clone()), state.clone())
        };
        self.start.states.iter().map(named).collect()
    }

    fn labels<'n>(&'n self, node: &'n StreamNode) -> [&'n str; 2] {
        [self.owners.of(node.id()).label(), node.name()]
    }

    fn may_drop(&self, labels: &[&str]) -> bool {
        self.layout.graph.settings().checkpoints.drop_state.iter().any(|name| labels.contains(&&**name))
    }

    fn refusal(&self, problem: String) -> JobError {
        JobError::Restore { path: self.start.resumed_from.clone().unwrap_or_default(), problem }
    }

    /// State is dropped only where it cannot be restored, and only if the user has asked for that.
    fn drop_or_refuse(&self, labels: &[&str], problem: String) -> Result<(), JobError> {
        if !self.may_drop(labels) {
            return Err(self.refusal(format!("{problem}, or drop the state with `--drop-state {:?}`", labels[0])));
        }
        self.warn_of_drop(labels[0]);
        Ok(())
    }

    fn warn_of_drop(&self, label: &str) {
        self.reporter.warn(format!("dropped the saved state of {label:?}, as `--drop-state` asks"));
    }

    fn drop_if_asked(&mut self, node: &StreamNode, error: JobError) -> Result<(), JobError> {
        // The state may be sound in another checkpoint, so damage is no reason to drop it.
        if let Some(error) = self.start.segments.failure() {
            return Err(error);
        }
        let [label, _] = self.labels(node);
        let no_longer_fits = match &error {
            JobError::Stage { error, .. } => error.is::<StateMismatch>() || error.is::<CodecError>(),
            error => matches!(error, JobError::Restore { .. }),
        };
        match error {
            _ if no_longer_fits && self.may_drop(&self.labels(node)) => self.warn_of_drop(label),
            // It stays the stage's own error, which a restart may get past: a database may only be down.
            JobError::Stage { stage, error } => {
                let from = self.start.resumed_from.clone().unwrap_or_default();
                let way_out = format!("; `--drop-state {label:?}` would start it afresh");
                let way_out = if no_longer_fits { &way_out } else { "" };
                let text = format!("{error} (while resuming from {}{way_out})", from.display());
                return Err(JobError::Stage { stage, error: text.into() });
            }
            error => return Err(error),
        }
        self.start.remove(node.id());
        Ok(())
    }

    /// Refuses to call the job finished if its input or output is not that of the run which finished.
    pub(super) fn check_finished(&self) -> Result<(), JobError> {
        let refuse = |change: String| {
            let advice = "to run the job again, give it an empty checkpoint folder and a new output";
            Err(self.refusal(format!("the job had finished there, but {change}; {advice}")))
        };
        for (node, source) in sources(&self.layout.graph) {
            let stage = node.stage();
            if !source.is_bounded() {
                return refuse(format!(
                    "{stage} is endless, and may have more input; to read old input and go on with live input in one \
                     job, write `source(history.then(live))`"
                ));
            }
            let Some(parts) = self.start.parts(node, SOURCE_STATE) else { return refuse(format!("{stage} is new")) };
            let is_pipe = |path: &PathBuf| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
            if let Some(pipe) = source.files().into_iter().find(is_pipe) {
                return refuse(format!("{stage} reads the pipe {}, which may hold other input now", pipe.display()));
            }
            let change = match in_stage(stage, || resume_source(source, parts)) {
                Ok(state) => state.splits.iter().find(|it| !it.ended).map(|it| format!("{} has unread input", it.name)),
                Err(JobError::Stage { error, .. }) => Some(error.to_string()),
                Err(error) => return Err(error),
            };
            if let Some(change) = change {
                return refuse(format!("the input of {stage} is not what it read: {change}"));
            }
        }
        for (node, sink) in sinks(&self.layout.graph).filter(|(node, _)| has_state(node)) {
            let stage = node.stage();
            let Some(parts) = self.start.parts(node, SINK_STATE) else { return refuse(format!("{stage} is new")) };
            match in_stage(stage, || sink.check_promises(&read_promises(parts)?, ResumedFrom::Finished)) {
                Err(JobError::Stage { error, .. }) => {
                    return refuse(format!("the output of {stage} is not what it wrote: {error}"));
                }
                checked => checked?,
            }
        }
        Ok(())
    }

    fn parse(&self, node: &StreamNode, parse: Parse) -> Result<(), JobError> {
        if self.start.parts(node, LOOP_STATE).is_some() {
            return self.start.loop_records(node, self.layout, Subtask::new(0, 1)).map(drop);
        }
        // No key belongs to a subtask past the last, so it parses everything and keeps nothing.
        let subtask = Subtask::new(1, 1);
        let (counters, store, options, job) = Default::default();
        let setup =
            Setup { counters, store, options, job, subtask, buffer_timeout: None, waker: Waker::noop().clone() };
        for step in &node.work().steps {
            let kind = step.state_kind().filter(|kind| *kind != SINK_STATE);
            let Some(tables) = kind.and_then(|kind| self.start.tables(node, kind)) else { continue };
            let tables: &dyn SavedTables = if parse == Parse::All { &tables } else { &Sample::of(tables) };
            let mut operator = in_stage(node.stage(), || step.make(&setup))?;
            self.start.restore_from(tables, node, &mut *operator, subtask, 0, self.reporter)?;
        }
        Ok(())
    }

    /// The splits of every source, from the checkpoint where it has them.
    pub(super) fn sources(&mut self) -> Result<HashMap<NodeId, SourceState>, JobError> {
        let (layout, mut sources) = (self.layout, HashMap::new());
        for node in layout.graph.nodes() {
            let Role::Source(source) = &node.work().role else { continue };
            let (folder, label) = (&layout.graph.settings().checkpoints.dir, self.owners.of(node.id()).label());
            source.kept_in(folder.as_ref().map(|folder| format!("{} {label}", absolute(folder).display())).as_deref());
            let saved = self.start.parts(node, SOURCE_STATE);
            let state = match saved.map(|parts| in_stage(node.stage(), || resume_source(&**source, parts))) {
                Some(Ok(state)) => state,
                resumed => {
                    if let Some(Err(error)) = resumed {
                        self.drop_if_asked(node, error)?;
                    }
                    let listed_for = node.parallelism();
                    SourceState { listed_for, splits: in_stage(node.stage(), || source.splits(listed_for))? }
                }
            };
            let mut names = HashSet::new();
            if let Some(split) = state.splits.iter().find(|split| !names.insert(&split.name)) {
                let problem = format!("it has two splits named {:?}; name each its own way", split.name);
                return Err(JobError::of_stage(node.stage(), problem));
            }
            self.refuse_new_rules(node, &state)?;
            sources.insert(node.id(), state);
        }
        Ok(sources)
    }

    /// A bounded job must apply the same rules to all its records, so it cannot resume with more than it had.
    fn refuse_new_rules(&self, node: &StreamNode, today: &SourceState) -> Result<(), JobError> {
        let gives_rules = self.layout.reading.sources.get(&node.id()).is_some_and(|plan| plan.gives_rules);
        if !gives_rules || !sources(&self.layout.graph).all(|(_, source)| source.is_bounded()) {
            return Ok(());
        }
        let unread = today.splits.iter().find(|split| !split.ended);
        let (Some(unread), Some(parts)) = (unread, self.start.parts(node, SOURCE_STATE)) else { return Ok(()) };
        if in_stage(node.stage(), || Ok(read_source(parts)?))?.splits.iter().any(|split| !split.ended) {
            return Ok(());
        }
        Err(self.refusal(format!(
            "{} has new rules, which the records already handled did not see; put it back as it was, or give the job an \
             empty checkpoint folder and a new output",
            unread.name
        )))
    }

    /// Lets every sink that has saved promises refuse them, before any output changes.
    pub(super) fn check_sinks(&mut self, from: ResumedFrom) -> Result<(), JobError> {
        for (node, sink) in sinks(&self.layout.graph) {
            let Some(parts) = self.start.parts(node, SINK_STATE) else { continue };
            let checked = in_stage(node.stage(), || sink.check_promises(&read_promises(parts)?, from));
            checked.or_else(|error| self.drop_if_asked(node, error))?;
        }
        Ok(())
    }

    /// Brings the output of every sink that has saved promises back to those.
    pub(super) fn recover_sinks(&mut self) -> Result<(), JobError> {
        for (node, sink) in sinks(&self.layout.graph) {
            let Some(parts) = self.start.parts(node, SINK_STATE) else { continue };
            let recovered = in_stage(node.stage(), || sink.recover(&read_promises(parts)?));
            if let Err(error) = recovered {
                self.drop_if_asked(node, error)?;
                in_stage(node.stage(), || sink.recover(&Vec::from_iter(sink.begin()?)))?;
            }
        }
        Ok(())
    }
}

fn read_promises(parts: &[Bytes]) -> Result<Vec<Promise>, CodecError> {
    Ok(parts.iter().map(|part| from_bytes::<Vec<Promise>>(&part.0)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn read_source(parts: &[Bytes]) -> Result<SourceState, CodecError> {
    let mut saved = SourceState { listed_for: 1, splits: Vec::new() };
    for part in parts {
        let SourceState { listed_for, mut splits } = from_bytes(&part.0)?;
        saved.listed_for = listed_for;
        saved.splits.append(&mut splits);
    }
    Ok(saved)
}

fn resume_source(source: &dyn AnySource, parts: &[Bytes]) -> Result<SourceState, BoxError> {
    let saved = read_source(parts)?;
    Ok(SourceState { splits: source.resume(saved.splits, saved.listed_for)?, ..saved })
}
