//! The frame of a stage that keeps a key's records until event time has passed them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::KeySelector;
use crate::batch::{AnyBatch, NO_TIME};
use crate::emitter::{Buffers, end_of_time, missing_timestamp};
use crate::late::LateRecords;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Setup, Signal};
use crate::record::{Key, Record};
use crate::state::{Agenda, Alarm, Tables, Values, tag};
use crate::time::advance;

/// What such a stage does for one key. The frame finds keys, wakes them, frees them and deals with late records.
pub(crate) trait TimedLogic<K>: 'static {
    type Input: Record;
    type State: Default + Serialize + DeserializeOwned;
    type Output: Record;
    /// Whether a result says that no other record has come. A record at the very watermark is then late.
    const CONCLUDES: bool = true;

    fn add(
        &mut self,
        key: &K,
        state: &mut Self::State,
        record: (Self::Input, i64),
        results: &mut Results<'_, Self::Output>,
    ) -> Outcome;
    fn advance(
        &mut self,
        key: &K,
        state: &mut Self::State,
        watermark: i64,
        results: &mut Results<'_, Self::Output>,
    ) -> Outcome;
    /// The first watermark at which [`advance`](Self::advance) has work.
    fn due(&self, state: &Self::State) -> Option<i64>;
    /// Whether a key stays though nothing is due.
    fn stays(_state: &Self::State) -> bool {
        false
    }
    fn alarm(state: &mut Self::State) -> &mut Alarm;
    /// Names its own tables.
    fn declare(&mut self, tables: &mut Tables<'_>) -> Outcome;
}

/// Where the results of one call go.
pub(crate) struct Results<'a, U> {
    buffers: Buffers<U>,
    out: &'a mut dyn Output,
    /// No result is stamped earlier.
    floor: i64,
}

impl<U: Record> Results<'_, U> {
    #[inline]
    pub(crate) fn emit(&mut self, time: i64, record: U) {
        self.buffers.at(time.max(self.floor), self.out).emit(record);
    }

    pub(crate) fn emit_to<S: Record>(&mut self, tag: &'static str, time: i64, record: S) {
        self.buffers.at(time.max(self.floor), self.out).emit_to(tag, record);
    }
}

/// The operators of such a stage.
pub struct TimedStage {
    /// For streaming mode.
    pub streaming: OperatorFactory,
    /// For batch mode, in which records are sorted ahead of it.
    pub after_sort: OperatorFactory,
}

pub(crate) fn timed<K: Key, L: TimedLogic<K>>(
    key: KeySelector<K, L::Input>,
    state_kind: &str,
    make: impl Fn(&Setup) -> L + Clone + Send + Sync + 'static,
) -> TimedStage {
    let factory = |is_after_sort| {
        let (key, make) = (key.clone(), make.clone());
        let factory = OperatorFactory::new(move |setup| {
            Ok(Box::new(Timed {
                logic: make(setup),
                key: key.clone(),
                state: Values::new(tag::VALUES, &setup.store),
                agenda: Agenda::new(&setup.store),
                watermark: i64::MIN,
                floor: i64::MIN,
                late_to: setup.options.late_to,
                is_after_sort,
            }))
        });
        factory.with_state(state_kind)
    };
    TimedStage { streaming: factory(false), after_sort: factory(true) }
}

struct Timed<K: Key, L: TimedLogic<K>> {
    logic: L,
    key: KeySelector<K, L::Input>,
    state: Values<K, L::State>,
    agenda: Agenda<K>,
    watermark: i64,
    /// Just after the restored watermark. A limit that has been shortened since can make results due before that.
    floor: i64,
    late_to: Option<&'static str>,
    /// Each record then says how far time has come.
    is_after_sort: bool,
}

impl<K: Key, L: TimedLogic<K>> Timed<K, L> {
    fn advance_to(&mut self, watermark: i64, results: &mut Results<'_, L::Output>) -> Outcome {
        while let Some((time, key)) = self.agenda.pop_due(watermark)? {
            let Some(place) = self.state.find(&key)? else { continue };
            let (own_key, state) = self.state.at(place);
            if !L::alarm(state).rings_at(time) {
                continue;
            }
            self.logic.advance(own_key, state, watermark, results)?;
            match self.logic.due(state) {
                None if !L::stays(state) => _ = self.state.remove(place)?,
                due => self.agenda.set(L::alarm(state), due, || key)?,
            }
        }
        self.state.shrink();
        Ok(())
    }
}

impl<K: Key, L: TimedLogic<K>> Operator for Timed<K, L> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        let (mut results, mut late) = (Results { buffers: Buffers::new(0), out, floor: self.floor }, None);
        let (batch, selector) = (batch.typed::<L::Input>()?, self.key.clone());
        let latest = batch.times.last().copied();
        let mut lookups = self.state.look_ahead(&batch.records, &selector)?;
        for (record, time) in batch.into_timed() {
            let lookup = lookups.next(&record);
            if time == NO_TIME {
                return Err(missing_timestamp());
            }
            if L::CONCLUDES && time == i64::MAX {
                return Err(end_of_time());
            }
            if time < self.watermark || (L::CONCLUDES && time == self.watermark) {
                drop(lookup);
                LateRecords::note(&mut late, time, self.watermark, true);
                if let Some(tag) = self.late_to {
                    results.buffers.at(time, results.out).emit_to(tag, record);
                }
                continue;
            }
            let place = self.state.open_at(lookup)?;
            let (key, state) = self.state.at(place);
            self.logic.add(key, state, (record, time), &mut results)?;
            let due = self.logic.due(state);
            self.agenda.set(L::alarm(state), due, || key.clone())?;
        }
        late.map_or(Ok(()), |late| results.out.late(late))?;
        if let Some(latest) = latest.filter(|_| self.is_after_sort) {
            self.advance_to(latest - 1, &mut results)?;
        }
        results.buffers.finish(results.out)
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if advance(&mut self.watermark, &signal) {
            let mut results = Results { buffers: Buffers::new(0), out, floor: self.floor };
            self.advance_to(self.watermark, &mut results)?;
            results.buffers.finish(results.out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn keys(&self) -> Option<usize> {
        Some(self.state.len())
    }

    fn timers(&self) -> Option<usize> {
        Some(self.agenda.len())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        if L::CONCLUDES {
            let saved = tables.value(tag::WATERMARK, &self.watermark)?;
            self.floor = saved.iter().min().map_or(self.floor, |least| least.saturating_add(1));
            // A key may have come from the subtask that was furthest, and has its results up to there.
            self.watermark = saved.into_iter().fold(self.watermark, i64::max);
        } else {
            tables.watermark(&mut self.watermark)?;
        }
        self.state.declare(tables, &mut |key, state| {
            let due = self.logic.due(state);
            *L::alarm(state) = Alarm::default();
            self.agenda.set(L::alarm(state), due, || key.clone())
        })?;
        self.logic.declare(tables)?;
        self.agenda.declare(tables)
    }
}

/// The earlier of two times that may be missing.
pub(crate) fn earliest(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}
