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
use super::paths::{at, is_url};
use crate::environment::Storage;

/// What was in the folder while the claim held.
pub(super) struct Found {
    pub(super) listing: Listing,
    pub(super) segments: Vec<String>,
}

pub(super) struct Pruner {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// The numbers that older attempts had begun and not published when this one took over.
    void: Range<u64>,
    /// The segments of each checkpoint, which saves reading its manifest again.
    needs: BTreeMap<u64, BTreeSet<String>>,
    /// The same for those whose manifest was put, and may or may not be there for good.
    in_doubt: BTreeMap<u64, BTreeSet<String>>,
}

impl Pruner {
    pub(super) fn new(storage: Arc<dyn Storage>, dir: &Path) -> Self {
        Self { storage, dir: dir.to_owned(), void: 0..0, needs: BTreeMap::new(), in_doubt: BTreeMap::new() }
    }

    pub(super) fn begin_attempt(&mut self, void: Range<u64>) {
        self.void = void;
        self.needs.clear();
        self.in_doubt.clear();
    }

    /// Comes before the manifest is put.
    pub(super) fn doubt(&mut self, number: u64, segments: BTreeSet<String>) {
        self.in_doubt.insert(number, segments);
    }

    /// The checkpoint is published, so no earlier one that turns up can be the latest.
    pub(super) fn confirm(&mut self, number: u64) {
        self.needs.extend(self.in_doubt.remove_entry(&number));
        self.in_doubt.clear();
    }

    /// Keeps every checkpoint that is published, or may yet be.
    pub(super) fn sweep(&mut self, found: Found, newest: u64) -> Result<(), String> {
        // Only a request to a server can take effect after it has failed.
        if !is_url(&self.dir) {
            self.in_doubt.retain(|number, _| found.listing.published.contains(number));
        }
        self.prune(found, newest, usize::MAX, &Merges::default())
    }

    pub(super) fn prune(&mut self, found: Found, newest: u64, keep: usize, merges: &Merges) -> Result<(), String> {
        let Found { listing, segments: mut doomed } = found;
        let valid = listing.published.iter().rev().filter(|&&number| number <= newest && !self.void.contains(&number));
        let kept: Vec<_> = valid.take(keep).copied().collect();
        // First, so that a crash cannot leave a checkpoint without its segments.
        self.delete_checkpoints(&listing, newest, &kept)?;
        self.needs.retain(|number, _| kept.contains(number));
        // One whose manifest cannot be read now may need any segment up to its own.
        let mut least_doomed = 0;
        for &number in &kept {
            if !self.needs.contains_key(&number) {
                match read_needs(&*self.storage, &self.dir.join(CHECKPOINT.name(number))) {
                    Ok(needs) => _ = self.needs.insert(number, needs),
                    Err(_) => least_doomed = least_doomed.max(number + 1),
                }
            }
        }
        doomed.retain(|name| {
            checkpoint_of_segment(name).is_some_and(|number| (least_doomed..=newest).contains(&number))
                && !merges.need(name)
                && !self.needs.values().chain(self.in_doubt.values()).any(|needs| needs.contains(name))
        });
        self.delete(&self.dir.join(SEGMENTS), &doomed)
    }

    fn delete_checkpoints(&self, listing: &Listing, newest: u64, kept: &[u64]) -> Result<(), String> {
        let mut names = Vec::new();
        let is_settled = |number: &u64| *number <= newest && !self.in_doubt.contains_key(number);
        for number in
            CHECKPOINT.numbers_in(&listing.names).into_iter().filter(|it| is_settled(it) && !kept.contains(it))
        {
            let path = self.dir.join(CHECKPOINT.name(number));
            let files = at(&path, self.storage.list(&path))?;
            if files.iter().any(|name| name == import::FIRST_FILE) {
                names.extend(import::LEFTOVERS.map(str::to_owned));
            }
            self.delete(&path, &files)?;
            names.push(CHECKPOINT.name(number));
        }
        names.extend(listing.pending.iter().filter(|number| is_settled(number)).map(|&number| PENDING.name(number)));
        names.extend(CLAIM.numbers_in(&listing.names).into_iter().rev().skip(1).map(|number| CLAIM.name(number)));
        self.delete(&self.dir, &names)
    }

    fn delete(&self, folder: &Path, names: &[String]) -> Result<(), String> {
        if names.is_empty() { Ok(()) } else { at(folder, self.storage.delete(folder, names)) }
    }
}
