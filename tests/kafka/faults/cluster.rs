//! Finds the broker that has a role, and breaks it.

use std::fs;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;

use crate::broker::{Broker, folder};
use crate::jobs::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Of a partition of the input or the output.
    Leader,
    TransactionCoordinator,
    /// It keeps a subtask's marker.
    GroupCoordinator,
}

pub struct Cluster {
    addresses: Vec<String>,
    topics: [String; 2],
    /// From when it was last seen whole.
    metadata: Option<Metadata>,
    leaders_chosen: usize,
}

impl Cluster {
    pub fn new(broker: &Broker, from: &str, to: &str) -> Self {
        let addresses = broker.address.split(',').map(str::to_owned).collect();
        Self { addresses, topics: [from.to_owned(), to.to_owned()], metadata: None, leaders_chosen: 0 }
    }

    pub fn has_replicas(&self) -> bool {
        self.addresses.len() > 1
    }

    /// Whether every broker answers, and sees all replicas in sync.
    pub fn is_whole(&mut self) -> bool {
        self.addresses.iter().all(|address| {
            let consumer: BaseConsumer = ClientConfig::new().set("bootstrap.servers", address).create().unwrap();
            let Ok(metadata) = consumer.fetch_metadata(None, Duration::from_secs(1)) else { return false };
            let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            let is_in_sync = partitions.all(|it| it.leader() > 0 && it.isr().len() == it.replicas().len());
            let is_whole = is_in_sync && metadata.brokers().len() == self.addresses.len();
            self.metadata = Some(metadata);
            is_whole
        })
    }

    pub fn broker_with(&mut self, role: Role, subtask: usize) -> usize {
        // A coordinator leads the partition of an internal topic that Java's hash of the id picks.
        let id = format!("{}-{subtask}", self.topics[1]);
        let hash = id.bytes().fold(0, |hash: i32, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let (topic, choice) = match role {
            Role::Leader => {
                self.leaders_chosen += 1;
                (self.topics[self.leaders_chosen % 2].as_str(), self.leaders_chosen / 2)
            }
            Role::TransactionCoordinator => ("__transaction_state", hash.unsigned_abs() as usize),
            Role::GroupCoordinator => ("__consumer_offsets", hash.unsigned_abs() as usize),
        };
        let topics = self.metadata.as_ref().unwrap().topics();
        let partitions = topics.iter().find(|found| found.name() == topic).unwrap().partitions();
        partitions.iter().find(|it| it.id() as usize == choice % partitions.len()).unwrap().leader() as usize
    }

    pub fn signal(&self, broker: usize, name: &str) {
        super::signal(fs::read_to_string(folder().join(format!("{broker}/pid"))).unwrap().trim(), name);
    }

    pub fn await_end(&self, broker: usize) {
        eventually("the old process is gone", || TcpStream::connect(&self.addresses[broker - 1]).is_err());
    }

    pub fn start(&self, broker: usize) {
        self.await_end(broker);
        assert!(Command::new(folder().join("start")).arg(broker.to_string()).status().unwrap().success());
    }
}
