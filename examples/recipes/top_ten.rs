use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct View {
    time: Timestamp,
    page: String,
}

fn main() -> std::process::ExitCode {
    let job = stream_job! {
        source(csv_files::<View>("views.csv"))
            |> watermarks(.time, bounded(5s))
            |> key_by(.page)
            |> window(tumbling(1min)).flat_rows()
            |> count()
            |> window_all(tumbling(1min))
            |> top(10, .value)
            |> flat_map(|ranking| ranking.value).parallelism(1)
            |> write_csv("top.csv")
    };
    job.main()
}
