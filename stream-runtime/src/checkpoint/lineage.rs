//! The lineage of one table of one subtask: its base, the changes of each checkpoint since, and when to merge them.

use std::ops::RangeInclusive;

use super::contents::Table;
use super::extent::{Extent, bytes_of};
use super::merge::Input;
use crate::environment::Sizes;

/// A lineage is overgrown at so many times its base, and so many segments more.
const MOST_TIMES_BASE: u64 = 4;
const SPARE_SEGMENTS: u64 = 8;

pub(super) struct Lineage {
    floor: i64,
    base: Link,
    /// Oldest first.
    changes: Vec<Link>,
}

/// What one checkpoint wrote, or a merge of all up to it.
struct Link {
    number: u64,
    extents: Vec<Extent>,
}

/// The links that a merge replaces.
pub(super) struct Span {
    numbers: RangeInclusive<u64>,
    makes_base: bool,
}

impl Lineage {
    pub(super) fn new(number: u64) -> Self {
        Self { floor: i64::MIN, base: Link { number, extents: Vec::new() }, changes: Vec::new() }
    }

    /// Takes what checkpoint `number` wrote. Only a new lineage gets a base.
    pub(super) fn add(&mut self, number: u64, Table { floor, mut base, changes, .. }: Table) {
        self.floor = floor;
        self.base.extents.append(&mut base);
        self.changes.push(Link { number, extents: changes });
        for link in self.changes.iter_mut().chain([&mut self.base]) {
            link.extents.retain(|extent| extent.times.1 >= floor);
        }
        self.changes.retain(|link| !link.extents.is_empty());
    }

    pub(super) fn table(&self, name: &str) -> Table {
        let changes = extents_of(&self.changes).cloned().collect();
        Table { name: name.to_owned(), floor: self.floor, base: self.base.extents.clone(), changes }
    }

    fn changed_bytes(&self) -> u64 {
        extents_of(&self.changes).map(|extent| extent.bytes).sum()
    }

    pub(super) fn is_overgrown(&self, sizes: &Sizes) -> bool {
        let base = bytes_of(&self.base.extents);
        base + self.changed_bytes() > base * MOST_TIMES_BASE + sizes.segment as u64 * SPARE_SEGMENTS
    }

    /// The bytes of the changes, and twice those of the base that they have probably removed. So a table that has
    /// shrunk to half is outweighed too.
    fn weight_of_changes(&self) -> f64 {
        let (bytes, entries) =
            (bytes_of(&self.base.extents), self.base.extents.iter().map(|it| it.entries).sum::<u64>());
        let removals: u64 = extents_of(&self.changes).map(|extent| extent.removals).sum();
        let removed = removals.min(entries) as f64 * bytes as f64 / entries.max(1) as f64;
        let below_floor = self.base.extents.iter().filter(|extent| extent.times.0 < self.floor).map(|extent| {
            let (earliest, latest) = extent.times;
            extent.bytes as f64 * self.floor.abs_diff(earliest) as f64 / (latest.abs_diff(earliest) as f64 + 1.0)
        });
        self.changed_bytes() as f64 + 2.0 * (removed + below_floor.sum::<f64>())
    }

    /// The merge that is due, if any.
    pub(super) fn due(&self, sizes: &Sizes) -> Option<(Span, Input)> {
        let (weight, is_long) = (self.weight_of_changes(), self.changes.len() > sizes.lineage);
        let last = self.changes.last().unwrap_or(&self.base).number;
        // A little garbage is not worth a write of its own.
        if weight >= bytes_of(&self.base.extents) as f64 && (is_long || weight > sizes.small as f64) {
            let span = Span { numbers: self.base.number..=last, makes_base: true };
            return Some((span, Input { table: self.table(""), makes_base: true }));
        }
        if !is_long {
            return None;
        }
        // An earlier merge's result is left alone while it is larger than all that came after it.
        let (mut first, mut later) = (0, self.changed_bytes());
        while first < sizes.lineage / 2 && 2 * bytes_of(&self.changes[first].extents) > later {
            later -= bytes_of(&self.changes[first].extents);
            first += 1;
        }
        let changes = extents_of(&self.changes[first..]).cloned().collect();
        let table = Table { name: String::new(), floor: self.floor, base: Vec::new(), changes };
        Some((
            Span { numbers: self.changes[first].number..=last, makes_base: false },
            Input { table, makes_base: false },
        ))
    }

    /// Takes up the result of a merge, unless the table has come whole since.
    pub(super) fn replace(&mut self, Span { numbers, makes_base }: Span, extents: Vec<Extent>) {
        if self.base.number > *numbers.end() {
            return;
        }
        self.changes.retain(|link| !numbers.contains(&link.number));
        let link = Link { number: *numbers.end(), extents };
        if makes_base {
            self.base = link;
        } else {
            self.changes.insert(self.changes.partition_point(|earlier| earlier.number < link.number), link);
        }
    }
}

fn extents_of(links: &[Link]) -> impl Iterator<Item = &Extent> {
    links.iter().flat_map(|link| &link.extents)
}
