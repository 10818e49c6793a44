//! Feeds a job from the program that runs it.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use async_channel::{Receiver, Sender};
use futures_core::Stream;
use stream_operators::{BoxError, ReadStatus, Record, Source, SourceOutput, Split, SplitReader};

use crate::opaque_debug::opaque_debug;

/// How many records wait before a sender has to.
const CAPACITY: usize = 4096;

/// A source, and the sender through which the program feeds it. The input ends when every sender is dropped.
///
/// A sender waits while 4,096 records are unread, so start the job with `spawn` or send from another thread.
///
/// The source counts as unbounded. The channel stays open while a restart policy restarts the job, but another run
/// needs a new one.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let (sender, readings) = channel_source();
/// let out = Collected::new();
/// let job = stream_job! { source(readings) |> collect_into(&out) };
/// let running = job.spawn()?;
/// sender.send(21.5)?;
/// drop(sender);
/// running.wait()?;
/// assert_eq!(out.take(), [21.5]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn channel_source<T: Record>() -> (ChannelSender<T>, ChannelSource<T>) {
    let (sender, receiver) = async_channel::bounded(CAPACITY);
    (ChannelSender(sender), ChannelSource(receiver))
}

/// Sends records to a [`channel_source`]. Clone it to send from several threads or tasks.
#[derive(Clone, Debug)]
pub struct ChannelSender<T>(Sender<T>);

impl<T> ChannelSender<T> {
    /// Sends a record, and blocks the thread while the job is behind.
    pub fn send(&self, record: T) -> Result<(), JobEnded<T>> {
        self.0.send_blocking(record).map_err(|unsent| JobEnded(unsent.0))
    }

    /// Sends a record, and waits while the job is behind. It works on any async runtime.
    pub async fn send_async(&self, record: T) -> Result<(), JobEnded<T>> {
        self.0.send(record).await.map_err(|unsent| JobEnded(unsent.0))
    }
}

/// The job has finished, failed or been stopped. This holds the record that was not sent.
#[derive(thiserror::Error)]
#[error("the job that read this channel has ended")]
pub struct JobEnded<T>(pub T);

/// By hand, so that `?` and `unwrap` do not ask the record for `Debug`.
impl<T> fmt::Debug for JobEnded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobEnded").finish_non_exhaustive()
    }
}

/// The source that [`channel_source`] makes.
#[derive(Debug)]
#[must_use]
pub struct ChannelSource<T>(Receiver<T>);

impl<T: Record> Source for ChannelSource<T> {
    type Record = T;
    type Position = ();
    type Reader = ChannelReader<T>;

    fn name(&self) -> String {
        "Channel".to_owned()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<()>>, BoxError> {
        Ok(vec![Split::new("the channel", ())])
    }

    /// The channel of a restored job is a new one, whether or not the old one had ended.
    fn resume(&self, _: Vec<Split<()>>, parallelism: usize) -> Result<Vec<Split<()>>, BoxError> {
        self.splits(parallelism)
    }

    fn open(&self, _: Split<()>, waker: Waker) -> Result<ChannelReader<T>, BoxError> {
        Ok(ChannelReader { records: Box::pin(self.0.clone()), waker })
    }

    fn seal(&self) -> bool {
        self.0.close();
        !self.0.is_empty()
    }

    fn close(&self) {
        self.0.close();
    }
}

/// The reader of a [`ChannelSource`].
pub struct ChannelReader<T> {
    records: Pin<Box<Receiver<T>>>,
    waker: Waker,
}

opaque_debug!(ChannelReader<T>);

impl<T: Record> SplitReader for ChannelReader<T> {
    type Record = T;
    type Position = ();

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        while out.room() > 0 {
            match self.records.as_mut().poll_next(&mut Context::from_waker(&self.waker)) {
                Poll::Ready(Some(record)) => out.emit(record),
                Poll::Ready(None) => return Ok(ReadStatus::Ended),
                Poll::Pending => return Ok(ReadStatus::Pending),
            }
        }
        Ok(ReadStatus::More)
    }

    fn position(&self) {}
}
