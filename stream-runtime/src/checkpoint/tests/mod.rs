//! What a job cannot be made to do on cue: lineages and merges in any order, and two attempts in any order.

mod fencing;
mod lineages;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::owners::Owner;
use crate::environment::{Environment, Limits, Sizes, Storage};
use crate::lock;

const DIR: &str = "test://bucket/saved";

type Interruption = Box<dyn FnOnce() + Send>;

/// A bucket in memory.
#[derive(Default)]
struct Bucket {
    files: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
    bytes_read: AtomicU64,
    /// Runs after so many more calls.
    interruption: Mutex<Option<(usize, Interruption)>>,
}

impl Bucket {
    fn environment(self: &Arc<Self>, sizes: Sizes) -> Environment {
        Environment { storage: self.clone(), limits: Limits { sizes, ..Limits::USUAL }, ..Environment::real() }
    }

    fn bytes(&self) -> usize {
        lock(&self.files).iter().filter(|(path, _)| !path.ends_with("manifest")).map(|(_, it)| it.len()).sum()
    }

    fn call(&self) -> std::sync::MutexGuard<'_, BTreeMap<PathBuf, Vec<u8>>> {
        let due = lock(&self.interruption).take_if(|(left, _)| left.checked_sub(1).map(|less| *left = less).is_none());
        due.into_iter().for_each(|(_, interrupt)| interrupt());
        lock(&self.files)
    }
}

impl Storage for Bucket {
    fn check(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn put(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.call().insert(file.to_owned(), bytes);
        Ok(())
    }

    /// As if every first answer were lost, so that the retry finds the file.
    fn put_if_absent(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.call().entry(file.to_owned()).or_insert(bytes);
        Err(ErrorKind::AlreadyExists.into())
    }

    fn get(&self, file: &Path, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        let files = self.call();
        let bytes = files.get(file).ok_or(ErrorKind::NotFound)?;
        let bytes = range.map_or(&bytes[..], |range| &bytes[range.start as usize..range.end as usize]);
        self.bytes_read.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes.to_vec())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let name = |path: &PathBuf| Some(path.strip_prefix(folder).ok()?.iter().next()?.to_str()?.to_owned());
        Ok(BTreeSet::from_iter(self.call().keys().filter_map(name)).into_iter().collect())
    }

    fn delete(&self, folder: &Path, names: &[String]) -> io::Result<()> {
        names.iter().for_each(|name| _ = self.call().remove(&folder.join(name)));
        Ok(())
    }
}

fn key() -> (Owner, String) {
    (Owner { uid: None, name: "Sum".to_owned() }, "sum".to_owned())
}
