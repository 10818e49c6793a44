//! As much of HTTP as a read-only page needs. One thread serves all clients and waits for none.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};
use stream_operators::log;

const STOP: Token = Token(0);
const LISTENER: Token = Token(1);
/// With more, the oldest connection makes room, so that silent ones lock nobody out.
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST: usize = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(20);

/// A `GET` or a `HEAD`.
pub(super) struct Request<'a> {
    /// Without its query.
    pub(super) path: &'a str,
    /// Empty if the client gave none.
    pub(super) host: &'a str,
}

pub(super) struct Response {
    status: &'static str,
    content_type: &'static str,
    policy: String,
    body: String,
}

impl Response {
    pub(super) fn ok(content_type: &'static str, body: String) -> Self {
        let policy = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'".to_owned();
        Self { status: "200 OK", content_type, policy, body }
    }

    pub(super) fn plain(status: &'static str, line: &str) -> Self {
        Self { status, ..Self::ok("text/plain; charset=utf-8", format!("{line}\n")) }
    }

    /// Adds to the content security policy, which allows nothing otherwise.
    pub(super) fn allowing(self, directives: &str) -> Self {
        Self { policy: format!("{}; {directives}", self.policy), ..self }
    }

    fn into_bytes(self, with_body: bool) -> Vec<u8> {
        let Self { status, content_type, policy, body } = self;
        let (length, body) = (body.len(), if with_body { &*body } else { "" });
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\
             Content-Security-Policy: {policy}\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n{body}"
        )
        .into_bytes()
    }
}

type Answer = dyn Fn(&Request<'_>) -> Response + Send;

/// Dropping it closes the port and every connection.
pub(super) struct Server {
    stop: Waker,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(super) fn start(
        listener: std::net::TcpListener,
        answer: impl Fn(&Request<'_>) -> Response + Send + 'static,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let stop = Waker::new(poll.registry(), STOP)?;
        let run = log::with_own_subscriber(move || {
            if let Err(error) = serve(poll, &listener, &answer) {
                log::warn(&format!("the dashboard has stopped, and the job goes on without it: {error}"));
            }
        });
        Ok(Self { stop, thread: Some(Builder::new().name("dashboard".to_owned()).spawn(run)?) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let (Ok(()), Some(thread)) = (self.stop.wake(), self.thread.take()) {
            // The job's own outcome matters more than a dashboard that failed.
            let _ = thread.join();
        }
    }
}

fn serve(mut poll: Poll, listener: &TcpListener, answer: &Answer) -> io::Result<()> {
    // Tokens count up, so the first connection is the oldest.
    let (mut connections, mut last_token) = (BTreeMap::<Token, Connection>::new(), LISTENER);
    let mut events = Events::with_capacity(2 * MAX_CONNECTIONS);
    let mut more_are_waiting = false;
    loop {
        let timeout = connections.values().next().map(|oldest| PATIENCE.saturating_sub(oldest.opened.elapsed()));
        match poll.poll(&mut events, if more_are_waiting { Some(Duration::ZERO) } else { timeout }) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other?,
        }
        for token in events.iter().map(mio::event::Event::token) {
            if token == STOP {
                return Ok(());
            }
            let outcome = connections.get_mut(&token).map(|connection| connection.advance(answer));
            if outcome.is_some_and(|outcome| !outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)) {
                connections.remove(&token);
            }
        }
        connections.retain(|_, connection| connection.opened.elapsed() < PATIENCE);
        // Accept a few at a time, so that each is read before newer ones push it out, and `STOP` is seen in a flood.
        let mut accepted = 0;
        for (mut stream, _) in std::iter::from_fn(|| listener.accept().ok()).take(MAX_CONNECTIONS / 4) {
            (last_token.0, accepted) = (last_token.0 + 1, accepted + 1);
            if poll.registry().register(&mut stream, last_token, Interest::READABLE | Interest::WRITABLE).is_ok() {
                connections.insert(
                    last_token,
                    Connection { stream, opened: Instant::now(), phase: Phase::Reading(Vec::new()) },
                );
            }
            if connections.len() > MAX_CONNECTIONS {
                connections.pop_first();
            }
        }
        more_are_waiting = accepted == MAX_CONNECTIONS / 4;
    }
}

struct Connection {
    stream: TcpStream,
    opened: Instant,
    phase: Phase,
}

enum Phase {
    Reading(Vec<u8>),
    /// The response, and how much of it has gone.
    Writing(Vec<u8>, usize),
    /// To close with input unread would reset the connection, and the client might lose the response.
    Closing,
}

impl Connection {
    /// Does what it can without waiting. Unless that ends in `WouldBlock`, the connection is done with.
    fn advance(&mut self, answer: &Answer) -> io::Result<()> {
        let mut chunk = [0; 4096];
        loop {
            match &mut self.phase {
                Phase::Reading(request) => {
                    let length = self.stream.read(&mut chunk)?;
                    if length == 0 {
                        return Ok(());
                    }
                    request.extend(&chunk[..length]);
                    if let Some(response) = respond(request, answer) {
                        self.phase = Phase::Writing(response, 0);
                    }
                }
                Phase::Writing(response, sent) if *sent < response.len() => {
                    *sent += self.stream.write(&response[*sent..])?
                }
                Phase::Writing(..) => {
                    self.stream.shutdown(Shutdown::Write)?;
                    self.phase = Phase::Closing;
                }
                Phase::Closing => {
                    return io::copy(&mut (&self.stream).take(MAX_REQUEST as u64), &mut io::sink()).map(drop);
                }
            }
        }
    }
}

/// `None` while the request is incomplete.
fn respond(bytes: &[u8], answer: &Answer) -> Option<Vec<u8>> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let response = match request.parse(bytes) {
        _ if bytes.len() > MAX_REQUEST => {
            Response::plain("431 Request Header Fields Too Large", "the request is too long")
        }
        Err(error) => Response::plain("400 Bad Request", &format!("this is not an HTTP request: {error}")),
        Ok(httparse::Status::Partial) => return None,
        Ok(_) if !matches!(request.method, Some("GET" | "HEAD")) => {
            Response::plain("405 Method Not Allowed", "the dashboard is read-only")
        }
        Ok(_) => {
            let host = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
            answer(&Request {
                path: request.path.and_then(|target| target.split('?').next()).unwrap_or_default(),
                host: host.and_then(|header| str::from_utf8(header.value).ok()).unwrap_or_default(),
            })
        }
    };
    Some(response.into_bytes(request.method != Some("HEAD")))
}
