//! Shortens lineages in the background: writes a new base, or many changes as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stream_operators::BoxError;
use stream_operators::state::GROUPS;

use super::contents::Table;
use super::extent::Extent;
use super::fault::Cause;
use super::names::Target;
use super::packer::Packer;
use super::resolve::resolve;
use super::segments::Segments;
use crate::environment::Environment;

/// The work of one process on the tables that are due.
pub(crate) struct Merge {
    /// The checkpoint that it follows.
    pub(super) after: Target,
    pub(super) process: usize,
    pub(super) inputs: Vec<Input>,
    pub(super) is_cancelled: Arc<AtomicBool>,
}

pub(super) struct Input {
    /// Without `makes_base`, it has only some of the changes.
    pub(super) table: Table,
    pub(super) makes_base: bool,
}

/// For each input, what takes its place.
pub(crate) struct Merged(pub(super) Result<Vec<Vec<Extent>>, Failure>);

pub(super) struct Failure {
    pub(super) problem: String,
    /// Whether an input is lost, so that no later checkpoint can build on it.
    pub(super) is_damage: bool,
}

impl Merge {
    pub(crate) fn run(self, environment: &Environment) -> Merged {
        let folder = &self.after.folder;
        let mut segments = Segments::new(environment, Default::default(), folder.clone());
        segments.is_cancelled = self.is_cancelled.clone();
        let mut packer = Packer::new(environment, Some(folder), self.after.prefix_of_merge(self.process));
        let outputs: Result<Vec<_>, _> = self.inputs.iter().map(|input| merge(&segments, input, &mut packer)).collect();
        let outputs = outputs.map_err(|error| error.to_string()).and_then(|all| packer.finish().map(|()| all));
        if outputs.is_err() || self.is_cancelled.load(Relaxed) {
            // What is left goes with the next checkpoint.
            let _ = environment.storage.delete(folder, &packer.names);
        }
        let is_damage = segments.fault.get().is_some_and(|it| matches!(it.cause, Cause::Missing | Cause::Damaged));
        Merged(outputs.map_err(|problem| Failure { problem, is_damage }))
    }
}

fn merge(segments: &Segments, input: &Input, packer: &mut Packer<'_>) -> Result<Vec<Extent>, BoxError> {
    let (mut extents, mut held, full) = (Vec::new(), Vec::new(), segments.sizes().segment);
    resolve(segments, &input.table, 0..GROUPS, &mut |entry| {
        // Among changes, a removal still has a row of the base to hide.
        if entry.value.is_some() || !input.makes_base {
            entry.write(&mut held);
        }
        // A little early, or the buffer would double for its last entry.
        if held.len() >= full - full / 16 {
            extents.extend(packer.write(&[&held])?);
            held.clear();
        }
        Ok(())
    })?;
    extents.extend(packer.write(&[&held])?);
    Ok(extents)
}
