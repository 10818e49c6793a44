//! The file that makes a checkpoint. `format.md` describes it, and it must stay readable.

use std::collections::BTreeSet;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::contents::{About, State, States, segments_of};
use super::fault::{Cause, Fault};
use super::names::MANIFEST;
use super::owners::Owner;
use super::paths::at;
use crate::environment::Storage;

const MAGIC: &str = "stream-dsl checkpoint";
const FORMAT: u32 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(flatten)]
    pub(super) about: About,
    /// Whether its segments are inside its folder, and not beside it.
    pub(super) stands_alone: bool,
    pub(super) states: Vec<OwnedState>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnedState {
    pub(super) owner: Owner,
    pub(super) kind: String,
    #[serde(flatten)]
    pub(super) state: State,
}

/// Returns its length.
pub(super) fn write(
    storage: &dyn Storage,
    checkpoint: &Path,
    about: &About,
    states: &States,
    stands_alone: bool,
) -> Result<u64, String> {
    let states = states.clone().into_iter().map(|((owner, kind), state)| OwnedState { owner, kind, state }).collect();
    let body = serde_json::to_string(&Manifest { about: about.clone(), stands_alone, states });
    let body = body.map_err(|error| error.to_string())?;
    let text = format!("{MAGIC} {FORMAT} {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
    let (path, length) = (checkpoint.join(MANIFEST), text.len() as u64);
    at(&path, storage.put(&path, text.into_bytes())).map(|()| length)
}

/// A manifest of any format up to today's, whose checksum matches.
#[derive(PartialEq)]
pub(super) struct Text {
    pub(super) format: u32,
    body: String,
}

impl Text {
    pub(super) fn read(storage: &dyn Storage, checkpoint: &Path) -> Result<Self, Fault> {
        let path = checkpoint.join(MANIFEST);
        let bytes = storage.get(&path, None).map_err(|error| Fault::of_storage(&path, &error))?;
        let text = String::from_utf8_lossy(&bytes);
        let (header, body) = text.split_once('\n').unwrap_or((&text, ""));
        let fields = header.strip_prefix(MAGIC).and_then(|rest| rest.trim().split_once(' '));
        let (format, checksum) = fields.ok_or_else(|| Fault::damaged(&path, "it does not start as a manifest does"))?;
        let Ok(format @ 1..=FORMAT) = format.parse() else {
            let problem = format!(
                "has format {format}, and this version of stream-dsl reads up to format {FORMAT}; use a newer one"
            );
            return Err(Fault::new(&path, Cause::Refused, problem));
        };
        if checksum != format!("{:08x}", crc32fast::hash(body.as_bytes())) {
            return Err(Fault::damaged(&path, "its checksum does not match"));
        }
        Ok(Self { format, body: body.to_owned() })
    }

    pub(super) fn is_todays(&self) -> bool {
        self.format == FORMAT
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, checkpoint: &Path) -> Result<T, Fault> {
        serde_json::from_str(&self.body).map_err(|error| Fault::damaged(&checkpoint.join(MANIFEST), error))
    }
}

pub(super) fn read_about(storage: &dyn Storage, checkpoint: &Path) -> Result<About, Fault> {
    Text::read(storage, checkpoint)?.parse(checkpoint)
}

/// The segments that a checkpoint needs of those beside it.
pub(super) fn read_needs(storage: &dyn Storage, checkpoint: &Path) -> Result<BTreeSet<String>, Fault> {
    let text = Text::read(storage, checkpoint)?;
    if !text.is_todays() {
        return Ok(BTreeSet::new());
    }
    let Manifest { stands_alone, states, .. } = text.parse(checkpoint)?;
    Ok(segments_of(states.iter().map(|owned| &owned.state).filter(|_| !stands_alone)))
}
