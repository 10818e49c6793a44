//! Starting and waking threads.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{Builder, JoinHandle, Thread};

use stream_operators::log;

use crate::JobError;

pub(crate) fn spawn_thread<T: Send + 'static>(
    builder: Builder,
    run: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, JobError> {
    builder
        .spawn(log::with_own_subscriber(run))
        .map_err(|error| JobError::setup(format!("cannot start a thread: {error}")))
}

/// A waker that unparks the calling thread.
pub(crate) fn unparking() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(std::thread::current())).into()
}
