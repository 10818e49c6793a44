//! Reads one stripe of a Parquet file.

use std::ffi::OsString;
use std::io;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, ReadStatus, Record, Rejected, SourceOutput, SplitReader};

use super::cell::Cell;
use super::column::Column;
use super::decoder::{Decoder, Decoders, Opened};
use crate::input::arrivals::{Arrival, Fate};
use crate::input::errors::cannot_read;
use crate::input::excerpt;
use crate::opaque_debug::opaque_debug;
use crate::parquet::Misfit;
use crate::shape::Shape;
use crate::storage::Stamp;

/// A stripe has the blocks whose number, divided by `stripes`, leaves `stripe`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowPosition {
    pub(super) path: OsString,
    pub(super) stamp: Stamp,
    pub(super) rows: u64,
    pub(super) rows_in_block: u64,
    pub(super) stripe: u64,
    pub(super) stripes: u64,
    /// The next to read, from 0.
    pub(super) row: u64,
    pub(super) fate: Fate,
}

impl RowPosition {
    pub(super) fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub(super) fn block(&self) -> u64 {
        self.row / self.rows_in_block
    }
}

impl Arrival for RowPosition {
    fn file(&self) -> (&Path, Option<Stamp>) {
        (self.path(), Some(self.stamp))
    }

    fn news(&mut self) -> (&mut OsString, &mut Fate) {
        (&mut self.path, &mut self.fate)
    }
}

/// All of a reader that does not depend on the record's type.
pub(super) struct Stripe {
    pub position: RowPosition,
    pub shape: Arc<Shape>,
    pub decoders: Decoders,
    pub is_watched: bool,
    pub decoder: Option<Arc<Decoder>>,
}

impl Stripe {
    /// The block of its position, or `None` if the file has gone before its turn.
    fn next_block(&mut self) -> io::Result<Option<Column>> {
        let RowPosition { stamp, stripes, rows_in_block, .. } = self.position;
        let block = self.position.block();
        let shared = self.decoder.take().or_else(|| self.decoders.find(self.position.path(), stamp));
        let taken = shared.map(|decoder| Ok::<_, io::Error>(decoder.take(block, stripes)?.zip(Some(decoder))));
        let (batch, decoder) = match taken.transpose()?.flatten() {
            Some(taken) => taken,
            None => {
                let opened = match Opened::new(self.position.path(), &self.shape) {
                    Ok(opened) if opened.stamp.content() == stamp.content() => opened,
                    _ if self.is_watched && self.position.row == 0 && self.position.note_if_missed() => {
                        return Ok(None);
                    }
                    Ok(_) => {
                        return Err(io::Error::other(
                            "it is not the file that the job found; leave it alone while the job runs",
                        ));
                    }
                    Err(error) => return Err(error),
                };
                let decoder = Decoder::new(opened, rows_in_block);
                let batch = decoder.take(block, stripes)?.ok_or_else(|| io::Error::other("it is damaged"))?;
                (batch, self.decoders.add(self.position.path(), decoder))
            }
        };
        Column::of_block(batch, &self.decoder.insert(decoder).opened.plan).map(Some).map_err(io::Error::other)
    }

    #[cold]
    fn reject(&self, cell: Cell<'_>, misfit: &Misfit) -> Result<Rejected, BoxError> {
        let path = self.position.path().display();
        if misfit.0.lacks_field {
            return Err(cannot_read(path, misfit));
        }
        let text = serde_json::Value::deserialize(cell).map(|row| row.to_string()).unwrap_or_default();
        let number = self.position.block() * self.position.rows_in_block + cell.row as u64 + 1;
        Ok(Rejected::new(format!("{path}, row {number}"), text, excerpt(misfit.to_string().as_bytes(), 0)))
    }
}

pub struct ParquetReader<T> {
    stripe: Stripe,
    keeps_rejects: bool,
    block: Option<Column>,
    records: PhantomData<fn() -> T>,
}

opaque_debug!(ParquetReader<T>);

impl<T> ParquetReader<T> {
    pub(super) fn new(stripe: Stripe, keeps_rejects: bool) -> Self {
        Self { stripe, keeps_rejects, block: None, records: PhantomData }
    }
}

impl<T: Record> SplitReader for ParquetReader<T> {
    type Record = T;
    type Position = RowPosition;

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        let RowPosition { rows, rows_in_block, stripes, row, .. } = self.stripe.position;
        if self.block.is_none() && row < rows {
            self.block =
                self.stripe.next_block().map_err(|error| cannot_read(self.stripe.position.path().display(), error))?;
        }
        let Some(column) = &self.block else { return Ok(ReadStatus::Ended) };
        let start = row - row % rows_in_block;
        let end = rows.min(start + rows_in_block).min(row + out.room() as u64);
        for row in (row - start) as usize..(end - start) as usize {
            match T::deserialize(Cell { column, row }) {
                Ok(record) => out.emit(record),
                Err(misfit) => {
                    let mut rejected = self.stripe.reject(Cell { column, row }, &misfit)?;
                    if !self.keeps_rejects {
                        rejected.text = excerpt(rejected.text.as_bytes(), 0);
                    }
                    out.reject(rejected)?;
                }
            }
        }
        self.stripe.position.row = end;
        if end == start + rows_in_block {
            (self.block, self.stripe.position.row) = (None, start + stripes * rows_in_block);
        }
        Ok(if self.stripe.position.row < rows { ReadStatus::More } else { ReadStatus::Ended })
    }

    fn position(&self) -> RowPosition {
        self.stripe.position.clone()
    }

    /// Further on it would have to pass over the earlier rows of a row group each time.
    fn can_reopen(&self) -> bool {
        self.stripe.position.block() < 2 * self.stripe.position.stripes
    }

    fn amend(&mut self, news: RowPosition) {
        self.stripe.position.take_news(news);
    }

    fn block(&self) -> u64 {
        self.stripe.position.block()
    }
}
