use stream_dsl::prelude::*;

fn _alerts(hook: impl stream_dsl::Sink<u8>) -> Job {
    stream_job! {
        source(elements([1u8]))
            |> sink(hook).in_flight(4)
    }
}

fn main() {}
