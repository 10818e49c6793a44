//! Reads blocks from the segments of one checkpoint, and checks each.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use stream_operators::codec::Bytes;
use stream_operators::operator::Outcome;
use stream_operators::state::Entry;

use super::extent::{Block, Extent};
use super::fault::{Cause, Fault};
use crate::environment::{Environment, Sizes};

/// It can be sent to another process, which must then [`attach`](Self::attach) it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Segments {
    pub(super) checkpoint: PathBuf,
    pub(super) folder: PathBuf,
    /// Those that are not looked for in the folder.
    pub(super) in_memory: HashMap<String, Bytes>,
    #[serde(skip)]
    environment: OnceLock<Environment>,
    /// The first. It is noted here, so that nobody can take it for state that no longer parses.
    #[serde(skip)]
    pub(super) fault: OnceLock<Fault>,
    /// Makes every further read fail.
    #[serde(skip)]
    pub(super) is_cancelled: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OldestFirst,
    NewestFirst,
}

impl Segments {
    pub(super) fn new(environment: &Environment, checkpoint: PathBuf, folder: PathBuf) -> Self {
        Self { checkpoint, folder, environment: environment.clone().into(), ..Self::default() }
    }

    /// Reads from the other's folder from now on. An error names the other's checkpoint only if that has copies.
    pub(crate) fn move_to(&mut self, other: Self) {
        if !self.in_memory.is_empty() || self.folder != other.folder {
            *self = other;
        }
    }

    pub(crate) fn attach(&self, environment: &Environment) {
        self.environment.get_or_init(|| environment.clone());
    }

    pub(super) fn environment(&self) -> &Environment {
        self.environment.get().expect("control attaches the segments before any task starts")
    }

    pub(super) fn sizes(&self) -> &Sizes {
        &self.environment().limits.sizes
    }

    fn note(&self, fault: Fault) -> Fault {
        self.fault.get_or_init(|| fault.clone());
        fault
    }

    fn get(&self, segment: &str, place: Range<u64>) -> Result<Cow<'_, [u8]>, Fault> {
        let file = self.folder.join(segment);
        if self.is_cancelled.load(Relaxed) {
            return Err(Fault::new(&file, Cause::Passing, "is no longer wanted".to_owned()));
        }
        let bytes = match self.in_memory.get(segment) {
            _ if place.is_empty() => Cow::default(),
            Some(bytes) => bytes.0.get(place.start as usize..place.end as usize).unwrap_or_default().into(),
            None => {
                let bytes = self.environment().storage.get(&file, Some(place.clone()));
                bytes.map_err(|error| self.note(Fault::of_storage(&file, &error)))?.into()
            }
        };
        if bytes.len() as u64 != place.end - place.start {
            return Err(self.note(Fault::damaged(&file, "it is cut short")));
        }
        Ok(bytes)
    }

    fn check(&self, extent: &Extent, bytes: &[u8], crc32: u32) -> Result<(), Fault> {
        Fault::check(&self.folder.join(&extent.segment), bytes, crc32).map_err(|fault| self.note(fault))
    }

    pub(super) fn blocks(&self, extent: &Extent) -> Result<Vec<Block>, Fault> {
        let index = self.get(&extent.segment, extent.index_place())?;
        if !index.is_empty() {
            self.check(extent, &index, extent.crc32)?;
        }
        Ok(extent.blocks(&index))
    }

    /// The blocks and the index.
    pub(super) fn whole(&self, extent: &Extent) -> Result<Vec<u8>, Fault> {
        let bytes = self.get(&extent.segment, extent.offset..extent.index_place().end)?;
        let index = &bytes[extent.bytes as usize..];
        if !index.is_empty() {
            self.check(extent, index, extent.crc32)?;
        }
        for block in extent.blocks(index) {
            self.check(extent, part_of(&bytes, extent.offset, &block), block.crc32)?;
        }
        Ok(bytes.into_owned())
    }

    /// Visits the entries of blocks that are neighbours. One get fetches many.
    pub(super) fn each_entry(
        &self,
        extent: &Extent,
        blocks: &[Block],
        order: Order,
        mut visit: impl FnMut(Entry<'_>) -> Outcome,
    ) -> Outcome {
        let get_of = |block: &Block| (block.place.start - blocks[0].place.start) / self.sizes().get as u64;
        let mut gets: Vec<_> = blocks.chunk_by(|one, next| get_of(one) == get_of(next)).collect();
        if order == Order::NewestFirst {
            gets.reverse();
        }
        let cut_short = |error| self.note(Fault::damaged(&self.folder.join(&extent.segment), error));
        for blocks in gets {
            let start = blocks[0].place.start;
            let bytes = self.get(&extent.segment, start..blocks[blocks.len() - 1].place.end)?;
            blocks.iter().try_for_each(|block| self.check(extent, part_of(&bytes, start, block), block.crc32))?;
            if order == Order::OldestFirst {
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    visit(Entry::read(&mut rest).map_err(cut_short)?)?;
                }
                continue;
            }
            let mut entries = Vec::new();
            for mut rest in blocks.iter().rev().map(|block| part_of(&bytes, start, block)) {
                while !rest.is_empty() {
                    entries.push(Entry::read(&mut rest).map_err(cut_short)?);
                }
                entries.drain(..).rev().try_for_each(&mut visit)?;
            }
        }
        Ok(())
    }
}

/// One block of the `bytes` that lie at `start` in their segment.
fn part_of<'b>(bytes: &'b [u8], start: u64, block: &Block) -> &'b [u8] {
    bytes.get((block.place.start - start) as usize..(block.place.end - start) as usize).unwrap_or_default()
}
