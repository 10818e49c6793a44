//! What the user has said about the receiver.

use stream_operators::{Millis, OutputTag, Rejected};

const MOST_IN_FLIGHT: usize = 1024;

/// It has no `Debug`, since the URL and the headers are secrets.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) url: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) timeout: Millis,
    pub(super) retry_for: Millis,
    pub(super) in_flight: usize,
    pub(super) rejects: Option<OutputTag<Rejected>>,
}

impl Settings {
    pub(super) fn new(url: String) -> Self {
        let (timeout, retry_for) = (Millis::seconds(30), Millis::minutes(10));
        Self { url, headers: Vec::new(), timeout, retry_for, in_flight: 16, rejects: None }
    }

    pub(super) fn check_limits(&self) -> Result<(), String> {
        if !(1..=Millis::days(1).get()).contains(&self.timeout.get()) {
            return Err(format!("its timeout is {}; give `.timeout` from 1ms to 1d", self.timeout));
        }
        if self.retry_for.get() < 0 {
            return Err(format!("it cannot retry for {}; give `.retry_for` 0ms or more", self.retry_for));
        }
        if !(1..=MOST_IN_FLIGHT).contains(&self.in_flight) {
            let count = self.in_flight;
            return Err(format!(
                "it cannot have {count} requests in flight; give `.in_flight` from 1 to {MOST_IN_FLIGHT}"
            ));
        }
        Ok(())
    }
}
