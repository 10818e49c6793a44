//! A stretch of a segment with entries of one table: blocks, and then their index.
//!
//! `format.md` describes the layout, and it must stay readable.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use stream_operators::codec::CodecError;
use stream_operators::state::Entry;

use crate::environment::Sizes;

const INDEX_ROW: usize = 30;

/// What a manifest says of an extent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Listed", into = "Listed")]
pub(super) struct Extent {
    pub(super) segment: String,
    pub(super) offset: u64,
    /// Of its blocks.
    pub(super) bytes: u64,
    /// A small extent is one block, and has no index.
    pub(super) index_bytes: u64,
    /// Of the index, or else of the one block.
    pub(super) crc32: u32,
    pub(super) entries: u64,
    pub(super) removals: u64,
    /// The least and the greatest.
    pub(super) groups: (u8, u8),
    pub(super) times: (i64, i64),
}

/// Without names, as a manifest may have thousands.
type Listed = (String, u64, u64, u64, u32, u64, u64, (u8, u8), (i64, i64));

impl From<Listed> for Extent {
    fn from((segment, offset, bytes, index_bytes, crc32, entries, removals, groups, times): Listed) -> Self {
        Self { segment, offset, bytes, index_bytes, crc32, entries, removals, groups, times }
    }
}

impl From<Extent> for Listed {
    fn from(it: Extent) -> Self {
        (it.segment, it.offset, it.bytes, it.index_bytes, it.crc32, it.entries, it.removals, it.groups, it.times)
    }
}

pub(super) fn bytes_of(extents: &[Extent]) -> u64 {
    extents.iter().map(|extent| extent.bytes).sum()
}

/// Whole entries under one checksum.
#[derive(Clone, Default)]
pub(super) struct Block {
    /// Where in the segment.
    pub(super) place: Range<u64>,
    pub(super) crc32: u32,
    /// The least and the greatest.
    pub(super) groups: (u8, u8),
    /// How many entries have a key, and the length of those keys together. Neither is too low.
    pub(super) keys: u64,
    pub(super) key_bytes: u64,
}

pub(super) fn overlap((least, greatest): (u8, u8), groups: &Range<u8>) -> bool {
    least < groups.end && groups.start <= greatest
}

impl Extent {
    pub(super) fn index_place(&self) -> Range<u64> {
        let start = self.offset.saturating_add(self.bytes);
        start..start.saturating_add(self.index_bytes)
    }

    /// From its index, which has been checked.
    pub(super) fn blocks(&self, index: &[u8]) -> Vec<Block> {
        let Self { offset, bytes, crc32, groups, entries, .. } = *self;
        if index.is_empty() {
            let place = offset..self.index_place().start;
            return vec![Block { place, crc32, groups, keys: entries, key_bytes: bytes }];
        }
        let mut end = offset;
        let block = |row: &[u8]| {
            let number = |at: Range<usize>| row[at].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            let place = end..end.saturating_add(number(6..14));
            end = place.end;
            let (crc32, keys, key_bytes) = (number(2..6) as u32, number(14..22), number(22..30));
            Block { place, crc32, groups: (row[0], row[1]), keys, key_bytes }
        };
        index.chunks_exact(INDEX_ROW).map(block).collect()
    }
}

/// Lays out pieces, of which some have entries, as an extent that has yet to be given its place.
pub(super) fn encode(pieces: &[&[u8]], sizes: &Sizes) -> Result<(Extent, Vec<u8>), CodecError> {
    let mut extent = Extent::from((String::new(), 0, 0, 0, 0, 0, 0, (u8::MAX, 0), (i64::MAX, i64::MIN)));
    // For each group, its entries in stretches of a block's length. They start at 0 for now.
    let mut stretches = vec![Vec::<Block>::new(); usize::from(u8::MAX) + 1];
    each_entry(pieces, |entry, bytes| {
        extent.entries += 1;
        extent.removals += u64::from(entry.value.is_none());
        extent.groups = (extent.groups.0.min(entry.group), extent.groups.1.max(entry.group));
        extent.times = (extent.times.0.min(entry.time), extent.times.1.max(entry.time));
        let of_group = &mut stretches[usize::from(entry.group)];
        if of_group.last().is_none_or(|stretch| stretch.place.end >= sizes.block as u64) {
            of_group.push(Block { groups: (entry.group, entry.group), ..Block::default() });
        }
        if let Some(stretch) = of_group.last_mut() {
            stretch.place.end += bytes.len() as u64;
            stretch.keys += u64::from(!entry.key.is_empty());
            stretch.key_bytes += entry.key.len() as u64;
        }
    })?;
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    extent.bytes = length as u64;
    if length <= sizes.small {
        let bytes = pieces.concat();
        return Ok((Extent { crc32: crc32fast::hash(&bytes), ..extent }, bytes));
    }
    let (blocks, mut next_of_group) = join(stretches, sizes.block as u64);
    let mut sorted = vec![0; length + blocks.len() * INDEX_ROW];
    each_entry(pieces, |entry, bytes| {
        let next = &mut next_of_group[usize::from(entry.group)];
        sorted[*next..*next + bytes.len()].copy_from_slice(bytes);
        *next += bytes.len();
    })?;
    let (entries, index) = sorted.split_at_mut(length);
    for (Block { place, groups, keys, key_bytes, .. }, row) in blocks.iter().zip(index.chunks_exact_mut(INDEX_ROW)) {
        let crc32 = crc32fast::hash(&entries[place.start as usize..place.end as usize]);
        let numbers = [place.end - place.start, *keys, *key_bytes].map(u64::to_le_bytes);
        row.copy_from_slice(&[&[groups.0, groups.1][..], &crc32.to_le_bytes(), numbers.as_flattened()].concat());
    }
    Ok((Extent { index_bytes: index.len() as u64, crc32: crc32fast::hash(index), ..extent }, sorted))
}

fn each_entry(pieces: &[&[u8]], mut visit: impl FnMut(Entry<'_>, &[u8])) -> Result<(), CodecError> {
    for mut rest in pieces.iter().copied() {
        while !rest.is_empty() {
            let (entry, bytes) = Entry::read_with_bytes(&mut rest)?;
            visit(entry, bytes);
        }
    }
    Ok(())
}

/// Puts the stretches one after another, and joins short ones. Returns the blocks, and where each group starts.
fn join(stretches: Vec<Vec<Block>>, least: u64) -> (Vec<Block>, Vec<usize>) {
    let (mut blocks, mut starts, mut end) = (Vec::<Block>::new(), Vec::new(), 0);
    for of_group in stretches {
        starts.push(end as usize);
        for stretch in of_group {
            let place = end..end + stretch.place.end;
            end = place.end;
            match blocks.last_mut().filter(|block| block.place.end - block.place.start < least) {
                Some(block) => {
                    (block.place.end, block.groups.1) = (end, stretch.groups.1);
                    block.keys += stretch.keys;
                    block.key_bytes += stretch.key_bytes;
                }
                None => blocks.push(Block { place, ..stretch }),
            }
        }
    }
    (blocks, starts)
}
