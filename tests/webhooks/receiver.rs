//! An HTTP server on loopback that notes each request, and answers as the test says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::support::Counter;

/// The path of every receiver's URL.
pub const SECRET_PATH: &str = "/hooks/T0KEN%2Fxyzzy?sig=plugh99";

#[derive(Clone, Debug)]
pub struct Seen {
    pub line: String,
    /// With their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub key: String,
    /// How often its key had come before.
    pub repeats: usize,
    pub at: Instant,
}

pub enum Reply {
    /// A status, lines of headers and a body.
    Full(u16, String, String),
    HangUp,
    /// Until the client hangs up.
    Silence,
}

pub fn status(status: u16) -> Reply {
    Reply::Full(status, String::new(), String::new())
}

pub fn with_headers(status: u16, headers: &str) -> Reply {
    Reply::Full(status, format!("{headers}\r\n"), String::new())
}

#[derive(Clone)]
pub struct Receiver {
    pub address: SocketAddr,
    pub count: Counter,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    all: Vec<Seen>,
    counts: BTreeMap<String, usize>,
}

impl Receiver {
    pub fn new(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver =
            Self { address: listener.local_addr().unwrap(), count: Counter::default(), notes: Arc::default() };
        let (own, answer) = (receiver.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (own, answer) = (own.clone(), answer.clone());
                std::thread::spawn(move || own.serve(&connection, &*answer));
            }
        });
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://{}{SECRET_PATH}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.notes.lock().unwrap().all.clone()
    }

    /// The numbers that a receiver which drops repeated keys is left with, sorted.
    pub fn once_per_key(&self) -> Vec<u32> {
        let mut bodies = BTreeMap::new();
        for Seen { key, body, .. } in self.seen() {
            assert_eq!(*bodies.entry(key).or_insert(body.clone()), body, "one key has two records");
        }
        crate::support::sorted(bodies.values().map(|body| body.parse().unwrap()).collect())
    }

    fn serve(&self, mut connection: &TcpStream, answer: &dyn Fn(&Seen) -> Reply) -> Option<()> {
        let mut reader = BufReader::new(connection);
        loop {
            match answer(&self.read(&mut reader)?) {
                Reply::Full(status, headers, body) => {
                    let text = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
                    connection.write_all(text.as_bytes()).ok()?;
                }
                Reply::HangUp => return None,
                Reply::Silence => return reader.read_to_end(&mut Vec::new()).ok().map(drop),
            }
        }
    }

    fn read(&self, reader: &mut impl BufRead) -> Option<Seen> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?;
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
        reader.read_exact(&mut body).ok()?;
        let (key, body) = (headers["idempotency-key"].clone(), String::from_utf8(body).unwrap());
        let Notes { all, counts } = &mut *self.notes.lock().unwrap();
        let repeats = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        all.push(Seen { line, headers, body, key, repeats, at: Instant::now() });
        self.count.add(1);
        all.last().cloned()
    }
}

#[track_caller]
pub fn assert_no_secret(text: &str) {
    for secret in ["T0KEN", "xyzzy", "plugh99", "sesame"] {
        assert!(!text.contains(secret), "{secret:?} is in: {text}");
    }
}
