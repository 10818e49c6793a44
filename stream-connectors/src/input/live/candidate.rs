//! A file that a survey has come across.

use std::path::PathBuf;

use super::key::Key;
use super::probe::Stat;

#[derive(Clone, PartialEq)]
pub(super) struct Candidate {
    /// Where it is. For a link, that is where it leads, since it may lead elsewhere soon.
    pub path: PathBuf,
    pub stat: Stat,
    /// The path by which the source lists it, and that path's key.
    pub listed_as: Option<(PathBuf, Key)>,
    /// If it is named like a rotated file, the key of its log.
    pub older_of: Option<Key>,
}

impl Candidate {
    /// Whether later surveys will see it too.
    pub fn is_in_sight(&self, follows: bool) -> bool {
        self.listed_as.is_some() || (follows && self.older_of.is_some())
    }
}
