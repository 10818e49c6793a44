//! The server that a connector was given, and how long to try to reach it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stream_operators::{BoxError, Millis, log};

use super::connection::Connection;
use super::errors::may_pass;
use super::login;
use super::socket::Patience;
use super::url::Url;

const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Server {
    /// A bad one is reported when the job starts.
    url: Result<Url, String>,
    pub patience: Patience,
}

impl Server {
    pub fn new(url: &str) -> Self {
        let patience = Patience { timeout: Duration::from_secs(30), has_run_out: Arc::new(|_| false) };
        Self { url: Url::parse(url), patience }
    }

    pub fn with_timeout(mut self, timeout: Millis) -> Self {
        self.patience.timeout = Duration::from(timeout).max(PAUSE);
        self
    }

    pub fn connect(&self) -> Result<Connection, BoxError> {
        login::connect(self.url()?, &self.patience, false)
    }

    /// Does something on a new connection, and again on another for as long as an outage may pass.
    pub fn persist<R>(&self, work: impl Fn(&mut Connection) -> Result<R, BoxError>) -> Result<R, BoxError> {
        let mut outage = Outage::default();
        loop {
            match self.connect().and_then(|mut connection| work(&mut connection)) {
                Ok(result) => return Ok(result),
                Err(error) => outage.bear(error, &self.patience)?,
            }
        }
    }

    pub fn connect_for_replication(&self) -> Result<Connection, BoxError> {
        login::connect(self.url()?, &self.patience, true)
    }

    fn url(&self) -> Result<&Url, BoxError> {
        self.url.as_ref().map_err(|problem| format!("cannot use the URL of PostgreSQL: {problem}").into())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url.as_ref().map_or_else(|_| "a bad URL".to_owned(), Url::address))
    }
}

/// A run of failures with no success between them.
#[derive(Default)]
pub(crate) struct Outage(Option<Instant>);

impl Outage {
    /// Pauses before the next try, or gives the error back if it will not pass or has lasted too long.
    pub fn bear(&mut self, error: BoxError, patience: &Patience) -> Result<(), BoxError> {
        let lasted = self.0.map_or(Duration::ZERO, |began| began.elapsed());
        if !may_pass(&error) || (patience.has_run_out)(lasted) {
            return Err(error);
        }
        let timeout = Millis::from(patience.timeout);
        if lasted >= patience.timeout {
            return Err(format!("{error}; it has been tried for {timeout}, which `.timeout(..)` sets").into());
        }
        if self.0.is_none() {
            log::warn(&format!("{error}; trying again for up to {timeout}"));
            self.0 = Some(Instant::now());
        }
        std::thread::sleep(PAUSE);
        Ok(())
    }
}
