//! Output to one file that cannot grow: an object in S3, or Parquet. It shows once the input has ended.
//!
//! Until then it lies in a hidden folder beside its place. Each run adds a draft of its own, so a run that another has
//! taken over from can spoil nothing.

use std::ffi::OsString;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use stream_operators::sink::JobView;
use stream_operators::{BoxError, Promise, ResumedFrom};

use super::format::Finish;
use super::outlet::{Outlet, Partition};
use super::promised::{NEW_OUTPUT, absolute, check_format, is_promised, promised_elsewhere, read_promises};
use super::store::{Draft, Seal, Stage, Store, draft_path, store_of};
use super::{cannot_write, folder_of, mismatch, streams};
use crate::storage::is_url;
use crate::{lock, new_owner};

#[derive(Clone, Debug)]
pub(super) struct WholeFile {
    pub path: PathBuf,
    overwrite: bool,
    finish: Finish,
    /// From `recover` to the writer, which runs in the same process, with whether the job has checkpoints.
    recovered: Arc<Mutex<Option<(Drafted, bool)>>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Drafted {
    file: OsString,
    owner: u64,
    /// Names the format.
    extension: String,
    /// The name and the length of each, in order.
    drafts: Vec<(String, u64)>,
    /// The checksum of what the first starts with.
    header: u32,
    input_ended: bool,
}

impl WholeFile {
    pub fn new(path: PathBuf, overwrite: bool, finish: Finish) -> Self {
        Self { path, overwrite, finish, recovered: Arc::default() }
    }

    fn hidden_folder(&self, drafted: &Drafted) -> PathBuf {
        folder_of(&self.path).join(format!(".stream-dsl-{:x}.drafts", drafted.owner))
    }

    fn check_free(&self, store: &dyn Store) -> Result<(), BoxError> {
        let (path, folder) = (&self.path, folder_of(&self.path));
        let obstacle = if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            "it is a folder; name a file, or write `part_files(folder)`".to_owned()
        } else if streams::is_stream(path) {
            format!("a {} file cannot be written to a pipe or a device", self.finish.extension())
        } else if !is_url(path) && !folder.is_dir() {
            format!("there is no folder `{}`", folder.display())
        } else if store.exists(path)? && !self.overwrite {
            "it already exists; remove it, name another file, or write `file(path).overwrite()`".to_owned()
        } else {
            return Ok(());
        };
        Err(cannot_write(path, obstacle))
    }

    fn nothing_drafted(&self) -> Result<Drafted, BoxError> {
        let (file, extension) = (absolute(&self.path)?.into(), self.finish.extension());
        Ok(Drafted { file, owner: new_owner(), extension, ..Drafted::default() })
    }

    pub fn begin(&self) -> Result<Promise, BoxError> {
        let (store, drafted) = (store_of(&self.path)?, self.nothing_drafted()?);
        // A listing tells a missing bucket from a missing object.
        store.contents(&self.hidden_folder(&drafted))?;
        self.check_free(&*store)?;
        Promise::new(&drafted)
    }

    fn latest(&self, promises: &[Promise]) -> Result<Drafted, BoxError> {
        match read_promises::<Drafted>(&self.path, promises)?.pop() {
            Some(drafted) if is_promised(&self.path, &drafted.file, drafted.owner) => Ok(drafted),
            Some(drafted) if !drafted.drafts.is_empty() => Err(promised_elsewhere(&self.path, &drafted.file)),
            _ => self.nothing_drafted(),
        }
    }

    pub fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        let (store, drafted) = (store_of(&self.path)?, self.latest(promises)?);
        if !drafted.drafts.is_empty() {
            check_format(&self.path, &drafted.extension, &self.finish.extension(), false)?;
        }
        if drafted.input_ended {
            return Ok(());
        } else if from == ResumedFrom::Finished {
            return Err(mismatch(&self.path, "the job had another output"));
        }
        let found = store.contents(&self.hidden_folder(&drafted))?;
        let is_there = |(name, length): &(String, u64)| {
            found.iter().any(|entry| entry.name == *name && entry.stage == Stage::Draft && entry.length >= *length)
        };
        if !drafted.drafts.iter().all(is_there) {
            let problem = "what the checkpoint had written of it is gone, or has become the finished file";
            return Err(mismatch(&self.path, format!("{problem}; {NEW_OUTPUT}")));
        }
        self.check_free(&*store)
    }

    pub fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        let (store, mut drafted) = (store_of(&self.path)?, self.latest(promises)?);
        let is_saved = !promises.iter().any(Promise::is_unsaved);
        if !is_saved {
            // The same for every run without checkpoints, so that it removes what one that was killed has left.
            drafted.owner = crc32fast::hash(self.path.file_name().unwrap_or_default().as_encoded_bytes()).into();
        }
        if drafted.input_ended {
            self.publish(&*store, &drafted)?;
        }
        self.remove_drafts(&*store, &drafted, drafted.input_ended)?;
        *lock(&self.recovered) = Some((drafted, is_saved));
        Ok(())
    }

    fn publish(&self, store: &dyn Store, drafted: &Drafted) -> Result<bool, BoxError> {
        let (folder, seal) = (self.hidden_folder(drafted), self.finish.seal());
        let drafts: Vec<_> = drafted.drafts.iter().map(|(name, length)| (draft_path(&folder, name), *length)).collect();
        let is_new = store.publish(&drafts, &self.path, seal.as_ref().map(|seal| seal as Seal<'_>))?;
        if is_new { store.sync_folder(folder_of(&self.path)).map(|()| true) } else { Ok(false) }
    }

    /// Removes all of them, or those that came after the promise.
    fn remove_drafts(&self, store: &dyn Store, drafted: &Drafted, all: bool) -> Result<(), BoxError> {
        let folder = self.hidden_folder(drafted);
        let found = store.contents(&folder)?;
        let is_promised = |name: &str| !all && drafted.drafts.iter().any(|(promised, _)| promised == name);
        store.remove(&Vec::from_iter(found.iter().filter(|entry| !is_promised(&entry.name))))?;
        // It fails if drafts are left, and in S3, which has no folders.
        let _ = std::fs::remove_dir(folder);
        Ok(())
    }

    pub fn open(&self) -> Result<Drafting, BoxError> {
        let (drafted, is_saved) =
            lock(&self.recovered).take().ok_or("its writer must run in the job's first process")?;
        let (store, is_published) = (store_of(&self.path)?, drafted.input_ended);
        Ok(Drafting {
            to: self.clone(),
            store,
            drafted,
            job: JobView::default(),
            is_saved,
            is_published,
            own: None,
            unwritten: Vec::new(),
        })
    }
}

pub(super) struct Drafting {
    to: WholeFile,
    store: Box<dyn Store>,
    /// The last length includes `unwritten`.
    drafted: Drafted,
    job: JobView,
    is_saved: bool,
    is_published: bool,
    own: Option<Box<dyn Draft>>,
    unwritten: Vec<u8>,
}

impl Drafting {
    fn path(&self) -> &Path {
        &self.to.path
    }

    fn begin_draft(&mut self, header: &[u8]) -> Result<(), BoxError> {
        let is_first = self.drafted.drafts.is_empty();
        if !is_first && self.drafted.header != crc32fast::hash(header) {
            let problem = "the records' columns are not those that it has so far; write the old columns again, or";
            return Err(cannot_write(self.path(), format!("{problem} {NEW_OUTPUT}")));
        }
        let (folder, name) = (self.to.hidden_folder(&self.drafted), format!("{:x}", new_owner()));
        self.store.make_folder(&folder)?;
        self.own = Some(self.store.begin_draft(&draft_path(&folder, &name))?);
        self.store.sync_folder(&folder)?;
        self.unwritten.extend(header.iter().filter(|_| is_first));
        self.drafted.header = crc32fast::hash(header);
        self.drafted.drafts.push((name, self.unwritten.len() as u64));
        Ok(())
    }

    fn write_out(&mut self) -> Result<(), BoxError> {
        let own = self.own.as_mut().filter(|_| !self.unwritten.is_empty());
        own.map_or(Ok(()), |own| own.append(&take(&mut self.unwritten)))
    }
}

impl Outlet for Drafting {
    fn write(&mut self, _: &Partition, header: &[u8], lines: &[u8]) -> Result<(), BoxError> {
        if self.is_published {
            return Err(cannot_write(self.path(), format!("it is finished, and cannot grow; {NEW_OUTPUT}")));
        }
        if self.own.is_none() {
            self.begin_draft(header)?;
        }
        self.unwritten.extend_from_slice(lines);
        self.drafted.drafts.last_mut().into_iter().for_each(|(_, length)| *length += lines.len() as u64);
        if self.unwritten.len() >= self.store.piece_size() { self.write_out() } else { Ok(()) }
    }

    fn attach(&mut self, job: JobView) {
        self.job = job;
    }

    fn input_ended(&mut self) {
        self.drafted.input_ended = true;
    }

    fn prepare(&mut self, header: &[u8]) -> Result<Option<Promise>, BoxError> {
        // No later run could finish the file.
        self.drafted.input_ended |= self.job.is_stopping() && !self.is_saved;
        if self.drafted.input_ended && !self.is_published {
            self.to.check_free(&*self.store)?;
            if self.drafted.drafts.is_empty() {
                self.begin_draft(header)?;
            }
        }
        self.write_out()?;
        self.own.as_mut().map_or(Ok(()), |own| own.sync())?;
        Promise::new(&self.drafted).map(Some)
    }

    fn commit(&mut self, promise: &Promise) -> Result<(), BoxError> {
        let drafted: Drafted = promise.read()?;
        if !drafted.input_ended || std::mem::replace(&mut self.is_published, true) {
            return Ok(());
        }
        self.own = None;
        if !self.to.publish(&*self.store, &drafted)? && !self.store.exists(self.path())? {
            return Err(cannot_write(self.path(), "its draft was deleted or moved; leave hidden files alone"));
        }
        self.to.remove_drafts(&*self.store, &drafted, true)
    }
}

impl Drop for Drafting {
    /// Without checkpoints no later run comes back to them.
    fn drop(&mut self) {
        if !self.is_saved && !self.is_published {
            let _ = self.to.remove_drafts(&*self.store, &self.drafted, true);
        }
    }
}
