//! All that the first process does before any record moves. Every check comes before the first change to an output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use stream_graph_core::work::Role;
use stream_graph_core::{NodeId, StreamGraph, StreamNode};
use stream_operators::codec::{Bytes, to_bytes};
use stream_operators::log::tell;
use stream_operators::sink::SINK_STATE;
use stream_operators::{Promise, ResumedFrom};

use super::ends::{sinks, sources};
use super::resume::Resume;
use super::state::{SourceState, Start};
use crate::JobError;
use crate::checkpoint::{self, About, Checkpoint, Owners, Part, Progress, SOURCE_STATE, Store};
use crate::environment::FileSystem;
use crate::error::in_stage;
use crate::layout::Layout;
use crate::report::Reporter;

pub(crate) struct Prepared {
    /// `None` if the job had finished.
    pub(crate) start: Option<Start>,
    /// What this attempt's checkpoints say about themselves.
    pub(crate) about: About,
}

pub(crate) fn prepare(
    layout: &Layout,
    owners: &Owners,
    storage: &dyn FileSystem,
    store: Option<&Store>,
    reporter: &Reporter,
) -> Result<Prepared, JobError> {
    let graph = &layout.graph;
    refuse_reading_checkpoints(graph)?;
    let named = graph.settings().checkpoints.restore.as_deref();
    let (checkpoint, is_named) = choose(storage, named, store)?;
    let mut about = About { job: graph.settings().name.clone(), ..About::default() };
    about.field_paths = checkpoint::FieldPaths::new(graph, owners);
    if let Some(checkpoint) = &checkpoint {
        // As it is named today, since the job's folder may have moved.
        about.restored_from = named.map(absolute).or_else(|| checkpoint.about.restored_from.clone());
        about.progress = checkpoint.about.progress;
    }
    let finished = checkpoint.as_ref().filter(|it| it.about.progress == Progress::Finished).map(|it| it.path.clone());
    let mut resume = Resume::new(layout, owners, reporter, checkpoint, is_named)?;
    if let Some(path) = finished {
        let unchanged = resume.check_finished();
        // What the finished job has yet to publish is not held up by a change of input.
        if !Store::is_committed(storage, &path) {
            resume.check_sinks(ResumedFrom::Latest)?;
            resume.recover_sinks()?;
            release_outputs(graph, reporter);
        }
        unchanged?;
        tell(&format!(
            "the job has already finished, as {} says; to run it again, give it an empty checkpoint folder and a new output",
            path.display()
        ));
        return Ok(Prepared { start: None, about });
    }
    if store.is_none() {
        warn_of_withheld_output(graph, reporter);
    }
    let sources = resume.sources()?;
    resume.check_sinks(if is_named { ResumedFrom::Named } else { ResumedFrom::Latest })?;
    let fresh = begin_sinks(graph, store.is_some(), |node| resume.has_promises(node))?;
    // Before the folder changes, so that a `--restore` which a sink refuses leaves it as it was.
    resume.recover_sinks()?;
    let sighted = if store.is_some() { first_sightings(graph, &resume, &sources)? } else { Vec::new() };
    if let Some(store) = store.filter(|_| is_named || resume.is_fresh() || !fresh.is_empty() || !sighted.is_empty()) {
        // From here on the outputs are ours, and the next run must know that even if this one is killed at once.
        let mut states = resume.states(owners);
        for (node, promises) in &fresh {
            let bytes = to_bytes(promises).map_err(|error| JobError::checkpoint(error.to_string()))?;
            states.insert((owners.of(*node).clone(), SINK_STATE.to_owned()), vec![Bytes(bytes)]);
        }
        for (node, bytes) in sighted {
            states.insert((owners.of(node).clone(), SOURCE_STATE.to_owned()), vec![bytes]);
        }
        store.write(&about, &states).map_err(|it| JobError::checkpoint(format!("cannot write a checkpoint: {it}")))?;
    }
    match (&resume.start.resumed_from, about.progress) {
        (Some(_), Progress::Starting) => tell("starting over, as the last run did not get as far as a checkpoint"),
        (Some(path), _) => tell(&format!("resuming from {}", path.display())),
        (None, _) => {}
    }
    Ok(Prepared { start: Some(finish(resume, sources, &fresh, graph)?), about })
}

/// The state of the sources that start from nothing and track their input. A job that is killed at once could not find
/// the same start again, as a log may have grown or been rotated.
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

/// Like [`prepare`], with no folder: from what the same job's tasks have just saved, which may be nothing.
pub(crate) fn from_parts(layout: &Layout, parts: Vec<Part>, reporter: &Reporter) -> Result<Start, JobError> {
    let owners = Owners::new(&layout.graph);
    let mut resume = Resume::new(layout, &owners, reporter, None, false)?;
    for Part { node, kind, bytes } in parts {
        resume.start.states.entry((node, kind)).or_default().push(bytes);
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
    for (node, sink) in
        sinks(graph).filter(|(node, _)| fresh.contains_key(&node.id()) || Owners::kinds(node).is_empty())
    {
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
    let is_endless =
        graph.nodes().any(|node| matches!(&node.work().role, Role::Source(source) if !source.is_bounded()));
    for (node, _) in sinks(graph).filter(|(_, sink)| is_endless && sink.withholds_output()) {
        reporter.warn(format!(
            "{} publishes only at checkpoints and at the end, and the job's input has no end; add `--checkpoint-dir`",
            node.stage()
        ));
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The checkpoint to start from, and whether the user named it.
fn choose(
    storage: &dyn FileSystem,
    named: Option<&Path>,
    store: Option<&Store>,
) -> Result<(Option<Checkpoint>, bool), JobError> {
    match (named, store) {
        // The same command, run again after a crash, must go on and not go back.
        (Some(path), Some(store)) if store.continues(path)? => Ok((store.latest()?, false)),
        (Some(path), _) => {
            let way_out = "name the folder of a whole checkpoint or savepoint";
            let refuse =
                |problem| JobError::Restore { path: path.to_owned(), problem: format!("{problem}; {way_out}") };
            Ok((Some(checkpoint::read(storage, path).map_err(refuse)?), true))
        }
        (None, Some(store)) => Ok((store.latest()?, false)),
        (None, None) => Ok((None, false)),
    }
}

/// Lets the sinks that start from nothing check their output. Returns the first promises of those that keep any.
fn begin_sinks(
    graph: &StreamGraph,
    saves_promises: bool,
    resumes: impl Fn(&StreamNode) -> bool,
) -> Result<HashMap<NodeId, Vec<Promise>>, JobError> {
    refuse_shared_files(graph)?;
    let mut promises = HashMap::new();
    for (node, sink) in sinks(graph).filter(|(node, _)| !resumes(node)) {
        let promise = in_stage(node.stage(), || sink.begin())?;
        if !Owners::kinds(node).is_empty() {
            let promise = if saves_promises { promise } else { promise.map(Promise::unsaved) };
            promises.insert(node.id(), Vec::from_iter(promise));
        } else if promise.is_some() {
            in_stage(node.stage(), || {
                Err("it made a promise, so its `Sink::makes_promises` must return `true`".into())
            })?;
        }
    }
    Ok(promises)
}

fn refuse_reading_checkpoints(graph: &StreamGraph) -> Result<(), JobError> {
    let settings = &graph.settings().checkpoints;
    let own = settings.dir.iter().map(|dir| (dir, dir.join("checkpoint-0")));
    for (folder, checkpoint) in own.chain(settings.restore.iter().map(|path| (path, path.clone()))) {
        let files = ["manifest", "state-0"].map(|name| checkpoint.join(name));
        if let Some((node, _)) = sources(graph).find(|(_, source)| files.iter().any(|file| source.would_read(file))) {
            return Err(JobError::setup(format!(
                "{} would read the checkpoints in {} as input; keep them outside its folders",
                node.stage(),
                folder.display()
            )));
        }
    }
    Ok(())
}

fn refuse_shared_files(graph: &StreamGraph) -> Result<(), JobError> {
    // A file that is yet to be made has no real path, but its folder does.
    let real = |path: &Path| {
        let in_real_folder = || Some(absolute(path).parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| absolute(path))
    };
    if sinks(graph).all(|(_, sink)| sink.files().is_empty()) {
        return Ok(());
    }
    let mut used = HashMap::new();
    for node in graph.nodes() {
        if let Role::Source(source) = &node.work().role {
            used.extend(source.files().iter().map(|path| (real(path), (node, "reads"))));
        }
    }
    for (node, sink) in sinks(graph) {
        for path in sink.files().into_iter().filter(|path| path.is_file() || path.is_dir() || !path.exists()) {
            // A source lists a folder that it watches, and would read whatever is written there.
            let watcher = real(&path)
                .ancestors()
                .skip(1)
                .find_map(|folder| used.get(folder).filter(|it| it.1 == "reads").copied());
            if let Some((other, verb)) = used.insert(real(&path), (node, "also writes")).or(watcher) {
                let (path, other) = (path.display(), other.stage());
                in_stage(node.stage(), || {
                    Err(format!("it would write {path}, which {other} {verb}; give another path").into())
                })?;
            }
        }
        let mut watchers = sources(graph).filter(|(_, source)| source.rediscover_every().is_some());
        if let Some(path) = sink.typical_file()
            && let Some((watcher, _)) = watchers.find(|(_, source)| source.would_read(&path))
        {
            let (path, watcher) = (path.display(), watcher.stage());
            in_stage(node.stage(), || {
                Err(format!("it would write {path}, which {watcher} reads; give another path").into())
            })?;
        }
    }
    Ok(())
}
