//! Works out a table's rows from its base and changes, as bytes and in bounded memory.
//!
//! The changes are read newest first, so the first entry of a row is the one that counts. The base comes last, and
//! adds nothing to the set of rows that have been seen. Where that set would be too large, each of several passes takes
//! some of the groups, or a share of one group's rows.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use stream_operators::operator::Outcome;
use stream_operators::state::{Entry, Visit};

use super::contents::Table;
use super::extent::{Block, Extent, overlap};
use super::fault::Fault;
use super::seen::{BYTES_PER_ROW, Seen};
use super::segments::{Order, Segments};

/// Visits the last entry of each row of these groups, which may be one that removes it.
pub(super) fn resolve(segments: &Segments, table: &Table, groups: Range<u8>, visit: Visit<'_>) -> Outcome {
    let base = with_blocks(segments, &table.base, table.floor, &groups)?;
    let changes = with_blocks(segments, &table.changes, table.floor, &groups)?;
    let mut seen = Seen::default();
    for pass in plan(&changes, groups, segments.sizes().seen as u64) {
        seen.reset(pass.rows as usize);
        let takes = |entry: &Entry<'_>| entry.time >= table.floor && pass.takes(entry);
        for (extent, blocks) in changes.iter().rev() {
            segments.each_entry(extent, within(blocks, &pass.groups), Order::NewestFirst, |entry| {
                if takes(&entry) && (entry.key.is_empty() || seen.insert(&entry)) { visit(entry) } else { Ok(()) }
            })?;
        }
        for (extent, blocks) in &base {
            segments.each_entry(extent, within(blocks, &pass.groups), Order::OldestFirst, |entry| {
                if takes(&entry) && !seen.contains(&entry) { visit(entry) } else { Ok(()) }
            })?;
        }
    }
    Ok(())
}

type Indexed<'t> = (&'t Extent, Vec<Block>);

fn with_blocks<'t>(
    segments: &Segments,
    extents: &'t [Extent],
    floor: i64,
    groups: &Range<u8>,
) -> Result<Vec<Indexed<'t>>, Fault> {
    let wanted = extents.iter().filter(|extent| extent.times.1 >= floor && overlap(extent.groups, groups));
    wanted.map(|extent| Ok((extent, segments.blocks(extent)?))).collect()
}

fn within<'b>(blocks: &'b [Block], groups: &Range<u8>) -> &'b [Block] {
    let blocks = &blocks[blocks.partition_point(|block| block.groups.1 < groups.start)..];
    &blocks[..blocks.partition_point(|block| block.groups.0 < groups.end)]
}

struct Pass {
    groups: Range<u8>,
    /// It takes the rows whose hash leaves the remainder `share` of `shares`.
    share: u64,
    shares: u64,
    /// About how many rows of the changes that is, and what they cost in the set.
    rows: u64,
    bytes: u64,
}

impl Pass {
    #[inline]
    fn takes(&self, entry: &Entry<'_>) -> bool {
        self.groups.contains(&entry.group)
            && (self.shares == 1 || FixedState::default().hash_one((entry.time, entry.key)) % self.shares == self.share)
    }
}

fn plan(changes: &[Indexed<'_>], groups: Range<u8>, most_bytes: u64) -> Vec<Pass> {
    let mut of_group = [(0, 0); u8::MAX as usize + 1];
    for block in changes.iter().flat_map(|(_, blocks)| blocks) {
        // A block is short, so it matters little if its keys are not spread evenly.
        let spanned = block.groups.0..=block.groups.1;
        let count = spanned.len() as u64;
        for group in spanned {
            let (rows, bytes) = &mut of_group[usize::from(group)];
            *rows += block.keys.div_ceil(count);
            *bytes += (block.key_bytes + block.keys * BYTES_PER_ROW).div_ceil(count);
        }
    }
    let mut passes = Vec::<Pass>::new();
    for group in groups {
        let (rows, bytes) = of_group[usize::from(group)];
        match passes.last_mut().filter(|pass| pass.shares == 1 && pass.bytes + bytes <= most_bytes) {
            Some(pass) => (pass.groups.end, pass.rows, pass.bytes) = (group + 1, pass.rows + rows, pass.bytes + bytes),
            None => {
                let shares = bytes.div_ceil(most_bytes).max(1);
                let pass = |share| Pass { groups: group..group + 1, share, shares, rows: rows / shares, bytes };
                passes.extend((0..shares).map(pass));
            }
        }
    }
    passes
}
