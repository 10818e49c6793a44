use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        let keyed = source(elements([('a', 1i64)])) |> key_by(0);
        keyed |> distinct(1h) |> print();
        keyed |> sort_by_time() |> print();
        keyed |> left_interval_join(keyed, 0s..=1h) |> print();
        keyed |> outer_interval_join(keyed, 0s..=1h) |> print();
        keyed |> join_as_of(keyed) |> print();
        keyed |> pattern(|pair| pair.1 > 0) |> within(1h) |> matches() |> print();
        keyed |> window(tumbling(1s)).fill_gaps(1h) |> top(1, .1) |> print();
    };
}
