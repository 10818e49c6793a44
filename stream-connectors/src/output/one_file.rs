//! Output to one file. A promise is its length, and a restore cuts the file back to that.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Promise, ResumedFrom};

use super::begun::Note;
use super::exclusion::{Pass, WriteLock};
use super::identity::Identity;
use super::outlet::{Outlet, Partition};
use super::promised::{NEW_OUTPUT, absolute, check_format, is_promised, promised_elsewhere, read_promises};
use super::{Writing, cannot_write, folder_of, if_there, mismatch, streams, sync_folder};
use crate::{lock, new_owner};

/// One output file, which one subtask writes into a folder that must exist. A plain path means the same.
///
/// A file that exists is refused, and so is a name that claims compression, such as `out.csv.gz`. A device or a named
/// pipe is written as it is, and cannot be rolled back. A Parquet file, and any file in S3, appears only once the input
/// has ended.
///
/// The job fails if the file is deleted, replaced or cut while it runs or before it resumes. Hidden files beside it,
/// named `.stream-dsl-..`, say which job has begun it and which run may write. A job with relative paths can resume
/// after its folder has been moved.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let job = stream_job! { source(elements([1, 2])) |> write_text(file("out.txt")) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out.txt")?, "1\n2\n");
/// assert!(stream_job! { source(elements([3])) |> write_text(file("out.txt")) }.execute().is_err());
/// # Ok::<(), BoxError>(())
/// ```
pub fn file(path: impl AsRef<Path>) -> OneFile {
    OneFile {
        path: path.as_ref().to_owned(),
        overwrite: false,
        extension: "",
        recovered: Arc::default(),
        pass: Arc::default(),
    }
}

/// The destination that [`file()`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct OneFile {
    pub(super) path: PathBuf,
    pub(super) overwrite: bool,
    /// That of the sink's format, whatever the path ends with.
    pub(super) extension: &'static str,
    /// From `recover` to the writer, which runs in the same process.
    recovered: Arc<Mutex<Option<Recovered>>>,
    /// Likewise. Only a job with checkpoints has one.
    pass: Arc<Mutex<Option<Pass>>>,
}

/// How `recover` has left the file.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Recovered {
    WithOldOutput,
    CutTo(u64),
}

#[derive(Default, Serialize, Deserialize)]
struct Written {
    file: OsString,
    length: u64,
    /// The checksum of the last bytes, which tells this file from another that has taken its place.
    tail: u32,
    /// Tells the job's [`Note`] from another job's. It is 0 in a promise of 0.1.0, which knew no notes.
    #[serde(default)]
    owner: u64,
    #[serde(default)]
    identity: Option<Identity>,
    #[serde(default)]
    input_ended: bool,
    /// Names the format.
    #[serde(default)]
    extension: String,
}

impl Written {
    fn is_for(&self, path: &Path) -> bool {
        is_promised(path, &self.file, self.owner)
    }
}

impl OneFile {
    /// Replaces the file if it exists, once there is new output. A job that resumes still goes on where it was.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("out.txt", "old")?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(file("out.txt").overwrite()) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out.txt")?, "1\n2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn overwrite(self) -> Self {
        Self { overwrite: true, ..self }
    }

    fn is_stream(&self) -> bool {
        streams::is_stream(&self.path)
    }

    pub(super) fn stream_path(&self) -> Option<PathBuf> {
        self.is_stream().then(|| streams::usual_name(&self.path))
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        if self.is_stream() { Vec::new() } else { vec![self.path.clone()] }
    }

    pub(super) fn begin(&self) -> Result<Option<Promise>, BoxError> {
        if self.is_stream() {
            return Ok(None);
        }
        self.check_free()?;
        Promise::new(&Written { file: absolute(&self.path)?.into(), owner: new_owner(), ..Written::default() })
            .map(Some)
    }

    fn check_free(&self) -> Result<(), BoxError> {
        let folder = folder_of(&self.path);
        let obstacle = if self.path.is_dir() {
            "it is a folder; name a file, or write `part_files(folder)`".to_owned()
        } else if self.path.exists() && !self.overwrite {
            "it already exists; remove it, name another file, or write `file(path).overwrite()`".to_owned()
        } else if !folder.is_dir() {
            format!("there is no folder `{}`", folder.display())
        } else {
            return Ok(());
        };
        Err(cannot_write(&self.path, obstacle))
    }

    fn latest(&self, promises: &[Promise]) -> Result<Option<Written>, BoxError> {
        Ok(read_promises::<Written>(&self.path, promises)?.into_iter().max_by_key(|written| written.length))
    }

    pub(super) fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        let (path, has_finished) = (&self.path, from == ResumedFrom::Finished);
        let latest = self.latest(promises)?;
        if let Some(written) = latest.as_ref().filter(|written| written.length > 0 && written.is_for(path)) {
            check_format(path, &written.extension, self.extension, false)?;
        }
        match latest {
            Some(written) if (written.length > 0 || has_finished) && !written.is_for(path) => {
                Err(promised_elsewhere(path, &written.file))
            }
            _ if self.is_stream() => Ok(()),
            None if has_finished => Err(mismatch(path, "the job had another output")),
            _ if has_finished => Ok(()),
            Some(written) if written.length > 0 => self.check_written(&written),
            Some(written) if written.is_for(path) => self.check_begun(&written, from),
            _ => self.check_free(),
        }
    }

    fn check_written(&self, written: &Written) -> Result<(), BoxError> {
        let path = &self.path;
        let changed = |how: &str| {
            let advice = "put the file back, or start over with a new checkpoint folder";
            Err(mismatch(path, format!("the checkpoint had written {} bytes, but {how}; {advice}", written.length)))
        };
        let Some(file) = if_there(File::open(path)).writing(path)? else { return changed("the file is gone") };
        let length = file.metadata().writing(path)?.len();
        if length < written.length {
            return changed(&format!("the file has only {length}"));
        }
        if tail_checksum(&file, written.length).writing(path)? != written.tail {
            return changed("the file now holds others");
        }
        Ok(())
    }

    /// The checkpoint holds none of the file's bytes, so it is about to be emptied.
    fn check_begun(&self, written: &Written, from: ResumedFrom) -> Result<(), BoxError> {
        let path = &self.path;
        let found = if_there(path.metadata()).writing(path)?;
        let Some(found) = found.filter(|found| found.len() > 0 && written.owner != 0 && !self.overwrite) else {
            return Ok(());
        };
        let is_own = match Note::read(path).writing(path)? {
            Some(note) => note.owner == written.owner && note.describes(path).writing(path)?,
            // A later checkpoint has removed the note.
            None => from == ResumedFrom::Named && written.identity == Some(Identity::of(&found)),
        };
        if is_own {
            return Ok(());
        }
        let advice = "remove it, name another file, or write `file(path).overwrite()`";
        Err(cannot_write(path, format!("it already exists, and is not the file that this job had begun; {advice}")))
    }

    pub(super) fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        self.check_promises(promises, ResumedFrom::Named)?;
        if self.is_stream() {
            return Ok(());
        }
        let (path, written) = (&self.path, self.latest(promises)?.unwrap_or_default());
        let holds_old_output = written.length == 0 && self.overwrite && path.exists();
        *lock(&self.recovered) =
            Some(if holds_old_output { Recovered::WithOldOutput } else { Recovered::CutTo(written.length) });
        let file = Arc::new(File::options().write(true).create(true).truncate(false).open(path).writing(path)?);
        let (_locked, is_saved) = (WriteLock::take(&file, path)?, !promises.iter().any(Promise::is_unsaved));
        Pass::revoke(path).writing(path)?;
        *lock(&self.pass) = if is_saved { Pass::issue(path).writing(path)? } else { None };
        if holds_old_output {
            return Ok(());
        }
        file.set_len(written.length).and_then(|()| file.sync_data()).writing(path)?;
        let may_start_over = written.length == 0 && !written.input_ended && is_saved;
        if may_start_over && !self.overwrite {
            let owner = if written.owner == 0 { new_owner() } else { written.owner };
            Note::leave(path, owner).writing(path)?;
        } else if written.length == 0 || written.input_ended {
            Note::remove(path).writing(path)?;
        }
        sync_folder(folder_of(path))
    }

    /// A job that had finished recovers the file, and opens no writer.
    pub(super) fn job_finished(&self) {
        *lock(&self.pass) = None;
    }

    pub(super) fn open(&self) -> Result<OneFileWriter, BoxError> {
        let (path, is_stream) = (&self.path, self.is_stream());
        let file = if is_stream { streams::open(path) } else { File::options().read(true).append(true).open(path) };
        let file = file.writing(path)?;
        let metadata = file.metadata().writing(path)?;
        let holds_old_output = *lock(&self.recovered) == Some(Recovered::WithOldOutput);
        // That length only holds for the first writer.
        let recovered = lock(&self.recovered).take_if(|recovered| matches!(recovered, Recovered::CutTo(_)));
        let is_new = is_stream || holds_old_output;
        let length = match recovered {
            _ if is_new => 0,
            Some(Recovered::CutTo(length)) => length,
            _ => metadata.len(),
        };
        let note = if is_new { None } else { Note::read(path).writing(path)? };
        Ok(OneFileWriter {
            path: path.clone(),
            file: Arc::new(file),
            pass: lock(&self.pass).take(),
            identity: Identity::of(&metadata),
            extension: self.extension,
            is_stream,
            length,
            synced: length,
            has_header: false,
            holds_old_output,
            has_note: note.is_some(),
            owner: note.map_or_else(new_owner, |note| note.owner),
            input_ended: false,
        })
    }
}

fn tail_checksum(mut file: &File, length: u64) -> io::Result<u32> {
    let mut tail = vec![0; length.min(4096) as usize];
    file.seek(SeekFrom::Start(length - tail.len() as u64))?;
    file.read_exact(&mut tail)?;
    Ok(crc32fast::hash(&tail))
}

pub(super) struct OneFileWriter {
    path: PathBuf,
    file: Arc<File>,
    pass: Option<Pass>,
    identity: Identity,
    extension: &'static str,
    is_stream: bool,
    length: u64,
    synced: u64,
    has_header: bool,
    /// Whether the file is still as the job found it. `length` does not count those bytes.
    holds_old_output: bool,
    has_note: bool,
    owner: u64,
    input_ended: bool,
}

impl OneFileWriter {
    /// Checks that the file is as this job left it, and its to write. No job takes it over while the lock is held.
    fn lock_in_place(&self) -> Result<Option<WriteLock>, BoxError> {
        if self.is_stream {
            return Ok(None);
        }
        let locked = WriteLock::take(&self.file, &self.path)?;
        self.identity.check(&self.path, (!self.holds_old_output).then_some(self.length))?;
        self.pass.as_ref().map_or(Ok(()), |pass| pass.check(&self.path))?;
        Ok(Some(locked))
    }

    fn drop_old_output(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.holds_old_output) {
            return Ok(());
        }
        // An earlier job's note must not vouch for what this one writes.
        Note::remove(&self.path)?;
        self.file.set_len(0).and_then(|()| self.file.sync_data())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn ensure_header(&mut self, header: &[u8]) -> io::Result<()> {
        if self.length == 0 {
            return self.append(header);
        }
        let mut found = Vec::new();
        self.file.rewind()?;
        (&*self.file).take(header.len() as u64).read_to_end(&mut found)?;
        if found == header {
            return Ok(());
        }
        let columns = String::from_utf8_lossy(header.trim_ascii_end());
        let problem = format!("its header does not fit the records, whose columns are now {columns:?}");
        Err(io::Error::other(format!("{problem}; write the old columns again, or {NEW_OUTPUT}")))
    }
}

impl Outlet for OneFileWriter {
    fn write(&mut self, _: &Partition, header: &[u8], lines: &[u8]) -> Result<(), BoxError> {
        let _locked = self.lock_in_place()?;
        if !std::mem::replace(&mut self.has_header, true) {
            self.drop_old_output().writing(&self.path)?;
            if self.has_note && self.length == 0 {
                Note::add_head(&self.path, &[header, lines].concat()).writing(&self.path)?;
            }
            self.ensure_header(header).writing(&self.path)?;
        }
        self.append(lines).writing(&self.path)
    }

    fn input_ended(&mut self) {
        self.input_ended = true;
    }

    fn prepare(&mut self, _: &[u8]) -> Result<Option<Promise>, BoxError> {
        if self.is_stream {
            return Ok(None);
        }
        let locked = self.lock_in_place()?;
        if self.input_ended {
            self.drop_old_output().writing(&self.path)?;
        }
        // A sync may take long.
        drop(locked);
        if self.synced < self.length {
            self.file.sync_data().writing(&self.path)?;
            self.synced = self.length;
        }
        let written = Written {
            file: absolute(&self.path)?.into(),
            length: self.length,
            tail: tail_checksum(&self.file, self.length).writing(&self.path)?,
            owner: self.owner,
            identity: Some(self.identity),
            extension: self.extension.to_owned(),
            input_ended: self.input_ended,
        };
        Promise::new(&written).map(Some)
    }

    fn commit(&mut self, promise: &Promise) -> Result<(), BoxError> {
        let Written { length, input_ended, .. } = promise.read()?;
        if self.has_note && (length > 0 || input_ended) {
            Note::remove(&self.path).writing(&self.path)?;
            self.has_note = false;
        }
        // Not only when it closes: after a kill in between, the job counts as finished, and nobody removes the pass.
        self.pass.take_if(|_| input_ended);
        Ok(())
    }
}
