//! The files that a survey can see: those that the source's paths lead to, and the older files beside its logs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use stream_operators::BoxError;

use super::below::Below;
use super::candidate::Candidate;
use super::folders::{Subfolders, files_in_and_below, is_folder};
use super::key::{Key, Keys, folder_of};
use super::log::{Home, Log, Logs};
use super::names::{family_of, logs_of};
use super::probe::Stat;
use crate::input::file_id::FileId;
use crate::input::listing::{Listed, MayLack, entries_of, identity, list};
use crate::input::sighting::Sighting;

#[derive(Default)]
pub(super) struct Sight {
    /// Each file once.
    pub candidates: Vec<Candidate>,
    by_id: HashMap<FileId, usize>,
    /// By the key of each listed path, the file that it leads to.
    pub named: HashMap<Key, FileId>,
    /// How many names were looked at.
    pub effort: usize,
    /// Of the folders in which it looked for older files.
    pub subfolders: Subfolders,
    keys: Keys,
    /// The key of each followed log, by each path after which its older files may be named.
    homes: HashMap<Key, Key>,
}

impl Sight {
    pub fn take(paths: &[PathBuf], logs: &Logs, follows: bool, below: &mut Below) -> Result<Self, BoxError> {
        Ok(Self::of(list(paths, MayLack::Anything)?.files, logs, follows, below))
    }

    pub fn of(listed: Vec<Listed>, logs: &Logs, follows: bool, below: &mut Below) -> Self {
        let (mut sight, mut homes, count) = (Self::default(), Vec::new(), listed.len());
        (sight.candidates, sight.by_id, sight.named) =
            (Vec::with_capacity(count), HashMap::with_capacity(count), HashMap::with_capacity(count));
        for Listed { path: name, metadata, is_link } in listed.into_iter().filter(|file| file.metadata.is_file()) {
            let (key, path) = (sight.keys.of(&name), if is_link { identity(&name) } else { name.clone() });
            let stat = Stat::of(&metadata, &path);
            sight.named.insert(key.clone(), stat.id);
            homes.extend(follows.then(|| (path.clone(), key.clone())));
            sight.add(Candidate { path, stat, listed_as: Some((name, key)), older_of: None });
        }
        sight.effort = sight.candidates.len();
        if follows {
            homes
                .extend(logs.iter().filter(|(_, log)| log.is_wanted).map(|(key, log)| (log.path.clone(), key.clone())));
            sight.add_older_files(homes, logs, below);
        }
        sight
    }

    fn add(&mut self, candidate: Candidate) {
        if *self.by_id.entry(candidate.stat.id).or_insert(self.candidates.len()) == self.candidates.len() {
            self.candidates.push(candidate);
        }
    }

    pub fn find(&self, id: FileId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The same for two looks between which no file of these logs was made, moved or removed, and no copy was begun.
    pub fn outline(&self, logs: &HashSet<&Key>) -> HashSet<(&Path, FileId, bool)> {
        let is_theirs = |file: &&Candidate| {
            file.older_of.iter().chain(file.listed_as.iter().map(|(_, key)| key)).any(|key| logs.contains(key))
        };
        let files = self.candidates.iter().filter(is_theirs);
        files.map(|file| (&*file.path, file.stat.id, file.older_of.is_some() && file.stat.length == 0)).collect()
    }

    fn add_older_files(&mut self, mut homes: Vec<Home>, logs: &Logs, below: &mut Below) {
        // Where one older file has gone, as with logrotate's `olddir`, the next ones will go too.
        for (key, log) in logs.iter().filter(|(_, log)| log.is_wanted) {
            let elsewhere = log.files.iter().map(|file| file.seen.path()).filter(|it| it.parent() != log.path.parent());
            homes.extend(elsewhere.map(|path| (folder_of(path).join(family_of(path)), key.clone())));
        }
        self.look_in(homes);
        let by_name = below.homes(&self.untraced(logs, below.first_start), logs, &mut self.effort);
        self.look_in(by_name);
    }

    /// The path of each log, known or new, for which no file shows where its older ones go.
    fn untraced(&self, logs: &Logs, first_start: u64) -> BTreeMap<Key, PathBuf> {
        let known = logs.iter().filter(|(_, log)| log.is_wanted && log.has_left_no_trace());
        let listed = self.candidates.iter().filter(|it| it.older_of.is_none()).filter_map(|it| it.listed_as.as_ref());
        let new = listed.filter(|(_, key)| !logs.contains_key(key)).map(|(path, key)| (key.clone(), path.clone()));
        let mut untraced: BTreeMap<_, _> = known.map(|(key, log)| (key.clone(), log.path.clone())).chain(new).collect();
        for Candidate { stat, older_of, .. } in self.candidates.iter().filter(|it| it.stat.modified >= first_start) {
            let is_known = |log: &Log| log.files.iter().any(|file| file.seen.id == stat.id);
            if let Some(key) = older_of
                && untraced.contains_key(key)
                && !logs.get(key).is_some_and(is_known)
            {
                untraced.remove(key);
            }
        }
        untraced
    }

    fn look_in(&mut self, homes: Vec<Home>) {
        let folders: BTreeSet<_> = homes.iter().map(|(home, _)| folder_of(home).to_owned()).collect();
        for (home, key) in homes {
            let home = self.keys.of(&home);
            self.homes.entry(home).or_insert(key);
        }
        for folder in folders {
            // A log may be readable in a folder that is not.
            let entries = entries_of(&folder).unwrap_or_default();
            self.effort += entries.len();
            let (below, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, entry)| is_folder(entry));
            files.into_iter().for_each(|(name, _)| self.add_if_older(folder.join(name)));
            self.subfolders.insert(folder, below.into_iter().map(|(name, _)| name).collect());
        }
    }

    fn add_if_older(&mut self, path: PathBuf) {
        let Some(key) = logs_of(&path).iter().find_map(|log| self.homes.get(&self.keys.of(log)).cloned()) else {
            return;
        };
        let Some(stat) = Stat::at(&path) else { return };
        self.add(Candidate { path, stat, listed_as: None, older_of: None });
        let candidate = &mut self.candidates[self.by_id[&stat.id]];
        // A link may have the followed name, and lead to a file with a date in its own.
        if candidate.listed_as.as_ref().is_none_or(|(_, own)| *own != key) {
            candidate.older_of = Some(key);
        }
    }

    /// Notes which of the files that are not `taken` have the name of a log's older file. A watch needs no more.
    pub fn relate_to_logs(&mut self, taken: &[bool], logs: &Logs) {
        for (candidate, _) in self.candidates.iter_mut().zip(taken).filter(|(_, is_taken)| !**is_taken) {
            let mut keys = logs_of(&candidate.path).into_iter().map(|log| self.keys.of(&log));
            candidate.older_of = keys.find(|key| logs.contains_key(key) || self.named.contains_key(key));
        }
    }

    /// Looks further for files that are not where they were: in their folders, and those just below.
    pub fn search_for<'a>(&mut self, missing: impl Iterator<Item = &'a Sighting>) {
        let (mut folders, mut inodes, mut families) = (BTreeSet::new(), HashSet::new(), HashSet::new());
        for seen in missing {
            let (path, id) = (seen.path(), seen.id);
            if let Some(stat) = Stat::at(path).filter(|stat| stat.id == id) {
                self.add(Candidate { path: path.to_owned(), stat, listed_as: None, older_of: None });
                continue;
            }
            folders.insert(folder_of(path));
            inodes.insert(id.inode());
            families.insert(family_of(path));
        }
        for (path, entry) in folders.into_iter().flat_map(files_in_and_below) {
            if (may_be_among(&entry, &inodes) || families.contains(&family_of(&path)))
                && let Some(stat) = Stat::at(&path)
            {
                self.add(Candidate { path, stat, listed_as: None, older_of: None });
            }
        }
    }
}

#[cfg(unix)]
fn may_be_among(entry: &DirEntry, inodes: &HashSet<u64>) -> bool {
    inodes.contains(&std::os::unix::fs::DirEntryExt::ino(entry))
}

#[cfg(not(unix))]
fn may_be_among(_: &DirEntry, _: &HashSet<u64>) -> bool {
    false
}
