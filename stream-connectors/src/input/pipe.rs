//! Tells a pipe that brings the same input again from one that brings new input.
//!
//! A resumed job compares the first bytes with those that its checkpoint had read. If they differ, all of the input is
//! new. If they agree, it is the old input, and as much as had been read is checked and passed over.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use serde::{Deserialize, Serialize};
use stream_operators::codec;
use stream_operators::log::tell;

use super::bytes::{Bytes, CHUNK};
use super::lines::Lines;
use super::text_progress::{LineEnd, TextProgress};
use crate::lock;

/// How many of the first bytes decide. Different exports may well share a title and a header.
const HEAD: usize = 4096;

/// What has been read of a pipe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PipeMark {
    pub(super) head: codec::Bytes,
    pub(super) progress: TextProgress,
}

pub(super) struct Pipe {
    name: String,
    /// `None` once it has become lines.
    text: Option<Bytes>,
    earlier: PipeMark,
    line_end: Option<LineEnd>,
    /// How much of the text has been taken for the earlier input, and its checksum.
    passed: u64,
    checksum: crc32fast::Hasher,
    head: Arc<Mutex<Vec<u8>>>,
}

impl Pipe {
    pub fn new(name: String, text: Bytes, earlier: PipeMark, line_end: Option<LineEnd>) -> Self {
        let head = Arc::default();
        let text: Bytes = Box::new(KeepingHead { text, head: Arc::clone(&head) });
        Self { name, text: Some(text), earlier, line_end, passed: 0, checksum: crc32fast::Hasher::new(), head }
    }

    /// The lines that have not been read before. Until it is known which those are, this fails with `WouldBlock`.
    pub fn unread_lines(&mut self, limit: usize, waker: &Waker) -> io::Result<Lines> {
        let TextProgress { bytes: wanted, lines, checksum, .. } = self.earlier.progress;
        // One short line that comes again, such as a heartbeat or a header, does not show that the input is the same.
        if lines <= 1 && wanted < HEAD as u64 {
            return self.lines(Vec::new(), TextProgress::default(), limit);
        }
        let mut chunk = vec![0; (wanted - self.passed).min(CHUNK as u64) as usize];
        if !chunk.is_empty() {
            let count = self.text.as_mut().map_or(Ok(0), |text| text.read(&mut chunk))?;
            chunk.truncate(count);
            let head = &self.earlier.head.0;
            let (agreed, expected) = head.split_at(self.passed.min(head.len() as u64) as usize);
            if chunk.iter().zip(expected).any(|(byte, expected)| byte != expected) || (count, self.passed) == (0, 0) {
                return self.lines([agreed, &chunk].concat(), TextProgress::default(), limit);
            }
            if count == 0 {
                return Err(self.not_the_same("ends before"));
            }
            self.checksum.update(&chunk);
            self.passed += count as u64;
        }
        if self.passed < wanted {
            // One read at a time, since other stages share the thread.
            waker.wake_by_ref();
            return Err(io::ErrorKind::WouldBlock.into());
        }
        if self.checksum.clone().finalize() != checksum {
            return Err(self.not_the_same("differs within"));
        }
        tell(&format!("{} is the same as before, so the {lines} lines that were read are passed over", self.name));
        self.lines(Vec::new(), self.earlier.progress, limit)
    }

    fn lines(&mut self, first: Vec<u8>, progress: TextProgress, limit: usize) -> io::Result<Lines> {
        let text = self.text.take().ok_or_else(|| io::Error::other("it is being read already"))?;
        Ok(Lines::new(Box::new(Cursor::new(first).chain(text)), 0, progress.ending_lines_at(self.line_end), limit))
    }

    fn not_the_same(&self, how: &str) -> io::Error {
        let lines = self.earlier.progress.lines;
        io::Error::other(format!(
            "it starts as the checkpoint's input did, but {how} the {lines} lines that were read of that; give the same \
             input again, or only what is new"
        ))
    }

    /// The earlier mark holds until something else has been read.
    pub fn mark(&self, lines: Option<&Lines>) -> PipeMark {
        let Some(progress) = lines.map(Lines::progress).filter(|progress| progress.bytes > 0) else {
            return self.earlier.clone();
        };
        let mut head = lock(&self.head).clone();
        head.truncate(progress.bytes.min(HEAD as u64) as usize);
        PipeMark { head: codec::Bytes(head), progress }
    }
}

struct KeepingHead {
    text: Bytes,
    head: Arc<Mutex<Vec<u8>>>,
}

impl Read for KeepingHead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        let mut head = lock(&self.head);
        let room = HEAD - head.len();
        head.extend_from_slice(&buffer[..count.min(room)]);
        Ok(count)
    }
}
