//! Who is to be woken when. It follows from other tables, so it is in no checkpoint: a restore fills it anew.
//!
//! An entry on disk cannot be taken out early. It rings all the same, and its owner's [`Alarm`] says that it is stale.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::budget::{Account, SPILLS, Store};
use super::log::Log;
use super::runs::Runs;
use super::schedule::Schedule;
use super::tables::Tables;
use crate::record::{BoxError, Outcome};
use crate::subtask::Route;

const UNSET: u64 = u64::MAX;
/// The ticket of an alarm that has been on disk, and so has lost its own.
const LOST: u64 = 0;

/// When an owner is woken next. It only ever moves forward in time by ringing early and being set again, so an owner
/// that keeps postponing, as a session does, costs nothing per record.
pub(crate) struct Alarm {
    time: i64,
    /// Its slot, plus the agenda's first ticket at that time.
    ticket: u64,
}

impl Default for Alarm {
    fn default() -> Self {
        Self { time: 0, ticket: UNSET }
    }
}

impl Alarm {
    pub(crate) fn is_unset(&self) -> bool {
        self.ticket == UNSET
    }

    /// Whether an entry for this time is the one that it waits for. It is then unset.
    pub(crate) fn rings_at(&mut self, time: i64) -> bool {
        let rings = !self.is_unset() && self.time == time;
        if rings {
            *self = Self::default();
        }
        rings
    }
}

impl Serialize for Alarm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Some(self.time).filter(|_| !self.is_unset()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Alarm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or_else(Self::default, |time| Self { time, ticket: LOST }))
    }
}

pub(crate) struct Agenda<O> {
    hot: Schedule<O>,
    /// Lower tickets are of entries that have spilled.
    first_ticket: u64,
    cold: Runs,
    account: Account,
}

impl<O: Serialize + DeserializeOwned> Agenda<O> {
    pub(crate) fn new(store: &Store) -> Self {
        Self { hot: Schedule::default(), first_ticket: LOST + 1, cold: Runs::new(store), account: Account::new(store) }
    }

    pub(crate) fn len(&self) -> usize {
        self.hot.len() + self.cold.len()
    }

    pub(crate) fn next(&self) -> Option<i64> {
        self.hot.next().into_iter().chain(self.cold.next()).min()
    }

    /// Makes sure that the owner is woken at `time` or before, or cancels its alarm if there is no `time`.
    #[inline]
    pub(crate) fn set(&mut self, alarm: &mut Alarm, time: Option<i64>, owner: impl FnOnce() -> O) -> Outcome {
        if time.map_or(alarm.is_unset(), |time| !alarm.is_unset() && alarm.time <= time) {
            return Ok(());
        }
        let moved = self.cancel(alarm);
        let Some(time) = time else { return Ok(()) };
        *alarm = Alarm { time, ticket: self.first_ticket + self.hot.append(time, moved.unwrap_or_else(owner)) as u64 };
        self.note_use()
    }

    /// For an owner that needs no alarm, as it never cancels.
    pub(super) fn add(&mut self, time: i64, owner: O) -> Outcome {
        self.hot.append(time, owner);
        self.note_use()
    }

    pub(crate) fn cancel(&mut self, alarm: &mut Alarm) -> Option<O> {
        let ticket = std::mem::take(alarm).ticket;
        let slot = ticket.checked_sub(self.first_ticket).filter(|_| ticket != UNSET)?;
        self.hot.remove(slot as usize)
    }

    /// The earliest entry that is due. The caller must ask the owner's alarm whether it [rings](Alarm::rings_at).
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Result<Option<(i64, O)>, BoxError> {
        if SPILLS && self.cold.next().is_some_and(|time| time <= now.min(self.hot.next().unwrap_or(now))) {
            return self.cold.pop(|entry| Ok((entry.time, entry.decode_value()?)));
        }
        Ok(self.hot.pop_due(now).map(|(time, _, owner)| (time, owner)))
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        if SPILLS && matches!(tables, Tables::Relieve) { self.relieve() } else { Ok(()) }
    }

    #[inline]
    fn note_use(&mut self) -> Outcome {
        if SPILLS && self.account.is_due(1) { self.relieve() } else { Ok(()) }
    }

    fn relieve(&mut self) -> Outcome {
        if !self.account.must_spill(self.hot.bytes(), self.hot.len(), &|start, most| self.hot.weigh(start, most)) {
            return Ok(());
        }
        let (hot, mut log) = (std::mem::take(&mut self.hot), Log::new("", &self.account.store));
        let mut run = self.cold.begin();
        for ((time, owner), order) in hot.entries().zip(self.first_ticket..) {
            run.add((time, order), |to| log.spill(to, |pen| pen.unkeyed::<O>(Route(0), time, owner).map(|()| false)))?;
        }
        self.first_ticket += hot.slots() as u64;
        self.account.charge(0);
        run.finish()
    }
}
