//! A socket for timely, whose network threads answer any error with a panic.
//!
//! This one never shows them an error. The supervisor hears of it and winds the attempt down, and timely then reads a
//! regular end. That must not come inside a message, so it is only given whole ones.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::{Arc, Mutex};

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use super::unread::Unread;
use super::watch::{HEARTBEAT, Watch};
use super::wire::{Break, Incoming, Outgoing};
use crate::lock;

/// Timely's last message is an empty one.
const END: MessageHeader =
    MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 };

/// Its clones share both directions, so each has one count of nonces.
#[derive(Clone)]
pub(super) struct DataLink {
    outgoing: Arc<Mutex<Outgoing>>,
    reader: Arc<Mutex<Reader>>,
    watch: Arc<Watch>,
}

struct Reader {
    process: usize,
    incoming: Incoming,
    unread: Unread,
    /// How many of those bytes are of whole messages.
    whole: usize,
    /// Whether the last message is among them, or has been read.
    has_end: bool,
}

impl DataLink {
    pub(super) fn new(process: usize, (outgoing, incoming): (Outgoing, Incoming), watch: Arc<Watch>) -> Self {
        let reader = Reader { process, incoming, unread: Unread::default(), whole: 0, has_end: false };
        Self { outgoing: Arc::new(Mutex::new(outgoing)), reader: Arc::new(Mutex::new(reader)), watch }
    }

    /// Sends heartbeats until the attempt is over. Without them, the loss of the last frames would go unnoticed.
    pub(super) fn beat(&self) {
        while !self.watch.wait(HEARTBEAT) {
            self.send(&[]);
        }
    }

    fn send(&self, bytes: &[u8]) {
        let mut outgoing = lock(&self.outgoing);
        if outgoing.send(bytes).is_err() {
            // Makes the reading half notice.
            let _ = outgoing.stream.shutdown(Shutdown::Both);
        }
    }
}

impl Reader {
    fn wait_for_message(&mut self) -> Result<(), Break> {
        while self.whole == 0 {
            self.incoming.receive(&mut self.unread)?;
            while !self.has_end
                && let Some(header) = MessageHeader::try_read(&self.unread.get()[self.whole..])
            {
                self.whole += header.required_bytes();
                self.has_end = header.length == 0;
            }
        }
        Ok(())
    }

    /// Waits until the attempt is over, and puts an end in the place of what is left.
    fn give_up(&mut self, cause: &Break, watch: &Watch) -> io::Result<()> {
        if *cause != Break::Cut {
            watch.report_loss(self.process, &cause.to_string());
        // The control connection usually says why, and better, within moments.
        } else if !watch.wait(2 * HEARTBEAT) {
            watch.report_loss(self.process, "has broken its data connection");
        }
        (self.unread, self.whole, self.has_end) = (Unread::default(), END.required_bytes(), true);
        self.unread.add(self.whole, |mut room| END.write_to(&mut room).map(|()| END.required_bytes()))
    }
}

impl Read for DataLink {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = lock(&self.reader);
        if !reader.has_end
            && let Err(cause) = reader.wait_for_message()
        {
            reader.give_up(&cause, &self.watch)?;
        }
        let count = (&reader.unread.get()[..reader.whole]).read(buffer)?;
        reader.unread.consume(count);
        reader.whole -= count;
        Ok(count)
    }
}

impl Write for DataLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for DataLink {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// Timely only asks for a blocking socket, which this is.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    /// The socket stays open until the attempt is over, so that a process which is done early does not look dead.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
