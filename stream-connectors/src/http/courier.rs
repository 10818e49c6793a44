//! Keeps several requests in flight, each on a thread of its own. The writer's thread only waits for those, so it can
//! give up at any moment, wherever they are stuck.

use std::collections::BTreeMap;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::Builder;
use std::time::{Duration, Instant};

use stream_operators::sink::JobView;
use stream_operators::{BoxError, Rejected, log};

use super::endpoint::Endpoint;
use super::request::Request;
use super::retries::{Fate, Retries, describe, is_about_sender};
use super::settings::Settings;
use crate::input::excerpt;

/// How long a stop waits for the receiver.
const GRACE: Duration = Duration::from_secs(5);
const LOOK_FOR_STOP_EVERY: Duration = Duration::from_millis(20);

/// A request, with its place in the order in which they came.
type Errand = (u64, Arc<Request>);
type Outcome = (u64, Fate);

pub(super) struct Courier {
    pub(super) job: JobView,
    pub(super) rejects: Vec<Rejected>,
    /// What a stop has left without an answer, in order.
    pub(super) unsent: Vec<Request>,
    retries: Arc<Retries>,
    errands: (async_channel::Sender<Errand>, async_channel::Receiver<Errand>),
    fates: (mpsc::Sender<Outcome>, mpsc::Receiver<Outcome>),
    in_flight: BTreeMap<u64, Arc<Request>>,
    most_in_flight: usize,
    keeps_rejects: bool,
    threads: usize,
    sent: u64,
    gives_up_at: Option<Instant>,
    has_given_up: bool,
    has_warned: bool,
}

impl Courier {
    pub(super) fn new(settings: &Settings) -> Result<Self, BoxError> {
        Ok(Self {
            job: JobView::default(),
            rejects: Vec::new(),
            unsent: Vec::new(),
            retries: Arc::new(Retries::new(Endpoint::new(settings)?, settings.retry_for)),
            errands: async_channel::unbounded(),
            fates: mpsc::channel(),
            in_flight: BTreeMap::new(),
            most_in_flight: settings.in_flight,
            keeps_rejects: settings.rejects.is_some(),
            threads: 0,
            sent: 0,
            gives_up_at: None,
            has_given_up: false,
            has_warned: false,
        })
    }

    /// Waits until there is room for one more request, and begins it.
    pub(super) fn send(&mut self, request: Request) -> Result<(), BoxError> {
        self.wait_until_at_most(self.most_in_flight - 1)?;
        if self.has_given_up {
            self.unsent.push(request);
            return Ok(());
        }
        if self.threads == self.in_flight.len() {
            self.add_thread()?;
        }
        let request = Arc::new(request);
        self.sent += 1;
        self.in_flight.insert(self.sent, request.clone());
        self.errands.0.try_send((self.sent, request)).map_err(|_| "its threads have ended".into())
    }

    pub(super) fn wait_for_all(&mut self) -> Result<(), BoxError> {
        self.wait_until_at_most(0)
    }

    pub(super) fn reject(&mut self, rejected: Rejected, cause: &str) -> Result<(), BoxError> {
        if !self.keeps_rejects {
            let record = excerpt(rejected.text.as_bytes(), 0);
            let advice = "`.rejects_to(TAG)` sets such records aside, with the reason in full";
            return Err(format!("{cause}; the record is {record}; {advice}").into());
        }
        self.rejects.push(rejected);
        Ok(())
    }

    fn add_thread(&mut self) -> Result<(), BoxError> {
        let (retries, errands, fates) = (self.retries.clone(), self.errands.1.clone(), self.fates.0.clone());
        let work = move || {
            while let Ok((number, request)) = errands.recv_blocking() {
                let fate = catch_unwind(AssertUnwindSafe(|| retries.deliver(&request)));
                let fate = fate.unwrap_or_else(|_| Fate::Failed("the HTTP client panicked".to_owned()));
                // The writer may have gone.
                let _ = fates.send((number, fate));
            }
        };
        let started = Builder::new().name("http".to_owned()).spawn(log::with_own_subscriber(work));
        started.map_err(|error| format!("cannot start a thread: {error}; give `.in_flight` a lower number"))?;
        self.threads += 1;
        Ok(())
    }

    fn wait_until_at_most(&mut self, count: usize) -> Result<(), BoxError> {
        while self.in_flight.len() > count {
            if let Ok((number, fate)) = self.fates.1.recv_timeout(LOOK_FOR_STOP_EVERY) {
                self.take_fate(number, fate)?;
            }
            if self.job.is_over() {
                return Err("the job has ended".into());
            }
            if self.job.is_stopping() && *self.gives_up_at.get_or_insert(Instant::now() + GRACE) <= Instant::now() {
                self.give_up()?;
            }
        }
        Ok(())
    }

    fn take_fate(&mut self, number: u64, fate: Fate) -> Result<(), BoxError> {
        let Some(request) = self.in_flight.remove(&number) else { return Ok(()) };
        // With no checkpoint to keep the rest, a stop waits for as long as answers keep coming.
        self.gives_up_at.take_if(|_| !self.job.has_checkpoints());
        match fate {
            Fate::Taken => Ok(()),
            Fate::Failed(problem) => Err(problem.into()),
            Fate::Abandoned => Err("a request was dropped before it had an answer".into()),
            // An error goes to logs, so it does without the answer's text, which might have a secret in some other form.
            Fate::Refused(answer) => {
                let cause = describe(answer.status);
                if is_about_sender(answer.status)
                    && self.keeps_rejects
                    && !std::mem::replace(&mut self.has_warned, true)
                {
                    log::warn(&format!("`http_sink` sets records aside, as {cause}; check its URL and its headers"));
                }
                let reason = if answer.text.is_empty() { cause.clone() } else { format!("{cause}: {}", answer.text) };
                self.reject(Rejected::new(format!("request {}", request.key), &request.body, reason), &cause)
            }
        }
    }

    fn give_up(&mut self) -> Result<(), BoxError> {
        self.retries.abandon();
        self.has_given_up = true;
        self.unsent.extend(take(&mut self.in_flight).into_values().map(Arc::unwrap_or_clone));
        let waited = format!("has waited {} s for its receiver since the job was told to stop", GRACE.as_secs());
        if !self.job.has_checkpoints() {
            return Err(
                format!("it {waited}, and some records are not sent; `--checkpoint-dir` would keep them").into()
            );
        }
        log::warn(&format!("`http_sink` {waited}; what is not sent stays in the checkpoint, for the next run"));
        Ok(())
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.retries.abandon();
    }
}
