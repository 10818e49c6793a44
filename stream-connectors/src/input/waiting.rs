//! Input that makes its reader wait. A worker must never do the waiting.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use super::bytes::{Bytes, CHUNK};
use crate::lock;

const QUEUED_CHUNKS: usize = 4;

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

/// Wakes a reader in a second. One thread serves them all, and ends when none is waiting.
pub(super) fn wake_later(waker: &Waker) -> io::Result<()> {
    /// The thread runs for as long as this is not empty.
    static WAITING: Mutex<VecDeque<(Instant, Waker)>> = Mutex::new(VecDeque::new());

    let mut waiting = lock(&WAITING);
    if waiting.is_empty() {
        thread::Builder::new().name("stream-dsl retry".to_owned()).spawn(|| {
            let mut next = lock(&WAITING).front().cloned();
            while let Some((due, waker)) = next {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                waker.wake();
                let mut waiting = lock(&WAITING);
                waiting.pop_front();
                next = waiting.front().cloned();
            }
        })?;
    }
    waiting.push_back((Instant::now() + Duration::from_secs(1), waker.clone()));
    Ok(())
}
