//! One look at all files in sight, which finds the known ones again: by id, or else by content.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use stream_operators::BoxError;
use stream_operators::log::{tell, warn};

use super::candidate::Candidate;
use super::copies::{Likeness, Namesakes, compare, may_have_become};
use super::key::Key;
use super::log::Logs;
use super::names::age_order;
use super::probe::{heads_agree, is_unsettled, open, probe};
use super::sight::Sight;
use super::tracked::{Content, Tracked};
use super::watching::{QUIET_AFTER, Watching};
use crate::input::errors::cannot_read;
use crate::input::file_id::FileId;
use crate::input::listing::absent_folder;
use crate::input::sighting::Sighting;

/// A folder can be read in the middle of a rename, so a file counts as gone only after so many milliseconds.
const GONE_AFTER: i64 = 1000;

pub(super) struct Survey<'a> {
    pub paths: &'a [PathBuf],
    pub logs: &'a mut Logs,
    pub sight: Sight,
    pub watching: Watching,
    pub now: i64,
    /// Whether the job has yet to start.
    pub is_start: bool,
    /// For each candidate, whether it is accounted for.
    pub taken: Vec<bool>,
    pub doubts: Doubts,
}

/// What a survey could not settle.
#[derive(Default)]
pub(super) struct Doubts {
    /// A file moved or changed under it.
    pub is_unsettled: bool,
    /// It may pass, as when a new log has yet to get its owner.
    pub error: Option<BoxError>,
    /// One of the source's own that has just gone. Its files are not given up, as it may only be unmounted.
    absent_folder: Option<PathBuf>,
}

impl Doubts {
    pub fn note<T>(&mut self, path: &Path, result: io::Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        self.is_unsettled = true;
        if !is_unsettled(&error) {
            self.error.get_or_insert_with(|| cannot_read(path.display(), error));
        }
        None
    }
}

/// A log's key, and the place of a file in it.
type Place = (Key, usize);

impl Survey<'_> {
    pub fn find_known_files(&mut self) {
        let mut missing = Vec::new();
        for (key, log) in self.logs.iter() {
            let is_elsewhere = |(_, file): &(usize, &Tracked)| self.sight.find(file.seen.id).is_none();
            missing.extend(log.files.iter().enumerate().filter(is_elsewhere).map(|(at, _)| (key.clone(), at)));
        }
        let files = missing.iter().map(|(key, at)| &self.logs[key].files[*at]);
        self.sight
            .search_for(files.filter(|file| file.missing_since.is_none() || file.held.is_none()).map(|it| &it.seen));
        self.taken = vec![false; self.sight.candidates.len()];

        let mut missing = self.find_by_id();
        if !self.watching.follows {
            self.sight.relate_to_logs(&self.taken, self.logs);
        }
        let mut namesakes = Namesakes::default();
        for (at, candidate) in self.sight.candidates.iter().enumerate().filter(|_| !missing.is_empty()) {
            if !self.taken[at] {
                namesakes.add(at, candidate);
            }
        }
        // A short one, such as a header alone, is in the copy of a longer one too.
        missing.sort_by_key(|place| std::cmp::Reverse(self.file(place).seen.size()));
        for place in missing {
            self.find_by_content(&place, &namesakes.of(self.file(&place).seen.path(), &place.0));
        }
        if let Some(folder) = &self.doubts.absent_folder {
            warn(&format!("the folder `{}` is gone; the job waits for it", folder.display()));
        }
        if self.is_start {
            self.follow_moved_logs();
        }
    }

    fn file(&self, (key, at): &Place) -> &Tracked {
        &self.logs[key].files[*at]
    }

    /// Returns the files that it did not find.
    fn find_by_id(&mut self) -> Vec<Place> {
        let (now, mut missing) = (self.now, Vec::new());
        for (key, log) in self.logs.iter_mut() {
            for (index, file) in log.files.iter_mut().enumerate() {
                let at = self.sight.find(file.seen.id).filter(|&at| !self.taken[at]);
                let candidate = at.map(|at| &self.sight.candidates[at]);
                let earlier_path =
                    candidate.filter(|it| it.path.as_os_str() != file.seen.path).map(|_| file.seen.path.clone());
                if let Some(candidate) = candidate {
                    file.move_to(&candidate.path, now);
                    file.is_in_sight = candidate.is_in_sight(self.watching.follows);
                }
                let found = candidate.map(|it| it.stat).or_else(|| file.held_stat()).map(|stat| {
                    let found = file.refresh(stat, self.watching, now);
                    self.doubts.note(file.seen.path(), found).unwrap_or(Content::Unsettled)
                });
                self.doubts.is_unsettled |= found == Some(Content::Unsettled);
                match at {
                    _ if found == Some(Content::Rewritten) => {
                        // It may be another file that was given the inode.
                        earlier_path.into_iter().for_each(|path| file.seen.path = path);
                        file.lose_id();
                    }
                    Some(at) => {
                        self.taken[at] = true;
                        continue;
                    }
                    None if file.missing_since.is_none() && file.held.is_some() => file.stir(now),
                    None => {}
                }
                missing.push((key.clone(), index));
            }
        }
        missing
    }

    fn find_by_content(&mut self, place: &Place, namesakes: &BTreeSet<usize>) {
        let (now, best) = (self.now, self.best_copy(place, namesakes));
        let rewrite = self.rewrite_of(place, namesakes).filter(|_| best.is_none());
        let is_name_vacant =
            !namesakes.iter().any(|&at| self.sight.candidates[at].path == self.file(place).seen.path());
        let Some(log) = self.logs.get_mut(&place.0) else { return };
        let file = &mut log.files[place.1];
        best.iter().map(|(at, _)| at).chain(&rewrite).for_each(|at| self.taken[*at] = true);
        let absent = absent_folder(self.paths, file.seen.path()).filter(|_| self.watching.goes_on());
        file.was_name_vacant = best.is_none() && absent.is_none() && (file.was_name_vacant || is_name_vacant);
        if let Some(folder) = absent.filter(|_| file.missing_since.is_none() && !self.is_start) {
            self.doubts.absent_folder = Some(folder.to_owned());
        }
        match best {
            // Its writer may still have it open too, and add lines that no copy has.
            _ if file.held.is_some() => _ = file.missing_since.get_or_insert(now),
            Some((at, copy)) => {
                let (name, size) = (copy.path().display(), file.seen.size());
                if file.was_truncated()
                    && copy.path != file.seen.path
                    && !std::mem::replace(&mut log.is_truncated, true)
                {
                    warn(&format!(
                        "`{}` is rotated by copying and truncating, which drops what is written between the two; to lose \
                         nothing, rotate it by renaming",
                        log.path.display()
                    ));
                } else if copy.path == file.seen.path && !self.is_start && !file.seen.is_passed_over {
                    tell(&format!(
                        "`{name}` was replaced by a file that starts with the same {size} bytes, which count once"
                    ));
                }
                file.go_on_in(copy, now);
                file.is_in_sight = self.sight.candidates[at].is_in_sight(self.watching.follows);
            }
            None if rewrite.is_some() || absent.is_some() => file.missing_since = Some(now),
            None if now - *file.missing_since.get_or_insert(now) < GONE_AFTER && self.watching.goes_on() => {}
            None => {
                if self.watching.follows && !file.seen.is_complete && !file.seen.is_passed_over {
                    warn(&format!(
                        "`{}` was {} and no plain, gzip or zstd copy is beside it, so anything that it had beyond {} bytes is not read",
                        file.seen.path().display(),
                        if file.was_truncated() { "truncated or rewritten" } else { "removed" },
                        file.seen.size()
                    ));
                }
                file.give_up();
            }
        }
    }

    /// A watched file that is being written anew, and may come to hold all that it did, as a growing export does.
    fn rewrite_of(&self, place: &Place, namesakes: &BTreeSet<usize>) -> Option<usize> {
        let missing = Some(self.file(place)).filter(|file| !file.was_name_vacant && !self.watching.follows)?;
        let at =
            *namesakes.iter().find(|&&at| !self.taken[at] && self.sight.candidates[at].path == missing.seen.path())?;
        let Candidate { path, stat, .. } = &self.sight.candidates[at];
        let starts_the_same = || {
            let anew = open(path, stat.id).and_then(|file| probe(&file, path));
            anew.is_ok_and(|anew| anew.head.0.is_empty() || heads_agree(&missing.seen, &anew))
        };
        let may_grow = self.watching.goes_on() && stat.age() < QUIET_AFTER && stat.length < missing.seen.stored.length;
        (may_grow && starts_the_same()).then_some(at)
    }

    /// Of several that fit, the oldest: the others are later files with the same header.
    fn best_copy(&mut self, place: &Place, namesakes: &BTreeSet<usize>) -> Option<(usize, Sighting)> {
        let (missing, mut fitting) = (&self.logs[&place.0].files[place.1], Vec::<(Likeness, _, _, _)>::new());
        for &at in namesakes.iter().filter(|&&at| !self.taken[at]) {
            let candidate = &self.sight.candidates[at];
            // What takes the name of a file that was seen to be gone is a new delivery.
            let is_new = missing.was_name_vacant && candidate.path == missing.seen.path();
            if is_new
                || candidate.stat.length == 0
                || !may_have_become(&missing.seen, &place.0, candidate, self.is_start)
            {
                continue;
            }
            let compared = open(&candidate.path, candidate.stat.id).and_then(|file| {
                let mut copy = probe(&file, &candidate.path)?;
                Ok(compare(&missing.seen, &mut copy)?.map(|likeness| (likeness, copy)))
            });
            if let Some((likeness, copy)) = self.doubts.note(&candidate.path, compared).flatten() {
                fitting.push((likeness, (copy.modified, age_order(copy.path(), &place.0)), at, copy));
            }
        }
        fitting.into_iter().min_by_key(|(likeness, age, ..)| (*likeness, *age)).map(|(.., at, copy)| (at, copy))
    }

    /// A log that the paths no longer lead to goes on where they now lead to its latest file.
    fn follow_moved_logs(&mut self) {
        let name_of = |id: FileId| self.sight.candidates[self.sight.find(id)?].listed_as.clone();
        let unwanted = self.logs.iter().filter(|(_, log)| !log.is_wanted);
        let moved: Vec<_> =
            unwanted.filter_map(|(key, log)| Some((key.clone(), name_of(log.files.last()?.seen.id)?))).collect();
        for (old_key, (path, key)) in moved {
            if !self.logs.contains_key(&key)
                && let Some(mut log) = self.logs.remove(&old_key)
            {
                (log.path, log.is_wanted, log.has_news) = (path, true, true);
                self.logs.insert(key, log);
            }
        }
    }
}
