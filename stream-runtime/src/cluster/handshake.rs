//! How two processes meet: a Noise handshake whose pre-shared key is the secret's hash, and then an introduction from
//! each.
//!
//! The caller goes first both times. So one that lacks the secret is sent nothing, and one that replays a recorded
//! opening is sent only a fresh public key.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use snow::{Builder, HandshakeState, StatelessTransportState};

use super::fingerprint::{Fingerprint, digest};
use super::wire::{Connection, TAG};

/// AES-GCM, because servers have instructions for it.
const PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_BLAKE2s";
const PROLOGUE: &[u8] = b"stream-dsl cluster";
const PATIENCE: Duration = Duration::from_secs(5);

/// Either message of the handshake: a public key and a tag.
pub(super) type Opening = [u8; 32 + TAG];

/// Which of a pair's two connections this is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Control,
    Data,
}

/// What a caller asks for.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) channel: Channel,
    /// The same for two channels that were opened together.
    pub(super) call: u64,
}

/// A connection to a process that knows the secret and runs the same job.
pub(super) struct Meeting {
    pub(super) process: usize,
    pub(super) line: Line,
    pub(super) connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("another program answers there, or something changes its answers")]
    Noise(snow::Error),
    #[error("it hangs up, as one with another secret does; set STREAM_DSL_SECRET to the same text on every host")]
    HungUp,
    #[error("it is another program, or has another secret; set STREAM_DSL_SECRET to the same text on every host")]
    Secret,
    #[error("it is another binary; copy one build to every host")]
    Binary,
    #[error("it runs another job; give every process the same arguments, `--hosts` and `--parallelism` included")]
    Job,
}

impl From<snow::Error> for Refusal {
    fn from(error: snow::Error) -> Self {
        Self::Noise(error)
    }
}

/// What one end says of itself. Its layout is fixed, so that even another binary can tell that it is one.
struct Introduction {
    process: usize,
    line: Line,
    fingerprint: Fingerprint,
}

impl Introduction {
    const WORDS: usize = 4;
    const BYTES: usize = Self::WORDS * 8 + 32;

    fn send(&self, mut stream: &TcpStream, keys: &StatelessTransportState) -> Result<(), Refusal> {
        let Self { process, line, fingerprint } = self;
        let words: [_; Self::WORDS] = [*process as u64, line.channel as u64, line.call, fingerprint.binary.into()];
        let mut sealed = [0; Self::BYTES + TAG];
        keys.write_message(0, &[words.map(u64::to_le_bytes).as_flattened(), &fingerprint.job].concat(), &mut sealed)?;
        Ok(stream.write_all(&sealed)?)
    }

    fn receive(stream: &TcpStream, keys: &StatelessTransportState) -> Result<Self, Refusal> {
        let mut bytes = [0; Self::BYTES];
        keys.read_message(0, &read::<{ Self::BYTES + TAG }>(stream)?, &mut bytes)?;
        let [process, channel, call, binary] = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
        let channel = if channel == Channel::Data as u64 { Channel::Data } else { Channel::Control };
        let job = std::array::from_fn(|at| bytes[Self::WORDS * 8 + at]);
        let fingerprint = Fingerprint { binary: binary as u32, job };
        Ok(Self { process: process as usize, line: Line { channel, call }, fingerprint })
    }
}

/// This end of any meeting.
#[derive(Clone)]
pub(super) struct Identity {
    process: usize,
    fingerprint: Fingerprint,
    key: [u8; 32],
    /// Without a secret, processes meet in the same way, and then talk in the clear.
    encrypts: bool,
}

impl Identity {
    pub(super) fn new(process: usize, fingerprint: Fingerprint, secret: &[u8]) -> Self {
        Self { process, fingerprint, key: digest(secret), encrypts: !secret.is_empty() }
    }

    fn noise(&self) -> Result<Builder<'_>, snow::Error> {
        Builder::new(PROTOCOL.parse()?).prologue(PROLOGUE)?.psk(0, &self.key)
    }

    pub(super) fn call(&self, stream: TcpStream, line: Line) -> Result<Meeting, Refusal> {
        let mut noise = self.noise()?.build_initiator()?;
        open(&stream, &mut noise)?;
        let answer: Opening = match read(&stream) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Err(Refusal::HungUp),
            answer => answer?,
        };
        noise.read_message(&answer, &mut [])?;
        let keys = noise.into_stateless_transport_mode()?;
        self.introduction(line).send(&stream, &keys)?;
        self.judge(Introduction::receive(&stream, &keys)?, stream, keys)
    }

    /// Checks a caller's first message. That takes no costly arithmetic, so strangers cannot keep a core busy.
    pub(super) fn hear(&self, opening: &Opening) -> Result<HandshakeState, Refusal> {
        let mut noise = self.noise()?.build_responder()?;
        noise.read_message(opening, &mut []).map_err(|_| Refusal::Secret)?;
        Ok(noise)
    }

    /// Goes on from [`hear`](Self::hear).
    pub(super) fn answer(&self, stream: TcpStream, mut noise: HandshakeState) -> Result<Meeting, Refusal> {
        open(&stream, &mut noise)?;
        let keys = noise.into_stateless_transport_mode()?;
        let introduction = Introduction::receive(&stream, &keys)?;
        self.introduction(introduction.line).send(&stream, &keys)?;
        self.judge(introduction, stream, keys)
    }

    fn introduction(&self, line: Line) -> Introduction {
        Introduction { process: self.process, line, fingerprint: self.fingerprint }
    }

    fn judge(
        &self,
        introduction: Introduction,
        stream: TcpStream,
        keys: StatelessTransportState,
    ) -> Result<Meeting, Refusal> {
        if introduction.fingerprint.binary != self.fingerprint.binary {
            return Err(Refusal::Binary);
        }
        if introduction.fingerprint.job != self.fingerprint.job {
            return Err(Refusal::Job);
        }
        let connection = Connection { stream, keys: self.encrypts.then_some(keys) };
        Ok(Meeting { process: introduction.process, line: introduction.line, connection })
    }
}

/// Sends this end's message of the handshake.
fn open(mut stream: &TcpStream, noise: &mut HandshakeState) -> Result<(), Refusal> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut opening: Opening = [0; _];
    noise.write_message(&[], &mut opening)?;
    Ok(stream.write_all(&opening)?)
}

fn read<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
