//! The broker under test, and plain clients that write to it and read from it.

use std::io::{Write, stderr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, process, thread};

use futures_lite::future::block_on;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::jobs::{DEADLINE, eventually};

pub struct Broker {
    pub address: String,
    pub mock: Option<MockCluster<'static, DefaultProducerContext>>,
}

/// A name that no other test or earlier run has used.
pub fn unique(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    format!("{prefix}-{now}-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// See `.ci/kafka` for what it holds.
pub fn folder() -> PathBuf {
    env::var_os("KAFKA_FOLDER").unwrap().into()
}

impl Broker {
    pub fn new() -> Self {
        env::var("KAFKA_BROKERS").map_or_else(|_| Self::mock(), |address| Self { address, mock: None })
    }

    /// For a test that breaks the broker on purpose.
    pub fn mock() -> Self {
        let mock = MockCluster::new(1).unwrap();
        Self { address: mock.bootstrap_servers(), mock: Some(mock) }
    }

    /// Apache Kafka, as `.ci/kafka` starts it.
    pub fn real() -> Option<Self> {
        if env::var_os("KAFKA_FOLDER").is_some() {
            return Some(Self::new());
        }
        let notice = format!("skipped {}: it needs Kafka; run it under .ci/kafka\n", thread::current().name().unwrap());
        assert!(env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "{notice}");
        // Unlike `eprintln!`, this is shown though the test passes.
        stderr().write_all(notice.as_bytes()).unwrap();
        None
    }

    /// Runs one of Kafka's own tools, and gives what it prints.
    pub fn tool(&self, class: &str, arguments: &str) -> String {
        let mut tool = Command::new(folder().join("tool"));
        let ran = tool.args([class, "--bootstrap-server", &self.address]).args(arguments.split(' ')).output().unwrap();
        assert!(ran.status.success(), "{class}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn topic(&self, partitions: i32) -> String {
        self.create(&unique("topic"), partitions, &[])
    }

    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) -> String {
        if let Some(mock) = &self.mock {
            mock.create_topic(topic, partitions, 1).unwrap();
        } else {
            let new = NewTopic::new(topic, partitions, TopicReplication::Fixed(-1));
            self.add(&settings.iter().fold(new, |new, (name, value)| new.set(name, value)));
        }
        self.await_partitions(topic, partitions);
        topic.to_owned()
    }

    /// A topic of one partition that only its leader has.
    pub fn unreplicated_topic(&self) -> String {
        let topic = unique("topic");
        self.add(&NewTopic::new(&topic, 1, TopicReplication::Fixed(1)).set("min.insync.replicas", "1"));
        self.await_partitions(&topic, 1);
        topic
    }

    fn add(&self, topic: &NewTopic<'_>) {
        block_on(self.admin().create_topics([topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Deletes a topic of one partition, and makes it again.
    pub fn remake(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(topic, 0);
        self.create(topic, 1, &[]);
    }

    /// Does to partition 0 what retention does.
    pub fn delete_before(&self, topic: &str, offset: Offset) {
        let answer = block_on(self.admin().delete_records(&list(topic, 1, offset), &AdminOptions::new())).unwrap();
        answer.elements()[0].error().unwrap();
    }

    pub fn configure(&self, topic: &str, name: &str, value: &str) {
        let (admin, topic) = (self.admin(), ResourceSpecifier::Topic(topic));
        let change = AlterConfig::new(topic).set(name, value);
        block_on(admin.alter_configs([&change], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("the broker has the setting", || {
            let settings = block_on(admin.describe_configs([&topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
            settings.get(name).unwrap().value.as_deref() == Some(value)
        });
    }

    pub fn grow(&self, topic: &str, partitions: i32) {
        let new = NewPartitions::new(topic, partitions as usize);
        block_on(self.admin().create_partitions([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(topic, partitions);
    }

    fn await_partitions(&self, topic: &str, partitions: i32) {
        eventually("the partitions exist", || self.partition_count(topic) == partitions);
    }

    fn partition_count(&self, topic: &str) -> i32 {
        let consumer: BaseConsumer = self.config().create().unwrap();
        consumer.fetch_metadata(Some(topic), DEADLINE).unwrap().topics()[0].partitions().len() as i32
    }

    pub fn produce<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        send(&self.config().set("enable.idempotence", "true").create().unwrap(), records);
    }

    /// Writes numbers as JSON, each with itself as its timestamp.
    pub fn numbers(&self, topic: &str, partition: i32, numbers: impl IntoIterator<Item = i64>) {
        let numbers = Vec::from_iter(numbers.into_iter().map(|number| (number, number.to_string())));
        self.produce(numbers.iter().map(|(number, text)| record(topic, text).partition(partition).timestamp(*number)));
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", group).set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        config.set("isolation.level", "read_committed").set("fetch.wait.max.ms", "20").create().unwrap()
    }

    /// All that a reader with `read_committed` sees now.
    pub fn read(&self, topic: &str) -> Vec<OwnedMessage> {
        let (consumer, mut unfinished) = (self.consumer("reader"), Vec::from_iter(0..self.partition_count(topic)));
        consumer.assign(&list(topic, unfinished.len() as i32, Offset::Beginning)).unwrap();
        let mut messages = Vec::new();
        while !unfinished.is_empty() {
            match consumer.poll(DEADLINE).expect("no message and no end") {
                Err(KafkaError::PartitionEOF(partition)) => unfinished.retain(|other| *other != partition),
                message => messages.push(message.unwrap().detach()),
            }
        }
        messages
    }

    pub fn read_numbers(&self, topic: &str) -> Vec<i64> {
        let number = |message: &OwnedMessage| serde_json::from_slice(message.payload().unwrap()).unwrap();
        crate::jobs::sorted(self.read(topic).iter().map(number))
    }

    pub fn group_offsets(&self, group: &str, topic: &str) -> Vec<Offset> {
        let question = list(topic, self.partition_count(topic), Offset::Invalid);
        let answer = match self.consumer(group).committed_offsets(question, DEADLINE) {
            Err(KafkaError::MetadataFetch(RDKafkaErrorCode::GroupIdNotFound)) => return Vec::new(),
            answer => answer.unwrap(),
        };
        answer.elements().iter().map(|element| element.offset()).collect()
    }

    pub fn set_group_offset(&self, group: &str, topic: &str, offset: i64) {
        let offsets = list(topic, 1, Offset::Offset(offset));
        self.consumer(group).commit(&offsets, rdkafka::consumer::CommitMode::Sync).unwrap();
    }
}

pub fn list(topic: &str, partitions: i32, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    (0..partitions).for_each(|partition| list.add_partition_offset(topic, partition, offset).unwrap());
    list
}

pub fn record<'a>(topic: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> BaseRecord<'a, [u8], [u8]> {
    BaseRecord::to(topic).payload(value.as_ref())
}

pub fn send<'a>(producer: &BaseProducer, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
    records.into_iter().for_each(|record| producer.send(record).map_err(|(error, _)| error).unwrap());
    producer.flush(DEADLINE).unwrap();
}
