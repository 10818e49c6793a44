use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Entry {
    time: Timestamp,
    service: String,
    level: String,
}

fn main() -> std::process::ExitCode {
    let webhook = std::env::var("WEBHOOK_URL").expect("set WEBHOOK_URL");
    let job = stream_job! {
        source(json_lines::<Entry>("app.log").follow())
            |> watermarks(.time, bounded(5s).advance_by_clock(10s))
            |> filter(|entry| entry.level == "error")
            |> key_by(.service)
            |> window(tumbling(1min)).flat_rows()
            |> count()
            |> filter(|errors| errors.value >= 10)
            |> sink(http_sink(webhook))
    };
    job.drop_late().checkpoint_dir("saved").main()
}
