//! The watermarks of `watermarks` stages as checkpoints hold them: a list of a key and a time.
//!
//! A split's key is `the split "NAME" of "SOURCE"`, and that of the furthest that any has come is
//! `the furthest "split" of "SOURCE"`. The stage's own is empty.

use std::collections::{BTreeMap, HashMap};

use stream_graph_core::{NodeId, NodeKind};
use stream_operators::codec::from_bytes;

use super::protocol::Plan;
use crate::JobError;
use crate::checkpoint::WATERMARKS_STATE;
use crate::error::in_stage;
use crate::start::Start;

pub(super) const OWN_KEY: &str = "";
const BEFORE_SOURCE: &str = "\" of \"";

pub(super) fn key_of(split: &str, source: &str) -> String {
    format!("the split {split:?} of {source:?}")
}

pub(super) fn furthest_key_of(source: &str) -> String {
    format!("the furthest \"split\" of {source:?}")
}

/// A key without its source. Quotes inside a name are escaped, so they cannot be taken for the end of it.
fn without_source(key: &str) -> &str {
    key.rsplit_once(BEFORE_SOURCE).map_or(key, |(split, _)| split)
}

#[derive(Default)]
pub(super) struct SavedTime(BTreeMap<NodeId, Saved>);

struct Saved {
    by_key: HashMap<String, i64>,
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
                let entries = in_stage(graph[node].stage(), || Ok(from_bytes::<Vec<(String, i64)>>(&part.0)?))?;
                for (key, watermark) in entries {
                    // Several subtasks may have saved one key. The least of their watermarks makes nothing late.
                    let key = if has_one_source { without_source(&key).to_owned() } else { key };
                    by_key.entry(key).and_modify(|least| *least = watermark.min(*least)).or_insert(watermark);
                }
            }
            all.0.insert(node, Saved { by_key, has_one_source });
        }
        Ok(all)
    }

    pub(super) fn of_stamper(&self, stamper: NodeId) -> i64 {
        let saved = self.0.get(&stamper).map(|saved| &saved.by_key);
        saved.and_then(|it| it.get(OWN_KEY).or_else(|| it.values().min())).copied().unwrap_or(i64::MIN)
    }

    /// `source_names` are those that the source in the key may have been saved under.
    pub(super) fn find(&self, stamper: NodeId, source_names: [&str; 2], key_of: impl Fn(&str) -> String) -> i64 {
        let Some(saved) = self.0.get(&stamper).filter(|saved| !saved.by_key.is_empty()) else { return i64::MIN };
        let find =
            |key: String| saved.by_key.get(if saved.has_one_source { without_source(&key) } else { &key }).copied();
        // Another source may have this one's name, so the name counts only if nothing was saved under its uid.
        let [label, name] = source_names;
        let is_labelled = saved.by_key.contains_key(&furthest_key_of(label));
        find(key_of(label)).or_else(|| find(key_of(name)).filter(|_| !is_labelled)).unwrap_or(i64::MIN)
    }
}
