//! The picture's geometry alone, for the dashboard to draw its own nodes in.

use serde_json::{Value, json};

use super::layout::{PlanLayout, Rect};
use super::routes::routes;
use crate::StreamGraph;

/// Where the nodes, chains and links go if each node has this width and height. A box is left, top, width and height.
pub fn diagram(graph: &StreamGraph, node_size: (f64, f64)) -> Value {
    let layout = PlanLayout::new(&graph.job_graph(), Some(node_size));
    let frame = |rect: Rect| [rect.middle - rect.width / 2.0, rect.top, rect.width, rect.height];
    let links = layout.tracks.iter().zip(routes(&layout)).map(|(track, (path, tip))| {
        json!({
            "from": track.link.from,
            "to": track.link.to,
            "kind": format!("{:?}", track.link.kind),
            "label": track.link.label,
            "lines": track.lines,
            "box": frame(track.label),
            "path": path,
            "tip": tip,
        })
    });
    json!({
        "width": layout.width,
        "height": layout.height,
        "chains": Value::from_iter(layout.chains.iter().map(|&chain| json!(frame(chain)))),
        "nodes": Value::from_iter(layout.nodes.iter().map(|(id, node)| json!({ "id": id, "box": frame(node.rect) }))),
        "links": Value::from_iter(links),
    })
}
