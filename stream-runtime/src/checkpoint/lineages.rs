//! The tables of one process in one attempt. It decides, and leaves all that waits for storage to its caller's chores.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stream_operators::state::Changes;

use super::contents::Table;
use super::draft::{Contribution, Merges};
use super::lineage::{Lineage, Span};
use super::merge::{Failure, Merge, Merged};
use super::names::Target;
use super::owners::Owner;
use super::packer::Packer;
use crate::environment::{Environment, Sizes};

/// An owner and a kind, and a subtask.
type PartKey = ((Owner, String), usize);

/// What a process has written for one checkpoint.
pub(crate) struct Written {
    target: Target,
    /// With each table, whether it came whole.
    parts: Vec<(PartKey, Vec<(Table, bool)>)>,
    bytes: u64,
}

impl Written {
    /// Lets go of each piece once it is written.
    pub(crate) fn write(
        environment: &Environment,
        target: Target,
        process: usize,
        parts: impl Iterator<Item = (PartKey, Vec<Changes>)>,
    ) -> Result<Self, String> {
        let mut packer = Packer::new(environment, Some(&target.folder), target.prefix_of_process(process));
        let mut write = |table: Changes| {
            let is_whole = table.is_whole;
            Ok((packer.write_table(table)?, is_whole))
        };
        let parts =
            parts.map(|(key, tables)| Ok((key, tables.into_iter().map(&mut write).collect::<Result<_, String>>()?)));
        let parts = parts.collect::<Result<_, String>>()?;
        packer.finish()?;
        Ok(Self { bytes: packer.bytes, target, parts })
    }
}

pub(crate) struct Lineages {
    process: usize,
    sizes: Sizes,
    parts: BTreeMap<PartKey, BTreeMap<String, Lineage>>,
    last: Option<Target>,
    merging: Option<Merging>,
    /// For how many checkpoints in a row some lineage has been overgrown.
    overgrown: usize,
    /// What a merge has found wrong with a segment that they still need.
    damage: Option<String>,
}

struct Merging {
    spans: Vec<(PartKey, String, Span)>,
    inputs: Vec<String>,
    prefix: String,
    is_cancelled: Arc<AtomicBool>,
}

impl Lineages {
    pub(crate) fn new(process: usize, sizes: Sizes) -> Self {
        Self { process, sizes, parts: BTreeMap::new(), last: None, merging: None, overgrown: 0, damage: None }
    }

    /// Every table is about to come whole.
    pub(crate) fn start_over(&mut self) {
        self.cancel_merge();
        self.parts.clear();
        (self.overgrown, self.damage) = (0, None);
    }

    pub(crate) fn cancel_merge(&self) {
        if let Some(merging) = &self.merging {
            merging.is_cancelled.store(true, Relaxed);
        }
    }

    fn wanted_merge(&self) -> Option<&Merging> {
        self.merging.as_ref().filter(|merging| !merging.is_cancelled.load(Relaxed))
    }

    /// Whether the next checkpoint should have every table whole: a segment is lost, or merges do not keep up.
    pub(crate) fn wants_whole(&self) -> bool {
        self.damage.is_some() || self.overgrown > 1
    }

    pub(crate) fn add(&mut self, Written { target, parts, bytes }: Written) -> Result<Contribution, String> {
        if let Some(error) = self.damage.clone() {
            return Err(error);
        }
        let (mut before, mut contribution) = (std::mem::take(&mut self.parts), Contribution::default());
        for (key, tables) in parts {
            let (mut before, mut lineages) = (before.remove(&key).unwrap_or_default(), BTreeMap::new());
            for (table, is_whole) in tables {
                let lineage = before.remove(&table.name).filter(|_| !is_whole).unwrap_or(Lineage::new(target.number));
                lineages.entry(table.name.clone()).or_insert(lineage).add(target.number, table);
            }
            contribution.parts.push((key.0.clone(), key.1, lineages.iter().map(|(name, it)| it.table(name)).collect()));
            self.parts.insert(key, lineages);
        }
        let is_overgrown =
            self.parts.values().flat_map(BTreeMap::values).any(|lineage| lineage.is_overgrown(&self.sizes));
        self.overgrown = if is_overgrown { self.overgrown + 1 } else { 0 };
        self.last = Some(target);
        if let Some(Merging { inputs, prefix, .. }) = self.wanted_merge() {
            contribution.merges = Merges { inputs: inputs.iter().cloned().collect(), prefixes: vec![prefix.clone()] };
        }
        Ok(Contribution { bytes, ..contribution })
    }

    /// The merge to run, now that the last checkpoint is published. There is one at a time, which bounds its memory.
    pub(crate) fn begin_merge(&mut self) -> Option<Merge> {
        if self.merging.is_some() || self.wants_whole() {
            return None;
        }
        let (after, mut spans, mut inputs) = (self.last.take()?, Vec::new(), Vec::new());
        for (key, lineages) in &self.parts {
            for (name, (span, input)) in lineages.iter().filter_map(|(name, it)| Some((name, it.due(&self.sizes)?))) {
                spans.push((key.clone(), name.clone(), span));
                inputs.push(input);
            }
        }
        if inputs.is_empty() {
            return None;
        }
        let merge = Merge { after, process: self.process, inputs, is_cancelled: Arc::default() };
        self.merging = Some(Merging {
            spans,
            inputs: merge.inputs.iter().flat_map(|it| it.table.extents()).map(|it| it.segment.clone()).collect(),
            prefix: merge.after.prefix_of_merge(self.process),
            is_cancelled: merge.is_cancelled.clone(),
        });
        Some(merge)
    }

    /// The next checkpoint has its result. After an error, the next merge tries again.
    pub(crate) fn end_merge(&mut self, Merged(outputs): Merged) -> Result<(), String> {
        let Some(merging) = self.merging.take().filter(|it| !it.is_cancelled.load(Relaxed)) else { return Ok(()) };
        let outputs = outputs.map_err(|Failure { problem, is_damage }| {
            if is_damage {
                self.damage = Some(problem.clone());
            }
            problem
        })?;
        for ((key, name, span), extents) in merging.spans.into_iter().zip(outputs) {
            if let Some(lineage) = self.parts.get_mut(&key).and_then(|lineages| lineages.get_mut(&name)) {
                lineage.replace(span, extents);
            }
        }
        Ok(())
    }
}
