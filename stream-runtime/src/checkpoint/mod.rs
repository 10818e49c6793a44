//! Checkpoints: what they hold, whose it is, and how it lies in storage.
//!
//! A checkpoint is a `manifest`, which says for each table which `extent`s of which segments hold its base and its
//! changes. Each process writes segments through a `packer`, and keeps its tables' `lineages` short by a `merge`. The
//! first process publishes the manifest in the `store`. Restoring and merging both `resolve` a lineage into rows.
//!
#![doc = include_str!("format.md")]

mod claim;
mod contents;
mod draft;
mod extent;
mod fault;
mod field_paths;
mod import;
mod inspect;
mod lineage;
mod lineages;
mod listing;
mod manifest;
mod merge;
mod names;
mod open;
mod owners;
mod packer;
mod paths;
mod prune;
mod resolve;
mod sample;
pub(crate) mod savepoint;
mod seen;
mod segments;
mod store;
mod tables;
#[cfg(test)]
mod tests;
mod time_key;
mod way_out;

pub(crate) use contents::{About, Part, RunStatus, State, States};
pub(crate) use draft::{Contribution, Draft};
pub(crate) use field_paths::FieldPaths;
pub use inspect::inspect_checkpoint;
pub(crate) use lineages::{Lineages, Written};
pub(crate) use listing::Listing;
pub(crate) use merge::Merged;
pub(crate) use names::{Target, manifest_of, typical_files};
pub(crate) use open::{Checkpoint, keep_in_memory};
pub(crate) use owners::{LOOP_STATE, Owners, SOURCE_STATE, WATERMARKS_STATE, has_state, state_kinds};
pub(crate) use paths::absolute;
pub(crate) use sample::Sample;
pub(crate) use segments::Segments;
pub(crate) use store::CheckpointStore;
pub(crate) use tables::StoredTables;
pub(crate) use time_key::TimeKey;
