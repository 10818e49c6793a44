//! A checkpoint or savepoint that has been opened. Its state stays in storage until somebody reads a table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use stream_graph_core::NodeId;
use stream_operators::codec::Bytes;

use super::contents::{About, Part, State, States, gather, segments_of};
use super::fault::Fault;
use super::import;
use super::manifest::{Manifest, Text};
use super::names::SEGMENTS;
use super::packer::Packer;
use super::paths::{above, absolute};
use super::segments::Segments;
use super::way_out::explain;
use crate::JobError;
use crate::environment::Environment;

/// Up to so many bytes of a savepoint are sent to the other processes, which then need not see it.
const MOST_CARRIED: u64 = 32 << 20;

pub(crate) struct Checkpoint {
    pub(crate) path: PathBuf,
    pub(crate) about: About,
    /// Read one through [`StoredTables`](super::StoredTables).
    pub(crate) states: States,
    pub(crate) segments: Segments,
}

impl Checkpoint {
    /// Reads the manifest, and checks that no segment is missing. An earlier format is read whole, into memory.
    pub(crate) fn open(environment: &Environment, path: &Path) -> Result<Self, JobError> {
        Self::read(environment, path).map_err(|fault| explain(&*environment.storage, path, &fault))
    }

    pub(super) fn read(environment: &Environment, path: &Path) -> Result<Self, Fault> {
        let text = Text::read(&*environment.storage, path)?;
        if !text.is_todays() {
            let (about, states, segments) = import::read(environment, path, &text)?;
            return Ok(Self { path: path.to_owned(), about, states, segments });
        }
        let Manifest { about, stands_alone, states } = text.parse(path)?;
        let states: States = states.into_iter().map(|it| ((it.owner, it.kind), it.state)).collect();
        let folder = absolute(&if stands_alone { path.join(SEGMENTS) } else { above(path).join(SEGMENTS) });
        let present = environment.storage.list(&folder).map_err(|error| Fault::of_storage(&folder, &error))?;
        if let Some(missing) = segments_of(states.values()).difference(&BTreeSet::from_iter(present)).next() {
            return Err(Fault::missing(&folder.join(missing)));
        }
        Ok(Self { path: path.to_owned(), about, states, segments: Segments::new(environment, path.to_owned(), folder) })
    }

    /// Takes the segments into memory, if they are small.
    pub(crate) fn carry_if_small(&mut self) -> Result<(), JobError> {
        let bytes: u64 = self.states.values().flat_map(State::extents).map(|extent| extent.bytes).sum();
        if bytes > MOST_CARRIED || !self.segments.in_memory.is_empty() {
            return Ok(());
        }
        let storage = self.segments.environment().storage.clone();
        for name in segments_of(self.states.values()) {
            let file = self.segments.folder.join(&name);
            let bytes = storage.get(&file, None).map_err(|error| Fault::of_storage(&file, &error));
            self.segments.in_memory.insert(name, Bytes(bytes.map_err(|fault| explain(&*storage, &self.path, &fault))?));
        }
        Ok(())
    }
}

type StatesOfNodes = BTreeMap<(NodeId, String), State>;

/// Keeps parts whose tables are all whole in memory, as a checkpoint would in storage.
pub(crate) fn keep_in_memory(environment: &Environment, parts: Vec<Part>) -> Result<(StatesOfNodes, Segments), String> {
    let (mut packer, mut written) = (Packer::new(environment, None, String::new()), Vec::new());
    for Part { node, kind, subtask, tables } in parts {
        let tables = tables.into_iter().map(|table| packer.write_table(table)).collect::<Result<_, _>>()?;
        written.push(((node, kind), subtask, tables));
    }
    packer.finish()?;
    let mut segments = Segments::new(environment, PathBuf::new(), PathBuf::new());
    segments.in_memory = packer.in_memory;
    Ok((gather(written), segments))
}
