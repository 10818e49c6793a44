//! Feeds the job the numbers from 0 on, and counts what it has committed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, Producer};

use super::DEADLINE;
use crate::broker::{Broker, list, record};

#[derive(Default)]
struct Counts {
    sent: AtomicU64,
    committed: AtomicU64,
    is_input_over: AtomicBool,
}

pub struct Traffic {
    counts: Arc<Counts>,
    feeder: Option<JoinHandle<()>>,
}

impl Traffic {
    pub fn start(broker: &Broker, from: &str, to: &str) -> Self {
        let (counts, mut config) = (Arc::<Counts>::default(), broker.config());
        config.set("reconnect.backoff.max.ms", "500").set("topic.metadata.refresh.interval.ms", "1000");
        config.set("socket.timeout.ms", "3000");
        let producer = config.set("enable.idempotence", "true").set("linger.ms", "50").create().unwrap();
        config.set("group.id", "watcher").set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        let consumer: BaseConsumer = config.set("fetch.wait.max.ms", "100").create().unwrap();
        consumer.assign(&list(to, 4, Offset::Beginning)).unwrap();
        let watched = Arc::downgrade(&counts);
        thread::spawn(move || {
            while let Some(counts) = watched.upgrade() {
                if consumer.poll(Duration::from_millis(100)).is_some_and(|message| message.is_ok()) {
                    counts.committed.fetch_add(1, Relaxed);
                }
            }
        });
        let (fed, from) = (counts.clone(), from.to_owned());
        Self { counts, feeder: Some(thread::spawn(move || feed(&producer, &from, &fed))) }
    }

    pub fn sent(&self) -> u64 {
        self.counts.sent.load(Relaxed)
    }

    pub fn committed(&self) -> u64 {
        self.counts.committed.load(Relaxed)
    }

    /// Gives how many numbers the input has.
    pub fn finish_input(&mut self) -> u64 {
        self.counts.is_input_over.store(true, Relaxed);
        self.feeder.take().unwrap().join().unwrap();
        self.sent()
    }
}

fn feed(producer: &BaseProducer, topic: &str, counts: &Counts) {
    while !counts.is_input_over.load(Relaxed) {
        for _ in 0..20 {
            let number = counts.sent.fetch_add(1, Relaxed).to_string();
            producer.send(record(topic, &number).key(number.as_bytes())).map_err(|(error, _)| error).unwrap();
        }
        producer.poll(Duration::from_millis(1));
        sleep(Duration::from_millis(50));
    }
    producer.flush(DEADLINE).unwrap();
}
