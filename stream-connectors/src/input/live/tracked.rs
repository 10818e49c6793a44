//! What the lookout knows of one file.

use std::fs::File;
use std::io;
use std::path::Path;

use super::probe::{Stat, heads_agree, is_unsettled, open, probe};
use super::watching::{QUIET_AFTER, Watching};
use crate::input::file_id::FileId;
use crate::input::sighting::Sighting;

pub(super) struct Tracked {
    pub seen: Sighting,
    /// Through this it can be seen to grow after it has lost its name.
    pub held: Option<File>,
    /// When it was last seen to change or move.
    pub stirred: Option<i64>,
    /// From when it counts as quiet. `None` before the first look.
    pub quiet_from: Option<i64>,
    pub missing_since: Option<i64>,
    /// Whether no file had its name at some look since then.
    pub was_name_vacant: bool,
    /// Whether a later survey would find it, as it is listed or has the name of a rotated file.
    pub is_in_sight: bool,
    /// Its size at the look before the last.
    pub size_before: u64,
    pub has_news: bool,
}

/// What a second look at a file shows.
#[derive(PartialEq)]
pub(super) enum Content {
    /// It holds what it did, and perhaps more.
    Intact,
    Rewritten,
    /// It moved or changed just then.
    Unsettled,
}

impl Tracked {
    pub fn new(seen: Sighting) -> Self {
        let (held, stirred, quiet_from, missing_since) = Default::default();
        let (size_before, has_news, seen) = (seen.size(), seen.is_gone, Sighting { is_gone: false, ..seen });
        Self {
            seen,
            held,
            stirred,
            quiet_from,
            missing_since,
            was_name_vacant: false,
            is_in_sight: true,
            size_before,
            has_news,
        }
    }

    pub fn stir(&mut self, now: i64) {
        (self.stirred, self.quiet_from, self.has_news) = (Some(now), Some(now + QUIET_AFTER), true);
    }

    pub fn is_quiet(&self, now: i64) -> bool {
        self.quiet_from.is_some_and(|from| from <= now)
    }

    pub fn is_busy(&self, now: i64) -> bool {
        self.stirred.is_some() && !self.is_quiet(now)
    }

    pub fn move_to(&mut self, path: &Path, now: i64) {
        (self.missing_since, self.was_name_vacant) = (None, false);
        if self.seen.path != path.as_os_str() {
            self.seen.path = path.into();
            self.stir(now);
        }
    }

    /// `stat` is of a file with its id.
    pub fn refresh(&mut self, stat: Stat, watching: Watching, now: i64) -> io::Result<Content> {
        self.size_before = self.seen.size();
        if stat == Stat::last_of(&self.seen) {
            return Ok(Content::Intact);
        }
        if self.seen.is_passed_over && self.seen.head.0.is_empty() {
            return Ok(Content::Intact);
        }
        let later = match self.with_file(|file| Ok((probe(file, self.seen.path())?, self.seen.stored.is_in(file)?))) {
            Ok((later, true)) if self.seen.head.0.is_empty() || heads_agree(&self.seen, &later) => later,
            Ok(_) => return Ok(Content::Rewritten),
            Err(error) if is_unsettled(&error) => return Ok(Content::Unsettled),
            Err(error) => return Err(error),
        };
        let seen = &mut self.seen;
        if later.stored == seen.stored {
            // An export may have been written anew with other values. A log's time moves just before its length does.
            seen.edition += u32::from(!watching.follows);
        } else {
            seen.unpacked = None;
        }
        (seen.modified, seen.head, seen.stored) = (later.modified, later.head, later.stored);
        self.stir(now);
        Ok(Content::Intact)
    }

    /// Looks for growth. `named` is of the file that has its log's name, if that is known.
    pub fn is_in_place(&mut self, named: Option<Stat>, watching: Watching, now: i64) -> bool {
        let stat = match self.missing_since {
            Some(_) if self.held.is_none() => return true,
            Some(_) => self.held_stat(),
            None => named.filter(|stat| stat.id == self.seen.id).or_else(|| Stat::at(self.seen.path())),
        };
        stat.filter(|stat| stat.id == self.seen.id)
            .is_some_and(|stat| self.refresh(stat, watching, now).is_ok_and(|found| found == Content::Intact))
    }

    /// The file with its id holds something else now.
    pub fn lose_id(&mut self) {
        (self.seen.id, self.seen.is_held, self.held, self.has_news) = (FileId::default(), false, None, true);
    }

    pub fn was_truncated(&self) -> bool {
        self.seen.id == FileId::default()
    }

    pub fn go_on_in(&mut self, copy: Sighting, now: i64) {
        let Sighting { number, is_passed_over, edition, earlier_size, .. } = self.seen;
        let is_unpacked = self.seen.content().is_none() && !copy.is_packed;
        // What came just before a truncation and is not in the copy was dropped by the rotation, which no reader can help.
        let known = if self.was_truncated() { self.size_before } else { self.seen.size() };
        self.seen = Sighting {
            number,
            is_passed_over,
            earlier_size: if is_unpacked { 0 } else { earlier_size.max(known) },
            edition: edition + u32::from(is_unpacked || copy.path == self.seen.path),
            ..copy
        };
        (self.missing_since, self.size_before) = (None, self.seen.size());
        self.stir(now);
    }

    pub fn give_up(&mut self) {
        (self.seen.is_gone, self.seen.is_complete, self.seen.is_held) = (true, true, false);
        (self.held, self.has_news) = (None, true);
    }

    fn with_file<T>(&self, look: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match &self.held {
            Some(file) => look(file),
            None => look(&open(self.seen.path(), self.seen.id)?),
        }
    }

    /// Of the file that is held open.
    pub fn held_stat(&self) -> Option<Stat> {
        let metadata = self.held.as_ref()?.metadata().ok()?;
        Some(Stat { id: self.seen.id, ..Stat::of(&metadata, self.seen.path()) })
    }
}
