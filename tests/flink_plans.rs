//! Jobs have the graph, the chains, the refusals and the results that Apache Flink gives them. See `flink/README.md`.

#[path = "flink/cases.rs"]
mod cases;
#[path = "flink/jobs.rs"]
mod jobs;

use cases::assert_same;
use jobs::{Case, KEYS};
use serde_json::{Value, json};
use stream_dsl::{GraphError, GraphErrorKind, Millis, Mode, PlanFormat, StreamGraph};

/// Flink plans these, though they end in no sink.
const NOT_WRITABLE: [&str; 2] = ["no-sink", "dangling-partitioning"];

#[derive(Clone, Copy, PartialEq)]
enum Compared {
    Graph,
    GraphAndResults,
    Refusal,
    NotWritable,
}

#[test]
fn every_job_is_planned_and_run_as_in_flink() {
    let compared = cases::check_all("plans.jsonl.gz", check);
    let [graphs, runs, refusals, not_writable] =
        [Compared::Graph, Compared::GraphAndResults, Compared::Refusal, Compared::NotWritable]
            .map(|kind| compared.iter().filter(|&&other| other == kind).count());
    cases::report(&format!(
        "compared {} cases with Flink: {} graphs, {runs} of them with what the sinks received, and {refusals} \
         refusals; {not_writable} more cannot be written",
        graphs + runs + refusals,
        graphs + runs,
    ));
}

fn check(case: &Case) -> Compared {
    let (job, received) = case.build();
    let graph = job.stream_graph();
    if let Some(refusal) = case.flink["refused"].as_str() {
        let error = graph.expect_err(refusal);
        assert!(refusal.contains(&in_flinks_words(&error)), "ours: {error}\nFlink's: {refusal}");
        return Compared::Refusal;
    }
    if NOT_WRITABLE.contains(&case.name.as_str()) {
        assert!(matches!(graph.unwrap_err().kind(), GraphErrorKind::NoSink));
        return Compared::NotWritable;
    }
    compare_graph(&graph.unwrap(), &case.flink);
    // Flink has no answer for loops and windows, but all that have an end must still reach it.
    if !case.has("unbounded") && !case.has("with_feedback") {
        // Their times are values in no order, so windows drop records as Flink's do.
        job.drop_late().execute().unwrap();
    }
    let Some(expected) = case.flink.get("received") else { return Compared::Graph };
    let counts = received.into_iter().map(|(sink, records)| {
        let records = records.take();
        (sink, Value::from_iter((0..KEYS).map(|key| records.iter().filter(|pair| pair.0 == key).count())))
    });
    assert_eq!(&Value::from_iter(counts), expected, "what the sinks received; left is ours, right is Flink's");
    Compared::GraphAndResults
}

fn compare_graph(graph: &StreamGraph, flink: &Value) {
    let list = |value: &Value| value.as_array().expect("a list").clone();
    assert_eq!(if graph.mode() == Mode::Batch { "BATCH" } else { "STREAMING" }, flink["job_type"]);

    let nodes = graph.nodes().map(|node| {
        json!({
            "id": node.id(),
            "name": node.name(),
            "parallelism": node.parallelism(),
            "max_parallelism": node.max_parallelism(),
            "slot_sharing_group": node.slot_sharing_group(),
            "co_location_group": node.co_location_group(),
            "uid": node.uid(),
            "buffer_timeout": node.buffer_timeout().map(Millis::get),
            "keyed": node.state_key().is_some(),
        })
    });
    assert_same("the nodes", &Vec::from_iter(nodes), &list(&flink["nodes"]));

    let edges = graph.nodes().flat_map(|node| graph.in_edges(node.id())).map(|edge| {
        json!({
            "source": edge.source(),
            "target": edge.target(),
            "type_number": edge.type_number(),
            "partitioner": edge.partitioning().to_string(),
            "output_tag": edge.output_tag(),
            "unaligned_checkpoints": edge.supports_unaligned_checkpoints(),
        })
    });
    assert_same("the edges", &Vec::from_iter(edges), &list(&flink["edges"]));

    let plan: Value = serde_json::from_str(&graph.plan(PlanFormat::Json)).unwrap();
    assert_same("the plan", &list(&plan["nodes"]), &list(&flink["plan"]["nodes"]));
    assert_eq!(plan, flink["plan"]);

    let mut chains: Vec<_> = graph.job_graph().chains().iter().map(|chain| chain.name().to_owned()).collect();
    chains.sort();
    assert_same("the chains", &Vec::from_iter(chains.into_iter().map(Value::from)), &list(&flink["chains"]));
}

/// A part of the message with which Flink refuses a job for the same cause.
fn in_flinks_words(error: &GraphError) -> String {
    let stage = error.stage().map_or("", |stage| stage.name());
    match error.kind() {
        GraphErrorKind::NoSink => "No operators defined".into(),
        GraphErrorKind::ForwardChangesParallelism { from, .. } => {
            format!("parallelism: {from}, downstream operation: {stage}-")
        }
        GraphErrorKind::NotParallel { .. } => "non parallel operator".into(),
        GraphErrorKind::ZeroParallelism => "must be at least 1".into(),
        GraphErrorKind::InvalidMaxParallelism { maximum, .. } => format!("between 1 and 32768. Found: {maximum}"),
        GraphErrorKind::DuplicateUid { uid, .. } => format!("user-specified ID {uid:?}"),
        GraphErrorKind::MissingUid => format!("no UID or hash has been assigned to operator {stage}"),
        GraphErrorKind::UnboundedInBatch => "UNBOUNDED source".into(),
        GraphErrorKind::ConflictingGroupResources { group, .. } => {
            format!("group {group} has been configured with two")
        }
        GraphErrorKind::LoopNotClosed => "does not have any feedback edges".into(),
        GraphErrorKind::FeedbackParallelism { head, feedback, .. } => {
            format!("original stream: {head}; parallelism of feedback stream: {feedback}")
        }
        GraphErrorKind::LoopInBatch => "Iterations are not supported".into(),
        _ => panic!("Flink has no such refusal: {error}"),
    }
}
