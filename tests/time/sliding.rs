//! Sliding windows share their work, and still give what the definition gives.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proptest::prelude::*;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::Aggregate;

use crate::rig::{Pair, Rig, by_key, ms, row, seeded, sorted};

/// Sums values, and counts the calls of `add` and `merge`.
#[derive(Default)]
struct Sum(Arc<AtomicU64>);

impl Aggregate<Pair> for Sum {
    type Accumulator = i64;
    type Output = i64;

    fn add(&self, sum: &mut i64, pair: Pair) {
        self.merge(sum, pair.1);
    }

    fn merge(&self, sum: &mut i64, other: i64) {
        self.0.fetch_add(1, Relaxed);
        *sum += other;
    }

    fn result(&self, sum: i64) -> i64 {
        sum
    }
}

#[test]
fn the_cost_of_a_record_does_not_grow_with_the_overlap() {
    const RECORDS: i64 = 20_000;
    const SLIDE: i64 = 10;
    for overlap in [2, 100] {
        let calls = Arc::<AtomicU64>::default();
        let mut rig = Rig::new(|pairs: DataStream<Pair>| {
            let timed = by_key(pairs.watermarks(|pair| pair.1, bounded(ms(0))));
            timed.window(sliding(ms(overlap * SLIDE), ms(SLIDE))).aggregate(Sum(calls.clone()))
        });
        let mut rows: Vec<_> = (0..RECORDS).flat_map(|time| rig.send([('a', time)])).collect();
        rows.extend(rig.end());
        assert_eq!(rows.iter().map(|row| row.value).sum::<i64>(), overlap * (0..RECORDS).sum::<i64>());
        let (calls, limit) = (calls.load(Relaxed), RECORDS as u64 + 3 * rows.len() as u64);
        assert!(calls <= limit, "{calls} calls are more than one for each record and three for each window");
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// A record whose time is so far from the latest watermark.
    Record(char, i64),
    Advance(i64),
    Restart,
}

#[derive(Clone, Debug)]
struct Shape {
    size: i64,
    slide: i64,
    offset: i64,
    lateness: i64,
}

/// Keeps every window by itself.
struct Model {
    shape: Shape,
    sums: BTreeMap<(char, i64), i64>,
    watermark: i64,
    late: u64,
}

impl Model {
    fn record(&mut self, time: i64, (key, value): Pair) -> Vec<Windowed<char, i64>> {
        let Shape { size, slide, offset, lateness } = self.shape;
        let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
        let kept: Vec<_> = starts.filter(|start| start + size - 1 + lateness > self.watermark).collect();
        self.late += u64::from(kept.is_empty() && time + lateness <= self.watermark);
        kept.iter().for_each(|&start| *self.sums.entry((key, start)).or_default() += value);
        let ended = kept.into_iter().filter(|start| start + size - 1 <= self.watermark);
        ended.map(|start| row(key, start, start + size, self.sums[&(key, start)])).collect()
    }

    fn advance(&mut self, watermark: i64) -> Vec<Windowed<char, i64>> {
        let passed = std::mem::replace(&mut self.watermark, watermark) + 1..=watermark;
        let rows = self.sums.iter().map(|(&(key, start), &sum)| row(key, start, start + self.shape.size, sum));
        rows.filter(|row| passed.contains(&(row.end - 1))).collect()
    }
}

fn shapes() -> impl Strategy<Value = Shape> {
    (1..25i64, 1..12i64, -15..15i64, prop_oneof![Just(0), 0..20i64]).prop_map(|(size, slide, offset, lateness)| Shape {
        size,
        slide,
        offset,
        lateness,
    })
}

#[test]
fn a_restart_fires_no_window_again_when_a_subtask_has_been_quiet() {
    let run = |restarts: bool| {
        let mut harness = Harness::new();
        let (input, keys) = harness.input::<char>();
        let windows = keys.key_by(|key| *key).window(sliding(ms(3000), ms(1000)).processing_time());
        let output = harness.output(windows.count().parallelism(4));
        for key in "abcdeffff".chars() {
            harness.send(&input, key).unwrap();
            harness.advance_clock(ms(700)).unwrap();
            if restarts {
                harness.restart().unwrap();
            }
        }
        harness.advance_clock(ms(10_000)).unwrap();
        sorted(output.take())
    };
    let rows = run(false);
    assert_eq!(rows.iter().map(|row| row.value).sum::<u64>(), 3 * 9);
    assert_eq!(run(true), rows);
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        12 => (proptest::char::range('a', 'b'), -30..30i64).prop_map(|(key, ahead)| Step::Record(key, ahead)),
        5 => (0..8i64).prop_map(Step::Advance),
        1 => (0..60i64).prop_map(Step::Advance),
        1 => Just(Step::Restart),
    ];
    proptest::collection::vec(step, 0..60)
}

proptest! {
    #![proptest_config(seeded(400))]

    /// An aggregate shares slices between windows, and a fold cannot.
    #[test]
    fn sliding_windows_equal_a_naive_model(shape in shapes(), steps in steps(), folds in proptest::bool::weighted(0.25)) {
        let mut rig = Rig::dropping_late(|pairs| {
            let spec = sliding(ms(shape.size), ms(shape.slide)).offset(ms(shape.offset));
            let windows = by_key(pairs).window(spec).allowed_lateness(ms(shape.lateness));
            if folds { windows.fold(0, |sum, pair| sum + pair.1) } else { windows.aggregate(Sum::default()) }
        });
        let mut model = Model { shape, sums: BTreeMap::new(), watermark: -50, late: 0 };
        rig.watermark(model.watermark);
        for (index, step) in steps.into_iter().enumerate() {
            match step {
                Step::Record(key, ahead) => {
                    // One bit for each record, so a sum says exactly which are in it.
                    let (time, pair) = (model.watermark + ahead, (key, 1 << index));
                    prop_assert_eq!(sorted(rig.at(time, pair)), model.record(time, pair));
                }
                Step::Advance(by) => {
                    let watermark = model.watermark + by;
                    prop_assert_eq!(sorted(rig.watermark(watermark)), model.advance(watermark));
                }
                Step::Restart => drop(rig.restart()),
            }
        }
        prop_assert_eq!(sorted(rig.end()), model.advance(i64::MAX));
        prop_assert_eq!(rig.late_records(), model.late);
    }
}
