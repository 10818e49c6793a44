use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        source(elements([('a', 1i64)])) |> watermarks(.1, bounded(0s)) |> key_by(0)
            |> pattern(|pair| pair.1 > 0)
            |> within(1h)
            |> distinct(1h)
            |> print()
    };
}
