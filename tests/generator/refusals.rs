//! Every refusal has its own kind, names the stage and its place, and gives the way out.

use stream_dsl::GraphErrorKind::*;
use stream_dsl::prelude::*;
use stream_dsl::{GraphError, Resources, SlotSharingGroup};

use crate::{ODD, job, numbers, split, stage};

/// Asserts the kind of a job's refusal and a key word of its way out. The stage at fault is given by its name and by
/// the call that its place must point at.
macro_rules! refused {
    ($job:expr, $kind:pat $(if $guard:expr)?, way_out: $way_out:expr $(, at: $name:expr, $call:expr)?) => {{
        let error = $job.stream_graph().unwrap_err();
        assert!(matches!(error.kind(), $kind $(if $guard)?), "{error:?}");
        assert_explained(&error, $way_out, None$(.or(Some(($name, $call))))?);
    }};
}

#[track_caller]
fn assert_explained(error: &GraphError, way_out: &str, at: Option<(&str, &str)>) {
    let message = error.to_string();
    assert!(message.contains(way_out), "no {way_out:?} in: {message}");
    assert_eq!(error.stage().map(|stage| stage.name()), at.map(|(name, _)| name));
    let Some((stage, (name, call))) = error.stage().zip(at) else { return };
    let place = stage.location();
    assert_eq!(place.file(), file!());
    let line = include_str!("refusals.rs").lines().nth(place.line() as usize - 1).unwrap();
    assert!(line[place.column() as usize - 1..].starts_with(call), "{place} is not at `{call}`");
    assert!(message.contains(name) && message.contains(&format!("{}:{}", file!(), place.line())), "{message}");
}

fn ending(stream: DataStream<u64>) -> Job {
    job([stream.discard()])
}

/// A job whose `map`, which is called `Map`, has these options.
fn with(options: impl FnOnce(DataStream<u64>) -> DataStream<u64>) -> Job {
    ending(options(numbers().map(|n| n)))
}

#[test]
fn a_job_without_a_sink() {
    refused!(Job::new(), NoSink, way_out: "print()");
    let head = numbers().iterate();
    refused!(job([stage(head.clone(), "body").close_with(head)]), NoSink, way_out: "print()");
}

#[test]
fn options_that_apply_to_nothing_or_twice() {
    let on_partitioning = ending(numbers().rebalance().name("x"));
    refused!(on_partitioning, OptionWithoutNode { option: "name", .. }, way_out: "move", at: "rebalance", "rebalance");
    let on_union = ending(numbers().union([numbers()]).parallelism(1));
    refused!(on_union, OptionWithoutNode { option: "parallelism", .. }, way_out: "move", at: "union", "union");
    refused!(with(|map| map.uid("a").uid("b")), OptionTwice { option: "uid", .. }, way_out: "keep", at: "Map", "map");
}

#[test]
fn parallelisms_that_cannot_be() {
    refused!(with(|map| map.parallelism(0)), ZeroParallelism, way_out: "1 or more", at: "Map", "map");
    refused!(ending(numbers()).parallelism(0), ZeroParallelism, way_out: "1 or more");
    refused!(with(|map| map.max_parallelism(0)), InvalidMaxParallelism { maximum: 0, .. },
        way_out: "32768", at: "Map", "map");
    refused!(ending(numbers()).max_parallelism(32769), InvalidMaxParallelism { maximum: 32769, .. }, way_out: "32768");
    let above = with(|map| map.parallelism(9)).max_parallelism(8);
    refused!(above, ParallelismAboveMaximum { parallelism: 9, maximum: 8, .. },
        way_out: "max_parallelism", at: "Map", "map");
    let collection = ending(source(elements([1])).name("one").parallelism(2));
    refused!(collection, NotParallel { parallelism: 2, .. }, way_out: "next stage", at: "Source: one", "source");
    let forward = ending(numbers().parallelism(3).forward().filter(|_| true));
    refused!(forward, ForwardChangesParallelism { from: 3, to: 2, .. }, way_out: "rebalance()", at: "Filter", "filter");
}

#[test]
fn uids_that_are_missing_repeated_or_malformed() {
    let twice = with(|map| map.uid("x").filter(|_| true).uid("x"));
    refused!(twice, DuplicateUid { uid, first, .. } if uid == "x" && first.name() == "Map",
        way_out: "own", at: "Filter", "filter");
    let hash = "a".repeat(32);
    let same_hash = with(|map| map.uid_hash(&hash).filter(|_| true).uid_hash(&hash));
    refused!(same_hash, DuplicateUid { .. }, way_out: "own", at: "Filter", "filter");
    let uid_and_hash = with(|map| map.uid(&hash).filter(|_| true).uid_hash(&hash));
    refused!(uid_and_hash, DuplicateUid { .. }, way_out: "own", at: "Filter", "filter");
    let missing = job([numbers().uid("in").discard()]).require_uids();
    refused!(missing, MissingUid, way_out: ".uid(", at: "Sink: Discard", "discard");
    for malformed in ["abc".to_owned(), "g".repeat(32)] {
        refused!(with(|map| map.uid_hash(malformed)), InvalidUidHash { .. }, way_out: "32 hex", at: "Map", "map");
    }
}

#[test]
fn groups_that_contradict_themselves() {
    let group = |cores| SlotSharingGroup::new("a").resources(Resources::new(cores, 100));
    let two_sizes = with(|map| map.slot_sharing_group(group(1.0)).filter(|_| true).slot_sharing_group(group(2.0)));
    refused!(two_sizes, ConflictingGroupResources { first, .. } if first.name() == "Map",
        way_out: "once", at: "Filter", "filter");
    let apart = with(|map| map.co_location_group("g").filter(|_| true).co_location_group("g").slot_sharing_group("b"));
    refused!(apart, CoLocationAcrossGroups { first, .. } if first.name() == "Map",
        way_out: "in one", at: "Filter", "filter");
}

#[test]
fn resources_that_cannot_be() {
    let preferred = Resources::new(1.0, 100);
    for (cores, heap) in [(2.0, 100), (1.0, 101), (-1.0, 100), (f64::NAN, 100)] {
        let job = with(|map| map.resources(Resources::new(cores, heap), preferred));
        refused!(job, InvalidResources, way_out: "minimum", at: "Map", "map");
    }
}

#[test]
fn what_batch_mode_cannot_do() {
    let (_sender, live) = channel_source();
    let unbounded = ending(source(live).name("live")).mode(Mode::Batch);
    refused!(unbounded, UnboundedInBatch, way_out: "streaming", at: "Source: live", "source");

    let weighted = ending(numbers().key_by(|n| *n).sum(|n| n).managed_memory(5));
    assert_eq!(weighted.stream_graph().unwrap()[3].managed_memory_weight(), Some(5));
    refused!(weighted.mode(Mode::Batch), ManagedMemoryConflict,
        way_out: "managed_memory", at: "Keyed Aggregation", "sum");

    let head = numbers().iterate();
    let looping = job([stage(head.clone(), "body").close_with(head.clone()), head.discard()]);
    refused!(looping.mode(Mode::Batch), LoopInBatch, way_out: "streaming", at: "iterate", "iterate");
}

#[test]
fn loops_that_are_not_whole() {
    let head = numbers().iterate();
    let closed = |feedback: StreamSink| job([head.clone().discard(), feedback]);
    refused!(ending(head.clone()), LoopNotClosed, way_out: "close_with", at: "iterate", "iterate");
    let stranger = closed(numbers().close_with(head.clone()));
    refused!(stranger, FeedbackFromElsewhere, way_out: "head", at: "close_with", "close_with");
    let wider = closed(stage(head.clone(), "body").parallelism(3).close_with(head.clone()));
    refused!(wider, FeedbackParallelism { head: 2, feedback: 3, .. },
        way_out: ".parallelism", at: "close_with", "close_with");

    let plain = numbers();
    let no_head = job([plain.clone().discard(), stage(plain.clone(), "body").close_with(plain)]);
    refused!(no_head, NotALoop { stage: "close_with", .. }, way_out: "iterate()", at: "close_with", "close_with");
    let error = ending(numbers().with_feedback::<u64>().map(|_| 0)).stream_graph().unwrap_err();
    assert!(matches!(error.kind(), NotALoop { stage: "with_feedback", .. }), "{error:?}");
}

#[test]
fn side_outputs_that_cannot_work() {
    for silent in [stage(numbers(), "map"), split(numbers()).rebalance(), split(numbers()).side_output(ODD)] {
        let job = ending(silent.side_output(ODD));
        refused!(job, NoSuchSideOutput { tag: "odd", .. }, way_out: "process", at: "side_output", "side_output");
    }

    const ODD_TEXT: OutputTag<String> = OutputTag::new("odd");
    let both = split(numbers());
    let two_types = job([both.clone().side_output(ODD).discard(), both.side_output(ODD_TEXT).discard()]);
    refused!(two_types, SideOutputTypes { tag: "odd", first: "u64", .. },
        way_out: "name", at: "side_output", "side_output");

    let errors = ending(numbers().try_map_to(ODD, Ok));
    refused!(errors, UnreadSideOutput { tag: "odd", .. }, way_out: "side_output", at: "Try Map", "try_map_to");
    let timed = numbers().watermarks(|n| *n, bounded(Millis::new(0)));
    let late = ending(timed.window_all(tumbling(Millis::new(5))).late_to(ODD).sum(|n| n).name("sums"));
    refused!(late, UnreadSideOutput { tag: "odd", .. }, way_out: "side_output", at: "sums", "sum");
}

#[test]
fn event_time_without_watermarks() {
    let window = ending(numbers().window_all(tumbling(Millis::new(5))).sum(|n| n).name("sums"));
    refused!(window, NoEventTime, way_out: "watermarks(", at: "sums", "sum");
    let timed = numbers().watermarks(|n| *n, bounded(Millis::new(0))).key_by(|n| *n);
    let half_timed = job([timed.interval_join(numbers().key_by(|n| *n), Millis::new(0)..=Millis::new(5)).discard()]);
    refused!(half_timed, NoEventTime, way_out: "watermarks(", at: "Interval Join", "interval_join");
}

#[test]
fn arguments_that_make_no_sense() {
    let negative = Millis::new(-1);
    refused!(with(|map| map.buffer_timeout(negative)), InvalidArgument { .. }, way_out: "0ms", at: "Map", "map");
    refused!(ending(numbers()).buffer_timeout(negative), InvalidArgument { .. }, way_out: "0ms");
    refused!(with(|map| map.managed_memory(0)), InvalidArgument { .. }, way_out: "1 or more", at: "Map", "map");
    let disorder = ending(numbers().watermarks(|n| *n, bounded(negative)).name("time"));
    refused!(disorder, InvalidArgument { .. }, way_out: "0ms", at: "time", "watermarks");
    let empty = ending(numbers().key_by(|n| *n).count_window(0).sum(|n| n).name("sums"));
    refused!(empty, InvalidArgument { .. }, way_out: "1 or more", at: "sums", "sum");
}
