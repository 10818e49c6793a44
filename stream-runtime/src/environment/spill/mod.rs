//! The disk that state spills to, and the share of the budget that it takes.
//!
//! The store is redb, a B-tree in pure Rust, with one file for each worker. It was chosen by this comparison:
//!
//! | Store | Read, µs | Read of a missing key, µs | Write, µs a row | Peak memory, MB | Disk, MB |
//! |---|---|---|---|---|---|
//! | redb 5.0.1, in one open transaction | 3.7 | 3.6 | 2.8 | 26 | 400 |
//! | lsm-tree 3.1.10, with filters and indexes in its cache | 12.4 | 3.2 | 2.0 | 31 | 443 |
//! | The same with all of them in memory, where they grow with the state | 9.1 | 1.3 | 1.6 | 45 | 443 |
//! | LMDB, through heed 0.22 | 2.6 | 2.5 | 1.1 | 470 | 455 |
//! | RocksDB 11.8 | 16.5 | 6.2 | 1.5 | 65 | 624 |
//!
//! One thread wrote 2.4 million rows, with random keys of 16 bytes and values of 100, in sorted batches of 200,000.
//! Twelve times, it then read 30,000 random rows and 30,000 missing ones, and replaced 200,000. Each store had a cache
//! of 8 MB if it takes one, no compression, and no journal or syncs where they can be turned off. The two log-
//! structured stores had blocks of 2 KB and levelled compaction, which lsm-tree's write time includes and RocksDB does
//! on other threads. The files were in the system's cache. Each figure is from one run on a virtual machine with 2
//! cores.
//!
//! LMDB is the fastest, but it maps its file, so all the state counts as the process's memory. Of the rest, redb takes
//! the least time to read a row and write it back. A Bloom filter in front of it spares most reads of missing keys:
//! while the same rows are first written, those take 0.4 µs.

mod file;
mod filter;
mod folder;
mod store;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::thread::ThreadId;
use std::{fs, io};

use stream_graph_core::JobSettings;
use stream_operators::state::{Budget, Disk, DiskTable, Stashed};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use self::folder::{Folder, OwnFile};
use self::store::{Shares, SpillStore};
use self::table::Table;
use crate::{JobError, lock};

/// The budget of a process that has so many workers.
pub(crate) fn budget(settings: &JobSettings, workers: usize) -> Result<Option<Arc<Budget>>, JobError> {
    let parent = match &settings.state_dir {
        Some(dir) => {
            let unusable = |error| {
                let way_out = "give `--state-dir` a folder that this user can write to";
                JobError::setup(format!("cannot keep state in {}: {error}; {way_out}", dir.display()))
            };
            let dir = std::path::absolute(dir).map_err(unusable)?;
            Folder::create_in(&dir).map_err(unusable)?;
            dir
        }
        None => temporary_folder(),
    };
    folder::remove_abandoned(&parent);
    let memory = settings.state_memory.or_else(|| memory_limit().map(|limit| limit / 2)).unwrap_or(usize::MAX);
    let disk = SpillDisk::new(parent, Shares::of(memory / workers.max(1)));
    Ok(Some(Arc::new(Budget::new(memory - Shares::of(memory).total(), Box::new(disk)))))
}

/// `/tmp` is often memory, and `/var/tmp` is meant for large files.
fn temporary_folder() -> PathBuf {
    match std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty()) {
        None if cfg!(unix) => PathBuf::from("/var/tmp"),
        _ => std::env::temp_dir(),
    }
}

/// What the process's cgroup allows, or else what the machine has.
fn memory_limit() -> Option<usize> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    let cgroup = system.process(own).and_then(|process| process.cgroup_limits());
    let limit = cgroup.map_or(system.total_memory(), |cgroup| cgroup.total_memory);
    usize::try_from(limit).ok().filter(|limit| *limit > 0)
}

/// Gives each thread a store of its own, so that workers never wait for each other.
struct SpillDisk {
    parent: PathBuf,
    shares: Shares,
    /// Made when first needed.
    folder: Mutex<Option<Arc<Folder>>>,
    /// A store goes with its last table, so a restart after a full disk begins with new ones.
    stores: Mutex<HashMap<ThreadId, Weak<Mutex<SpillStore>>>>,
}

impl SpillDisk {
    fn new(parent: PathBuf, shares: Shares) -> Self {
        Self { parent, shares, folder: Mutex::default(), stores: Mutex::default() }
    }

    fn new_file(&self) -> io::Result<OwnFile> {
        let mut slot = lock(&self.folder);
        let folder = match &*slot {
            Some(folder) => folder,
            None => {
                let made = Folder::create_in(&self.parent).map_err(|error| folder::explain(&self.parent, &error))?;
                slot.insert(Arc::new(made))
            }
        };
        Ok(OwnFile::new_in(folder.clone()))
    }
}

impl Disk for SpillDisk {
    fn table(&self) -> io::Result<Box<dyn DiskTable>> {
        let (mut stores, thread) = (lock(&self.stores), std::thread::current().id());
        stores.retain(|_, store| store.strong_count() > 0);
        let store = match stores.get(&thread).and_then(Weak::upgrade) {
            Some(store) => store,
            None => Arc::new(Mutex::new(SpillStore::create(self.new_file()?, self.shares)?)),
        };
        stores.insert(thread, Arc::downgrade(&store));
        Ok(Box::new(Table::new(store)))
    }

    fn stash(&self, bytes: &[u8]) -> io::Result<Box<dyn Stashed>> {
        let file = self.new_file()?;
        fs::write(file.path(), bytes).map_err(|error| file.explain(&error))?;
        Ok(Box::new(file))
    }

    fn bytes(&self) -> u64 {
        let folder = lock(&self.folder).clone();
        folder.map_or(0, |folder| folder.bytes())
    }

    fn close(&self) {
        if let Some(folder) = &*lock(&self.folder) {
            folder.remove();
        }
    }
}

impl Stashed for OwnFile {
    fn read(&self) -> io::Result<Vec<u8>> {
        fs::read(self.path()).map_err(|error| self.explain(&error))
    }
}
