//! Finds a job's transformations and numbers them.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::api::StreamSink;
use crate::transformation::{Handle, Physical, Transformation, TransformationKind};
use crate::{JobSettings, NodeId};

pub(super) struct Inventory<'t> {
    /// In the order of their making, so each comes after its inputs.
    all: Vec<&'t Transformation>,
    facts: HashMap<u64, Facts>,
    /// The streams that are fed back, by their loop's head.
    feedback: HashMap<u64, Vec<&'t Transformation>>,
}

#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub(super) id: NodeId,
    pub(super) parallelism: usize,
    /// Whether anything above gives watermarks.
    pub(super) has_event_time: bool,
}

impl<'t> Inventory<'t> {
    pub(super) fn new(sinks: &'t [StreamSink], settings: &JobSettings) -> Self {
        let all = reachable(sinks.iter().map(|sink| &sink.handle).collect());
        let mut inventory = Self { all: Vec::new(), facts: HashMap::new(), feedback: HashMap::new() };
        let mut id = 0;
        for &t in &all {
            id += match t.kind {
                TransformationKind::CloseLoop => 0,
                // In Flink it follows an `iterate` that takes a number and is then thrown away.
                TransformationKind::CoFeedback { .. } => 2,
                _ => 1,
            };
            if matches!(t.kind, TransformationKind::CloseLoop) {
                inventory.feedback.entry(t.input(1).made).or_default().push(t.input(0));
            }
            let parallelism = t.options().parallelism.unwrap_or_else(|| match &t.kind {
                TransformationKind::Physical(_, logic) if logic.non_parallel => 1,
                TransformationKind::Physical(kind, _) if *kind != Physical::Watermarks => settings.parallelism,
                _ => inventory.facts(t.input(0)).parallelism,
            });
            let has_event_time = t.logic().is_some_and(|logic| logic.work.timing.makes_watermarks)
                || t.inputs.iter().any(|input| inventory.facts(&input.transformation).has_event_time);
            inventory.facts.insert(t.made, Facts { id, parallelism, has_event_time });
        }
        inventory.all = all;
        inventory
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &'t Transformation> {
        self.all.iter().copied()
    }

    pub(super) fn facts(&self, t: &Transformation) -> Facts {
        self.facts[&t.made]
    }

    pub(super) fn feedback(&self, head: &Transformation) -> &[&'t Transformation] {
        self.feedback.get(&head.made).map_or(&[], Vec::as_slice)
    }
}

fn reachable(mut handles: Vec<&Handle>) -> Vec<&Transformation> {
    let mut found = BTreeMap::new();
    while let Some(handle) = handles.pop() {
        handles.extend(&handle.attached);
        if found.insert(handle.transformation.made, &*handle.transformation).is_none() {
            handles.extend(&handle.transformation.inputs);
        }
    }
    found.into_values().collect()
}

/// Whether records of `ancestor` can reach `t`.
pub(super) fn descends_from(t: &Transformation, ancestor: &Transformation) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![t]);
    while let Some(t) = open.pop() {
        if t.made == ancestor.made {
            return true;
        }
        if t.made > ancestor.made && seen.insert(t.made) {
            open.extend(t.inputs.iter().map(|input| &*input.transformation));
        }
    }
    false
}
