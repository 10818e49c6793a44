//! Turns lines into records, and bad ones into rejects that say where they stand.

use std::io;

use stream_operators::{BoxError, ReadStatus, Record, Rejected, SourceOutput};

use stream_operators::log::warn;

use super::decode::MARK;
use super::errors::{Unreadable, cannot_read};
use super::lines::{Flaw, Frame, Lines};
use super::text_progress::LineEnd;

/// A format that can be read. Each reader works on a clone of its own.
pub trait Parse: Clone + Send + Sync + 'static {
    type Record: Record;
    /// What it learns from the start of a file, which a checkpoint must keep.
    type Memory: Record + Default;

    const NAME: &str;
    /// Whether a CR alone ends a line even in a file that also has LF.
    const ENDS_AT_ANY_RETURN: bool = false;
    /// Whether it wants to be told of each record's [`place`](Self::place).
    const NEEDS_PLACE: bool = false;

    /// Emits the record in `text`. Some text holds none, such as a header.
    fn parse(&mut self, text: &str, emit: impl FnOnce(Self::Record)) -> Result<(), Fault>;

    /// Parses as many lines from the start of `text` as are plain, and have room. What it stops at is then parsed as
    /// any other line is, so a [`parse`](Self::parse) that fails must fail the same way again.
    #[inline]
    fn parse_plain(&mut self, text: &str, out: &mut SourceOutput<Self::Record>) -> Parsed {
        let mut parsed = Parsed::default();
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let line = &text[parsed.bytes..end];
            let line = line.strip_suffix('\r').unwrap_or(line);
            let is_plain = !line.ends_with('\r') && !line.starts_with(MARK);
            if out.room() == 0 || !is_plain || self.parse(line, |record| out.emit(record)).is_err() {
                break;
            }
            parsed = Parsed { bytes: end + 1, lines: parsed.lines + 1 };
        }
        parsed
    }

    /// Where the rest of a file can be cut into ranges, once what has been parsed shows that. A reader of a later
    /// range starts with the [`memory`](Self::memory) of this one.
    fn cuts(&self) -> Option<Cuts> {
        Some(Cuts::AtLines)
    }

    /// The next text starts on this line, counted from 1.
    fn place(&mut self, _file: &str, _line: u64) {}

    /// Whether the NULs in this text are meant. Most are a sign that the file holds no text at all.
    fn allows_nul(&self, _text: &str) -> bool {
        false
    }

    /// Refuses options that make no sense.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether the record stops at the end of this line of it.
    #[inline]
    fn ends_record(&mut self, _line: &[u8]) -> bool {
        true
    }

    /// Called instead of [`parse`](Self::parse) for a record that is too long or is not text. The error says why
    /// reading cannot go on after it.
    fn skip_unreadable(&mut self, _start: &[u8]) -> Result<(), &'static str> {
        Ok(())
    }

    /// Called after [`skip_unreadable`](Self::skip_unreadable) for each further piece of a line that is too long.
    fn skip_rest(&mut self, _rest: &[u8], _ends_line: bool) -> Result<(), &'static str> {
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

/// Whole lines, with their ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parsed {
    pub bytes: usize,
    pub lines: u64,
}

/// See [`Parse::cuts`].
#[derive(Debug)]
pub enum Cuts {
    AtLines,
    OutsideQuotes { delimiter: u8 },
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

    #[cold]
    fn moved_by(mut self, bytes: usize) -> Self {
        if let Self::Record { at, .. } = &mut self {
            *at += bytes;
        }
        self
    }

    fn unreadable(at: usize, reason: String, skipped: Result<(), &str>) -> Self {
        match skipped {
            Ok(()) => Self::Record { at, reason },
            Err(consequence) => Self::File(format!("{consequence}: {reason}")),
        }
    }
}

/// After fewer plain lines than this in a row, `LINES_BETWEEN_TRIES` lines are read one by one before the next try.
const FEW_PLAIN_LINES: u64 = 16;
const LINES_BETWEEN_TRIES: u32 = 32;

/// The most of a record's text that a message shows, in bytes.
const EXCERPT: usize = 200;

const NOT_TEXT: &str = "there is a NUL byte here, so this is not text; unpack an archive such as tar or zip, or any \
                        compression but gzip and zstd, save a spreadsheet as CSV, and read Parquet with `parquet_files`";

pub(super) struct Records<F> {
    pub lines: Lines,
    pub format: F,
    pub input: Input,
}

/// Counts the lines before an offset of a text. That takes a pass over them, so it waits until the number is needed.
pub(super) type LinesBefore = Box<dyn FnMut(u64) -> io::Result<u64> + Send>;

/// What messages need to know of an input.
pub(super) struct Input {
    pub name: String,
    /// Where the range that is being read starts.
    pub start: u64,
    pub lines_before: LinesBefore,
    pub kind: InputKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputKind {
    /// Its source has no `encoding` or `max_record_size`.
    Stream,
    File,
    /// It is watched or followed, so the job goes on if a last line turns out to have been half of one.
    LiveFile,
}

/// What ends the lines of a format, if that does not depend on the file.
pub(super) fn line_end_of<F: Parse>() -> Option<LineEnd> {
    F::ENDS_AT_ANY_RETURN.then_some(LineEnd::Either)
}

impl<F: Parse> Records<F> {
    /// Reads at most once, which bounds the batch in bytes. A reject that is kept holds the whole of its text.
    pub fn poll(&mut self, out: &mut SourceOutput<F::Record>, keeps_rejects: bool) -> Result<ReadStatus, BoxError> {
        let limit = self.lines.limit();
        let (mut has_read, mut next_try) = (false, 0_u32);
        while out.room() > 0 || self.lines.is_drained() {
            next_try = next_try.saturating_sub(1);
            if !F::NEEDS_PLACE
                && next_try == 0
                && let Some(text) = self.lines.plain_text(line_end_of::<F>().unwrap_or(LineEnd::Feed))
            {
                let Parsed { bytes, lines } = self.format.parse_plain(text, out);
                next_try = if lines < FEW_PLAIN_LINES { LINES_BETWEEN_TRIES } else { 0 };
                self.lines.pass_over(bytes, lines);
                if out.room() == 0 && !self.lines.is_drained() {
                    break;
                }
            }
            if self.lines.is_in_long_line() {
                self.skip_rest()?;
            }
            let Some(frame) = self.lines.next(|line| self.format.ends_record(line)) else {
                if self.lines.input_ended() {
                    self.format.finish().map_err(|reason| cannot_read(&self.input.name, reason))?;
                    return Ok(ReadStatus::Ended);
                }
                if std::mem::replace(&mut has_read, true) {
                    break;
                }
                match self.lines.fill() {
                    Ok(()) => {
                        next_try = 0;
                        continue;
                    }
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        return Ok(if self.lines.has_line_without_more() {
                            ReadStatus::More
                        } else {
                            ReadStatus::Pending
                        });
                    }
                    Err(error) => return Err(Unreadable { name: self.input.name.clone(), error }.into()),
                }
            };
            if F::NEEDS_PLACE {
                let line = self.input.line_of(&frame)?;
                self.format.place(&self.input.name, line);
            }
            let text = match frame.text {
                Some(text) if frame.flaw.is_none() => Ok(text),
                _ => self.input.check(&frame, limit, &mut self.format),
            };
            // Files that were joined with `cat` have byte order marks in the middle.
            let parsed = text.and_then(|text| {
                let unmarked = text.strip_prefix(MARK).unwrap_or(text);
                let parsed = self.format.parse(unmarked, |record| out.emit(record));
                parsed.map_err(|fault| fault.moved_by(text.len() - unmarked.len()))
            });
            if let Err(fault) = parsed {
                out.reject(self.input.describe(fault, &frame, keeps_rejects)?)?;
            }
        }
        Ok(ReadStatus::More)
    }

    #[cold]
    fn skip_rest(&mut self) -> Result<(), BoxError> {
        let limit = self.lines.limit();
        if let Some((rest, ends_line)) = self.lines.more_of_long_line()
            && let refused @ Err(_) = self.format.skip_rest(rest.bytes, ends_line)
        {
            self.input.describe(self.input.too_long(limit, refused), &rest, false)?;
        }
        Ok(())
    }
}

impl Input {
    fn line_of(&mut self, frame: &Frame<'_>) -> Result<u64, BoxError> {
        Ok((self.lines_before)(self.start).map_err(|error| cannot_read(&self.name, error))? + frame.line + 1)
    }

    /// The text of a frame that is not known to be good.
    fn check<'a>(&self, frame: &Frame<'a>, limit: usize, format: &mut impl Parse) -> Result<&'a str, Fault> {
        match frame.flaw {
            Some(Flaw::TooLong) => return Err(self.too_long(limit, format.skip_unreadable(&frame.bytes[..limit]))),
            Some(Flaw::Continuation) if self.kind == InputKind::LiveFile => warn(&format!(
                "the last line of `{}` was read as a whole one after the file had been quiet, and has grown since; its \
                 rest is read as another line; upload under a name that starts with a dot, or add `.follow()`",
                self.name
            )),
            Some(Flaw::Continuation) => {
                return Err(Fault::File(
                    "this line had no end when the checkpoint read it as a whole one, and it has grown since; \
                     read a file that is still being written with `.follow()`"
                        .to_owned(),
                ));
            }
            None => {}
        }
        let nul = memchr::memchr(0, frame.bytes);
        let (at, problem, example) = match (std::str::from_utf8(frame.bytes), nul) {
            (Ok(text), _) if nul.is_none() || format.allows_nul(text) => return Ok(text),
            (Err(error), None) => (error.valid_up_to(), "the bytes here are not UTF-8", "windows-1252"),
            _ => (nul.unwrap_or(0), NOT_TEXT, "utf-16le"),
        };
        let mut reason = problem.to_owned();
        if self.kind != InputKind::Stream {
            reason += &format!("; if the file has another encoding, name it, as in `.encoding({example:?})`");
        }
        Err(Fault::unreadable(at, reason, format.skip_unreadable(frame.bytes)))
    }

    #[cold]
    fn too_long(&self, limit: usize, skipped: Result<(), &str>) -> Fault {
        let hint = if self.kind != InputKind::Stream { "; `.max_record_size(bytes)` raises the limit" } else { "" };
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
        let inner_ends: &[char] = if frame.has_several_lines { &['\n', '\r'] } else { &[] };
        let line = self.line_of(frame)? + before.matches(inner_ends).count() as u64;
        let column = before.chars().rev().take_while(|character| !inner_ends.contains(character)).count() + 1;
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
