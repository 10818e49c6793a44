use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        let pairs = source(elements([('a', 1i64)])) |> watermarks(.1, bounded(0s));
        let keyed = pairs |> key_by(0);
        pairs |> summarize(count(), sum(.1)) |> print();
        pairs |> top(3, .1) |> print();
        pairs |> distinct(1h) |> print();
        pairs |> sort_by_time() |> print();
        pairs |> left_interval_join(keyed, 0s..=1h) |> print();
        pairs |> outer_interval_join(keyed, 0s..=1h) |> print();
        keyed |> map(|pair| pair) |> join_as_of(keyed) |> print();
        pairs |> pattern(|pair| pair.1 > 0) |> next(|pair| pair.1 < 0) |> within(1h) |> matches() |> print();
    };
}
