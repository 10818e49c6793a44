//! Where a test finds what the piece has given.

use std::sync::{Arc, Mutex};

use stream_graph_core::api::{DataStream, StreamSink, with_operator};
use stream_operators::batch::{AnyBatch, NO_TIME};
use stream_operators::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use stream_operators::{BoxError, Record, Sink, SinkWriter, Subtask};

use crate::lock;

/// What a stream in a [`Harness`](super::Harness) has given.
pub struct TestOutput<T>(Arc<Mutex<Given<T>>>);

struct Given<T> {
    records: Vec<(Option<i64>, T)>,
    watermarks: Vec<i64>,
    watermark: Option<i64>,
}

impl<T> Clone for TestOutput<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for TestOutput<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let given = lock(&self.0);
        f.debug_struct("TestOutput")
            .field("records", &given.records.len())
            .field("watermark", &given.watermark)
            .finish()
    }
}

impl<T> TestOutput<T> {
    /// The records since the last call, in order.
    pub fn take(&self) -> Vec<T> {
        self.take_timed().into_iter().map(|(_, record)| record).collect()
    }

    /// Like [`take`](Self::take), with each record's timestamp before it.
    pub fn take_timed(&self) -> Vec<(Option<i64>, T)> {
        std::mem::take(&mut lock(&self.0).records)
    }

    /// The stream's watermark, once it has one. The end of the stream counts as `i64::MAX`.
    pub fn watermark(&self) -> Option<i64> {
        lock(&self.0).watermark
    }

    /// Each value that the [`watermark`](Self::watermark) has risen to since the last call.
    pub fn take_watermarks(&self) -> Vec<i64> {
        std::mem::take(&mut lock(&self.0).watermarks)
    }
}

#[track_caller]
pub(super) fn observe<T: Record>(stream: DataStream<T>) -> (TestOutput<T>, StreamSink) {
    let output =
        TestOutput(Arc::new(Mutex::new(Given { records: Vec::new(), watermarks: Vec::new(), watermark: None })));
    let shared = output.clone();
    let observer = OperatorFactory::new(move |_| Ok(Box::new(Observer(shared.clone()))));
    (output, with_operator::<T, ()>(stream, "Test Output", observer).sink(Nowhere))
}

/// An operator, since a sink sees neither timestamps nor watermarks.
struct Observer<T>(TestOutput<T>);

impl<T: Record> Operator for Observer<T> {
    fn records(&mut self, _: usize, batch: AnyBatch, _: &mut dyn Output) -> Outcome {
        let timed = batch.typed::<T>()?.into_timed().map(|(record, time)| ((time != NO_TIME).then_some(time), record));
        lock(&self.0.0).records.extend(timed);
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        let time = match signal {
            Signal::Watermark(time) => time,
            Signal::End => i64::MAX,
            _ => i64::MIN,
        };
        let mut given = lock(&self.0.0);
        if time > given.watermark.unwrap_or(i64::MIN) {
            given.watermark = Some(time);
            given.watermarks.push(time);
        }
        out.signal(signal);
        Ok(())
    }
}

struct Nowhere;

impl Sink<()> for Nowhere {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(Self)
    }
}

impl SinkWriter<()> for Nowhere {
    fn write(&mut self, _: Vec<()>) -> Result<(), BoxError> {
        Ok(())
    }
}
