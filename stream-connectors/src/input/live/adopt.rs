//! Gives the files that no log knows to a log, in the order in which they were written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use stream_operators::log::tell;

use super::candidate::Candidate;
use super::copies::{is_copy_of, originals_of};
use super::key::Key;
use super::log::Log;
use super::names::{age_order, is_of_archive};
use super::probe::{Stat, open, probe};
use super::survey::Survey;
use super::tracked::Tracked;
use super::watching::QUIET_AFTER;
use crate::input::file_id::FileId;
use crate::input::listing::name_of;
use crate::input::sighting::{Print, Sighting};

/// A watched file that changed within so many milliseconds, or within the interval, may be half written.
const SETTLING_TIME: i64 = 1000;

/// What one survey leaves to the next.
#[derive(Default)]
pub(super) struct Intake {
    pub next_number: u64,
    /// When the job first started, in nanoseconds since the epoch.
    pub since: u64,
    /// Whether it had no log at the start of this run.
    pub knows_nothing: bool,
    pub split_names: HashSet<String>,
    /// New files that were too fresh to be read.
    fresh: HashMap<FileId, Stat>,
    /// Copies of files that are still there, and whether the user has been told.
    copies: HashMap<Stat, bool>,
    /// Those that the last survey found. Unless it adopts their originals, these may be truncated unread.
    new_copies: Vec<Stat>,
}

/// New files by the key of their log, and the path of that.
pub(super) type Newcomers = BTreeMap<Key, (PathBuf, Vec<Tracked>)>;

impl Survey<'_> {
    pub fn newcomers(&mut self, intake: &mut Intake) -> Newcomers {
        let (fresh, copies) = (std::mem::take(&mut intake.fresh), std::mem::take(&mut intake.copies));
        intake.new_copies.clear();
        let mut unknown: Vec<_> = (0..self.taken.len()).filter(|&at| !self.taken[at]).collect();
        // Originals come before their copies.
        unknown.sort_by_cached_key(|&at| {
            (is_of_archive(&self.sight.candidates[at].path), self.sight.candidates[at].older_of.is_some())
        });
        let has_archives = !unknown.is_empty() && self.sight.candidates.iter().any(|it| is_of_archive(&it.path));
        let places: Vec<_> =
            unknown.iter().map(|&at| self.places_of_original(&self.sight.candidates[at], has_archives)).collect();
        let (mut newcomers, mut originals) = (Newcomers::new(), self.possible_originals(&places));
        // The paths of new files that have to wait, and with them their copies.
        let mut waiting = HashSet::new();
        for (at, places) in unknown.into_iter().zip(places) {
            let candidate = self.sight.candidates[at].clone();
            let (stat, Some((path, key))) = (candidate.stat, self.log_for(&candidate, &newcomers)) else { continue };
            if self.watching.follows && !is_of_archive(&candidate.path) {
                newcomers.entry(key.clone()).or_insert_with(|| (path.clone(), Vec::new()));
            }
            if stat.length == 0 {
                continue;
            }
            if self.is_too_fresh(stat, fresh.get(&stat.id)) {
                intake.fresh.insert(stat.id, stat);
                waiting.insert(candidate.path);
                continue;
            }
            if places.iter().any(|place| waiting.contains(place)) {
                intake.fresh.insert(stat.id, stat);
                continue;
            }
            if let Some(&is_told) = copies.get(&stat) {
                let tells = !is_told && stat.age() > QUIET_AFTER && candidate.listed_as.is_some();
                if tells {
                    tell(&format!(
                        "passing over `{}`, which is a copy of a file that is read",
                        candidate.path.display()
                    ));
                }
                intake.copies.insert(stat, is_told || tells);
                continue;
            }
            let Some(seen) = self.describe(&candidate, &key, intake) else {
                waiting.extend(Some(candidate.path).filter(|path| !is_of_archive(path)));
                continue;
            };
            let mut known = places.iter().filter_map(|place| originals.get(place)?.as_ref());
            let is_copy = known.try_fold(false, |found, original| Ok(found || is_copy_of(original, &seen)?));
            match self.doubts.note(&candidate.path, is_copy) {
                Some(true) => intake.new_copies.push(stat),
                Some(false) => {
                    originals.get_mut(&candidate.path).into_iter().for_each(|original| *original = Some(seen.clone()));
                    newcomers.entry(key).or_insert_with(|| (path, Vec::with_capacity(1))).1.push(Tracked::new(seen));
                }
                None => {}
            }
        }
        newcomers
    }

    /// The path and key of the log that a new file belongs to.
    fn log_for(&self, candidate: &Candidate, newcomers: &Newcomers) -> Option<(PathBuf, Key)> {
        let known = |key: &Key| {
            let path = self.logs.get(key).map(|log| &log.path).or_else(|| Some(&newcomers.get(key)?.0))?;
            Some((path.clone(), key.clone()))
        };
        let takes_new_names = self.is_start || self.watching.interval.is_some();
        let own =
            || candidate.listed_as.as_ref().and_then(|own| known(&own.1).or(takes_new_names.then(|| own.clone())));
        candidate.older_of.as_ref().filter(|_| self.watching.follows).and_then(known).or_else(own)
    }

    /// One that only grows is safe to read. Space that was set aside for a download is not.
    fn is_too_fresh(&self, stat: Stat, before: Option<&Stat>) -> bool {
        let Some(interval) = self.watching.interval.filter(|_| !self.watching.follows) else { return false };
        let is_skipped = self.is_start && self.watching.starts_at_end;
        let is_steady = before.is_some_and(|before| *before == stat || before.length < stat.length);
        !is_skipped && !is_steady && stat.age() < SETTLING_TIME.min(interval.get())
    }

    fn describe(&mut self, candidate: &Candidate, key: &Key, intake: &Intake) -> Option<Sighting> {
        let (path, Stat { id, length, modified }) = (&candidate.path, candidate.stat);
        let log = self.logs.get(key);
        let is_first_sight = log.is_none() && self.is_start && intake.knows_nothing;
        let reads_from = log.map_or(intake.since, |log| log.reads_from(path, intake.since));
        let is_passed_over = candidate.listed_as.is_none() && (is_first_sight || modified < reads_from);
        let seen = match open(path, id).and_then(|file| probe(&file, path)) {
            Err(_) if is_passed_over && path.exists() => {
                Sighting { path: path.into(), id, modified, stored: Print { length, tail: 0 }, ..Sighting::default() }
            }
            probed => self.doubts.note(path, probed)?,
        };
        // What it will hold cannot be told yet. If it stays so, its reader says what is wrong.
        let is_unfinished = seen.head.0.is_empty() && self.watching.goes_on() && candidate.stat.age() < QUIET_AFTER;
        (is_passed_over || !is_unfinished).then_some(Sighting { is_passed_over, ..seen })
    }

    fn places_of_original(&self, candidate: &Candidate, has_archives: bool) -> Vec<PathBuf> {
        let written = candidate.older_of.as_ref().and_then(|log| self.sight.find(*self.sight.named.get(log)?));
        originals_of(&candidate.path, has_archives)
            .into_iter()
            .chain(written.map(|at| self.sight.candidates[at].path.clone()))
            .collect()
    }

    /// The known files at these places.
    fn possible_originals(&self, places: &[Vec<PathBuf>]) -> HashMap<PathBuf, Option<Sighting>> {
        let mut originals: HashMap<_, _> = places.iter().flatten().map(|place| (place.clone(), None)).collect();
        let has_any = !originals.is_empty();
        let files = self.logs.values().flat_map(|log| &log.files).filter(|_| has_any);
        for file in files.filter(|file| file.missing_since.is_none() && !file.seen.is_gone) {
            originals.get_mut(file.seen.path()).into_iter().for_each(|original| *original = Some(file.seen.clone()));
        }
        originals
    }

    pub fn adopt(&mut self, newcomers: Newcomers, intake: &mut Intake) {
        intake.copies.extend(intake.new_copies.drain(..).map(|stat| (stat, false)));
        for (key, (path, mut files)) in newcomers {
            let current = self.sight.named.get(&key).copied();
            files.sort_by_cached_key(|Tracked { seen, .. }| {
                (Some(seen.id) == current, seen.modified, age_order(seen.path(), &key))
            });
            let log = self.logs.entry(key).or_insert_with(|| {
                let mut names =
                    (1..).map(|count| name_of(&path) + &if count > 1 { format!(" ({count})") } else { String::new() });
                let name = names.find(|name| intake.split_names.insert(name.clone())).unwrap_or_default();
                Log { has_news: true, ..Log::new(name, path) }
            });
            // All that the writer put in the last file before it began the next is then known, and is read first.
            for file in log.files.iter_mut().filter(|file| !files.is_empty() && !file.seen.is_complete) {
                file.is_in_place(None, self.watching, self.now);
            }
            log.files.reserve_exact(files.len());
            for mut file in files {
                (file.seen.number, file.has_news) = (intake.next_number, true);
                file.stirred = (!self.is_start && self.watching.follows).then_some(self.now);
                intake.next_number += 1;
                log.files.push(file);
            }
        }
    }
}
