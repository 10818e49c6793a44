use stream_dsl::prelude::*;
use stream_dsl::{JobError, Sink, Subtask};

use crate::support::*;

/// How a message names a stage on the line `offset` below the call.
macro_rules! here {
    ($offset:literal) => {
        &format!("({}:{})", file!(), line!() as i32 + $offset)
    };
}

#[test]
fn a_panic_on_one_worker_ends_an_endless_job_and_names_the_stage() {
    let job = stream_job! {
        source(sequence(0..u64::MAX))
            |> map(|n| if n == 70_000 { panic!("not {n}") } else { (n % 7, 0u8) }).name("picky")
            |> key_by(0) |> max(1) |> discard()
    };
    assert_has(&error_of(job.parallelism(4)), &["\"picky\"", here!(-3), "panicked: not 70000"]);
}

#[test]
fn the_stage_is_named_and_not_the_head_of_its_chain() {
    let job = stream_job! {
        source(elements([1u8])) |> map(|n| n + 1) |> filter(|_| true)
            |> try_map(|n| Ok(format!("{n}x").parse::<u8>()?))
            |> discard()
    };
    let error = execute(job.parallelism(1)).unwrap_err();
    assert_has(&error.to_string(), &["\"Try Map\"", here!(-4), "invalid digit"]);
    assert!(matches!(error, JobError::Stage { error, .. } if error.is::<std::num::ParseIntError>()));
}

#[test]
fn closures_of_stages_that_make_no_node_are_named_too() {
    let numbers = || source(sequence(0..10u32));
    let job = stream_job! { numbers() |> key_by(|_| -> u8 { panic!("no key") }) |> discard() };
    assert_has(&error_of(job.parallelism(2)), &["\"key_by\"", here!(-1), "no key"]);
    let job = stream_job! { numbers() |> partition_custom(|_, partitions| partitions) |> discard() };
    assert_has(&error_of(job.parallelism(2)), &["\"partition_custom\"", here!(-1), "partition 2", "0 to 1"]);
}

#[test]
fn a_sum_that_overflows_fails_in_both_modes() {
    for mode in [Mode::Streaming, Mode::Batch] {
        let job = stream_job! { source(elements([(0, 200u8), (0, 100)])) |> key_by(0) |> sum(1) |> discard() };
        assert_has(&error_of(job.mode(mode)), &["Keyed Aggregation", here!(-1), "200 + 100 overflows `u8`"]);
    }
}

#[test]
fn a_failure_does_not_wait_for_a_worker_that_is_stuck() {
    let (stuck, released) = (Counter::default(), Counter::default());
    let release = released.clone();
    let job = stream_job! {
        source(sequence(0..2u8)) |> process(move |n, ctx: &mut stream_dsl::ProcessContext<'_, u8>| {
            if n == 0 {
                stuck.add(1);
                released.wait_for(1);
            } else {
                stuck.wait_for(1);
                ctx.fail("given up");
            }
        }) |> discard()
    };
    assert_has(&error_of(job.parallelism(2)), &["given up"]);
    release.add(1);
}

#[test]
fn a_failure_stops_an_endless_iterator() {
    let job = stream_job! { source(elements([0u8])) |> flat_map(|_| 0u64..) |> try_for_each(|_| Err("full".into())) };
    assert_has(&error_of(job.parallelism(1)), &["Sink", "full"]);
}

#[test]
fn a_sink_that_cannot_open_fails_the_job() {
    struct Closed;

    impl Sink<u8> for Closed {
        type Writer = BySubtask<u8>;

        fn open(&self, subtask: Subtask) -> Result<Self::Writer, BoxError> {
            if subtask.index() == 2 { Err("no connection".into()) } else { Ok(BySubtask::default()) }
        }
    }

    let job = stream_job! { source(sequence(0..9u8)) |> sink(Closed) };
    assert_has(&error_of(job.parallelism(4)), &["Sink: Unnamed", "no connection"]);
}

#[test]
fn a_side_output_of_another_type_than_is_read_fails_the_job() {
    let job = stream_job! {
        let split = source(elements([1u8])) |> process(|n, ctx| {
            ctx.emit(n);
            ctx.emit_to(OutputTag::new("odd"), n);
        });
        split |> side_output(OutputTag::<String>::new("odd")) |> discard();
    };
    assert_has(&error_of(job), &["\"odd\"", "`u8`", "String"]);
}

#[test]
fn emitting_to_a_side_output_that_nobody_reads_fails_the_job() {
    let job = stream_job! {
        source(elements([1u8])) |> process(|n, ctx| {
            ctx.emit(n);
            ctx.emit_to(OutputTag::new("odd"), n);
        }).name("Split") |> discard()
    };
    assert_has(&error_of(job), &["Split", "nobody reads", "\"odd\"", "side_output"]);
}

#[test]
fn more_threads_than_a_machine_can_bear_are_refused() {
    let job = stream_job! { source(sequence(0..9u8)) |> discard() };
    assert_has(&error_of(job.parallelism(30_000)), &["30000 worker threads", "lower the parallelism"]);
}
