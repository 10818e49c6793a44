//! The plan as a picture. It has no style sheet and brings its own background, so it looks the same on any page.

mod arrange;
mod diagram;
mod layout;
mod routes;

use std::fmt::{Formatter, Result};

pub use self::diagram::diagram;
use self::layout::{LINE_HEIGHT, NAME_SIZE, NodeBox, PlanLayout, Rect, SMALL_SIZE, Track};
use self::routes::{ARROW_LENGTH, routes};
use super::labels::{CHAIN, Colours, FONT, INK, LinkKind, MUTED_INK, colours, summary, visible, width, wrap};
use crate::{StreamGraph, StreamNode};

const MARGIN: f64 = 20.0;
const TITLE_SIZE: f64 = 15.0;
const PAGE: Colours = Colours { fill: "#ffffff", border: CHAIN.border };

pub(super) fn write(graph: &StreamGraph, out: &mut Formatter<'_>) -> Result {
    let chained = graph.job_graph();
    let (layout, name) = (PlanLayout::new(&chained, None), visible(&graph.settings().name));
    let (title, caption) = (wrap(&name), format!("{}; each grey box is a chain", summary(&chained)));
    let title_width = title.iter().map(|line| width(line) * TITLE_SIZE).fold(0.0, f64::max);
    let header = MARGIN + (title.len() + 1) as f64 * LINE_HEIGHT + 8.0;
    let width = (layout.width.max(title_width).max(width(&caption) * SMALL_SIZE) + 2.0 * MARGIN).ceil();
    let height = (header + layout.height).ceil();

    write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
    writeln!(out, r#"viewBox="0 0 {width} {height}" font-family="{FONT}" text-anchor="middle" role="img">"#)?;
    writeln!(out, "<title>{}</title>", escape(&name))?;
    arrowheads(out)?;
    rect(out, Rect { middle: width / 2.0, top: 0.5, width: width - 1.0, height: height - 1.0 }, 10.0, PAGE)?;
    text(out, &title, (width / 2.0, MARGIN - 4.0), TITLE_SIZE, INK)?;
    text(out, &[caption], (width / 2.0, header - LINE_HEIGHT - 8.0), SMALL_SIZE, MUTED_INK)?;
    writeln!(out, r#"<g transform="translate({} {header})">"#, ((width - layout.width) / 2.0).round())?;
    for &chain in &layout.chains {
        rect(out, chain, 12.0, CHAIN)?;
    }
    for (track, (route, _)) in layout.tracks.iter().zip(routes(&layout)) {
        line(out, track.link.kind, &route)?;
    }
    for track in &layout.tracks {
        label(out, track)?;
    }
    for (&id, place) in &layout.nodes {
        node(out, &graph[id], place)?;
    }
    writeln!(out, "</g>\n</svg>")
}

fn arrowheads(out: &mut Formatter<'_>) -> Result {
    for kind in [LinkKind::Main, LinkKind::SideOutput, LinkKind::Feedback] {
        write!(out, r#"<marker id="arrow{kind:?}" markerUnits="userSpaceOnUse" markerWidth="8" markerHeight="8" "#)?;
        writeln!(out, r#"refX="4"><path d="M0 0H8L4 {ARROW_LENGTH}z" fill="{}"/></marker>"#, kind.colour())?;
    }
    Ok(())
}

fn line(out: &mut Formatter<'_>, kind: LinkKind, route: &str) -> Result {
    let dashes = match kind {
        LinkKind::Main => "none",
        LinkKind::SideOutput => "5 3",
        LinkKind::Feedback => "2 3",
    };
    write!(out, r#"<path d="{route}" fill="none" stroke="{}" stroke-width="1.5" "#, kind.colour())?;
    writeln!(out, r#"stroke-dasharray="{dashes}" marker-end="url(#arrow{kind:?})"/>"#)
}

fn label(out: &mut Formatter<'_>, track: &Track) -> Result {
    writeln!(out, "<g><title>{}</title>", escape(&track.link.label))?;
    rect(out, track.label, 5.0, PAGE)?;
    text(out, &track.lines, (track.label.middle, track.label.top), SMALL_SIZE, track.link.kind.colour())?;
    writeln!(out, "</g>")
}

fn node(out: &mut Formatter<'_>, node: &StreamNode, place: &NodeBox) -> Result {
    let Rect { middle, top, height, .. } = place.rect;
    let name_top = top + (height - (place.name.len() + place.details.len()) as f64 * LINE_HEIGHT) / 2.0;
    // The tooltip has all of a name that is cut short.
    writeln!(out, "<g><title>{}</title>", escape(&visible(node.name())))?;
    rect(out, place.rect, 7.0, colours(node))?;
    text(out, &place.name, (middle, name_top), NAME_SIZE, INK)?;
    text(out, &place.details, (middle, name_top + place.name.len() as f64 * LINE_HEIGHT), SMALL_SIZE, MUTED_INK)?;
    writeln!(out, "</g>")
}

fn rect(out: &mut Formatter<'_>, rect: Rect, radius: f64, Colours { fill, border }: Colours) -> Result {
    let Rect { middle, top, width, height } = rect;
    write!(out, r#"<rect x="{:.1}" y="{top:.1}" width="{width}" height="{height}" "#, middle - width / 2.0)?;
    writeln!(out, r#"rx="{radius}" fill="{fill}" stroke="{border}"/>"#)
}

fn text(out: &mut Formatter<'_>, lines: &[String], (middle, top): (f64, f64), size: f64, colour: &str) -> Result {
    for (index, line) in lines.iter().enumerate() {
        let baseline = top + (index as f64 + 0.5) * LINE_HEIGHT + size * 0.35;
        write!(out, r#"<text x="{middle:.1}" y="{baseline:.1}" font-size="{size}" fill="{colour}">"#)?;
        writeln!(out, "{}</text>", escape(line))?;
    }
    Ok(())
}

/// Users' text goes only between tags, never into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
