//! Valid jobs that look like mistakes to a macro that reads too little.

#![deny(clippy::pedantic)]

use stream_dsl::prelude::*;

use crate::{run, sorted};

struct Threshold(DataStream<u8>);

impl Threshold {
    fn sum(self, extra: u8) -> Self {
        Threshold(self.0.map(move |n| n + extra))
    }

    fn window(self, least: u8) -> DataStream<u8> {
        self.0.filter(move |n| *n >= least)
    }
}

trait OwnStages {
    fn count(self) -> DataStream<u8>;
    fn maps(self, times: u8) -> DataStream<u8>;
    fn filters(&self) -> DataStream<u8>;
    fn merge(self, first: Self, second: Self) -> Self;
    fn threshold(self) -> Threshold;
    fn keep(self, results: &Collected<u8>) -> StreamSink;
}

impl OwnStages for DataStream<u8> {
    fn count(self) -> DataStream<u8> {
        stream!(self |> map(|_| ((), 1)) |> key_by(0) |> sum(1) |> map(|((), count)| count))
    }

    fn maps(self, times: u8) -> DataStream<u8> {
        self.map(move |n| n * times)
    }

    fn filters(&self) -> DataStream<u8> {
        stream!(self |> filter(|n| *n > 2))
    }

    fn merge(self, first: Self, second: Self) -> Self {
        self.union([first, second])
    }

    fn threshold(self) -> Threshold {
        Threshold(self)
    }

    fn keep(self, results: &Collected<u8>) -> StreamSink {
        self.collect_into(results)
    }
}

#[test]
fn a_users_stage_may_be_named_almost_like_ours() {
    assert_eq!(run(stream!(source(elements([1u8, 2, 3])) |> maps(2) |> filters() |> count())), [1, 2]);
}

#[test]
fn a_users_stage_may_be_a_sink_and_take_streams() {
    let results = Collected::new();
    let job = stream_job! {
        let ones = source(elements([1u8]));
        ones |> merge(ones, ones |> map(|n| n.pow(2))) |> keep(&results).name("kept");
        ones |> merge(ones, ones) |> keep(&results)
    };
    job.execute().unwrap();
    assert_eq!(results.take(), [1; 6]);
}

#[test]
fn a_users_type_may_give_our_names_another_meaning() {
    let extra = 10;
    assert_eq!(run(stream!(source(elements([1u8, 2])) |> threshold() |> sum(extra) |> window(12))), [12]);
}

#[test]
fn a_let_that_is_read_once_need_not_be_clone() {
    let least = 2;
    let large = stream! {
        let piped = source(elements([1u8, 2])) |> threshold();
        let passed = source(elements([1u8, 3])) |> threshold();
        piped |> window(least) |> union(passed.window(least))
    };
    assert_eq!(sorted(large), [2, 3]);
}

#[test]
fn a_let_may_be_read_only_by_rust_code() {
    let all = stream! {
        let in_closure = source(elements([1]));
        let in_macro = source(elements([2]));
        let in_call = source(elements([3]));
        std::convert::identity(in_call)
            |> pipe(move |stream| stream.union([in_closure]))
            |> union(stream!(in_macro |> map(|n| n * 10)), std::convert::identity(in_call))
    };
    assert_eq!(sorted(all), [1, 3, 3, 20]);
}

#[test]
fn a_let_may_hide_another() {
    let numbers = stream! {
        let numbers = source(elements([1]));
        let numbers = numbers |> map(|n| n + 1);
        numbers |> map(|numbers| numbers * 2)
    };
    assert_eq!(run(numbers), [4]);
}

#[test]
fn a_function_may_close_the_loop() {
    let halve = |head: DataStream<u8>| stream!(head |> filter(|n| *n > 1) |> map(|n| n / 2) |> close_with(head));
    let seen = stream! {
        let head = source(elements([4u8])) |> iterate();
        head |> pipe(halve);
        head
    };
    assert_eq!(sorted(seen), [1, 2, 4]);
}

#[test]
fn a_function_may_add_the_key_and_the_time() {
    let prepare = |pairs: DataStream<(u8, i64)>| stream!(pairs |> watermarks(.1, bounded(0s)) |> key_by(0));
    let totals = stream!(source(elements([(0u8, 1i64), (0, 2)])) |> pipe(prepare) |> window(tumbling(1s)) |> sum(1));
    assert_eq!(run(totals), [(0, 3)]);
}

#[test]
fn windows_by_the_clock_or_by_count_need_no_watermarks() {
    let job = stream_job! {
        let keyed = source(elements([(0u8, 1u8)])) |> key_by(0);
        keyed |> window(tumbling(1s).processing_time()) |> sum(1) |> discard();
        keyed |> count_window(2) |> sum(1) |> discard();
    };
    job.stream_graph().unwrap();
}

#[test]
fn only_the_last_partitioning_counts() {
    let job = stream_job! {
        source(sequence(0..9u8)).parallelism(2) |> forward() |> rebalance() |> discard().parallelism(3)
    };
    job.stream_graph().unwrap();
}

#[test]
fn a_list_or_a_call_may_name_a_stream_twice() {
    let outside = stream!(source(elements([2u8])));
    let all = stream! {
        let ones = source(elements([1u8]));
        OwnStages::merge(ones, ones, ones) |> union([ones, ones], vec![outside, outside]) |> union(outside)
    };
    assert_eq!(sorted(all), [1, 1, 1, 1, 1, 2, 2, 2]);
}

#[test]
#[deny(non_snake_case)]
fn an_attribute_applies_to_its_let() {
    let numbers = stream! {
        #[allow(non_snake_case)]
        let Numbers = source(elements([1]));
        Numbers |> map(|n| n + 1)
    };
    assert_eq!(run(numbers), [2]);
}

#[test]
fn a_parameter_hides_a_stream_only_inside_its_closure() {
    let choose = |_: fn(u8) -> u8, stream: DataStream<u8>| stream;
    let numbers = stream! {
        let ones = source(elements([1u8]));
        choose(|ones| ones, ones) |> pipe(|ones| ones |> union(ones))
    };
    assert_eq!(run(numbers), [1, 1]);
}

trait KeyedStages {
    fn watermarks(self, extra: u8) -> DataStream<u8>;
    fn union(self, other: DataStream<u8>) -> DataStream<u8>;
    fn count(self) -> DataStream<u8>;
}

impl KeyedStages for KeyedStream<u8, u8> {
    fn watermarks(self, extra: u8) -> DataStream<u8> {
        self.map(move |n| n + extra)
    }

    fn union(self, other: DataStream<u8>) -> DataStream<u8> {
        self.map(|n| n).union([other])
    }

    fn count(self) -> DataStream<u8> {
        self.fold(0, |count, _| count + 1).map(|(_, count)| count)
    }
}

#[test]
fn a_users_trait_may_give_a_keyed_stream_the_stages_it_lacks() {
    let extra = 2;
    let all = stream! {
        let keyed = source(elements([5u8])) |> key_by(|n| *n);
        keyed |> union(keyed |> watermarks(extra)) |> union(keyed |> count())
    };
    assert_eq!(sorted(all), [1, 5, 7]);
}

#[test]
fn a_users_names_may_be_those_of_a_source_and_its_settings() {
    trait Settings {
        fn watch(self, extra: u8) -> Self;
        fn collect(self) -> Self;
    }

    impl Settings for DataStream<u8> {
        fn watch(self, extra: u8) -> Self {
            self.map(move |n| n + extra)
        }

        fn collect(self) -> Self {
            self
        }
    }

    let text_files = |n: u8| stream!(source(elements([n])).watch(1) |> collect());
    assert_eq!(run(stream!(text_files(1) |> map(|n| n * 2))), [4]);
}

#[test]
fn a_stage_of_the_users_may_have_the_name_of_ours_where_ours_does_not_apply() {
    trait Own {
        fn distinct(self) -> KeyedStream<u32, u32>;
        fn times(self, factor: u32) -> KeyedStream<u32, u32>;
        fn top(self, least: u32, most: u32) -> Self;
        fn summarize_by(self, most: u32) -> Self;
    }

    impl Own for DataStream<u32> {
        fn distinct(self) -> KeyedStream<u32, u32> {
            self.key_by(|n| *n)
        }

        fn times(self, factor: u32) -> KeyedStream<u32, u32> {
            self.map(move |n| n * factor).distinct()
        }

        fn top(self, least: u32, most: u32) -> Self {
            self.filter(move |n| (least..=most).contains(n))
        }

        fn summarize_by(self, most: u32) -> Self {
            self.top(0, most)
        }
    }

    let max = u32::max;
    let (sums, products) = (Collected::new(), Collected::new());
    let job = stream_job! {
        let ones = source(elements([1u32, 1, 7, 0])) |> top(1, 60) |> summarize_by(max(2, 3));
        ones |> distinct() |> reduce(|a, b| a + b) |> collect_into(&sums);
        ones |> times(3) |> reduce(|a, b| a * b) |> collect_into(&products);
    };
    job.parallelism(1).execute().unwrap();
    assert_eq!((sums.take(), products.take()), (vec![1, 2], vec![3, 9]));
}
