//! The connections to the other processes, once all are there.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::{AllocatorBuilder, Hooks};

use crate::threads::spawn_thread;
use crate::{JobError, lock};

const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(10);

/// Hears a message from a process, or why its connection has broken. Any thread may call it.
pub(crate) type Listener = Arc<dyn Fn(usize, Result<Vec<u8>, String>) + Send + Sync>;

pub(crate) struct Peers {
    process: usize,
    /// By process; `None` for this one.
    peers: Vec<Option<Peer>>,
    closed: Arc<Closed>,
    hear: Listener,
}

struct Peer {
    messages: Sender<Vec<u8>>,
    speaker: JoinHandle<()>,
    data: TcpStream,
}

/// Set when the attempt is over.
#[derive(Default)]
struct Closed(Mutex<bool>, Condvar);

impl Closed {
    fn wait(&self, timeout: Duration) -> bool {
        *self.1.wait_timeout_while(lock(&self.0), timeout, |closed| !*closed).unwrap_or_else(PoisonError::into_inner).0
    }
}

fn network_error(error: io::Error) -> JobError {
    JobError::cluster(format!("cannot set up a connection: {error}"))
}

impl Peers {
    pub(super) fn new(process: usize, sockets: Vec<[Option<TcpStream>; 2]>, hear: Listener) -> Result<Self, JobError> {
        let mut peers = Self { process, peers: Vec::new(), closed: Arc::default(), hear };
        for (index, [control, data]) in sockets.into_iter().enumerate() {
            let peer = control.zip(data).map(|(control, data)| peers.watch(index, control, data)).transpose()?;
            peers.peers.push(peer);
        }
        Ok(peers)
    }

    fn watch(&self, index: usize, control: TcpStream, data: TcpStream) -> Result<Peer, JobError> {
        control.set_read_timeout(Some(SILENCE)).and(control.set_write_timeout(Some(SILENCE))).map_err(network_error)?;
        let (incoming, hear) = (control.try_clone().map_err(network_error)?, self.hear.clone());
        spawn_thread(Builder::new(), move || listen(index, incoming, &hear))?;
        // On a thread of its own, so that nobody waits for the socket and heartbeats go on whatever else is stuck.
        let (messages, unsent) = channel();
        let speaker = spawn_thread(Builder::new(), move || speak(control, &unsent))?;
        Ok(Peer { messages, speaker, data })
    }

    /// A message is not empty. A connection that cannot take it is one that its reader is about to report as lost.
    pub(crate) fn send(&self, process: usize, message: Vec<u8>) {
        self.peers[process].iter().for_each(|peer| _ = peer.messages.send(message.clone()));
    }

    /// Hands the data connections to timely.
    pub(crate) fn allocators(&self, threads: usize) -> Result<Vec<AllocatorBuilder>, JobError> {
        let link = |(process, peer): (usize, &Option<Peer>)| {
            let (closed, hear) = (self.closed.clone(), self.hear.clone());
            peer.as_ref().map(|peer| Ok(DataLink { stream: peer.data.try_clone()?, process, closed, hear })).transpose()
        };
        let links = self.peers.iter().enumerate().map(link).collect::<io::Result<_>>().map_err(network_error)?;
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), hooks.spill.clone());
        let (builders, network_threads) =
            initialize_networking_from_sockets(local, links, self.process, threads, hooks).map_err(network_error)?;
        // Dropping it would join the threads and panic, as they end by unwinding. They end when `self` is dropped.
        std::mem::forget(network_threads);
        Ok(builders.into_iter().map(AllocatorBuilder::Tcp).collect())
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        *lock(&self.closed.0) = true;
        self.closed.1.notify_all();
        for Peer { messages, speaker, data } in self.peers.drain(..).flatten() {
            drop(messages);
            // The last message must be out before this process ends.
            let _ = (speaker.join(), data.shutdown(Shutdown::Both));
        }
    }
}

/// A heartbeat is an empty message.
fn speak(mut stream: TcpStream, unsent: &Receiver<Vec<u8>>) {
    while let next @ (Ok(_) | Err(RecvTimeoutError::Timeout)) = unsent.recv_timeout(HEARTBEAT) {
        let mut bytes = Vec::new();
        for message in [next.unwrap_or_default()].into_iter().chain(unsent.try_iter()) {
            bytes.extend((message.len() as u64).to_le_bytes().into_iter().chain(message));
        }
        if stream.write_all(&bytes).is_err() {
            break;
        }
    }
    // Only the writing half, as a reset could overtake the last message.
    let _ = stream.shutdown(Shutdown::Write);
}

fn listen(process: usize, stream: TcpStream, hear: &Listener) {
    let mut stream = BufReader::new(stream);
    let mut receive = || -> io::Result<Vec<u8>> {
        let (mut length, mut bytes) = ([0; 8], Vec::new());
        stream.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let count = (&mut stream).take(length).read_to_end(&mut bytes)?;
        if count as u64 == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    };
    let reason = loop {
        match receive() {
            Ok(heartbeat) if heartbeat.is_empty() => {}
            Ok(message) => hear(process, Ok(message)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                break format!("has been silent for {} s", SILENCE.as_secs());
            }
            Err(_) => break "has died, or its connection has broken".to_owned(),
        }
    };
    hear(process, Err(reason));
}

/// A socket for timely, whose network threads answer any error with a panic that spreads to the workers and is
/// printed. This one never shows them an error: the supervisor hears of it and winds the attempt down.
struct DataLink {
    stream: TcpStream,
    process: usize,
    closed: Arc<Closed>,
    hear: Listener,
}

impl Read for DataLink {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.read(buffer) {
                Ok(count @ 1..) => return Ok(count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => break,
            }
        }
        // The control connection usually says why, and better, within moments.
        while !self.closed.wait(2 * HEARTBEAT) {
            (self.hear)(self.process, Err("has broken its data connection".to_owned()));
        }
        // Ends the thread without the panic hook, now that the workers have gone.
        std::panic::resume_unwind(Box::new(()))
    }
}

impl Write for DataLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stream.write_all(bytes).is_err() {
            // Makes the reading half notice.
            let _ = self.stream.shutdown(Shutdown::Both);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for DataLink {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { stream: self.stream.try_clone()?, closed: self.closed.clone(), hear: self.hear.clone(), ..*self })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.stream.set_nonblocking(nonblocking)
    }

    /// The socket stays open until the attempt is over, so that a process which is done early does not look dead.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
