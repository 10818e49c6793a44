//! The sink as a user sets it up.

use std::fmt;
use std::mem::take;
use std::sync::Mutex;

use serde::Serialize;
use stream_operators::{BoxError, Millis, OutputTag, Promise, Rejected, ResumedFrom, Sink, Subtask, lock};

use super::endpoint::Endpoint;
use super::request::{Request, requests_in};
use super::settings::Settings;
use super::writer::HttpWriter;

/// POSTs each record to `url` as JSON, at least once, with an `Idempotency-Key` header that no retry changes. In a job
/// with checkpoints, no restart does either.
///
/// Tries are 0.1 to 30 s apart. A 409 is tried again too if an earlier try had no answer. `Retry-After` holds back all
/// requests, for up to an hour. `HTTPS_PROXY` and `NO_PROXY` apply, except to loopback.
///
/// Records wait in memory for their checkpoint, including all that a window fires at once.
///
/// ```
/// # use std::io::{BufRead, BufReader, Write};
/// # use stream_dsl::prelude::*;
/// # use stream_connectors::http::http_sink;
/// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let url = format!("http://{}/alerts", listener.local_addr()?);
/// # std::thread::spawn(move || {
/// #     let client = listener.accept().unwrap().0;
/// #     let mut lines = BufReader::new(&client).lines();
/// #     lines.find(|line| line.as_ref().unwrap().is_empty());
/// #     (&client).write_all(b"HTTP/1.1 422 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
/// #     lines.next();
/// # });
/// const REFUSED: OutputTag<Rejected> = OutputTag::new("refused");
/// let hook = http_sink(url).header("X-Team", "ops").in_flight(1).rejects_to(REFUSED);
/// let refused = Collected::new();
/// let job = stream_job! {
///     source(elements([404]))
///         |> sink(hook.timeout(5s).retry_for(1min))
///         |> side_output(REFUSED)
///         |> map(|request| request.text)
///         |> collect_into(&refused)
/// };
/// job.execute()?;
/// // This receiver has answered 422.
/// assert_eq!(refused.take(), ["404"]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn http_sink(url: impl Into<String>) -> HttpSink {
    HttpSink { settings: Settings::new(url.into()), recovered: Mutex::default() }
}

/// The sink that [`http_sink`] makes.
#[must_use = "a sink does nothing until it is given to `sink(..)`"]
pub struct HttpSink {
    settings: Settings,
    /// The requests of the checkpoint that the job resumes from, until the writer opens.
    recovered: Mutex<Vec<Request>>,
}

impl HttpSink {
    /// Adds a header to every request, such as `Authorization`. It may replace `Content-Type` and `User-Agent`.
    ///
    /// [`http_sink`] has an example.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.headers.push((name.into(), value.into()));
        self
    }

    /// Sets how long one try may take, from connecting to the end of the answer. The default is 30 s.
    ///
    /// [`http_sink`] has an example.
    pub fn timeout(mut self, timeout: impl Into<Millis>) -> Self {
        self.settings.timeout = timeout.into();
        self
    }

    /// Sets how long a request may keep failing before the job does. The default is 10 minutes.
    ///
    /// [`http_sink`] has an example.
    pub fn retry_for(mut self, time: impl Into<Millis>) -> Self {
        self.settings.retry_for = time.into();
        self
    }

    /// Sets how many requests may be under way at once. The default is 16, and 1 keeps the records in order.
    ///
    /// [`http_sink`] has an example.
    pub fn in_flight(mut self, requests: usize) -> Self {
        self.settings.in_flight = requests;
        self
    }

    /// Sends the records that are refused for good to a side output, which the job must read. Otherwise the first one
    /// fails the job.
    ///
    /// [`http_sink`] has an example.
    pub fn rejects_to(mut self, tag: OutputTag<Rejected>) -> Self {
        self.settings.rejects = Some(tag);
        self
    }

    fn check(&self) -> Result<(), BoxError> {
        Ok(Endpoint::new(&self.settings).map(drop)?)
    }
}

impl<T: Serialize> Sink<T> for HttpSink {
    type Writer = HttpWriter;

    fn open(&self, _: Subtask) -> Result<HttpWriter, BoxError> {
        HttpWriter::new(&self.settings, take(&mut lock(&self.recovered)))
    }

    fn name(&self) -> String {
        "HTTP".to_owned()
    }

    /// With one writer, `in_flight` and `Retry-After` hold for the whole job, however many cores it has.
    fn is_parallel(&self) -> bool {
        false
    }

    fn makes_promises(&self) -> bool {
        true
    }

    /// Only a writer sends, so a job that has finished must have left nothing to recover.
    fn settles(&self) -> bool {
        true
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.settings.rejects
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.check().map(|()| None)
    }

    fn check_promises(&self, promises: &[Promise], _: ResumedFrom) -> Result<(), BoxError> {
        self.check()?;
        promises.iter().try_for_each(|promise| requests_in(promise).map(drop))
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        *lock(&self.recovered) = promises.iter().map(requests_in).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(())
    }
}

impl Clone for HttpSink {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), recovered: Mutex::default() }
    }
}

impl fmt::Debug for HttpSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { timeout, retry_for, in_flight, rejects, .. } = &self.settings;
        f.debug_struct("HttpSink")
            .field("timeout", timeout)
            .field("retry_for", retry_for)
            .field("in_flight", in_flight)
            .field("rejects", rejects)
            .finish_non_exhaustive()
    }
}
