//! Takes a folder of parts over, and brings it to just what a checkpoint promised.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use stream_operators::{BoxError, Promise, ResumedFrom};

use super::PartFiles;
use super::progress::{FoundPart, Part, Progress, extent_of, kept_open};
use crate::output::ledger::{InUse, LEDGER_FILE, Ledger};
use crate::output::promised::{absolute, check_format, is_promised, promised_elsewhere, read_promises};
use crate::output::store::{Entry, Seal, Stage, Store, draft_path, is_partition, store_of};
use crate::output::{cannot_write, folder_of, mismatch};
use crate::storage::side_by_side;
use crate::{lock, new_owner};

const START_OVER: &str = "start over with another folder and a new checkpoint folder";

/// A destination with its store.
pub(in crate::output) struct Folder {
    pub(super) to: PartFiles,
    pub(super) store: Box<dyn Store>,
}

impl PartFiles {
    pub(in crate::output) fn reach(&self) -> Result<Folder, BoxError> {
        Ok(Folder { to: self.clone(), store: store_of(&self.folder)? })
    }

    pub(in crate::output) fn files(&self) -> Vec<PathBuf> {
        // `begin` reports what cannot be listed.
        let found = self.reach().and_then(|folder| folder.found()).unwrap_or_default();
        found.into_iter().map(|part| part.entry.path).chain([self.folder.clone()]).collect()
    }
}

/// Each part that was kept open, with what the folder has of it. A draft counts before what was made of it.
fn open_parts<'a>(promises: &'a [Progress], found: &'a [FoundPart]) -> Vec<(&'a Part, Option<&'a Entry>)> {
    let (drafts, others): (Vec<_>, Vec<_>) = found.iter().map(|it| &it.entry).partition(|it| it.stage == Stage::Draft);
    let by_name: HashMap<_, _> = others.into_iter().chain(drafts).map(|entry| (&*entry.name, entry)).collect();
    kept_open(promises).map(|part| (part, by_name.get(part.file_name()).copied())).collect()
}

impl Folder {
    fn found(&self) -> Result<Vec<FoundPart>, BoxError> {
        let (folder, contents) = (&self.to.folder, self.store.contents(&self.to.folder)?);
        let ledgers = contents.iter().filter(|entry| entry.name == LEDGER_FILE).map(|entry| folder_of(&entry.path));
        let of_others: BTreeSet<_> = ledgers.filter(|other| other != folder).map(Path::to_owned).collect();
        if let Some(other) = of_others.first().filter(|_| !self.to.partitions.is_empty()) {
            let problem = format!("`{}` is another job's output, and would be taken for a partition", other.display());
            return Err(cannot_write(folder, format!("{problem}; give each job a folder beside the other's")));
        }
        // Without partitions, a part that lies further down was moved there by its reader.
        let has_partitions = !self.to.partitions.is_empty() || self.ledger()?.has_partitions;
        let is_own = |entry: &Entry| {
            let above = folder_of(&entry.path);
            above == folder || has_partitions && !above.ancestors().any(|above| of_others.contains(above))
        };
        Ok(contents.into_iter().filter(is_own).filter_map(FoundPart::of).collect())
    }

    fn refuse_partition_of_another(&self) -> Result<(), BoxError> {
        let folder = absolute(&self.to.folder)?;
        for above in folder.ancestors().take_while(|it| is_partition(it)).map(folder_of) {
            if Ledger::read(&*self.store, above).is_ok_and(|ledger| ledger.has_partitions) {
                let problem = format!("it is a partition of `{}`, which is another job's output", above.display());
                return Err(cannot_write(
                    &self.to.folder,
                    format!("{problem}; give each job a folder beside the other's"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn ledger(&self) -> Result<Ledger, BoxError> {
        Ledger::read(&*self.store, &self.to.folder)
    }

    pub(super) fn draft_of(&self, part: &Part) -> PathBuf {
        draft_path(&self.to.folder, part.file_name())
    }

    /// Whether a published part has the bytes of its draft, and can be cut back as that can.
    fn is_plain(&self) -> bool {
        self.store.can_cut() && self.to.finish.seal().is_none()
    }

    pub fn begin(&self) -> Result<Promise, BoxError> {
        self.refuse_partition_of_another()?;
        self.check_free(&self.found()?)?;
        let mut progress = Progress::default();
        (progress.folder, progress.owner) = (absolute(&self.to.folder)?.into(), new_owner());
        Promise::new(&progress)
    }

    fn check_free(&self, found: &[FoundPart]) -> Result<(), BoxError> {
        InUse::refuse(&self.to.folder)?;
        if found.is_empty() || self.to.overwrite {
            return Ok(());
        }
        let advice = "remove them, name another folder, or write `part_files(folder).overwrite()`";
        Err(cannot_write(&self.to.folder, format!("it already holds parts, finished or hidden; {advice}")))
    }

    /// Refuses promises of parts in another folder or format.
    fn read(&self, promises: &[Promise]) -> Result<Vec<Progress>, BoxError> {
        let folder = &self.to.folder;
        let promises = Vec::from_iter(read_promises(folder, promises)?.into_iter().map(Progress::upgraded));
        let has_open_parts = kept_open(&promises).next().is_some();
        for progress in promises.iter().filter(|progress| progress.attempt > 0) {
            if !is_promised(folder, &progress.folder, progress.owner) {
                return Err(promised_elsewhere(folder, &progress.folder));
            }
            check_format(folder, &progress.extension, &self.to.finish.extension(), has_open_parts)?;
        }
        Ok(promises)
    }

    /// The folder's ledger if it is the job's own, or `None` if the job has yet to take the folder, and may.
    fn own_ledger(&self, promises: &[Progress], found: &[FoundPart]) -> Result<Option<Ledger>, BoxError> {
        let (folder, extent, ledger) = (&self.to.folder, extent_of(promises), self.ledger()?);
        let is_own = |it: &Progress| it.owner == ledger.owner && is_promised(folder, &it.folder, it.owner);
        let is_own = ledger.attempt > 0 && !promises.is_empty() && promises.iter().all(is_own);
        if !is_own && extent.attempt == 0 {
            return self.check_free(found).map(|()| None);
        }
        let shortened = |(part, entry): (&Part, Option<&'_ Entry>)| {
            let is_short =
                |entry: &&Entry| (entry.stage == Stage::Draft || self.is_plain()) && entry.length < part.length;
            entry.filter(is_short).map(|entry| entry.path.clone())
        };
        let problem = if extent.attempt > ledger.attempt {
            "it was removed or emptied after the checkpoint; put it back".to_owned()
        } else if !is_own {
            "another job has taken it over since the checkpoint; put this job's folder back".to_owned()
        } else if !ledger.still_has(extent) {
            "an older checkpoint was restored, which removed parts that this one counts on; go on from a checkpoint of \
             that restored run"
                .to_owned()
        } else if let Some(part) = found.iter().find(|part| part.attempt > ledger.attempt) {
            format!("this job did not write `{}`; move it away", part.entry.path.display())
        } else if let Some(part) = open_parts(promises, found).into_iter().find_map(shortened) {
            format!("`{}` is shorter than the checkpoint knew it; put it back", part.display())
        } else {
            return Ok(Some(ledger));
        };
        Err(mismatch(folder, format!("{problem}, or {START_OVER}")))
    }

    pub fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        let (folder, promises) = (&self.to.folder, self.read(promises)?);
        if from == ResumedFrom::Finished {
            return if promises.is_empty() { Err(mismatch(folder, "the job had another output")) } else { Ok(()) };
        }
        let (found, extent) = (self.found()?, extent_of(&promises));
        let Some(ledger) = self.own_ledger(&promises, &found)? else { return Ok(()) };
        let open = open_parts(&promises, &found);
        // Only a restore, or a later checkpoint, could have published a part that was open.
        let is_untouched = ledger.attempt == extent.attempt && from != ResumedFrom::Named;
        if let Some((part, _)) = open.iter().find(|(_, entry)| is_untouched && entry.is_none()) {
            let part = self.draft_of(part);
            return Err(mismatch(folder, format!("`{}` is gone; put it back, or {START_OVER}", part.display())));
        }
        let is_final = |entry: Option<&Entry>| entry.is_none_or(|entry| entry.stage != Stage::Draft);
        if let Some((part, _)) = open.iter().find(|it| is_final(it.1) && !self.is_plain() && !ledger.was_cut_to(extent))
        {
            let problem = format!(
                "`{}` was open at this checkpoint, has been published since, and cannot be cut back",
                part.name
            );
            return Err(mismatch(folder, format!("{problem}; go on from the latest checkpoint, or {START_OVER}")));
        }
        if from == ResumedFrom::Named {
            return InUse::refuse(folder);
        }
        // A part is published only after its checkpoint, so the latest covers all that this job has published.
        let later = found.iter().filter(|part| part.comes_after(&promises, &ledger)).map(|part| &part.entry);
        let grown =
            open.iter().filter_map(|(part, entry)| entry.filter(|it| self.is_plain() && it.length > part.length));
        let Some(part) = later.chain(grown).find(|entry| entry.stage == Stage::Published) else { return Ok(()) };
        let advice = "go on with that run, or name this checkpoint with `--restore` to remove the later parts";
        let part = part.path.display();
        Err(mismatch(folder, format!("another run has published `{part}` since the checkpoint; {advice}")))
    }

    pub fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        let (folder, promises, found) = (&self.to.folder, self.read(promises)?, self.found()?);
        let mut ledger = match self.own_ledger(&promises, &found)? {
            Some(ledger) => ledger,
            None => self.take_over(promises.first().map_or_else(new_owner, |progress| progress.owner), &found)?,
        };
        // Before any part is removed, so that after a crash no checkpoint that needs such a part is accepted.
        ledger.begin_attempt(extent_of(&promises));
        ledger.has_partitions |= !self.to.partitions.is_empty();
        ledger.write(&*self.store, folder)?;
        self.store.claim(folder, ledger.attempt)?;
        *lock(&self.to.begun) = Some(ledger.attempt);
        self.remove(&found, |part| part.comes_after(&promises, &ledger))?;
        if promises.iter().any(|progress| progress.has_output() || !progress.open.is_empty()) {
            self.remove(&found, |part| ledger.replaces && part.attempt < ledger.first_attempt)?;
        }
        // A part that is not hidden any more was published before, and its reader may have taken it away.
        self.publish(promises.iter().flat_map(|progress| &progress.closed).chain(kept_open(&promises)).collect())?;
        for part in kept_open(&promises).filter(|_| self.is_plain()) {
            self.store.cut(&folder.join(&part.name), part.length)?;
        }
        Ok(())
    }

    fn take_over(&self, owner: u64, found: &[FoundPart]) -> Result<Ledger, BoxError> {
        self.store.make_folder(&self.to.folder)?;
        let latest_found = found.iter().map(|part| part.attempt).max();
        let replaces = self.to.overwrite && latest_found.is_some();
        Ok(self.ledger()?.for_new_owner(owner, latest_found.unwrap_or(0), replaces))
    }

    fn remove(&self, found: &[FoundPart], must_go: impl Fn(&FoundPart) -> bool) -> Result<(), BoxError> {
        self.store.remove(&Vec::from_iter(found.iter().filter(|part| must_go(part)).map(|part| &part.entry)))
    }

    pub(super) fn remove_replaced(&self, ledger: &Ledger) -> Result<(), BoxError> {
        if ledger.replaces { self.remove(&self.found()?, |part| part.attempt < ledger.first_attempt) } else { Ok(()) }
    }

    /// Returns the parts that had no draft.
    pub(super) fn publish<'a>(&self, parts: Vec<&'a Part>) -> Result<Vec<&'a Part>, BoxError> {
        let seal = self.to.finish.seal();
        let publish = |part: &'a Part| {
            let (draft, to) = ([(self.draft_of(part), part.length)], self.to.folder.join(&part.name));
            Ok::<_, BoxError>((self.store.publish(&draft, &to, seal.as_ref().map(|it| it as Seal<'_>))?, part, to))
        };
        let outcomes = side_by_side(parts, publish)?;
        let published = outcomes.iter().filter(|(is_new, ..)| *is_new);
        let folders: BTreeSet<_> = published.flat_map(|(.., to)| [folder_of(to), &self.to.folder]).collect();
        side_by_side(Vec::from_iter(folders), |folder| self.store.sync_folder(folder))?;
        Ok(outcomes.iter().filter(|(is_new, ..)| !is_new).map(|(_, part, _)| *part).collect())
    }
}
