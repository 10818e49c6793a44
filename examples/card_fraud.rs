//! Raises an alert when a card makes a tiny payment and then a large one within a minute, as a thief does who first
//! tries whether the card works.
//!
//! ```sh
//! cargo run --example card_fraud
//! ```

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

const TINY_CENTS: u64 = 100;
const LARGE_CENTS: u64 = 50_000;

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    card: u32,
    cents: u64,
    time: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Alert {
    card: u32,
    cents: u64,
    tried_at: i64,
}

fn alerts(payments: DataStream<Payment>) -> DataStream<Alert> {
    stream! {
        payments
            |> watermarks(.time, bounded(0s))
            |> key_by(.card)
            |> pattern(|payment| payment.cents < TINY_CENTS)
            |> next(|payment| payment.cents >= LARGE_CENTS)
            |> within(1min)
            |> matches()
            |> map(|(tiny, large)| Alert { card: large.card, cents: large.cents, tried_at: tiny.time })
    }
}

/// An hour of payments by 20 cards. Each card pays every 20 seconds, and card 7 is misused every 10 minutes.
fn payments() -> impl Iterator<Item = Payment> {
    (0..3_600).map(|second| {
        let cents = match second % 600 {
            // Card 3 buys a song, and a bicycle only much later.
            3 | 7 => 99,
            27 | 303 => 89_900,
            _ => 500 + second * 37 % 4_000,
        };
        Payment { card: second as u32 % 20, cents, time: second as i64 * 1_000 }
    })
}

fn main() -> std::process::ExitCode {
    stream_job! { source(elements(payments())) |> pipe(alerts) |> print() }.name("Card Fraud").main()
}

#[cfg(test)]
mod tests {
    use stream_dsl::JobError;
    use stream_dsl::testing::Harness;

    use super::*;

    fn alerts_for(payments: impl IntoIterator<Item = Payment>) -> Result<Vec<Alert>, JobError> {
        let mut harness = Harness::new();
        let (input, stream) = harness.input();
        let output = harness.output(alerts(stream));
        harness.send_all(&input, payments)?;
        harness.end().map(|()| output.take())
    }

    #[test]
    fn the_large_payment_must_come_within_a_minute() -> Result<(), JobError> {
        let pair = |time| [Payment { card: 1, cents: 50, time: 0 }, Payment { card: 1, cents: 70_000, time }];
        assert_eq!(alerts_for(pair(59_999))?, [Alert { card: 1, cents: 70_000, tried_at: 0 }]);
        assert_eq!(alerts_for(pair(60_000))?, []);
        Ok(())
    }

    #[test]
    fn only_card_7_is_misused() -> Result<(), JobError> {
        assert_eq!(Vec::from_iter(alerts_for(payments())?.iter().map(|alert| alert.card)), [7; 6]);
        Ok(())
    }
}
