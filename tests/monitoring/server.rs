//! Whom the dashboard answers, and with what.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use stream_dsl::JobHandle;
use stream_dsl::prelude::*;

use crate::fixtures::{pair, stop_all};
use crate::http::{Watched, exchange, get};
use crate::support::wait_until;

fn status(running: &JobHandle) -> Value {
    serde_json::from_str(&get(running, "/status.json").body).unwrap()
}

fn counting() -> Job {
    stream_job! { source(sequence(0u64..)) |> inspect(|_| std::thread::yield_now()) |> discard() }
        .parallelism(1)
        .ui("127.0.0.1:0")
}

#[test]
fn the_page_has_no_text_of_the_users_and_may_load_nothing() {
    let watched = Watched::start();
    let page = get(&watched.running, "/?from=bookmark");
    assert_eq!(page.status, 200);
    assert!(page.head.contains("Content-Security-Policy: default-src 'none';") && !page.head.contains("unsafe"));
    assert!(page.body.contains("<h2>Graph</h2>") && !page.body.contains("onerror") && !page.body.contains(" src="));
    watched.running.stop().unwrap();
}

#[test]
fn it_is_read_only_and_refuses_what_it_does_not_understand() {
    let running = counting().spawn().unwrap();
    let ask = |request: &str| exchange(running.ui_address().unwrap(), request);
    assert_eq!(ask("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\nstop").status, 405);
    assert_eq!(ask("GET /../Cargo.toml HTTP/1.1\r\nHost: localhost\r\n\r\n").status, 404);
    assert_eq!(ask("\u{16}\u{3}\u{1} hello\r\n\r\n").status, 400);
    assert_eq!(ask(&format!("GET /{}", "a".repeat(40_000))).status, 431);
    let head = ask("HEAD /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert_eq!((head.status, &*head.body), (200, ""));
    running.stop().unwrap();
}

#[test]
fn on_loopback_it_answers_to_no_name_that_a_web_site_could_have() {
    let running = counting().spawn().unwrap();
    let ask =
        |host| exchange(running.ui_address().unwrap(), &format!("GET /status.json HTTP/1.1\r\n{host}\r\n\r\n")).status;
    for host in ["Host: localhost", "host: LOCALHOST:9000", "Host: 127.0.0.1:1", "Host: [::1]:8081", "Host: [::1]"] {
        assert_eq!(ask(host), 200, "{host}");
    }
    for host in ["Host: site.example", "Host: localhost.site.example:80", "Host: 127.0.0.1.site.example", "Accept: */*"]
    {
        assert_eq!(ask(host), 403, "{host}");
    }
    running.stop().unwrap();
}

#[test]
fn silent_and_slow_clients_hold_up_neither_others_nor_the_job() {
    // Far more than a socket's buffers take, so that a client which does not read leaves its response half sent.
    let running = counting().parameter("x".repeat(8 << 20), "padding").spawn().unwrap();
    let connect = |request: &str| {
        let mut stream = TcpStream::connect(running.ui_address().unwrap()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    let mut clients: Vec<_> = (0..100).map(|index| connect(if index % 2 == 0 { "" } else { "GET / HT" })).collect();
    clients.push(connect("GET /status.json HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    assert_eq!(get(&running, "/metrics").status, 200);
    let read = || running.metrics().stages[0].total.records_out;
    let before = read();
    wait_until(|| read() > before);
    running.stop().unwrap();
}

#[test]
fn the_port_is_free_once_the_job_has_ended_or_failed() {
    for fails in [false, true] {
        let job = stream_job! { source(elements([1])) |> try_for_each(move |_| if fails { Err("no".into()) } else { Ok(()) }) };
        let running = job.ui("127.0.0.1:0").spawn().unwrap();
        let address = running.ui_address().unwrap();
        assert_eq!(running.wait().is_err(), fails);
        // A process that another test is just starting has a copy of every socket for a moment.
        wait_until(|| TcpListener::bind(address).is_ok());
    }
}

#[test]
fn no_parameters_value_is_served() {
    let job = counting().parameter("notify", "https://chat.example/hooks/T0/s3cr3t").parameter("region", "s3cr3t-west");
    let running = job.spawn().unwrap();
    assert_eq!(status(&running)["job"]["parameters"], json!(["notify", "region"]));
    for path in ["/", "/status.json", "/metrics", "/health"] {
        assert!(!get(&running, path).body.contains("s3cr3t"), "{path}");
    }
    running.stop().unwrap();
}

#[test]
fn each_process_of_a_cluster_has_metrics_of_its_own_subtasks() {
    let job = stream_job! { source(sequence(0..u64::MAX)) |> discard().name("End") }.parallelism(3);
    let processes = [0, 1].map(pair(job));
    for (running, expected) in processes.iter().zip([&[0, 2][..], &[1]]) {
        wait_until(|| running.metrics().stages[1].total.records_in > 0);
        assert_eq!(Vec::from_iter(running.metrics().stages[1].subtasks.keys().copied()), expected);
        let text = get(running, "/metrics").body;
        assert_eq!(text.matches("stream_dsl_records_in_total{stage=\"Sink: End\"").count(), expected.len());
    }
    assert_eq!(status(&processes[1])["job"]["process"], 1);
    stop_all(processes);
}
