//! Output to a folder of parts. A part is hidden until the checkpoint that promised it is complete.
//!
//! A part's name holds the attempt, the subtask and a number. Each start of the job is a new attempt, so no name is
//! used twice, and a restore can tell from the names alone which parts came after its checkpoint. The folder's
//! [`Ledger`] says whether those are the job's own.

mod progress;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use stream_operators::{BoxError, Millis, Promise, ResumedFrom};

use self::progress::{Closed, Found, HIDDEN_END, KeptOpen, extent_of, kept_open, part_name};
use super::exclusion::WriteLock;
use super::ledger::{InUse, Ledger};
use super::promised::{absolute, check_format, is_promised, promised_elsewhere, read_promises};
use super::{Writing, cannot_write, folder_of, if_there, mismatch, sync_folder};
use crate::{lock, new_owner};

const START_OVER: &str = "start over with another folder and a new checkpoint folder";

/// A folder of output files, which all subtasks write. It is made if need be, and refused if it already holds parts
/// or another job is writing there.
///
/// A part is closed at its size or age, and at every checkpoint unless it is [kept open](PartFiles::keep_open). It gets
/// its name, such as `part-001-000-000000.csv`, once a checkpoint that covers it is complete or the job has ended.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out")) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?, "1\n2\n");
/// # Ok::<(), BoxError>(())
/// ```
pub fn part_files(folder: impl AsRef<Path>) -> PartFiles {
    PartFiles {
        folder: folder.as_ref().to_owned(),
        overwrite: false,
        size: 128 * 1024 * 1024,
        age: None,
        keeps_open: false,
        extension: "",
        begun: Arc::default(),
    }
}

/// The destination that [`part_files`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct PartFiles {
    folder: PathBuf,
    overwrite: bool,
    size: u64,
    age: Option<Millis>,
    keeps_open: bool,
    /// That of the sink's format.
    pub(super) extension: &'static str,
    /// The attempt that this process has begun, so that its writers do not join another job's.
    begun: Arc<Mutex<Option<u64>>>,
}

impl PartFiles {
    /// Closes a part with the record that brings it to this many bytes. The default is 128 MiB.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").roll_at_size(2)) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000001.txt")?, "2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn roll_at_size(self, bytes: u64) -> Self {
        Self { size: bytes, ..self }
    }

    /// Adds no records to a part that is older than this.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").roll_at_age(1h)) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?, "1\n2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn roll_at_age(self, age: impl Into<Millis>) -> Self {
        Self { age: Some(age.into()), ..self }
    }

    /// Keeps a part open across checkpoints, until its size or age or the end of the input. That makes fewer and larger
    /// parts, which are published later. A job that resumes first publishes what its checkpoint has of the open ones.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(sequence(0..100_000)) |> write_text(part_files("out").keep_open()) };
    /// job.parallelism(1).checkpoint_dir("checkpoints").checkpoint_interval(Millis::new(1)).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?.lines().count(), 100_000);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn keep_open(self) -> Self {
        Self { keeps_open: true, ..self }
    }

    /// Removes the parts of an earlier job, and no other files, once this job has output to publish. A job that resumes
    /// still goes on where it was.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").overwrite()) };
    /// job.execute()?;
    /// job.execute()?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(text_files("out")) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, ["1", "2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn overwrite(self) -> Self {
        Self { overwrite: true, ..self }
    }

    fn found(&self) -> Result<Vec<Found>, BoxError> {
        let entries = self.folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = if_there(entries).writing(&self.folder)?.unwrap_or_default();
        Ok(entries.into_iter().filter_map(|entry| Found::at(entry.path())).collect())
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        // `begin` reports what cannot be listed.
        self.found().unwrap_or_default().into_iter().map(|part| part.path).chain([self.folder.clone()]).collect()
    }

    pub(super) fn typical_part(&self) -> PathBuf {
        self.folder.join(part_name(1, 0, 0, self.extension))
    }

    pub(super) fn begin(&self) -> Result<Promise, BoxError> {
        self.check_free()?;
        Promise::new(&Closed { folder: absolute(&self.folder)?.into(), owner: new_owner(), ..Closed::default() })
    }

    fn check_free(&self) -> Result<(), BoxError> {
        InUse::refuse(&self.folder)?;
        if self.found()?.is_empty() || self.overwrite {
            return Ok(());
        }
        let advice = "remove them, name another folder, or write `part_files(folder).overwrite()`";
        Err(cannot_write(&self.folder, format!("it already holds parts, finished or hidden; {advice}")))
    }

    /// Refuses promises of parts in another folder or format.
    fn read(&self, promises: &[Promise]) -> Result<Vec<Closed>, BoxError> {
        let promises = read_promises::<Closed>(&self.folder, promises)?;
        for closed in promises.iter().filter(|closed| closed.attempt > 0) {
            if !is_promised(&self.folder, &closed.folder, closed.owner) {
                return Err(promised_elsewhere(&self.folder, &closed.folder));
            }
            check_format(&self.folder, &closed.extension, self.extension, kept_open(&promises).next().is_some())?;
        }
        Ok(promises)
    }

    /// The folder's ledger if it is the job's own, or `None` if the job has yet to take the folder, and may.
    fn own_ledger(&self, promises: &[Closed]) -> Result<Option<Ledger>, BoxError> {
        let (folder, extent) = (&self.folder, extent_of(promises));
        let ledger = Ledger::read(folder)?;
        let is_own =
            |closed: &Closed| closed.owner == ledger.owner && is_promised(folder, &closed.folder, closed.owner);
        let is_own = ledger.attempt > 0 && !promises.is_empty() && promises.iter().all(is_own);
        if !is_own && extent.attempt == 0 {
            return self.check_free().map(|()| None);
        }
        let problem = if extent.attempt > ledger.attempt {
            "it was removed or emptied after the checkpoint; put it back".to_owned()
        } else if !is_own {
            "another job has taken it over since the checkpoint; put this job's folder back".to_owned()
        } else if !ledger.still_has(extent) {
            "an older checkpoint was restored, which removed parts that this one counts on; go on from a checkpoint of \
             that restored run"
                .to_owned()
        } else if let Some(part) = self.found()?.iter().find(|part| part.attempt > ledger.attempt) {
            format!("this job did not write `{}`; move it away", part.path.display())
        } else if let Some(part) = kept_open(promises).find_map(|part| self.shortened(part)) {
            format!("`{}` is shorter than the checkpoint knew it; put it back", part.display())
        } else {
            return Ok(Some(ledger));
        };
        Err(mismatch(folder, format!("{problem}, or {START_OVER}")))
    }

    pub(super) fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        let (folder, promises) = (&self.folder, self.read(promises)?);
        if from == ResumedFrom::Finished {
            return if promises.is_empty() { Err(mismatch(folder, "the job had another output")) } else { Ok(()) };
        }
        let Some(ledger) = self.own_ledger(&promises)? else { return Ok(()) };
        if from == ResumedFrom::Named {
            return InUse::refuse(folder);
        }
        // Only a restore, or a later checkpoint, could have published a part that was open.
        let is_untouched = ledger.attempt == extent_of(&promises).attempt;
        let is_gone = |part: &&KeptOpen| is_untouched && !self.places(part).iter().any(|path| path.exists());
        if let Some(part) = kept_open(&promises).find(is_gone) {
            let part = self.hidden(&part.name);
            return Err(mismatch(folder, format!("`{}` is gone; put it back, or {START_OVER}", part.display())));
        }
        // A part is published only after its checkpoint, so the latest covers all that this job has published.
        let later = self.found()?.into_iter().find(|part| !part.is_hidden && part.comes_after(&promises, &ledger));
        let grown = |part: &KeptOpen| {
            Some(folder.join(&part.name)).filter(|path| path.metadata().is_ok_and(|found| found.len() > part.length))
        };
        let Some(part) = later.map(|part| part.path).or_else(|| kept_open(&promises).find_map(grown)) else {
            return Ok(());
        };
        let advice = "go on with that run, or name this checkpoint with `--restore` to remove the later parts";
        let part = part.display();
        Err(mismatch(folder, format!("another run has published `{part}` since the checkpoint; {advice}")))
    }

    pub(super) fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        let (folder, promises) = (&self.folder, self.read(promises)?);
        let mut ledger = match self.own_ledger(&promises)? {
            Some(ledger) => ledger,
            None => self.take_over(promises.first().map_or_else(new_owner, |closed| closed.owner))?,
        };
        let _locked: Vec<_> = kept_open(&promises).map(|part| self.lock_hidden(part)).collect::<Result<_, _>>()?;
        // Before any part is removed, so that no checkpoint which counts on it is taken after a crash.
        ledger.begin_attempt(extent_of(&promises));
        ledger.write(folder)?;
        *lock(&self.begun) = Some(ledger.attempt);
        self.found()?.iter().filter(|part| part.comes_after(&promises, &ledger)).try_for_each(Found::remove)?;
        kept_open(&promises).try_for_each(|part| self.cut_back(part))?;
        if promises.iter().any(|closed| closed.has_output() || closed.kept_open.is_some()) {
            self.remove_replaced(&ledger)?;
        }
        let closed = promises.iter().flat_map(|closed| &closed.names);
        for name in closed.chain(kept_open(&promises).map(|part| &part.name)) {
            // A part that is not hidden any more was published before, and its reader may have taken it away.
            if self.hidden(name).try_exists().writing(folder)? {
                self.publish(name)?;
            }
        }
        // Where there are no locks, a fenced job could go on writing to an open part until that had its new name.
        kept_open(&promises).try_for_each(|part| self.cut_back(part))?;
        sync_folder(folder)
    }

    /// Where the part may be. It is published if a run has gone on from there, and its reader may have taken it away.
    fn places(&self, part: &KeptOpen) -> [PathBuf; 2] {
        [self.hidden(&part.name), self.folder.join(&part.name)]
    }

    fn lock_hidden(&self, part: &KeptOpen) -> Result<Option<WriteLock>, BoxError> {
        let path = self.hidden(&part.name);
        let file = if_there(fs::File::options().write(true).open(&path)).writing(&path)?;
        file.map(|file| WriteLock::take(&Arc::new(file), &path)).transpose()
    }

    fn shortened(&self, part: &KeptOpen) -> Option<PathBuf> {
        self.places(part).into_iter().find(|path| path.metadata().is_ok_and(|found| found.len() < part.length))
    }

    fn cut_back(&self, part: &KeptOpen) -> Result<(), BoxError> {
        for path in self.places(part) {
            if if_there(path.metadata()).writing(&path)?.is_some_and(|found| found.len() > part.length) {
                let file = fs::File::options().write(true).open(&path).writing(&path)?;
                file.set_len(part.length).and_then(|()| file.sync_data()).writing(&path)?;
            }
        }
        Ok(())
    }

    fn take_over(&self, owner: u64) -> Result<Ledger, BoxError> {
        let folder = &self.folder;
        fs::create_dir_all(folder).writing(folder)?;
        sync_folder(folder_of(folder))?;
        let latest_found = self.found()?.iter().map(|part| part.attempt).max();
        let attempt = Ledger::read(folder)?.attempt.max(latest_found.unwrap_or(0));
        Ok(Ledger::of_new_owner(owner, attempt, self.overwrite && latest_found.is_some()))
    }

    fn remove_replaced(&self, ledger: &Ledger) -> Result<(), BoxError> {
        if !ledger.replaces {
            return Ok(());
        }
        self.found()?.iter().filter(|part| part.attempt < ledger.first_attempt).try_for_each(Found::remove)?;
        sync_folder(&self.folder)
    }

    fn hidden(&self, name: &str) -> PathBuf {
        self.folder.join(format!(".{name}{HIDDEN_END}"))
    }

    fn publish(&self, name: &str) -> Result<(), BoxError> {
        let published = self.folder.join(name);
        match fs::rename(self.hidden(name), &published) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && published.exists() => Ok(()),
            renamed => renamed.writing(&published),
        }
    }
}
