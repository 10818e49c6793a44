//! Records that wait until all are given back at once, in order.

use std::mem::take;
use std::sync::Arc;

use super::budget::{Account, SPILLS, Store};
use super::changes::Changes;
use super::entry::Entry;
use super::log::{Log, Pen, Written};
use super::restore::{Reader, Saved};
use super::runs::{Position, Runs};
use super::tables::{Saving, Tables, tag};
use crate::batch::Batch;
use crate::record::{BoxError, Outcome, Record};
use crate::subtask::Route;
use crate::weight::{heap_of, total};

#[derive(Clone, Copy)]
pub(crate) enum Order {
    OfArrival,
    /// Records of one time stay in the order of their arrival.
    OfTime,
}

pub(crate) type RouteOf<T> = Arc<dyn Fn(&T) -> Route + Send + Sync>;

pub(crate) struct Sorter<T> {
    order: Order,
    /// Without it, a restore may give a record to any subtask.
    route: Option<RouteOf<T>>,
    hot: Vec<Held<T>>,
    /// How many at the start of `hot` the last checkpoint has.
    saved: usize,
    arrivals: u64,
    log: Log,
    cold: Runs,
    account: Account,
}

struct Held<T> {
    time: i64,
    arrival: u64,
    /// Missing only while all are given back.
    record: Option<T>,
}

fn write<T: Record>(held: &Held<T>, route: &Option<RouteOf<T>>, pen: &mut Pen) -> Written {
    let Some(record) = &held.record else { return Ok(()) };
    pen.unkeyed::<(u64, T)>(route.as_ref().map_or(Route(0), |route| route(record)), held.time, &(held.arrival, record))
}

/// It sorts indices, which keeps the sort's code out of the user's build.
fn sorted(mut positions: Vec<(Position, usize)>) -> Vec<(Position, usize)> {
    positions.sort_unstable();
    positions
}

impl<T: Record> Sorter<T> {
    pub(crate) fn new(store: &Store, order: Order, route: Option<RouteOf<T>>) -> Self {
        let (log, cold, account) = (Log::new(tag::RECORDS, store), Runs::new(store), Account::new(store));
        Self { order, route, hot: Vec::new(), saved: 0, arrivals: 0, log, cold, account }
    }

    pub(crate) fn extend(&mut self, batch: Batch<T>) -> Outcome {
        let (count, first) = (batch.records.len(), self.arrivals);
        let numbered = batch.into_timed().zip(first..);
        self.hot.extend(numbered.map(|((record, time), arrival)| Held { time, arrival, record: Some(record) }));
        self.arrivals += count as u64;
        self.note_uses(count)
    }

    /// Hands over each record with its timestamp, and is then empty.
    pub(crate) fn drain(&mut self, mut give: impl FnMut(T, i64) -> Outcome) -> Outcome {
        self.log.abandon();
        // Whoever gets the records may need the memory.
        if SPILLS && self.cold.len() > 0 {
            self.spill()?;
            let decode = |entry: Entry<'_>| Ok((entry.decode_value::<(u64, T)>()?.1, entry.time));
            while let Some((record, time)) = self.cold.pop(decode)? {
                give(record, time)?;
            }
            self.cold = Runs::new(&self.account.store);
        }
        let (positions, mut hot) = (self.positions(), take(&mut self.hot));
        for (_, index) in positions {
            hot[index].record.take().map_or(Ok(()), |record| give(record, hot[index].time))?;
        }
        self.account.charge(0);
        Ok(())
    }

    fn positions(&self) -> Vec<(Position, usize)> {
        let time_of = |held: &Held<T>| if matches!(self.order, Order::OfTime) { held.time } else { 0 };
        sorted(self.hot.iter().map(|held| (time_of(held), held.arrival)).zip(0..).collect())
    }

    pub(crate) fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome {
        match tables {
            Tables::Save(saving, all) => all.push(self.save(*saving)?),
            Tables::Restore(saved) => self.restore(saved)?,
            Tables::Relieve if SPILLS => self.relieve()?,
            Tables::Relieve => {}
        }
        Ok(())
    }

    fn note_uses(&mut self, uses: usize) -> Outcome {
        if SPILLS && self.account.is_due(uses) { self.relieve() } else { Ok(()) }
    }

    fn relieve(&mut self) -> Outcome {
        let hot = &self.hot;
        let weigh =
            |start, most| total(hot[start % hot.len().max(1)..].iter().take(most).map(|held| heap_of(&held.record)));
        let fixed = hot.capacity() * size_of::<Held<T>>();
        if self.account.must_spill(fixed, hot.len(), &weigh) { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Outcome {
        let (positions, hot, saved) = (self.positions(), take(&mut self.hot), take(&mut self.saved));
        let mut run = self.cold.begin();
        for (position, index) in positions {
            let encode = |pen: &mut Pen| write(&hot[index], &self.route, pen).map(|()| index >= saved);
            run.add(position, |to| self.log.spill(to, encode))?;
        }
        self.account.charge(0);
        run.finish()
    }

    fn save(&mut self, saving: Saving) -> Result<Changes, BoxError> {
        if self.log.begin_checkpoint(saving, false) {
            self.cold.copy_to(&mut self.log)?;
            self.saved = 0;
        }
        for held in &self.hot[self.saved..] {
            self.log.add(|pen| write(held, &self.route, pen))?;
        }
        self.saved = self.hot.len();
        Ok(self.log.end_checkpoint(saving, i64::MIN))
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        let route = self.route.clone();
        let mut add = |entry: Entry<'_>, reader: &mut Reader<'_>| {
            let (arrival, record): (u64, T) = reader.value(entry)?;
            if !route.as_ref().map_or(Ok(reader.keeps_any()), |route| reader.keeps(entry, route(&record)))? {
                return Ok(());
            }
            self.arrivals = self.arrivals.max(arrival.saturating_add(1));
            self.hot.push(Held { time: entry.time, arrival, record: Some(record) });
            self.note_uses(1)
        };
        let Some(route) = &route else { return saved.unkeyed(tag::RECORDS, &mut add) };
        saved.keyed(tag::RECORDS, &|_| true, &|entry| Ok(route(&entry.decode_value::<(u64, T)>()?.1)), &mut add)
    }
}
