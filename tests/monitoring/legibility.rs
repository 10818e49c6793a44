//! The page can be read and used. These tests need Chromium, so `.ci/dashboard` runs them.

use serde_json::json;
use stream_dsl::prelude::*;

use crate::fixtures::{Behind, dawdle, hoarding};
use crate::support::{total, wait_until};
use crate::webdriver::Browser;

#[test]
#[ignore = "needs Chromium"]
fn no_text_is_cut_faint_or_small_and_each_time_has_its_zone() {
    let folder = tempfile::tempdir().unwrap();
    let job = stream_job! {
        source(sequence(0u64..)).name("Orders")
            |> watermarks(|n| 1_700_000_000_000 + if n % 100 == 99 { 0 } else { *n as i64 * 100 }, bounded(0s))
            |> inspect(|n| dawdle(n)).name("Fraud Check")
            |> key_by(|n| if n % 10 == 0 { *n } else { 1 })
            |> window(tumbling(10s)) |> count().name("Orders by Customer")
            |> discard()
    };
    let job = job.add(source(Behind::by(1_234_567)).discard()).drop_late().parallelism(2).parameter("region", "north");
    let job = job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(500));
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck strong", "is the bottleneck");
    browser.wait_for("#warnings li", "late");
    for (width, scheme) in [(1280, "light"), (1280, "dark"), (390, "light")] {
        browser.look(width, scheme);
        browser.screenshot(&format!("legible-{width}-{scheme}"));
        let faults = browser.evaluate(include_str!("legibility.js").split_once('\n').unwrap().1);
        assert_eq!(faults, json!([]), "at {width}, {scheme}");
    }
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn large_counts_are_exact_on_request_and_each_figure_is_under_its_period() {
    let job = stream_job! { source(sequence(0..1_234_567).then(Behind::default())) |> discard().name("End") };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.look(390, "light");
    browser.wait_for("#throughput p", "1.23M read in this run");
    browser.evaluate("document.querySelector('#exact').click()");
    browser.wait_for("#throughput p", "1,234,567 read in this run");
    browser.wait_for(".stage td", "1,234,567");

    browser.wait_for(".periods", "Last ");
    let periods =
        "[...document.querySelector('.periods').cells].flatMap((it) => Array(it.colSpan).fill(it.textContent))";
    let (periods, columns) = (browser.evaluate(periods), browser.texts("#stages thead tr:last-child th"));
    let period_of = |name| periods[columns.iter().position(|it| it == name).unwrap()].as_str().unwrap();
    assert_eq!(["Late", "Rejected", "Keys"].map(period_of), ["In this run", "In this run", "Now"]);
    assert!(["In/s", "Back-pressured"].map(period_of).iter().all(|it| it.starts_with("Last ")));
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn what_the_reader_has_selected_focused_or_pressed_outlasts_new_readings() {
    let job = stream_job! { source(sequence(0u64..)) |> for_each(dawdle) };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.evaluate("((button) => { button.focus(); button.click(); })(document.querySelector('.stage button'))");
    browser.evaluate("((text) => getSelection().setBaseAndExtent(text, 0, text, 9))(document.querySelector('.subtask th').firstChild)");
    // A click is lost if what was pressed is gone before the release.
    browser.evaluate("void (window.pressed = document.querySelector('.card .load small'))");
    browser.wait_for("#bottleneck strong", "is the bottleneck");
    assert_eq!(browser.evaluate("[String(getSelection()), pressed.isConnected]"), json!(["Subtask 0", true]));
    assert_eq!(browser.texts(":focus[aria-expanded=true]"), ["Source: Sequence Source"]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn it_shows_the_size_of_state_and_what_has_spilled() {
    let folder = tempfile::tempdir().unwrap();
    let job = hoarding(5_000).parallelism(1).checkpoint_dir(folder.path()).checkpoint_interval(Millis::seconds(1));
    #[cfg(feature = "disk-state")]
    let job = job.state_memory(1 << 20);
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    wait_until(|| total(&running.metrics(), "Hoard").saved_bytes > Some(5_000_000));
    let browser = Browser::open(&running);
    browser.wait_for("#state-size", " MB in the last checkpoint");
    browser.wait_for(".stage td", " MB");
    if cfg!(feature = "disk-state") {
        browser.wait_for("#memory em", " MB");
    } else {
        browser.wait_for("#memory", "weighed only with the feature disk-state");
    }
    browser.screenshot("spilled");
    running.stop().unwrap();
}
