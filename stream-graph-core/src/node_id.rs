//! How nodes, edges and loops refer to a node.

/// The number of the transformation that made a node. The two nodes of a loop count down from -1.
pub type NodeId = i32;
