//! Finds the folder below a log to which its older files go, as with logrotate's `olddir`, when no file shows the way.
//!
//! Only their names then tie those files to the log. To keep another log's lines out, all of these must hold:
//!
//! - The log has changed since the job's first start, and so has one of those files.
//! - No older file of it has turned up elsewhere.
//! - The folder has never been seen to hold a log of the same name.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use stream_operators::log::tell;

use super::folders::files_in_and_below;
use super::key::{Key, folder_of};
use super::names::logs_of;
use super::probe::Stat;
use super::sight::{Home, Logs};
use super::watching::QUIET_AFTER;

pub(super) struct Below {
    pub first_start: u64,
    searches: HashMap<Key, Search>,
}

#[derive(Default)]
struct Search {
    /// What had the log's name then, unless a rotation may still have been under way.
    holds_for: Option<Option<Stat>>,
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
        for (key, path) in untraced {
            let (stat, Some(name)) = (Stat::at(path), path.file_name()) else { continue };
            if stat.is_some_and(|stat| stat.modified < self.first_start) {
                continue;
            }
            let search = self.searches.entry(key.clone()).or_default();
            if search.holds_for != Some(stat) {
                search.holds_for = stat.is_none_or(|stat| stat.age() > QUIET_AFTER).then_some(stat);
                changed.entry(folder_of(path)).or_default().insert(name, key);
            }
        }
        for (folder, keys) in changed {
            for (path, _) in files_in_and_below(folder).filter(|(path, _)| folder_of(path) != folder) {
                *effort += 1;
                self.consider(&path, &keys, logs);
            }
        }
        let homes = self.searches.iter().flat_map(|(key, it)| it.homes.iter().map(|home| (home.clone(), key.clone())));
        homes.collect()
    }

    fn consider(&mut self, file: &Path, keys: &HashMap<&OsStr, &Key>, logs: &Logs) {
        let with_key = |home: PathBuf| Some((*keys.get(home.file_name()?)?, home));
        let Some((key, home)) = logs_of(file).into_iter().find_map(with_key) else { return };
        let Some(search) = self.searches.get_mut(key).filter(|search| !search.homes.contains(&home)) else { return };
        let had_namesake = logs.get(key).is_some_and(|log| log.has_had_namesake_in(folder_of(file)));
        if had_namesake || home.exists() || Stat::at(file).is_none_or(|stat| stat.modified < self.first_start) {
            return;
        }
        tell(&format!("reading `{}` as an older file of `{}`, as its name suggests", file.display(), key.display()));
        search.homes.push(home);
    }
}
