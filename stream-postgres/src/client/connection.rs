//! Messages, and the requests that are made of them.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use postgres_protocol::message::frontend;
use stream_operators::BoxError;

use super::errors::Refusal;
use super::fields::Fields;
use super::socket::Socket;

const CHUNK: usize = 64 << 10;
/// The answers to so many statements fit a socket's buffer, so the server never waits for us while we wait for it.
const PIPELINE: usize = 256;

pub(crate) struct Connection {
    pub(super) socket: Socket,
    pub(super) outgoing: BytesMut,
    incoming: Vec<u8>,
    unread: Range<usize>,
    body: Range<usize>,
    /// The number of the server's process.
    pub process: u32,
}

/// A row of a result, as text.
pub(crate) struct Row(Vec<Option<String>>);

impl Row {
    /// NULL is empty.
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn is(&self, column: usize) -> bool {
        self.text(column) == "t"
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T, BoxError> {
        self.text(column).parse().map_err(|_| format!("PostgreSQL has answered {:?}", self.text(column)).into())
    }
}

impl Connection {
    pub(super) fn new(socket: Socket) -> Self {
        Self { socket, outgoing: BytesMut::new(), incoming: vec![0; CHUNK], unread: 0..0, body: 0..0, process: 0 }
    }

    /// Runs statements that have no parameters.
    pub fn run(&mut self, statements: &str) -> Result<Vec<Row>, BoxError> {
        frontend::query(statements, &mut self.outgoing)?;
        self.rows()
    }

    /// Runs one statement. Its parameters travel apart from it, so they never become SQL.
    pub fn query(&mut self, statement: &str, parameters: &[&str]) -> Result<Vec<Row>, BoxError> {
        self.start_query(statement, parameters)?;
        self.rows()
    }

    /// [`next_row`](Self::next_row) then gives the result.
    pub fn start_query(&mut self, statement: &str, parameters: &[&str]) -> Result<(), BoxError> {
        frontend::parse("", statement, [], &mut self.outgoing)?;
        let mut row = u16::try_from(parameters.len())?.to_be_bytes().to_vec();
        for parameter in parameters {
            row.put_i32(parameter.len().try_into()?);
            row.put_slice(parameter.as_bytes());
        }
        self.execute(&[], &row)?;
        frontend::sync(&mut self.outgoing);
        Ok(())
    }

    /// Runs a statement once for each row of parameters. `is_binary` says which of them are not text.
    pub fn run_for_each(&mut self, statement: &str, is_binary: &[bool], rows: &[&[u8]]) -> Result<(), BoxError> {
        for rows in rows.chunks(PIPELINE) {
            frontend::parse("", statement, [], &mut self.outgoing)?;
            rows.iter().try_for_each(|row| self.execute(is_binary, row))?;
            frontend::sync(&mut self.outgoing);
            self.rows()?;
        }
        Ok(())
    }

    fn execute(&mut self, is_binary: &[bool], row: &[u8]) -> Result<(), BoxError> {
        let mut head = vec![0, 0];
        head.put_u16(is_binary.len().try_into()?);
        is_binary.iter().for_each(|&is_binary| head.put_u16(is_binary.into()));
        self.queue(b'B', &[&head, row, &[0, 0]])?;
        Ok(frontend::execute("", 0, &mut self.outgoing)?)
    }

    /// Runs a `COPY .. FROM STDIN (FORMAT binary)` of these rows.
    pub fn copy(&mut self, statement: &str, rows: &[u8]) -> Result<(), BoxError> {
        self.start_copy(statement)?;
        self.send_data(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0")?;
        rows.chunks(CHUNK).try_for_each(|chunk| self.send_data(chunk))?;
        self.send_data(&[0xff, 0xff])?;
        frontend::copy_done(&mut self.outgoing);
        self.rows().map(drop)
    }

    /// Sends a statement that begins an exchange of data, and waits until the server is ready for that.
    pub fn start_copy(&mut self, statement: &str) -> Result<(), BoxError> {
        frontend::query(statement, &mut self.outgoing)?;
        while !matches!(self.answer()?, b'G' | b'W') {}
        Ok(())
    }

    pub fn send_data(&mut self, data: &[u8]) -> Result<(), BoxError> {
        self.queue(b'd', &[data])?;
        self.flush()
    }

    /// Unlike a plain `COMMIT`, this fails if the server has rolled the transaction back.
    pub fn commit(&mut self) -> Result<(), BoxError> {
        frontend::query("COMMIT", &mut self.outgoing)?;
        while self.answer()? != b'C' {}
        let is_committed = self.body().name()? == "COMMIT";
        self.rows()?;
        if is_committed { Ok(()) } else { Err("PostgreSQL has rolled the transaction back".into()) }
    }

    /// Makes a request for which the server may rightly take any time.
    pub fn without_timeout<R>(&mut self, request: impl FnOnce(&mut Self) -> R) -> R {
        let timeout = std::mem::replace(&mut self.socket.patience.timeout, Duration::MAX);
        let result = request(self);
        self.socket.patience.timeout = timeout;
        result
    }

    pub fn bear_silence(&self, silence: Duration) -> Result<(), BoxError> {
        self.socket.bear_silence(silence)
    }

    fn rows(&mut self) -> Result<Vec<Row>, BoxError> {
        let mut rows = Vec::new();
        while self.next_row()? {
            rows.push(Row(self.body().texts()?.into_iter().map(|cell| cell.map(str::to_owned)).collect()));
        }
        Ok(rows)
    }

    /// Whether the result has another row, which is then the [`body`](Self::body).
    pub fn next_row(&mut self) -> Result<bool, BoxError> {
        loop {
            match self.answer()? {
                b'D' => return Ok(true),
                b'Z' => return Ok(false),
                _ => {}
            }
        }
    }

    /// Sends what is queued, and gives the tag of the next message. After a refusal the next request can follow.
    pub(super) fn answer(&mut self) -> Result<u8, BoxError> {
        self.flush()?;
        let tag = self.receive()?;
        if tag != b'E' {
            return Ok(tag);
        }
        let refusal = Refusal::parse(self.body().0);
        while !refusal.ends_session && self.receive()? != b'Z' {}
        Err(refusal.into())
    }

    /// The tag of the next message, unless none comes for a moment.
    pub fn poll(&mut self) -> Result<Option<u8>, BoxError> {
        loop {
            match self.take_message()? {
                Some(b'E') => return Err(Refusal::parse(self.body().0).into()),
                Some(tag) => return Ok(Some(tag)),
                None => {}
            }
            match self.socket.read_briefly(&mut self.incoming[self.unread.end..])? {
                0 => return Ok(None),
                length => self.unread.end += length,
            }
        }
    }

    /// Whether more has arrived than has been taken.
    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Of the last message.
    pub fn body(&self) -> Fields<'_> {
        Fields(&self.incoming[self.body.clone()])
    }

    fn receive(&mut self) -> Result<u8, BoxError> {
        loop {
            if let Some(tag) = self.take_message()? {
                return Ok(tag);
            }
            self.unread.end += self.socket.read(&mut self.incoming[self.unread.end..])?;
        }
    }

    /// Takes a message that has arrived whole, or else makes room for the rest of it.
    fn take_message(&mut self) -> Result<Option<u8>, BoxError> {
        let mut size = 0;
        if let &[tag, a, b, c, d, ..] = &self.incoming[self.unread.clone()] {
            size = u32::from_be_bytes([a, b, c, d]) as usize + 1;
            if !(5..=1 << 30).contains(&size) {
                return Err("the server does not speak PostgreSQL's protocol".into());
            }
            if size <= self.unread.len() {
                self.body = self.unread.start + 5..self.unread.start + size;
                self.unread.start += size;
                return Ok(Some(tag));
            }
        }
        if self.unread.start > 0 {
            self.incoming.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        self.incoming.resize(size.max(CHUNK), 0);
        Ok(None)
    }

    fn queue(&mut self, tag: u8, parts: &[&[u8]]) -> Result<(), BoxError> {
        self.outgoing.put_u8(tag);
        self.outgoing.put_i32((4 + parts.iter().map(|part| part.len()).sum::<usize>()).try_into()?);
        parts.iter().for_each(|part| self.outgoing.put_slice(part));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        if !self.outgoing.is_empty() {
            self.socket.write(&self.outgoing)?;
            self.outgoing.clear();
        }
        Ok(())
    }
}

/// The server logs a complaint about a client that leaves without a word.
impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.patience.timeout = Duration::ZERO;
        if self.outgoing.is_empty() {
            frontend::terminate(&mut self.outgoing);
            let _ = self.flush();
        }
    }
}
