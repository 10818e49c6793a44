//! A live file that is open, and its text as far as the lookout has seen it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::{Arc, Mutex};

use encoding_rs::Encoding;

use crate::input::bytes::{Bytes, CHUNK};
use crate::input::decode::{HEAD, plain_start_of, read_head, skip_zeros, transcode, unpack};
use crate::input::lines::Lines;
use crate::input::options::Options;
use crate::input::position::{TextFrom, line_counter};
use crate::input::records::{Input, InputKind, Parse, Records, line_end_of};
use crate::input::sighting::{LiveFile, Print, Sighting, read_at};
use crate::input::text_progress::{LineEnd, TextProgress};
use crate::lock;

/// What a read fails with when the file no longer holds what the lookout saw.
pub(super) const CHANGED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

/// How many lines may come before the first record, and so before a format has learnt all that it needs.
const LINES_OF_A_HEAD: usize = 1000;

#[derive(Clone)]
pub(super) struct OpenFile(Arc<Mutex<Shared>>);

struct Shared {
    file: File,
    print: Print,
    is_packed: bool,
    is_complete: bool,
}

/// The stored bytes from an offset on.
struct SeenBytes {
    file: OpenFile,
    offset: u64,
}

impl Read for SeenBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Shared { file, print, is_packed, is_complete } = &mut *lock(&self.file.0);
        let left = print.length.saturating_sub(self.offset);
        if left == 0 {
            // Compressed data shows by itself whether it is whole.
            return if *is_complete || *is_packed { Ok(0) } else { Err(io::ErrorKind::WouldBlock.into()) };
        }
        let count = left.min(buffer.len() as u64) as usize;
        // The print comes after the read, so that no bytes get out that were written in place of others.
        match read_at(file, self.offset, &mut buffer[..count]).and_then(|()| print.is_in(file)) {
            Ok(true) => {}
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => return Err(CHANGED.into()),
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl OpenFile {
    /// Goes by the content alone, as the hosts of a cluster have other ids for a shared file.
    pub fn new(seen: &Sighting) -> io::Result<Self> {
        let file = match File::open(seen.path()) {
            Ok(file) if seen.stored.is_in(&file)? => file,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Err(CHANGED.into()),
        };
        let Sighting { stored: print, is_packed, is_complete, .. } = *seen;
        Ok(Self(Arc::new(Mutex::new(Shared { file, print, is_packed, is_complete }))))
    }

    /// `seen` is of the same file.
    pub fn update(&self, seen: &Sighting) {
        let mut shared = lock(&self.0);
        (shared.print, shared.is_complete) = (seen.stored, seen.is_complete);
    }

    fn stored_from(&self, offset: u64) -> Bytes {
        Box::new(SeenBytes { file: self.clone(), offset })
    }

    /// Also says where the text starts, if the file holds it as plain UTF-8.
    fn text_from(&self, encoding: Option<&'static Encoding>, offset: u64) -> io::Result<(TextFrom, Option<u64>)> {
        let is_packed = lock(&self.0).is_packed;
        let mut content = if is_packed { unpack(self.stored_from(0))? } else { self.stored_from(0) };
        let (mut head, mut hole) = (read_head(&mut content)?, 0);
        // A writer that does not append goes on at its old offset after a truncation, and zeros fill the gap.
        if head == [0; HEAD] {
            let mut rest = BufReader::with_capacity(CHUNK, content);
            hole = HEAD as u64 + skip_zeros(&mut rest)?;
            head = read_head(&mut rest)?;
            content = Box::new(rest);
        }
        Ok(match plain_start_of(&head, encoding).filter(|_| !is_packed).map(|mark| hole + mark) {
            Some(start) => (TextFrom { text: self.stored_from(start + offset), to_skip: 0 }, Some(start)),
            None => (
                TextFrom { text: transcode(Box::new(Cursor::new(head).chain(content)), encoding)?, to_skip: offset },
                None,
            ),
        })
    }

    /// The records from the file's position on, and where its text starts if it is plain. What was read of another
    /// edition is read again, to see whether it is the same.
    pub fn records<F: Parse>(
        &self,
        file: &LiveFile<F::Memory>,
        format: &F,
        options: &Options,
    ) -> io::Result<(Records<F>, Option<u64>)> {
        let (encoding, progress) = (options.encoding, file.progress.ending_lines_at(line_end_of::<F>()));
        let to_check = if file.edition == file.seen.edition { 0 } else { progress.bytes };
        let (from, text_start) = self.text_from(encoding, file.start + progress.bytes - to_check)?;
        let lines = Lines::new(from.text, from.to_skip + to_check, progress, options.max_record_size);
        let (mut format, open) = (format.clone(), self.clone());
        format.recall(file.memory.clone());
        let lines_before = line_counter(progress.line_end, move |offset| Ok(open.text_from(encoding, offset)?.0));
        let name = file.seen.path().display().to_string();
        Ok((
            Records {
                lines,
                format,
                input: Input { name, start: file.start, lines_before, kind: InputKind::LiveFile },
            },
            text_start,
        ))
    }

    /// Moves an unread file's position past its last whole line, or to its end if it is complete.
    pub fn skip_lines<F: Parse>(
        &self,
        file: &mut LiveFile<F::Memory>,
        format: &F,
        options: &Options,
    ) -> io::Result<()> {
        let (Records { mut lines, mut format, .. }, text_start) = match self.records(file, format, options) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            opened => opened?,
        };
        let (mut head_lines, mut is_drained) = (LINES_OF_A_HEAD, false);
        // Plain text need not be read beyond its head.
        while head_lines > 0 || text_start.is_none() {
            if let Some(frame) = lines.next(|line| format.ends_record(line)) {
                let text = String::from_utf8_lossy(frame.bytes);
                // Bad lines that nobody wants are no fault.
                let _ = format.parse(&text, |_| head_lines = 0);
                head_lines = head_lines.saturating_sub(1);
            } else if is_drained || lines.input_ended() {
                break;
            } else {
                is_drained = lines.fill().map_or_else(
                    |it| (it.kind() == io::ErrorKind::WouldBlock).then_some(true).ok_or(it),
                    |()| Ok(false),
                )?;
            }
        }
        let line_end = lines.progress().line_end;
        file.start = match text_start.filter(|_| !is_drained) {
            Some(start) if file.seen.is_complete => file.seen.size() - start,
            Some(start) => self.after_last_line(line_end.unwrap_or_default())?.saturating_sub(start),
            None => lines.bytes_taken(),
        };
        (file.memory, file.progress) = (format.memory(), TextProgress::default().ending_lines_at(line_end));
        file.read =
            text_start.map_or(if lines.is_drained() { file.seen.size() } else { 0 }, |start| start + file.start);
        Ok(())
    }

    fn after_last_line(&self, line_end: LineEnd) -> io::Result<u64> {
        let mut end = lock(&self.0).print.length;
        while end > 0 {
            let (start, mut bytes) = (end.saturating_sub(CHUNK as u64), Vec::new());
            self.stored_from(start).take(end - start).read_to_end(&mut bytes)?;
            if let Some(at) = bytes.iter().rposition(|byte| line_end.find(&[*byte]).is_some()) {
                return Ok(start + at as u64 + 1);
            }
            end = start;
        }
        Ok(0)
    }
}
