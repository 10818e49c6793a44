//! What the lookout knows of one name and its files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use stream_operators::Split;

use super::key::Key;
use super::names::is_of_archive;
use super::probe::{Stat, open};
use super::tracked::Tracked;
use super::watching::{QUIET_AFTER, Watching};
use crate::input::file_id::FileId;
use crate::input::position::{FilePosition, FileSplit};
use crate::input::sighting::{Live, LiveFile};

pub(super) type Logs = BTreeMap<Key, Log>;

/// A path after which a log's older files are named, and the key of that log.
pub(super) type Home = (PathBuf, Key);

pub(super) struct Log {
    pub split: String,
    pub path: PathBuf,
    /// Oldest first.
    pub files: Vec<Tracked>,
    /// The file that has the name.
    pub current: Option<FileId>,
    /// Whether that file is a known one, perhaps of another log.
    pub is_current_known: bool,
    /// When it last had one, if it has none.
    pub vacant_since: Option<i64>,
    /// Whether the source's paths lead to it.
    pub is_wanted: bool,
    /// Whether it is one of those paths itself, and so is waited for however long it is missing.
    pub is_named: bool,
    /// An older file that the paths do not lead to is passed over if it was changed before this.
    pub passes_over_before: u64,
    /// The files that were read and are gone were all last changed before this.
    pub forgotten_before: u64,
    /// The folders just below that have held another log of its name.
    pub namesakes_in: BTreeSet<OsString>,
    pub is_followed: bool,
    /// Whether the user has been warned that it is rotated by truncating.
    pub is_truncated: bool,
    pub has_news: bool,
}

impl Log {
    pub fn new(split: String, path: PathBuf) -> Self {
        Self {
            split,
            path,
            files: Vec::new(),
            current: None,
            is_current_known: false,
            vacant_since: None,
            is_wanted: true,
            is_named: false,
            passes_over_before: 0,
            forgotten_before: 0,
            namesakes_in: BTreeSet::new(),
            is_followed: false,
            is_truncated: false,
            has_news: false,
        }
    }

    pub fn is_busy(&self, now: i64) -> bool {
        self.files.iter().any(|file| file.is_busy(now))
    }

    fn read_files(&self) -> impl DoubleEndedIterator<Item = &Tracked> {
        self.files.iter().filter(|file| !file.seen.is_passed_over)
    }

    /// The time from which on an older file at this place is read, given when the job first started.
    pub fn reads_from(&self, older: &Path, first_start: u64) -> u64 {
        // Those beside the log were all noted at the start. A folder of older files is found only later.
        if older.parent() == self.path.parent() {
            return self.passes_over_before;
        }
        let earliest = self.read_files().map(|file| file.seen.modified).min();
        earliest.unwrap_or(first_start.max(self.forgotten_before)).max(self.passes_over_before)
    }

    /// A time just after the last line that was seen.
    pub fn unread_from(&self) -> u64 {
        self.read_files().map(|file| file.seen.modified.saturating_add(1)).fold(self.forgotten_before, u64::max)
    }

    /// Whether it lacks a latest file that could show where its older ones go.
    pub fn has_left_no_trace(&self) -> bool {
        self.read_files().next_back().is_none_or(|file| file.missing_since.is_some())
    }

    pub fn has_had_namesake_in(&self, folder: &Path) -> bool {
        folder.file_name().is_some_and(|name| self.namesakes_in.contains(name))
    }

    /// Looks for growth, and returns whether nothing else has happened.
    pub fn sweep(&mut self, watching: Watching, now: i64) -> bool {
        let named = watching.follows.then(|| Stat::at(&self.path)).flatten();
        let is_known = |stat: Stat| {
            stat.length == 0 || self.is_current_known || self.files.iter().any(|file| file.seen.id == stat.id)
        };
        if self.is_followed && (named.map(|stat| stat.id) != self.current || !named.is_none_or(is_known)) {
            return false;
        }
        let mut files = self.files.iter_mut().filter(|file| !(watching.follows && file.seen.is_complete));
        files.all(|file| file.is_in_place(named, watching, now))
    }

    /// Notes what the passing of time has settled.
    pub fn keep_up(&mut self, watching: Watching, now: i64) {
        self.vacant_since = self.vacant_since.or(Some(now)).filter(|_| self.current.is_none());
        let is_awaited = self.vacant_since.is_none_or(|since| self.is_followed && now - since < QUIET_AFTER);
        let is_followed =
            watching.follows && self.is_wanted && !is_of_archive(&self.path) && (self.is_named || is_awaited);
        self.has_news |= std::mem::replace(&mut self.is_followed, is_followed) != is_followed;
        for file in self.files.iter_mut().filter(|file| !file.seen.is_gone) {
            file.quiet_from.get_or_insert_with(|| now + QUIET_AFTER - Stat::last_of(&file.seen).age());
            if file.missing_since.is_some() && file.held.is_none() {
                continue;
            }
            let is_written = is_followed && self.current == Some(file.seen.id);
            let is_complete = !watching.goes_on() || (file.is_quiet(now) && !is_written);
            file.has_news |= std::mem::replace(&mut file.seen.is_complete, is_complete) != is_complete;
            if is_complete && !file.is_in_sight && file.missing_since.is_none() {
                file.give_up();
            }
        }
    }

    /// Keeps files open while they are written, as far as there is `room`.
    pub fn hold_files(&mut self, holds_silent_ones: bool, mut room: Option<&mut usize>, now: i64) {
        // The reader may have a file open that went before the lookout could.
        for file in self.files.iter_mut().filter(|file| file.missing_since.is_none() || file.held.is_some()) {
            let seen = &file.seen;
            let may_grow = !(seen.is_complete || seen.is_packed || seen.is_passed_over);
            if !may_grow || !(holds_silent_ones || file.is_busy(now)) {
                file.held = None;
            } else if file.held.is_none()
                && file.missing_since.is_none()
                && let Some(room) = room.as_deref_mut().filter(|room| **room > 0)
            {
                let Ok(open) = open(seen.path(), seen.id) else { continue };
                file.held = Some(open);
                *room -= 1;
            }
            file.has_news |= std::mem::replace(&mut file.seen.is_held, file.held.is_some()) != file.held.is_some();
        }
    }

    /// What has changed since the last call. Files that are gone are then forgotten.
    pub fn take_news<M: Default>(&mut self, since: u64) -> Option<FileSplit<M>> {
        let has_news = |file: &mut Tracked| std::mem::take(&mut file.has_news).then(|| file.seen.clone());
        let mut files: Vec<_> = self.files.iter_mut().filter_map(has_news).map(LiveFile::unread).collect();
        files.shrink_to_fit();
        if !std::mem::take(&mut self.has_news) && files.is_empty() {
            return None;
        }
        let gone = self.read_files().filter(|file| file.seen.is_gone && self.is_followed);
        self.forgotten_before =
            gone.map(|file| file.seen.modified.saturating_add(1)).fold(self.forgotten_before, u64::max);
        self.files.retain(|file| !file.seen.is_gone);
        let (forgotten_before, namesakes_in) = (self.forgotten_before, self.namesakes_in.clone());
        let live = Live { is_followed: self.is_followed, since, forgotten_before, namesakes_in, files };
        Some(Split::new(&self.split, FilePosition::of_live(&self.path, live)))
    }
}
