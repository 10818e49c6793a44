//! Owners in the order of their times, in memory. Each stands in a slot, by which it can be taken out early.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::Serialize;

use crate::weight::{heap_of, total};

const NONE: usize = usize::MAX;

/// The owners of one time are a list in the order in which they came, so the tree stays small when many keys share a
/// window's end.
pub(super) struct Schedule<O> {
    /// The first and the last slot of each time's list.
    times: BTreeMap<i64, (usize, usize)>,
    slots: Vec<Slot<O>>,
    /// The first of a list of slots without an owner.
    free: usize,
    len: usize,
}

struct Slot<O> {
    owner: Option<O>,
    time: i64,
    previous: usize,
    next: usize,
}

impl<O> Default for Schedule<O> {
    fn default() -> Self {
        Self { times: BTreeMap::new(), slots: Vec::new(), free: NONE, len: 0 }
    }
}

impl<O> Schedule<O> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn slots(&self) -> usize {
        self.slots.len()
    }

    /// What it takes, apart from what its owners have on the heap.
    pub(super) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<O>>() + self.times.len() * 48
    }

    /// See [`Weigh`](super::budget::Weigh).
    pub(super) fn weigh(&self, start: usize, most: usize) -> (usize, usize)
    where
        O: Serialize,
    {
        let slots = self.slots[start % self.slots.len().max(1)..].iter().take(most.saturating_mul(16));
        total(slots.filter_map(|slot| slot.owner.as_ref()).take(most).map(heap_of))
    }

    pub(super) fn next(&self) -> Option<i64> {
        self.times.first_key_value().map(|(time, _)| *time)
    }

    /// Takes out the earliest that is due: its time, its slot and its owner.
    pub(super) fn pop_due(&mut self, now: i64) -> Option<(i64, usize, O)> {
        let mut list = self.times.first_entry().filter(|list| *list.key() <= now)?;
        let (time, first) = (*list.key(), list.get().0);
        match self.slots[first].next {
            NONE => drop(list.remove()),
            next => (list.get_mut().0, self.slots[next].previous) = (next, NONE),
        }
        Some((time, first, self.release(first)?))
    }

    /// The time and the owner in a slot.
    pub(super) fn entry(&self, slot: usize) -> Option<(i64, &O)> {
        let Slot { time, owner, .. } = self.slots.get(slot)?;
        Some((*time, owner.as_ref()?))
    }

    /// In the order in which they are due.
    pub(super) fn entries(&self) -> impl Iterator<Item = (i64, &O)> {
        self.times.values().flat_map(move |(first, _)| {
            let list = std::iter::successors(Some(*first), |slot| Some(self.slots.get(*slot)?.next));
            list.filter_map(|slot| self.entry(slot))
        })
    }

    /// Returns the owner's slot.
    pub(super) fn append(&mut self, time: i64, owner: O) -> usize {
        if self.free == NONE {
            self.free = self.slots.len();
            self.slots.push(Slot { owner: None, time, previous: NONE, next: NONE });
        }
        let slot = self.free;
        self.free = self.slots[slot].next;
        // Most are for the latest time, which is found without a search.
        let list = match self.times.last_entry().filter(|list| *list.key() == time) {
            Some(list) => list.into_mut(),
            None => self.times.entry(time).or_insert((slot, NONE)),
        };
        let previous = std::mem::replace(&mut list.1, slot);
        if previous != NONE {
            self.slots[previous].next = slot;
        }
        self.slots[slot] = Slot { owner: Some(owner), time, previous, next: NONE };
        self.len += 1;
        slot
    }

    pub(super) fn remove(&mut self, slot: usize) -> Option<O> {
        let Slot { time, previous, next, .. } = *self.slots.get(slot)?;
        let Entry::Occupied(mut list) = self.times.entry(time) else { return None };
        *self.slots.get_mut(previous).map_or(&mut list.get_mut().0, |previous| &mut previous.next) = next;
        *self.slots.get_mut(next).map_or(&mut list.get_mut().1, |next| &mut next.previous) = previous;
        if (previous, next) == (NONE, NONE) {
            list.remove();
        }
        self.release(slot)
    }

    fn release(&mut self, slot: usize) -> Option<O> {
        self.slots[slot].next = std::mem::replace(&mut self.free, slot);
        let owner = self.slots[slot].owner.take();
        self.len -= 1;
        if self.len == 0 && self.slots.len() > 1 << 16 {
            *self = Self::default();
        }
        owner
    }
}
