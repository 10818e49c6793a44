//! Writes entries into segments.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use stream_operators::codec::Bytes;
use stream_operators::state::{Changes, Piece};

use super::contents::Table;
use super::extent::{Extent, encode};
use super::names::segment_name;
use super::paths::at;
use crate::environment::{Environment, Sizes};

/// So many small extents fill a segment. One that lives long keeps all of it.
const SMALL_PER_SEGMENT: usize = 8;

/// Small extents share a segment, which saves files and syncs. A large one gets its own, which goes when it does.
pub(super) struct Packer<'a> {
    environment: &'a Environment,
    /// Without one, the segments stay in memory.
    folder: Option<&'a Path>,
    prefix: String,
    /// Of all the segments that it has begun.
    pub(super) names: Vec<String>,
    shared: Option<(String, Vec<u8>)>,
    pub(super) in_memory: HashMap<String, Bytes>,
    pub(super) bytes: u64,
}

impl<'a> Packer<'a> {
    pub(super) fn new(environment: &'a Environment, folder: Option<&'a Path>, prefix: String) -> Self {
        Self { environment, folder, prefix, names: Vec::new(), shared: None, in_memory: HashMap::new(), bytes: 0 }
    }

    fn sizes(&self) -> &'a Sizes {
        &self.environment.limits.sizes
    }

    /// The result has only a base if the table came whole, and else only changes.
    pub(super) fn write_table(&mut self, Changes { table, is_whole, floor, pieces }: Changes) -> Result<Table, String> {
        let (mut extents, mut held, mut pieces) = (Vec::new(), Vec::new(), pieces.into_iter().peekable());
        while let Some(piece) = pieces.next() {
            held.push(match piece {
                Piece::InMemory(bytes) => bytes,
                piece => piece.read().map(Cow::into_owned).map_err(|error| error.to_string())?,
            });
            if pieces.peek().is_none() || held.iter().map(Vec::len).sum::<usize>() >= self.sizes().segment {
                extents.extend(self.write(&Vec::from_iter(held.iter().map(Vec::as_slice)))?);
                held.clear();
            }
        }
        let (base, changes) = if is_whole { (extents, Vec::new()) } else { (Vec::new(), extents) };
        Ok(Table { name: table, floor, base, changes })
    }

    /// Writes the entries of these pieces, if there are any, as one extent.
    pub(super) fn write(&mut self, pieces: &[&[u8]]) -> Result<Option<Extent>, String> {
        if pieces.iter().all(|piece| piece.is_empty()) {
            return Ok(None);
        }
        let (extent, bytes) = encode(pieces, self.sizes()).map_err(|error| error.to_string())?;
        self.place(extent, bytes).map(Some)
    }

    /// Gives an extent, with its blocks and index in `bytes`, a place in a segment.
    pub(super) fn place(&mut self, extent: Extent, mut bytes: Vec<u8>) -> Result<Extent, String> {
        if bytes.len() > self.sizes().small {
            let segment = self.new_name();
            self.put(&segment, bytes)?;
            return Ok(Extent { segment, offset: 0, ..extent });
        }
        let (segment, mut shared) = self.shared.take().unwrap_or_else(|| (self.new_name(), Vec::new()));
        let extent = Extent { segment: segment.clone(), offset: shared.len() as u64, ..extent };
        shared.append(&mut bytes);
        if shared.len() >= self.sizes().small * SMALL_PER_SEGMENT {
            self.put(&segment, shared)?;
        } else {
            self.shared = Some((segment, shared));
        }
        Ok(extent)
    }

    /// Only after this is every extent in storage.
    pub(super) fn finish(&mut self) -> Result<(), String> {
        self.shared.take().map_or(Ok(()), |(segment, bytes)| self.put(&segment, bytes))
    }

    fn new_name(&mut self) -> String {
        let name = segment_name(&self.prefix, self.names.len());
        self.names.push(name.clone());
        name
    }

    fn put(&mut self, segment: &str, bytes: Vec<u8>) -> Result<(), String> {
        self.bytes += bytes.len() as u64;
        let Some(path) = self.folder.map(|folder| folder.join(segment)) else {
            self.in_memory.insert(segment.to_owned(), Bytes(bytes));
            return Ok(());
        };
        at(&path, self.environment.storage.put(&path, bytes))
    }
}
