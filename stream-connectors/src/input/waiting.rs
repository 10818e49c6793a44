//! Input that makes its reader wait: pipes, and files that grow. A worker must never do the waiting.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use super::bytes::{Bytes, CHUNK};
use crate::lock;

const QUEUED_CHUNKS: usize = 4;
/// How many of the last bytes read from a growing file must still be there for it to count as the same.
const TAIL: usize = 1024;
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// Opens and reads a blocking input on a thread of its own, which calls `wake` whenever there is news.
pub(super) fn read_on_thread(
    open: impl FnOnce() -> io::Result<Bytes> + Send + 'static,
    wake: impl Fn() + Send + 'static,
) -> io::Result<Bytes> {
    let (sender, chunks) = sync_channel(QUEUED_CHUNKS);
    thread::Builder::new().name("stream-dsl input".to_owned()).spawn(move || {
        if let Err(error) = open().and_then(|input| pump(input, &sender, &wake)) {
            // If the reader has gone, nobody is left to tell.
            let _ = sender.send(Err(error));
        }
        drop(sender);
        wake();
    })?;
    Ok(Box::new(Queue { chunks, current: Cursor::default() }))
}

fn pump(mut input: Bytes, sender: &SyncSender<io::Result<Vec<u8>>>, wake: impl Fn()) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => match sender.send(Ok(buffer[..count].to_vec())) {
                Ok(()) => wake(),
                Err(_) => return Ok(()),
            },
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

struct Queue {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Queue {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            match self.chunks.try_recv() {
                Ok(chunk) => self.current = Cursor::new(chunk.map_err(io::Error::other)?),
                Err(TryRecvError::Empty) => return Err(io::ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => {}
            }
        }
        self.current.read(buffer)
    }
}

/// Wakes a reader in a moment. One thread serves them all, and ends when none is waiting.
pub(super) fn wake_soon(waker: &Waker) -> io::Result<()> {
    /// `None` while there is no thread.
    static WAITING: Mutex<Option<Vec<Waker>>> = Mutex::new(None);

    let mut waiting = lock(&WAITING);
    if waiting.is_none() {
        thread::Builder::new().name("stream-dsl follow".to_owned()).spawn(|| {
            loop {
                thread::sleep(LOOK_AGAIN_AFTER);
                let mut waiting = lock(&WAITING);
                let Some(wakers) = waiting.take().filter(|wakers| !wakers.is_empty()) else { return };
                *waiting = Some(Vec::new());
                drop(waiting);
                wakers.into_iter().for_each(Waker::wake);
            }
        })?;
    }
    waiting.get_or_insert_default().push(waker.clone());
    Ok(())
}

/// A file that ends only when another has taken its name, as when a log is rotated.
pub(super) struct Growing {
    file: File,
    path: PathBuf,
    /// The bytes just before the place that has been reached.
    tail: Vec<u8>,
}

impl Growing {
    pub fn new(mut file: File, path: PathBuf) -> io::Result<Self> {
        let place = file.stream_position()?;
        let tail = tail_before(&mut file, place)?;
        Ok(Self { file, path, tail })
    }

    /// Checks after the read, so that no bytes of a file that was rewritten in between get out.
    fn read_on(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.stream_position()?;
        let count = self.file.read(buffer)?;
        if tail_before(&mut self.file, read)? != self.tail {
            let how = match self.file.metadata()?.len() {
                length if length < read => format!("cut to {length} bytes"),
                _ => "rewritten".to_owned(),
            };
            return Err(io::Error::other(format!(
                "it was {how} after {read} bytes had been read, so lines may be lost; rotate it by renaming"
            )));
        }
        self.tail.extend_from_slice(&buffer[count.saturating_sub(TAIL)..count]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.file.seek(SeekFrom::Start(read + count as u64))?;
        Ok(count)
    }
}

/// Leaves the file at `end`, if it is that long.
fn tail_before(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let start = file.seek(SeekFrom::Start(end.saturating_sub(TAIL as u64)))?;
    let mut tail = Vec::with_capacity(TAIL);
    file.take(end - start).read_to_end(&mut tail)?;
    Ok(tail)
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_on(buffer)?;
        if count > 0 || buffer.is_empty() {
            return Ok(count);
        }
        let open = self.file.metadata()?;
        match self.path.metadata() {
            // Until the new file has content, the writer may still be using the old one.
            Ok(named) if named.len() > 0 && !is_same_file(&open, &named) => self.read_on(buffer),
            _ => Err(io::ErrorKind::WouldBlock.into()),
        }
    }
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

#[cfg(not(unix))]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.created().ok() == other.created().ok()
}
