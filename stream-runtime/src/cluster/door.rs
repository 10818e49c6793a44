//! Where callers come in. Anyone may call, so a caller gets no thread and no byte until its opening has proved right.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};

use super::handshake::Opening;

/// Beyond so many silent callers, the oldest makes room. A real one speaks as soon as it has connected.
const MOST_SILENT: usize = 128;

pub(super) struct Door {
    listener: TcpListener,
    silent: VecDeque<TcpStream>,
    /// The right openings so far. One that comes again is a recording.
    admitted: HashSet<Opening>,
}

impl Door {
    pub(super) fn open(addresses: &[SocketAddr]) -> io::Result<Self> {
        let listener = TcpListener::bind(addresses)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, silent: VecDeque::new(), admitted: HashSet::new() })
    }

    /// The callers whose opening has arrived. It does not wait.
    pub(super) fn callers(&mut self) -> Vec<(TcpStream, Opening)> {
        let new = self.listener.incoming().map_while(Result::ok).take(MOST_SILENT);
        self.silent.extend(new.filter(|stream| stream.set_nonblocking(true).is_ok()));
        let mut callers = Vec::new();
        for mut stream in std::mem::take(&mut self.silent) {
            let mut opening: Opening = [0; _];
            match stream.peek(&mut opening) {
                Ok(count) if count == opening.len() => {
                    if stream.read_exact(&mut opening).is_ok() {
                        callers.push((stream, opening));
                    }
                }
                Ok(1..) => self.silent.push_back(stream),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.silent.push_back(stream),
                Ok(0) | Err(_) => {}
            }
        }
        self.silent.drain(..self.silent.len().saturating_sub(MOST_SILENT));
        callers
    }

    /// Returns whether this right opening is a new one.
    pub(super) fn admit(&mut self, opening: Opening) -> bool {
        self.admitted.insert(opening)
    }
}
