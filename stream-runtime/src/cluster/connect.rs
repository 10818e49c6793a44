//! Finds the other processes, in whatever order they start. Each calls those before it in the list of hosts.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::handshake::{Channel, Fingerprint, Identity, Refusal};
use super::hosts::Cluster;
use super::peers::{Listener, Peers};
use crate::layout::Layout;
use crate::report::Reporter;
use crate::threads::spawn_thread;
use crate::{JobError, Phase};

const RETRY: Duration = Duration::from_millis(20);
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// Callers beyond this many that have not yet said who they are get turned away, and a real one calls again.
const MAX_CALLERS: usize = 256;

enum News {
    Connected(usize, Channel, TcpStream),
    /// With the process that was called, if this end called.
    Refused(Option<usize>, Refusal),
}

impl Cluster {
    /// Returns `None` if the job is told to stop first.
    pub(crate) fn connect(
        &self,
        layout: &Layout,
        reporter: &Reporter,
        stop: &AtomicBool,
        hear: Listener,
    ) -> Result<Option<Peers>, JobError> {
        let fingerprint = Fingerprint::of(layout, &self.hosts);
        let identity = Identity { process: self.process, fingerprint, secret: self.secret.clone() };
        let own = &self.hosts[self.process];
        let listener = TcpListener::bind(own).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        let listener = listener.map_err(|error| JobError::cluster(format!("cannot listen on {own}: {error}")))?;
        let (news, inbox) = channel();
        for process in 0..self.process {
            let (host, identity, news) = (self.hosts[process].clone(), identity.clone(), news.clone());
            spawn_thread(Builder::new(), move || call(&host, process, &identity, &news))?;
        }
        let mut sockets: Vec<[Option<TcpStream>; 2]> = self.hosts.iter().map(|_| [None, None]).collect();
        let (mut reasons, mut last_caller) = (vec![None; self.hosts.len()], None);
        let (began, callers) = (Instant::now(), Arc::new(AtomicUsize::new(0)));
        loop {
            // One that has died since it called will call again when it is restarted.
            sockets.iter_mut().skip(self.process).flatten().for_each(|socket| drop(socket.take_if(|it| is_closed(it))));
            let is_missing = |&process: &usize| process != self.process && sockets[process].iter().any(Option::is_none);
            let missing: Vec<_> = (0..sockets.len()).filter(is_missing).collect();
            if missing.is_empty() {
                reporter.enter(Phase::Starting);
                return Peers::new(self.process, sockets, hear).map(Some);
            }
            reporter.enter(Phase::Connecting(missing.iter().map(|&it| self.name_of(it)).collect()));
            if stop.load(Relaxed) {
                return Ok(None);
            }
            if began.elapsed() > self.connect_timeout.into() {
                return Err(self.timed_out(&missing, &reasons, last_caller));
            }
            while let Ok((stream, _)) = listener.accept() {
                answer(stream, &identity, &news, &callers);
            }
            match inbox.recv_timeout(RETRY) {
                Ok(News::Connected(process, channel, stream)) if process < sockets.len() && process != self.process => {
                    sockets[process][channel as usize] = Some(stream);
                }
                Ok(News::Refused(Some(process), refusal @ (Refusal::Secret | Refusal::Binary | Refusal::Job))) => {
                    return Err(JobError::setup(format!("cannot join {}: {refusal}", self.name_of(process))));
                }
                Ok(News::Refused(Some(process), refusal)) => reasons[process] = Some(refusal.to_string()),
                // A caller may be anyone, so it cannot be allowed to end the job.
                Ok(News::Refused(None, refusal @ (Refusal::Secret | Refusal::Binary | Refusal::Job))) => {
                    let text = format!("turned a caller away: {refusal}");
                    reporter.warn_once(text.clone(), || text.clone());
                    last_caller = Some(text);
                }
                Ok(_) | Err(_) => {}
            }
        }
    }

    fn timed_out(&self, missing: &[usize], reasons: &[Option<String>], last_caller: Option<String>) -> JobError {
        let describe = |&process: &usize| {
            format!("{}: {}", self.name_of(process), reasons[process].as_deref().unwrap_or("it has not called"))
        };
        let details: Vec<_> = missing.iter().map(describe).chain(last_caller).collect();
        JobError::cluster(format!(
            "the cluster is not complete after {}: {}; start every process, or raise `--connect-timeout`",
            self.connect_timeout,
            details.join("; ")
        ))
    }
}

fn is_closed(stream: &TcpStream) -> bool {
    let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
    stream.set_nonblocking(false).is_err()
        || peeked.map_or_else(|it| it.kind() != ErrorKind::WouldBlock, |bytes| bytes == 0)
}

/// Each caller gets a thread, so that one which says nothing holds up nobody.
fn answer(mut stream: TcpStream, identity: &Identity, news: &Sender<News>, callers: &Arc<AtomicUsize>) {
    if callers.load(Relaxed) >= MAX_CALLERS {
        return;
    }
    let (identity, news, count) = (identity.clone(), news.clone(), callers.clone());
    callers.fetch_add(1, Relaxed);
    let _ = Builder::new().spawn(move || {
        let _ = news.send(match identity.shake(&mut stream, None) {
            Ok((process, channel)) => News::Connected(process, channel, stream),
            Err(refusal) => News::Refused(None, refusal),
        });
        count.fetch_sub(1, Relaxed);
    });
}

/// Calls until both channels are open or nobody waits for them any more.
fn call(host: &str, process: usize, identity: &Identity, news: &Sender<News>) {
    let open = |channel| -> Result<TcpStream, Refusal> {
        let mut stream = dial(host)?;
        if identity.shake(&mut stream, Some(channel))?.0 == process { Ok(stream) } else { Err(Refusal::Job) }
    };
    loop {
        let refusal = match open(Channel::Control).and_then(|control| Ok((control, open(Channel::Data)?))) {
            Ok((control, data)) => {
                let _ = news.send(News::Connected(process, Channel::Control, control));
                let _ = news.send(News::Connected(process, Channel::Data, data));
                return;
            }
            Err(refusal) => refusal,
        };
        if news.send(News::Refused(Some(process), refusal)).is_err() {
            return;
        }
        std::thread::sleep(RETRY);
    }
}

fn dial(host: &str) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its name has no address"));
    for address in host.to_socket_addrs()? {
        // Calling a free port on one's own host again and again ends up, now and then, connected to oneself.
        result = TcpStream::connect_timeout(&address, DIAL_TIMEOUT)
            .and_then(|it| if it.local_addr()? == address { Err(ErrorKind::ConnectionRefused.into()) } else { Ok(it) });
        if result.is_ok() {
            break;
        }
    }
    result
}
