//! What control itself puts into a checkpoint.

use stream_graph_core::NodeId;
use stream_operators::codec::{Bytes, to_bytes};

use super::{Reading, Source};
use crate::JobError;
use crate::checkpoint::{Part, SOURCE_STATE, WATERMARKS_STATE};
use crate::control::protocol::Plan;
use crate::control::saved_time::{OWN_KEY, furthest_key_of, key_of};
use crate::error::in_stage;

impl Reading {
    /// The state of the sources and of the `watermarks` stages, once all tasks have crossed a boundary.
    pub(in crate::control) fn snapshot(&mut self, plan: &Plan) -> Result<Vec<Part>, JobError> {
        let mut parts = Vec::new();
        let mut add = |node: NodeId, kind: &str, bytes: Result<_, _>| {
            let bytes = in_stage(plan.layout.graph[node].stage(), || Ok(Bytes(bytes?)))?;
            parts.push(Part { node, kind: kind.to_owned(), bytes });
            Ok::<_, JobError>(())
        };
        for &stamper in plan.layout.stampers.keys() {
            let (splits, own) = self.timekeeper.watermarks(stamper);
            let mut entries = vec![(OWN_KEY.to_owned(), own)];
            for (id, watermark) in splits.filter(|(_, watermark)| *watermark > i64::MIN) {
                let Some(Source { turns, enumerator, .. }) = self.sources.get_mut(&id.origin) else { continue };
                for stripe in turns.stripes_of(id) {
                    if stamper == id.origin {
                        enumerator.note_watermark(stripe, watermark);
                    } else {
                        entries.push((
                            key_of(&enumerator.split(stripe).name, plan.owners.of(id.origin).label()),
                            watermark,
                        ));
                    }
                }
            }
            if !self.sources.contains_key(&stamper) {
                for &source in self.sources.keys() {
                    let key = || furthest_key_of(plan.owners.of(source).label());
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
