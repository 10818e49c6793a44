//! A graph written out for people and their tools.

mod dot;
mod json;
mod labels;
mod mermaid;
mod svg;
mod text;

use std::fmt;
use std::str::FromStr;

pub use self::svg::diagram;
use crate::StreamGraph;

/// A way to write a graph out. It parses from, and prints as, its name in `--plan`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlanFormat {
    /// The chains, nodes and edges as a list, for a terminal.
    Text,
    /// What Flink's `getExecutionPlan()` gives. It has no chains, side outputs or feedback.
    Json,
    /// Input for Graphviz.
    Dot,
    /// A Mermaid flowchart, for Markdown pages.
    Mermaid,
    /// A finished picture.
    Svg,
}

impl fmt::Display for PlanFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for PlanFormat {
    type Err = UnknownPlanFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut formats = [Self::Text, Self::Json, Self::Dot, Self::Mermaid, Self::Svg].into_iter();
        formats.find(|format| format.to_string() == name).ok_or_else(|| UnknownPlanFormat(name.to_owned()))
    }
}

/// A name that no [`PlanFormat`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no plan format; give text, json, dot, mermaid or svg")]
pub struct UnknownPlanFormat(String);

impl StreamGraph {
    /// Writes the graph out. The result ends with a newline.
    ///
    /// Names are always text, never markup. Outside JSON, a control character is spelt out, as in `\n`. DOT and SVG cut
    /// a name short after four lines, and in SVG the whole name is the tooltip.
    pub fn plan(&self, format: PlanFormat) -> String {
        let write = match format {
            PlanFormat::Text => text::write,
            PlanFormat::Json => json::write,
            PlanFormat::Dot => dot::write,
            PlanFormat::Mermaid => mermaid::write,
            PlanFormat::Svg => svg::write,
        };
        fmt::from_fn(|out| write(self, out)).to_string()
    }
}
