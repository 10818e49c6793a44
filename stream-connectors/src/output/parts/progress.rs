//! What a promise says of a subtask's parts, and which parts in the folder it covers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_operators::BoxError;

use crate::output::ledger::{Extent, Ledger};
use crate::output::{Writing, if_there};

pub(super) const HIDDEN_END: &str = ".pending";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Closed {
    pub folder: OsString,
    /// 0 before the first.
    pub attempt: u64,
    pub subtask: u64,
    /// How many parts the subtask has closed in this attempt.
    pub count: u64,
    /// Those since its last promise.
    pub names: Vec<String>,
    /// See [`Ledger::owner`].
    #[serde(default)]
    pub owner: u64,
    #[serde(default)]
    pub input_ended: bool,
    /// Names the format.
    #[serde(default)]
    pub extension: String,
    /// The part that it has kept open, whose number is `count`.
    #[serde(default)]
    pub kept_open: Option<KeptOpen>,
}

/// A restore cuts this part back to its length, and publishes it.
#[derive(Serialize, Deserialize)]
pub(super) struct KeptOpen {
    pub name: String,
    pub length: u64,
}

impl Closed {
    /// Whether the job has an output that can take the place of an earlier job's. An empty one can, if it is final.
    pub fn has_output(&self) -> bool {
        self.count > 0 || self.input_ended
    }
}

/// A subtask's later promise includes its earlier ones.
fn latest_of_each_subtask(promises: &[Closed]) -> impl Iterator<Item = &Closed> {
    promises.iter().map(|closed| (closed.subtask, closed)).collect::<BTreeMap<_, _>>().into_values()
}

pub(super) fn kept_open(promises: &[Closed]) -> impl Iterator<Item = &KeptOpen> {
    latest_of_each_subtask(promises).filter_map(|closed| closed.kept_open.as_ref())
}

pub(super) fn extent_of(promises: &[Closed]) -> Extent {
    Extent {
        attempt: promises.iter().map(|closed| closed.attempt).max().unwrap_or(0),
        parts: latest_of_each_subtask(promises).map(|closed| closed.count).sum(),
        open_bytes: kept_open(promises).map(|part| part.length).sum(),
    }
}

/// A part in the folder.
pub(super) struct Found {
    pub path: PathBuf,
    pub attempt: u64,
    pub subtask: u64,
    pub number: u64,
    pub is_hidden: bool,
}

impl Found {
    pub fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let hidden = name.strip_prefix('.').and_then(|name| name.strip_suffix(HIDDEN_END));
        let (name, is_hidden) = (hidden.unwrap_or(name), hidden.is_some());
        let (numbers, _) = name.strip_prefix("part-")?.rsplit_once('.')?;
        let numbers: Vec<u64> = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [attempt @ ..=0x7fff_ffff, subtask, number] = numbers[..] else { return None };
        Some(Self { path, attempt, subtask, number, is_hidden })
    }

    pub fn remove(&self) -> Result<(), BoxError> {
        if_there(fs::remove_file(&self.path)).map(drop).writing(&self.path)
    }

    pub fn comes_after(&self, promises: &[Closed], ledger: &Ledger) -> bool {
        self.attempt >= ledger.first_attempt && !promises.iter().any(|closed| self.is_covered_by(closed))
    }

    fn is_covered_by(&self, promise: &Closed) -> bool {
        self.attempt < promise.attempt
            || (self.attempt, self.subtask) == (promise.attempt, promise.subtask)
                && self.number < promise.count + u64::from(promise.kept_open.is_some())
    }
}

pub(super) fn part_name(attempt: u64, subtask: u64, number: u64, extension: &str) -> String {
    format!("part-{attempt:03}-{subtask:03}-{number:06}.{extension}")
}
