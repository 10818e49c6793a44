//! Tells whether a file with a new id holds what a known one did.
//!
//! Equal content alone does not show that: two sensors may report the same. The names must be related too.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::candidate::Candidate;
use super::names::{age_order, family_of, is_of_archive, logs_of, without_compression};
use super::probe::{heads_agree, open, starts_agree, unpacked_print};
use crate::input::sighting::Sighting;

/// How a file relates to one that is no longer where it was. The better comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// It holds all that the other was seen to.
    Whole,
    /// It holds the start of that, as a copy does that was made while the log was written.
    Start,
}

/// Whether the names are of one file with and without compression.
pub(super) fn is_other_form(one: &Path, other: &Path) -> bool {
    is_of_archive(one) != is_of_archive(other) && without_compression(one) == without_compression(other)
}

/// Whether a missing file of the log with this key may have become the candidate. Before a job starts, its folder may
/// have been moved.
pub(super) fn may_have_become(missing: &Sighting, log: &Path, candidate: &Candidate, is_start: bool) -> bool {
    let (old, new) = (missing.path(), &*candidate.path);
    let is_recompressed = is_of_archive(old) != is_of_archive(new) && family_of(old) == family_of(new);
    old == new
        || (is_start && old.file_name() == new.file_name())
        || (is_recompressed && old.parent() == new.parent())
        || candidate.older_of.as_deref() == Some(log)
        || logs_of(new).iter().any(|log| log.file_name() == old.file_name())
}

/// Candidates by their names, so that a missing file is compared with few.
#[derive(Default)]
pub(super) struct Namesakes(HashMap<(Option<OsString>, OsString), Vec<usize>>);

impl Namesakes {
    /// With more than these, as in a folder for each day, the folder's name must be the same too.
    const FEW: usize = 16;

    fn keys(path: &Path) -> [(Option<OsString>, OsString); 2] {
        let name = path.file_name().unwrap_or_default().to_owned();
        [(None, name.clone()), (Some(path.parent().and_then(Path::file_name).unwrap_or_default().to_owned()), name)]
    }

    pub fn add(&mut self, at: usize, candidate: &Candidate) {
        let names = logs_of(&candidate.path)
            .into_iter()
            .chain([candidate.path.clone()])
            .chain(candidate.older_of.as_deref().map(Path::to_owned));
        names.flat_map(|path| Self::keys(&path)).for_each(|key| self.0.entry(key).or_default().push(at));
    }

    /// Those that [`may_have_become`] could accept.
    pub fn of(&self, missing: &Path, log: &Path) -> BTreeSet<usize> {
        // A counter changes as a file gets older, and a date does not.
        let counted = logs_of(missing).into_iter().next().filter(|log| age_order(missing, log) < 0);
        let names = [missing.to_owned(), without_compression(missing), log.to_owned()].into_iter().chain(counted);
        let fitting = names.filter_map(|path| {
            let [anywhere, beside] = Self::keys(&path).map(|key| self.0.get(&key));
            anywhere.filter(|all| all.len() <= Self::FEW).or(beside).or(anywhere)
        });
        fitting.flatten().copied().collect()
    }
}

/// Compares the content, and notes in `copy` what that shows of it.
pub(super) fn compare(missing: &Sighting, copy: &mut Sighting) -> io::Result<Option<Likeness>> {
    if !heads_agree(missing, copy) {
        return Ok(None);
    }
    let file = open(copy.path(), copy.id)?;
    if missing.is_packed && copy.is_packed && missing.stored.is_in(&file)? {
        copy.unpacked = missing.unpacked.filter(|_| missing.stored == copy.stored);
        return Ok(Some(Likeness::Whole));
    }
    let Some(content) = missing.content() else {
        // It has been unpacked. Only the reader knows what it held, and checks that.
        let is_unpacked = is_other_form(missing.path(), copy.path()) && missing.head == copy.head;
        return Ok(is_unpacked.then_some(Likeness::Whole));
    };
    let is_whole = if copy.is_packed {
        let (print, holds_content) = unpacked_print(&file, content)?;
        copy.unpacked = Some(print);
        holds_content
    } else {
        content.is_in(&file)?
    };
    // An old file that nobody reads may be just a header, with which all later ones start.
    if missing.is_passed_over && copy.size() > content.length {
        return Ok(None);
    }
    // A copy that lacks the last lines was made before they were written. A later file may just have the same header.
    let is_earlier = copy.modified <= missing.modified || is_other_form(missing.path(), copy.path());
    let is_start = is_earlier && copy.size() < content.length && copy.path != missing.path;
    Ok(if is_whole { Some(Likeness::Whole) } else { is_start.then_some(Likeness::Start) })
}

/// Where the file could be that this one is a copy of, by rotation or compression.
pub(super) fn originals_of(path: &Path, has_archives: bool) -> Vec<PathBuf> {
    let ends = ["gz", "zst"].into_iter().filter(|_| has_archives && !is_of_archive(path));
    logs_of(path).into_iter().chain(ends.map(|end| path.with_added_extension(end))).collect()
}

/// Whether `copy` is being made, or was made, from a file that is still there.
pub(super) fn is_copy_of(original: &Sighting, copy: &Sighting) -> io::Result<bool> {
    if !heads_agree(original, copy) {
        return Ok(false);
    }
    if original.is_packed || copy.is_packed {
        return Ok(is_other_form(original.path(), copy.path()) && starts_agree(original, copy)?);
    }
    // A file that was last written before this one began is an earlier log that starts the same.
    if original.id.created().is_some_and(|created| copy.modified < created.min(original.modified)) {
        return Ok(false);
    }
    let file = open(original.path(), original.id)?;
    match copy.stored.is_in(&file)? {
        false if !original.stored.is_in(&file)? => Err(io::ErrorKind::UnexpectedEof.into()),
        is_copy => Ok(is_copy),
    }
}
