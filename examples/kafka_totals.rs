//! Adds up each customer's orders by the minute, from one Kafka topic into another.
//!
//! ```sh
//! cargo run --features kafka --example kafka_totals -- --brokers localhost:9092 --checkpoint-dir checkpoints
//! ```
//!
//! Both topics must exist. An order is JSON such as `{"customer": "ada", "cents": 1250}`, and its time is that of its
//! message. Orders that do not parse, or that come after their minute has closed, are reported on standard error.

use std::process::ExitCode;

use clap::Parser;
use serde::{Deserialize, Serialize};
use stream_dsl::connectors::KafkaMessage;
use stream_dsl::prelude::*;

#[derive(Parser)]
struct Arguments {
    /// The Kafka brokers, with commas between them
    #[arg(long, default_value = "localhost:9092")]
    brokers: String,
    /// A property of librdkafka, as NAME=VALUE
    #[arg(long, value_parser = property)]
    set: Vec<(String, String)>,
    /// Write each total exactly once, in transactions with this id
    #[arg(long, value_name = "ID")]
    exactly_once: Option<String>,
    /// End after the orders that are there at the start
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    customer: String,
    cents: u64,
}

const BAD: OutputTag<Rejected> = OutputTag::new("bad orders");
const LATE: OutputTag<KafkaMessage<Order>> = OutputTag::new("late orders");

fn main() -> ExitCode {
    let Arguments { brokers, set, exactly_once, once, flags } = Arguments::parse();
    let cluster = set.into_iter().fold(KafkaCluster::new(brokers), |cluster, (name, value)| cluster.set(name, value));

    let mut orders = kafka(cluster.clone(), ["orders"]).json_messages::<Order>().group("totals").rejects_to(BAD);
    if once {
        orders = orders.end_at(KafkaOffset::Latest);
    }
    let mut totals = kafka_sink(cluster, "totals").key(|total: &Windowed<String, u64>| total.key.clone());
    if let Some(id) = exactly_once {
        totals = totals.exactly_once(id);
    }

    let job = stream_job! {
        let orders = source(orders);
        orders |> side_output(BAD) |> for_each(|bad| eprintln!("skipped {bad}"));
        let minutes = orders
            |> watermarks(.timestamp, bounded(5s).idle_after(1min))
            |> key_by(.value.customer)
            |> window(tumbling(1min)).late_to(LATE)
            |> fold(0, |total, order| total + order.value.cents);
        minutes |> side_output(LATE) |> for_each(|order| eprintln!("skipped a late order of {}", order.value.customer));
        minutes |> sink(totals)
    };
    job.name("Order totals").main_with(flags)
}
