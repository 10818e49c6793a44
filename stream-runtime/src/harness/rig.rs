//! What a test calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stream_graph_core::api::{DataStream, StreamSink, source};
use stream_graph_core::{JobSettings, Mode, generate};
use stream_operators::{Millis, Record};

use super::input::{Fed, Feed, TestInput};
use super::output::{TestOutput, observe};
use super::piece::Piece;
use crate::environment::{Clock, ManualClock};
use crate::report::Reporter;
use crate::{JobError, JobReport, Readings, lock};

/// Feeds records and watermarks to a piece of a job, moves its clock, and shows what came out.
///
/// Each call returns once the piece has done all that follows from it, so a test needs no threads and no sleeps. The
/// piece runs at parallelism 1 unless its stages say otherwise. Declare all inputs and outputs before feeding any.
///
/// ```
/// use stream_dsl::prelude::*;
/// use stream_dsl::testing::Harness;
///
/// let mut harness = Harness::new();
/// let (input, clicks) = harness.input::<char>();
/// let counts = harness.output(stream! {
///     clicks |> key_by(|user| *user) |> window(tumbling(10s)) |> count() |> map(|row| (row.key, row.value))
/// });
/// harness.send_at(&input, 1_000, 'a')?;
/// harness.send_at(&input, 2_000, 'a')?;
/// assert_eq!(counts.take(), []);
/// harness.watermark(&input, 10_000)?;
/// assert_eq!(counts.take(), [('a', 2)]);
/// # Ok::<(), BoxError>(())
/// ```
pub struct Harness {
    settings: JobSettings,
    sinks: Vec<StreamSink>,
    closers: Vec<Box<dyn Fn()>>,
    clock: Arc<ManualClock>,
    /// Whether inputs count as bounded. If they did in streaming mode, records would wait for the end of their rules.
    is_bounded: Arc<AtomicBool>,
    reporter: Arc<Reporter>,
    running: Option<Piece>,
    /// How many inputs and outputs there were when the piece started.
    started_with: usize,
}

impl std::fmt::Debug for Harness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Harness")
            .field("mode", &self.settings.mode)
            .field("clock", &self.clock.now())
            .finish_non_exhaustive()
    }
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

impl Harness {
    /// A harness in streaming mode, with its clock at 0.
    pub fn new() -> Self {
        let mut settings = JobSettings::default();
        (settings.parallelism, settings.buffer_timeout) = (1, Millis::new(0));
        let clock = Arc::new(ManualClock::new());
        let (reporter, is_bounded) = (Arc::new(Reporter::for_tests(clock.clone())), Arc::default());
        Self {
            settings,
            sinks: Vec::new(),
            closers: Vec::new(),
            clock,
            is_bounded,
            reporter,
            running: None,
            started_with: 0,
        }
    }

    /// Runs the piece in another mode.
    #[must_use]
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self.is_bounded.store(mode != Mode::Streaming, Relaxed);
        self
    }

    /// Drops late records, as `Job::drop_late` does. Otherwise the call that feeds one fails.
    #[must_use]
    pub fn drop_late(mut self) -> Self {
        self.settings.drop_late = true;
        self
    }

    /// A new input: the end that the test feeds, and the stream that the piece reads.
    #[track_caller]
    pub fn input<T: Record>(&mut self) -> (TestInput<T>, DataStream<T>) {
        let input = TestInput(Arc::default());
        let closing = input.clone();
        self.closers.push(Box::new(move || closing.push(Fed::End)));
        let stream =
            source(Feed(input.clone(), self.is_bounded.clone())).name(format!("Test Input {}", self.closers.len()));
        (input, stream)
    }

    /// Keeps what a stream gives.
    #[track_caller]
    pub fn output<T: Record>(&mut self, stream: DataStream<T>) -> TestOutput<T> {
        let (output, sink) = observe(stream);
        self.add(sink);
        output
    }

    /// Adds a sink of the piece's own, or the `close_with` of a loop.
    pub fn add(&mut self, sink: StreamSink) {
        self.sinks.push(sink);
    }

    /// Feeds a record that has no timestamp, as for a piece that starts with `watermarks`.
    pub fn send<T: Record>(&mut self, input: &TestInput<T>, record: T) -> Result<(), JobError> {
        self.send_all(input, [record])
    }

    /// Like [`send`](Self::send), for many records at once.
    pub fn send_all<T: Record>(
        &mut self,
        input: &TestInput<T>,
        records: impl IntoIterator<Item = T>,
    ) -> Result<(), JobError> {
        self.feed(input, records.into_iter().map(|record| Fed::Record(record, None)))
    }

    /// Feeds a record with a timestamp.
    pub fn send_at<T: Record>(&mut self, input: &TestInput<T>, timestamp: i64, record: T) -> Result<(), JobError> {
        self.feed(input, [Fed::Record(record, Some(timestamp))])
    }

    /// Feeds a watermark.
    pub fn watermark<T: Record>(&mut self, input: &TestInput<T>, time: i64) -> Result<(), JobError> {
        self.feed(input, [Fed::Watermark(time)])
    }

    /// Ends one input.
    pub fn end_input<T: Record>(&mut self, input: &TestInput<T>) -> Result<(), JobError> {
        input.push(Fed::End);
        self.piece()?.settle()
    }

    /// Ends every input, which fires every window and timer, and has the sinks commit.
    pub fn end(&mut self) -> Result<(), JobError> {
        self.closers.iter().for_each(|close| close());
        self.piece()?.finish()
    }

    /// Moves the clock on, which fires clock timers and processing-time windows and expires state.
    pub fn advance_clock(&mut self, by: impl Into<Millis>) -> Result<(), JobError> {
        self.piece()?.settle()?;
        self.clock.advance(by.into());
        self.piece()?.settle()
    }

    /// Takes a checkpoint in memory, throws the running piece away and restores it, as after a crash. Returns the
    /// checkpoint's size in bytes, which shows whether state is freed.
    pub fn restart(&mut self) -> Result<usize, JobError> {
        self.piece()?.restart()
    }

    /// The late records, rejects, warnings and metrics so far. Busy and back-pressured times stay at zero.
    pub fn report(&self) -> JobReport {
        self.reporter.report()
    }

    /// How many keys have state, over all stages. Windows without a trigger count a key once for each slice of time.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, clicks) = harness.input::<char>();
    /// let out = harness.output(stream! { clicks |> key_by(|user| *user) |> distinct(10s) });
    /// harness.send_at(&input, 1_000, 'a')?;
    /// assert_eq!((harness.keys(), harness.timers()), (1, 1));
    /// harness.watermark(&input, 11_000)?;
    /// assert_eq!((harness.keys(), harness.timers()), (0, 0));
    /// assert_eq!((out.take(), out.watermark()), (vec!['a'], Some(11_000)));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn keys(&self) -> u64 {
        self.total(|readings| readings.keys)
    }

    /// How many timers are waiting, over all stages: the user's, and those by which stages free their state.
    pub fn timers(&self) -> u64 {
        self.total(|readings| readings.timers)
    }

    fn total(&self, reading: fn(&Readings) -> Option<u64>) -> u64 {
        self.report().metrics.stages.iter().filter_map(|stage| reading(&stage.total)).sum()
    }

    fn feed<T: Record>(&mut self, input: &TestInput<T>, fed: impl IntoIterator<Item = Fed<T>>) -> Result<(), JobError> {
        if lock(&input.0).has_ended {
            return Err(JobError::setup("this test input has ended; feed it before `end`".to_owned()));
        }
        fed.into_iter().for_each(|fed| input.push(fed));
        self.piece()?.settle()
    }

    fn piece(&mut self) -> Result<&mut Piece, JobError> {
        let declared = self.sinks.len() + self.closers.len();
        let piece = match &mut self.running {
            Some(_) if declared != self.started_with => {
                return Err(JobError::setup("declare every input and output before feeding the harness".to_owned()));
            }
            Some(piece) => piece,
            empty => empty.insert(Piece::new(&generate(&self.sinks, &self.settings)?, &self.clock, &self.reporter)?),
        };
        self.started_with = declared;
        Ok(piece)
    }
}
