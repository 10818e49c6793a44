use stream_dsl::prelude::*;

fn main() {
    let _job = stream_job! {
        source(elements([('a', 1i64)]))
            |> lookup(.0, elements([(1u8, true)]), .0)
            |> print()
    };
}
