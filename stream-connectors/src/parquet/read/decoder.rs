//! Decodes a file's columns in blocks of rows, once for all the stripes of a process that keep up with each other.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::chunks::Chunks;
use super::footer::{guarded, read_footer};
use super::plan::Plan;
use crate::lock;
use crate::shape::Shape;
use crate::storage::{Stamp, Stored};

const MOST_ROWS_IN_BLOCK: u64 = 4096;
const BYTES_IN_BLOCK: u64 = 1 << 20;
/// How many blocks may wait for each stripe.
const WAITING_BLOCKS: u64 = 8;

/// A file whose columns fit the records.
pub(super) struct Opened {
    file: Stored,
    pub stamp: Stamp,
    footer: ArrowReaderMetadata,
    pub plan: Plan,
    pub rows: u64,
}

impl Opened {
    pub fn new(path: &Path, shape: &Shape) -> io::Result<Self> {
        let mut file = Stored::open(path)?;
        let stamp = Stamp::of(&mut file)?;
        let footer = read_footer(&file, stamp.length)?;
        let plan = Plan::new(shape, footer.schema().fields(), path).map_err(io::Error::other)?;
        let mut counts = footer.metadata().row_groups().iter().map(|group| u64::try_from(group.num_rows()).ok());
        let rows = counts.try_fold(0_u64, |sum, count| sum.checked_add(count?));
        Ok(Self { file, stamp, footer, plan, rows: rows.ok_or_else(|| io::Error::other("it is damaged"))? })
    }

    /// Fewer where rows are long.
    pub fn rows_in_block(&self) -> u64 {
        let chunks = self
            .footer
            .metadata()
            .row_groups()
            .iter()
            .flat_map(|group| self.plan.leaves.iter().map(|&it| group.column(it)));
        let bytes = chunks.fold(1_u64, |sum, chunk| sum.saturating_add(chunk.uncompressed_size().unsigned_abs()));
        (self.rows.saturating_mul(BYTES_IN_BLOCK) / bytes).clamp(1, MOST_ROWS_IN_BLOCK)
    }

    fn batches_from(&self, mut row: u64, rows_in_block: u64) -> io::Result<ParquetRecordBatchReader> {
        let (groups, mut first) = (self.footer.metadata().row_groups(), 0);
        while let Some(rest) = groups.get(first).and_then(|group| row.checked_sub(group.num_rows() as u64)) {
            (row, first) = (rest, first + 1);
        }
        let chunks = Chunks::new(self.file.clone(), self.stamp.length, &groups[first..], &self.plan.leaves)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, self.footer.clone())
            .with_projection(ProjectionMask::leaves(self.footer.parquet_schema(), self.plan.leaves.iter().copied()))
            .with_row_groups((first..groups.len()).collect())
            .with_batch_size(rows_in_block as usize);
        guarded(|| Ok(if row == 0 { builder } else { builder.with_offset(row as usize) }.build()?))
    }
}

pub(super) struct Decoder {
    pub opened: Opened,
    rows_in_block: u64,
    /// `None` before the first block.
    progress: Mutex<Option<Decoding>>,
    /// Blocks that were decoded on the way to another.
    waiting: Mutex<BTreeMap<u64, RecordBatch>>,
}

struct Decoding {
    batches: ParquetRecordBatchReader,
    next: u64,
}

impl Decoder {
    pub fn new(opened: Opened, rows_in_block: u64) -> Self {
        Self { opened, rows_in_block, progress: Mutex::default(), waiting: Mutex::default() }
    }

    /// `None` if the block is too far from those of the other stripes.
    pub fn take(&self, block: u64, stripes: u64) -> io::Result<Option<RecordBatch>> {
        let take_waiting = || lock(&self.waiting).remove(&block);
        if let Some(batch) = take_waiting() {
            return Ok(Some(batch));
        }
        let (mut progress, reach) = (lock(&self.progress), stripes * WAITING_BLOCKS);
        let Decoding { batches, next } = match &mut *progress {
            Some(progress) => progress,
            None => {
                // The other stripes are likely to want the blocks just before it.
                let next = block.saturating_sub(stripes - 1);
                progress.insert(Decoding {
                    batches: self.opened.batches_from(next * self.rows_in_block, self.rows_in_block)?,
                    next,
                })
            }
        };
        while block >= *next && block < *next + reach {
            let batch = guarded(|| Ok(batches.next().transpose()?))?;
            let rows = self.rows_in_block.min(self.opened.rows - *next * self.rows_in_block);
            let batch = batch.filter(|batch| batch.num_rows() as u64 == rows);
            let batch =
                batch.ok_or_else(|| io::Error::other("it is damaged: it has other rows than its footer says"))?;
            let mut waiting = lock(&self.waiting);
            waiting.insert(*next, batch);
            waiting.retain(|&other, _| other + reach > *next);
            *next += 1;
        }
        Ok(take_waiting())
    }
}

/// The latest decoder of each file that a source has open.
#[derive(Clone, Debug, Default)]
pub(super) struct Decoders(Arc<Mutex<HashMap<FileKey, Weak<Decoder>>>>);

type FileKey = (PathBuf, (u64, u32));

impl Decoders {
    pub fn find(&self, path: &Path, stamp: Stamp) -> Option<Arc<Decoder>> {
        lock(&self.0).get(&(path.to_owned(), stamp.content()))?.upgrade()
    }

    pub fn add(&self, path: &Path, decoder: Decoder) -> Arc<Decoder> {
        let (mut all, decoder) = (lock(&self.0), Arc::new(decoder));
        all.retain(|_, decoder| decoder.strong_count() > 0);
        all.insert((path.to_owned(), decoder.opened.stamp.content()), Arc::downgrade(&decoder));
        decoder
    }
}
