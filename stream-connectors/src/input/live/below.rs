//! Finds the folder below a log to which its older files go, as with logrotate's `olddir`, when no file shows the way.
//!
//! Only their names then tie those files to the log. To keep another log's lines out, all of these must hold:
//!
//! - The log has changed since the job's first start.
//! - No new older file of it has turned up elsewhere.
//! - A file there starts with the log's whole name, and is newer than that start and than all that was read.
//! - If the log was seen empty and is still the same file, that one was made since, as `copytruncate` makes it.
//! - The folder has never been seen to hold a log of the same name.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use stream_operators::log::tell;

use super::folders::files_in_and_below;
use super::key::{Key, folder_of};
use super::log::{Home, Log, Logs};
use super::names::logs_of;
use super::probe::Stat;
use super::watching::QUIET_AFTER;
use crate::input::file_id::{FileId, nanoseconds};

/// A file system's clock may be a little behind.
const CLOCK_SLACK: Duration = Duration::from_millis(500);

pub(super) struct Below {
    pub first_start: u64,
    searches: HashMap<Key, Search>,
}

#[derive(Default)]
struct Search {
    /// What had the log's name then, unless a rotation may still have been under way.
    holds_for: Option<Option<Stat>>,
    /// The file that had the name when it was last seen empty, and the time then.
    empty: Option<(FileId, u64)>,
    homes: Vec<PathBuf>,
}

impl Below {
    pub fn new(first_start: u64) -> Self {
        Self { first_start, searches: HashMap::new() }
    }

    /// The homes of the `untraced` logs. It lists folders only for those that have changed since the last call.
    pub fn homes(&mut self, untraced: &BTreeMap<Key, PathBuf>, logs: &Logs, effort: &mut usize) -> Vec<Home> {
        self.searches.retain(|key, _| untraced.contains_key(key));
        let mut changed = BTreeMap::<&Path, HashMap<&OsStr, &Key>>::new();
        let (mut empty, now) = (Vec::new(), nanoseconds(SystemTime::now() - CLOCK_SLACK));
        for (key, path) in untraced {
            let (stat, Some(name)) = (Stat::at(path), path.file_name()) else { continue };
            let search = self.searches.entry(key.clone()).or_default();
            search.empty.take_if(|(id, _)| stat.is_none_or(|stat| stat.id != *id));
            let is_untouched = stat.is_some_and(|stat| stat.modified < self.first_start);
            if !is_untouched && search.holds_for != Some(stat) {
                search.holds_for = stat.is_none_or(|stat| stat.age() > QUIET_AFTER).then_some(stat);
                changed.entry(folder_of(path)).or_default().insert(name, key);
            }
            empty.extend(stat.filter(|stat| stat.length == 0).map(|stat| (key, stat.id)));
        }
        for (folder, keys) in changed {
            for (path, _) in files_in_and_below(folder).filter(|(path, _)| folder_of(path) != folder) {
                *effort += 1;
                self.consider(&path, &keys, logs);
            }
        }
        for (key, id) in empty {
            self.searches.entry(key.clone()).or_default().empty = Some((id, now));
        }
        let homes = self.searches.iter().flat_map(|(key, it)| it.homes.iter().map(|home| (home.clone(), key.clone())));
        homes.collect()
    }

    fn consider(&mut self, file: &Path, keys: &HashMap<&OsStr, &Key>, logs: &Logs) {
        let with_key = |home: PathBuf| Some((*keys.get(home.file_name()?)?, home));
        let Some((key, home)) = logs_of(file).into_iter().find_map(with_key) else { return };
        let Some(search) = self.searches.get_mut(key).filter(|search| !search.homes.contains(&home)) else { return };
        let (folder, log) = (folder_of(file), logs.get(key));
        let (name, log_name) = (file.file_name().unwrap_or_default(), home.file_name().unwrap_or_default());
        // `app.2024-03-01.log` is more likely to be written by another program than to have been rotated.
        let has_whole_name = name.as_encoded_bytes().starts_with(log_name.as_encoded_bytes());
        if !has_whole_name || log.is_some_and(|log| log.has_had_namesake_in(folder)) || home.exists() {
            return;
        }
        let unread_from = log.map_or(0, Log::unread_from).max(self.first_start);
        let is_made_since =
            |stat: Stat| stat.id.created().zip(search.empty).is_none_or(|(made, (_, seen))| made >= seen);
        if Stat::at(file).is_some_and(|stat| stat.length > 0 && stat.modified >= unread_from && is_made_since(stat)) {
            let (folder, log, file) = (folder.display(), log_name.display(), name.display());
            tell(&format!("looking in `{folder}` for older files of `{log}`, since it has one called `{file}`"));
            search.homes.push(home);
        }
    }
}
