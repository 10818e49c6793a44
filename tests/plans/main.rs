//! Plans in every format. After a change that is meant, run this with `INSTA_UPDATE=always`, and look at the result.

mod geometry;
mod hostile_names;

use std::path::Path;

use stream_dsl::prelude::*;
use stream_dsl::{PlanFormat, StreamGraph};

const FORMATS: [PlanFormat; 5] =
    [PlanFormat::Text, PlanFormat::Json, PlanFormat::Dot, PlanFormat::Mermaid, PlanFormat::Svg];

/// A job with a union, a side output and a loop.
fn orders() -> StreamGraph {
    const INVALID: OutputTag<u64> = OutputTag::new("invalid");
    let job = stream_job! {
        let web = source(sequence(0..100u64)).name("Web orders");
        let shop = source(sequence(100..200u64)).name("Shop orders");
        let valid = web
            |> union(shop)
            |> process(|order, ctx| if order > 0 { ctx.emit(order) } else { ctx.emit_to(INVALID, order) })
                .name("Validate");
        valid |> side_output(INVALID) |> discard().name("Rejects").parallelism(1);
        let attempts = valid |> iterate();
        let charged = attempts |> map(|order| order + 1).name("Charge card");
        charged |> filter(|order| order % 3 == 0).name("Declined") |> close_with(attempts);
        charged
            |> filter_map(|order| (order % 3 != 0).then_some((order % 10, order))).name("Paid")
            |> key_by(0)
            |> sum(1).name("Total by customer").uid("totals")
            |> print()
    };
    job.name("Orders").parallelism(4).stream_graph().unwrap()
}

/// A job with two inputs, a second slot sharing group and a very long name, in batch mode.
fn enrichment() -> StreamGraph {
    let rules = source(elements([2u64])).name("a name that goes on and on, ".repeat(6));
    let numbers = source(sequence(0..9u64)).with_broadcast(rules, |rule, factor: &mut u64| *factor = rule);
    let scaled = numbers.process(|n, factor, ctx| ctx.emit(n * factor)).slot_sharing_group("slow");
    Job::new().parallelism(2).mode(Mode::Batch).add(scaled.discard()).stream_graph().unwrap()
}

#[test]
fn plans_are_as_in_their_snapshots() {
    for format in FORMATS {
        insta::assert_snapshot!(format!("enrichment-{format}"), enrichment().plan(format));
        // Its picture is in the manual.
        if format != PlanFormat::Svg {
            insta::assert_snapshot!(format!("orders-{format}"), orders().plan(format));
        }
    }
}

#[test]
fn the_picture_in_the_manual_is_current() {
    let (path, picture) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/plan.svg"), orders().plan(PlanFormat::Svg));
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        std::fs::write(&path, &picture).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    assert!(kept.lines().eq(picture.lines()), "docs/plan.svg is out of date; run this test with INSTA_UPDATE=always");
}

#[test]
fn formats_go_by_their_spelling_in_the_flag() {
    let names = ["text", "json", "dot", "mermaid", "svg"];
    assert_eq!(names.map(|name| name.parse::<PlanFormat>().unwrap()), FORMATS);
    assert_eq!(FORMATS.map(|format| format.to_string()), names);
    let refusal = "png".parse::<PlanFormat>().unwrap_err().to_string();
    assert!(refusal.contains("\"png\"") && names.iter().all(|name| refusal.contains(name)), "{refusal}");
}

#[test]
fn each_stage_shows_what_it_computes() {
    let job = stream_job! {
        let keyed = source(elements([(1u8, 2i64)]))
            |> lookup(.0, csv_files::<(u8,)>("known.csv"), .0)
            |> map(|(pair, _)| pair)
            |> watermarks(.1, bounded(0s))
            |> key_by(0);
        keyed |> summarize(count(), mean(.1)) |> discard();
        keyed |> window(tumbling(1min)).fill_gaps(1h) |> summarize(quantile(.1, 0.95)) |> discard();
        keyed |> window(global()).trigger(every_records(9)) |> top(3, .1) |> discard();
        keyed |> left_interval_join(keyed, 0s..=1h) |> discard();
        keyed |> outer_interval_join(keyed, 0s..=1h) |> discard();
        keyed |> join_as_of(keyed) |> discard();
        keyed |> sort_by_time() |> distinct(1h) |> discard();
        keyed |> pattern(|_| true).times(3) |> next(|_| true) |> within(5min).skip_past_match() |> matches() |> discard();
    };
    insta::assert_snapshot!("stages-text", job.parallelism(2).stream_graph().unwrap().plan(PlanFormat::Text));
}
