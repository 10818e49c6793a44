//! Reads a pipe, a file that is left alone while the job runs, or one stripe of such a file.

use std::io::{self, Read};
use std::sync::Arc;
use std::task::Waker;

use stream_operators::{BoxError, ReadStatus, SourceOutput, SplitReader};

use super::arrivals::Arrival;
use super::decode::{decode, plain_text_start};
use super::errors::cannot_read;
use super::lines::Lines;
use super::named_pipe::{self, Claim};
use super::options::{Options, Tracking};
use super::pipe::Pipe;
use super::position::{FilePosition, line_counter, text_from};
use super::quotes::Marks;
use super::ranges::Range;
use super::records::{Input, InputKind, Parse, Records, line_end_of};
use super::text_progress::LineEnd;
use super::waiting::read_on_thread;
use crate::opaque_debug::opaque_debug;
use crate::storage::{Stamp, Stored, is_url};

pub struct FixedReader<F: Parse> {
    format: F,
    options: Options,
    /// Out of date while `records` is open.
    position: FilePosition<F::Memory>,
    /// `None` until the file has enough bytes to tell its encoding.
    records: Option<Records<F>>,
    /// A stripe keeps its file open between ranges, since another file may take the name.
    file: Option<Stored>,
    marks: Arc<Marks>,
    is_pipe: bool,
    pipe: Option<(Pipe, Claim)>,
    /// Whether its text can be reached only by reading all that comes before.
    is_packed: bool,
    waker: Waker,
}

opaque_debug!(FixedReader<F: Parse>);

impl<F: Parse> FixedReader<F> {
    pub(super) fn new(
        format: F,
        options: Options,
        position: FilePosition<F::Memory>,
        marks: Arc<Marks>,
        waker: Waker,
    ) -> Self {
        Self {
            format,
            options,
            position,
            records: None,
            file: None,
            marks,
            is_pipe: false,
            pipe: None,
            is_packed: false,
            waker,
        }
    }

    fn open(&mut self) -> io::Result<Records<F>> {
        let path = self.position.path().to_owned();
        self.is_pipe = !is_url(&path) && !path.metadata()?.is_file();
        let lines = if self.is_pipe { self.open_pipe()? } else { self.open_file()? };
        let mut format = self.format.clone();
        // What is known of a pipe's earlier input, such as a header, does not hold for new input.
        let is_new_input = self.is_pipe && lines.progress().bytes == 0;
        format.recall(if is_new_input { F::Memory::default() } else { self.position.memory.clone() });

        let name = path.display().to_string();
        let encoding = self.options.encoding;
        let lines_before =
            line_counter(self.line_end(), move |offset| text_from(Stored::open(&path)?, encoding, offset));
        Ok(Records {
            lines,
            format,
            input: Input { name, start: self.position.start, lines_before, kind: InputKind::File },
        })
    }

    fn line_end(&self) -> Option<LineEnd> {
        line_end_of::<F>().or(self.position.stripe.map(|stripe| stripe.line_end))
    }

    fn open_pipe(&mut self) -> io::Result<Lines> {
        let (pipe, _) = match &mut self.pipe {
            Some(pipe) => pipe,
            None => {
                let (path, encoding, waker) = (self.position.path(), self.options.encoding, self.waker.clone());
                let (raw, claim) = named_pipe::open(path)?;
                let text = read_on_thread(move || decode(raw, encoding), move || waker.wake_by_ref())?;
                let earlier = self.position.pipe.clone().unwrap_or_default();
                self.pipe.insert((Pipe::new(path.display().to_string(), text, earlier, line_end_of::<F>()), claim))
            }
        };
        pipe.unread_lines(self.options.max_record_size, &self.waker)
    }

    fn open_file(&mut self) -> io::Result<Lines> {
        let progress = self.position.progress.ending_lines_at(self.line_end());
        let position = &mut self.position;
        let mut file = Stored::open(position.path())?;
        position.verify_listed(&file, self.options.encoding)?;
        if position.stamp.is_none() {
            position.stamp = Some(Stamp::of(&mut file)?);
        }
        self.is_packed = plain_text_start(&mut file, self.options.encoding)?.is_none();
        self.file = position.stripe.map(|_| file.clone());
        let offset = position.start + position.progress.bytes;
        let from = text_from(file, self.options.encoding, offset)?;
        let length = position.end.or(position.stop).map_or(u64::MAX, |end| end.saturating_sub(offset) + from.to_skip);
        Ok(Lines::new(Box::new(from.text.take(length)), from.to_skip, progress, self.options.max_record_size))
    }

    /// Moves on to the stripe's next range, if there is one.
    fn next_range(&mut self) -> io::Result<ReadStatus> {
        let (Some(stripe), Some(file), Some(records)) = (self.position.stripe, &mut self.file, &mut self.records)
        else {
            return Ok(ReadStatus::Ended);
        };
        let Some(Range { start, end }) = stripe.range_after(Some(self.position.range()), file, &self.marks)? else {
            return Ok(ReadStatus::Ended);
        };
        stripe.seek(file, start)?;
        let length = end.or(self.position.stop).map_or(u64::MAX, |end| end.saturating_sub(start));
        records.lines.carry_over(Box::new(file.clone().take(length)));
        (self.position.start, self.position.end, records.input.start) = (start, end, start);
        Ok(ReadStatus::More)
    }

    fn is_missed(&mut self) -> bool {
        let FilePosition { start, progress, stripe, .. } = self.position;
        let is_unread = start + progress.bytes == 0 && stripe.is_none();
        let is_watched = self.options.tracking == Tracking::Arrivals;
        is_watched && (is_unread || self.options.allows_gaps) && self.position.note_if_missed()
    }

    fn poll_records(&mut self, out: &mut SourceOutput<F::Record>) -> Result<ReadStatus, BoxError> {
        let records = match &mut self.records {
            Some(records) => records,
            None => match self.open() {
                Ok(records) => self.records.insert(records),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(ReadStatus::Pending),
                Err(_) if self.is_missed() => return Ok(ReadStatus::Ended),
                Err(error) => return Err(cannot_read(self.position.path().display(), error)),
            },
        };
        crate::timestamp::reading_file(&self.options.times, || records.poll(out, self.options.rejects.is_some()))
    }
}

impl<F: Parse> SplitReader for FixedReader<F> {
    type Record = F::Record;
    type Position = FilePosition<F::Memory>;

    fn poll(&mut self, out: &mut SourceOutput<F::Record>) -> Result<ReadStatus, BoxError> {
        match self.poll_records(out)? {
            ReadStatus::Ended => self.next_range().map_err(|error| cannot_read(self.position.path().display(), error)),
            status => Ok(status),
        }
    }

    fn is_caught_up(&self) -> bool {
        self.records.is_some() || self.is_pipe
    }

    fn can_reopen(&self) -> bool {
        let is_cheap = |records: &Records<F>| records.lines.is_cheap_to_reopen(!self.is_packed);
        !self.is_pipe && self.records.as_ref().is_none_or(is_cheap)
    }

    fn amend(&mut self, news: Self::Position) {
        self.position.take_news(news);
    }

    fn block(&self) -> u64 {
        self.position.stripe.map_or(0, |stripe| stripe.block_at(self.position.start))
    }

    fn position(&self) -> Self::Position {
        let mut position = self.position.clone();
        if let Some((pipe, _)) = &self.pipe {
            let records = self.records.as_ref().filter(|records| records.lines.progress().bytes > 0);
            position.pipe = Some(pipe.mark(records.map(|records| &records.lines)));
            position.memory = records.map_or(position.memory, |records| records.format.memory());
        } else if let Some(records) = &self.records {
            position.progress = records.lines.progress();
            position.memory = records.format.memory();
        }
        position
    }
}
