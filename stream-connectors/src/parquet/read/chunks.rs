//! Fetches the bytes of the columns that are read, and no others, a little ahead of each column's reader.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::lock;
use crate::storage::{Fetch, Stored};

/// All columns together fetch about so much at a time.
const AT_A_TIME: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct Chunks(Arc<Shared>);

struct Shared {
    file: Stored,
    length: u64,
    /// By its start, each window's column and its place among that column's.
    places: BTreeMap<u64, (usize, usize)>,
    columns: Vec<Windows>,
}

struct Windows {
    ranges: Vec<Range<u64>>,
    /// By place: the one that is being read, and the next.
    held: Mutex<BTreeMap<usize, Fetch>>,
}

fn damaged() -> io::Error {
    io::Error::other("it is damaged: a page lies outside its column")
}

impl Chunks {
    pub fn new(file: Stored, length: u64, groups: &[RowGroupMetaData], leaves: &[usize]) -> io::Result<Self> {
        let size = (AT_A_TIME / leaves.len().max(1) as u64).clamp(64 << 10, 2 << 20);
        let (mut places, mut columns) = (BTreeMap::new(), Vec::new());
        for (column, &leaf) in leaves.iter().enumerate() {
            let mut ranges = Vec::new();
            for chunk in groups.iter().map(|group| group.column(leaf)) {
                let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok();
                let end = start.zip(u64::try_from(chunk.compressed_size()).ok()).map(|(start, size)| start + size);
                let (start, end) = start.zip(end).filter(|(_, end)| *end <= length).ok_or_else(damaged)?;
                ranges.extend((start..end).step_by(size as usize).map(|from| from..end.min(from + size)));
            }
            places.extend(ranges.iter().enumerate().map(|(place, range)| (range.start, (column, place))));
            columns.push(Windows { ranges, held: Mutex::default() });
        }
        Ok(Self(Arc::new(Shared { file, length, places, columns })))
    }
}

pub(super) struct ReadFrom(Chunks, u64);

impl Read for ReadFrom {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Shared { file, places, columns, .. }, offset) = (&*self.0.0, self.1);
        let (_, &(column, place)) = places.range(..=offset).next_back().ok_or_else(damaged)?;
        let (ranges, mut held) = (&columns[column].ranges, lock(&columns[column].held));
        if !ranges[place].contains(&offset) {
            return Err(damaged());
        }
        held.retain(|&other, _| other >= place);
        // A job looks at the first rows of every file, and comes back to it later.
        for (wanted, range) in ranges.iter().enumerate().skip(place).take(if place == 0 { 1 } else { 2 }) {
            held.entry(wanted).or_insert_with(|| file.fetch(range.clone()));
        }
        let count = (&held[&place].wait()?[(offset - ranges[place].start) as usize..]).read(buffer)?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.length
    }
}

impl ChunkReader for Chunks {
    type T = ReadFrom;

    fn get_read(&self, start: u64) -> Result<ReadFrom, ParquetError> {
        Ok(ReadFrom(self.clone(), start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.0.length {
            return Err(damaged().into());
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
