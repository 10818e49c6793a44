//! The StreamGraph: a node for each stage that does work, and an edge for each way that records take.

mod chains;
mod edge;
mod node;
mod stream_graph;

pub use chains::{Chain, JobGraph};
pub use edge::{Partitioning, StreamEdge};
pub(crate) use node::DEFAULT_GROUP;
pub use node::{NodeKind, StreamNode};
pub use stream_graph::StreamGraph;
