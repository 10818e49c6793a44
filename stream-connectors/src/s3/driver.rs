//! Runs requests for callers that block, and tries them again.

use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use stream_operators::log;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::failure::is_passing;

/// How often a request is tried, and after what time no further try begins.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) tries: u32,
    pub(super) time: Duration,
}

/// A runtime on a thread of its own, since the caller may be inside another, where `block_on` would panic.
pub(super) struct Driver {
    runtime: Handle,
    /// The thread ends when this is dropped.
    _alive: oneshot::Sender<()>,
}

impl Driver {
    pub(super) fn start() -> io::Result<Self> {
        let ((alive, dropped), (reply, started)) = (oneshot::channel(), mpsc::channel());
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = reply.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(dropped);
                runtime.shutdown_background();
            }
            Err(error) => drop(reply.send(Err(error))),
        };
        std::thread::Builder::new().name("s3".to_owned()).spawn(log::with_own_subscriber(run))?;
        Ok(Self { runtime: started.recv().map_err(io::Error::other)??, _alive: alive })
    }

    /// Starts the work, and gives what waits for it.
    pub(super) fn begin<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl FnOnce() -> io::Result<T> + Send + use<T, F> {
        let (reply, answer) = mpsc::channel();
        self.runtime.spawn(async move { drop(reply.send(work.await)) });
        move || answer.recv().map_err(|_| io::Error::other("the S3 client panicked"))
    }
}

/// In place of the library's retries, which leave out deletes, conditional puts, and listings that break off.
pub(super) async fn with_retries<T, F: Future<Output = object_store::Result<T>>>(
    patience: Patience,
    request: impl Fn() -> F,
) -> object_store::Result<T> {
    let (began, mut pause) = (Instant::now(), 50);
    for _ in 1..patience.tries {
        match request().await {
            Err(error) if is_passing(&error) && began.elapsed() < patience.time => {}
            outcome => return outcome,
        }
        // Spread out, so that the processes of a cluster do not all come back at once.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(pause / 2..=pause))).await;
        pause = (pause * 2).min(2000);
    }
    request().await
}
