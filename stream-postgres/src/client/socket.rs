//! A socket on which no call waits for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::ClientConnection;
use socket2::{SockRef, TcpKeepalive};
use stream_operators::{BoxError, Millis};

use super::errors::Lost;
use super::url::Url;

/// How often a call that waits asks whether to go on.
const TICK: Duration = Duration::from_millis(50);

/// How long to wait for the server.
#[derive(Clone)]
pub(crate) struct Patience {
    pub timeout: Duration,
    /// Whether the job is ending, and no longer cares for what has already taken so long.
    pub has_run_out: Arc<dyn Fn(Duration) -> bool + Send + Sync>,
}

trait Transport: Read + Write + Send {}

impl<T: Read + Write + Send> Transport for T {}

pub(super) struct Socket {
    transport: Box<dyn Transport>,
    tls: Option<ClientConnection>,
    address: String,
    pub patience: Patience,
}

impl Socket {
    pub fn open(url: &Url, patience: Patience) -> Result<Self, BoxError> {
        let address = url.address();
        let transport = transport(url, patience.timeout)
            .map_err(|error| Lost(format!("cannot connect to PostgreSQL at {address}: {error}")))?;
        Ok(Self { transport, tls: None, address, patience })
    }

    pub fn start_tls(&mut self, tls: ClientConnection) -> Result<(), BoxError> {
        self.tls = Some(tls);
        self.patiently(|socket| match &mut socket.tls {
            Some(tls) => {
                while tls.is_handshaking() {
                    tls.complete_io(&mut socket.transport)?;
                }
                Ok(())
            }
            None => Ok(()),
        })
    }

    pub fn certificate(&self) -> Option<&[u8]> {
        Some(self.tls.as_ref()?.peer_certificates()?.first()?)
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), BoxError> {
        while !bytes.is_empty() {
            bytes = &bytes[self.patiently(|socket| socket.with_stream(|stream| stream.write(bytes)))?..];
        }
        self.patiently(|socket| socket.with_stream(|stream| stream.flush()))
    }

    /// Reads at least one byte.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, BoxError> {
        self.patiently(|socket| socket.read_once(buffer))
    }

    /// Gives 0 if nothing comes for a moment.
    pub fn read_briefly(&mut self, buffer: &mut [u8]) -> Result<usize, BoxError> {
        self.read_once(buffer).or_else(|error| self.unless_waiting(error).map(|()| 0))
    }

    fn read_once(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.with_stream(|stream| stream.read(buffer))? {
            0 => Err(io::Error::other("the server has closed it")),
            length => Ok(length),
        }
    }

    fn with_stream<R>(&mut self, call: impl FnOnce(&mut dyn Transport) -> R) -> R {
        match &mut self.tls {
            Some(tls) => call(&mut rustls::Stream::new(tls, &mut self.transport)),
            None => call(&mut self.transport),
        }
    }

    fn patiently<R>(&mut self, mut call: impl FnMut(&mut Self) -> io::Result<R>) -> Result<R, BoxError> {
        let began = Instant::now();
        loop {
            match call(self) {
                Ok(result) => return Ok(result),
                Err(error) => self.unless_waiting(error)?,
            }
            self.bear_silence(began.elapsed())?;
        }
    }

    /// An error if the server has been silent for too long.
    pub fn bear_silence(&self, silence: Duration) -> Result<(), BoxError> {
        let (address, timeout) = (&self.address, self.patience.timeout);
        if (self.patience.has_run_out)(silence) {
            return Err(format!("the job is ending, and PostgreSQL at {address} does not answer").into());
        }
        if silence < timeout {
            return Ok(());
        }
        Err(format!(
            "PostgreSQL at {address} has not answered for {}; if it is only slow, or another session holds a lock for \
             so long, set a longer `.timeout(..)`",
            Millis::from(timeout)
        )
        .into())
    }

    fn unless_waiting(&self, error: io::Error) -> Result<(), BoxError> {
        match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(()),
            // Elsewhere this is the verdict of the keep-alive probes.
            ErrorKind::TimedOut if cfg!(windows) => Ok(()),
            ErrorKind::InvalidData => Err(format!(
                "TLS with PostgreSQL at {} has failed: {error}; check the URL's `sslmode` and `sslrootcert`",
                self.address
            )
            .into()),
            _ => Err(Lost(format!("the connection to PostgreSQL at {} is lost: {error}", self.address)).into()),
        }
    }
}

fn transport(url: &Url, timeout: Duration) -> io::Result<Box<dyn Transport>> {
    #[cfg(unix)]
    if url.is_local() {
        let stream = std::os::unix::net::UnixStream::connect(format!("{}/.s.PGSQL.{}", url.host, url.port))?;
        return tick(&SockRef::from(&stream)).map(|()| Box::new(stream) as _);
    }
    let mut failure = io::Error::other("the host has no address");
    for address in (&*url.host, url.port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, url.connect_timeout.unwrap_or(timeout)) {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                // Some requests have no time limit, and would never notice that the host is gone.
                SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)))?;
                return tick(&SockRef::from(&stream)).map(|()| Box::new(stream) as _);
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn tick(socket: &SockRef<'_>) -> io::Result<()> {
    socket.set_read_timeout(Some(TICK))?;
    socket.set_write_timeout(Some(TICK))
}
