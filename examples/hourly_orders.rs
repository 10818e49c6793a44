//! Follows a table of orders in Postgres, and writes each shop's takings by the hour as Parquet.
//!
//! ```sql
//! CREATE TABLE orders (id bigserial PRIMARY KEY, shop text NOT NULL, cents bigint NOT NULL, placed timestamptz NOT NULL);
//! ALTER TABLE orders REPLICA IDENTITY FULL;
//! ```
//!
//! ```sh
//! cargo run --features parquet,postgres --example hourly_orders -- postgres://localhost/shop takings --checkpoint-dir saved
//! ```
//!
//! An order counts as it was first seen. One that comes after its hour has been written is reported on standard error.

use std::process::ExitCode;

use clap::Parser;
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

#[derive(Parser)]
struct Arguments {
    /// The database; PGPASSWORD can hold the password
    url: String,
    /// A folder, or with the feature `s3` a place such as s3://bucket/takings
    output: String,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: i64,
    shop: String,
    cents: i64,
    placed: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Takings {
    pub(crate) start: Timestamp,
    pub(crate) shop: String,
    pub(crate) cents: i64,
}

const LATE: OutputTag<Order> = OutputTag::new("late orders");

pub(crate) fn job(url: &str, output: &str) -> Job {
    stream_job! {
        let hours = source(postgres_changes::<Order>(url, "orders"))
            |> filter(|change| change.before.is_none())
            |> flat_map(|change| change.after)
            |> watermarks(.placed, bounded(1min).advance_by_clock(1min))
            |> key_by(.shop)
            |> window(tumbling(1h)).late_to(LATE)
            |> fold(0, |total, order| total + order.cents);
        hours |> side_output(LATE) |> for_each(|order| eprintln!("order {} is too late for its hour", order.id));
        hours
            |> map(|row| Takings { start: Timestamp::from_millis(row.start), shop: row.key, cents: row.value })
            |> write_parquet(part_files(output).partition_by_time(1h))
    }
}

fn main() -> ExitCode {
    let Arguments { url, output, flags } = Arguments::parse();
    job(&url, &output).name("Hourly takings").main_with(flags)
}
