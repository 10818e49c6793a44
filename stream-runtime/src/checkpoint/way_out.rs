//! What a user is told when a checkpoint cannot be read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::fault::{Cause, Fault};
use super::manifest::read_needs;
use super::names::{CHECKPOINT, MANIFEST, SEGMENTS};
use super::paths::{above, absolute, is_same};
use super::segments::Segments;
use crate::JobError;
use crate::environment::Storage;

impl Segments {
    /// The job's error, if a read has failed through no fault of the state's types.
    pub(crate) fn failure(&self) -> Option<JobError> {
        self.fault.get().map(|fault| explain(&*self.environment().storage, &self.checkpoint, fault))
    }
}

pub(super) fn explain(storage: &dyn Storage, checkpoint: &Path, fault: &Fault) -> JobError {
    let problem = with_way_out(storage, checkpoint, fault);
    if fault.cause == Cause::Passing {
        return JobError::checkpoint(format!("cannot restore from {}: {problem}", checkpoint.display()));
    }
    JobError::Restore { path: checkpoint.to_owned(), problem }
}

pub(super) fn with_way_out(storage: &dyn Storage, checkpoint: &Path, fault: &Fault) -> String {
    if fault.cause == Cause::Passing {
        return fault.to_string();
    }
    format!("{fault}; {}", way_out(storage, checkpoint, fault))
}

fn way_out(storage: &dyn Storage, checkpoint: &Path, fault: &Fault) -> String {
    let inside = CHECKPOINT.numbers_in(&storage.list(checkpoint).unwrap_or_default());
    if let Some(latest) = inside.last().filter(|_| fault.file.ends_with(MANIFEST)) {
        let latest = checkpoint.join(CHECKPOINT.name(*latest));
        return format!("that is a folder of checkpoints, so name one of them, as in `--restore {}`", latest.display());
    }
    let folder = above(checkpoint);
    let is_beside = fault.file.parent().is_some_and(|found| is_same(found, &folder.join(SEGMENTS)));
    let present = BTreeSet::from_iter(storage.list(&folder.join(SEGMENTS)).unwrap_or_default());
    if fault.cause == Cause::Missing && is_beside && present.is_empty() {
        return format!(
            "a checkpoint needs the folder `{SEGMENTS}` beside it, on every host: copy the whole checkpoint folder, or \
             take a savepoint, which stands alone"
        );
    }
    let number = checkpoint.file_name().and_then(|name| CHECKPOINT.number_in(name.to_str()?));
    let numbers = CHECKPOINT.numbers_in(&storage.list(&folder).unwrap_or_default());
    let Some(number) = number.filter(|number| numbers.contains(number)) else {
        let hosts = if fault.file.ends_with(MANIFEST) { "" } else { ", which every host of a cluster can read" };
        return format!("name the folder of a whole checkpoint or savepoint{hosts}");
    };
    let is_sound = |older: &PathBuf| {
        read_needs(storage, older)
            .is_ok_and(|needs| needs.is_subset(&present) && !needs.iter().any(|name| fault.file.ends_with(name)))
    };
    let mut older = numbers.iter().rev().filter(|&&it| it < number).map(|&it| folder.join(CHECKPOINT.name(it)));
    match older.find(is_sound) {
        Some(older) => format!("to go on from an older one that does not need it, use `--restore {}`", older.display()),
        None => format!(
            "there is no older one for `--restore` that does without it; restore a savepoint, or to start over, delete {}",
            absolute(&folder).display()
        ),
    }
}
