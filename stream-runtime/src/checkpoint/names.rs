//! What the files of checkpoints are called.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(super) const MANIFEST: &str = "manifest";
/// In the last checkpoint of a job, says that its sinks have committed.
pub(super) const COMMITTED: &str = "committed";
/// A folder beside the checkpoints, or inside a savepoint.
pub(super) const SEGMENTS: &str = "segments";
const SEGMENT_END: &str = ".seg";

/// A name with a number in it.
pub(super) struct Numbered(&'static str, &'static str);

pub(super) const CHECKPOINT: Numbered = Numbered("checkpoint-", "");
/// Is there from before the first write of that checkpoint until it is surely published.
pub(super) const PENDING: Numbered = Numbered(".checkpoint-", ".pending");
pub(super) const CLAIM: Numbered = Numbered(".attempt-", "");

impl Numbered {
    pub(super) fn name(&self, number: u64) -> String {
        format!("{}{number}{}", self.0, self.1)
    }

    pub(super) fn number_in(&self, name: &str) -> Option<u64> {
        let number = name.strip_prefix(self.0)?.strip_suffix(self.1)?.parse().ok()?;
        Some(number).filter(|&number| number < u64::MAX / 2 && self.name(number) == name)
    }

    /// In rising order.
    pub(super) fn numbers_in(&self, names: &[String]) -> Vec<u64> {
        let mut numbers: Vec<_> = names.iter().filter_map(|name| self.number_in(name)).collect();
        numbers.sort_unstable();
        numbers
    }
}

/// Where the segments of one checkpoint go.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(super) folder: PathBuf,
    pub(super) attempt: u64,
    pub(super) number: u64,
}

impl Target {
    /// What the names of all its segments start with.
    pub(super) fn prefix(&self) -> String {
        format!("{}-{}-", self.attempt, self.number)
    }

    pub(super) fn prefix_of_process(&self, process: usize) -> String {
        format!("{}{process}-", self.prefix())
    }

    /// For the merge that follows this checkpoint.
    pub(super) fn prefix_of_merge(&self, process: usize) -> String {
        format!("{}{process}m-", self.prefix())
    }
}

pub(super) fn segment_name(prefix: &str, index: usize) -> String {
    format!("{prefix}{index}{SEGMENT_END}")
}

pub(super) fn is_segment(name: &str) -> bool {
    name.ends_with(SEGMENT_END) && checkpoint_of_segment(name).is_some()
}

/// The number of the checkpoint that wrote this segment, or began to.
pub(super) fn checkpoint_of_segment(name: &str) -> Option<u64> {
    match Vec::from_iter(name.split_once(SEGMENT_END)?.0.split('-'))[..] {
        [attempt, number, _, _] if attempt.parse::<u64>().is_ok() => number.parse().ok(),
        _ => None,
    }
}

/// Some files that a folder of checkpoints, or one checkpoint or savepoint, may come to hold.
pub(crate) fn typical_files(folder: &Path) -> [PathBuf; 2] {
    [folder.join(CHECKPOINT.name(0)).join(MANIFEST), folder.join(SEGMENTS).join(segment_name("1-0-0-", 0))]
}

pub(crate) fn manifest_of(checkpoint: &Path) -> PathBuf {
    checkpoint.join(MANIFEST)
}
