use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Payment {
    time: Timestamp,
    id: String,
    cents: u64,
}

fn main() -> std::process::ExitCode {
    let job = stream_job! {
        source(csv_files::<Payment>("payments.csv"))
            |> watermarks(.time, bounded(1min))
            |> key_by(.id)
            |> distinct(1h)
            |> write_csv("unique.csv")
    };
    job.main()
}
