//! Joins each order to the payment that follows within 15 minutes, and gives each hour's takings and unpaid orders.
//! Orders come in time order, and payments up to 20 minutes out of it. A record that is later than that fails the job.
//!
//! ```sh
//! cargo run --example order_payments
//! ```

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

const MINUTE: i64 = Millis::minutes(1).get();

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: i64,
    cents: u64,
    time: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    order: i64,
    time: i64,
}

fn takings(orders: DataStream<Order>, payments: DataStream<Payment>) -> DataStream<Windowed<(), (u64, u64)>> {
    stream! {
        let payments = payments |> watermarks(.time, bounded(20min)) |> key_by(.order);
        orders
            |> watermarks(.time, bounded(0s))
            |> key_by(.id)
            |> left_interval_join(payments, 0s..=15min)
            |> window_all(tumbling(1h))
            |> summarize(
                sum(.0.cents).only(|(_, payment)| payment.is_some()),
                count().only(|(_, payment)| payment.is_none()),
            )
    }
}

/// One every minute.
fn orders() -> impl Iterator<Item = Order> {
    (0..180).map(|id| Order { id, cents: 2_500, time: id * MINUTE })
}

/// Of every ten orders, one is paid too late and one never.
fn payments() -> impl Iterator<Item = Payment> {
    orders().filter(|order| order.id % 10 != 9).map(|order| {
        let minutes = if order.id % 10 == 4 { 16 } else { 2 };
        Payment { order: order.id, time: order.time + minutes * MINUTE }
    })
}

fn main() -> std::process::ExitCode {
    let takings = takings(source(elements(orders())), source(elements(payments())));
    let job = stream_job! { takings |> map(|hour| (Timestamp::from_millis(hour.start), hour.value.0, hour.value.1)) |> print() };
    job.name("Order Payments").main()
}

#[cfg(test)]
mod tests {
    use stream_dsl::JobError;
    use stream_dsl::testing::Harness;

    use super::*;

    #[test]
    fn an_order_counts_in_the_hour_of_its_timely_payment() -> Result<(), JobError> {
        let mut harness = Harness::new();
        let ((order_input, order_stream), (payment_input, payment_stream)) = (harness.input(), harness.input());
        let paid_orders =
            harness.output(takings(order_stream, payment_stream).map(|hour| (hour.value.0 / 2_500, hour.value.1)));
        harness.send_all(&payment_input, payments())?;
        harness.send_all(&order_input, orders())?;
        harness.end()?;
        // Each hour's last paid order is paid as the next hour begins. An order is unpaid after its 15 minutes.
        assert_eq!(paid_orders.take(), [(47, 9), (48, 12), (48, 12), (1, 3)]);
        assert_eq!(harness.report().late_records, 0);
        Ok(())
    }
}
