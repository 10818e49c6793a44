use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

const NONE: usize = usize::MAX;

/// Who is to be woken when. Each owner has at most one entry, which its [`Alarm`] points at.
///
/// An alarm is only ever moved forward in time by ringing early and being set again, so an owner that keeps
/// postponing, as a session does, costs nothing per record. The entries of one time are a list in the order in which they
/// were made, so the tree stays small when many keys share a window's end.
pub(crate) struct Agenda<O> {
    /// The first and the last slot of each time's list.
    times: BTreeMap<i64, (usize, usize)>,
    slots: Vec<Slot<O>>,
    /// The first of a list of slots without an owner.
    free: usize,
}

struct Slot<O> {
    owner: Option<O>,
    previous: usize,
    next: usize,
}

/// A time and a slot.
#[derive(PartialEq)]
pub(crate) struct Alarm(i64, usize);

impl Default for Alarm {
    fn default() -> Self {
        Self(i64::MAX, NONE)
    }
}

impl<O> Default for Agenda<O> {
    fn default() -> Self {
        Self { times: BTreeMap::new(), slots: Vec::new(), free: NONE }
    }
}

impl<O> Agenda<O> {
    /// Makes sure that the owner is woken at `time` or before, or cancels its alarm if there is no `time`.
    #[inline]
    pub(crate) fn set(&mut self, alarm: &mut Alarm, time: Option<i64>, owner: impl FnOnce() -> O) {
        if time.map_or(alarm.1 == NONE, |time| alarm.1 != NONE && alarm.0 <= time) {
            return;
        }
        let moved = self.remove(std::mem::take(alarm));
        if let Some(time) = time {
            *alarm = Alarm(time, self.append(time, moved.unwrap_or_else(owner)));
        }
    }

    pub(crate) fn cancel(&mut self, alarm: &mut Alarm) {
        self.remove(std::mem::take(alarm));
    }

    /// At least as many as it has entries.
    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn next(&self) -> Option<i64> {
        self.times.first_key_value().map(|(time, _)| *time)
    }

    /// The earliest entry that is due. The caller must reset the owner's alarm, whose slot is then anyone's.
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, O)> {
        self.pop_due_with_alarm(now).map(|(time, owner, _)| (time, owner))
    }

    /// Also gives the alarm that pointed at the entry.
    pub(crate) fn pop_due_with_alarm(&mut self, now: i64) -> Option<(i64, O, Alarm)> {
        let mut list = self.times.first_entry().filter(|list| *list.key() <= now)?;
        let (time, first) = (*list.key(), list.get().0);
        match self.slots[first].next {
            NONE => drop(list.remove()),
            next => (list.get_mut().0, self.slots[next].previous) = (next, NONE),
        }
        Some((time, self.release(first)?, Alarm(time, first)))
    }

    pub(crate) fn entry_of(&self, Alarm(time, slot): &Alarm) -> Option<(i64, &O)> {
        Some((*time, self.slots.get(*slot)?.owner.as_ref()?))
    }

    /// In the order in which they are due.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (i64, &O)> {
        self.times.iter().flat_map(move |(time, (first, _))| {
            let list = std::iter::successors(self.slots.get(*first), |slot| self.slots.get(slot.next));
            list.filter_map(move |slot| Some((*time, slot.owner.as_ref()?)))
        })
    }

    fn append(&mut self, time: i64, owner: O) -> usize {
        if self.free == NONE {
            self.free = self.slots.len();
            self.slots.push(Slot { owner: None, previous: NONE, next: NONE });
        }
        let slot = self.free;
        self.free = self.slots[slot].next;
        // Most alarms are for the latest time, which is found without a search.
        let list = match self.times.last_entry().filter(|list| *list.key() == time) {
            Some(list) => list.into_mut(),
            None => self.times.entry(time).or_insert((slot, NONE)),
        };
        let previous = std::mem::replace(&mut list.1, slot);
        if previous != NONE {
            self.slots[previous].next = slot;
        }
        self.slots[slot] = Slot { owner: Some(owner), previous, next: NONE };
        slot
    }

    fn remove(&mut self, Alarm(time, slot): Alarm) -> Option<O> {
        let Slot { previous, next, .. } = *self.slots.get(slot)?;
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
        if self.times.is_empty() && self.slots.len() > 1 << 16 {
            *self = Self::default();
        }
        owner
    }
}

/// The timers of one owner in one kind of time: a set, with an alarm for the earliest.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct TimerSet {
    times: VecDeque<i64>,
    #[serde(skip)]
    pub(crate) alarm: Alarm,
}

impl TimerSet {
    pub(crate) fn insert(&mut self, time: i64) {
        if let Err(index) = self.times.binary_search(&time) {
            self.times.insert(index, time);
        }
    }

    pub(crate) fn remove(&mut self, time: i64) -> bool {
        self.times.binary_search(&time).is_ok_and(|index| self.times.remove(index).is_some())
    }

    pub(crate) fn first(&self) -> Option<i64> {
        self.times.front().copied()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other.times.into_iter().for_each(|time| self.insert(time));
    }
}
