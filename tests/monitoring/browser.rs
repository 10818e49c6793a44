//! The page, as a browser shows it. These tests need Chromium, so `.ci/dashboard` runs them.

use std::time::Duration;

use serde_json::Value;
use stream_dsl::Cluster;
use stream_dsl::prelude::*;

use crate::fixtures::free_addresses;
use crate::http::{HOSTILE, Watched, get};
use crate::support::{Gate, failing};
#[cfg(feature = "async")]
use crate::support::{total, wait_until};
use crate::webdriver::Browser;

const NO_COMPLAINTS: [Value; 0] = [];
const EPOCH: i64 = 1_700_000_000_000;

#[test]
#[ignore = "needs Chromium"]
fn it_names_the_bottleneck_inside_a_chain_until_that_is_gone() {
    let gate = Gate::default();
    let (own_gate, (input, numbers)) = (gate.clone(), channel_source::<u32>());
    let job = stream_job! {
        source(numbers) |> map(|n| n + 1).name("Before") |> inspect(move |_| own_gate.pass()).name("Stuck") |> discard()
    };
    let closed = gate.close();
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck strong", "Waiting for the first record");
    input.send(1).unwrap();
    browser.wait_for("#bottleneck strong", "“Stuck” is the bottleneck");
    assert_eq!((browser.texts(".chain").len(), browser.texts(".card.bad .head b")), (1, vec!["Stuck".to_owned()]));
    assert_eq!(browser.texts("#time strong"), ["This job has no event time"]);
    drop(closed);
    browser.wait_for("#bottleneck strong", "No bottleneck");
    assert_eq!(browser.texts(".flag"), [""; 0]);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
    running.stop().unwrap();
    browser.wait_for("#state", "Ended");
}

#[test]
#[ignore = "needs Chromium"]
fn it_shows_skew_behind_an_exchange() {
    let job = stream_job! {
        source(sequence(0u64..)) |> global() |> for_each(|_| std::thread::sleep(Duration::from_millis(2))).name("Hot")
    };
    let running = job.parallelism(3).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck strong", "“Sink: Hot” is the bottleneck");
    browser.wait_for("#bottleneck p", "skewed: subtask 0");
    assert_eq!(browser.texts(".subtask small"), ["100% of the rate", "0% of the rate", "0% of the rate"]);
    browser.screenshot("skew");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn it_names_the_input_that_holds_time_back() {
    let ((left, lefts), (right, rights)) = (channel_source::<i64>(), channel_source::<i64>());
    let job = stream_job! {
        source(lefts).name("Left") |> watermarks(|time| *time, bounded(0s))
            |> union(source(rights).name("Right") |> watermarks(|time| *time, bounded(0s)))
            |> window_all(tumbling(1s)) |> count() |> discard()
    };
    let running = job.parallelism(2).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    left.send(EPOCH).unwrap();
    browser.wait_for("#time p", "no watermark yet, though “Source: Left” has");
    assert_eq!(browser.texts("#time strong"), ["“Source: Right” holds time back"]);
    right.send(EPOCH + 30_000).unwrap();
    browser.wait_for("#time p", "30 s behind “Source: Right”");
    assert_eq!(browser.texts("#time strong"), ["“Source: Left” holds time back"]);
    assert_eq!(browser.texts(".card.warn .head b"), ["Source: Left"]);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn it_names_an_input_that_has_no_watermarks() {
    let ((timed, times), (_plain, plains)) = (channel_source::<i64>(), channel_source::<i64>());
    let job = stream_job! {
        let head = source(plains).name("Plain") |> map(|n| n) |> iterate();
        head |> filter(|n| *n < 0) |> close_with(head);
        source(times) |> watermarks(|time| *time, bounded(0s)) |> union(head |> map(|n| n).name("Timeless")) |> discard()
    };
    let running = job.parallelism(2).ui("127.0.0.1:0").spawn().unwrap();
    timed.send(EPOCH).unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#time p", r#"waits for the input from "Timeless""#);
    assert_eq!(browser.texts(".card.warn .head b"), ["Timeless"]);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
    browser.screenshot("loop");
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn every_panel_is_filled_and_names_stay_text_in_any_look() {
    let watched = Watched::start();
    let browser = Browser::open(&watched.running);
    let shown = HOSTILE.replace('\n', r"\u{a}").replace('\u{202e}', r"\u{202e}");
    for place in ["h1", "title", ".card b", ".stage th", "#counters th", "#parameters li"] {
        browser.wait_for(place, &shown);
    }
    browser.wait_for("#warnings li", "<img src=x");
    browser.wait_for(".label", "<img");
    browser.wait_for("#time strong", "<img src=x");
    assert_eq!((browser.texts("img").len(), browser.texts("script").len()), (0, 1));
    assert!(!browser.texts("body")[0].contains("hunter2"));

    browser.wait_for("#checkpoints tbody th", "checkpoint-");
    browser.wait_for("#settings", "Checkpoint interval300ms");
    browser.wait_for(".card", "1 late3 keys");
    browser.wait_for(".card", "1 rejected");
    browser.wait_for(".stage", "2023-11-14 22:13:42 UTC");
    browser.evaluate("[...document.querySelectorAll('.card')].at(-1).click()");
    assert_eq!(browser.texts(".subtask").len(), 2);

    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1440, "light"), (1440, "dark"), (360, "light")] {
        browser.look(width, scheme);
        browser.screenshot(&format!("names-{width}-{scheme}"));
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "at {width}");
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
    watched.running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn it_says_how_many_warnings_it_leaves_out() {
    let (_sender, quiet) = channel_source::<u8>();
    let folder = tempfile::tempdir().unwrap();
    let running = failing(105, folder.path()).add(source(quiet).discard()).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#warning-count", "The last 20 of 105");
    assert!(get(&running, "/metrics").body.contains("stream_dsl_warnings_total 105\n"));
    running.stop().unwrap();
}

#[cfg(feature = "async")]
#[test]
#[ignore = "needs Chromium"]
fn it_names_requests_that_outlast_their_source() {
    let gate = Gate::default();
    let own_gate = gate.clone();
    let job = stream_job! {
        source(elements([1])).name("One") |> map_async(8, async move |n| { own_gate.pass(); Ok(n) }).name("Ask") |> discard()
    };
    let closed = gate.close();
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    wait_until(|| total(&running.metrics(), "One").has_ended);
    Browser::open(&running).wait_for("#bottleneck strong", "“Ask” is the bottleneck");
    drop(closed);
    running.wait().unwrap();
}

#[cfg(feature = "async")]
#[test]
#[ignore = "needs Chromium"]
fn requests_are_not_blamed_when_later_stages_together_fill_a_thread() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    for group in ["default", "own"] {
        let hurries = Arc::new(AtomicBool::new(false));
        let own_hurries = hurries.clone();
        let work =
            move |_: &u64| std::thread::sleep(Duration::from_micros(if own_hurries.load(Relaxed) { 0 } else { 100 }));
        let (first, second) = (work.clone(), work);
        let job = stream_job! {
            source(sequence(0u64..)) |> map_async(100_000, async |n| Ok(n)).name("Ask")
                |> inspect(first).name("Slow A").slot_sharing_group(group)
                |> inspect(second).name("Slow B")
                |> discard()
        };
        let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
        // Over a shorter time, one of the two may have had the thread to itself.
        wait_until(|| total(&running.metrics(), "Slow B").busy > Duration::from_secs(1));
        let browser = Browser::open(&running);
        browser.wait_for("#bottleneck strong", "“Slow ");
        hurries.store(true, Relaxed);
        running.stop().unwrap();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn subtasks_that_have_ended_do_not_water_down_the_times() {
    let gate = Gate::default();
    let own_gate = gate.clone();
    // One subtask reads an endless sequence, and the others have nothing to do.
    let job = stream_job! { source(sequence(0u64..)) |> for_each(move |_| own_gate.pass()) };
    let closed = gate.close();
    let running = job.parallelism(4).ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.wait_for("#bottleneck p", "It is busy 100% of the time.");
    browser.wait_for("#bottleneck p", "is back-pressured 100% of the time.");
    drop(closed);
    running.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn it_names_the_process_that_a_cluster_waits_for() {
    let hosts = free_addresses::<2>();
    let job = stream_job! { source(sequence(0u64..)) |> inspect(|_| std::thread::yield_now()) |> discard() };
    let start = |process| job.clone().parallelism(2).ui("127.0.0.1:0").cluster(Cluster::new(&hosts, process)).spawn();
    let first = start(0).unwrap();
    let browser = Browser::open(&first);
    browser.wait_for("#why", &format!("Not connected: process 1 ({}).", hosts[1]));
    assert_eq!(browser.texts("#state.warn, .good"), ["Waiting for the rest of the cluster"]);
    let second = start(1).unwrap();
    browser.wait_for("#bottleneck strong", "bottleneck");
    first.stop().unwrap();
    second.stop().unwrap();
}

#[test]
#[ignore = "needs Chromium"]
fn a_fault_in_the_page_shows_and_does_not_end_it() {
    let (_sender, quiet) = channel_source::<u8>();
    let running = stream_job! { source(quiet) |> discard() }.ui("127.0.0.1:0").spawn().unwrap();
    let browser = Browser::open(&running);
    browser.evaluate(
        "void (document.querySelector('#throughput .line').setAttribute = () => { throw new Error('broken'); })",
    );
    browser.wait_for(".stale #state", "Out of date");
    browser.evaluate("delete document.querySelector('#throughput .line').setAttribute");
    browser.wait_for("body:not(.stale) #state", "Running");
    running.stop().unwrap();
}
