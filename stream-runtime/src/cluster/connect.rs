//! Finds the other processes, in whatever order they start. Each calls those before it in the list of hosts.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::door::Door;
use super::fingerprint::Fingerprint;
use super::handshake::{Channel, Identity, Line, Meeting, Refusal};
use super::hosts::Cluster;
use super::peers::Peers;
use super::watch::Listener;
use crate::layout::Layout;
use crate::metrics::Cause;
use crate::report::Reporter;
use crate::threads::spawn_thread;
use crate::{JobError, Phase};

const POLL: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// A process that is just ending hangs up too, but not so often.
const HANG_UPS_BEFORE_WARNING: usize = 5;

enum News {
    Met(Box<Meeting>),
    /// With the process that was called, if this end called.
    Refused(Option<usize>, Refusal),
}

/// What is known of one process so far.
#[derive(Default)]
struct Contact {
    /// By channel.
    meetings: [Option<Meeting>; 2],
    /// Why the last call to it failed.
    reason: Option<String>,
    hang_ups: usize,
}

/// Why this process cannot listen yet, and when to try again.
struct NotYet {
    problem: String,
    next_try: Instant,
}

struct Gathering<'a> {
    cluster: &'a Cluster,
    reporter: &'a Reporter,
    identity: Identity,
    news: Sender<News>,
    began: Instant,
    door: Result<Door, NotYet>,
    contacts: Vec<Contact>,
    last_caller: Option<String>,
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
        let identity = Identity::new(self.process, Fingerprint::of(layout, &self.hosts), &self.secret);
        let ((news, inbox), began) = (channel(), Instant::now());
        let door = self.open_door(began)?;
        for process in 0..self.process {
            let (host, identity, news) = (self.hosts[process].clone(), identity.clone(), news.clone());
            spawn_thread(Builder::new(), move || call(&host, process, &identity, &news))?;
        }
        let contacts = self.hosts.iter().map(|_| Contact::default()).collect();
        let mut all = Gathering { cluster: self, reporter, identity, news, began, door, contacts, last_caller: None };
        loop {
            let missing = all.missing();
            if missing.is_empty() {
                reporter.enter(Phase::Starting);
                let pair = |Contact { meetings: [control, data], .. }| Some((control?.connection, data?.connection));
                return Peers::new(self.process, all.contacts.into_iter().map(pair), hear).map(Some);
            }
            reporter.enter(Phase::Connecting(missing.iter().map(|&it| self.name_of(it)).collect()));
            if stop.load(Relaxed) {
                return Ok(None);
            }
            if began.elapsed() > self.connect_timeout.into() {
                return Err(all.timed_out(&missing));
            }
            all.answer_callers()?;
            inbox.recv_timeout(POLL).into_iter().chain(inbox.try_iter()).try_for_each(|news| all.take(news))?;
        }
    }

    /// A pod's name has no address for a while after its start, or still has that of the last pod, so those errors do
    /// not end the job.
    fn open_door(&self, began: Instant) -> Result<Result<Door, NotYet>, JobError> {
        let cannot_listen = |error| format!("cannot listen on {}: {error}", self.own_host());
        let error = match self.own_addresses().map(|addresses| Door::open(&addresses)) {
            Ok(Ok(door)) => return Ok(Ok(door)),
            Ok(Err(error)) if error.kind() != ErrorKind::AddrNotAvailable => {
                return Err(JobError::cluster(cannot_listen(error)));
            }
            Ok(Err(error)) | Err(error) => error,
        };
        let problem = format!("{} (`--cluster-listen` sets another address)", cannot_listen(error));
        Ok(Err(NotYet { problem, next_try: Instant::now() + pause_after(began) }))
    }
}

impl Gathering<'_> {
    fn missing(&mut self) -> Vec<usize> {
        let own = self.cluster.process;
        // One that has died since it called will call again when it is restarted.
        for meeting in self.contacts.iter_mut().skip(own).flat_map(|contact| &mut contact.meetings) {
            meeting.take_if(|it| it.connection.is_closed());
        }
        let is_missing =
            |&process: &usize| process != own && self.contacts[process].meetings.iter().any(Option::is_none);
        (0..self.contacts.len()).filter(is_missing).collect()
    }

    fn answer_callers(&mut self) -> Result<(), JobError> {
        if let Err(NotYet { next_try, .. }) = &self.door
            && *next_try <= Instant::now()
        {
            self.door = self.cluster.open_door(self.began)?;
            if let Err(NotYet { problem, .. }) = &self.door {
                self.reporter
                    .warn_once_of(Cause::NotRunning, "listen".to_owned(), || format!("{problem}; trying again"));
            }
        }
        let Ok(door) = &mut self.door else { return Ok(()) };
        for (stream, opening) in door.callers() {
            match self.identity.hear(&opening) {
                Ok(noise) if door.admit(opening) => {
                    let (identity, news) = (self.identity.clone(), self.news.clone());
                    // If there is no thread to be had, the caller tries again.
                    let _ = Builder::new().spawn(move || {
                        let _ = news.send(match identity.answer(stream, noise) {
                            Ok(meeting) => News::Met(meeting.into()),
                            Err(refusal) => News::Refused(None, refusal),
                        });
                    });
                }
                Ok(_) => {}
                Err(refusal) => _ = self.news.send(News::Refused(None, refusal)),
            }
        }
        Ok(())
    }

    fn take(&mut self, news: News) -> Result<(), JobError> {
        match news {
            News::Met(meeting) if meeting.process < self.contacts.len() && meeting.process != self.cluster.process => {
                let (meetings, line) = (&mut self.contacts[meeting.process].meetings, meeting.line);
                // A host that lost its power has closed nothing.
                meetings.iter_mut().for_each(|old| drop(old.take_if(|it| it.line.call != line.call)));
                meetings[line.channel as usize] = Some(*meeting);
            }
            News::Refused(Some(process), refusal) => {
                let text = format!("cannot join {}: {refusal}", self.cluster.name_of(process));
                let contact = &mut self.contacts[process];
                contact.hang_ups = if matches!(refusal, Refusal::HungUp) { contact.hang_ups + 1 } else { 0 };
                if matches!(refusal, Refusal::Binary | Refusal::Job) {
                    return Err(JobError::setup(text));
                } else if contact.hang_ups == HANG_UPS_BEFORE_WARNING {
                    self.reporter.warn_once_of(Cause::NotRunning, text.clone(), || text);
                }
                contact.reason = Some(refusal.to_string());
            }
            // A caller may be anyone, so it cannot be allowed to end the job.
            News::Refused(None, refusal @ (Refusal::Secret | Refusal::Binary | Refusal::Job)) => {
                let text = format!("turned a caller away: {refusal}");
                self.reporter.warn_once(text.clone(), || text.clone());
                self.last_caller = Some(text);
            }
            News::Met(_) | News::Refused(None, _) => {}
        }
        Ok(())
    }

    fn timed_out(self, missing: &[usize]) -> JobError {
        let describe = |&process: &usize| {
            let reason = self.contacts[process].reason.as_deref().unwrap_or("it has not called");
            format!("{}: {reason}", self.cluster.name_of(process))
        };
        let no_door = self.door.err().map(|it| it.problem);
        let details: Vec<_> = no_door.into_iter().chain(missing.iter().map(describe)).chain(self.last_caller).collect();
        JobError::cluster(format!(
            "the cluster is not complete after {}: {}; start every process, or raise `--connect-timeout`",
            self.cluster.connect_timeout,
            details.join("; ")
        ))
    }
}

/// Processes that start together meet at once, and one that waits long does not flood the name server.
fn pause_after(began: Instant) -> Duration {
    (began.elapsed() / 8).clamp(POLL, LONGEST_PAUSE)
}

/// Calls until both channels are open or nobody waits for them any more.
fn call(host: &str, process: usize, identity: &Identity, news: &Sender<News>) {
    let began = Instant::now();
    loop {
        let call = RandomState::new().hash_one(());
        let open = |channel| -> Result<Meeting, Refusal> {
            let meeting = identity.call(dial(host)?, Line { channel, call })?;
            if meeting.process == process { Ok(meeting) } else { Err(Refusal::Job) }
        };
        let refusal = match open(Channel::Control).and_then(|control| Ok([control, open(Channel::Data)?])) {
            Ok(both) => return both.into_iter().for_each(|meeting| _ = news.send(News::Met(meeting.into()))),
            Err(refusal) => refusal,
        };
        if news.send(News::Refused(Some(process), refusal)).is_err() {
            return;
        }
        std::thread::sleep(pause_after(began));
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
