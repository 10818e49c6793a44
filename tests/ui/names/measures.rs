use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        let keyed = source(elements([('a', 1i64)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
        keyed |> summarize(count(), avg(.1)) |> print();
        keyed |> summarize(quantile(.1)) |> print();
        keyed |> summarize(sum(.1) / 2) |> print();
        keyed |> summarize(count(.1)) |> print();
        keyed |> count_window(9) |> top(.1, 3) |> print();
        keyed |> left_interval_join(keyed, 10min) |> print();
        keyed |> summarize(hits: count()) |> print();
    };
}
