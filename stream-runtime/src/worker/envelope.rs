//! What timely carries for us.

use std::io::Write;

use stream_operators::codec::{from_bytes, to_bytes};
use timely::Accountable;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

use crate::task::Mail;

/// Mail for the tasks of one worker, each with its chain. Within a process it moves as it is.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    worker: usize,
    mail: Vec<(usize, Mail)>,
    encoded: Vec<u8>,
}

impl Envelope {
    pub(super) fn new(worker: usize, mail: Vec<(usize, Mail)>, is_remote: bool) -> Self {
        if !is_remote {
            return Self { worker, mail, encoded: Vec::new() };
        }
        Self { worker, mail: Vec::new(), encoded: to_bytes(&mail).expect("mail is numbers and bytes") }
    }

    pub(super) fn open(self) -> Result<Vec<(usize, Mail)>, String> {
        if self.encoded.is_empty() {
            return Ok(self.mail);
        }
        from_bytes(&self.encoded).map_err(|error| format!("what another process has sent is damaged: {error}"))
    }
}

/// An envelope counts as one, as timely drops a container that counts none.
impl Accountable for Envelope {
    fn record_count(&self) -> i64 {
        (!self.mail.is_empty() || !self.encoded.is_empty()).into()
    }
}

/// Timely wants lengths in whole words.
const WORD: usize = size_of::<u64>();

impl ContainerBytes for Envelope {
    fn from_bytes(bytes: timely::bytes::arc::Bytes) -> Self {
        let length = u64::from_le_bytes(bytes.as_chunks::<WORD>().0[0]) as usize;
        Self { encoded: bytes[WORD..][..length].to_vec(), ..Self::default() }
    }

    fn length_in_bytes(&self) -> usize {
        WORD + self.encoded.len().next_multiple_of(WORD)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let padding = &[0; WORD][..self.encoded.len().next_multiple_of(WORD) - self.encoded.len()];
        for piece in [&(self.encoded.len() as u64).to_le_bytes()[..], &self.encoded, padding] {
            writer.write_all(piece).expect("timely reserves `length_in_bytes` before it calls this");
        }
    }
}

/// Sends each envelope to the worker that it names.
pub(super) struct ByAddress;

impl Distributor<Envelope> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Envelope>>>(
        &mut self,
        sent: &mut Envelope,
        stamp: &Stamp<T>,
        to: &mut [P],
    ) {
        let worker = sent.worker;
        Message::push_at(sent, stamp.clone(), &mut to[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Envelope>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
