//! `map_async`: requests that overlap, on a thread with a tokio runtime.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::Waker;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::batch::{AnyBatch, BATCH_SIZE};
use crate::emitter::Buffers;
use crate::millis::Millis;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Requests, Signal};
use crate::record::{BoxError, Record};

/// How a `map_async` stage makes its requests. A plain number converts to [`in_flight`] of that number.
#[derive(Clone, Copy, Debug)]
pub struct AsyncOptions {
    limit: usize,
    ordered: bool,
    timeout: Option<Millis>,
}

/// Each subtask has at most `limit` requests under way. Results keep the order of their records.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # use stream_operators::async_map::in_flight;
/// let out = Collected::new();
/// let job = stream_job! {
///     source(elements([1, 2, 3])) |> map_async(in_flight(2), async |n| Ok(n * 10)) |> collect_into(&out)
/// };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [10, 20, 30]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn in_flight(limit: usize) -> AsyncOptions {
    AsyncOptions { limit, ordered: true, timeout: None }
}

impl From<usize> for AsyncOptions {
    fn from(limit: usize) -> Self {
        in_flight(limit)
    }
}

impl AsyncOptions {
    /// Gives results as they come. They still never pass a watermark.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_operators::async_map::in_flight;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3]))
    ///         |> map_async(in_flight(2).unordered(), async |n| Ok(n * 10))
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, [10, 20, 30]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn unordered(self) -> Self {
        Self { ordered: false, ..self }
    }

    /// Fails the job when one request takes longer than this.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # use stream_operators::async_map::in_flight;
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3]))
    ///         |> map_async(in_flight(2).timeout(10ms), async |n| {
    ///             std::future::pending::<()>().await;
    ///             Ok(n)
    ///         })
    ///         |> discard()
    /// };
    /// assert!(job.execute().unwrap_err().to_string().contains("10ms"));
    /// ```
    #[must_use]
    pub fn timeout(self, timeout: impl Into<Millis>) -> Self {
        Self { timeout: Some(timeout.into()), ..self }
    }

    #[doc(hidden)]
    pub fn settings(self) -> (usize, Option<Millis>) {
        (self.limit, self.timeout)
    }
}

/// How many records may wait for a request of their own. More come only in a burst, which then has to wait.
const MOST_WAITING: usize = 64 * BATCH_SIZE;
/// How often a burst that waits looks whether the job has failed.
const HALT_POLL: std::time::Duration = std::time::Duration::from_millis(50);

/// Maps each record with an async function.
pub fn map_async<T: Record, U: Record>(
    options: AsyncOptions,
    f: impl AsyncFn(T) -> Result<U, BoxError> + Send + Sync + 'static,
) -> OperatorFactory {
    let f = Arc::new(f);
    OperatorFactory::new(move |setup| {
        let (requests, incoming) = unbounded_channel();
        let (answer, answers) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (f, waker) = (f.clone(), setup.waker.clone());
        // The thread ends, and drops what is still in flight, when the operator drops `requests`.
        std::thread::Builder::new().name("map_async".to_owned()).spawn(move || {
            tokio::task::LocalSet::new().block_on(&runtime, serve(incoming, options, f, answer, waker));
        })?;
        let (queue, most) = (VecDeque::new(), options.limit.saturating_add(MOST_WAITING));
        let (ordered, counts) = (options.ordered, Requests::default());
        Ok(Box::new(AsyncMap { ordered, requests, answers, queue, first: 0, most, counts }))
    })
}

/// A request's number with its result, or with its panic.
type Answer<U> = (u64, std::thread::Result<Result<U, BoxError>>);

async fn serve<T: 'static, U: 'static>(
    mut requests: UnboundedReceiver<(u64, T)>,
    options: AsyncOptions,
    f: Arc<impl AsyncFn(T) -> Result<U, BoxError> + 'static>,
    answer: mpsc::Sender<Answer<U>>,
    waker: Waker,
) {
    let permits = Arc::new(tokio::sync::Semaphore::new(options.limit.min(tokio::sync::Semaphore::MAX_PERMITS)));
    let reply = Rc::new((answer, waker));
    while let Some((number, record)) = requests.recv().await
        && let Ok(permit) = permits.clone().acquire_owned().await
        && !requests.is_closed()
    {
        let (f, reply) = (f.clone(), reply.clone());
        tokio::task::spawn_local(async move {
            let mut request = std::pin::pin!(within(options.timeout, async { f(record).await }));
            let result = std::future::poll_fn(|context| {
                match std::panic::catch_unwind(AssertUnwindSafe(|| request.as_mut().poll(context))) {
                    Ok(poll) => poll.map(Ok),
                    Err(panic) => Err(panic).into(),
                }
            });
            // Nobody listens once the job has stopped.
            let _ = reply.0.send((number, result.await));
            reply.1.wake_by_ref();
            drop(permit);
        });
    }
}

async fn within<U>(timeout: Option<Millis>, request: impl Future<Output = Result<U, BoxError>>) -> Result<U, BoxError> {
    let Some(timeout) = timeout else { return request.await };
    let timed = tokio::time::timeout(timeout.into(), request).await;
    timed.unwrap_or_else(|_| Err(format!("a request took longer than its timeout of {timeout}").into()))
}

struct AsyncMap<T, U> {
    ordered: bool,
    requests: UnboundedSender<(u64, T)>,
    answers: mpsc::Receiver<Answer<U>>,
    /// All that has come in and not gone out, in order.
    queue: VecDeque<Slot<U>>,
    /// The number of the first slot in the queue.
    first: u64,
    most: usize,
    counts: Requests,
}

enum Slot<U> {
    Waiting { time: i64 },
    Answered { time: i64, result: U },
    Signal(Signal),
    Sent,
}

impl<T, U> AsyncMap<T, U> {
    fn take_in(&mut self, (number, answer): Answer<U>) -> Outcome {
        let result = answer.unwrap_or_else(|panic| resume_unwind(panic))?;
        let slot = &mut self.queue[(number - self.first) as usize];
        if let Slot::Waiting { time } = *slot {
            *slot = Slot::Answered { time, result };
        }
        Ok(())
    }
}

impl<T: Record, U: Record> Operator for AsyncMap<T, U> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        for (record, time) in batch.typed::<T>()?.into_timed() {
            let number = self.first + self.queue.len() as u64;
            self.requests.send((number, record)).map_err(|_| "the thread that makes its requests has stopped")?;
            self.queue.push_back(Slot::Waiting { time });
            self.counts.taken += 1;
        }
        while self.queue.len() > self.most && !out.halted() {
            self.answers.recv_timeout(HALT_POLL).map_or(Ok(()), |answer| self.take_in(answer))?;
            self.wake(out)?;
        }
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if self.queue.is_empty() {
            out.signal(signal);
        } else {
            self.queue.push_back(Slot::Signal(signal));
        }
        Ok(())
    }

    fn wake(&mut self, out: &mut dyn Output) -> Outcome {
        while let Ok(answer) = self.answers.try_recv() {
            self.take_in(answer)?;
        }
        let (mut buffers, mut waits) = (Buffers::new(0), false);
        for slot in &mut self.queue {
            match slot {
                Slot::Waiting { .. } if !self.ordered => waits = true,
                Slot::Waiting { .. } => break,
                Slot::Signal(_) if waits => break,
                Slot::Sent => {}
                Slot::Answered { .. } | Slot::Signal(_) => match std::mem::replace(slot, Slot::Sent) {
                    Slot::Answered { time, result } => {
                        buffers.at(time, out).emit(result);
                        self.counts.done += 1;
                    }
                    Slot::Signal(signal) => {
                        std::mem::replace(&mut buffers, Buffers::new(0)).finish(out)?;
                        out.signal(signal);
                    }
                    Slot::Waiting { .. } | Slot::Sent => {}
                },
            }
        }
        while self.queue.pop_front_if(|slot| matches!(slot, Slot::Sent)).is_some() {
            self.first += 1;
        }
        buffers.finish(out)
    }

    fn requests(&self) -> Requests {
        self.counts
    }
}
