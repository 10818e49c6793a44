//! What is in the folders just below a log's.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::key::folder_of;
use super::log::{Log, Logs};
use crate::input::listing::entries_of;

/// For more logs than these, it is likely to cost less to list a folder than to ask it for each name.
const MOST_ASKED_FOR: usize = 32;

/// The names of the folders in each folder.
pub(super) type Subfolders = HashMap<PathBuf, BTreeSet<OsString>>;

pub(super) fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
}

/// It is lazy, since an entry keeps its folder open.
pub(super) fn files_in_and_below(folder: &Path) -> impl Iterator<Item = (PathBuf, DirEntry)> {
    let entries = |folder: &Path| -> Vec<_> {
        let named = entries_of(folder).unwrap_or_default().into_iter();
        named.map(|(name, entry)| (folder.join(name), entry)).collect()
    };
    let (folders, files): (Vec<_>, Vec<_>) = entries(folder).into_iter().partition(|(_, entry)| is_folder(entry));
    let below = folders.into_iter().flat_map(move |(folder, _)| entries(&folder));
    files.into_iter().chain(below.filter(|(_, entry)| !is_folder(entry)))
}

/// Notes for each log which folders below it hold another of its name. Returns how many names it has looked at.
pub(super) fn note_namesakes(logs: &mut Logs, subfolders: &Subfolders) -> usize {
    let mut by_folder = HashMap::<&Path, HashMap<OsString, &mut Log>>::new();
    for log in logs.values_mut() {
        let Some((folder, below)) = subfolders.get_key_value(folder_of(&log.path)) else { continue };
        log.namesakes_in.retain(|name| below.contains(name));
        if let Some(name) = log.path.file_name().filter(|_| !below.is_empty()) {
            by_folder.entry(folder).or_default().insert(name.to_owned(), log);
        }
    }
    let mut effort = 0;
    for (folder, mut logs) in by_folder {
        for below in &subfolders[folder] {
            let place = folder.join(below);
            let names: Vec<_> = if logs.len() <= MOST_ASKED_FOR {
                logs.keys().filter(|name| place.join(name).exists()).cloned().collect()
            } else {
                entries_of(&place).unwrap_or_default().into_iter().map(|(name, _)| name).collect()
            };
            effort += names.len().max(logs.len().min(MOST_ASKED_FOR));
            for name in names {
                if let Some(log) = logs.get_mut(&name) {
                    log.has_news |= log.namesakes_in.insert(below.clone());
                }
            }
        }
    }
    effort
}
