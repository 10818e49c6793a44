//! Short ways to drive a harness.

use proptest::test_runner::{Config, RngSeed};
use stream_dsl::Record;
use stream_dsl::prelude::*;
use stream_dsl::testing::{Harness, TestInput, TestOutput};

/// A key and a value.
pub type Pair = (char, i64);

/// A piece with one input and one output. Each call gives what came out of it.
pub struct Rig<T, U> {
    pub harness: Harness,
    pub input: TestInput<T>,
    pub output: TestOutput<U>,
}

impl<U: Record> Rig<Pair, U> {
    /// A piece that reads pairs by their key.
    pub fn keyed(piece: impl FnOnce(KeyedStream<char, Pair>) -> DataStream<U>) -> Self {
        Self::new(|pairs| piece(by_key(pairs)))
    }
}

impl<T: Record, U: Record> Rig<T, U> {
    pub fn new(piece: impl FnOnce(DataStream<T>) -> DataStream<U>) -> Self {
        Self::within(Harness::new(), |_, stream| piece(stream))
    }

    pub fn dropping_late(piece: impl FnOnce(DataStream<T>) -> DataStream<U>) -> Self {
        Self::within(Harness::new().drop_late(), |_, stream| piece(stream))
    }

    /// A piece that may declare more inputs and outputs.
    pub fn within(mut harness: Harness, piece: impl FnOnce(&mut Harness, DataStream<T>) -> DataStream<U>) -> Self {
        let (input, stream) = harness.input();
        let stream = piece(&mut harness, stream);
        Self { output: harness.output(stream), harness, input }
    }

    pub fn send(&mut self, records: impl IntoIterator<Item = T>) -> Vec<U> {
        self.harness.send_all(&self.input, records).unwrap();
        self.output.take()
    }

    pub fn at(&mut self, time: i64, record: T) -> Vec<U> {
        self.harness.send_at(&self.input, time, record).unwrap();
        self.output.take()
    }

    pub fn watermark(&mut self, time: i64) -> Vec<U> {
        self.harness.watermark(&self.input, time).unwrap();
        self.output.take()
    }

    pub fn wait(&mut self, milliseconds: i64) -> Vec<U> {
        self.harness.advance_clock(ms(milliseconds)).unwrap();
        self.output.take()
    }

    pub fn end(&mut self) -> Vec<U> {
        self.harness.end().unwrap();
        self.output.take()
    }

    /// Gives the size of the checkpoint.
    pub fn restart(&mut self) -> usize {
        self.harness.restart().unwrap()
    }

    pub fn late_records(&self) -> u64 {
        self.harness.report().late_records
    }

    pub fn warnings(&self) -> Vec<String> {
        self.harness.report().warnings
    }
}

pub const fn ms(milliseconds: i64) -> Millis {
    Millis::new(milliseconds)
}

pub fn by_key(pairs: DataStream<Pair>) -> KeyedStream<char, Pair> {
    pairs.key_by(|pair| pair.0)
}

/// Counts times, which are their own timestamps, in windows of 10 seconds: the start and the count of each.
pub fn count_times(times: DataStream<i64>) -> DataStream<(i64, u64)> {
    stream!(times |> window_all(tumbling(10s)) |> count() |> map(|row| (row.start, row.value)))
}

pub fn in_order(times: DataStream<i64>) -> DataStream<i64> {
    times.watermarks(|time| *time, bounded(ms(0)))
}

pub fn row<V>(key: char, start: i64, end: i64, value: V) -> Windowed<char, V> {
    Windowed { key, start, end, value }
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2024), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn assert_one_warning(warnings: &[String], parts: &[&str]) {
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_mentions(&warnings[0], parts);
}
