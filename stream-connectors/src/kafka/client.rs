//! Keeps librdkafka from hanging a job.
//!
//! Some of its calls take no timeout or do not keep theirs, as `send_offsets_to_transaction` when a broker restarts. And
//! closing a client waits for its threads. So these run on a thread of their own, which is left behind if it is late.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::BaseProducer;

use super::reports::Reports;

const CLOSING_TIME: Duration = Duration::from_secs(2);

pub(super) type ConsumerClient = Client<BaseConsumer<Reports>>;
pub(super) type ProducerClient = Client<BaseProducer<Reports>>;

/// A consumer, producer or admin client. It is `None` only while it is dropped.
pub(super) struct Client<C: Send + Sync + 'static>(Option<Arc<C>>);

impl<C: Send + Sync + 'static> Client<C> {
    pub fn new(connection: C) -> Self {
        Self(Some(Arc::new(connection)))
    }

    /// Gives up on `call` after `limit`. It may still take effect later.
    pub fn within(
        &self,
        limit: Duration,
        call: impl FnOnce(&C) -> KafkaResult<()> + Send + 'static,
    ) -> KafkaResult<()> {
        let connection = Arc::clone(self);
        run_within(limit, move || call(&connection))
    }
}

impl<C: Send + Sync + 'static> Deref for Client<C> {
    type Target = Arc<C>;

    fn deref(&self) -> &Arc<C> {
        self.0.as_ref().expect("the client is not being dropped")
    }
}

impl<C: Send + Sync + 'static> Drop for Client<C> {
    fn drop(&mut self) {
        let Some(connection) = self.0.take() else { return };
        let _ = run_within(CLOSING_TIME, move || {
            drop(connection);
            Ok(())
        });
    }
}

fn run_within(limit: Duration, work: impl FnOnce() -> KafkaResult<()> + Send + 'static) -> KafkaResult<()> {
    let (sender, outcome) = channel();
    let started = thread::Builder::new().name("kafka call".to_owned()).spawn(move || drop(sender.send(work())));
    started.map_err(|error| KafkaError::ClientCreation(format!("cannot start a thread: {error}")))?;
    outcome.recv_timeout(limit).unwrap_or(Err(KafkaError::Global(RDKafkaErrorCode::OperationTimedOut)))
}
