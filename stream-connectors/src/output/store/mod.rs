//! Where output waits until a checkpoint covers it, and how it then gets its name. It knows no format.
//!
//! A *draft* is hidden and only grows, so a length is all that a checkpoint needs to know of it. *Sealing* turns its
//! bytes into those of the finished file, where the two differ.

mod contract;
mod folder;
mod objects;

use std::path::Path;

use stream_operators::BoxError;

pub(super) use self::contract::{Draft, Entry, Seal, Stage, Store, draft_path, is_partition};
use super::Writing;
use crate::storage::{is_url, objects_at};

pub(super) fn store_of(path: &Path) -> Result<Box<dyn Store>, BoxError> {
    Ok(if is_url(path) {
        Box::new(objects::InObjects(objects_at(path).writing(path)?))
    } else {
        Box::new(folder::InFolder)
    })
}
