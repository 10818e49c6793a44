//! The lines of the links, as SVG path data.

use std::collections::HashMap;

use super::layout::{PlanLayout, Rect, Track};
use crate::NodeId;
use crate::plan::labels::LinkKind;

/// The line stops this far short of its node, and the arrowhead fills the rest.
pub(super) const ARROW_LENGTH: f64 = 7.0;
const PORT_SPACING: f64 = 26.0;
/// How far above and below its nodes a feedback link turns, and the radius of its corners.
const TURN: f64 = 19.0;
const CORNER: f64 = 8.0;

/// For each track in order, its path and where that ends.
pub(super) fn routes(layout: &PlanLayout) -> impl Iterator<Item = (String, Point)> {
    let (exits, entries) = (ports(layout, |track| track.link.from), ports(layout, |track| track.link.to));
    layout.tracks.iter().zip(exits.into_iter().zip(entries)).map(|(track, (exit, entry))| {
        let start = (exit, layout.nodes[&track.link.from].rect.bottom());
        let end = (entry, layout.nodes[&track.link.to].rect.top - ARROW_LENGTH);
        let path = match track.link.kind {
            LinkKind::Feedback => back_up(start, track.straight.middle, end),
            _ => down(start, track.straight, end),
        };
        (path, end)
    })
}

/// Spreads the links that meet at one side of a node, in the order of their tracks so that they do not cross there.
fn ports(layout: &PlanLayout, node_of: fn(&Track) -> NodeId) -> Vec<f64> {
    let mut meeting: HashMap<NodeId, Vec<(f64, usize)>> = HashMap::new();
    for (index, track) in layout.tracks.iter().enumerate() {
        meeting.entry(node_of(track)).or_default().push((track.straight.middle, index));
    }
    let mut ports = vec![0.0; layout.tracks.len()];
    for (id, mut tracks) in meeting {
        tracks.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (node, count) = (layout.nodes[&id].rect, tracks.len() as f64);
        let spacing = PORT_SPACING.min(node.width * 0.8 / count);
        let mut last = f64::NEG_INFINITY;
        for (place, &(x, index)) in tracks.iter().enumerate() {
            // A port stands right on its track if it can, leaving room for those to its right.
            let reach = node.width * 0.4 - spacing / 2.0;
            let rightmost = node.middle + reach - (count - 1.0 - place as f64) * spacing;
            let wish = if (x - node.middle).abs() <= reach { x } else { node.middle + (x - node.middle) / 8.0 };
            last = wish.max(node.middle - reach).max(last + spacing).min(rightmost);
            ports[index] = last;
        }
    }
    ports
}

pub(super) type Point = (f64, f64);

fn down(start: Point, straight: Rect, end: Point) -> String {
    let bend = |(from_x, from_y): Point, (x, y): Point| {
        let halfway = from_y.midpoint(y);
        format!("C{from_x:.1} {halfway:.1} {x:.1} {halfway:.1} {x:.1} {y:.1}")
    };
    let Rect { middle, top, .. } = straight;
    let (into, out_of) = (bend(start, (middle, top)), bend((middle, straight.bottom()), end));
    format!("M{:.1} {:.1}{into}V{:.1}{out_of}", start.0, start.1, straight.bottom())
}

fn back_up((start_x, start_y): Point, x: f64, (end_x, end_y): Point) -> String {
    let (low, high) = (start_y + TURN, end_y + ARROW_LENGTH - TURN);
    // From going up or down at `from`, across at `y`, to going the other way at `to`.
    let turn = |from: f64, y: f64, to: f64, near_y: f64| {
        let step = CORNER.copysign(to - from);
        let (left_corner, right_corner) = (from + step, to - step);
        format!(
            "V{near_y:.1}Q{from:.1} {y:.1} {left_corner:.1} {y:.1}H{right_corner:.1}Q{to:.1} {y:.1} {to:.1} {near_y:.1}"
        )
    };
    let (under, over) = (turn(start_x, low, x, low - CORNER), turn(x, high, end_x, high + CORNER));
    format!("M{start_x:.1} {start_y:.1}{under}{over}V{end_y:.1}")
}
