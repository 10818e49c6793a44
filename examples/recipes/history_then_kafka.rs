use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Sale {
    shop: String,
    cents: u64,
}

fn main() -> std::process::ExitCode {
    let brokers = std::env::var("KAFKA_BROKERS").expect("set KAFKA_BROKERS");
    let end_of_history: Timestamp = "2025-03-01T00:00:00Z".parse().unwrap();
    let history = json_lines::<Sale>("history/*.jsonl");
    let live = kafka(brokers, ["sales"]).json::<Sale>().start_at(KafkaOffset::Time(end_of_history.millis()));
    let job = stream_job! {
        source(history.then(live))
            |> key_by(.shop)
            |> sum(.cents)
            |> write_csv("totals.csv")
    };
    job.checkpoint_dir("saved").main()
}
