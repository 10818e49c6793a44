//! Gives every node, chain and label its place.
//!
//! Records flow down. Nodes stand in the odd rows and labels in the even ones. Each chain is a block of rows, and so
//! is the track of each link between chains. Links move sideways only between rows, so none runs through a node.

use std::collections::{BTreeMap, HashMap};

use super::arrange::{Anchor, Block, Tie, arrange};
use crate::plan::labels::{Link, LinkKind, links, node_details, visible, width, wrap};
use crate::{Chain, JobGraph, NodeId, StreamGraph};

pub(super) const NAME_SIZE: f64 = 13.0;
pub(super) const SMALL_SIZE: f64 = 10.5;
pub(super) const LINE_HEIGHT: f64 = 15.0;
pub(super) const CHAIN_PADDING: f64 = 8.0;
const COLUMN_GAP: f64 = 14.0;
/// The room between two rows where links run straight down, and where they move sideways.
const STRAIGHT_GAP: f64 = 13.0;
const BENDING_GAP: f64 = 32.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Rect {
    pub(super) middle: f64,
    pub(super) top: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Rect {
    pub(super) fn bottom(self) -> f64 {
        self.top + self.height
    }
}

pub(super) struct NodeBox {
    pub(super) name: Vec<String>,
    pub(super) details: Vec<String>,
    pub(super) rect: Rect,
    row: usize,
    anchor: Anchor,
}

pub(super) struct Track {
    pub(super) link: Link,
    pub(super) lines: Vec<String>,
    pub(super) label: Rect,
    /// The stretch that the link runs straight, through its label.
    pub(super) straight: Rect,
    rows: (usize, usize),
    anchor: Anchor,
}

pub(super) struct PlanLayout {
    pub(super) nodes: BTreeMap<NodeId, NodeBox>,
    pub(super) tracks: Vec<Track>,
    pub(super) chains: Vec<Rect>,
    pub(super) width: f64,
    pub(super) height: f64,
}

fn widest(lines: &[String], size: f64) -> f64 {
    lines.iter().map(|line| width(line) * size).fold(0.0, f64::max)
}

fn height_of(lines: usize) -> f64 {
    lines as f64 * LINE_HEIGHT
}

impl PlanLayout {
    /// Each node has the width and height in `node_size`, or with none is as large as its text.
    pub(super) fn new(chained: &JobGraph, node_size: Option<(f64, f64)>) -> Self {
        let graph = chained.stream_graph();
        let mut layout =
            Self { nodes: BTreeMap::new(), tracks: Vec::new(), chains: Vec::new(), width: 0.0, height: 0.0 };
        layout.measure_nodes(chained, node_size);
        layout.lower_sources(chained);
        layout.tracks = links(graph).map(|link| layout.track(link)).collect();
        let label_widths = layout.label_widths();
        let mut blocks: Vec<_> =
            chained.chains().iter().map(|chain| layout.spread(graph, chain, &label_widths)).collect();
        let ties = layout.tie_tracks(&mut blocks);
        let middles = arrange(&blocks, &ties);
        layout.place_sideways(&middles);
        layout.place_rows();
        layout.width = blocks.iter().zip(&middles).map(|(block, x)| x + block.width / 2.0).fold(0.0, f64::max);
        for ((chain, block), &middle) in chained.chains().iter().zip(&blocks).zip(&middles) {
            let top = layout.nodes[&chain.nodes()[0]].rect.top - CHAIN_PADDING;
            let bottom = chain.nodes().iter().map(|id| layout.nodes[id].rect.bottom()).fold(0.0, f64::max);
            layout.chains.push(Rect { middle, top, width: block.width, height: bottom + CHAIN_PADDING - top });
        }
        layout
    }

    /// Sizes each node, and puts it under the lowest of its inputs.
    fn measure_nodes(&mut self, chained: &JobGraph, node_size: Option<(f64, f64)>) {
        let graph = chained.stream_graph();
        for (block, chain) in chained.chains().iter().enumerate() {
            for &id in chain.nodes() {
                let (name, details) = (wrap(&visible(graph[id].name())), node_details(&graph[id]));
                let width = (widest(&name, NAME_SIZE).max(widest(&details, SMALL_SIZE)) + 24.0).ceil();
                let (width, height) = node_size.unwrap_or((width, height_of(name.len() + details.len()) + 12.0));
                let rect = Rect { width, height, ..Rect::default() };
                let row = graph.in_edges(id).map(|edge| self.nodes[&edge.source()].row + 2).max().unwrap_or(1);
                self.nodes.insert(id, NodeBox { name, details, rect, row, anchor: Anchor { block, offset: 0.0 } });
            }
        }
    }

    /// Brings each chain that starts with a source down to just above its first reader.
    fn lower_sources(&mut self, chained: &JobGraph) {
        let graph = chained.stream_graph();
        for chain in chained.chains().iter().filter(|chain| graph.in_edges(chain.nodes()[0]).next().is_none()) {
            let edges = chain.nodes().iter().flat_map(|&id| graph.out_edges(id));
            let ends = edges.map(|edge| (&self.nodes[&edge.source()], &self.nodes[&edge.target()]));
            let leaving = ends.filter(|(from, to)| from.anchor.block != to.anchor.block);
            let slack = leaving.map(|(from, to)| to.row - from.row - 2).min().unwrap_or(0);
            for &id in chain.nodes() {
                self.nodes.entry(id).and_modify(|node| node.row += slack);
            }
        }
    }

    fn track(&self, link: Link) -> Track {
        let (from, to) = (&self.nodes[&link.from], &self.nodes[&link.to]);
        let lines: Vec<_> = link.label.splitn(2, ", ").flat_map(wrap).collect();
        let width = (widest(&lines, SMALL_SIZE) + 8.0).ceil();
        let label = Rect { width, height: height_of(lines.len()), ..Rect::default() };
        let rows = match link.kind {
            LinkKind::Feedback => (to.row.min(from.row), to.row.max(from.row)),
            _ => (from.row + 1, to.row - 1),
        };
        Track { link, lines, label, straight: Rect::default(), rows, anchor: to.anchor }
    }

    fn is_chained(&self, link: &Link) -> bool {
        self.nodes[&link.from].anchor.block == self.nodes[&link.to].anchor.block
    }

    /// For each node inside a chain, the width of the label above it.
    fn label_widths(&self) -> HashMap<NodeId, f64> {
        let chained = self.tracks.iter().filter(|track| self.is_chained(&track.link));
        chained.map(|track| (track.link.to, track.label.width)).collect()
    }

    /// Lays a chain out as a tree, with a column for each leaf.
    fn spread(&mut self, graph: &StreamGraph, chain: &Chain, label_widths: &HashMap<NodeId, f64>) -> Block {
        let ids = chain.nodes();
        let need = |id| self.nodes[id].rect.width.max(label_widths.get(id).copied().unwrap_or(0.0));
        let width = ids.iter().map(need).fold(0.0, f64::max);
        let rows = self.nodes[&ids[0]].row..=ids.iter().map(|id| self.nodes[id].row).max().unwrap_or(0);
        // Counted from the right, as children come before their parent in this order.
        let (mut columns, mut leaves) = (HashMap::<NodeId, f64>::new(), 0.0);
        for &id in ids.iter().rev() {
            let children: Vec<_> = graph.out_edges(id).filter_map(|edge| columns.get(&edge.target())).collect();
            let column = children.first().zip(children.last()).map(|(first, last)| first.midpoint(**last));
            columns.insert(id, column.unwrap_or(leaves));
            leaves += if column.is_none() { 1.0 } else { 0.0 };
        }
        let pitch = width + COLUMN_GAP;
        for (id, column) in columns {
            self.nodes.entry(id).and_modify(|node| {
                (node.rect.width, node.anchor.offset) = (width, ((leaves - 1.0) / 2.0 - column) * pitch);
            });
        }
        Block { rows, width: leaves * pitch - COLUMN_GAP + 2.0 * CHAIN_PADDING }
    }

    /// Adds a block for each link between chains, tied to the link's two ends.
    fn tie_tracks(&mut self, blocks: &mut Vec<Block>) -> Vec<Tie> {
        let mut ties = Vec::new();
        for track in &mut self.tracks {
            let (from, to) = (self.nodes[&track.link.from].anchor, self.nodes[&track.link.to].anchor);
            track.anchor = to;
            if from.block != to.block {
                track.anchor = Anchor { block: blocks.len(), offset: 0.0 };
                blocks.push(Block { rows: track.rows.0..=track.rows.1, width: track.label.width });
                ties.push((from, track.anchor));
                ties.push(if track.link.kind == LinkKind::Feedback { (to, track.anchor) } else { (track.anchor, to) });
            }
        }
        ties
    }

    fn place_sideways(&mut self, middles: &[f64]) {
        let x = |anchor: Anchor| middles[anchor.block] + anchor.offset;
        for node in self.nodes.values_mut() {
            node.rect.middle = x(node.anchor);
        }
        for track in &mut self.tracks {
            (track.label.middle, track.straight.middle) = (x(track.anchor), x(track.anchor));
        }
    }

    fn place_rows(&mut self) {
        let count = self.nodes.values().map(|node| node.row + 2).max().unwrap_or(0);
        // Each row's height, and the gap under it.
        let mut rows = vec![(0.0_f64, STRAIGHT_GAP); count];
        for node in self.nodes.values() {
            rows[node.row].0 = rows[node.row].0.max(node.rect.height);
        }
        for track in &self.tracks {
            rows[track.label_row()].0 = rows[track.label_row()].0.max(track.label.height);
            let (from, to) = (&self.nodes[&track.link.from], &self.nodes[&track.link.to]);
            for (end, gap_under) in [(from, from.row), (to, to.row - 1)] {
                if !self.is_chained(&track.link) || end.rect.middle != track.label.middle {
                    let bends = (end.rect.middle - track.label.middle).abs() > end.rect.width / 4.0;
                    let gap = if bends { BENDING_GAP } else { STRAIGHT_GAP + CHAIN_PADDING };
                    rows[gap_under].1 = rows[gap_under].1.max(gap);
                }
            }
        }
        let mut tops = Vec::new();
        for (height, gap) in &rows {
            tops.push(self.height);
            self.height += height + gap;
        }
        // Nodes fill their row, so that links leave and reach them between rows.
        for node in self.nodes.values_mut() {
            (node.rect.top, node.rect.height) = (tops[node.row], rows[node.row].0);
        }
        for track in &mut self.tracks {
            let (first, last) = track.rows;
            track.label.top = tops[track.label_row()] + (rows[track.label_row()].0 - track.label.height) / 2.0;
            (track.straight.top, track.straight.height) = (tops[first], tops[last] + rows[last].0 - tops[first]);
        }
    }
}

impl Track {
    fn label_row(&self) -> usize {
        self.rows.0.midpoint(self.rows.1)
    }
}
