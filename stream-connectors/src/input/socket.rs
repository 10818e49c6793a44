//! The lines that a TCP server sends.

use std::io;
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use stream_operators::{BoxError, OutputTag, ReadStatus, Rejected, Source, SourceOutput, Split, SplitReader};

use super::decode::decode;
use super::errors::cannot_read;
use super::records::Records;
use super::text::live_text;
use super::waiting::read_on_thread;
use crate::Text;
use crate::opaque_debug::opaque_debug;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Connects to a TCP server at `host:port`, such as `nc -lk 9999`, and gives each line that it sends as soon as the
/// line is complete. It ends when the server closes the connection.
///
/// The source counts as unbounded. It waits 10 s for each address of the host to accept. A server that vanishes without
/// closing the connection looks like a silent one.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let server = std::net::TcpListener::bind("127.0.0.1:0")?;
/// let address = server.local_addr()?;
/// std::thread::spawn(move || std::io::Write::write_all(&mut server.accept()?.0, b"hello\n"));
///
/// let out = Collected::new();
/// let job = stream_job! { source(socket_lines(address)) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), ["hello"]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn socket_lines(address: impl ToString) -> SocketLines {
    SocketLines { address: address.to_string(), rejects: None }
}

/// The source that [`socket_lines`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct SocketLines {
    address: String,
    rejects: Option<OutputTag<Rejected>>,
}

impl SocketLines {
    /// Sends lines that are not UTF-8 or are longer than 64 MiB to a side output, and does not fail the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// let server = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// let address = server.local_addr()?;
    /// std::thread::spawn(move || std::io::Write::write_all(&mut server.accept()?.0, b"good\nnot \xff good\n"));
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(socket_lines(address).rejects_to(BAD)) |> side_output(BAD) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert!(out.take()[0].reason.contains("not UTF-8"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(self, tag: OutputTag<Rejected>) -> Self {
        Self { rejects: Some(tag), ..self }
    }
}

impl Source for SocketLines {
    type Record = String;
    type Position = ();
    type Reader = SocketReader;

    fn name(&self) -> String {
        "Socket Stream".to_owned()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    // No trial connection: a server such as `nc -l` takes only one.
    fn splits(&self, _: usize) -> Result<Vec<Split<()>>, BoxError> {
        if self.address.rsplit_once(':').is_none_or(|(host, port)| host.is_empty() || port.parse::<u16>().is_err()) {
            return Err(cannot_read(
                &self.address,
                "write the server's address as `host:port`, as in `localhost:9999`",
            ));
        }
        Ok(vec![Split::new(&self.address, ())])
    }

    // A restored job makes a new connection, even if the last had ended.
    fn resume(&self, _: Vec<Split<()>>, parallelism: usize) -> Result<Vec<Split<()>>, BoxError> {
        self.splits(parallelism)
    }

    fn open(&self, _: Split<()>, waker: Waker) -> Result<SocketReader, BoxError> {
        let connection = Arc::new(OnceLock::new());
        let (address, shared) = (self.address.clone(), connection.clone());
        let open = move || {
            let stream = connect(&address)?;
            shared.set(Some(stream.try_clone()?)).map_err(|_| io::Error::other("the job has ended"))?;
            decode(Box::new(stream), None)
        };
        let text = read_on_thread(open, move || waker.wake_by_ref())?;
        Ok(SocketReader { records: live_text(&self.address, text), connection, keeps_rejects: self.rejects.is_some() })
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the host has no address");
    for candidate in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(io::Error::other(format!("{failure}; a server, such as `nc -lk`, must listen there before the job starts")))
}

pub struct SocketReader {
    records: Records<Text>,
    /// Set by the reading thread once it has connected, or to `None` by a reader that is dropped before that.
    connection: Arc<OnceLock<Option<TcpStream>>>,
    keeps_rejects: bool,
}

opaque_debug!(SocketReader);

impl SplitReader for SocketReader {
    type Record = String;
    type Position = ();

    fn poll(&mut self, out: &mut SourceOutput<String>) -> Result<ReadStatus, BoxError> {
        self.records.poll(out, self.keeps_rejects)
    }

    fn position(&self) {}
}

impl Drop for SocketReader {
    /// Ends the reading thread, which would else keep the connection and swallow what is meant for the next run.
    fn drop(&mut self) {
        if let Some(stream) = self.connection.get_or_init(|| None) {
            // It fails only if the connection is gone already.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
