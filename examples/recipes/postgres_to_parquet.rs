use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Order {
    id: i64,
    cents: i64,
}

fn main() -> std::process::ExitCode {
    let url = std::env::var("DATABASE_URL").expect("set DATABASE_URL");
    let job = stream_job! {
        source(postgres_changes::<Order>(&url, "orders"))
            |> watermarks(.time, bounded(1min))
            |> write_parquet(part_files("changes").partition_by_time(1d))
    };
    job.checkpoint_dir("saved").main()
}
