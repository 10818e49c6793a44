//! Deletes what no kept checkpoint needs.
//!
//! It touches nothing with a number above that of its own attempt's newest checkpoint. So it spares writes that are
//! under way, and all that a newer attempt has made.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::Merges;
use super::import;
use super::listing::Listing;
use super::manifest::read_needs;
use super::names::{CHECKPOINT, CLAIM, PENDING, SEGMENTS, checkpoint_of_segment};
use super::paths::at;
use crate::environment::Storage;

pub(super) struct Pruner {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// The numbers that older attempts had begun and not published when this one took over.
    void: Range<u64>,
    /// The segments of each checkpoint, which saves reading its manifest again.
    needs: BTreeMap<u64, BTreeSet<String>>,
}

impl Pruner {
    pub(super) fn new(storage: Arc<dyn Storage>, dir: &Path) -> Self {
        Self { storage, dir: dir.to_owned(), void: 0..0, needs: BTreeMap::new() }
    }

    pub(super) fn begin_attempt(&mut self, void: Range<u64>) {
        self.void = void;
        self.needs.clear();
    }

    pub(super) fn note_needs(&mut self, number: u64, segments: BTreeSet<String>) {
        self.needs.insert(number, segments);
    }

    pub(super) fn prune(&mut self, listing: &Listing, newest: u64, keep: usize, merges: &Merges) -> Result<(), String> {
        let valid = listing.published.iter().rev().filter(|&&number| number <= newest && !self.void.contains(&number));
        let kept: Vec<_> = valid.take(keep).copied().collect();
        // First, so that a crash cannot leave a checkpoint without its segments.
        self.delete_checkpoints(listing, newest, &kept)?;
        self.needs.retain(|number, _| kept.contains(number));
        // One whose manifest cannot be read now may need any segment up to its own.
        let mut least_doomed = 0;
        for &number in &kept {
            if !self.needs.contains_key(&number) {
                match read_needs(&*self.storage, &self.dir.join(CHECKPOINT.name(number))) {
                    Ok(needs) => self.note_needs(number, needs),
                    Err(_) => least_doomed = least_doomed.max(number + 1),
                }
            }
        }
        let folder = self.dir.join(SEGMENTS);
        let mut doomed = at(&folder, self.storage.list(&folder))?;
        doomed.retain(|name| {
            checkpoint_of_segment(name).is_some_and(|number| (least_doomed..=newest).contains(&number))
                && !merges.need(name)
                && !self.needs.values().any(|needs| needs.contains(name))
        });
        self.delete(&folder, &doomed)
    }

    fn delete_checkpoints(&self, listing: &Listing, newest: u64, kept: &[u64]) -> Result<(), String> {
        let mut names = Vec::new();
        for number in CHECKPOINT.numbers_in(&listing.names).into_iter().filter(|it| *it <= newest && !kept.contains(it))
        {
            let path = self.dir.join(CHECKPOINT.name(number));
            let files = at(&path, self.storage.list(&path))?;
            if files.iter().any(|name| name == import::FIRST_FILE) {
                names.extend(import::LEFTOVERS.map(str::to_owned));
            }
            self.delete(&path, &files)?;
            names.push(CHECKPOINT.name(number));
        }
        names.extend(listing.pending.iter().filter(|&&number| number <= newest).map(|&number| PENDING.name(number)));
        names.extend(CLAIM.numbers_in(&listing.names).into_iter().rev().skip(1).map(|number| CLAIM.name(number)));
        self.delete(&self.dir, &names)
    }

    fn delete(&self, folder: &Path, names: &[String]) -> Result<(), String> {
        if names.is_empty() { Ok(()) } else { at(folder, self.storage.delete(folder, names)) }
    }
}
