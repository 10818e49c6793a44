//! Tries one request until it is taken, is refused for good, or has failed for too long.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use stream_operators::{Millis, lock, log};
use ureq::http::StatusCode;

use super::endpoint::{Answer, Endpoint};
use super::request::Request;

const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// Trouble that is over sooner is not worth a warning.
const WARN_AFTER: Duration = Duration::from_secs(2);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// What became of a request.
pub(super) enum Fate {
    Taken,
    Refused(Answer),
    /// Nothing says that the record is at fault, so it is no reject.
    Failed(String),
    Abandoned,
}

/// What the threads of one writer share.
pub(super) struct Retries {
    endpoint: Endpoint,
    retry_for: Millis,
    state: Mutex<State>,
    abandoned: Condvar,
}

struct State {
    /// `Retry-After` holds back all requests, as it is about the receiver and not about one record.
    not_before: Instant,
    next_warning: Instant,
    is_abandoned: bool,
}

impl Retries {
    pub(super) fn new(endpoint: Endpoint, retry_for: Millis) -> Self {
        let state = State { not_before: Instant::now(), next_warning: Instant::now(), is_abandoned: false };
        Self { endpoint, retry_for, state: Mutex::new(state), abandoned: Condvar::new() }
    }

    /// No try begins from now on.
    pub(super) fn abandon(&self) {
        lock(&self.state).is_abandoned = true;
        self.abandoned.notify_all();
    }

    pub(super) fn deliver(&self, request: &Request) -> Fate {
        let (mut next_try, mut back_off) = (Instant::now(), FIRST_BACK_OFF);
        let (mut first_try, mut may_have_arrived) = (None, false);
        while self.wait_until(next_try) {
            let began = *first_try.get_or_insert_with(Instant::now);
            let (cause, asked_wait) = match self.endpoint.post(request) {
                Ok(answer) if answer.status.is_success() => return Fate::Taken,
                Ok(answer) if answer.status.is_redirection() => {
                    let advice = "it follows no redirect, so give it the URL that the redirect leads to";
                    return Fate::Failed(format!("{}; {advice}", describe(answer.status)));
                }
                Ok(answer) if !may_pass(&answer, may_have_arrived) => return Fate::Refused(answer),
                Ok(answer) => (describe(answer.status), answer.retry_after.unwrap_or_default()),
                Err(silence) if !silence.may_pass => return Fate::Failed(silence.cause),
                Err(silence) => {
                    may_have_arrived = true;
                    (silence.cause, Duration::ZERO)
                }
            };
            if asked_wait > Duration::from(self.retry_for).saturating_sub(began.elapsed()) {
                let wait = format!("asks for a wait of {}", Millis::from(asked_wait));
                return Fate::Failed(format!("{cause} and {wait}, which goes past `.retry_for({})`", self.retry_for));
            }
            if began.elapsed() >= self.retry_for.into() {
                let advice = "check the URL and the receiver, or give `.retry_for` more time";
                return Fate::Failed(format!("it gave up on a request after {}, as {cause}; {advice}", self.retry_for));
            }
            // By chance, so that requests which failed together do not come back together.
            let own_wait = back_off.mul_f64(0.5 + fastrand::f64() / 2.0);
            next_try = Instant::now() + own_wait.min(Duration::from(self.retry_for).saturating_sub(began.elapsed()));
            back_off = LONGEST_BACK_OFF.min(back_off * 2);
            self.note_trouble(&cause, asked_wait, began);
        }
        Fate::Abandoned
    }

    fn note_trouble(&self, cause: &str, asked_wait: Duration, began: Instant) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        state.not_before = state.not_before.max(now + asked_wait);
        if began.elapsed() + asked_wait < WARN_AFTER || now < state.next_warning || state.is_abandoned {
            return;
        }
        state.next_warning = now + WARN_EVERY;
        drop(state);
        let when = if asked_wait.is_zero() { String::new() } else { format!(" in {}", Millis::from(asked_wait)) };
        log::warn(&format!("`http_sink` is held up, as {cause}; it tries again{when}"));
    }

    /// Returns whether the request is still wanted.
    fn wait_until(&self, time: Instant) -> bool {
        let mut state = lock(&self.state);
        while !state.is_abandoned {
            let left = time.max(state.not_before).saturating_duration_since(Instant::now());
            if left.is_zero() {
                return true;
            }
            state = self.abandoned.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        false
    }
}

/// Whether the same request may get another answer later.
fn may_pass(answer: &Answer, may_have_arrived: bool) -> bool {
    match answer.status.as_u16() {
        408 | 425 | 429 | 500.. => true,
        // A receiver says this of a key whose first request it is still working on.
        409 if may_have_arrived => true,
        _ => answer.retry_after.is_some(),
    }
}

/// Whether every other record is likely to be refused too.
pub(super) fn is_about_sender(status: StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 403..=405 | 407 | 410)
}

pub(super) fn describe(status: StatusCode) -> String {
    let name = status.canonical_reason().map(|name| format!(" {name}")).unwrap_or_default();
    format!("the receiver answered {}{name}", status.as_u16())
}
