//! What users hold has `Debug`, though its closures and records may not.

use stream_dsl::prelude::*;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Secret(String);

fn keyed() -> KeyedStream<String, Secret> {
    stream! { source(elements([Secret("hunter2".to_owned())])) |> watermarks(|_| 0, bounded(0s)) |> key_by(0) }
}

#[test]
fn a_pattern_and_a_trigger_show_without_their_closures() {
    let pattern = keyed().pattern(|_| true);
    assert!(format!("{pattern:?}").starts_with("PatternStream(KeyedStream(\"key_by\" (tests"));
    assert!(format!("{:?}", pattern.within(Millis::seconds(1))).starts_with("TimedPattern("));
    assert_eq!(format!("{:?}", moved_by(|n: &u8| *n, 5)), "MovedBy { amount: 5.0, .. }");
}

#[test]
fn a_context_shows_neither_key_nor_record() {
    let shown = Collected::new();
    let job = stream_job! {
        keyed() |> window(tumbling(1s)) |> process(|_, ctx| ctx.emit(format!("{ctx:?}"))) |> collect_into(&shown)
    };
    job.execute().unwrap();
    assert_eq!(shown.take(), ["WindowContext { window: Window { start: 0, end: 1000 }, firing: OnTime, .. }"]);
}

#[test]
fn settings_show_no_value_of_a_parameter() {
    let graph = Job::new().add(keyed().discard()).parameter("password", "hunter2").stream_graph().unwrap();
    let shown = format!("{:?}", graph.settings());
    assert!(shown.contains("parameters: [\"password\"]") && !shown.contains("hunter2"), "{shown}");
}
