//! What tasks send each other, and the contract with whatever carries it.

use std::cell::RefCell;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use stream_operators::batch::{AnyBatch, RecordType};
use stream_operators::codec::{Bytes, CodecError, Decoder, Encoder};
use stream_operators::operator::Signal;

use super::protocol::Command;
use crate::layout::TaskId;

/// A guess that spares most packets from growing.
const ENCODED_BYTES_PER_RECORD: usize = 24;

/// Carries mail. What one task sends another arrives in order.
pub(crate) trait Post {
    fn send(&self, to: TaskId, mail: Mail);

    /// Lets the tasks of later chains run, for a task that cannot return to its caller until they have caught up.
    /// Returns whether waiting again could help.
    ///
    /// Waits only ever nest from an earlier chain to a later one, so they cannot form a circle.
    fn wait(&self, chain: usize) -> bool;
}

/// Where mail and commands lie until a task takes them. It can be filled while its task waits.
#[derive(Default)]
pub(crate) struct Mailbox {
    pub(super) packets: RefCell<VecDeque<Packet>>,
    pub(super) receipts: RefCell<Vec<Receipt>>,
    pub(super) commands: RefCell<VecDeque<Command>>,
}

impl Mailbox {
    pub(crate) fn deliver(&self, Mail(contents): Mail) {
        match contents {
            Contents::Packet(packet) => self.packets.borrow_mut().push_back(packet),
            Contents::Receipt(receipt) => self.receipts.borrow_mut().push(receipt),
        }
    }

    pub(crate) fn command(&self, command: Command) {
        self.commands.borrow_mut().push_back(command);
    }
}

/// Mail for another process has its records encoded, so it can be serialized.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mail(pub(super) Contents);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Contents {
    Packet(Packet),
    Receipt(Receipt),
}

#[derive(Clone)]
pub(super) enum Element {
    Records(AnyBatch),
    Signal(Signal),
}

impl Element {
    pub(super) fn records(&self) -> Option<&AnyBatch> {
        if let Self::Records(batch) = self { Some(batch) } else { None }
    }

    pub(super) fn into_records(self) -> Option<AnyBatch> {
        if let Self::Records(batch) = self { Some(batch) } else { None }
    }
}

/// Elements from one subtask to another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Packet {
    /// An index into `Layout::edges`.
    pub(super) edge: usize,
    pub(super) sender: usize,
    /// What it counts for while it is under way: its records, or 1 if it has none.
    pub(super) weight: u64,
    /// The block that it is of, if the receiver must put those in order.
    pub(super) block: Option<u64>,
    pub(super) ends_block: bool,
    /// Its sender has crossed the boundary, and sends nothing more in this epoch.
    pub(super) ends_epoch: bool,
    #[serde(skip)]
    pub(super) elements: Vec<Element>,
    pub(super) encoded: Bytes,
}

/// Says that packets of this weight are no longer under way.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) edge: usize,
    pub(super) receiver: usize,
    pub(super) weight: u64,
    /// Batches for the sender to free.
    #[serde(skip)]
    pub(super) spent: Vec<AnyBatch>,
}

impl Mail {
    /// The same for all mail of one kind from one task to another.
    pub(crate) fn route(&self) -> (usize, usize) {
        match &self.0 {
            Contents::Packet(packet) => (packet.edge, packet.sender),
            Contents::Receipt(receipt) => (receipt.edge, receipt.receiver),
        }
    }
}

/// What stands before each element of an encoded packet.
#[derive(Serialize, Deserialize)]
enum Heading {
    Records,
    Partials,
    Signal(Signal),
}

impl Packet {
    /// Takes out the batches that their own thread should free, and puts copies in their place. An allocator such as
    /// glibc's takes longer to free another thread's small block than to make and free one of its own.
    pub(super) fn replace_with_copies(&mut self) -> Vec<AnyBatch> {
        let original = |element: &mut Element| match element {
            Element::Records(batch) if batch.has_small_blocks() => Some(std::mem::replace(batch, batch.clone())),
            _ => None,
        };
        self.elements.iter_mut().filter_map(original).collect()
    }

    /// `records` is the edge's own type.
    pub(super) fn encode(&mut self, records: RecordType) -> Result<(), CodecError> {
        let count: usize = self.elements.iter().filter_map(Element::records).map(AnyBatch::len).sum();
        let mut encoder = Encoder::naming_once(count * ENCODED_BYTES_PER_RECORD);
        for element in self.elements.drain(..) {
            match element {
                Element::Signal(signal) => encoder.write(&Heading::Signal(signal))?,
                Element::Records(batch) => {
                    let is_records = batch.record_type().id == records.id;
                    encoder.write(&if is_records { Heading::Records } else { Heading::Partials })?;
                    batch.encode(&mut encoder)?;
                }
            }
        }
        self.encoded = Bytes(encoder.into_bytes());
        Ok(())
    }

    pub(super) fn into_elements(
        mut self,
        records: RecordType,
        partials: Option<RecordType>,
    ) -> Result<Vec<Element>, CodecError> {
        let mut decoder = Decoder::new(&self.encoded.0);
        while !decoder.is_empty() {
            self.elements.push(match decoder.read()? {
                Heading::Signal(signal) => Element::Signal(signal),
                Heading::Records => Element::Records((records.decode)(&mut decoder)?),
                Heading::Partials => Element::Records((partials.unwrap_or(records).decode)(&mut decoder)?),
            });
        }
        Ok(self.elements)
    }
}
