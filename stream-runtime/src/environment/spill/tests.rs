//! The disk alone, against a plain model.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use stream_operators::state::{Disk, DiskTable};

use super::SpillDisk;
use super::store::Shares;

/// The cache and the list of pages are as small as they get, and there is room for a few small filters.
fn disk_in(dir: &Path) -> SpillDisk {
    SpillDisk::new(dir.to_owned(), Shares::of(8 << 10))
}

fn write(table: &mut dyn DiskTable, rows: impl IntoIterator<Item = (u128, Vec<u8>)>) {
    let mut rows = rows.into_iter();
    let mut next = |buffer: &mut Vec<u8>| {
        assert!(buffer.is_empty());
        let (key, row) = rows.next()?;
        buffer.extend(row);
        Some(key)
    };
    table.write(&mut next).unwrap();
}

fn get(table: &mut dyn DiskTable, key: u128) -> Vec<u8> {
    let mut row = vec![42];
    table.get(key, &mut row).unwrap();
    assert_eq!(row.remove(0), 42);
    row
}

fn scan(table: &mut dyn DiskTable, keys: RangeInclusive<u128>, most: usize) -> Vec<(u128, Vec<u8>)> {
    let mut rows = Vec::new();
    let mut visit = |key, row: &[u8]| {
        rows.push((key, row.to_vec()));
        if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    table.scan(keys, &mut visit).unwrap();
    rows
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn bytes_under(dir: &Path) -> u64 {
    entries(dir).iter().flat_map(|folder| entries(folder)).map(|file| file.metadata().unwrap().len()).sum()
}

struct Modelled {
    table: Box<dyn DiskTable>,
    model: BTreeMap<u128, Vec<u8>>,
    slice: u128,
}

impl Modelled {
    fn new(disk: &SpillDisk) -> Self {
        Self { table: disk.table().unwrap(), model: BTreeMap::new(), slice: 0 }
    }

    fn key(&self, random: &mut Rng) -> u128 {
        match random.u32(..5_000) {
            0 => u128::MAX,
            _ => (self.slice + random.u128(..3)) << 64 | random.u128(..600),
        }
    }

    fn step(&mut self, random: &mut Rng, seed: u64) {
        match random.u32(..20) {
            0..8 => {
                let count = if random.u32(..8) == 0 { 400 } else { random.usize(..6) };
                let rows = BTreeMap::from_iter((0..count).map(|_| (self.key(random), row(random))));
                write(&mut *self.table, rows.clone());
                self.model.extend(rows);
                self.model.retain(|_, row| !row.is_empty());
            }
            8..15 => {
                for _ in 0..30 {
                    let key = self.key(random);
                    let expected = self.model.get(&key).map_or(&[][..], |row| row);
                    assert!(get(&mut *self.table, key) == expected, "seed {seed}, key {key:x}");
                }
            }
            15..19 => {
                let (from, most) = (self.key(random), random.usize(1..300));
                let keys = from..=if random.bool() { u128::MAX } else { self.key(random) };
                let expected = self.model.range(from..).filter(|(key, _)| keys.contains(key)).take(most);
                let rows = scan(&mut *self.table, keys.clone(), most);
                assert!(rows.iter().map(|(key, row)| (key, row)).eq(expected), "seed {seed}, keys {keys:x?}");
            }
            _ => {
                self.slice += random.u128(..2);
                self.table.discard_below(self.slice << 64).unwrap();
                self.model = self.model.split_off(&(self.slice << 64));
            }
        }
    }
}

fn row(random: &mut Rng) -> Vec<u8> {
    let length = match random.u32(..2_000) {
        0 => random.usize(..3_000_000),
        1..40 => random.usize(..40_000),
        40..400 => 0,
        _ => random.usize(1..300),
    };
    let mut row = vec![random.u8(..); length];
    random.fill(&mut row[..length.min(16)]);
    row
}

#[test]
fn tables_give_what_a_map_gives() {
    for seed in 0..8 {
        let (dir, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let disk = disk_in(dir.path());
        let mut tables = [(); 3].map(|()| Modelled::new(&disk));
        for _ in 0..1_000 {
            let table = &mut tables[random.usize(..3)];
            if random.u32(..300) == 0 {
                *table = Modelled::new(&disk);
            }
            table.step(&mut random, seed);
        }
        for Modelled { mut table, model, slice } in tables {
            assert!(scan(&mut *table, slice << 64..=u128::MAX, usize::MAX) == Vec::from_iter(model), "seed {seed}");
        }
    }
}

#[test]
fn a_table_may_be_used_while_another_is_scanned_or_written() {
    let dir = tempfile::tempdir().unwrap();
    let disk = disk_in(dir.path());
    let [mut first, mut second, mut third] = [(); 3].map(|()| disk.table().unwrap());
    let rows = Vec::from_iter((0..300).map(|key| (key, vec![key as u8; 1_000])));
    write(&mut *first, rows.clone());
    let mut copy = |key, row: &[u8]| {
        write(&mut *second, [(key, row.to_vec())]);
        ControlFlow::Continue(())
    };
    first.scan(0..=u128::MAX, &mut copy).unwrap();
    write(&mut *third, (0..300).map(|key| (key, get(&mut *second, key))));
    assert!(scan(&mut *third, 0..=u128::MAX, usize::MAX) == rows);
}

#[test]
fn the_space_of_dead_rows_is_used_again() {
    // The larger rounds outgrow the list of pages, so they are committed.
    for rows in [100, 2_000] {
        let dir = tempfile::tempdir().unwrap();
        let disk = disk_in(dir.path());
        let [mut discarded, mut removed, mut replaced] = [(); 3].map(|()| disk.table().unwrap());
        let mut sizes = Vec::new();
        for round in 0..20 {
            let filled = |round: u128| (0..rows).map(move |key| (round << 64 | key, vec![1; 1_800]));
            write(&mut *discarded, filled(round));
            discarded.discard_below((round + 1) << 64).unwrap();
            write(&mut *removed, filled(round));
            write(&mut *removed, filled(round).map(|(key, _)| (key, Vec::new())));
            write(&mut *replaced, filled(0));
            write(&mut *disk.table().unwrap(), filled(0));
            sizes.push(bytes_under(dir.path()));
        }
        // A file grows by doubling. Without reuse, it would end five times as large.
        let early = sizes[..4].iter().max().unwrap();
        assert!(sizes.iter().all(|size| *size < early * 5 / 2), "{sizes:?}");
    }
}

#[test]
fn a_worker_has_one_file_and_all_files_go_with_their_owners() {
    let dir = tempfile::tempdir().unwrap();
    let disk = disk_in(dir.path());
    assert!(entries(dir.path()).is_empty());
    let mut tables = Vec::from_iter((0..300).map(|_| disk.table().unwrap()));
    tables.iter_mut().for_each(|table| write(&mut **table, [(1, vec![1])]));
    let stashed = disk.stash(b"put aside").unwrap();
    let folder = entries(dir.path()).remove(0);
    assert_eq!(entries(&folder).len(), 3);
    drop((tables, disk));
    assert_eq!(entries(&folder).len(), 2);
    assert_eq!(stashed.read().unwrap(), b"put aside");
    drop(stashed);
    assert!(entries(dir.path()).is_empty());
}

#[test]
fn jobs_that_start_together_leave_each_others_folders_alone() {
    let dir = tempfile::tempdir().unwrap();
    let start_often = || {
        for _ in 0..300 {
            let stashed = disk_in(dir.path()).stash(b"mine").unwrap();
            super::folder::remove_abandoned(dir.path());
            assert_eq!(stashed.read().unwrap(), b"mine");
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(start_often))));
    assert!(entries(dir.path()).is_empty());
}
