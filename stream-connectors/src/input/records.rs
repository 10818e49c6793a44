//! Turns lines into records, and bad ones into rejects that say where they stand.

use std::io;

use stream_operators::{BoxError, ReadStatus, Record, Rejected, SourceOutput};

use super::errors::cannot_read;
use super::lines::{Flaw, Frame, Lines};

/// A format that can be read. Each reader works on a clone of its own.
pub trait Parse: Clone + Send + Sync + 'static {
    type Record: Record;
    /// What it learns from the start of a file, which a checkpoint must keep.
    type Memory: Record + Default;

    const NAME: &str;
    /// Whether each line can be read without those before it, so that a file can be cut into ranges.
    const LINES_STAND_ALONE: bool = true;

    /// Emits the record in `text`. Some text holds none, such as a header.
    fn parse(&mut self, text: &str, out: &mut SourceOutput<Self::Record>) -> Result<(), Fault>;

    /// Refuses options that make no sense.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether the record stops at the end of this line of it.
    #[inline]
    fn ends_record(&mut self, _line: &[u8]) -> bool {
        true
    }

    /// Called instead of [`parse`](Self::parse) for a record that is too long or is not UTF-8. The error says why
    /// reading cannot go on after it.
    fn skip_unreadable(&mut self, _start: &[u8]) -> Result<(), &'static str> {
        Ok(())
    }

    /// Called at the end of the input.
    fn finish(&self) -> Result<(), String> {
        Ok(())
    }

    fn memory(&self) -> Self::Memory {
        Self::Memory::default()
    }

    fn recall(&mut self, _memory: Self::Memory) {}
}

/// What is wrong with some input.
#[derive(Debug)]
pub enum Fault {
    /// One record is bad, at this byte of its text.
    Record { at: usize, reason: String },
    /// No more of the file can be read, so `rejects_to` does not help.
    File(String),
}

impl Fault {
    pub(crate) fn into_fatal(self) -> Self {
        let (Self::Record { reason, .. } | Self::File(reason)) = self;
        Self::File(reason)
    }

    fn unreadable(at: usize, reason: String, skipped: Result<(), &str>) -> Self {
        match skipped {
            Ok(()) => Self::Record { at, reason },
            Err(consequence) => Self::File(format!("{consequence}: {reason}")),
        }
    }
}

/// The most of a record's text that a message shows, in bytes.
const EXCERPT: usize = 200;

pub(super) struct Records<F> {
    pub lines: Lines,
    pub format: F,
    pub origin: Origin,
}

/// What messages need to know of an input.
pub(super) struct Origin {
    pub name: String,
    /// Where the range that is being read starts.
    pub start: u64,
    /// Counts the lines before an offset. That takes a pass over them, so it waits for a fault.
    pub lines_before: Box<dyn FnMut(u64) -> io::Result<u64> + Send>,
    /// Whether the source takes `encoding` and `max_record_size`.
    pub has_options: bool,
}

impl<F: Parse> Records<F> {
    /// Reads at most once, which bounds the batch in bytes. A reject that is kept holds the whole of its text.
    pub fn poll(&mut self, out: &mut SourceOutput<F::Record>, keeps_rejects: bool) -> Result<ReadStatus, BoxError> {
        let limit = self.lines.limit();
        let mut has_read = false;
        while out.room() > 0 {
            let Some(frame) = self.lines.next(|line| self.format.ends_record(line)) else {
                if self.lines.input_ended() {
                    self.format.finish().map_err(|reason| cannot_read(&self.origin.name, reason))?;
                    return Ok(ReadStatus::Ended);
                }
                if std::mem::replace(&mut has_read, true) {
                    break;
                }
                match self.lines.fill() {
                    Ok(()) => continue,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(ReadStatus::Pending),
                    Err(error) => return Err(cannot_read(&self.origin.name, error)),
                }
            };
            let parsed = match frame.flaw {
                None => match frame.text.map_or_else(|| std::str::from_utf8(frame.bytes), Ok) {
                    Ok(text) => self.format.parse(text, out),
                    Err(error) => {
                        Err(self.origin.not_utf8(error.valid_up_to(), self.format.skip_unreadable(frame.bytes)))
                    }
                },
                Some(Flaw::TooLong) => {
                    Err(self.origin.too_long(limit, self.format.skip_unreadable(&frame.bytes[..limit])))
                }
                Some(Flaw::Continuation) => Err(Fault::File(
                    "this line had no end when the checkpoint read it as a whole one, and it has grown since; \
                     read a file that is still being written with `.follow()`"
                        .to_owned(),
                )),
            };
            if let Err(fault) = parsed {
                out.reject(self.origin.describe(fault, &frame, keeps_rejects)?)?;
            }
        }
        Ok(ReadStatus::More)
    }
}

impl Origin {
    #[cold]
    fn not_utf8(&self, at: usize, skipped: Result<(), &str>) -> Fault {
        let mut reason = "the bytes here are not UTF-8".to_owned();
        if self.has_options {
            reason += "; if the file has another encoding, name it, as in `.encoding(\"windows-1252\")`";
        }
        Fault::unreadable(at, reason, skipped)
    }

    #[cold]
    fn too_long(&self, limit: usize, skipped: Result<(), &str>) -> Fault {
        let hint = if self.has_options { "; `.max_record_size(bytes)` raises the limit" } else { "" };
        Fault::unreadable(0, format!("the record is longer than {limit} bytes{hint}"), skipped)
    }

    #[cold]
    fn describe(&mut self, fault: Fault, frame: &Frame<'_>, keeps_rejects: bool) -> Result<Rejected, BoxError> {
        let (at, reason, fatal) = match fault {
            Fault::Record { at, reason } => (at.min(frame.bytes.len()), reason, false),
            Fault::File(reason) => (0, reason, true),
        };
        // A parser's message may quote all of a huge value.
        let reason = if reason.len() > 10 * EXCERPT { excerpt(reason.as_bytes(), 0) } else { reason };
        let before = String::from_utf8_lossy(&frame.bytes[..at]).replace("\r\n", "\n");
        let lines_before = (self.lines_before)(self.start).map_err(|error| cannot_read(&self.name, error))?;
        let line = lines_before + frame.line + before.split(['\n', '\r']).count() as u64;
        let column = before.chars().rev().take_while(|character| !matches!(character, '\n' | '\r')).count() + 1;
        let text = if keeps_rejects && !fatal && frame.flaw.is_none() {
            String::from_utf8_lossy(frame.bytes).into_owned()
        } else {
            excerpt(frame.bytes, at)
        };
        let rejected = Rejected::new(format!("{}:{line}:{column}", self.name), text, reason);
        if fatal { Err(rejected.into()) } else { Ok(rejected) }
    }
}

/// The text around a byte, short enough for a message.
pub(crate) fn excerpt(bytes: &[u8], at: usize) -> String {
    let is_inside_character = |place: usize| bytes.get(place).is_some_and(|byte| byte & 0xc0 == 0x80);
    let boundary = |place: usize| (place..place + 3).find(|&place| !is_inside_character(place)).unwrap_or(place + 3);
    let start = if at < EXCERPT { 0 } else { boundary(at - EXCERPT / 2) };
    let end = boundary(start + EXCERPT).min(bytes.len());
    let dots = |cut: bool| if cut { "..." } else { "" };
    format!("{}{}{}", dots(start > 0), String::from_utf8_lossy(&bytes[start..end]), dots(end < bytes.len()))
}
