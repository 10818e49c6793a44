//! The tables of one operator in a checkpoint, as it reads them.

use std::collections::BTreeSet;
use std::ops::Range;

use stream_operators::BoxError;
use stream_operators::codec::Bytes;
use stream_operators::operator::Outcome;
use stream_operators::state::{GROUPS, SavedTables, Visit, tag};

use super::contents::{State, Table};
use super::resolve::resolve;
use super::segments::{Order, Segments};

const SAMPLED_BLOCKS: usize = 8;
const SAMPLED_ENTRIES: usize = 1024;

/// After an error, [`Segments::failure`] says whether it was the checkpoint's.
pub(crate) struct StoredTables<'a> {
    pub(crate) segments: &'a Segments,
    pub(crate) state: &'a State,
}

impl<'a> StoredTables<'a> {
    fn in_all_parts(&self, name: &str) -> impl Iterator<Item = &'a Table> {
        self.state.parts.iter().flatten().filter(move |table| table.name == name)
    }

    pub(super) fn in_part(&self, part: usize, name: &str) -> Option<&'a Table> {
        self.state.parts.get(part)?.iter().find(|table| table.name == name)
    }

    /// What each part has, where that is one encoded value.
    pub(crate) fn values(&self) -> Result<Vec<Bytes>, BoxError> {
        let mut values = Vec::new();
        for part in 0..self.parts() {
            self.read(part, tag::VALUE, 0..GROUPS, &mut |entry| {
                values.extend(entry.value.map(|value| Bytes(value.to_vec())));
                Ok(())
            })?;
        }
        Ok(values)
    }
}

impl SavedTables for StoredTables<'_> {
    fn parts(&self) -> usize {
        self.state.parts.len()
    }

    fn has_groups(&self) -> bool {
        self.state.has_groups
    }

    fn size(&self, table: &str) -> (u64, u64) {
        let extents = self.in_all_parts(table).flat_map(Table::extents);
        extents
            .fold((0, 0), |(bytes, entries), it| (bytes + it.bytes, entries + it.entries.saturating_sub(it.removals)))
    }

    fn read(&self, part: usize, table: &str, groups: Range<u8>, visit: Visit<'_>) -> Outcome {
        let Some(table) = self.in_part(part, table) else { return Ok(()) };
        resolve(self.segments, table, groups, &mut |entry| if entry.value.is_some() { visit(entry) } else { Ok(()) })
    }

    fn sample(&self, table: &str, visit: Visit<'_>) -> Outcome {
        let extents = self.in_all_parts(table).flat_map(Table::extents);
        let extents: Vec<_> = extents.filter(|extent| extent.entries > extent.removals).collect();
        let spread = |pick: usize, count: usize| pick * count / SAMPLED_BLOCKS;
        let picks: Vec<_> = (0..SAMPLED_BLOCKS).filter(|_| !extents.is_empty()).collect();
        let by_extent: Vec<_> = picks.chunk_by(|a, b| spread(*a, extents.len()) == spread(*b, extents.len())).collect();
        for picks in &by_extent {
            let extent = extents[spread(picks[0], extents.len())];
            let blocks = self.segments.blocks(extent)?;
            let picked: BTreeSet<_> = picks.iter().map(|&pick| spread(pick, blocks.len())).collect();
            for block in picked.iter().filter_map(|&block| blocks.get(block..=block)) {
                let mut left = SAMPLED_ENTRIES / by_extent.len() / picked.len();
                self.segments.each_entry(extent, block, Order::OldestFirst, |entry| {
                    if left == 0 || entry.value.is_none() {
                        return Ok(());
                    }
                    left -= 1;
                    visit(entry)
                })?;
            }
        }
        Ok(())
    }
}
