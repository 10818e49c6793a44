use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Request {
    ip: String,
    path: String,
    team: Option<String>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Owner {
    ip: String,
    team: String,
}

fn main() -> std::process::ExitCode {
    let job = stream_job! {
        source(json_lines::<Request>("requests.jsonl"))
            |> lookup(.ip, csv_files::<Owner>("owners.csv"), .ip).reload_every(1min)
            |> map(|(request, owner)| Request { team: owner.map(|owner| owner.team), ..request })
            |> write_csv("enriched.csv")
    };
    job.main()
}
