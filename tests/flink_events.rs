//! Windows, timers and joins give the rows that Apache Flink gives. See `flink/README.md`.

#[path = "flink/cases.rs"]
mod cases;
#[path = "flink/scenarios.rs"]
mod scenarios;
#[path = "flink/script.rs"]
mod script;

use std::sync::Arc;

use scenarios::{Item, Row, Scenario, Style, Tagged};
use script::Script;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

/// How the scripts of two inputs are played.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    LeftFirst,
    RightFirst,
    Together,
}

#[test]
fn through_the_harness() {
    compare_all("through the harness", |scenario| {
        compare(scenario, |style, order| feed(scenario, style, order, false))
    });
}

#[test]
fn with_a_restart_after_every_item() {
    let check = |scenario: &Scenario| compare(scenario, |style, order| feed(scenario, style, order, true));
    compare_all("with a restart after every item", check);
}

#[test]
fn on_the_runtime() {
    compare_all("on the runtime", |scenario| compare(scenario, |style, order| run(scenario, style, order)));
}

fn compare_all(how: &str, check: fn(&Scenario)) {
    let count = cases::check_all("events.jsonl.gz", check).len();
    cases::report(&format!("compared {count} scenarios with Flink {how}"));
}

fn compare(scenario: &Scenario, play: impl Fn(Style, Order) -> Vec<Tagged>) {
    let all = [Order::LeftFirst, Order::RightFirst, Order::Together];
    if scenario.is_a_race() {
        let gives_flinks_rows = |order: &Order| sorted(play(Style::Process, *order)).0 == scenario.flink.output;
        assert!(all.iter().any(gives_flinks_rows), "no order of the inputs gives Flink's rows");
        return;
    }
    let orders = if scenario.right.is_some() { &all[..] } else { &all[..1] };
    for (style, order) in scenario.styles().iter().flat_map(|&style| orders.iter().map(move |&order| (style, order))) {
        let (output, late) = sorted(play(style, order));
        cases::assert_same(&format!("the output ({style:?}, {order:?})"), &output, &scenario.flink.output);
        cases::assert_same(&format!("the late records ({style:?}, {order:?})"), &late, &scenario.flink.late);
    }
}

/// The output and the late records.
fn sorted(rows: Vec<Tagged>) -> (Vec<Row>, Vec<Row>) {
    let (mut output, mut late) = (Vec::new(), Vec::new());
    for row in rows {
        match row {
            Either::Left(row) => output.push(row),
            Either::Right(row) => late.push(row),
        }
    }
    output.sort();
    late.sort();
    (output, late)
}

fn feed(scenario: &Scenario, style: Style, order: Order, restarts: bool) -> Vec<Tagged> {
    let mut harness = if scenario.is_a_race() { Harness::new().drop_late() } else { Harness::new() };
    let (left, left_stream) = harness.input();
    let (right, right_stream) = scenario.right.as_ref().map(|_| harness.input()).unzip();
    let rows = harness.output(scenario.build(style, left_stream, right_stream));
    let mut scripts = Vec::from_iter([(&left, &scenario.input)].into_iter().chain(right.iter().zip(&scenario.right)));
    if order == Order::RightFirst {
        scripts.reverse();
    }
    // The turn after a script's last item ends its input.
    let turns = scripts.iter().flat_map(|&(input, items)| (0..=items.len()).map(move |n| (n, input, items.get(n))));
    let mut turns = Vec::from_iter(turns);
    if order == Order::Together {
        turns.sort_by_key(|&(n, ..)| n);
    }
    for (_, input, item) in turns {
        match item {
            Some(&Item::Record(time, key, value)) => harness.send_at(input, time, (key, value)).unwrap(),
            Some(&Item::Watermark([time])) => harness.watermark(input, scenario.our_watermark(time)).unwrap(),
            None => harness.end_input(input).unwrap(),
        }
        if restarts {
            harness.restart().unwrap();
        }
    }
    harness.end().unwrap();
    rows.take()
}

fn run(scenario: &Scenario, style: Style, order: Order) -> Vec<Tagged> {
    let (turns, rows) = (Arc::default(), Collected::new());
    let ours = |item: &Item| match *item {
        Item::Watermark([time]) => Item::Watermark([scenario.our_watermark(time)]),
        record => record,
    };
    let play = |items: &[Item], waits| {
        source(Script { items: items.iter().map(ours).collect(), turns: Arc::clone(&turns), waits })
    };
    let left = play(&scenario.input, order == Order::RightFirst);
    let right = scenario.right.as_ref().map(|items| play(items, order == Order::LeftFirst));
    let sink = scenario.build(style, left, right).collect_into(&rows);
    let job = Job::new().name(&scenario.name).parallelism(1).add(sink);
    if scenario.is_a_race() { job.drop_late() } else { job }.execute().unwrap();
    rows.take()
}
