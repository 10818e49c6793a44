//! The typed API of stream-dsl, and the way from its transformations to a [`StreamGraph`] and a [`JobGraph`].
//!
//! This crate knows nothing of how a job runs. It is a part of `stream-dsl`, which re-exports what users need; the
//! rest may change in any release.

pub mod api;
mod error;
mod generate;
mod graph;
mod node_id;
mod options;
mod plan;
mod problem;
mod settings;
mod transformation;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod work;

pub use error::{GraphError, GraphErrorKind, Stage};
pub use generate::generate;
pub use graph::{Chain, JobGraph, NodeKind, Partitioning, StreamEdge, StreamGraph, StreamNode};
pub use node_id::NodeId;
pub use plan::{PlanFormat, UnknownPlanFormat, diagram};
pub use settings::{
    CheckpointSettings, JobSettings, Mode, Resources, RestartPolicy, SlotSharingGroup, check_checkpoint_place,
};
