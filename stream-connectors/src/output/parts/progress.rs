//! What a promise says of a subtask's parts, and which parts in the folder it covers.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::output::ledger::{Extent, Ledger};
use crate::output::store::Entry;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub folder: OsString,
    /// 0 before the first.
    pub attempt: u64,
    pub subtask: u64,
    /// How many parts the subtask has closed in this attempt.
    pub count: u64,
    /// Those since its last promise.
    #[serde(default)]
    pub closed: Vec<Part>,
    /// The others that it has begun. A restore publishes what they held.
    #[serde(default)]
    pub open: Vec<Part>,
    /// See [`Ledger::owner`].
    #[serde(default)]
    pub owner: u64,
    #[serde(default)]
    pub input_ended: bool,
    /// Names the format.
    #[serde(default)]
    pub extension: String,
    /// How earlier releases stored `closed` and `open`.
    #[serde(default, skip_serializing)]
    names: Vec<String>,
    #[serde(default, skip_serializing)]
    kept_open: Option<Part>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    /// Its path from the folder.
    pub name: String,
    /// That of its draft.
    pub length: u64,
}

impl Part {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl Progress {
    pub fn upgraded(mut self) -> Self {
        self.closed.extend(self.names.drain(..).map(|name| Part { name, length: u64::MAX }));
        self.open.extend(self.kept_open.take());
        self
    }

    /// Whether the job has an output that can take the place of an earlier job's. An empty one can, if it is final.
    pub fn has_output(&self) -> bool {
        self.count > 0 || self.input_ended
    }
}

/// A subtask's later promise includes its earlier ones.
fn latest_of_each_subtask(promises: &[Progress]) -> impl Iterator<Item = &Progress> {
    promises.iter().map(|progress| (progress.subtask, progress)).collect::<BTreeMap<_, _>>().into_values()
}

pub(super) fn kept_open(promises: &[Progress]) -> impl Iterator<Item = &Part> {
    latest_of_each_subtask(promises).flat_map(|progress| &progress.open)
}

pub(super) fn extent_of(promises: &[Progress]) -> Extent {
    Extent {
        attempt: promises.iter().map(|progress| progress.attempt).max().unwrap_or(0),
        parts: latest_of_each_subtask(promises).map(|progress| progress.count).sum(),
        open_bytes: kept_open(promises).map(|part| part.length).sum(),
    }
}

/// A part in the folder.
pub(super) struct FoundPart {
    pub entry: Entry,
    pub attempt: u64,
    subtask: u64,
    number: u64,
}

impl FoundPart {
    pub fn of(entry: Entry) -> Option<Self> {
        let (numbers, _) = entry.name.strip_prefix("part-")?.split_once('.')?;
        let numbers: Vec<u64> = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [attempt @ ..=0x7fff_ffff, subtask, number] = numbers[..] else { return None };
        Some(Self { entry, attempt, subtask, number })
    }

    pub fn comes_after(&self, promises: &[Progress], ledger: &Ledger) -> bool {
        self.attempt >= ledger.first_attempt && !promises.iter().any(|progress| self.is_covered_by(progress))
    }

    fn is_covered_by(&self, promise: &Progress) -> bool {
        self.attempt < promise.attempt
            || (self.attempt, self.subtask) == (promise.attempt, promise.subtask)
                && self.number < promise.count + promise.open.len() as u64
    }
}

pub(super) fn part_name(attempt: u64, subtask: u64, number: u64, extension: &str) -> String {
    format!("part-{attempt:03}-{subtask:03}-{number:06}.{extension}")
}
