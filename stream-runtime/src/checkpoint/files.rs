//! The files in a checkpoint's folder. `docs/checkpoints.md` describes them, and they must stay readable.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_operators::codec::{Bytes, CodecError, Decoder, to_bytes};

use super::contents::{About, Checkpoint, States};
use super::owners::Owner;
use crate::environment::FileSystem;

const MANIFEST: &str = "manifest";
const MAGIC: &str = "stream-dsl checkpoint";
/// Format 2 only adds to format 1, so one reader serves both.
const FORMAT_VERSION: u32 = 2;

/// The state that one process wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StateFile {
    name: String,
    pub(crate) bytes: u64,
    crc32: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(flatten)]
    about: About,
    files: Vec<StateFile>,
}

/// Names the file in an I/O error.
pub(super) fn at<T>(path: &Path, result: io::Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{}: {error}", path.display()))
}

/// Writes and syncs the state of one process: for each part its owner, kind and length, and then its bytes.
pub(crate) fn write_state<'a>(
    storage: &dyn FileSystem,
    folder: &Path,
    process: usize,
    parts: impl Iterator<Item = (&'a Owner, &'a str, &'a Bytes)>,
) -> Result<StateFile, String> {
    let name = format!("state-{process}");
    let path = folder.join(&name);
    let headed = parts.map(|(owner, kind, part)| Ok((to_bytes(&(owner, kind, part.0.len()))?, &part.0)));
    let headed: Vec<_> = headed.collect::<Result<_, CodecError>>().map_err(|error| error.to_string())?;
    let pieces: Vec<&[u8]> = headed.iter().flat_map(|(header, part)| [&header[..], &part[..]]).collect();
    at(&path, storage.write(&path, &pieces))?;
    let (mut checksum, bytes) = (crc32fast::Hasher::new(), pieces.iter().map(|piece| piece.len() as u64).sum());
    pieces.iter().for_each(|piece| checksum.update(piece));
    Ok(StateFile { name, bytes, crc32: checksum.finalize() })
}

pub(super) fn write_manifest(
    storage: &dyn FileSystem,
    folder: &Path,
    about: &About,
    files: Vec<StateFile>,
) -> Result<(), String> {
    let body = serde_json::to_string_pretty(&Manifest { about: about.clone(), files }).map_err(|it| it.to_string())?;
    let text = format!("{MAGIC} {FORMAT_VERSION} {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
    let path = folder.join(MANIFEST);
    at(&path, storage.write(&path, &[text.as_bytes()]))
}

fn damaged(path: &Path, how: impl std::fmt::Display) -> String {
    format!("{} is damaged: {how}", path.display())
}

fn read_manifest(storage: &dyn FileSystem, folder: &Path) -> Result<Manifest, String> {
    let path = folder.join(MANIFEST);
    let bytes = at(&path, storage.read(&path))?;
    let text = String::from_utf8_lossy(&bytes);
    let (header, body) = text.split_once('\n').unwrap_or((&text, ""));
    let fields = header.strip_prefix(MAGIC).and_then(|rest| rest.trim().split_once(' '));
    let (version, checksum) = fields.ok_or_else(|| damaged(&path, "it does not start as a manifest does"))?;
    if !version.parse().is_ok_and(|version| (1..=FORMAT_VERSION).contains(&version)) {
        return Err(format!(
            "{} has format {version}, and this version of stream-dsl reads up to format {FORMAT_VERSION}; use a newer one",
            path.display()
        ));
    }
    if checksum != format!("{:08x}", crc32fast::hash(body.as_bytes())) {
        return Err(damaged(&path, "its checksum does not match"));
    }
    serde_json::from_str(body).map_err(|error| damaged(&path, error))
}

pub(super) fn read_about(storage: &dyn FileSystem, folder: &Path) -> Result<About, String> {
    Ok(read_manifest(storage, folder)?.about)
}

/// Whether two folders hold the same checkpoint. A manifest has the checksums of all state.
pub(super) fn are_alike(storage: &dyn FileSystem, one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|folder| storage.read(&folder.join(MANIFEST)).ok());
    one.is_some() && one == other
}

/// Reads and verifies a whole checkpoint.
pub(crate) fn read(storage: &dyn FileSystem, folder: &Path) -> Result<Checkpoint, String> {
    let Manifest { about, files } = read_manifest(storage, folder)?;
    let mut states = States::new();
    for file in files {
        let path = folder.join(&file.name);
        let bytes = at(&path, storage.read(&path))?;
        if bytes.len() as u64 != file.bytes {
            return Err(damaged(&path, format_args!("it has {} bytes and should have {}", bytes.len(), file.bytes)));
        }
        if crc32fast::hash(&bytes) != file.crc32 {
            return Err(damaged(&path, "its checksum does not match"));
        }
        read_parts(&bytes, &mut states).map_err(|error| damaged(&path, error))?;
    }
    Ok(Checkpoint { path: folder.to_owned(), about, states })
}

fn read_parts(bytes: &[u8], states: &mut States) -> Result<(), CodecError> {
    let mut decoder = Decoder::new(bytes);
    while !decoder.is_empty() {
        let (owner, kind, length) = decoder.read()?;
        states.entry((owner, kind)).or_default().push(Bytes(decoder.read_raw(length)?.to_vec()));
    }
    Ok(())
}

/// Copies the files of a checkpoint, and syncs them.
pub(super) fn copy(storage: &dyn FileSystem, from: &Path, to: &Path) -> Result<(), String> {
    let Manifest { about, files } = read_manifest(storage, from)?;
    for file in &files {
        let (source, target) = (from.join(&file.name), to.join(&file.name));
        at(&target, storage.write(&target, &[&at(&source, storage.read(&source))?]))?;
    }
    write_manifest(storage, to, &about, files)
}
