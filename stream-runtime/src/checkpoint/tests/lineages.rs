use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use stream_operators::state::{Changes, Entry, GROUPS, Piece, SavedTables};

use super::{Bucket, DIR, key};
use crate::checkpoint::merge::Merge;
use crate::checkpoint::{About, Checkpoint, CheckpointStore, Lineages, StoredTables, Written};
use crate::environment::{Environment, Limits, Sizes};
use crate::lock;

/// The group, the time, the key and the value.
type Row = (u8, i64, Vec<u8>, Vec<u8>);

/// One table, kept plainly.
#[derive(Default)]
struct Model {
    keyed: BTreeMap<(u8, i64, Vec<u8>), Vec<u8>>,
    unkeyed: Vec<Row>,
    floor: i64,
    /// Since the last checkpoint.
    log: Vec<Vec<u8>>,
}

fn encoded(group: u8, time: i64, key: &[u8], value: Option<&[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Entry { group, time, key, value }.write(&mut bytes);
    bytes
}

impl Model {
    fn set(&mut self, group: u8, time: i64, key: Vec<u8>, value: Option<Vec<u8>>) {
        self.log.push(encoded(group, time, &key, value.as_deref()));
        match value {
            Some(value) if key.is_empty() => self.unkeyed.push((group, time, key, value)),
            Some(value) => _ = self.keyed.insert((group, time, key), value),
            None => _ = self.keyed.remove(&(group, time, key)),
        }
    }

    fn set_numbers(&mut self, numbers: Range<u32>, value: Option<Vec<u8>>) {
        numbers.for_each(|number| self.set(number as u8 % GROUPS, 0, number.to_le_bytes().to_vec(), value.clone()));
    }

    fn rows(&self, groups: &Range<u8>) -> Vec<Row> {
        let keyed = self.keyed.clone().into_iter().map(|((group, time, key), value)| (group, time, key, value));
        let mut rows: Vec<_> = keyed.chain(self.unkeyed.clone()).collect();
        rows.retain(|(group, time, ..)| groups.contains(group) && *time >= self.floor);
        rows.sort();
        rows
    }

    fn changes(&mut self, is_whole: bool, per_piece: usize) -> Changes {
        let mut entries = std::mem::take(&mut self.log);
        if is_whole {
            entries = self.rows(&(0..GROUPS)).iter().map(|row| encoded(row.0, row.1, &row.2, Some(&row.3))).collect();
        }
        let pieces = entries.chunks(per_piece).map(|entries| Piece::InMemory(entries.concat())).collect();
        Changes { table: "rows".to_owned(), is_whole, floor: self.floor, pieces }
    }
}

/// One process that takes checkpoints of one table.
struct Rig {
    bucket: Arc<Bucket>,
    environment: Environment,
    store: CheckpointStore,
    lineages: Lineages,
}

impl Rig {
    fn new(sizes: Sizes) -> Self {
        let bucket = Arc::new(Bucket::default());
        let environment = bucket.environment(sizes);
        let store = CheckpointStore::open(&environment, Path::new(DIR), 1).unwrap();
        store.take_over().unwrap();
        Self { bucket, environment, store, lineages: Lineages::new(0, sizes) }
    }

    /// `meanwhile` comes between the process's report and the publishing.
    fn checkpoint(&mut self, changes: Changes, meanwhile: impl FnOnce(&mut Self)) -> PathBuf {
        let (draft, parts) = (self.store.begin().unwrap(), [((key(), 0), vec![changes])]);
        let written = Written::write(&self.environment, draft.target.clone(), 0, parts.into_iter()).unwrap();
        let contribution = self.lineages.add(written);
        meanwhile(self);
        self.store.prune(&self.store.publish(&draft, &About::default(), contribution).unwrap()).unwrap();
        draft.path
    }

    fn checkpoint_and_merge(&mut self, changes: Changes) -> PathBuf {
        let path = self.checkpoint(changes, |_| {});
        if let Some(merge) = self.lineages.begin_merge() {
            self.lineages.end_merge(merge.run(&self.environment)).unwrap();
        }
        path
    }

    fn read(&self, checkpoint: &Path, groups: Range<u8>) -> Vec<Row> {
        let Checkpoint { states, segments, .. } = Checkpoint::open(&self.environment, checkpoint).unwrap();
        let (tables, mut rows) = (StoredTables { segments: &segments, state: &states[&key()] }, Vec::new());
        let read = tables.read(0, "rows", groups, &mut |entry| {
            rows.push((entry.group, entry.time, entry.key.to_vec(), entry.value.unwrap().to_vec()));
            Ok(())
        });
        read.unwrap();
        rows.sort();
        rows
    }
}

fn change_at_random(model: &mut Model, random: &mut Rng, (keys, groups): (u16, u8)) {
    model.floor += i64::from(random.u8(..6) == 0) * random.i64(0..4);
    let removes = random.f64();
    for _ in 0..random.usize(..1 << random.clone().u32(..8)) {
        let (number, time) = (random.u16(..keys), model.floor + random.i64(-1..4));
        let group = (number % u16::from(groups)) as u8 * (GROUPS / groups);
        let key = if number == 0 { Vec::new() } else { number.to_string().into_bytes() };
        let is_kept = key.is_empty() || random.f64() > removes;
        model.set(group, time, key, Some(vec![random.u8(..); random.usize(..9)]).filter(|_| is_kept));
    }
}

#[test]
fn every_checkpoint_has_the_models_rows_whenever_merges_run_and_end() {
    let mut merges = 0;
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let (mut rig, mut model) = (Rig::new(Sizes::tiny(&mut random)), Model { floor: -5, ..Model::default() });
        let (shape, mut begun, mut done) = ((1 << random.u32(1..9), 1 << random.u32(..8)), None, None);
        for number in 0..30 {
            change_at_random(&mut model, &mut random, shape);
            let starts_over = number == 0 || rig.lineages.wants_whole();
            if starts_over {
                rig.lineages.start_over();
            }
            let changes = model.changes(starts_over || random.u8(..20) == 0, random.usize(1..40));
            let mut go_on_merging = |rig: &mut Rig, begun: &mut Option<Merge>| {
                if let Some(merge) = begun.take_if(|_| random.bool()) {
                    done = Some(merge.run(&rig.environment));
                }
                if let Some(merged) = done.take_if(|_| random.bool()) {
                    merges += 1;
                    assert_eq!(rig.lineages.end_merge(merged), Ok(()), "seed {seed}");
                }
            };
            let path = rig.checkpoint(changes, |rig| go_on_merging(rig, &mut begun));
            begun = begun.or(rig.lineages.begin_merge());
            go_on_merging(&mut rig, &mut begun);
            let first = random.u8(..GROUPS);
            for groups in [0..GROUPS, first..random.u8(first..=GROUPS)] {
                assert!(rig.read(&path, groups.clone()) == model.rows(&groups), "seed {seed}, checkpoint {number}");
            }
        }
    }
    assert!(merges > 300, "only {merges} merges");
}

const SMALL: Sizes = Sizes { segment: 64 << 10, small: 1 << 10, block: 128, ..Limits::USUAL.sizes };

#[test]
fn a_share_of_the_groups_reads_about_that_share_of_the_bytes() {
    let (mut rig, mut model) = (Rig::new(Sizes { block: 512, ..SMALL }), Model::default());
    model.set_numbers(0..20_000, Some(vec![1; 4]));
    rig.checkpoint(model.changes(true, 1000), |_| {});
    model.set_numbers(0..5000, Some(vec![2; 4]));
    let path = rig.checkpoint(model.changes(false, 1000), |_| {});
    let before = rig.bucket.bytes_read.load(Relaxed);
    assert!(rig.read(&path, 32..48) == model.rows(&(32..48)));
    assert!(rig.bucket.bytes_read.load(Relaxed) - before < rig.bucket.bytes() as u64 / 4);
}

#[test]
fn space_is_freed_when_rows_are_removed_or_fall_below_the_floor() {
    let shrink: [fn(&mut Model); 2] = [|model| model.set_numbers(0..900, None), |model| model.floor = 900];
    for (uses_time, shrink) in [false, true].into_iter().zip(shrink) {
        let (mut rig, mut model) = (Rig::new(Sizes { segment: 1 << 20, ..SMALL }), Model::default());
        for number in 0..1000u32 {
            let time = if uses_time { number.into() } else { 0 };
            model.set(number as u8 % GROUPS, time, number.to_le_bytes().to_vec(), Some(vec![1; 500]));
        }
        rig.checkpoint_and_merge(model.changes(true, 100));
        shrink(&mut model);
        rig.checkpoint_and_merge(model.changes(false, 100));
        rig.checkpoint_and_merge(model.changes(false, 100));
        assert!(rig.bucket.bytes() < 60_000, "{} bytes", rig.bucket.bytes());
    }
}

#[test]
fn merges_that_fall_behind_ask_for_whole_tables() {
    let (mut rig, mut model) = (Rig::new(Sizes { segment: 1 << 10, ..SMALL }), Model::default());
    let checkpoints = (0..20).position(|number| {
        model.set_numbers(0..1000, Some(vec![number]));
        rig.checkpoint(model.changes(number == 0, 100), |_| {});
        drop(rig.lineages.begin_merge());
        rig.lineages.wants_whole()
    });
    assert_eq!(checkpoints, Some(5));
}

#[test]
fn nothing_builds_on_a_segment_that_a_merge_found_damaged() {
    let (mut rig, mut model) = (Rig::new(SMALL), Model::default());
    for number in 0..2 {
        model.set_numbers(0..1000, Some(vec![number]));
        rig.checkpoint(model.changes(number == 0, 1000), |_| {});
    }
    lock(&rig.bucket.files).get_mut(&Path::new(DIR).join("segments/1-0-0-0.seg")).unwrap()[0] ^= 1;
    let merged = rig.lineages.begin_merge().unwrap().run(&rig.environment);
    assert!(rig.lineages.end_merge(merged).unwrap_err().contains("1-0-0-0.seg is damaged"));
    assert!(rig.lineages.wants_whole());
    rig.lineages.start_over();
    let path = rig.checkpoint(model.changes(true, 1000), |_| {});
    assert!(rig.read(&path, 0..GROUPS) == model.rows(&(0..GROUPS)));
}

#[test]
fn a_sample_is_small_and_spans_the_groups() {
    let (mut rig, mut model) = (Rig::new(Sizes { segment: 1 << 20, block: 4 << 10, ..SMALL }), Model::default());
    model.set_numbers(0..50_000, Some(vec![1]));
    let path = rig.checkpoint(model.changes(true, 1000), |_| {});
    let Checkpoint { states, segments, .. } = Checkpoint::open(&rig.environment, &path).unwrap();
    let (tables, mut groups) = (StoredTables { segments: &segments, state: &states[&key()] }, Vec::new());
    let sampled = tables.sample("rows", &mut |entry| {
        groups.push(entry.group);
        Ok(())
    });
    sampled.unwrap();
    assert_eq!((groups.len(), groups[0], tables.size("rows")), (1024, 0, (450_000, 50_000)));
    assert!(groups[1023] > 100);
}
