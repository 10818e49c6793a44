//! The typed API. Each stage is a method that adds a transformation; its logic is in `stream-operators`.

mod aggregations;
mod broadcast;
mod debug;
mod decoys;
mod inputs;
mod joins;
mod keyed;
mod keyed_by;
mod lookup;
mod loops;
mod one_input;
mod options;
mod ordered;
mod partitioning;
mod patterns;
mod summaries;
mod window_functions;
mod window_kinds;
mod window_options;
mod windows;

use std::marker::PhantomData;
use std::sync::Arc;

pub use broadcast::{BroadcastInputs, KeyedBroadcastInputs};
pub use inputs::{Inputs, KeyedInputs};
pub use keyed::KeyedStream;
pub use keyed_by::KeyedBy;
pub use loops::LoopHead;
pub use patterns::{PatternStream, TimedPattern, Times};
use stream_operators::batch::RecordType;
use stream_operators::operator::OperatorFactory;
use stream_operators::{OutputTag, Record, Rejected, Sink, Source};
pub use window_kinds::{ByCount, ByTime, Nested, RowStyle, WindowKind};
pub use window_options::with_row_style;
pub use windows::WindowedStream;

use crate::transformation::{Handle, Logic, Physical, TransformationKind};
use crate::work::Role;

/// A stream of records of type `T`. A clone reads the same stream again.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct DataStream<T> {
    handle: Handle,
    records: PhantomData<fn() -> T>,
}

impl<T> Clone for DataStream<T> {
    fn clone(&self) -> Self {
        Self::from_handle(self.handle.clone())
    }
}

/// The end of a pipeline. A job is its sinks.
#[derive(Clone)]
#[must_use = "a sink does nothing until it is added to a job"]
pub struct StreamSink {
    pub(crate) handle: Handle,
}

/// Starts a stream that reads `source`.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! { source(sequence(1..=3)) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [1, 2, 3]);
/// # Ok::<(), BoxError>(())
/// ```
#[track_caller]
pub fn source<T: Record>(source: impl Source<Record = T>) -> DataStream<T> {
    // Not in the signature, which compile errors quote.
    let mut source = source;
    source.expect_job();
    let mut logic = Logic::new(source.name(), Vec::new());
    logic.non_parallel = !source.is_parallel();
    logic.own_tag = source.rejects().map(|tag| (tag.name(), RecordType::of::<Rejected>()));
    logic.work.rejects = source.rejects().map(|tag| tag.name());
    logic.work.timing.makes_watermarks = source.has_event_time();
    logic.work.role = Role::Source(Arc::new(source));
    DataStream::physical("source", Physical::Source, Vec::new(), logic)
}

impl<T> DataStream<T> {
    fn from_handle(handle: Handle) -> Self {
        Self { handle, records: PhantomData }
    }

    #[track_caller]
    fn new(spelling: &'static str, inputs: Vec<Handle>, kind: TransformationKind) -> Self
    where
        T: Record,
    {
        Self::from_handle(Handle::new(spelling, inputs, Some(RecordType::of::<T>()), kind))
    }

    #[track_caller]
    fn physical(spelling: &'static str, kind: Physical, inputs: Vec<Handle>, logic: Logic) -> Self
    where
        T: Record,
    {
        Self::new(spelling, inputs, TransformationKind::Physical(kind, Box::new(logic)))
    }

    /// Ends the stream in a sink of your own.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// use std::sync::mpsc::{Sender, channel};
    /// use stream_dsl::{Sink, SinkWriter, Subtask};
    ///
    /// struct Outbox(Sender<u32>);
    ///
    /// impl Sink<u32> for Outbox {
    ///     type Writer = Self;
    ///
    ///     fn open(&self, _: Subtask) -> Result<Self, BoxError> {
    ///         Ok(Self(self.0.clone()))
    ///     }
    /// }
    ///
    /// impl SinkWriter<u32> for Outbox {
    ///     fn write(&mut self, records: Vec<u32>) -> Result<(), BoxError> {
    ///         Ok(records.into_iter().try_for_each(|record| self.0.send(record))?)
    ///     }
    /// }
    ///
    /// let (sender, sent) = channel();
    /// let job = stream_job! { source(elements([1, 2])) |> sink(Outbox(sender)) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(Vec::from_iter(sent.try_iter()), [1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn sink(self, sink: impl Sink<T>) -> StreamSink
    where
        T: Record,
    {
        let (non_parallel, rejects) = (!sink.is_parallel(), sink.rejects().map(OutputTag::name));
        let (sink, writer) = stream_operators::sink::erase(sink);
        let mut logic = Logic { non_parallel, ..Logic::new(sink.name(), vec![writer]) };
        logic.own_tag = rejects.map(|tag| (tag, RecordType::of::<Rejected>()));
        logic.work.rejects = rejects;
        // Rejects may come long after their records, and so are not in the order of any split.
        logic.work.timing.waits_for_time = rejects.is_some();
        logic.work.role = Role::Sink(sink);
        let kind = TransformationKind::Physical(Physical::Sink, Box::new(logic));
        StreamSink { handle: Handle::new("sink", vec![self.handle], None, kind) }
    }

    /// Hands the stream to a function, so that a piece of a job can be shared.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// fn evens(numbers: DataStream<u32>) -> DataStream<u32> {
    ///     stream! { numbers |> filter(|n| n % 2 == 0) }
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! { source(sequence(1..=4)) |> pipe(evens) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [2, 4]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn pipe<R>(self, piece: impl FnOnce(Self) -> R) -> R {
        piece(self)
    }
}

impl StreamSink {
    /// Reads the records that the sink's output has refused, if the sink has a side output for [those](Sink::rejects).
    /// A job that has this stream has the sink too.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// use stream_dsl::{Sink, SinkWriter, Subtask};
    ///
    /// const REFUSED: OutputTag<Rejected> = OutputTag::new("refused");
    /// struct Closed(Vec<Rejected>);
    ///
    /// impl Sink<char> for Closed {
    ///     type Writer = Self;
    ///
    ///     fn open(&self, _: Subtask) -> Result<Self, BoxError> {
    ///         Ok(Self(Vec::new()))
    ///     }
    ///
    ///     fn rejects(&self) -> Option<OutputTag<Rejected>> {
    ///         Some(REFUSED)
    ///     }
    /// }
    ///
    /// impl SinkWriter<char> for Closed {
    ///     fn write(&mut self, letters: Vec<char>) -> Result<(), BoxError> {
    ///         Ok(self.0.extend(letters.into_iter().map(|letter| Rejected::new("the door", letter, "it is closed"))))
    ///     }
    ///
    ///     fn take_rejects(&mut self) -> Vec<Rejected> {
    ///         std::mem::take(&mut self.0)
    ///     }
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements(['a'])) |> sink(Closed(Vec::new())) |> side_output(REFUSED) |> collect_into(&out)
    /// };
    /// job.execute()?;
    /// assert_eq!(out.take()[0].text, "a");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn side_output<S: Record>(self, tag: OutputTag<S>) -> DataStream<S> {
        DataStream::new("side_output", vec![self.handle], TransformationKind::SideOutput(tag.name()))
    }
}

/// Any stream or sink: what a `stream!` can evaluate to.
#[doc(hidden)]
pub trait Piece {
    /// The transformation that carries attached sinks.
    fn carrier(&mut self) -> &mut Handle;
}

impl<T> Piece for DataStream<T> {
    fn carrier(&mut self) -> &mut Handle {
        &mut self.handle
    }
}

impl Piece for StreamSink {
    fn carrier(&mut self) -> &mut Handle {
        &mut self.handle
    }
}

/// Notes that the stage which made `piece` was given its key or field as this path.
pub fn with_field_path<P: Piece>(mut piece: P, path: &'static str) -> P {
    piece.carrier().transformation.options().field_path = Some(path);
    piece
}

/// Makes `sink` part of every job that uses `piece`.
pub fn attach<P: Piece>(mut piece: P, sink: StreamSink) -> P {
    piece.carrier().attached.push(sink.handle);
    piece
}

/// Adds a stage that is one operator of the runtime's own, which gives records of type `U`.
#[track_caller]
pub fn with_operator<T, U: Record>(stream: DataStream<T>, name: &str, operator: OperatorFactory) -> DataStream<U> {
    stream.then("process", Logic::new(name, vec![operator]))
}
