use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Stats {
    hits: u32,
    mean: f64,
}

fn main() {
    let _job = stream_job! {
        source(elements([('a', 1i64)])) |> watermarks(.1, bounded(0s)) |> key_by(0)
            |> window(tumbling(1s))
            |> summarize(Stats { hits: count(), mean: mean(.1) })
            |> print()
    };
}
