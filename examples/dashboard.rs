//! A made-up shop to watch in the dashboard. One stage is too slow, and one input is behind the other.
//!
//! `cargo run --features ui --example dashboard`, then open <http://127.0.0.1:8081>.

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

const LATE: OutputTag<Entry> = OutputTag::new("late");
const PAYMENT_DELAY: Millis = Millis::seconds(20);

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    customer: u64,
    cents: i64,
    time: i64,
}

fn now() -> i64 {
    Millis::from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()).get()
}

/// A third of all orders are one customer's, which skews the stage after `key_by` from a parallelism of 3 on.
fn order(number: u64) -> Entry {
    Entry { customer: if number.is_multiple_of(3) { 0 } else { number % 5_000 }, cents: 1_999, time: now() }
}

/// One payment in 200 comes a minute after the others, and is late.
fn payment(number: u64) -> Entry {
    let delay = if number % 200 == 199 { PAYMENT_DELAY + Millis::seconds(60) } else { PAYMENT_DELAY };
    Entry { customer: number % 5_000, cents: -1_999, time: now() - delay.get() }
}

/// Stands in for a call to a slow service.
fn looks_fraudulent(order: &Entry) -> bool {
    if order.customer % 11 == 1 {
        thread::sleep(Duration::from_micros(500));
    }
    order.customer % 97 == 96
}

fn main() -> ExitCode {
    let (bank, payments) = channel_source();
    thread::spawn(move || {
        (0..).map(payment).try_for_each(|payment| {
            thread::sleep(Duration::from_millis(2));
            bank.send(payment)
        })
    });

    let job = stream_job! {
        let orders = source(sequence(0u64..)).name("Orders").parallelism(1)
            |> map(order).name("Parse Order")
            |> watermarks(.time, bounded(1s)).name("Order Time")
            |> process(|order, ctx| {
                if looks_fraudulent(&order) { ctx.count("suspect orders", 1) } else { ctx.emit(order) }
            }).name("Fraud Check");

        let payments = source(payments).name("Payments") |> watermarks(.time, bounded(1s)).name("Payment Time");

        let balances = orders |> union(payments)
            |> key_by(.customer)
            |> window(tumbling(2s)).late_to(LATE)
            |> sum(.cents).name("Balance");

        balances |> discard().name("Ledger");
        balances |> side_output(LATE) |> discard().name("Corrections")
    };
    job.name("Shop")
        .parallelism(2)
        .parameter("region", "eu-west")
        .parameter("bank.token", "made up")
        .ui("127.0.0.1:8081")
        .main()
}
