//! Finds the folder below a log to which its older files go, as with logrotate's `olddir`.
//!
//! A file that was read shows the way, as it is found again by its inode or content. This is for logs with no such file.
//! Their older files are known only by name, so a folder that has had another log of that name is left alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use stream_operators::log::tell;

use super::key::{Key, folder_of};
use super::log::Log;
use super::names::logs_of;
use super::probe::Stat;
use super::sight::Logs;
use crate::input::listing::entries_of;

/// A path after which a log's older files are named, and the key of that log.
pub(super) type Home = (PathBuf, Key);

pub(super) struct Below {
    first_start: u64,
    other_logs: HashSet<PathBuf>,
    told_of: HashSet<PathBuf>,
}

impl Below {
    pub fn new(first_start: u64) -> Self {
        Self { first_start, other_logs: HashSet::new(), told_of: HashSet::new() }
    }

    /// The homes, other than the `known` ones, with a file that was written since the job's first start.
    pub fn homes(&mut self, known: &[Home], logs: &Logs, effort: &mut usize) -> Vec<Home> {
        let untraced = untraced_by_folder(known, logs);
        let key_above = |home: &Path| untraced.get(folder_of(folder_of(home)))?.get(home.file_name()?).copied();
        self.other_logs.retain(|path| key_above(path).is_some());
        self.told_of.retain(|path| key_above(path).is_some());
        let mut found = BTreeMap::new();
        for folder in untraced.keys() {
            for (path, _) in files_in_and_below(folder).filter(|(path, _)| folder_of(path) != *folder) {
                *effort += 1;
                if key_above(&path).is_some() {
                    self.other_logs.insert(path);
                } else if let Some(home) = logs_of(&path).into_iter().find(|home| key_above(home).is_some())
                    && Stat::at(&path).is_some_and(|stat| stat.modified >= self.first_start)
                {
                    found.insert(home, path);
                }
            }
        }
        found.retain(|home, _| !self.other_logs.contains(home));
        for (home, _) in known {
            found.remove(home);
        }
        let mut homes = Vec::new();
        for (home, file) in found {
            let Some(key) = key_above(&home) else { continue };
            if self.told_of.insert(home.clone()) {
                tell(&format!("by its name, `{}` is taken for an older file of `{}`", file.display(), key.display()));
            }
            homes.push((home, key.clone()));
        }
        homes
    }
}

/// The keys of the logs that no file shows the way for, by folder and name.
fn untraced_by_folder<'a>(known: &'a [Home], logs: &Logs) -> BTreeMap<&'a Path, HashMap<&'a OsStr, &'a Key>> {
    let mut untraced = BTreeMap::<_, HashMap<_, _>>::new();
    for (path, key) in known {
        // A listed file that is no log yet may be a new one, or another's older file.
        let is_untraced = logs.get(key).map_or_else(|| logs_of(path).is_empty(), Log::has_left_no_trace);
        if is_untraced && let Some(name) = path.file_name() {
            untraced.entry(folder_of(path)).or_default().insert(name, key);
        }
    }
    untraced
}

/// It is lazy, since an entry keeps its folder open.
pub(super) fn files_in_and_below(folder: &Path) -> impl Iterator<Item = (PathBuf, DirEntry)> {
    let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    let entries = |folder: &Path| -> Vec<_> {
        let named = entries_of(folder).unwrap_or_default().into_iter();
        named.map(|(name, entry)| (folder.join(name), entry)).collect()
    };
    let (folders, files): (Vec<_>, Vec<_>) = entries(folder).into_iter().partition(|(_, entry)| is_folder(entry));
    let below = folders.into_iter().flat_map(move |(folder, _)| entries(&folder));
    files.into_iter().chain(below.filter(move |(_, entry)| !is_folder(entry)))
}
