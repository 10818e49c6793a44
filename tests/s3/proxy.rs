//! Stands between a job and the server, and does to each request what a test says.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A request or an answer.
#[derive(Clone)]
pub struct Message {
    pub first_line: String,
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

pub enum Action {
    Pass,
    /// The server never hears of the request.
    Answer(u16, String),
    HangUp,
    /// Says nothing until the client gives up.
    Ignore,
    Delay(Duration),
    /// The server acts, and the client gets this share of its answer, in 256ths.
    CutAnswer(u8),
    /// The server acts, and the client hears that it has failed.
    DenySuccess,
    /// A put-if-absent seems to succeed, whatever is there.
    IgnoreCondition,
    /// A listing comes backwards, with two names to a page.
    Page,
}

#[derive(Default)]
pub struct Seen {
    pub requests: AtomicUsize,
    pub puts: AtomicUsize,
    /// The objects that the server has taken and not deleted, as they stand in URLs.
    pub objects: Mutex<BTreeSet<String>>,
    /// What is left of each listing that is being paged.
    listings: Mutex<Vec<Vec<String>>>,
}

pub struct Proxy {
    pub url: String,
    pub seen: Arc<Seen>,
}

impl Proxy {
    pub fn start(server: String, decide: impl Fn(&Message) -> Action + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let shared = Arc::new((server, decide, proxy.seen.clone()));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                // Clients are killed, so a broken connection is no fault.
                std::thread::spawn(move || serve(client, &shared.0, &shared.1, &shared.2).ok());
            }
        });
        proxy
    }
}

/// Serves one request, and closes the connection.
fn serve(mut client: TcpStream, server: &str, decide: &dyn Fn(&Message) -> Action, seen: &Seen) -> io::Result<()> {
    let mut reader = BufReader::new(&client);
    let mut request = Message::read_head(&mut reader)?;
    request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut request.body)?;
    seen.requests.fetch_add(1, Relaxed);
    let answer = match decide(&request) {
        Action::Answer(status, body) => Message::answer(status, body),
        Action::HangUp => return Ok(()),
        Action::Ignore => return reader.read_to_end(&mut Vec::new()).map(drop),
        Action::Page if request.first_line.contains("list-type=2") => page(&request, server, seen)?,
        Action::Pass | Action::Page => forward(&request, server, seen)?,
        Action::Delay(time) => {
            std::thread::sleep(time);
            forward(&request, server, seen)?
        }
        Action::CutAnswer(share) => {
            let bytes = forward(&request, server, seen)?.to_bytes();
            return client.write_all(&bytes[..bytes.len() * usize::from(share) / 256]);
        }
        Action::DenySuccess => {
            forward(&request, server, seen)?;
            Message::answer(500, "<Error><Code>InternalError</Code></Error>".to_owned())
        }
        Action::IgnoreCondition => match forward(&request, server, seen)? {
            refusal if refusal.word(1) == "412" => {
                let mut answer = Message::answer(200, String::new());
                answer.headers.push("etag: \"0\"".to_owned());
                answer
            }
            answer => answer,
        },
    };
    client.write_all(&answer.to_bytes())
}

fn forward(request: &Message, server: &str, seen: &Seen) -> io::Result<Message> {
    // So that the answer is not in chunks, and ends with the connection.
    let request = Message { first_line: request.first_line.replace("HTTP/1.1", "HTTP/1.0"), ..request.clone() };
    let mut connection = TcpStream::connect(server)?;
    connection.write_all(&request.to_bytes())?;
    let mut reader = BufReader::new(connection);
    let mut answer = Message::read_head(&mut reader)?;
    reader.read_to_end(&mut answer.body)?;
    if answer.header("content-length").is_none() {
        answer.headers.push(format!("content-length: {}", answer.body.len()));
    }
    let (is_done, object) = (answer.word(1).starts_with('2'), request.word(1));
    if is_done && request.word(0) == "PUT" {
        seen.objects.lock().unwrap().insert(object.to_owned());
        seen.puts.fetch_add(1, Relaxed);
    } else if is_done && request.word(0) == "DELETE" {
        seen.objects.lock().unwrap().remove(object);
    }
    Ok(answer)
}

fn page(request: &Message, server: &str, seen: &Seen) -> io::Result<Message> {
    let token = request.word(1).split(['?', '&']).find_map(|pair| pair.strip_prefix("continuation-token="));
    let mut left = match token {
        Some(token) => seen.listings.lock().unwrap()[token.parse::<usize>().unwrap()].clone(),
        None => {
            let whole = String::from_utf8(forward(request, server, seen)?.body).unwrap();
            let elements = |tag: &str| {
                let (start, end) = (format!("<{tag}>"), format!("</{tag}>"));
                let insides = whole.split(&start).skip(1).map(|rest| rest.split_once(&end).unwrap().0);
                insides.map(|inside| format!("{start}{inside}{end}")).collect::<Vec<_>>()
            };
            [elements("Contents"), elements("CommonPrefixes")].concat()
        }
    };
    let mut inside: String = std::iter::from_fn(|| left.pop()).take(2).collect();
    if !left.is_empty() {
        let mut listings = seen.listings.lock().unwrap();
        inside += &format!("<NextContinuationToken>{}</NextContinuationToken>", listings.len());
        listings.push(left);
    }
    Ok(Message::answer(200, format!("<ListBucketResult>{inside}</ListBucketResult>")))
}

impl Message {
    fn answer(status: u16, body: String) -> Self {
        let headers = vec![format!("content-length: {}", body.len())];
        Self { first_line: format!("HTTP/1.0 {status} Made up"), headers, body: body.into_bytes() }
    }

    fn read_head(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { first_line, headers: lines.collect(), body: Vec::new() })
    }

    /// A word of the first line.
    pub fn word(&self, index: usize) -> &str {
        self.first_line.split(' ').nth(index).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|header| header.split_once(':'));
        pairs.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    fn to_bytes(&self) -> Vec<u8> {
        [format!("{}\r\n{}\r\n\r\n", self.first_line, self.headers.join("\r\n")).as_bytes(), &self.body].concat()
    }
}
