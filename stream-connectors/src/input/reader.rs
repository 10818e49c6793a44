//! The reader of any split of a file source.

use stream_operators::{BoxError, ReadStatus, SourceOutput, SplitReader};

use super::fixed_reader::FixedReader;
use super::live::LiveReader;
use super::position::FilePosition;
use super::records::Parse;
use crate::opaque_debug::opaque_debug;

pub enum FileReader<F: Parse> {
    Fixed(Box<FixedReader<F>>),
    Live(Box<LiveReader<F>>),
}

opaque_debug!(FileReader<F: Parse>);

macro_rules! either_kind {
    ($kind:expr, $reader:ident => $call:expr) => {
        match $kind {
            FileReader::Fixed($reader) => $call,
            FileReader::Live($reader) => $call,
        }
    };
}

impl<F: Parse> SplitReader for FileReader<F> {
    type Record = F::Record;
    type Position = FilePosition<F::Memory>;

    fn poll(&mut self, out: &mut SourceOutput<F::Record>) -> Result<ReadStatus, BoxError> {
        either_kind!(self, reader => reader.poll(out))
    }

    fn position(&self) -> Self::Position {
        either_kind!(self, reader => reader.position())
    }

    fn is_caught_up(&self) -> bool {
        either_kind!(self, reader => reader.is_caught_up())
    }

    fn can_reopen(&self) -> bool {
        either_kind!(self, reader => reader.can_reopen())
    }

    fn amend(&mut self, news: Self::Position) {
        either_kind!(self, reader => reader.amend(news));
    }

    fn block(&self) -> u64 {
        either_kind!(self, reader => reader.block())
    }
}
