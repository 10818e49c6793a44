//! The Kafka contestants. They are a program of their own, as librdkafka is slow to build.

mod plain;

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use rdkafka::mocking::MockCluster;
use stream_dsl::prelude::*;
use workloads::Order;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTITIONS: i32 = 4;
const WORKERS: usize = 2;
const ROUND_TRIP: Duration = Duration::from_millis(80);

#[derive(Parser)]
enum Task {
    /// Makes a topic with so many orders
    Create { brokers: String, topic: String, orders: u64 },
    /// Fails unless the topic has each of so many orders once, and deletes it
    Check { brokers: String, topic: String, orders: u64 },
    /// Copies a topic exactly once, with a checkpoint each second
    Copy { brokers: String, from: String, to: String, folder: PathBuf },
    /// Writes so many orders to librdkafka's mock, which answers after 80 ms
    Distant { writer: Writer, orders: u64 },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Writer {
    Ours,
    Plain,
    Idempotent,
}

fn order(id: u64) -> Order {
    Order {
        id,
        time: 1_700_000_000_000 + id as i64,
        customer: format!("customer-{}", id * 2_654_435_761 % 100_000),
        item: format!("item-{}", id % 1000),
        quantity: (id % 9 + 1) as u32,
        price: (id % 400) as f64 / 4.0,
        paid: !id.is_multiple_of(3),
    }
}

fn by_customer(brokers: &str, topic: &str) -> stream_dsl::connectors::KafkaSink<Order> {
    kafka_sink(brokers, topic).key(|order: &Order| order.customer.clone())
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Create { brokers, topic, orders } => {
            plain::create(&brokers, &topic)?;
            plain::write(&brokers, &topic, orders, true)
        }
        Task::Check { brokers, topic, orders } => {
            plain::check(&brokers, &topic, orders)?;
            plain::delete(&brokers, &topic)
        }
        Task::Copy { brokers, from, to, folder } => {
            let orders = kafka(&brokers, [from]).json::<Order>().end_at(KafkaOffset::Latest);
            let job = Job::new().add(source(orders).sink(by_customer(&brokers, &to).exactly_once(&to)));
            let job = job.parallelism(WORKERS).checkpoint_dir(folder).checkpoint_interval(Millis::seconds(1));
            let began = Instant::now();
            job.execute()?;
            tell(began.elapsed())
        }
        Task::Distant { writer, orders } => distant(writer, orders),
    }
}

fn distant(writer: Writer, orders: u64) -> Result<()> {
    let mock = MockCluster::new(1)?;
    mock.create_topic("orders", PARTITIONS, 1)?;
    mock.broker_round_trip_time(1, ROUND_TRIP)?;
    let (brokers, began) = (mock.bootstrap_servers(), Instant::now());
    if writer == Writer::Ours {
        Job::new()
            .add(source(sequence(0..orders)).map(order).sink(by_customer(&brokers, "orders")))
            .parallelism(1)
            .execute()?;
    } else {
        plain::write(&brokers, "orders", orders, writer == Writer::Idempotent)?;
    }
    let elapsed = began.elapsed();
    let written = plain::count(&brokers, "orders")?;
    ensure!(written == orders, "the broker has {written} of {orders} orders");
    tell(elapsed)
}

/// Prints the time as an outcome, and stays until standard input ends, so that its peak memory can be read.
fn tell(elapsed: Duration) -> Result<()> {
    println!("{}", serde_json::to_string(&workloads::Outcome { elapsed, ..Default::default() })?);
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
