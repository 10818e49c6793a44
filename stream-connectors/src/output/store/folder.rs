//! Drafts as hidden files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stream_operators::BoxError;

use super::contract::{Draft, Entry, SEALED_END, Seal, Store, is_partition, is_short};
use crate::output::exclusion::WriteLock;
use crate::output::identity::Identity;
use crate::output::{BUFFER, Writing, folder_of, if_there, sync_folder};

pub(super) struct InFolder;

impl Store for InFolder {
    fn piece_size(&self) -> usize {
        BUFFER
    }

    fn can_cut(&self) -> bool {
        true
    }

    fn make_folder(&self, folder: &Path) -> Result<(), BoxError> {
        let missing: Vec<_> = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir()).collect();
        fs::create_dir_all(folder).writing(folder)?;
        missing.into_iter().try_for_each(|made| sync_folder(folder_of(made)))
    }

    fn contents(&self, folder: &Path) -> Result<Vec<Entry>, BoxError> {
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut contents = Vec::new();
        for entry in if_there(entries).writing(folder)?.unwrap_or_default() {
            let path = entry.path();
            match if_there(entry.metadata()).writing(&path)? {
                Some(found) if found.is_dir() && is_partition(&path) => contents.extend(self.contents(&path)?),
                Some(found) => contents.push(Entry::at(path, found.len())),
                None => {}
            }
        }
        Ok(contents)
    }

    fn exists(&self, file: &Path) -> Result<bool, BoxError> {
        file.try_exists().writing(file)
    }

    fn read_note(&self, file: &Path) -> Result<Option<Vec<u8>>, BoxError> {
        if_there(fs::read(file)).writing(file)
    }

    fn write_note(&self, file: &Path, bytes: &[u8]) -> Result<(), BoxError> {
        let draft = file.with_added_extension("pending");
        let mut open = File::create(&draft).writing(&draft)?;
        open.write_all(bytes).and_then(|()| open.sync_data()).writing(&draft)?;
        fs::rename(&draft, file).writing(&draft)?;
        sync_folder(folder_of(file))
    }

    /// Of two jobs with one attempt, one fails to make a draft or finds the other's ledger.
    fn claim(&self, _: &Path, _: u64) -> Result<(), BoxError> {
        Ok(())
    }

    fn begin_draft(&self, path: &Path) -> Result<Box<dyn Draft>, BoxError> {
        let identity = Identity::of(&File::create_new(path).and_then(|file| file.metadata()).writing(path)?);
        Ok(Box::new(HiddenFile { path: path.to_owned(), identity, length: 0, synced: None }))
    }

    fn publish(&self, drafts: &[(PathBuf, u64)], to: &Path, seal: Option<Seal<'_>>) -> Result<bool, BoxError> {
        let Some((first, length)) = drafts.first() else { return Ok(false) };
        let sealed = first.with_extension(&SEALED_END[1..]);
        if let Some(file) = if_there(File::options().write(true).open(first)).writing(first)?.map(Arc::new) {
            // A job that was taken over from may still be writing it.
            let _locked = WriteLock::take(&file, first)?;
            if seal.is_none() && drafts.len() == 1 {
                self.cut(first, *length)?;
                let is_renamed = self.rename(first, to)?;
                // Where there are no locks, that job could go on until the draft had its new name.
                return self.cut(to, *length).map(|()| is_renamed);
            }
            write_sealed(drafts, &sealed, seal).writing(to)?;
            sync_folder(folder_of(&sealed))?;
        }
        // Before the file shows, or it would be made again after a crash, though its reader had taken it away.
        drafts.iter().try_for_each(|(draft, _)| if_there(fs::remove_file(draft)).map(drop).writing(draft))?;
        self.rename(&sealed, to)
    }

    fn cut(&self, file: &Path, length: u64) -> Result<(), BoxError> {
        if if_there(file.metadata()).writing(file)?.is_some_and(|found| found.len() > length) {
            let open = File::options().write(true).open(file).writing(file)?;
            open.set_len(length).and_then(|()| open.sync_data()).writing(file)?;
        }
        Ok(())
    }

    fn remove(&self, entries: &[&Entry]) -> Result<(), BoxError> {
        for Entry { path, .. } in entries {
            if_there(fs::remove_file(path)).writing(path)?;
        }
        let mut folders: Vec<_> = entries.iter().map(|entry| folder_of(&entry.path)).collect();
        folders.dedup();
        for folder in folders.into_iter().filter(|folder| folder.exists()) {
            sync_folder(folder)?;
            // The outermost may be the output's own, whose ledger keeps it.
            let _ = folder.ancestors().take_while(|it| is_partition(it)).try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> Result<(), BoxError> {
        sync_folder(folder)
    }
}

impl InFolder {
    fn rename(&self, hidden: &Path, to: &Path) -> Result<bool, BoxError> {
        if !self.exists(hidden)? {
            return Ok(false);
        }
        if folder_of(hidden) != folder_of(to) {
            self.make_folder(folder_of(to))?;
        }
        if_there(fs::rename(hidden, to)).map(|renamed| renamed.is_some()).writing(to)
    }
}

fn write_sealed(drafts: &[(PathBuf, u64)], sealed: &Path, seal: Option<Seal<'_>>) -> io::Result<()> {
    let mut bytes: Box<dyn Read> = Box::new(io::empty());
    for (path, length) in drafts {
        if path.metadata()?.len() < *length {
            return Err(is_short(path));
        }
        bytes = Box::new(bytes.chain(File::open(path)?.take(*length)));
    }
    let mut out = BufWriter::with_capacity(BUFFER, File::create(sealed)?);
    match seal {
        Some(seal) => seal(&mut bytes, &mut out)?,
        None => drop(io::copy(&mut bytes, &mut out)?),
    }
    out.into_inner()?.sync_data()
}

struct HiddenFile {
    path: PathBuf,
    identity: Identity,
    length: u64,
    synced: Option<u64>,
}

impl HiddenFile {
    fn open(&self) -> Result<Arc<File>, BoxError> {
        // Appending, so that the length shows if something else has cut it.
        let file = File::options().append(true).open(&self.path);
        file.map(Arc::new).or_else(|error| self.check_in_place().and_then(|()| Err(error).writing(&self.path)))
    }
}

impl Draft for HiddenFile {
    fn append(&mut self, bytes: &[u8]) -> Result<(), BoxError> {
        let mut file = self.open()?;
        // A job that has taken over may have published it.
        let _locked = WriteLock::take(&file, &self.path)?;
        self.check_in_place()?;
        self.length += bytes.len() as u64;
        file.write_all(bytes).writing(&self.path)
    }

    fn sync(&mut self) -> Result<(), BoxError> {
        if self.synced.replace(self.length) != Some(self.length) {
            self.open()?.sync_data().writing(&self.path)?;
        }
        self.check_in_place()
    }

    fn check_in_place(&self) -> Result<(), BoxError> {
        self.identity.check(&self.path, Some(self.length))
    }
}
