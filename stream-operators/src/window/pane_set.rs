//! The panes of one key, by their start.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::pane::Pane;

/// Up to so many, moving some to make room for another costs less than a tree does.
const FEW: usize = 64;

/// It is saved as a list.
pub(super) enum PaneSet<C> {
    Row(VecDeque<Pane<C>>),
    /// For many that do not come and go in order, such as the sessions of shuffled records.
    Tree(BTreeMap<i64, Pane<C>>),
}

impl<C> Default for PaneSet<C> {
    fn default() -> Self {
        Self::Row(VecDeque::new())
    }
}

/// Where the first pane is that does not start before `start`.
#[inline]
fn place<C>(row: &VecDeque<Pane<C>>, start: i64) -> usize {
    row.partition_point(|pane| pane.window.start < start)
}

impl<C> PaneSet<C> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Row(row) => row.is_empty(),
            Self::Tree(tree) => tree.is_empty(),
        }
    }

    #[inline]
    pub(super) fn get(&mut self, start: i64) -> Option<&mut Pane<C>> {
        match self {
            Self::Row(row) => row.get_mut(place(row, start)).filter(|pane| pane.window.start == start),
            Self::Tree(tree) => tree.get_mut(&start),
        }
    }

    /// A pane that has just been opened.
    #[inline]
    pub(super) fn opened(&mut self, start: i64) -> &mut Pane<C> {
        self.get(start).unwrap_or_else(|| unreachable!("the pane has just been opened"))
    }

    #[inline]
    pub(super) fn last(&mut self) -> Option<&mut Pane<C>> {
        match self {
            Self::Row(row) => row.back_mut(),
            Self::Tree(tree) => tree.values_mut().next_back(),
        }
    }

    /// The first that ends at `time` or later. Panes must not overlap.
    pub(super) fn first_reaching(&self, time: i64) -> Option<&Pane<C>> {
        match self {
            Self::Row(row) => row.get(row.partition_point(|pane| pane.window.end < time)),
            Self::Tree(tree) => {
                let before = tree.range(..time).next_back().filter(|(_, pane)| pane.window.end >= time);
                before.or_else(|| tree.range(time..).next()).map(|(_, pane)| pane)
            }
        }
    }

    /// No other pane may have its start.
    pub(super) fn insert(&mut self, pane: Pane<C>) {
        self.prepare_to_change(pane.window.start);
        match self {
            Self::Row(row) => {
                // Most keys have one pane at a time, and the usual first growth is to four.
                row.reserve_exact(usize::from(row.is_empty()));
                row.insert(place(row, pane.window.start), pane);
            }
            Self::Tree(tree) => _ = tree.insert(pane.window.start, pane),
        }
    }

    pub(super) fn remove(&mut self, start: i64) -> Option<Pane<C>> {
        self.get(start)?;
        self.prepare_to_change(start);
        match self {
            Self::Row(row) => row.remove(place(row, start)),
            Self::Tree(tree) => tree.remove(&start),
        }
    }

    /// Becomes a tree if a change at this start would move many panes of the row.
    #[inline]
    fn prepare_to_change(&mut self, start: i64) {
        if let Self::Row(row) = self
            && row.len() > 2 * FEW
            && (FEW..row.len() - FEW).contains(&place(row, start))
        {
            *self = Self::Tree(row.drain(..).map(|pane| (pane.window.start, pane)).collect());
        }
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Pane<C>> {
        let (row, tree) = match self {
            Self::Row(row) => (row.iter_mut(), Default::default()),
            Self::Tree(tree) => (Default::default(), tree.values_mut()),
        };
        row.chain(tree)
    }

    pub(super) fn into_panes(self) -> impl Iterator<Item = Pane<C>> {
        match self {
            Self::Row(row) => row.into_iter(),
            Self::Tree(tree) => VecDeque::from_iter(tree.into_values()).into_iter(),
        }
    }
}

impl<C: Serialize> Serialize for PaneSet<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Row(row) => row.serialize(serializer),
            Self::Tree(tree) => serializer.collect_seq(tree.values()),
        }
    }
}

impl<'de, C: Deserialize<'de>> Deserialize<'de> for PaneSet<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        VecDeque::deserialize(deserializer).map(Self::Row)
    }
}
