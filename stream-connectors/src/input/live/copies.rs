//! Tells whether a file with a new id holds what a known one did.
//!
//! Equal content alone does not show that: two sensors may report the same. The names must be related too.

use std::io;
use std::path::{Path, PathBuf};

use super::candidate::Candidate;
use super::names::{family_of, is_of_archive, logs_of, without_compression};
use super::probe::{heads_agree, open, unpacked_print};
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
        return Ok(is_other_form(missing.path(), copy.path()).then_some(Likeness::Whole));
    };
    let is_whole = if copy.is_packed {
        let (print, holds_content) = unpacked_print(&file, content)?;
        copy.unpacked = Some(print);
        holds_content
    } else {
        content.is_in(&file)?
    };
    // A copy that lacks the last lines was made before they were written. A later file may just have the same header.
    let is_earlier = copy.modified <= missing.modified || is_other_form(missing.path(), copy.path());
    let is_start = is_earlier && copy.size() < content.length && copy.path != missing.path;
    Ok(if is_whole { Some(Likeness::Whole) } else { is_start.then_some(Likeness::Start) })
}

/// Where the file could be that this one is a copy of, by rotation or compression.
pub(super) fn originals_of(path: &Path) -> Vec<PathBuf> {
    let packed = ["gz", "zst"].map(|end| path.with_added_extension(end));
    logs_of(path).into_iter().chain(packed.into_iter().filter(|_| !is_of_archive(path))).collect()
}

/// Whether `copy` is being made, or was made, from a file that is still there.
pub(super) fn is_copy_of(original: &Sighting, copy: &Sighting) -> io::Result<bool> {
    if !heads_agree(original, copy) {
        return Ok(false);
    }
    if original.is_packed || copy.is_packed {
        return Ok(is_other_form(original.path(), copy.path()));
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
