//! Requests that fail for good, settings that cannot work, and what is said of them.

use std::fs;

use stream_dsl::connectors::HttpSink;
use stream_dsl::prelude::*;

use crate::child::Child;
use crate::jobs::{REFUSED, job_command};
use crate::receiver::{Receiver, Reply, Seen, assert_no_secret, status, with_headers};
use crate::support::*;

crate::tests! {
    a_refusal_fails_the_job_and_a_resume_can_set_the_record_aside,
    refusals_go_to_the_side_output_up_to_the_last_record,
    a_record_that_is_no_json_is_refused_unsent,
    a_wait_that_is_longer_than_retry_for_fails_the_job_at_once,
    a_redirect_is_not_followed,
    a_receiver_that_stays_down_fails_the_job_and_rejects_nothing,
    settings_that_cannot_work_are_refused_at_the_start,
    plans_and_debug_show_no_secret,
}

fn hook(receiver: &Receiver) -> HttpSink {
    http_sink(receiver.url()).header("Authorization", "Bearer sesame")
}

/// Refuses odd numbers, and quotes the request as it came and decoded.
fn picky(seen: &Seen) -> Reply {
    let quoted = format!("it is odd: {} {} {:?}", seen.line, seen.line.replace("%2F", "\\/"), seen.headers);
    if seen.body.parse::<u32>().unwrap() % 2 == 1 { Reply::Full(422, String::new(), quoted) } else { status(200) }
}

fn setting_aside<T: stream_dsl::Record + Sync>(records: Vec<T>, hook: HttpSink, kept: &Collected<Rejected>) -> Job {
    stream_job! { source(elements(records)) |> sink(hook.rejects_to(REFUSED)) |> side_output(REFUSED) |> collect_into(kept) }
}

#[track_caller]
fn assert_fails(job: Job, pieces: &[&str]) {
    let error = execute(job).expect_err("the job fails");
    assert_has(&error.to_string(), pieces);
    assert_no_secret(&format!("{error} {error:?}"));
}

fn a_refusal_fails_the_job_and_a_resume_can_set_the_record_aside() {
    let (receiver, folder, kept) = (Receiver::new(picky), tempfile::tempdir().unwrap(), Collected::new());
    let job = stream_job! { source(elements(vec![2, 31, 4])) |> sink(hook(&receiver)) };
    assert_fails(job.checkpoint_dir(folder.path()), &["Sink: HTTP", "refusals.rs", "422", "31", ".rejects_to"]);
    execute(setting_aside(vec![2, 31, 4], hook(&receiver), &kept).checkpoint_dir(folder.path())).unwrap();
    let [refused] = &kept.take()[..] else { panic!("not one record is refused") };
    assert_has(&refused.reason, &["422", "it is odd"]);
    assert_no_secret(&refused.to_string());
    assert_eq!((&*refused.text, receiver.once_per_key()), ("31", vec![2, 4, 31]));
}

fn refusals_go_to_the_side_output_up_to_the_last_record() {
    for has_checkpoints in [false, true] {
        let (receiver, folder) = (Receiver::new(picky), tempfile::tempdir().unwrap());
        let path = folder.path().join("refused.txt");
        let job = stream_job! {
            source(sequence(0..200u32)) |> sink(hook(&receiver).rejects_to(REFUSED))
                |> side_output(REFUSED) |> map(|refused| refused.text) |> write_text(&path)
        };
        let job = if has_checkpoints { job.checkpoint_dir(folder.path().join("saved")) } else { job };
        assert_eq!(execute(job.parallelism(3)).unwrap().rejected_records, 100);
        let refused = fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!((sorted::<u32>(refused), receiver.count.get()), (Vec::from_iter((1..200).step_by(2)), 200));
    }
}

fn a_record_that_is_no_json_is_refused_unsent() {
    let (receiver, kept) = (Receiver::new(|_| status(200)), Collected::new());
    assert_fails(stream_job! { source(elements([f64::NAN])) |> sink(hook(&receiver)) }, &["JSON has no NaN"]);
    execute(setting_aside(vec![f64::INFINITY, 1.5], hook(&receiver), &kept)).unwrap();
    assert_eq!((&*kept.take()[0].text, &*receiver.seen()[0].body, receiver.count.get()), ("inf", "1.5", 1));
}

fn a_wait_that_is_longer_than_retry_for_fails_the_job_at_once() {
    let receiver = Receiver::new(|_| with_headers(429, "Retry-After: 99999999999999999999999"));
    assert_fails(setting_aside(vec![1], hook(&receiver), &Collected::new()), &["429", "a wait of 1h", "retry_for"]);
}

fn a_redirect_is_not_followed() {
    let elsewhere = Receiver::new(|_| status(200));
    for code in [301, 302, 303, 307, 308] {
        let location = format!("Location: {}", elsewhere.url());
        let receiver = Receiver::new(move |_| with_headers(code, &location));
        assert_fails(setting_aside(vec![1], hook(&receiver), &Collected::new()), &[&code.to_string(), "redirect"]);
    }
    assert_eq!(elsewhere.count.get(), 0);
}

fn a_receiver_that_stays_down_fails_the_job_and_rejects_nothing() {
    type Answering = fn(&Seen) -> Reply;
    let replies: [(Answering, _); 3] =
        [(|_| status(503), "503"), (|_| Reply::HangUp, "connection"), (|_| Reply::Silence, "timeout")];
    for (reply, cause) in replies {
        let (receiver, kept) = (Receiver::new(reply), Collected::new());
        let hook = hook(&receiver).timeout(Millis::new(500)).retry_for(Millis::new(700));
        assert_fails(setting_aside(vec![1], hook, &kept), &["gave up", cause, ".retry_for"]);
        // With no back-off there would be thousands.
        assert!(kept.take().is_empty() && receiver.count.get() <= 6);
    }
}

fn settings_that_cannot_work_are_refused_at_the_start() {
    let receiver = Receiver::new(|_| status(200));
    let cases = [
        (http_sink(""), "URL"),
        (http_sink(receiver.url().replace("http://", "")), "URL"),
        (http_sink(receiver.url().replace("http", "ftp")), "`https://`"),
        (http_sink(receiver.url() + " sesame"), "not well formed"),
        (http_sink("http://127.0.0.1:99999/xyzzy"), "port"),
        (hook(&receiver).header("X-Token: sesame", ""), "header number 2"),
        (hook(&receiver).header("X-Token", "sesame\r\nX-Other: 1"), "line break"),
        (hook(&receiver).header("idempotency-KEY", "sesame"), "itself"),
        (hook(&receiver).in_flight(0), ".in_flight"),
        (hook(&receiver).timeout(Millis::new(i64::MAX)), ".timeout"),
        (hook(&receiver).retry_for(Millis::new(-1)), ".retry_for"),
    ];
    // With no record, so that no request is made whatever the sink thinks of its URL.
    for (hook, piece) in cases {
        assert_fails(stream_job! { source(elements(Vec::<u32>::new())) |> sink(hook) }, &[piece]);
    }
    assert_fails(stream_job! { source(elements([1])) |> sink(hook(&receiver).rejects_to(REFUSED)) }, &["nobody reads"]);
    assert_eq!(receiver.count.get(), 0);
}

fn plans_and_debug_show_no_secret() {
    let (receiver, folder) = (Receiver::new(|_| status(200)), tempfile::tempdir().unwrap());
    let job = setting_aside(vec![1], hook(&receiver), &Collected::new());
    assert_no_secret(&format!("{:?} {job:?} {:?}", hook(&receiver), job.stream_graph().unwrap()));
    for format in ["text", "json", "dot", "mermaid", "svg"] {
        let plan = job_command("rejects", &receiver.url(), folder.path(), &format!("--plan {format}")).output();
        let plan = String::from_utf8(plan.unwrap().stdout).unwrap();
        assert_has(&plan, &["Sink: HTTP"]);
        assert_no_secret(&plan);
    }
    let refusing = Receiver::new(picky);
    let mut child = Child::spawn(&mut job_command("one", &refusing.url(), folder.path(), ""), 0);
    assert!(!child.wait().success());
    assert_has(&child.log(), &["422"]);
    assert_no_secret(&child.log());
}
