//! Checkpoints: what they hold, whose it is, and how it lies in storage.

mod contents;
mod field_paths;
mod files;
mod owners;
mod store;

pub(crate) use contents::{About, Checkpoint, Part, Progress, States};
pub(crate) use field_paths::FieldPaths;
pub(crate) use files::{StateFile, read, write_state};
pub(crate) use owners::{LOOP_STATE, Owners, SOURCE_STATE, WATERMARKS_STATE};
pub(crate) use store::{Pending, Store};
