use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        let keyed = source(elements([('a', 1i64)])) |> watermarks(.1, bounded(0s)) |> key_by(0);
        keyed |> window(tumbling(1s)) |> count().fill_gaps(1h) |> print();
        keyed |> pattern(|pair| pair.1 > 0).skip_past_match() |> within(1h) |> matches() |> print();
        keyed |> map(|pair| pair).reload_every(1min) |> print();
        keyed |> map(|pair| pair).late_to(OutputTag::<(char, i64)>::new("late")) |> print();
    };
}
