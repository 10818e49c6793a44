//! What is sent, when, and how often.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_dsl::JobOutcome;
use stream_dsl::connectors::HttpSink;
use stream_dsl::prelude::*;

use crate::receiver::{Receiver, Reply, status, with_headers};
use crate::support::*;

crate::tests! {
    a_record_is_posted_as_json_with_the_users_headers,
    equal_records_and_equal_jobs_get_different_keys,
    several_requests_are_in_flight_and_no_more_than_asked,
    one_in_flight_keeps_the_order_through_retries,
    what_may_pass_is_tried_again_with_the_same_key,
    retry_after_is_obeyed_in_seconds_and_as_each_kind_of_date,
    retry_after_holds_back_other_records,
    an_alert_does_not_wait_for_the_checkpoint_interval,
    a_slow_receiver_holds_the_source_back,
    a_clean_stop_repeats_nothing,
    a_stop_without_checkpoints_says_that_records_are_not_sent,
}

fn post(records: impl IntoIterator<Item = u32>, hook: HttpSink) -> Job {
    stream_job! { source(elements(Vec::from_iter(records))) |> sink(hook) }
}

fn a_record_is_posted_as_json_with_the_users_headers() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Alert {
        text: String,
        at: Timestamp,
    }
    let receiver = Receiver::new(|_| status(204));
    let alert = Alert { text: "a \"full\"\r\ndisk é".to_owned(), at: Timestamp::from_millis(0) };
    let hook = http_sink(receiver.url() + "\n").header("X-Token", "sesame\n").header("User-Agent", "mine");
    execute(stream_job! { source(elements([alert])) |> sink(hook) }).unwrap();
    let [seen] = &receiver.seen()[..] else { panic!("{:?}", receiver.seen()) };
    assert_eq!(seen.line, "POST /hooks/T0KEN%2Fxyzzy?sig=plugh99 HTTP/1.1");
    assert_eq!(seen.body, r#"{"text":"a \"full\"\r\ndisk é","at":"1970-01-01T00:00:00.000Z"}"#);
    let headers = ["content-type", "x-token", "user-agent"].map(|name| &*seen.headers[name]);
    assert_eq!(headers, ["application/json", "sesame", "mine"]);
    assert_eq!(Vec::from_iter(seen.key.split('-').map(str::len)), [8, 4, 4, 4, 12]);
}

fn equal_records_and_equal_jobs_get_different_keys() {
    let (receiver, folder) = (Receiver::new(|_| status(200)), tempfile::tempdir().unwrap());
    let job = post([7; 100], http_sink(receiver.url()));
    for job in [job.clone(), job.clone().mode(Mode::Batch), job.checkpoint_dir(folder.path())] {
        execute(job).unwrap();
    }
    assert_eq!((receiver.once_per_key(), receiver.count.get()), (vec![7; 300], 300));
}

fn several_requests_are_in_flight_and_no_more_than_asked() {
    let (five, open, most) = (Barrier::new(5), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let noted = most.clone();
    let receiver = Receiver::new(move |_| {
        noted.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
        five.wait();
        open.fetch_sub(1, SeqCst);
        status(200)
    });
    // Batch mode does not wait for answers after each few records.
    execute(post(0..50, http_sink(receiver.url()).in_flight(5)).mode(Mode::Batch)).unwrap();
    assert_eq!((most.load(SeqCst), receiver.count.get()), (5, 50));
}

fn one_in_flight_keeps_the_order_through_retries() {
    let receiver = Receiver::new(|seen| status(if seen.body == "2" && seen.repeats == 0 { 500 } else { 200 }));
    execute(post(1..=4, http_sink(receiver.url()).in_flight(1))).unwrap();
    assert_eq!(Vec::from_iter(receiver.seen().into_iter().map(|seen| seen.body)), ["1", "2", "2", "3", "4"]);
}

fn what_may_pass_is_tried_again_with_the_same_key() {
    let receiver = Receiver::new(|seen| match (seen.body.parse().unwrap(), seen.repeats) {
        (_, 2..) => status(200),
        (1, _) | (409, 0) => Reply::HangUp,
        (2, _) => Reply::Silence,
        (code, _) => status(code),
    });
    let records = [1, 2, 408, 409, 425, 429, 500, 502, 503, 504];
    execute(post(records, http_sink(receiver.url()).timeout(Millis::new(500)))).unwrap();
    assert_eq!(receiver.once_per_key(), records);
    assert_eq!(receiver.seen().iter().filter(|seen| seen.repeats == 2).count(), records.len());
}

/// Only a wait that is too short fails this, which no slow machine brings about.
fn retry_after_is_obeyed_in_seconds_and_as_each_kind_of_date() {
    let waits = ["1", "Sun, 06 Nov 1994 08:49:38 GMT", "Sunday, 06-Nov-94 08:49:38 GMT", "Sun Nov  6 08:49:38 1994"];
    // These must not fail the job or hold it up.
    let others = ["Sun, 06 Nov 1994 08:00:00 GMT", "soon", "-5", ""];
    std::thread::scope(|scope| {
        for wait in waits.into_iter().chain(others) {
            scope.spawn(move || {
                let headers = format!("Date: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: {wait}");
                let receiver = Receiver::new(move |seen| with_headers([429, 200][seen.repeats], &headers));
                execute(post([1], http_sink(receiver.url()))).unwrap();
                let seen = receiver.seen();
                assert!(seen[1].at - seen[0].at >= Duration::from_secs(waits.contains(&wait).into()), "{wait}");
            });
        }
    });
}

fn retry_after_holds_back_other_records() {
    let receiver = Receiver::new(|seen| match (&*seen.body, seen.repeats) {
        ("1", 0) => with_headers(503, "Retry-After: 3"),
        ("2", 0) => Reply::Silence,
        _ => status(200),
    });
    execute(post(1..=2, http_sink(receiver.url()).timeout(Millis::seconds(2))).mode(Mode::Batch)).unwrap();
    let (first, again): (Vec<_>, Vec<_>) = receiver.seen().into_iter().partition(|seen| seen.repeats == 0);
    let told = first.iter().find(|seen| seen.body == "1").unwrap().at;
    assert!(again.len() == 2 && again.iter().all(|seen| seen.at - told >= Duration::from_secs(3)));
}

fn an_alert_does_not_wait_for_the_checkpoint_interval() {
    let (receiver, folder, tap) = (Receiver::new(|_| status(200)), tempfile::tempdir().unwrap(), Tap::new(0..3, 0));
    let job = stream_job! { source(tap.clone()) |> sink(http_sink(receiver.url())) };
    let running = job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::hours(1)).spawn().unwrap();
    for count in 1..=3 {
        tap.release(count);
        receiver.count.wait_for(count);
    }
    within_deadline(|| running.stop()).unwrap();
    assert_eq!(receiver.once_per_key(), [0, 1, 2]);
}

fn a_slow_receiver_holds_the_source_back() {
    for has_checkpoints in [false, true] {
        let (read, answered, most_ahead) = (Counter::default(), Counter::default(), Arc::new(AtomicUsize::new(0)));
        let (count, noted) = (read.clone(), most_ahead.clone());
        let receiver = Receiver::new(move |_| {
            answered.add(1);
            noted.fetch_max(read.get().saturating_sub(answered.get()), SeqCst);
            status(200)
        });
        let job = stream_job! {
            source(sequence(0..u32::MAX)) |> inspect(move |_| count.add(1)) |> sink(http_sink(receiver.url()))
        };
        let folder = tempfile::tempdir().unwrap();
        let job = if has_checkpoints { job.checkpoint_dir(folder.path()) } else { job };
        let running = job.parallelism(2).spawn().unwrap();
        receiver.count.wait_for(15_000);
        within_deadline(|| running.stop()).unwrap();
        // Each of the two subtasks may have 32,768 records under way.
        assert!(most_ahead.load(SeqCst) < 80_000, "{most_ahead:?}");
    }
}

fn a_clean_stop_repeats_nothing() {
    let (receiver, folder) = (Receiver::new(|_| status(200)), tempfile::tempdir().unwrap());
    let job = |tap: &Tap<u32>| {
        stream_job! { source(tap.clone()) |> sink(http_sink(receiver.url())) }.checkpoint_dir(folder.path())
    };
    let tap = Tap::new(0..40, 30);
    let running = job(&tap).spawn().unwrap();
    tap.dry.wait_for(1);
    assert_eq!(within_deadline(|| running.stop()).unwrap().outcome, JobOutcome::Stopped);
    assert_eq!(receiver.count.get(), 30);
    execute(job(&Tap::new(0..40, ALL))).unwrap();
    assert_eq!((receiver.once_per_key(), receiver.count.get()), (Vec::from_iter(0..40), 40));
}

fn a_stop_without_checkpoints_says_that_records_are_not_sent() {
    let receiver = Receiver::new(|_| Reply::Silence);
    let running = post([1], http_sink(receiver.url()).timeout(Millis::hours(1))).spawn().unwrap();
    receiver.count.wait_for(1);
    assert_has(&within_deadline(|| running.stop()).unwrap_err().to_string(), &["not sent", "--checkpoint-dir"]);
}
