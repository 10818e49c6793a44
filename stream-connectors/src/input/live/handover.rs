//! The files that the look at a job's start has opened, on their way to the lookout of the running job.
//!
//! Readers may give a log's lines before that lookout has had its first look. A log that is moved out of sight just then
//! could not be opened again, and its last lines would be lost.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use super::log::Logs;
use crate::input::file_id::FileId;
use crate::lock;

#[derive(Clone, Debug, Default)]
pub struct Handover(Arc<Mutex<HashMap<FileId, File>>>);

impl Handover {
    pub(super) fn take_from(&self, logs: &mut Logs) {
        let files = logs.values_mut().flat_map(|log| &mut log.files);
        *lock(&self.0) = files.filter_map(|file| Some((file.seen.id, file.held.take()?))).collect();
    }

    pub(super) fn give_to(&self, logs: &mut Logs) {
        let mut open = lock(&self.0);
        for file in logs.values_mut().flat_map(|log| &mut log.files) {
            file.held = open.remove(&file.seen.id);
        }
    }
}
