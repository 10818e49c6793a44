//! A disk for spilled state that is only memory. It panics where a table breaks the contract.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use stream_operators::state::{Disk, DiskTable, Scan, Stashed};

pub(super) struct SimulatedDisk;

#[derive(Default)]
struct Rows {
    rows: BTreeMap<u128, Vec<u8>>,
    floor: u128,
}

struct Stash(Vec<u8>);

impl Disk for SimulatedDisk {
    fn table(&self) -> io::Result<Box<dyn DiskTable>> {
        Ok(Box::<Rows>::default())
    }

    fn stash(&self, bytes: &[u8]) -> io::Result<Box<dyn Stashed>> {
        Ok(Box::new(Stash(bytes.to_vec())))
    }
}

impl Stashed for Stash {
    fn read(&self) -> io::Result<Vec<u8>> {
        Ok(self.0.clone())
    }
}

impl DiskTable for Rows {
    fn write(&mut self, next: &mut dyn FnMut(&mut Vec<u8>) -> Option<u128>) -> io::Result<()> {
        let (mut bytes, mut last) = (Vec::new(), None);
        while let Some(key) = next(&mut bytes) {
            assert!(key >= self.floor && last.replace(key) < Some(key), "rows are written in rising order");
            if bytes.is_empty() {
                self.rows.remove(&key);
            } else {
                self.rows.insert(key, std::mem::take(&mut bytes));
            }
        }
        Ok(())
    }

    fn get(&mut self, key: u128, to: &mut Vec<u8>) -> io::Result<()> {
        assert!(key >= self.floor, "a discarded row is not read");
        to.extend(self.rows.get(&key).into_iter().flatten());
        Ok(())
    }

    fn scan(&mut self, keys: RangeInclusive<u128>, visit: Scan<'_>) -> io::Result<()> {
        assert!(*keys.start() >= self.floor, "a discarded row is not read");
        let _ = self.rows.range(keys).try_for_each(|(key, bytes)| visit(*key, bytes));
        Ok(())
    }

    fn discard_below(&mut self, key: u128) -> io::Result<()> {
        (self.rows, self.floor) = (self.rows.split_off(&key), key);
        Ok(())
    }
}
