//! Reads formats 1 and 2, which must open for ever, into today's tables in memory. Nothing else knows them.
//!
//! Each process wrote one file: for each part the value `[owner, kind, length]`, and then that many bytes.

mod parts;
mod watermarks;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use stream_operators::BoxError;
use stream_operators::codec::Decoder;

use super::contents::{About, State, States};
use super::fault::Fault;
use super::manifest::Text;
use super::packer::Packer;
use super::segments::Segments;
use crate::environment::Environment;

/// Every checkpoint of these formats has this file.
pub(super) const FIRST_FILE: &str = "state-0";
/// What else they kept in the checkpoint folder.
pub(super) const LEFTOVERS: [&str; 2] = ["lock", ".deleting"];

#[derive(Deserialize)]
struct Manifest {
    #[serde(flatten)]
    about: About,
    files: Vec<StateFile>,
}

#[derive(Deserialize)]
struct StateFile {
    name: String,
    bytes: u64,
    crc32: u32,
}

pub(super) fn read(environment: &Environment, folder: &Path, text: &Text) -> Result<(About, States, Segments), Fault> {
    let Manifest { about, files } = text.parse(folder)?;
    let (mut states, mut packer) = (States::new(), Packer::new(environment, None, String::new()));
    for file in files {
        let path = folder.join(&file.name);
        let bytes = environment.storage.get(&path, None).map_err(|error| Fault::of_storage(&path, &error))?;
        if bytes.len() as u64 != file.bytes {
            let how = format!("it has {} bytes and should have {}", bytes.len(), file.bytes);
            return Err(Fault::damaged(&path, how));
        }
        Fault::check(&path, &bytes, file.crc32)?;
        read_parts(&bytes, &mut states, &mut packer).map_err(|error| Fault::damaged(&path, error))?;
    }
    let mut segments = Segments::new(environment, folder.to_owned(), PathBuf::new());
    segments.in_memory = packer.in_memory;
    Ok((about, states, segments))
}

fn read_parts(bytes: &[u8], states: &mut States, packer: &mut Packer<'_>) -> Result<(), BoxError> {
    let mut decoder = Decoder::new(bytes);
    while !decoder.is_empty() {
        let (owner, kind, length): (_, String, _) = decoder.read()?;
        let (kind, tables) = parts::tables(&kind, decoder.read_raw(length)?)?;
        let tables = tables.into_iter().map(|table| packer.write_table(table)).collect::<Result<_, _>>()?;
        states.entry((owner, kind)).or_insert(State { has_groups: false, parts: Vec::new() }).parts.push(tables);
    }
    Ok(packer.finish()?)
}
