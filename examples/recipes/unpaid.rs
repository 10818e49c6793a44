use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Order {
    time: Timestamp,
    id: u64,
    customer: String,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Payment {
    time: Timestamp,
    order: u64,
}

fn main() -> std::process::ExitCode {
    let job = stream_job! {
        let orders = source(csv_files::<Order>("orders.csv")) |> watermarks(.time, bounded(1min));
        let payments = source(csv_files::<Payment>("payments.csv")) |> watermarks(.time, bounded(1min));
        orders
            |> key_by(.id)
            |> left_interval_join(payments |> key_by(.order), 0s..=15min)
            |> filter(|(_, payment)| payment.is_none())
            |> map(|(order, _)| order)
            |> write_csv("unpaid.csv")
    };
    job.main()
}
