//! Follows the log through a replication connection, and tells the server what it may forget.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::BufMut;
use stream_operators::{BoxError, Record};

use super::origin::check_slot;
use super::outlet::Outlet;
use super::pgoutput::Decoder;
use super::position::{Lsn, parse_lsn, show_lsn};
use crate::client::{Connection, Lost, quoted};

/// How often the server hears from us, and the job of progress that has brought no record.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A table that is dropped just falls silent.
const TABLE_CHECK: Duration = Duration::from_secs(2);
/// Until the stream has come this far, a pause does not mean that the table is quiet.
const END_OF_LOG: &str =
    "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END";

pub(super) struct Stream<'a, T> {
    outlet: &'a mut Outlet<T>,
    catalog: Connection,
    feedback: Feedback,
    decoder: Decoder,
}

struct Feedback {
    connection: Connection,
    /// Tells the server nothing that it would act on, but that we are alive.
    received: Lsn,
    last: Instant,
}

impl Feedback {
    /// `flushed` is what will never be asked for again, or 0.
    fn send(&mut self, flushed: Lsn, wants_answer: bool) -> Result<(), BoxError> {
        let mut message = vec![b'r'];
        [self.received, flushed, 0, 0].into_iter().for_each(|number| message.put_u64(number));
        message.put_u8(wants_answer.into());
        self.connection.send_data(&message)
    }

    fn beat(&mut self, flushed: Lsn, wants_answer: bool) -> Result<(), BoxError> {
        if self.last.elapsed() < HEARTBEAT {
            return Ok(());
        }
        self.last = Instant::now();
        self.send(flushed, wants_answer)
    }
}

impl<'a, T: Record> Stream<'a, T> {
    pub fn start(
        outlet: &'a mut Outlet<T>,
        mut catalog: Connection,
        mut connection: Connection,
    ) -> Result<Self, BoxError> {
        let position = &outlet.position;
        connection.start_copy(&format!(
            "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}')",
            quoted(&position.slot),
            show_lsn(position.lsn),
            outlet.origin.publication(position.table_oid)
        ))?;
        // The server would silently start later than it is asked to. Now nobody else can move the slot.
        check_slot(position, &mut catalog)?;
        let feedback = Feedback { connection, received: position.lsn, last: Instant::now() };
        Ok(Self { outlet, catalog, feedback, decoder: Decoder::default() })
    }

    /// Only a failure, or the end of the job, ends it.
    pub fn follow(mut self) -> BoxError {
        let Err(error) = self.run();
        // The last checkpoint's.
        let _ = self.feedback.send(self.outlet.queue.committed.load(Relaxed), false);
        error
    }

    fn run(&mut self) -> Result<Infallible, BoxError> {
        let end = self.catalog.run(END_OF_LOG)?.pop().ok_or("PostgreSQL has not told where its log ends")?;
        let (backlog, queue) = (parse_lsn(end.text(0))?, self.outlet.queue.clone());
        let [mut heard, mut sent, mut checked] = [Instant::now(); 3];
        loop {
            match self.feedback.connection.poll()? {
                Some(b'c' | b'C') => return Err(Lost("PostgreSQL has ended the replication".to_owned()).into()),
                Some(tag) => {
                    if tag == b'd' {
                        self.take_message()?;
                    }
                    heard = Instant::now();
                }
                None => self.feedback.connection.bear_silence(heard.elapsed())?,
            }
            let is_due = sent.elapsed() >= HEARTBEAT;
            if self.feedback.connection.has_unread() && !self.outlet.is_full() && !is_due {
                continue;
            }
            self.outlet.check_wanted()?;
            if !self.outlet.is_empty() || is_due {
                let began = Instant::now();
                self.outlet.send(|| {
                    // A server that shuts down waits for us to read on, while the job's sink may be waiting for the
                    // server. It ends ordinary connections first, and we then let go.
                    self.catalog.run("")?;
                    self.feedback.beat(queue.committed.load(Relaxed), false)
                })?;
                // Waiting for the job is no silence of the server's.
                (heard, sent) = (heard + began.elapsed(), Instant::now());
            }
            self.feedback.beat(queue.committed.load(Relaxed), true)?;
            let is_caught_up = !self.decoder.is_in_transaction() && self.outlet.sent.lsn >= backlog;
            queue.set_caught_up(is_caught_up);
            if is_caught_up && checked.elapsed() >= TABLE_CHECK {
                self.outlet.origin.describe_again(&self.outlet.position, &mut self.catalog)?;
                checked = Instant::now();
            }
        }
    }

    fn take_message(&mut self) -> Result<(), BoxError> {
        let mut body = self.feedback.connection.body();
        match body.u8()? {
            b'w' => {
                body.bytes(24)?;
                self.decoder.take(body, self.outlet, &mut self.catalog)
            }
            b'k' => {
                let (end, _clock, wants_answer) = (body.u64()?, body.u64()?, body.u8()? != 0);
                self.feedback.received = self.feedback.received.max(end);
                // So the slot moves on, and the log is freed, while only other tables change.
                if !self.decoder.is_in_transaction() {
                    self.outlet.position.advance(end);
                }
                // A server that shuts down waits until all is flushed, unless it is told only what has arrived.
                if wants_answer { self.feedback.send(0, false) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }
}
