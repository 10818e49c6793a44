//! Checks of a job's sinks and files that change nothing.

use std::collections::HashMap;
use std::path::Path;

use stream_graph_core::{NodeId, StreamGraph, StreamNode};
use stream_operators::Promise;

use super::ends::{sinks, sources, tables};
use crate::JobError;
use crate::checkpoint::{absolute, has_state, manifest_of, typical_files};
use crate::error::in_stage;

/// Lets the sinks that start from nothing check their output. Returns the first promises of those that keep any.
pub(super) fn begin_sinks(
    graph: &StreamGraph,
    saves_promises: bool,
    resumes: impl Fn(&StreamNode) -> bool,
) -> Result<HashMap<NodeId, Vec<Promise>>, JobError> {
    refuse_shared_files(graph)?;
    tables(graph).try_for_each(|(node, table)| in_stage(node.stage(), || table.splits(1)).map(drop))?;
    let mut promises = HashMap::new();
    for (node, sink) in sinks(graph).filter(|(node, _)| !resumes(node)) {
        let promise = in_stage(node.stage(), || sink.begin())?;
        if has_state(node) {
            let promise = if saves_promises { promise } else { promise.map(Promise::unsaved) };
            promises.insert(node.id(), Vec::from_iter(promise));
        } else if promise.is_some() {
            let problem = "it made a promise, so its `Sink::makes_promises` must return `true`";
            return Err(JobError::of_stage(node.stage(), problem));
        }
    }
    Ok(promises)
}

pub(super) fn refuse_reading_checkpoints(graph: &StreamGraph) -> Result<(), JobError> {
    let settings = &graph.settings().checkpoints;
    for folder in settings.dir.iter().chain(&settings.restore) {
        let mut files = typical_files(folder).to_vec();
        files.extend(settings.restore.iter().filter(|named| *named == folder).map(|named| manifest_of(named)));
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
    for (node, source) in sources(graph).chain(tables(graph)) {
        used.extend(source.files().iter().map(|path| (real(path), (node, "reads"))));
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
                let problem = format!("it would write {path}, which {other} {verb}; give another path");
                return Err(JobError::of_stage(node.stage(), problem));
            }
        }
        let mut watchers = sources(graph).filter(|(_, source)| source.rediscover_every().is_some());
        if let Some(path) = sink.typical_file()
            && let Some((watcher, _)) = watchers.find(|(_, source)| source.would_read(&path))
        {
            let (path, watcher) = (path.display(), watcher.stage());
            let problem = format!("it would write {path}, which {watcher} reads; give another path");
            return Err(JobError::of_stage(node.stage(), problem));
        }
    }
    Ok(())
}
