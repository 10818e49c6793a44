use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        source(elements([('a', 1.5f64)]))
            |> key_by(0)
            |> summarize(count_distinct(.1).only(|pair| pair.1 > 0.0), count())
            |> print()
    };
}
