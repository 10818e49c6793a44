//! One subtask's writer of parts.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use stream_operators::{BoxError, Millis, Promise, Subtask};

use super::PartFiles;
use super::progress::{Closed, KeptOpen, part_name};
use crate::lock;
use crate::output::exclusion::WriteLock;
use crate::output::identity::Identity;
use crate::output::ledger::{InUse, Ledger};
use crate::output::promised::absolute;
use crate::output::{BUFFER, Outlet, Writing, cannot_write, sync_folder};

impl PartFiles {
    pub(in crate::output) fn open(&self, subtask: Subtask) -> Result<PartWriter, BoxError> {
        let (in_use, ledger) = (InUse::show(&self.folder), Ledger::read(&self.folder)?);
        if ledger.attempt == 0 {
            let problem = "it is not the folder that the job has set up; all hosts of a cluster must share it";
            return Err(cannot_write(&self.folder, problem));
        }
        let closed = Closed {
            folder: absolute(&self.folder)?.into(),
            attempt: lock(&self.begun).unwrap_or(ledger.attempt),
            subtask: subtask.index() as u64,
            owner: ledger.owner,
            extension: self.extension.to_owned(),
            ..Closed::default()
        };
        let writer = PartWriter { to: self.clone(), closed, open: None, has_replaced: false, _in_use: in_use };
        writer.own_ledger().map(|_| writer)
    }
}

pub(in crate::output) struct PartWriter {
    to: PartFiles,
    closed: Closed,
    open: Option<OpenPart>,
    has_replaced: bool,
    _in_use: Option<InUse>,
}

struct OpenPart {
    name: String,
    path: PathBuf,
    file: Arc<File>,
    identity: Identity,
    length: u64,
    synced: u64,
    since: Instant,
}

impl OpenPart {
    fn append(&mut self, bytes: &[u8]) -> Result<(), BoxError> {
        // A job that has taken over may have published it.
        let _locked = WriteLock::take(&self.file, &self.path)?;
        self.check_in_place()?;
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).writing(&self.path)
    }

    fn check_in_place(&self) -> Result<(), BoxError> {
        self.identity.check(&self.path, Some(self.length))
    }

    fn sync(&mut self) -> Result<(), BoxError> {
        if self.synced < self.length {
            self.file.sync_data().writing(&self.path)?;
            self.synced = self.length;
        }
        self.check_in_place()
    }

    fn is_older_than(&self, age: Option<Millis>) -> bool {
        age.is_some_and(|age| self.since.elapsed() >= age.into())
    }
}

impl PartWriter {
    fn own_ledger(&self) -> Result<Ledger, BoxError> {
        let ledger = Ledger::read(&self.to.folder)?;
        if (ledger.owner, ledger.attempt) == (self.closed.owner, self.closed.attempt) {
            return Ok(ledger);
        }
        let problem = "it was emptied, or taken over by another job, while this one was writing";
        Err(cannot_write(&self.to.folder, format!("{problem}; give each job a folder of its own")))
    }

    fn start_part(&self, header: &[u8]) -> Result<OpenPart, BoxError> {
        self.own_ledger()?;
        let Closed { attempt, subtask, count, .. } = self.closed;
        let name = part_name(attempt, subtask, count, self.to.extension);
        let path = self.to.hidden(&name);
        // Appending, so that the length shows if something else has cut the part.
        let file = Arc::new(File::options().append(true).create_new(true).open(&path).writing(&path)?);
        let identity = Identity::of(&file.metadata().writing(&path)?);
        let mut part = OpenPart { name, path, file, identity, length: 0, synced: 0, since: Instant::now() };
        part.append(header)?;
        Ok(part)
    }

    fn close_if(&mut self, is_due: impl FnOnce(&mut OpenPart) -> bool) -> Result<(), BoxError> {
        if let Some(mut part) = self.open.take_if(is_due) {
            part.sync()?;
            self.closed.names.push(part.name);
            self.closed.count += 1;
        }
        Ok(())
    }
}

impl Outlet for PartWriter {
    fn wanted(&self) -> usize {
        let written = self.open.as_ref().map_or(0, |part| part.length);
        // The first record goes out alone, since only then is the header's length known.
        if written == 0 { 1 } else { self.to.size.saturating_sub(written).min(BUFFER as u64) as usize }
    }

    fn write(&mut self, header: &[u8], lines: &[u8]) -> Result<(), BoxError> {
        let PartFiles { size, age, .. } = self.to;
        self.close_if(|part| part.is_older_than(age))?;
        let part = match self.open.take() {
            Some(part) => part,
            None => self.start_part(header)?,
        };
        self.open.insert(part).append(lines)?;
        self.close_if(|part| part.length >= size)
    }

    fn input_ended(&mut self) {
        self.closed.input_ended = true;
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.own_ledger()?;
        let (closes_all, age) = (!self.to.keeps_open || self.closed.input_ended, self.to.age);
        self.close_if(|part| closes_all || part.is_older_than(age))?;
        // A restore would take a part that is gone for one that its reader has had.
        if let Some(gone) = self.closed.names.iter().map(|name| self.to.hidden(name)).find(|path| !path.exists()) {
            return Err(cannot_write(
                &gone,
                "it was deleted or moved before it was published; leave hidden parts alone",
            ));
        }
        let has_new_part = !self.closed.names.is_empty() || self.open.as_ref().is_some_and(|part| part.synced == 0);
        self.open.as_mut().map_or(Ok(()), OpenPart::sync)?;
        if has_new_part {
            sync_folder(&self.to.folder)?;
        }
        self.closed.kept_open =
            self.open.as_ref().map(|part| KeptOpen { name: part.name.clone(), length: part.length });
        let promise = Promise::new(&self.closed)?;
        self.closed.names.clear();
        Ok(Some(promise))
    }

    fn commit(&mut self, promise: &Promise) -> Result<(), BoxError> {
        let (closed, ledger) = (promise.read::<Closed>()?, self.own_ledger()?);
        if closed.has_output() && !std::mem::replace(&mut self.has_replaced, true) {
            self.to.remove_replaced(&ledger)?;
        }
        let names = closed.names;
        names.iter().try_for_each(|name| self.to.publish(name))?;
        if names.is_empty() { Ok(()) } else { sync_folder(&self.to.folder) }
    }
}
