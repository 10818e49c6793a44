//! The consumer that the readers of one worker share, and the thread that does its waiting.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use stream_operators::BoxError;

use crate::kafka::KafkaCluster;
use crate::kafka::client::ConsumerClient;
use crate::kafka::lookup::{COORDINATOR_QUERY, Lookup, Partition, offset_list};
use crate::kafka::reports::Reports;
use crate::lock;

const PROBE_PERIOD: Duration = Duration::from_secs(5);
/// How long the end of a job waits for its last offsets to reach the group.
const CLOSING_TIME: Duration = Duration::from_secs(7);

const DEFAULTS: [(&str, &str); 10] = [
    // librdkafka assigns no partition without a group. Nothing is ever committed to this one.
    ("group.id", "stream-dsl"),
    ("isolation.level", "read_committed"),
    // Going on from another offset would skip or repeat messages in silence.
    ("auto.offset.reset", "error"),
    ("check.crcs", "true"),
    ("enable.auto.offset.store", "false"),
    // This is for each partition. With so small a queue, the fetcher must come back soon after it was full.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    // No group is joined, so this only limits how long a commit waits for the coordinator.
    ("session.timeout.ms", "6000"),
    COORDINATOR_QUERY,
];

/// A consumer that is told what to read, and says when it has come to a partition's end.
pub(super) fn connect(cluster: &KafkaCluster, overrides: &[(&str, &str)]) -> Result<ConsumerClient, BoxError> {
    let mut config = cluster.config(&DEFAULTS)?;
    config.set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    config.extend(overrides.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    cluster.client(&config)
}

/// Whether librdkafka tries the same fetch again after this error, and that may work. It skips a message that it cannot
/// read, so of its own errors only those that are known to be harmless pass.
pub(super) fn is_passing(error: &KafkaError) -> bool {
    let KafkaError::MessageConsumption(code) = *error else { return false };
    match code {
        Code::TopicAuthorizationFailed | Code::UnsupportedCompressionType | Code::MessageSizeTooLarge => false,
        Code::UnknownPartition | Code::UnknownTopic | Code::BrokerTransportFailure | Code::AllBrokersDown => true,
        Code::OperationTimedOut | Code::Resolve | Code::Unknown => true,
        from_broker => from_broker as i32 > 0,
    }
}

enum Request {
    Probe,
    Mirror(Partition, i64),
    Close,
}

/// One set of connections for all the partitions of a worker. It closes when its last reader is dropped.
pub(super) struct SharedConsumer {
    state: Arc<State>,
    requests: Sender<Request>,
    closed: Mutex<Receiver<()>>,
    /// librdkafka tells these only for all partitions at once, so they are kept until a reader polls.
    passed: Mutex<Option<BTreeMap<Partition, i64>>>,
}

struct State {
    lookup: Lookup,
    readers: Mutex<BTreeMap<Partition, Waker>>,
    /// Where each partition ended at the last probe.
    ends: Mutex<BTreeMap<Partition, i64>>,
    failure: OnceLock<String>,
}

impl SharedConsumer {
    pub fn connect(cluster: &KafkaCluster) -> Result<Self, BoxError> {
        let lookup = Lookup { cluster: cluster.clone(), consumer: connect(cluster, &[])?, job_is_running: true };
        let state =
            Arc::new(State { lookup, readers: Mutex::default(), ends: Mutex::default(), failure: OnceLock::new() });
        let ((requests, inbox), (closing, closed)) = (channel(), channel());
        let served = state.clone();
        thread::Builder::new().name("kafka consumer".to_owned()).spawn(move || {
            served.serve(&inbox);
            drop((served, closing));
        })?;
        Ok(Self { state, requests, closed: Mutex::new(closed), passed: Mutex::default() })
    }

    /// Starts to fetch `partition` into a queue of its own, so that each partition is read at its own pace.
    pub fn assign(&self, partition: &Partition, at: Offset, waker: Waker) -> Result<PartitionQueue<Reports>, BoxError> {
        let consumer = &self.state.lookup.consumer;
        // Before the assignment, or the first messages could go to the consumer's common queue.
        let queue = consumer.split_partition_queue(&partition.topic, partition.index);
        let mut queue = queue.ok_or_else(|| self.error(&format!("cannot open {partition}")))?;
        lock(&self.state.readers).insert(partition.clone(), waker.clone());
        queue.set_nonempty_callback(move || waker.wake_by_ref());
        let assigned = offset_list([(partition, at)]).and_then(|list| consumer.incremental_assign(&list));
        assigned.map_err(|error| self.error(&format!("cannot open {partition}: {error}")))?;
        // The probe also tells the consumer of a partition that is newer than its metadata.
        self.request(Request::Probe);
        Ok(queue)
    }

    pub fn unassign(&self, partition: &Partition) {
        lock(&self.state.readers).remove(partition);
        // At worst it goes on fetching into a queue that is bounded and that nobody reads.
        let _ = offset_list([(partition, Offset::Invalid)])
            .and_then(|list| self.state.lookup.consumer.incremental_unassign(&list));
    }

    /// Commits an offset to the group, in the background.
    pub fn mirror(&self, partition: Partition, offset: i64) {
        self.request(Request::Mirror(partition, offset));
    }

    /// Fails once the partitions have been out of reach for the cluster's timeout.
    pub fn check(&self) -> Result<(), BoxError> {
        self.state.failure.get().map_or(Ok(()), |failure| Err(failure.as_str().into()))
    }

    /// The offset after the last message or transaction's mark that a poll has taken from the partition's queue.
    pub fn passed(&self, partition: &Partition) -> Option<i64> {
        let ask = || {
            let positions = self.state.lookup.consumer.position().unwrap_or_default();
            let known = positions.to_topic_map().into_iter().filter_map(|((topic, index), offset)| match offset {
                Offset::Offset(offset) => Some((Partition { topic, index }, offset)),
                _ => None,
            });
            known.collect()
        };
        lock(&self.passed).get_or_insert_with(ask).get(partition).copied()
    }

    pub fn note_poll(&self) {
        *lock(&self.passed) = None;
    }

    pub fn probed_end(&self, partition: &Partition) -> Option<i64> {
        lock(&self.state.ends).get(partition).copied()
    }

    pub fn reports(&self) -> &Reports {
        self.state.lookup.consumer.context()
    }

    pub fn patience(&self) -> Duration {
        self.state.lookup.cluster.patience()
    }

    pub fn error(&self, what: &str) -> BoxError {
        self.state.lookup.cluster.error(what)
    }

    fn request(&self, request: Request) {
        // The thread listens until `Close`.
        let _ = self.requests.send(request);
    }
}

impl Drop for SharedConsumer {
    fn drop(&mut self) {
        self.request(Request::Close);
        if self.check().is_ok() {
            let _ = lock(&self.closed).recv_timeout(CLOSING_TIME);
        }
    }
}

impl State {
    fn serve(&self, inbox: &Receiver<Request>) {
        let (mut next_probe, mut warned) = (Instant::now() + PROBE_PERIOD, false);
        loop {
            let first = match inbox.recv_timeout(next_probe.saturating_duration_since(Instant::now())) {
                Ok(request) => request,
                Err(RecvTimeoutError::Timeout) => Request::Probe,
                Err(RecvTimeoutError::Disconnected) => Request::Close,
            };
            let (mut offsets, mut closing) = (BTreeMap::new(), false);
            for request in [first].into_iter().chain(inbox.try_iter()) {
                match request {
                    Request::Probe => next_probe = Instant::now(),
                    Request::Mirror(partition, offset) => drop(offsets.insert(partition, offset)),
                    Request::Close => closing = true,
                }
            }
            if !offsets.is_empty() {
                let outcome = self.commit(&offsets);
                // The checkpoint has the offsets that count, so the job goes on.
                if let (Err(error), false) = (&outcome, warned) {
                    stream_operators::log::warn(&error.to_string());
                }
                warned = outcome.is_err();
            }
            if closing {
                return;
            }
            if next_probe <= Instant::now() {
                if let Err(error) = self.probe() {
                    self.failure.get_or_init(|| error.to_string());
                }
                // Also so that a reader notices when it has waited too long.
                lock(&self.readers).values().for_each(Waker::wake_by_ref);
                next_probe = Instant::now() + PROBE_PERIOD;
            }
        }
    }

    fn commit(&self, offsets: &BTreeMap<Partition, i64>) -> Result<(), BoxError> {
        let Lookup { cluster, consumer, .. } = &self.lookup;
        let list = offset_list(offsets.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))))?;
        self.lookup.commit_once(list).map_err(|error| {
            let group = self.lookup.group();
            let reason = consumer.context().explain(&error);
            cluster.error(format_args!("the offsets of the group {group:?} are not up to date: {reason}"))
        })
    }

    /// librdkafka tries for ever, so a lost broker looks like a quiet topic unless somebody asks it something.
    fn probe(&self) -> Result<(), BoxError> {
        self.lookup.read_reports();
        let partitions = Vec::from_iter(lock(&self.readers).keys().cloned());
        let mut topics = Vec::from_iter(partitions.iter().map(|partition| partition.topic.clone()));
        topics.dedup();
        if !self.lookup.partitions(&topics)?.is_empty() {
            let ends = self.lookup.ends(&partitions)?;
            *lock(&self.ends) = partitions.into_iter().zip(ends).collect();
        }
        Ok(())
    }
}
