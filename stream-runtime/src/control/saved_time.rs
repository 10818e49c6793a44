//! The watermarks that `watermarks` stages have in a checkpoint.

use std::collections::{BTreeMap, HashMap};

use stream_graph_core::{NodeId, NodeKind};
use stream_operators::codec::from_bytes;

use super::protocol::Plan;
use crate::JobError;
use crate::checkpoint::{TimeKey, WATERMARKS_STATE};
use crate::error::in_stage;
use crate::start::Start;

/// That of a split, or else of the furthest that any has come.
fn key_of(source: &str, split: Option<&str>) -> TimeKey {
    match split {
        Some(split) => TimeKey::Split { source: source.to_owned(), split: split.to_owned() },
        None => TimeKey::Furthest { source: source.to_owned() },
    }
}

fn without_source(key: TimeKey) -> TimeKey {
    match key {
        TimeKey::Own | TimeKey::Input => key,
        TimeKey::Split { split, .. } => key_of("", Some(&split)),
        TimeKey::Furthest { .. } => key_of("", None),
    }
}

#[derive(Default)]
pub(super) struct SavedTime(BTreeMap<NodeId, Saved>);

struct Saved {
    by_key: HashMap<TimeKey, i64>,
    /// With one source, its name does not matter, and may have changed.
    has_one_source: bool,
}

impl SavedTime {
    pub(super) fn read(plan: &Plan, start: &Start) -> Result<Self, JobError> {
        let (graph, mut all) = (&plan.layout.graph, Self::default());
        for (&node, stamper) in &plan.layout.stampers {
            let has_one_source =
                stamper.origins.iter().filter(|&&it| graph[it].kind() == NodeKind::Source).count() == 1;
            let mut by_key = HashMap::new();
            for part in start.parts(&graph[node], WATERMARKS_STATE).unwrap_or_default() {
                let entries = in_stage(graph[node].stage(), || Ok(from_bytes::<Vec<(TimeKey, i64)>>(&part.0)?))?;
                for (key, watermark) in entries {
                    // Several subtasks may have saved one key. The least of their watermarks makes nothing late.
                    let key = if has_one_source { without_source(key) } else { key };
                    by_key.entry(key).and_modify(|least| *least = watermark.min(*least)).or_insert(watermark);
                }
            }
            all.0.insert(node, Saved { by_key, has_one_source });
        }
        Ok(all)
    }

    pub(super) fn of_stamper(&self, stamper: NodeId) -> i64 {
        let saved = self.0.get(&stamper).map(|saved| &saved.by_key);
        saved.and_then(|it| it.get(&TimeKey::Own).or_else(|| it.values().min())).copied().unwrap_or(i64::MIN)
    }

    /// `source_names` are those that the source may have been saved under. With no `split`, it finds the furthest.
    pub(super) fn find(&self, stamper: NodeId, source_names: [&str; 2], split: Option<&str>) -> i64 {
        let Some(saved) = self.0.get(&stamper).filter(|saved| !saved.by_key.is_empty()) else { return i64::MIN };
        let find = |source| saved.by_key.get(&key_of(if saved.has_one_source { "" } else { source }, split)).copied();
        // Another source may have this one's name, so the name counts only if nothing was saved under its uid.
        let [label, name] = source_names;
        let is_labelled = saved.by_key.contains_key(&key_of(label, None));
        find(label).or_else(|| find(name).filter(|_| !is_labelled)).unwrap_or(i64::MIN)
    }
}
