//! The connections to the other processes, once all are there.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{Builder, JoinHandle};

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use super::data_link::DataLink;
use super::unread::Unread;
use super::watch::{HEARTBEAT, Listener, Watch};
use super::wire::{Connection, Incoming, Outgoing, SILENCE};
use crate::JobError;
use crate::threads::spawn_thread;

pub(crate) struct Peers {
    process: usize,
    /// By process; `None` for this one.
    peers: Vec<Option<Peer>>,
    watch: Arc<Watch>,
}

struct Peer {
    messages: Sender<Vec<u8>>,
    speaker: JoinHandle<()>,
    data: DataLink,
    data_socket: TcpStream,
}

fn network_error(error: io::Error) -> JobError {
    JobError::cluster(format!("cannot set up a connection: {error}"))
}

impl Peers {
    /// Takes the control and the data connection of each other process.
    pub(super) fn new(
        process: usize,
        connections: impl Iterator<Item = Option<(Connection, Connection)>>,
        hear: Listener,
    ) -> Result<Self, JobError> {
        let mut peers = Self { process, peers: Vec::new(), watch: Arc::new(Watch::new(hear)) };
        for (index, pair) in connections.enumerate() {
            let peer = pair.map(|(control, data)| peers.attend(index, control, data)).transpose()?;
            peers.peers.push(peer);
        }
        Ok(peers)
    }

    fn attend(&self, index: usize, control: Connection, data: Connection) -> Result<Peer, JobError> {
        // In the clear there are no frames, and so no heartbeats among the data.
        let data_beats = data.keys.is_some();
        let split = || {
            control.stream.set_read_timeout(Some(SILENCE))?;
            control.stream.set_write_timeout(Some(SILENCE))?;
            data.stream.set_read_timeout(data_beats.then_some(SILENCE))?;
            data.stream.set_write_timeout(None)?;
            Ok((control.split()?, data.stream.try_clone()?, data.split()?))
        };
        let ((outgoing, incoming), data_socket, data) = split().map_err(network_error)?;
        let (data, watch) = (DataLink::new(index, data, self.watch.clone()), self.watch.clone());
        spawn_thread(Builder::new(), move || listen(index, incoming, &watch))?;
        if data_beats {
            let data = data.clone();
            spawn_thread(Builder::new(), move || data.beat())?;
        }
        // On a thread of its own, so that nobody waits for the socket and heartbeats go on whatever else is stuck.
        let (messages, unsent) = channel();
        let speaker = spawn_thread(Builder::new(), move || speak(outgoing, &unsent))?;
        Ok(Peer { messages, speaker, data, data_socket })
    }

    /// A message is not empty. A connection that cannot take it is one that its reader is about to report as lost.
    pub(crate) fn send(&self, process: usize, message: Vec<u8>) {
        if let Some(peer) = &self.peers[process] {
            let _ = peer.messages.send(message);
        }
    }

    /// Hands the data connections to timely.
    pub(crate) fn allocators(&self, threads: usize) -> Result<Vec<AllocatorBuilder>, JobError> {
        let links = self.peers.iter().map(|peer| peer.as_ref().map(|peer| peer.data.clone())).collect();
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), hooks.spill.clone());
        let (builders, network_threads) =
            initialize_networking_from_sockets(local, links, self.process, threads, hooks).map_err(network_error)?;
        // Dropping it would wait for the threads, and a stuck worker keeps them. They end after `self` and the workers.
        std::mem::forget(network_threads);
        Ok(builders.into_iter().map(AllocatorBuilder::Tcp).collect())
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        self.watch.end();
        for Peer { messages, speaker, data_socket, .. } in self.peers.drain(..).flatten() {
            drop(messages);
            // The last message must be out before this process ends.
            let _ = speaker.join();
            let _ = data_socket.shutdown(Shutdown::Both);
        }
    }
}

/// A heartbeat is an empty message.
fn speak(mut outgoing: Outgoing, unsent: &Receiver<Vec<u8>>) {
    while let next @ (Ok(_) | Err(RecvTimeoutError::Timeout)) = unsent.recv_timeout(HEARTBEAT) {
        let mut bytes = Vec::new();
        for message in [next.unwrap_or_default()].into_iter().chain(unsent.try_iter()) {
            bytes.extend((message.len() as u64).to_le_bytes().into_iter().chain(message));
        }
        if outgoing.send(&bytes).is_err() {
            break;
        }
    }
    // Only the writing half, as a reset could overtake the last message.
    let _ = outgoing.stream.shutdown(Shutdown::Write);
}

fn listen(process: usize, mut incoming: Incoming, watch: &Watch) {
    let mut unread = Unread::default();
    loop {
        if let Err(cause) = incoming.receive(&mut unread) {
            return watch.report_loss(process, &cause.to_string());
        }
        while let Some((length, rest)) = unread.get().split_first_chunk()
            && let Some(message) = rest.get(..u64::from_le_bytes(*length) as usize)
        {
            if !message.is_empty() {
                (watch.hear)(process, Ok(message.to_vec()));
            }
            unread.consume(length.len() + message.len());
        }
    }
}
