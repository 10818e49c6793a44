//! The two directions of a connection. With keys, bytes travel in frames: a length of two bytes, and a Noise message.
//!
//! - Each direction counts its messages, and the count is the nonce. There is one sender and one receiver, and neither
//!   can be cloned. So no nonce is used twice, and a frame that was changed, repeated or left out fails to open.
//! - No byte is handed on before its frame has opened.
//! - The end of the socket is an error like any other. Only control's own messages end a job.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use snow::StatelessTransportState;

use super::unread::Unread;

pub(super) const TAG: usize = 16;
pub(super) const SILENCE: Duration = Duration::from_secs(10);

const LENGTH: usize = size_of::<u16>();
/// Noise allows no more. Frames are as long as they can be, since each sets the cipher up anew.
const LONGEST_MESSAGE: usize = u16::MAX as usize;
/// A job may run for years, and AES-GCM wears a key out.
const MESSAGES_PER_KEY: u64 = 1024;

/// One on which the introductions have been exchanged.
pub(super) struct Connection {
    pub(super) stream: TcpStream,
    pub(super) keys: Option<StatelessTransportState>,
}

/// Why nothing more can be received, as a sentence about the other process goes on.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Break {
    #[error("has died, or its connection has broken")]
    Cut,
    #[error("has been silent for {} s", SILENCE.as_secs())]
    Silent,
    #[error("has sent bytes that were changed, repeated or lost on the way")]
    Damaged,
}

impl Connection {
    pub(super) fn is_closed(&self) -> bool {
        let peeked = self.stream.set_nonblocking(true).and_then(|()| self.stream.peek(&mut [0]));
        self.stream.set_nonblocking(false).is_err()
            || peeked.map_or_else(|it| it.kind() != ErrorKind::WouldBlock, |bytes| bytes == 0)
    }

    pub(super) fn split(self) -> io::Result<(Outgoing, Incoming)> {
        let keys = self.keys.map(|keys| Arc::new(RwLock::new(keys)));
        // The introduction had the nonce 0.
        let cipher = || keys.clone().map(|keys| Cipher { keys, nonce: 1 });
        let outgoing = Outgoing { stream: self.stream.try_clone()?, cipher: cipher(), frames: Vec::new() };
        Ok((outgoing, Incoming { stream: self.stream, cipher: cipher(), frames: Unread::default() }))
    }
}

struct Cipher {
    /// Those of both directions, which snow keeps together.
    keys: Arc<RwLock<StatelessTransportState>>,
    nonce: u64,
}

impl Cipher {
    /// Lets `apply` use the next nonce.
    fn next<T>(
        &mut self,
        rekey: fn(&mut StatelessTransportState),
        apply: impl FnOnce(&StatelessTransportState, u64) -> T,
    ) -> T {
        if self.nonce.is_multiple_of(MESSAGES_PER_KEY) {
            rekey(&mut self.keys.write().unwrap_or_else(PoisonError::into_inner));
        }
        self.nonce += 1;
        apply(&self.keys.read().unwrap_or_else(PoisonError::into_inner), self.nonce - 1)
    }
}

pub(super) struct Outgoing {
    pub(super) stream: TcpStream,
    cipher: Option<Cipher>,
    frames: Vec<u8>,
}

impl Outgoing {
    /// With keys, even no bytes make a frame, which shows the other end that this one is there.
    pub(super) fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let Some(cipher) = &mut self.cipher else { return self.stream.write_all(bytes) };
        self.frames.resize(4 * (LENGTH + LONGEST_MESSAGE), 0);
        let mut filled = 0;
        loop {
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(LONGEST_MESSAGE - TAG));
            let (length, message) = self.frames[filled..].split_at_mut(LENGTH);
            let seal = |keys: &StatelessTransportState, nonce| keys.write_message(nonce, piece, message);
            let count = cipher.next(StatelessTransportState::rekey_outgoing, seal);
            let count = count.map_err(|error| io::Error::other(error.to_string()))?;
            length.copy_from_slice(&(count as u16).to_be_bytes());
            filled += LENGTH + count;
            if bytes.is_empty() || filled == self.frames.len() {
                self.stream.write_all(&self.frames[..std::mem::take(&mut filled)])?;
            }
            if bytes.is_empty() {
                return Ok(());
            }
        }
    }
}

pub(super) struct Incoming {
    stream: TcpStream,
    cipher: Option<Cipher>,
    frames: Unread,
}

impl Incoming {
    /// Waits for the other end, and adds what it has sent, which may be nothing.
    pub(super) fn receive(&mut self, into: &mut Unread) -> Result<(), Break> {
        let Some(cipher) = &mut self.cipher else { return read(&self.stream, into) };
        let began = Instant::now();
        loop {
            if let Some((length, rest)) = self.frames.get().split_first_chunk()
                && let Some(message) = rest.get(..u16::from_be_bytes(*length).into())
            {
                let open = |keys: &StatelessTransportState, nonce| {
                    into.add(LONGEST_MESSAGE, |room| keys.read_message(nonce, message, room))
                };
                cipher.next(StatelessTransportState::rekey_incoming, open).map_err(|_| Break::Damaged)?;
                self.frames.consume(LENGTH + message.len());
                return Ok(());
            }
            // Heartbeats would take an hour to fill a frame whose length was raised, or whose rest was lost.
            if began.elapsed() > SILENCE {
                return Err(Break::Damaged);
            }
            read(&self.stream, &mut self.frames)?;
        }
    }
}

fn read(mut stream: &TcpStream, into: &mut Unread) -> Result<(), Break> {
    into.add(LONGEST_MESSAGE, |room| {
        loop {
            match stream.read(room).map_err(|error| error.kind()) {
                Ok(count @ 1..) => return Ok(count),
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => return Err(Break::Silent),
                Ok(0) | Err(_) => return Err(Break::Cut),
            }
        }
    })
}
