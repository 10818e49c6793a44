//! What control itself puts into a checkpoint.

use stream_graph_core::NodeId;
use stream_operators::codec::to_bytes;

use super::{Reading, Source};
use crate::JobError;
use crate::checkpoint::{Part, SOURCE_STATE, TimeKey, WATERMARKS_STATE};
use crate::control::protocol::Plan;
use crate::error::in_stage;

impl Reading {
    /// The state of the sources and of the `watermarks` stages, once all tasks have crossed a boundary.
    pub(in crate::control) fn snapshot(&mut self, plan: &Plan) -> Result<Vec<Part>, JobError> {
        let mut parts = Vec::new();
        let mut add = |node: NodeId, kind: &str, bytes: Result<Vec<u8>, _>| {
            let bytes = in_stage(plan.layout.graph[node].stage(), || Ok(bytes?))?;
            parts.push(Part::single(node, kind, 0, &bytes));
            Ok::<_, JobError>(())
        };
        let label = |source| plan.owners.of(source).label().to_owned();
        for &stamper in plan.layout.stampers.keys() {
            let (splits, own) = self.timekeeper.watermarks(stamper);
            let mut entries = vec![(TimeKey::Own, own)];
            for (id, watermark) in splits.filter(|(_, watermark)| *watermark > i64::MIN) {
                let Some(Source { turns, enumerator, .. }) = self.sources.get_mut(&id.origin) else { continue };
                for stripe in turns.stripes_of(id) {
                    if stamper == id.origin {
                        enumerator.note_watermark(stripe, watermark);
                    } else {
                        let (source, split) = (label(id.origin), enumerator.split(stripe).name.clone());
                        entries.push((TimeKey::Split { source, split }, watermark));
                    }
                }
            }
            if !self.sources.contains_key(&stamper) {
                for &source in self.sources.keys() {
                    let key = || TimeKey::Furthest { source: label(source) };
                    entries.extend(self.timekeeper.furthest(stamper, source).map(|furthest| (key(), furthest)));
                }
                add(stamper, WATERMARKS_STATE, to_bytes(&entries))?;
            }
        }
        for (&node, source) in &mut self.sources {
            add(node, SOURCE_STATE, to_bytes(&source.enumerator.snapshot()?))?;
        }
        Ok(parts)
    }
}
