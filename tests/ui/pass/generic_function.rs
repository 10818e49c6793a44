use super::library::prelude::*;
use super::library::{Key, Record};

#[expect(clippy::needless_pass_by_value, reason = "the macro clones a stream that it reads by name")]
fn latest_by_key<K: Key, V: Record>(pairs: DataStream<(K, V)>) -> DataStream<V> {
    stream!(pairs |> key_by(0) |> reduce(|_, latest| latest) |> flat_map(|(_, value)| [value]))
}

fn run<V: Record + Sync>(values: Vec<(u8, V)>) -> Vec<V> {
    let results = Collected::new();
    stream_job! { source(elements(values)) |> pipe(latest_by_key) |> collect_into(&results) }.execute().unwrap();
    results.take()
}

#[test]
fn a_job_in_a_generic_function() {
    assert_eq!(run(vec![(1, 'a')]), ['a']);
}
