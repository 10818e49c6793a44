//! The world around a job: sources whose rows arrive over time, and sinks that take each row exactly once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use stream_dsl::{BoxError, Promise, ReadStatus, Sink, SinkWriter, Source, SourceOutput, Split, SplitReader, Subtask};
use stream_operators::source::{SplitFacts, StripeFacts};

use crate::shape::{Input, InputKind, Row, Shape, Stamping};

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By input and split, how many rows have arrived. One more than it has is its end.
    arrived: Vec<Vec<usize>>,
    inputs: Vec<Arc<Input>>,
    wakers: Vec<Waker>,
    next_parcel: u64,
    prepared: BTreeMap<u64, (usize, Vec<Row>)>,
    committed: BTreeMap<u64, (usize, Vec<Row>)>,
}

impl World {
    pub fn new(shape: &Shape) -> Self {
        let at_first = |input: &Input| {
            let is_there = |split| match input.kind {
                InputKind::Bounded | InputKind::Striped { .. } => true,
                InputKind::HistoryThenLive => split == 0,
                InputKind::Live | InputKind::Watched => false,
            };
            input
                .splits
                .iter()
                .enumerate()
                .map(|(split, rows)| if is_there(split) { rows.len() + 1 } else { 0 })
                .collect()
        };
        Self(Arc::new(Mutex::new(State {
            arrived: shape.inputs.iter().map(at_first).collect(),
            inputs: shape.inputs.iter().cloned().map(Arc::new).collect(),
            wakers: Vec::new(),
            next_parcel: 0,
            prepared: BTreeMap::new(),
            committed: BTreeMap::new(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Lets some rows arrive. Returns whether there were any left.
    pub fn go_on(&self, random: &mut Rng) -> bool {
        let mut state = self.state();
        let mut open = Vec::new();
        for (index, input) in state.inputs.iter().enumerate() {
            let splits =
                (0..input.splits.len()).filter(|&split| state.arrived[index][split] <= input.splits[split].len());
            open.extend(
                splits.take(if input.kind == InputKind::Watched { 1 } else { usize::MAX }).map(|split| (index, split)),
            );
        }
        let Some((input, split)) = random.choice(open) else { return false };
        let is_whole = state.inputs[input].kind == InputKind::Watched;
        state.arrived[input][split] += if is_whole { usize::MAX / 2 } else { random.usize(1..12) };
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        true
    }

    pub fn source(&self, index: usize, splits: Range<usize>) -> Rows {
        let input = self.state().inputs[index].clone();
        let is_bounded = matches!(input.kind, InputKind::Bounded | InputKind::Striped { .. });
        Rows { world: self.clone(), index, input, splits, is_bounded }
    }

    pub fn sink(&self, stage: usize) -> Parcels {
        Parcels { world: self.clone(), stage, rows: Vec::new() }
    }

    pub fn output(&self, stage: usize) -> Vec<Row> {
        self.state().committed.values().filter(|it| it.0 == stage).flat_map(|it| it.1.clone()).collect()
    }
}

#[derive(Clone)]
pub struct Rows {
    world: World,
    index: usize,
    input: Arc<Input>,
    splits: Range<usize>,
    is_bounded: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    split: usize,
    row: usize,
    /// Its index and the number of stripes.
    stripe: (usize, usize),
}

impl Rows {
    pub fn as_history(&self) -> Self {
        Self { is_bounded: true, ..self.clone() }
    }

    fn block(&self) -> usize {
        if let InputKind::Striped { block } = self.input.kind { block } else { usize::MAX }
    }
}

impl Source for Rows {
    type Record = Row;
    type Position = Place;
    type Reader = Reader;

    fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    fn has_event_time(&self) -> bool {
        self.input.stamping == Stamping::BySource
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<Split<Place>>, BoxError> {
        let count = if self.block() == usize::MAX { 1 } else { parallelism };
        let is_listed =
            |split: &usize| self.input.kind != InputKind::Watched || self.world.state().arrived[self.index][*split] > 0;
        let stripe = |split, index: usize| {
            Split::new(
                format!("{split}.{index}"),
                Place { split, row: index.saturating_mul(self.block()), stripe: (index, count) },
            )
        };
        Ok(self
            .splits
            .clone()
            .filter(is_listed)
            .flat_map(|split| (0..count).map(move |index| stripe(split, index)))
            .collect())
    }

    fn rediscover_every(&self) -> Option<Duration> {
        (self.input.kind == InputKind::Watched).then_some(Duration::from_millis(5))
    }

    fn facts(&self, &Place { split, row, stripe: (index, count) }: &Place) -> SplitFacts {
        let stripe = StripeFacts { file: split.to_string(), index, count, block: (row / self.block()) as u64 };
        SplitFacts {
            phase: 0,
            shares_connection: false,
            ends: self.is_bounded || self.input.kind == InputKind::Watched,
            stripe: (count > 1).then_some(stripe),
        }
    }

    fn open(&self, split: Split<Place>, waker: Waker) -> Result<Reader, BoxError> {
        Ok(Reader { source: self.clone(), place: split.position, waker })
    }
}

pub struct Reader {
    source: Rows,
    place: Place,
    waker: Waker,
}

impl SplitReader for Reader {
    type Record = Row;
    type Position = Place;

    fn poll(&mut self, out: &mut SourceOutput<Row>) -> Result<ReadStatus, BoxError> {
        let (source, place, mut state) = (&self.source, &mut self.place, self.source.world.state());
        let (rows, arrived) = (&source.input.splits[place.split], state.arrived[source.index][place.split]);
        while out.room() > 0 && place.row < arrived.min(rows.len()) {
            let row = rows[place.row];
            if source.has_event_time() {
                out.emit_at(row, row.time);
                out.watermark(row.time - source.input.disorder - 1);
            } else {
                out.emit(row);
            }
            place.row += 1;
            if place.row % source.block() == 0 {
                place.row += (place.stripe.1 - 1) * source.block();
                break;
            }
        }
        if place.row < arrived.min(rows.len()) {
            return Ok(ReadStatus::More);
        }
        if arrived > rows.len() {
            return Ok(ReadStatus::Ended);
        }
        state.wakers.push(self.waker.clone());
        Ok(ReadStatus::Pending)
    }

    fn position(&self) -> Place {
        self.place
    }

    fn can_reopen(&self) -> bool {
        self.source.index.is_multiple_of(2)
    }

    fn block(&self) -> u64 {
        (self.place.row / self.source.block()) as u64
    }
}

/// What is committed is never taken back, so a commit that comes too early shows as rows that are there twice.
pub struct Parcels {
    world: World,
    stage: usize,
    rows: Vec<Row>,
}

impl Parcels {
    fn publish(&self, promise: &Promise) -> Result<(), BoxError> {
        let (mut state, number) = (self.world.state(), promise.read()?);
        match state.prepared.remove(&number) {
            Some(parcel) => drop(state.committed.insert(number, parcel)),
            None if state.committed.contains_key(&number) => {}
            None => return Err(format!("parcel {number} was promised, and has been undone").into()),
        }
        Ok(())
    }
}

impl Sink<Row> for Parcels {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(self.world.sink(self.stage))
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        promises.iter().try_for_each(|promise| self.publish(promise))?;
        self.world.state().prepared.retain(|_, parcel| parcel.0 != self.stage);
        Ok(())
    }
}

impl SinkWriter<Row> for Parcels {
    fn write(&mut self, mut rows: Vec<Row>) -> Result<(), BoxError> {
        self.rows.append(&mut rows);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let mut state = self.world.state();
        state.next_parcel += 1;
        let number = state.next_parcel;
        state.prepared.insert(number, (self.stage, std::mem::take(&mut self.rows)));
        Promise::new(&number).map(Some)
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        self.publish(&promise)
    }
}
